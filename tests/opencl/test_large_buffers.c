/* Buffers past the limit that Intel's GPUs report. The functions here stand in front of the loader's, and make the
 * device behave as one of those, with 1 MiB in the place of 4 GiB. */
#define _GNU_SOURCE
#include "support/support.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/opencl.h>

#define REAL(name) (__extension__(__typeof__(&name)) dlsym(RTLD_NEXT, #name))

enum { REPORTED_BYTES = 1 << 20, ALLOW_UNRESTRICTED_SIZE = 1 << 23, OWN_STAGING_BYTES = 8 << 20 };

static const char large_option[] = "-cl-intel-greater-than-4GB-buffer-required";
static int builds_with_the_option, builds_without;

/* The pretended device is one that Tenon has never seen, and its self-check would take far longer than these tests. */
__attribute__((constructor)) static void skip_the_self_check(void) { setenv("TENON_SELF_CHECK", "0", 1); }

static cl_int answer(const void *value, size_t bytes, size_t room, void *out, size_t *needed) {
    if (out)
        memcpy(out, value, bytes < room ? bytes : room);
    if (needed)
        *needed = bytes;
    return CL_SUCCESS;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t room, void *out, size_t *needed) {
    static const char extensions[] = "cl_khr_icd cl_intel_device_attribute_query";
    if (name == CL_DEVICE_TYPE)
        return answer(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), room, out, needed);
    if (name == CL_DEVICE_MAX_MEM_ALLOC_SIZE)
        return answer(&(cl_ulong){REPORTED_BYTES}, sizeof(cl_ulong), room, out, needed);
    if (name == CL_DEVICE_EXTENSIONS)
        return answer(extensions, sizeof extensions, room, out, needed);
    return REAL(clGetDeviceInfo)(device, name, room, out, needed);
}

/* Tenon's staging memory is above the pretended limit, though far below a real one. */
cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *data, cl_int *code) {
    *code = CL_INVALID_BUFFER_SIZE;
    if (bytes != OWN_STAGING_BYTES && (bytes > REPORTED_BYTES) != !!(flags & ALLOW_UNRESTRICTED_SIZE))
        return NULL;
    return REAL(clCreateBuffer)(context, flags & ~(cl_mem_flags)ALLOW_UNRESTRICTED_SIZE, bytes, data, code);
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      void (*notify)(cl_program, void *), void *user) {
    char rest[512];
    snprintf(rest, sizeof rest, "%s", options);
    char *option = strstr(rest, large_option);
    if (option)
        memset(option, ' ', strlen(large_option));
    ++*(option ? &builds_with_the_option : &builds_without);
    return REAL(clBuildProgram)(program, count, devices, rest, notify, user);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void all_kernels_reach_past_the_reported_limit(void **state) {
    (void)state;
    tn_device_info info;
    tn_kernel *mark;
    void *pinned;
    assert_ok(tn_device_describe(dev, &info, sizeof info));
    assert_int_equal(info.max_buffer_bytes, info.memory_bytes);
    int before = builds_with_the_option;
    tn_tensor ones = tn_ones(dev, TN_I32, TN_SHAPE(REPORTED_BYTES));
    assert_ok(tn_kernel_build(dev, "kernel void mark(global int *x) { x[(1 << 20) - 1] = 7; }", NULL, &mark));
    assert_ok(tn_kernel_run(mark, TN_SHAPE(1), TN_ARGS(tn_arg_inout(ones))));
    assert_values(tn_sum(ones, TN_ALL), REPORTED_BYTES + 6);
    assert_ok(tn_pinned_allocate(dev, 2 * (size_t)REPORTED_BYTES, &pinned));
    assert_true(builds_with_the_option >= before + 3 && builds_without == 0);
    tn_pinned_free(pinned);
    tn_kernel_free(mark);
}

static void a_lowered_limit_needs_no_build_option(void **state) {
    (void)state;
    tn_open_options options;
    tn_device *limited;
    tn_kernel *kernel;
    tn_open_defaults(&options, sizeof options);
    options.max_buffer_bytes = REPORTED_BYTES;
    assert_ok(tn_open_with(NULL, &limited, &options));
    int before = builds_with_the_option;
    assert_ok(tn_kernel_build(limited, "kernel void clear(global int *x) { *x = 0; }", NULL, &kernel));
    assert_true(builds_with_the_option == before && builds_without > 0);
    tn_kernel_free(kernel);
    tn_close(limited);
}

TEST_MAIN(TEST(all_kernels_reach_past_the_reported_limit), TEST(a_lowered_limit_needs_no_build_option))
