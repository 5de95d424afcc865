/* How programs are built: together, once, and while other threads go on. The functions here stand in front of the
 * loader's. scripts/stress runs this under ThreadSanitizer. */
#define _GNU_SOURCE
#include "base/parallel.h"
#include "interop/opencl/device.h"
#include "support/gate.h"
#include "support/support.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/opencl.h>

#define REAL(name) (__extension__(__typeof__(&name)) dlsym(RTLD_NEXT, #name))

static atomic_int builds, refusals, kernels_made;
static const char *spoiled; /* a source that has this word does not build */
static bool launches_nothing, holds_launches;
static cl_program stand_in; /* unless NULL, for every program, so that building costs nothing */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cl_program clCreateProgramWithSource(cl_context c, cl_uint n, const char **s, const size_t *sizes, cl_int *code) {
    const char *source = spoiled && strstr(*s, spoiled) ? "#error spoiled on purpose" : *s;
    if (!stand_in)
        return REAL(clCreateProgramWithSource)(c, n, &source, sizes, code);
    *code = clRetainProgram(stand_in);
    return stand_in;
}

cl_int clBuildProgram(cl_program p, cl_uint n, const cl_device_id *d, const char *options,
                      void (*notify)(cl_program, void *), void *user) {
    builds++;
    gate_pass();
    cl_int code = p == stand_in ? CL_SUCCESS : REAL(clBuildProgram)(p, n, d, options, notify, user);
    refusals += code != CL_SUCCESS;
    return code;
}

cl_kernel clCreateKernel(cl_program p, const char *name, cl_int *code) {
    kernels_made++;
    return REAL(clCreateKernel)(p, p == stand_in ? "nothing" : name, code);
}

