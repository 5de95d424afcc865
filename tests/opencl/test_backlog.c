/* Launches that a thread of the library's makes. This stands in front of the loader, to slow them down or fail them. */
#define _GNU_SOURCE
#include "backend/opencl/context.h"
#include "base/parallel.h"
#include "runtime/device.h"
#include "support/support.h"
#include <dlfcn.h>
#include <tenon/opencl.h>

enum { PATIENCE = 100000, RUN = 600 }; /* in steps; the second overfills the backlog */

static _Thread_local bool is_caller;
static atomic_int launches, deferred;
static atomic_bool fails;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
                              const size_t *global, const size_t *local, cl_uint count, const cl_event *list,
                              cl_event *event) {
    if (!is_caller) {
        tn__os_nap();
        deferred++;
        if (fails)
            return CL_OUT_OF_RESOURCES;
    }
    launches++;
    return (__extension__(__typeof__(&clEnqueueNDRangeKernel))
                dlsym(RTLD_NEXT, __func__))(queue, kernel, rank, offset, global, local, count, list, event);
}

typedef struct counter {
    tn_device *device;
    tn_tensor state;
    uint32_t expected, steps;
} counter;

static counter open_counter(void) {
    if (tn__thread_count() == 1)
        skip();
    counter c = {0};
    is_caller = true;
    assert_ok(tn_open(NULL, &c.device));
    ((tn__cl *)c.device->backend)->quirks |= TN__CL_SLOW_LAUNCHES | TN__CL_EAGER;
    c.state = tn_from(c.device, TN_U32, TN_SHAPE(1), &c.expected);
    deferred = 0;
    return c;
}

/* An upload and a launch, whose result depends on the order of all before them. */
static void step(counter *c) {
    uint32_t term = ++c->steps;
    tn_scope scope = tn_scope_begin();
    tn_assign(c->state, tn_add(tn_mul(c->state, tn_int(31)), tn_from(c->device, TN_U32, TN_SHAPE(1), &term)));
    tn_scope_end(scope);
    c->expected = c->expected * 31 + term;
}

static void step_until_deferred(counter *c) {
    for (int i = 0, before = deferred; deferred == before; i++) {
        assert_in_range(i, 0, PATIENCE);
        step(c);
    }
}

static void work_keeps_its_order(void **state) {
    (void)state;
    counter c = open_counter();
    for (int round = 0; round < 3; round++) {
        step_until_deferred(&c);
        for (int i = 0; i < RUN; i++)
            step(&c);
        if (round == 1)
            assert_ok(tn_trim(c.device)); /* which frees the routines and buffers of jobs */
        assert_values(c.state, c.expected);
    }
    step_until_deferred(&c);
    tn_close(c.device);
}

static void a_queue_that_others_know_has_all_the_work(void **state) {
    (void)state;
    counter c = open_counter();
    step(&c); /* with any self-check */
    int before = launches - 1;
    step_until_deferred(&c);
    cl_command_queue queue;
    assert_ok(tn_opencl_objects(c.device, NULL, NULL, &queue));
    for (int i = 0; i < RUN; i++) {
        assert_int_equal(launches - before, c.steps);
        step(&c);
    }
    tn_close(c.device);
}

static void a_failed_job_fails_the_next_read(void **state) {
    (void)state;
    counter c = open_counter();
    tn_scope scope = tn_scope_begin();
    fails = true;
    step_until_deferred(&c);
    double value;
    assert_status(tn_item(c.state, &value), TN_ERR_DEVICE, "clEnqueueNDRangeKernel");
    assert_status(tn_sync(c.device), TN_ERR_DEVICE, "clEnqueueNDRangeKernel");
    fails = false;
    tn_scope_end(scope);
    tn_close(c.device);
}

TEST_MAIN(TEST(work_keeps_its_order), TEST(a_queue_that_others_know_has_all_the_work),
          TEST(a_failed_job_fails_the_next_read))
