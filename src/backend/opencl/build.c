#include "backend/opencl/build.h"

#include "backend/opencl/disk_cache.h"
#include "base/memory.h"
#include <string.h>

/* Some drivers print their warnings. */
const char *tn__cl_own_options(const tn__cl *cl) { return cl->quirks & TN__CL_KEEPS_OPTIONS ? "" : "-w"; }

char *tn__cl_build_log(const tn__cl *cl, cl_program program) {
    size_t bytes = 0;
    clGetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = tn__allocate_zeroed(bytes + 1, 1);
    if (!log)
        return NULL;
    clGetProgramBuildInfo(program, cl->device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    for (size_t length = strlen(log); length && log[length - 1] == '\n'; length--)
        log[length - 1] = '\0';
    return log;
}

static tn_status raise_log(const tn__cl *cl, cl_program program) {
    char *log = tn__cl_build_log(cl, program);
    if (!log)
        return tn__out_of_memory();
    tn__set_cause("the kernel did not compile:\n%s", log);
    tn__free(log);
    return TN_ERR_BUILD;
}

/* Builds a program that was just created, and releases it on failure. */
static tn_status finish_building(const tn__cl *cl, cl_program program, const char *options) {
    cl_int code = clBuildProgram(program, 1, &cl->device, options, NULL, NULL);
    tn_status status;
    if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_INVALID_BINARY)
        status = raise_log(cl, program);
    else if (code == CL_INVALID_BUILD_OPTIONS)
        status = tn__raise(TN_ERR_BUILD, "the driver does not accept the build options \"%s\"", options);
    else
        status = tn__cl_check(code, "clBuildProgram");
    if (status != TN_OK)
        clReleaseProgram(program);
    return status;
}

tn_status tn__cl_build_uncounted(const tn__cl *cl, const char *source, const char *options, cl_program *program) {
    tn__text all = {0};
    tn__text_format(&all, "%s %s", cl->build_options, options);
    tn_status status = tn__text_check(&all);
    if (status == TN_OK) {
        cl_int code;
        *program = clCreateProgramWithSource(cl->context, 1, &source, NULL, &code);
        status = tn__cl_check(code, "clCreateProgramWithSource");
    }
    if (status == TN_OK)
        status = finish_building(cl, *program, all.data);
    tn__text_free(&all);
    return status;
}

tn_status tn__cl_build(tn__cl *cl, const char *source, const char *options, cl_program *program) {
    TN__TRY(tn__cl_build_uncounted(cl, source, options, program));
    cl->base.compiles++;
    return TN_OK;
}

/* Where -w would silence the user's kernels too, a line marker does its work: a system header gets no warnings. */
static tn_status build_own(tn__cl *cl, const char *source, cl_program *program) {
    tn__text marked = {0};
    tn__text_format(&marked, "%s%s", cl->quirks & TN__CL_KEEPS_OPTIONS ? "# 1 \"tenon\" 3\n" : "", source);
    tn_status status = tn__text_check(&marked);
    if (status == TN_OK)
        status = tn__cl_build(cl, marked.data, tn__cl_own_options(cl), program);
    tn__text_free(&marked);
    return status;
}

static tn_status load_binary(const tn__cl *cl, const char *binary, size_t bytes, cl_program *program) {
    const unsigned char *start = (const unsigned char *)binary;
    cl_int code;
    *program = clCreateProgramWithBinary(cl->context, 1, &cl->device, &bytes, &start, NULL, &code);
    if (code == CL_INVALID_BINARY)
        return tn__raise(TN_ERR_BUILD, "the driver does not accept the program's binary");
    TN__TRY(tn__cl_check(code, "clCreateProgramWithBinary"));
    return finish_building(cl, *program, cl->build_options);
}

/* An adopted context may hold several devices. The program was built for one, and the others' binaries are empty. */
tn_status tn__cl_binary(cl_program program, char **binary, size_t *bytes) {
    enum { MAX_DEVICES = 64 };
    size_t sizes[MAX_DEVICES] = {0}, answered = 0, built = 0;
    char *places[MAX_DEVICES] = {0};
    TN__TRY(tn__cl_check(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof sizes, sizes, &answered),
                         "clGetProgramInfo"));
    while (built < MAX_DEVICES && sizes[built] == 0)
        built++;
    if (built == MAX_DEVICES)
        return tn__raise(TN_ERR_UNSUPPORTED, "the driver gives no binary of its programs");
    places[built] = tn__allocate_zeroed(sizes[built] + 1, 1);
    if (!places[built])
        return tn__out_of_memory();
    size_t room = answered / sizeof *sizes * sizeof *places;
    tn_status status =
        tn__cl_check(clGetProgramInfo(program, CL_PROGRAM_BINARIES, room, places, NULL), "clGetProgramInfo");
    if (status != TN_OK) {
        tn__free(places[built]);
        return status;
    }
    *binary = places[built];
    *bytes = sizes[built];
    return TN_OK;
}

static const char *directive_of(const char *source) {
    const char *mark = strstr(source, TN__CL_DIRECTIVE);
    return mark ? mark + strlen(TN__CL_DIRECTIVE) : NULL;
}

