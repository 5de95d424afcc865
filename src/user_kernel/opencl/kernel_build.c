/* Building a user's kernel. It goes past the cache on disk: a binary need not describe its parameters, and the source
 * may include files that no key would cover. */
#include "backend/opencl/build.h"
#include "base/memory.h"
#include "base/text.h"
#include "user_kernel/opencl/user_kernel.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void release_objects(tn__dependent *dependent) {
    tn_kernel *kernel = (tn_kernel *)dependent;
    if (kernel->kernel)
        clReleaseKernel(kernel->kernel);
    if (kernel->program)
        clReleaseProgram(kernel->program);
    kernel->device = NULL;
}

void tn_kernel_free(tn_kernel *kernel) {
    if (!kernel)
        return;
    tn__lock();
    if (kernel->device) {
        tn__device_remove_dependent(kernel->device, &kernel->dependent);
        release_objects(&kernel->dependent);
    }
    tn__unlock();
    tn__free(kernel->parameters);
    tn__free(kernel->log);
    tn__free(kernel->binary);
    tn__free(kernel);
}

tn_status tn__kernel_cl(const tn_kernel *kernel, tn__cl **cl) {
    if (!kernel)
        return tn__raise(TN_ERR_ARGUMENT, "the kernel is NULL");
    if (!kernel->device)
        return tn__raise(TN_ERR_HANDLE, "the device of kernel %s is closed", kernel->name);
    return tn__device_cl(kernel->device, cl);
}

static tn_status create_named(tn_kernel *kernel, const char *name, const char *names) {
    if (!*names)
        return tn__raise(TN_ERR_BUILD, "the source holds no kernel");
    if (!name && strchr(names, ';'))
        return tn__raise(TN_ERR_ARGUMENT, "the source holds several kernels, so name one of %s", names);
    snprintf(kernel->name, sizeof kernel->name, "%s", name ? name : names);
    cl_int code;
    kernel->kernel = clCreateKernel(kernel->program, name ? name : names, &code);
    if (code == CL_INVALID_KERNEL_NAME)
        return tn__raise(TN_ERR_ARGUMENT, "the source holds no kernel %s, only %s", kernel->name, names);
    return tn__cl_check(code, "clCreateKernel");
}

static tn_status create(tn_kernel *kernel, const char *name) {
    size_t bytes = 0;
    TN__TRY(
        tn__cl_check(clGetProgramInfo(kernel->program, CL_PROGRAM_KERNEL_NAMES, 0, NULL, &bytes), "clGetProgramInfo"));
    char *names = tn__allocate_zeroed(bytes + 1, 1);
    if (!names)
        return tn__out_of_memory();
    tn_status status = tn__cl_check(clGetProgramInfo(kernel->program, CL_PROGRAM_KERNEL_NAMES, bytes, names, NULL),
                                    "clGetProgramInfo");
    if (status == TN_OK)
        status = create_named(kernel, name, names);
    tn__free(names);
    return status;
}

static tn_status ask(const tn_kernel *kernel, cl_uint index, cl_kernel_arg_info name, void *answer, size_t bytes) {
    return tn__cl_check(clGetKernelArgInfo(kernel->kernel, index, name, bytes, answer, NULL), "clGetKernelArgInfo");
}

static tn_status learn_parameters(tn_kernel *kernel) {
    cl_uint count = 0;
    TN__TRY(tn__cl_check(clGetKernelInfo(kernel->kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL),
                         "clGetKernelInfo"));
    kernel->parameters = tn__allocate_zeroed(count, sizeof *kernel->parameters);
    if (!kernel->parameters)
        return tn__out_of_memory();
    kernel->parameter_count = count;
    for (cl_uint i = 0; i < count; i++) {
        tn__kernel_parameter *parameter = &kernel->parameters[i];
        cl_kernel_arg_type_qualifier qualifiers = 0;
        TN__TRY(ask(kernel, i, CL_KERNEL_ARG_NAME, parameter->name, sizeof parameter->name));
        TN__TRY(ask(kernel, i, CL_KERNEL_ARG_TYPE_NAME, parameter->type, sizeof parameter->type));
        TN__TRY(ask(kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, &parameter->space, sizeof parameter->space));
        TN__TRY(ask(kernel, i, CL_KERNEL_ARG_TYPE_QUALIFIER, &qualifiers, sizeof qualifiers));
        parameter->read_only =
            (qualifiers & CL_KERNEL_ARG_TYPE_CONST) || parameter->space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    }
    return TN_OK;
}