cl_int clSetKernelArg(cl_kernel k, cl_uint i, size_t size, const void *value) {
    return launches_nothing ? CL_SUCCESS : REAL(clSetKernelArg)(k, i, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue q, cl_kernel k, cl_uint rank, const size_t *offset, const size_t *global,
                              const size_t *local, cl_uint n, const cl_event *list, cl_event *event) {
    if (holds_launches)
        gate_pass();
    return launches_nothing ? CL_SUCCESS
                            : REAL(clEnqueueNDRangeKernel)(q, k, rank, offset, global, local, n, list, event);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static tn_device *fresh;

typedef enum pretence { RUNS, ONLY_BUILDS, BUILDS_NOTHING } pretence;

/* Opens `fresh` anew, with the test's own cache on disk if anything is built. */
static tn__cl *open_fresh(pretence how) {
    tn_close(fresh);
    if (stand_in)
        clReleaseProgram(stand_in);
    stand_in = NULL;
    spoiled = NULL;
    launches_nothing = holds_launches = false;
    setenv("XDG_CACHE_HOME", scratch_path("cache"), 1);
    setenv("TENON_PROGRAM_CACHE", how == BUILDS_NOTHING ? "0" : "1", 1);
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    options.use_vendor_paths = false; /* their self-checks are programs too */
    assert_ok(tn_open_with(NULL, &fresh, &options));
    tn__backend *backend;
    assert_ok(tn__device_backend(fresh, &backend));
    tn__cl *cl = (tn__cl *)backend;
    if (how == BUILDS_NOTHING) {
        cl_int code;
        cl_program program = clCreateProgramWithSource(
            cl->context, 1, (const char *[]){"kernel void nothing(global int *x) { *x = 0; }"}, NULL, &code);
        assert_int_equal(clBuildProgram(program, 1, &cl->device, "", NULL, NULL), CL_SUCCESS);
        stand_in = program;
    }
    launches_nothing = how != RUNS;
    builds = refusals = kernels_made = 0;
    return cl;
}

static int close_fresh(void **state) {
    tn_close(fresh);
    fresh = NULL;
    return end_test(state);
}

static void assert_counts(uint64_t compiles, uint64_t cache_loads) {
    tn_stats counts;
    assert_ok(tn_device_stats(fresh, &counts, sizeof counts));
    assert_int_equal(counts.compiles, compiles);
    assert_int_equal(counts.cache_loads, cache_loads);
}

/* Runs one plan with a kernel for each of these functions whose letter is given. Their sizes keep them apart. */
static tn_status run_plan(const char *letters) {
    static tn_tensor (*const functions[])(tn_tensor) = {tn_abs, tn_square, tn_floor, tn_ceil, tn_negative, tn_trunc};
    static const float expected[] = {2.5F, 6.25F, -3, -2, 2.5F, -2};
    tn_tensor results[6] = {0};
    size_t count = strlen(letters);
    for (size_t i = 0; i < count; i++)
        results[i] =
            functions[letters[i] - 'a'](tn_from(fresh, TN_F32, TN_SHAPE(letters[i] - 'a' + 2), (float[7]){-2.5F}));
    TN__TRY(tn_eval(count, results));
    for (size_t i = 0; i < count && !launches_nothing; i++) {
        float seen[7];
        TN__TRY(tn_read(results[i], seen, (size_t)tn_count(results[i]) * sizeof *seen));
        if (seen[0] != expected[letters[i] - 'a'])
            return TN_ERR_NUMERIC;
    }
    return TN_OK;
}

static bool runs_plan(void *letters) { return run_plan(letters) == TN_OK; }

static void each_program_is_compiled_once_whatever_its_neighbours(void **state) {
    (void)state;
    bool in_units = open_fresh(RUNS)->quirks & TN__CL_COSTLY_BINARIES;
    assert_ok(run_plan("abc"));
    assert_int_equal(builds, in_units ? 1 : 3);
    assert_ok(run_plan("ca"));
    assert_counts(3, 0);
    open_fresh(RUNS);
    assert_ok(run_plan("cdb"));
    assert_int_equal(builds, in_units ? 2 : 3);
    assert_counts(1, 2);
}

static void a_program_that_does_not_build_fails_alone_and_is_tried_again(void **state) {
    (void)state;
    open_fresh(ONLY_BUILDS);
    spoiled = "apply_floor";
    assert_status(run_plan("ac"), TN_ERR_BUILD, "spoiled on purpose");
    assert_counts(1, 0);
    spoiled = NULL;
    assert_ok(run_plan("ac"));
    assert_counts(2, 0);
}

/* Only NVIDIA's compiler takes the check's instructions, so elsewhere a pretended capability makes it fail. */
static void no_program_is_built_on_the_hope_that_a_self_check_passes(void **state) {
    (void)state;
    tn__cl *cl = open_fresh(ONLY_BUILDS);
    if (cl->vendor == TN__CL_NVIDIA)
        skip();
    cl->capability = 70;
    cl->use_vendor_paths = true;
    assert_ok(run_plan("ab"));
    assert_int_equal(cl->verdicts[TN__CL_WARP], TN__CL_FAILED);
    assert_int_equal(refusals, 1);
    assert_counts(2, 0);
}

/* Each of these comes twice, in two types, so that a name which is not kept apart meets itself. */
static void every_family_builds_in_a_unit(void **state) {
    (void)state;
    static const char *const texts[] = {"softmax(x, axis=1)",
                                        "sum(x)",
                                        "x.T + 1",
                                        "cumsum(x, axis=1)",
                                        "argsort(x, axis=1)",
                                        "x @ x",
                                        "x @ x[0]",
                                        "grad(sum(x[astype(x[0], int32)]), x)",
                                        "conv2d(reshape(x, (1, 4, 32, 32)), reshape(x[0], (4, 4, 2, 2)))",
                                        "max_pool2d(reshape(x, (1, 4, 32, 32)), 2)"};
    if (!(open_fresh(ONLY_BUILDS)->quirks & TN__CL_COSTLY_BINARIES))
        skip();
    static const float zeros[64 * 64];
    tn_tensor results[2 * sizeof texts / sizeof *texts];
    for (size_t i = 0; i < sizeof results / sizeof *results; i++) {
        tn_tensor x = tn_from(fresh, i % 2 ? TN_F16 : TN_F32, TN_SHAPE(64, 64), zeros);
        results[i] = tn_expr(fresh, texts[i / 2], "x", 1, &x);
    }
    assert_ok(tn_eval(sizeof results / sizeof *results, results));
    assert_int_equal(refusals, 0);
    assert_in_range(builds, 1, 2);
}

/* The first build is held, so only another thread can begin the second. */
static void a_plans_programs_are_built_side_by_side(void **state) {
    (void)state;
    if (tn__thread_count() < 2)
        skip();
    open_fresh(BUILDS_NOTHING)->quirks &= ~(unsigned)TN__CL_SERIAL_COMPILER;
    gate_hold(runs_plan, "abc");
    for (int naps = 0; builds < 3 && naps < 500000; naps++)
        tn__os_nap();
    assert_int_equal(builds, 3);
    gate_open();
    assert_counts(3, 0);
}

/* This process stays in its first build, so a helper must do the others. */
static void a_locked_compiler_gets_help_from_another_process(void **state) {
    (void)state;
    if (tn__thread_count() < 2)
        skip();
    tn__cl *cl = open_fresh(RUNS);
    cl->quirks = (cl->quirks & ~(unsigned)TN__CL_COSTLY_BINARIES) | TN__CL_LOCKED_COMPILER;
    cl->base.info.memory_bytes = UINT64_C(8) << 30;
    gate_hold(runs_plan, "abcdef");
    for (int naps = 0; cl->base.compiles < 5 && naps < 500000; naps++)
        tn__os_nap();
    gate_open();
    assert_counts(6, 5);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void *run_plan_aside(void *letters) {
    tn_scope scope = tn_scope_begin();
    bool ran = runs_plan(letters);
    return tn_scope_end(scope) == TN_OK && ran ? letters : NULL;
}

static void a_build_holds_up_only_those_who_need_its_program(void **state) {
    (void)state;
    open_fresh(BUILDS_NOTHING);
    gate_hold(runs_plan, "a");
    pthread_t needing;
    void *result;
    assert_int_equal(pthread_create(&needing, NULL, run_plan_aside, "ad"), 0);
    for (int naps = 0; builds < 2 && naps < 500000; naps++) /* it has seen that it must wait for "a" */
        tn__os_nap();
    assert_ok(run_plan("b"));
    assert_values(tn_from(fresh, TN_F32, TN_SCALAR, &(float){3}), 3);
    gate_open();
    pthread_join(needing, &result);
    assert_non_null(result);
    assert_int_equal(builds, 3);
}

static bool builds_a_kernel(void *unused) {
    (void)unused;
    tn_kernel *kernel;
    bool built = tn_kernel_build(fresh, "kernel void nothing(global int *x) { *x = 0; }", NULL, &kernel) == TN_OK;
    tn_kernel_free(kernel);
    return built;
}

static void a_users_build_holds_up_nobody(void **state) {
    (void)state;
    open_fresh(ONLY_BUILDS);
    gate_hold(builds_a_kernel, NULL);
    assert_ok(run_plan("a"));
    gate_open();
}

static void *export_aside(void *tensor) {
    cl_mem memory = NULL;
    tn_opencl_export(*(tn_tensor *)tensor, &memory);
    return memory;
}

static bool squares(void *tensor) {
    float seen;
    return tn_read(tn_square(*(tn_tensor *)tensor), &seen, sizeof seen) == TN_OK && seen == 9;
}

/* The launch is held after it has found the tensor in the arena, and before it is queued. */
static void memory_leaves_the_arena_only_between_launches(void **state) {
    (void)state;
    tn__cl *cl = open_fresh(RUNS);
    cl->quirks |= TN__CL_SLOW_BUFFER_ARGUMENTS;
    tn_tensor x = tn_from(fresh, TN_F32, TN_SHAPE(1), &(float){3});
    assert_true(squares(&x));
    size_t freed = cl->arena.reserve.freed;
    holds_launches = true;
    gate_hold(squares, &x);
    pthread_t exporting;
    void *memory;
    assert_int_equal(pthread_create(&exporting, NULL, export_aside, &x), 0);
    for (int naps = 0; naps < 300; naps++)
        tn__os_nap();
    tn__cl_enter(&cl->arena.lock);
    bool stayed = cl->arena.reserve.freed == freed;
    tn__cl_leave(&cl->arena.lock);
    gate_open();
    pthread_join(exporting, &memory);
    assert_true(stayed && cl->arena.reserve.freed > freed);
    tn_opencl_release(memory);
}

static void changing_lengths_need_few_programs(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int most_programs;
    } cases[] = {{"exp(x[:, :n, 0])", 3},
                 {"sum(x[:, :n], axis=1)", 4},
                 {"softmax(reshape(x, (64, -1))[:, :n], axis=1)", 8},
                 {"x[:, :1] @ swapaxes(x[:, :n], 1, 2)", 4},
                 {"softmax(x[:, :1] @ swapaxes(x[:, :n], 1, 2), axis=2) @ x[:, :n]", 16}};
    for (size_t i = 0; i < 2 * sizeof cases / sizeof *cases; i++) {
        open_fresh(BUILDS_NOTHING);
        tn_tensor x = tn_zeros(fresh, i % 2 ? TN_F16 : TN_F32, TN_SHAPE(8, 1024, 64));
        x = tn_add(x, tn_from(fresh, tn_dtype_of(x), TN_SCALAR, &(float){0}));
        assert_ok(tn_eval(1, &x));
        builds = kernels_made = 0;
        for (int n = 1; n <= 1000; n++) {
            tn_scope scope = tn_scope_begin();
            tn_tensor result = tn_expr(fresh, cases[i / 2].text, "x,n", 2, (tn_tensor[]){x, tn_int(n)});
            tn_eval(1, &result);
            assert_ok(tn_scope_end(scope));
        }
        if (builds > cases[i / 2].most_programs || kernels_made >= 1000)
            fail_msg("%s took %d programs and %d kernel objects", cases[i / 2].text, builds, kernels_made);
    }
}

/* A run that is resumed from a checkpoint meets its sizes in another order, and must still repeat. */
static void bits_do_not_depend_on_which_size_came_first(void **state) {
    (void)state;
    tn_tensor results[2], given = seeded(TN_F32, TN_SHAPE(4, 40), 1, -1, 1);
    for (int resizes = 0; resizes < 2; resizes++) {
        open_fresh(RUNS);
        for (int n = resizes ? 36 : 40; n <= 40; n += 4) {
            tn_tensor x = tn_to(tn_slice_axis(given, 0, n, 1), fresh);
            tn_tensor y = tn_matmul(tn_slice_axis(tn_softmax(x, 1), 0, 1, 0), tn_transpose(x));
            assert_ok(tn_eval(1, &y));
            results[resizes] = tn_to(y, dev);
        }
    }
    assert_same(results[1], results[0], 0);
}

#define FRESH_TEST(function) cmocka_unit_test_setup_teardown(function, begin_test, close_fresh)

TEST_MAIN(FRESH_TEST(each_program_is_compiled_once_whatever_its_neighbours),
          FRESH_TEST(a_program_that_does_not_build_fails_alone_and_is_tried_again),
          FRESH_TEST(no_program_is_built_on_the_hope_that_a_self_check_passes),
          FRESH_TEST(every_family_builds_in_a_unit), FRESH_TEST(a_plans_programs_are_built_side_by_side),
          FRESH_TEST(a_locked_compiler_gets_help_from_another_process),
          FRESH_TEST(a_build_holds_up_only_those_who_need_its_program), FRESH_TEST(a_users_build_holds_up_nobody),
          FRESH_TEST(memory_leaves_the_arena_only_between_launches),
          FRESH_TEST(bits_do_not_depend_on_which_size_came_first), FRESH_TEST(changing_lengths_need_few_programs))
