#include "backend/opencl/backlog.h"

#include "base/os.h"
#include "base/parallel.h"
#include <stdlib.h>

enum {
    RING = 512,
    LEAST_RUN = 3 /* of launches and uploads since the last wait. A shorter one is likely to be waited for at once */
};
static const double IDLE_SECONDS = 2e-3; /* for which the thread looks for jobs before it sleeps */

static tn__cl_job ring[RING];
static _Alignas(64) _Atomic uint64_t posted;
static _Alignas(64) _Atomic uint64_t done;
static _Alignas(64)
    tn__monitor posting = TN__MONITOR_INITIALIZER; /* over `state`, and the job that is being filled in */
static enum { UNSTARTED, ASLEEP, WAKING, AWAKE, ABSENT } state;
static atomic_bool is_exiting;
static atomic_int posters_processor = -1;
static _Thread_local bool is_server;

static void sleep_until_called(void) {
    tn__monitor_enter(&posting);
    if (done == posted && state == AWAKE)
        for (state = ASLEEP; state == ASLEEP;)
            tn__monitor_wait(&posting);
    state = AWAKE;
    tn__monitor_leave(&posting);
}

static void *serve(void *unused) {
    is_server = true;
    for (;;) {
        sleep_until_called();
        for (double idle_since = tn__os_seconds(); tn__os_seconds() - idle_since < IDLE_SECONDS; tn__os_yield()) {
            if (done == posted)
                continue;
            tn__os_leave_processor(posters_processor); /* where the system likes to wake this thread */
            for (; done < posted; done++) {
                const tn__cl_job *job = &ring[done % RING];
                if (!is_exiting && !job->cl->base.disabled && job->run(job) != TN_OK)
                    tn__backend_guard(&job->cl->base, TN_ERR_DEVICE);
            }
            idle_since = tn__os_seconds();
        }
    }
    return unused;
}

void tn__cl_await_job(uint64_t number) {
    while (done < number && tn__cl_may_call())
        tn__os_yield();
}

void tn__cl_await_backlog(void) {
    if (done < posted && !is_server)
        tn__cl_await_job(posted);
}

/* This runs before the driver's own handlers, which were registered earlier. */
static void leave_the_driver(void) {
    is_exiting = true;
    tn__cl_await_job(posted);
}

/* Waking a thread takes as long as several launches, so the caller does not wait for it. */
static void call_server(void) {
    if (state == UNSTARTED)
        state = tn__thread_count() > 1 && atexit(leave_the_driver) == 0 && tn__os_start_daemon(serve, NULL) ? WAKING
                                                                                                            : ABSENT;
    if (state == ASLEEP) {
        state = WAKING;
        tn__monitor_notify(&posting);
    }
}

tn__cl_job *tn__cl_job_begin(tn__cl *cl) {
    if (!(cl->quirks & TN__CL_SLOW_LAUNCHES) || cl->queue_is_exposed || !tn__cl_may_call() ||
        ++cl->run_length < LEAST_RUN)
        return NULL;
    for (tn__monitor_enter(&posting); posted - done == RING; tn__monitor_enter(&posting)) {
        tn__monitor_leave(&posting);
        tn__os_nap();
    }
    call_server();
    if (state != AWAKE || is_exiting) {
        tn__monitor_leave(&posting);
        return NULL;
    }
    ring[posted % RING].cl = cl;
    return &ring[posted % RING];
}

uint64_t tn__cl_job_post(void) {
    atomic_store_explicit(&posters_processor, tn__os_processor(), memory_order_relaxed);
    uint64_t number = ++posted;
    tn__monitor_leave(&posting);
    return number;
}

tn_status tn__cl_check_queued(tn__cl *cl, cl_int code, const char *call) {
    cl->run_length = 0;
    const tn__failure *failure = cl->base.disabled;
    return failure ? tn__raise(failure->status, "%s", failure->message) : tn__cl_check(code, call);
}

void tn__cl_expose_queue(tn__cl *cl) {
    cl->queue_is_exposed = true;
    tn__cl_await_backlog();
}
