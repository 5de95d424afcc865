/* Fails the n-th OpenCL call, or the n-th allocation, for every n. The functions here stand in front of the loader's,
 * and count the objects that are alive. */
#define _GNU_SOURCE
#include "base/memory.h"
#include "graph/node.h"
#include "interop/opencl/device.h"
#include "support/workloads.h"
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/opencl.h>
#include <unistd.h>

static long calls_left = -1, live_objects;
static cl_int failure;

static bool fails_now(void) { return calls_left >= 0 && calls_left-- == 0; }

#define REAL(name) (__extension__(__typeof__(&name)) dlsym(RTLD_NEXT, #name))

/* `gained` is how many objects a success leaves to release. */
#define CALL(name, gained, parameters, ...)                                                                            \
    cl_int name parameters {                                                                                           \
        cl_int code = fails_now() ? failure : REAL(name)(__VA_ARGS__);                                                 \
        live_objects += code == CL_SUCCESS ? (gained) : 0;                                                             \
        return code;                                                                                                   \
    }

#define MAKE(type, name, gained, parameters, ...)                                                                      \
    type name parameters {                                                                                             \
        *code = failure;                                                                                               \
        type made = fails_now() ? NULL : REAL(name)(__VA_ARGS__, code);                                                \
        live_objects += made ? (gained) : 0;                                                                           \
        return made;                                                                                                   \
    }

/* A wait that fails still leaves nothing running. */
#define WAIT(name, parameters, ...)                                                                                    \
    cl_int name parameters {                                                                                           \
        cl_int code = REAL(name)(__VA_ARGS__);                                                                         \
        return fails_now() ? failure : code;                                                                           \
    }

#define RELEASE(name, type)                                                                                            \
    cl_int name(type object) {                                                                                         \
        live_objects--;                                                                                                \
        return REAL(name)(object);                                                                                     \
    }

#define ANSWER size_t size, void *value, size_t *needed
#define EVENTS cl_uint n, const cl_event *list, cl_event *event
#define RECT                                                                                                           \
    cl_command_queue q, cl_mem m, cl_bool wait, const size_t *a, const size_t *b, const size_t *region, size_t p1,     \
        size_t p2, size_t p3, size_t p4

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
/* clang-format off */
MAKE(cl_context, clCreateContext, 1, (const cl_context_properties *p, cl_uint n, const cl_device_id *d,
     void (*notify)(const char *, const void *, size_t, void *), void *user, cl_int *code), p, n, d, notify, user)
MAKE(cl_command_queue, clCreateCommandQueue, 1,
     (cl_context c, cl_device_id d, cl_command_queue_properties p, cl_int *code), c, d, p)
MAKE(cl_mem, clCreateBuffer, 1, (cl_context c, cl_mem_flags f, size_t size, void *p, cl_int *code), c, f, size, p)
MAKE(cl_program, clCreateProgramWithBinary, 1, (cl_context c, cl_uint n, const cl_device_id *d, const size_t *sizes,
     const unsigned char **b, cl_int *states, cl_int *code), c, n, d, sizes, b, states)
MAKE(cl_kernel, clCreateKernel, 1, (cl_program p, const char *name, cl_int *code), p, name)
MAKE(void *, clEnqueueMapBuffer, 0, (cl_command_queue q, cl_mem m, cl_bool wait, cl_map_flags f, size_t offset,
     size_t size, EVENTS, cl_int *code), q, m, wait, f, offset, size, n, list, event)
CALL(clGetPlatformIDs, 0, (cl_uint room, cl_platform_id *p, cl_uint *count), room, p, count)
CALL(clGetDeviceIDs, 0, (cl_platform_id p, cl_device_type type, cl_uint room, cl_device_id *d, cl_uint *count),
     p, type, room, d, count)
CALL(clGetProgramBuildInfo, 0, (cl_program p, cl_device_id d, cl_program_build_info name, ANSWER),
     p, d, name, size, value, needed)
CALL(clGetDeviceInfo, 0, (cl_device_id d, cl_device_info name, ANSWER), d, name, size, value, needed)
CALL(clGetCommandQueueInfo, 0, (cl_command_queue q, cl_command_queue_info name, ANSWER), q, name, size, value, needed)
CALL(clGetProgramInfo, 0, (cl_program p, cl_program_info name, ANSWER), p, name, size, value, needed)
CALL(clGetKernelInfo, 0, (cl_kernel k, cl_kernel_info name, ANSWER), k, name, size, value, needed)
CALL(clGetKernelArgInfo, 0, (cl_kernel k, cl_uint i, cl_kernel_arg_info name, ANSWER), k, i, name, size, value, needed)
CALL(clGetKernelWorkGroupInfo, 0, (cl_kernel k, cl_device_id d, cl_kernel_work_group_info name, ANSWER),
     k, d, name, size, value, needed)