static tn_status learn_limits(const tn__cl *cl, tn_kernel *kernel) {
    size_t item_limits[16];
    TN__TRY(
        tn__cl_check(clGetDeviceInfo(cl->device, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof item_limits, item_limits, NULL),
                     "clGetDeviceInfo"));
    memcpy(kernel->item_limits, item_limits, sizeof kernel->item_limits);
    TN__TRY(tn__cl_check(clGetKernelWorkGroupInfo(kernel->kernel, cl->device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                                  sizeof kernel->required_group, kernel->required_group, NULL),
                         "clGetKernelWorkGroupInfo"));
    return tn__cl_kernel_limits(cl, kernel->kernel, &kernel->group_limit, &kernel->local_bytes);
}

/* Makes a kernel of a built program, and takes over a reference to that, even if it fails. */
static tn_status pick(tn_device *dev, const tn__cl *cl, cl_program program, const char *name, tn_kernel **kernel) {
    tn_kernel *made = tn__allocate(1, sizeof *made);
    if (!made) {
        clReleaseProgram(program);
        return tn__out_of_memory();
    }
    *made = (tn_kernel){.dependent = {.close = release_objects}, .device = dev, .program = program};
    tn__device_add_dependent(dev, &made->dependent);
    tn_status status = create(made, name);
    if (status == TN_OK)
        status = learn_parameters(made);
    if (status == TN_OK)
        status = learn_limits(cl, made);
    if (status == TN_OK)
        *kernel = made;
    else
        tn_kernel_free(made);
    return status;
}

/* A compiler defines a macro for each extension that it has, but some define those of types that the device lacks. */
static void put_preamble(const tn_device_info *info, tn__text *source) {
    const char *const extensions[] = {info->has_f16 ? "fp16" : NULL, info->has_f64 ? "fp64" : NULL,
                                      "global_int32_base_atomics",   "global_int32_extended_atomics",
                                      "local_int32_base_atomics",    "local_int32_extended_atomics",
                                      "int64_base_atomics",          "int64_extended_atomics"};
    for (size_t i = 0; i < TN__COUNT(extensions); i++)
        if (extensions[i])
            tn__text_format(source, "#ifdef cl_khr_%s\n#pragma OPENCL EXTENSION cl_khr_%s : enable\n#endif\n",
                            extensions[i], extensions[i]);
    tn__text_put(source, "#line 1\n"); /* so that the log's line numbers are the user's */
}

/* Where the compiler takes no notice of that #line, this does its work, in place. */
static char *renumbered(const tn__cl *cl, char *log) {
    static const char file[] = "<kernel>:";
    if (!log || !(cl->quirks & TN__CL_IGNORES_LINE))
        return log;
    tn__text preamble = {0};
    put_preamble(&cl->base.info, &preamble);
    long lines = 0;
    for (size_t i = 0; i < preamble.length; i++)
        lines += preamble.data[i] == '\n';
    tn__text_free(&preamble);
    for (char *number = log, *end; (number = strstr(number, file));) {
        number += strlen(file);
        long line = strtol(number, &end, 10);
        if (line > lines) {
            char digits[24];
            size_t length = (size_t)snprintf(digits, sizeof digits, "%ld", line - lines);
            memmove(number + length, end, strlen(end) + 1);
            memcpy(number, digits, length);
        }
    }
    return log;
}

static tn_status compile(tn__cl *cl, const char *source, const char *options, cl_program *program) {
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (strncmp(source, byte_order_mark, strlen(byte_order_mark)) == 0)
        source += strlen(byte_order_mark);
    tn__text whole = {0}, all_options = {0};
    put_preamble(&cl->base.info, &whole);
    tn__text_put(&whole, source);
    tn__text_format(&all_options, "-cl-kernel-arg-info %s", options ? options : "");
    tn_status status = whole.failed || all_options.failed ? tn__out_of_memory()
                                                          : tn__cl_build(cl, whole.data, all_options.data, program);
    char *cause = status == TN_ERR_BUILD ? renumbered(cl, tn__copy_string(tn__cause())) : NULL;
    if (cause)
        tn__set_cause("%s", cause);
    tn__free(cause);
    tn__text_free(&whole);
    tn__text_free(&all_options);
    return status;
}