static tn_status edit_ptx(char *ptx, const char *source, tn__cl_target target, tn__text *out) {
    static const char hopper[] = ".target sm_90";
    const char *rest = ptx, *directive = directive_of(source);
    if (target == TN__CL_SM_90A) {
        for (char *hidden = strstr(ptx, "//@"); hidden; hidden = strstr(hidden, "//@"))
            memset(hidden, ' ', 3);
        if (!(rest = strstr(ptx, hopper)))
            return tn__raise(TN_ERR_BUILD, "the driver's binary is not PTX for sm_90");
        rest += strlen(hopper);
        tn__text_add(out, ptx, (size_t)(rest - ptx));
        tn__text_put(out, *rest == 'a' ? "" : "a");
    }
    if (directive) {
        const char *bounds = strstr(rest, ".reqntid");
        if (!bounds)
            return tn__raise(TN_ERR_BUILD, "the driver's binary is not PTX with a size of group");
        tn__text_add(out, rest, (size_t)(bounds - rest));
        tn__text_format(out, "%.*s\n", (int)strcspn(directive, "\n"), directive);
        rest = bounds;
    }
    tn__text_put(out, rest);
    tn__text_add(out, "", 1); /* the driver's own binaries count their NUL */
    return tn__text_check(out);
}

/* Replaces a program by that of its edited PTX, and stores it. On failure the program stays. */
static tn_status load_edited(tn__cl *cl, const tn__text *key, const tn__cl_order *order, char *binary,
                             cl_program *program) {
    tn__text ptx = {0};
    cl_program edited;
    tn_status status = edit_ptx(binary, order->source, order->target, &ptx);
    if (status == TN_OK)
        status = load_binary(cl, ptx.data, ptx.length, &edited);
    if (status == TN_OK) {
        tn__cl_cache_store(key, ptx.data, ptx.length);
        clReleaseProgram(*program);
        *program = edited;
    }
    tn__text_free(&ptx);
    return status;
}

static bool is_edited(const tn__cl_order *order) {
    return order->target != TN__CL_PLAIN || directive_of(order->source);
}

/* A plain program can do without its binary, and without its directive. */
static tn_status build_and_store(tn__cl *cl, const tn__text *key, const tn__cl_order *order, cl_program *program) {
    TN__TRY(build_own(cl, order->source, program));
    char *binary = NULL;
    size_t bytes = 0;
    tn_status status = tn__cl_binary(*program, &binary, &bytes);
    if (status == TN_OK && is_edited(order))
        status = load_edited(cl, key, order, binary, program);
    else if (status == TN_OK)
        tn__cl_cache_store(key, binary, bytes);
    tn__free(binary);
    if (status == TN_OK || order->target == TN__CL_PLAIN)
        return TN_OK;
    clReleaseProgram(*program);
    return status;
}

/* The key holds all that a binary depends on, because a stale one may load and then compute wrongly. */
void tn__cl_cache_key(const tn__cl *cl, const char *source, tn__cl_target target, tn__text *key) {
    const tn_device_info *info = &cl->base.info;
    tn__text_format(key, "%s\n%s\n%s\n%s\n%s %s\n%d\n%s", info->vendor, info->name, info->driver, info->opencl_version,
                    cl->build_options, tn__cl_own_options(cl), (int)target, source);
}

static tn_status load_or_build(tn__cl *cl, const tn__cl_order *order, cl_program *program) {
    if (!is_edited(order) && !tn__cl_cache_is_on())
        return build_own(cl, order->source, program);
    tn__text key = {0};
    tn__cl_cache_key(cl, order->source, order->target, &key);
    tn_status status = tn__text_check(&key);
    size_t bytes = 0;
    char *binary = status == TN_OK ? tn__cl_cache_find(&key, &bytes) : NULL;
    if (binary && load_binary(cl, binary, bytes, program) == TN_OK)
        cl->base.cache_loads++;
    else if (status == TN_OK)
        status = build_and_store(cl, &key, order, program);
    tn__free(binary);
    tn__text_free(&key);
    return status;
}

void tn__cl_fill_order(tn__cl *cl, tn__cl_order *order) {
    cl_program program = NULL;
    order->status = load_or_build(cl, order, &program);
    if (order->status == TN_OK)
        order->program = program;
    else
        order->cause = tn__copy_string(tn__cause());
}

static tn_status ask_kernel(const tn__cl *cl, cl_kernel kernel, cl_kernel_work_group_info name, void *answer,
                            size_t bytes) {
    return tn__cl_check(clGetKernelWorkGroupInfo(kernel, cl->device, name, bytes, answer, NULL),
                        "clGetKernelWorkGroupInfo");
}

tn_status tn__cl_kernel_limits(const tn__cl *cl, cl_kernel kernel, size_t *group_limit, uint64_t *local_bytes) {
    TN__TRY(ask_kernel(cl, kernel, CL_KERNEL_WORK_GROUP_SIZE, group_limit, sizeof *group_limit));
    if (cl->quirks & TN__CL_LOW_GROUP_LIMIT) {
        size_t required[3] = {0};
        TN__TRY(ask_kernel(cl, kernel, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, required, sizeof required));
        if (required[0] * required[1] * required[2] > *group_limit)
            *group_limit = required[0] * required[1] * required[2];
    }
    if (*group_limit > cl->base.info.max_group_size)
        *group_limit = cl->base.info.max_group_size;
    return ask_kernel(cl, kernel, CL_KERNEL_LOCAL_MEM_SIZE, local_bytes, sizeof *local_bytes);
}