CALL(clGetMemObjectInfo, 0, (cl_mem m, cl_mem_info name, ANSWER), m, name, size, value, needed)
CALL(clGetEventInfo, 0, (cl_event e, cl_event_info name, ANSWER), e, name, size, value, needed)
CALL(clGetEventProfilingInfo, 0, (cl_event e, cl_profiling_info name, ANSWER), e, name, size, value, needed)
CALL(clSetKernelArg, 0, (cl_kernel k, cl_uint i, size_t size, const void *value), k, i, size, value)
CALL(clEnqueueNDRangeKernel, event != NULL, (cl_command_queue q, cl_kernel k, cl_uint rank, const size_t *offset,
     const size_t *global, const size_t *local, EVENTS), q, k, rank, offset, global, local, n, list, event)
CALL(clEnqueueReadBuffer, event != NULL, (cl_command_queue q, cl_mem m, cl_bool wait, size_t offset, size_t size,
     void *p, EVENTS), q, m, wait, offset, size, p, n, list, event)
CALL(clEnqueueWriteBuffer, event != NULL, (cl_command_queue q, cl_mem m, cl_bool wait, size_t offset, size_t size,
     const void *p, EVENTS), q, m, wait, offset, size, p, n, list, event)
CALL(clEnqueueCopyBuffer, 0, (cl_command_queue q, cl_mem from, cl_mem to, size_t a, size_t b, size_t size, EVENTS),
     q, from, to, a, b, size, n, list, event)
CALL(clEnqueueReadBufferRect, 0, (RECT, void *p, EVENTS), q, m, wait, a, b, region, p1, p2, p3, p4, p, n, list, event)
CALL(clEnqueueWriteBufferRect, 0, (RECT, const void *p, EVENTS),
     q, m, wait, a, b, region, p1, p2, p3, p4, p, n, list, event)
CALL(clEnqueueUnmapMemObject, 0, (cl_command_queue q, cl_mem m, void *p, EVENTS), q, m, p, n, list, event)
CALL(clEnqueueMigrateMemObjects, 0, (cl_command_queue q, cl_uint count, const cl_mem *m, cl_mem_migration_flags f,
     EVENTS), q, count, m, f, n, list, event)
CALL(clEnqueueMarkerWithWaitList, 1, (cl_command_queue q, EVENTS), q, n, list, event)
CALL(clEnqueueBarrierWithWaitList, 0, (cl_command_queue q, EVENTS), q, n, list, event)
CALL(clFlush, 0, (cl_command_queue q), q)
CALL(clRetainContext, 1, (cl_context c), c)
CALL(clRetainCommandQueue, 1, (cl_command_queue q), q)
CALL(clRetainMemObject, 1, (cl_mem m), m)
CALL(clRetainProgram, 1, (cl_program p), p)
CALL(clRetainEvent, 1, (cl_event e), e)
WAIT(clFinish, (cl_command_queue q), q)
WAIT(clWaitForEvents, (cl_uint n, const cl_event *list), n, list)
RELEASE(clReleaseContext, cl_context)
RELEASE(clReleaseCommandQueue, cl_command_queue)
RELEASE(clReleaseMemObject, cl_mem)
RELEASE(clReleaseProgram, cl_program)
RELEASE(clReleaseKernel, cl_kernel)
RELEASE(clReleaseEvent, cl_event)
/* clang-format on */

/* Each of thousands of runs has a device of its own, so programs are kept here, and only built once. */
static struct kept_program {
    char *source;
    cl_context context;
    cl_program program;
    bool is_built;
} kept[1024];
static size_t kept_count;

cl_program clCreateProgramWithSource(cl_context c, cl_uint n, const char **s, const size_t *sizes, cl_int *code) {
    *code = fails_now() ? failure : CL_SUCCESS;
    if (*code != CL_SUCCESS)
        return NULL;
    struct kept_program *found = kept;
    while (found < kept + kept_count && (found->context != c || strcmp(found->source, *s) != 0))
        found++;
    if (found == kept + kept_count) {
        assert_true(n == 1 && !sizes && ++kept_count < TN__COUNT(kept));
        *found = (struct kept_program){strdup(*s), c, REAL(clCreateProgramWithSource)(c, n, s, sizes, code), false};
    }
    live_objects++;
    REAL(clRetainProgram)(found->program);
    return found->program;
}