static tn_status build(tn_device *dev, const char *source, const char *name, tn_kernel **kernel,
                       const tn_kernel_build_options *given) {
    if (kernel)
        *kernel = NULL;
    if (!kernel || !source)
        return tn__raise(TN_ERR_ARGUMENT, "%s is NULL", source ? "the place for the kernel" : "the source");
    tn_kernel_build_options options = {0};
    tn__cl *cl;
    cl_program program;
    TN__TRY(tn__take_options(&options, sizeof options, given));
    TN__TRY(tn__device_cl(dev, &cl));
    tn__device_hold(dev);
    unsigned depth = tn__lock_suspend();
    tn_status status = compile(cl, source, options.compiler_options, &program);
    tn__lock_resume(depth);
    if (status == TN_OK)
        status = pick(dev, cl, program, name, kernel);
    tn__device_drop(dev); /* if it has closed meanwhile, the kernel now closes too */
    return status;
}

tn_status tn_kernel_build(tn_device *dev, const char *source, const char *name, tn_kernel **kernel) {
    tn__enter_locked(__func__);
    return tn__leave_status(build(dev, source, name, kernel, NULL));
}

tn_status tn_kernel_build_with(tn_device *dev, const char *source, const char *name, tn_kernel **kernel,
                               const tn_kernel_build_options *options) {
    tn__enter_locked(__func__);
    return tn__leave_status(build(dev, source, name, kernel, options));
}

static tn_status pick_sibling(tn_kernel *kernel, const char *name, tn_kernel **sibling) {
    if (!sibling)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the kernel is NULL");
    *sibling = NULL;
    tn__cl *cl;
    TN__TRY(tn__kernel_cl(kernel, &cl));
    TN__TRY(tn__cl_check(clRetainProgram(kernel->program), "clRetainProgram"));
    return pick(kernel->device, cl, kernel->program, name, sibling);
}

tn_status tn_kernel_sibling(tn_kernel *kernel, const char *name, tn_kernel **sibling) {
    tn__enter_locked(__func__);
    return tn__leave_status(pick_sibling(kernel, name, sibling));
}

static tn_status fetch_log(tn_kernel *kernel, const char **log) {
    if (!log)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the log is NULL");
    *log = NULL;
    tn__cl *cl;
    TN__TRY(tn__kernel_cl(kernel, &cl));
    if (!kernel->log)
        kernel->log = renumbered(cl, tn__cl_build_log(cl, kernel->program));
    *log = kernel->log;
    return *log ? TN_OK : tn__out_of_memory();
}

tn_status tn_kernel_log(tn_kernel *kernel, const char **log) {
    tn__enter_locked(__func__);
    return tn__leave_status(fetch_log(kernel, log));
}

/* A driver may compile again for it. */
static tn_status learn_binary(tn_kernel *kernel) {
    tn_device *device = kernel->device;
    char *binary = NULL;
    size_t bytes = 0;
    tn__device_hold(device);
    unsigned depth = tn__lock_suspend();
    tn_status status = tn__cl_binary(kernel->program, &binary, &bytes);
    tn__lock_resume(depth);
    tn__device_drop(device);
    if (kernel->binary) {
        tn__free(binary);
    } else {
        kernel->binary = binary;
        kernel->binary_bytes = bytes;
    }
    return status;
}

static tn_status fetch_binary(tn_kernel *kernel, const char **binary, size_t *bytes) {
    if (!binary || !bytes)
        return tn__raise(TN_ERR_ARGUMENT, "a place for the result is NULL");
    *binary = NULL;
    *bytes = 0;
    tn__cl *cl;
    TN__TRY(tn__kernel_cl(kernel, &cl));
    if (!kernel->binary)
        TN__TRY(learn_binary(kernel));
    *binary = kernel->binary;
    *bytes = kernel->binary_bytes;
    return TN_OK;
}

tn_status tn_kernel_binary(tn_kernel *kernel, const char **binary, size_t *bytes) {
    tn__enter_locked(__func__);
    return tn__leave_status(fetch_binary(kernel, binary, bytes));
}
