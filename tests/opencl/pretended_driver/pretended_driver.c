/* Preloaded into a program, this makes the real OpenCL driver pass for another. The environment says how:
 *
 *     PRETEND_GPU        if set, every device is a GPU; else a CPU
 *     PRETEND_PLATFORM   the platform's name; PRETEND_DRIVER and PRETEND_VERSION are the driver's and OpenCL's version
 *     PRETEND_BREAKS     in programs that hold this text, every work-group does the work of the first
 *     PRETEND_CURE       unless the source holds this text too
 *     PRETEND_THRIFTY    if set, cautious programs are built as the usual ones, which the real driver has cached */
#define _GNU_SOURCE
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) (__extension__(__typeof__(&name)) dlsym(RTLD_NEXT, #name))

static cl_int answer(const void *data, size_t bytes, size_t room, void *value, size_t *needed) {
    if (needed)
        *needed = bytes;
    if (value && room < bytes)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, data, bytes);
    return CL_SUCCESS;
}

static bool holds(const char *source, const char *variable) {
    const char *text = getenv(variable);
    return text && strstr(source, text);
}

/* Removes the text from `first` to the end of `last`, if it is there. */
static void cut(char *text, const char *first, const char *last) {
    char *start = strstr(text, first), *end = start ? strstr(start, last) : NULL;
    if (end)
        memmove(start, end + strlen(last), strlen(end + strlen(last)) + 1);
}

/* Turns each "{ volatile T own = VALUE; NAME = own; }" into "NAME = VALUE;", and makes temporaries plain. */
static void cut_volatiles(char *text) {
    for (char *at; (at = strstr(text, "\n        volatile "));)
        cut(at, "volatile", " ");
    for (char *at; (at = strstr(text, "{ volatile "));) {
        char *value = strstr(at, " own = ") + strlen(" own = "), *name = strstr(value, "; ") + 2;
        char *end = strstr(name, " = own; }"), *plain;
        if (asprintf(&plain, "%.*s = %.*s;%s", (int)(end - name), name, (int)(name - 2 - value), value,
                     end + strlen(" = own; }")) < 0)
            abort();
        memcpy(at, plain, strlen(plain) + 1);
        free(plain);
    }
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void *value, size_t *needed) {
    const char *text = name == CL_PLATFORM_NAME ? getenv("PRETEND_PLATFORM") : NULL;
    return text ? answer(text, strlen(text) + 1, room, value, needed)
                : REAL(clGetPlatformInfo)(platform, name, room, value, needed);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *value, size_t *needed) {
    cl_device_type type = getenv("PRETEND_GPU") ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
    if (name == CL_DEVICE_TYPE)
        return answer(&type, sizeof type, room, value, needed);
    if (name == CL_DEVICE_EXTENSIONS && value) { /* Intel's CPU must not pass for one of its GPUs */
        cl_int code = REAL(clGetDeviceInfo)(device, name, room, value, needed);
        if (code == CL_SUCCESS)
            cut(value, "cl_intel_device_attribute_query", "query");
        return code;
    }
    const char *text = name == CL_DRIVER_VERSION   ? getenv("PRETEND_DRIVER")
                       : name == CL_DEVICE_VERSION ? getenv("PRETEND_VERSION")
                                                   : NULL;
    return text ? answer(text, strlen(text) + 1, room, value, needed)
                : REAL(clGetDeviceInfo)(device, name, room, value, needed);
}

/* Tenon passes one string, which ends with NUL. */
cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **sources, const size_t *sizes,
                                     cl_int *code) {
    bool breaks = holds(*sources, "PRETEND_BREAKS") && !holds(*sources, "PRETEND_CURE");
    char *source;
    if (count != 1 || sizes ||
        asprintf(&source, "%s%s", breaks ? "#define get_group_id(axis) (size_t)0\n" : "", *sources) < 0)
        abort();
    if (getenv("PRETEND_THRIFTY")) {
        cut(source, "/* Follows the prelude with TN__CL_SKIPS_ROUNDING", "from_kept_f16(bits)\n");
        while (strstr(source, "keep_rounded"))
            cut(source, "keep_rounded", "rounded");
        cut_volatiles(source);
        cut(source, "#define INLINE static\n", "\n");
        cut(source, "/* Follows the prelude with TN__CL_LOSES_STORES", "/* clang-format on */\n");
    }
    cl_program program = REAL(clCreateProgramWithSource)(context, 1, &(const char *){source}, NULL, code);
    free(source);
    return program;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *given,
                      void (*notify)(cl_program, void *), void *user) {
    char options[1024];
    snprintf(options, sizeof options, "%s", given);
    if (getenv("PRETEND_THRIFTY"))
        cut(options, " -cl-opt", "-disable");
    return REAL(clBuildProgram)(program, count, devices, options, notify, user);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