cl_int clBuildProgram(cl_program p, cl_uint n, const cl_device_id *d, const char *options,
                      void (*notify)(cl_program, void *), void *user) {
    struct kept_program *found = kept;
    while (found < kept + kept_count && found->program != p)
        found++;
    cl_int code = fails_now()       ? failure
                  : found->is_built ? CL_SUCCESS
                                    : REAL(clBuildProgram)(p, n, d, options, notify, user);
    found->is_built |= found->program && code == CL_SUCCESS;
    return code;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* A step either fails with a message, or is right. */
static bool succeeded(tn_status status) {
    if (status != TN_OK)
        assert_true(strlen(tn_error()) > 12);
    return status == TN_OK;
}

static bool holds(tn_tensor t, float first, float last) {
    float seen[4];
    if (!succeeded(tn_read(t, seen, sizeof seen)))
        return false;
    assert_true(seen[0] == first && seen[3] == last);
    return true;
}

static void ignore_time(const char *kernel, double seconds, void *user) { (void)kernel, (void)seconds, (void)user; }

static bool computes(tn_device *device, tn_tensor x) {
    tn_tensor doubled = tn_add(x, x);
    double total;
    bool done = holds(doubled, 2, 8) && succeeded(tn_profile(device, ignore_time, NULL)) &&
                succeeded(tn_item(tn_sum(doubled, TN_ALL), &total));
    assert_true(!done || total == 20);
    return done;
}

static bool starts_with_one(const void *data, size_t bytes, void *user) {
    (void)bytes, (void)user;
    assert_true(*(const float *)data == 1);
    return true;
}

static bool transfers(tn_device *device, tn_tensor x) {
    enum { COUNT = 2200000 }; /* more than one piece of staging */
    static float large[COUNT], back[COUNT];
    large[COUNT - 1] = 7;
    float column[2] = {0};
    void *pinned;
    tn_event *read = NULL;
    tn_transfer_options options = {
        .size = sizeof options, .start = TN_SHAPE(0, 1), .extent = TN_SHAPE(2, 1), .done = &read};
    tn_tensor y = tn_from(device, TN_F32, TN_SHAPE(2, 2), (float[4]){0});
    back[COUNT - 1] = 0;
    bool done = succeeded(tn_read(tn_from(device, TN_F32, TN_SHAPE(COUNT), large), back, sizeof back)) &&
                succeeded(tn_pinned_allocate(device, 64, &pinned)) &&
                succeeded(tn_read_mapped(x, starts_with_one, NULL)) &&
                succeeded(tn_read_with(x, column, sizeof column, &options));
    options = (tn_transfer_options){sizeof options, options.start, options.extent, .wait_count = 1, .wait_for = &read};
    done = done && succeeded(tn_write_with(y, column, sizeof column, &options)) && holds(y, 0, 4);
    if (read)
        tn_event_wait(read);
    tn_event_free(read);
    assert_true(!done || back[COUNT - 1] == 7);
    return done;
}

static bool shares(tn_device *device, tn_tensor x) {
    cl_mem memory = NULL;
    tn_kernel *kernel = NULL;
    tn_tensor y = tn_zeros(device, TN_F32, TN_SHAPE(4));
    bool done = succeeded(tn_opencl_export(x, &memory));
    tn_tensor imported = tn_opencl_import(device, TN_F32, TN_SHAPE(4), memory, 0);
    tn_arg args[] = {tn_arg_in(imported), tn_arg_out(y)};
    done = done && succeeded(tn_check(imported)) &&
           succeeded(tn_kernel_build(device, "kernel void k(global const float4 *x, global float4 *y) { *y = -*x; }",
                                     "k", &kernel)) &&
           succeeded(tn_kernel_run(kernel, TN_SHAPE(1), 2, args)) && holds(y, -1, -4);
    tn_kernel_free(kernel);
    tn_opencl_release(memory);
    return done;
}

static bool reports_a_bad_kernel(tn_device *device, tn_tensor x) {
    (void)x;
    tn_kernel *kernel;
    assert_false(succeeded(tn_kernel_build(device, "kernel void k(void) { no_such_name++; }", "k", &kernel)));
    return strstr(tn_error(), "no_such_name");
}

static const workload *current;
static outcome expected;

static bool runs_the_current_workload(tn_device *device, tn_tensor x) {
    (void)x;
    outcome got = outcome_of(current, device, scratch_path("file"));
    assert_true(!succeeded(got.status) || same_outcome(&got, &expected));
    return got.status == TN_OK;
}

/* Returns whether all of it was done. */
typedef bool exercise(tn_device *device, tn_tensor x);

/* Making a context takes a GPU's driver a good part of a second, so only `opens` makes its own. */
static bool opens(tn_device *device, tn_tensor x) {
    (void)device, (void)x;
    tn_device *own;
    bool done = succeeded(tn_open(NULL, &own));
    tn_close(own);
    return done;
}

/* `code` 0 fails an allocation instead. Returns whether there was an n-th call to fail. */
static bool run_failing(exercise *work, cl_int code, long n, bool *done) {
    cl_command_queue queue;
    tn_device *device = NULL;
    tn__cl *cl;
    assert_ok(tn_opencl_objects(dev, NULL, NULL, &queue));
    long objects = live_objects;
    tn_scope scope = tn_scope_begin();
    failure = code;
    calls_left = code ? n : -1;
    tn__fail_allocation_after(code ? -1 : n);
    tn_tensor x = TN_NONE;
    if (succeeded(tn_opencl_adopt(queue, &device)) && tn__device_cl(device, &cl) == TN_OK) {
        cl->base.info.unified_memory = false; /* as on a GPU, where more can go wrong */
        cl->quirks |= code == CL_OUT_OF_RESOURCES ? 0 : TN__CL_SLOW_BUFFER_ARGUMENTS;
        cl->quirks &= code == CL_MEM_OBJECT_ALLOCATION_FAILURE ? ~(unsigned)TN__CL_COSTLY_BINARIES : ~0U;
        cl->quirks |= TN__CL_SERIAL_COMPILER; /* the counts above are not atomic */
        x = tn_from(device, TN_F32, TN_SHAPE(2, 2), (float[]){1, 2, 3, 4});
    }
    bool stored = device && succeeded(tn_check(x));
    *done = stored && work(device, x);
    bool happened = code ? calls_left < 0 : tn__fail_allocation_after(-1) < 0;
    calls_left = -1;
    if (stored && !holds(x, 1, 4)) {
        assert_int_not_equal(code, 0);
        assert_fails(tn_from(device, TN_F32, TN_SCALAR, &(float){0}), TN_ERR_DEVICE, "");
    }
    tn_scope_end(scope);
    tn_close(device);
    assert_int_equal(live_objects, objects);
    return happened;
}

static size_t bytes_in_use(void) {
    tn__nodes_trim();
    return tn__live_bytes();
}

/* Returns how many calls there were. */
static long fail_each_call(exercise *work, cl_int code) {
    bool done;
    run_failing(work, CL_OUT_OF_RESOURCES, -1, &done);
    size_t bytes = bytes_in_use();
    long n = 0, refusals = 0;
    for (; run_failing(work, code, n, &done); n++)
        refusals += !done;
    assert_true(done && refusals > 0);
    assert_int_equal(bytes_in_use(), bytes);
    return n;
}

static void fail_in_each_way(exercise *work, long least_calls) {
    setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
    unsetenv("TENON_PROGRAM_CACHE");
    assert_true(fail_each_call(work, CL_OUT_OF_RESOURCES) >= least_calls);
    assert_true(fail_each_call(work, CL_MEM_OBJECT_ALLOCATION_FAILURE) >= least_calls);
    fail_each_call(work, 0);
}

static void while_opening(void **state) {
    (void)state;
    fail_in_each_way(opens, 5);
}

static void while_computing(void **state) {
    (void)state;
    fail_in_each_way(computes, 40);
}

static void while_transferring(void **state) {
    (void)state;
    fail_in_each_way(transfers, 30);
}

static void while_sharing(void **state) {
    (void)state;
    fail_in_each_way(shares, 30);
}

static void while_a_kernel_does_not_compile(void **state) {
    (void)state;
    if (!under_stress())
        skip();
    fail_in_each_way(reports_a_bad_kernel, 10);
}

/* Tenon tries again after the second code, and not after the first. test_scarce_memory.c fails their allocations. */
static void in_every_workload(void **state) {
    (void)state;
    if (!under_stress())
        skip();
    setenv("TENON_PROGRAM_CACHE", "0", 1);
    for (current = workloads; current->name; current++) {
        expected = outcome_of(current, dev, scratch_path("file"));
        long calls = fail_each_call(runs_the_current_workload, CL_OUT_OF_RESOURCES);
        fail_each_call(runs_the_current_workload, CL_MEM_OBJECT_ALLOCATION_FAILURE);
        print_message("%s: %ld calls\n", current->name, calls);
    }
}

/* A process lists its devices until it has found one, so this needs a process that has not. */
static void while_listing_devices(void **state) {
    (void)state;
    int status;
    if (fork() == 0) {
        tn_device *device;
        long n = 0;
        failure = CL_OUT_OF_RESOURCES;
        for (calls_left = 0; tn_open("opencl", &device) != TN_OK; calls_left = ++n)
            if (calls_left >= 0 || device || live_objects || !strstr(tn_error(), "tn_open: "))
                _exit(1);
        _exit(n == 0);
    }
    assert_true(wait(&status) > 0);
    assert_int_equal(status, 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest first[] = {cmocka_unit_test(while_listing_devices)};
    const struct CMUnitTest tests[] = {TEST(while_opening),
                                       TEST(while_computing),
                                       TEST(while_transferring),
                                       TEST(while_sharing),
                                       TEST(while_a_kernel_does_not_compile),
                                       TEST(in_every_workload)};
    int failures = cmocka_run_group_tests(first, NULL, NULL);
    int status = run_tests_on_device(tests, TN__COUNT(tests), argc, argv);
    return failures ? 1 : status;
}
