#include "backend/opencl/backlog.h"

#include "base/os.h"
#include "base/parallel.h"
#include <stdlib.h>

enum {
    RING = 512,
    LINE = 64,
    LEAST_RUN = 3 /* of launches and uploads since the last wait. A shorter one is likely to be waited for at once */
};
static const double IDLE_SECONDS = 2e-3; /* for which the thread looks for jobs before it sleeps */

/* A cache line that one thread writes and the other reads has to travel, so each of these has its own. */
static _Alignas(LINE) tn__cl_job ring[RING];
static _Alignas(LINE) _Atomic uint64_t posted;
static _Alignas(LINE) _Atomic uint64_t done;
static _Alignas(LINE) atomic_bool is_exiting;
static _Alignas(LINE) atomic_int posters_processor = -1;

/* Over the next two, and the job that is being filled in. */
static _Alignas(LINE) tn__monitor posting = TN__MONITOR_INITIALIZER;
static _Alignas(LINE) enum { UNSTARTED, ASLEEP, WAKING, AWAKE, ABSENT } state;
static _Alignas(LINE) uint64_t room_end = RING; /* the ring is known to have room for the jobs before this one */
static _Thread_local bool is_server;

static void sleep_until_called(void) {
    tn__monitor_enter(&posting);
    if (done == posted && state == AWAKE)
        for (state = ASLEEP; state == ASLEEP;)
            tn__monitor_wait(&posting);
    state = AWAKE;
    tn__monitor_leave(&posting);
}

/* A thread that only yields takes much of a core from a caller who shares it. */
static bool has_job_soon(void) {
    enum { LOOKS = 64, RESTS = 8 };
    for (int look = 0; look < LOOKS && done == posted; look++)
        for (int rest = 0; rest < RESTS; rest++)
            tn__os_relax();
    return done < posted;
}

static void *serve(void *unused) {
    is_server = true;
    for (;;) {
        sleep_until_called();
        for (double idle_since = tn__os_seconds(); tn__os_seconds() - idle_since < IDLE_SECONDS;) {
            if (!has_job_soon()) {
                tn__os_yield();
                continue;
            }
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

static bool is_full(void) {
    if (posted == room_end)
        room_end = done + RING;
    return posted == room_end;
}

tn__cl_job *tn__cl_job_begin(tn__cl *cl) {
    if (!(cl->quirks & TN__CL_SLOW_LAUNCHES) || cl->queue_is_exposed || !tn__cl_may_call() ||
        ++cl->run_length < LEAST_RUN)
        return NULL;
    for (tn__monitor_enter(&posting); is_full(); tn__monitor_enter(&posting)) {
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
    int processor = tn__os_processor();
    if (posters_processor != processor)
        posters_processor = processor;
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
