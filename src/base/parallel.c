#include "base/parallel.h"

#include "base/integer.h"
#include "base/os.h"
#include "base/os_thread.h"
#include <math.h>
#include <omp.h>
#include <stdatomic.h>

enum {
    MOST_LOOPS = 8,       /* that run at once; a further caller works alone */
    CHUNKS_IN_SHARE = 4,  /* so that uneven iterations even out */
    START_ROOM = 4 << 20, /* of address space, for what libc and OpenMP allocate in a new thread */
    /* A loop's state: the workers inside it, whether its caller sleeps, and the threads that it still admits. */
    INSIDE = 0x7fff,
    CALLER_SLEEPS = 0x8000,
    ADMITS = 0x10000
};
static const double IDLE_SECONDS = 1e-3; /* for which a worker looks for loops before it sleeps */
static const double LATE_SECONDS = 2e-4; /* a worker that is this much later than it should be has lost its core */

typedef struct loop {
    _Alignas(64) atomic_uint state;
    int threads;
    atomic_int processor;  /* the caller's */
    int64_t count, chunks; /* the latter in each thread's share */
    void (*body)(const void *context, tn__chunk chunk);
    const void *context;
    atomic_bool in_use;
    tn__semaphore emptied;
    /* A thread starts with its own share, which the last loop over the same data left in its cache. */
    struct {
        _Alignas(64) atomic_int taken;
    } shares[TN__MAX_THREADS];
} loop;

typedef struct worker {
    _Alignas(64) atomic_bool asleep;
    tn__semaphore wake;
} worker;

static loop loops[MOST_LOOPS];
static worker workers[TN__MAX_THREADS]; /* from 1 on: a caller is thread 0 of its loop */
static atomic_int started;
static _Thread_local double alone_until; /* this caller runs short loops without workers */

int tn__thread_count(void) { return (int)tn__min(omp_get_max_threads(), TN__MAX_THREADS); }

static int64_t chunk_start(const loop *l, int64_t chunk) {
    int64_t chunks = l->threads * l->chunks;
    return l->count / chunks * chunk + l->count % chunks * chunk / chunks;
}

/* False if the share has no chunk left. */
static bool run_chunk(loop *l, int share, int thread) {
    atomic_int *taken = &l->shares[share].taken;
    int64_t next = *taken < l->chunks ? (*taken)++ : l->chunks, number = share * l->chunks + next;
    if (next >= l->chunks)
        return false;
    tn__chunk chunk = {chunk_start(l, number), chunk_start(l, number + 1), thread};
    if (chunk.first < chunk.end)
        l->body(l->context, chunk);
    return true;
}

/* Runs chunks until all are taken, and returns how many it ran. */
static int take_chunks(loop *l, int thread) {
    int done = 0;
    for (int i = 0; i < l->threads; i++)
        while (run_chunk(l, (thread + i) % l->threads, thread))
            done++;
    l->state &= ADMITS - 1;
    return done;
}

static bool admits(unsigned state, int thread) { return state / ADMITS > (unsigned)thread; }

static loop *open_loop(int thread) {
    for (loop *l = loops; l < loops + MOST_LOOPS; l++)
        if (admits(l->state, thread))
            return l;
    return NULL;
}

static void help(loop *l, int thread) {
    unsigned state = l->state;
    if (!admits(state, thread) || !atomic_compare_exchange_strong(&l->state, &state, state + 1))
        return;
    take_chunks(l, thread);
    if (l->state-- == CALLER_SLEEPS + 1)
        tn__os_semaphore_post(&l->emptied);
}

/* OpenMP ends the process if it cannot allocate a thread's settings, so a thread without room gives up. */
static bool settle_in(int thread) {
    tn__os_lock(TN__ADDRESS_SPACE_MUTEX);
    bool has_room = tn__os_has_address_space(START_ROOM);
    if (has_room) {
        omp_set_num_threads(1); /* for OpenBLAS, and for loops inside loops */
        /* With OMP_PROC_BIND, OpenMP has bound our creator to one place, and we have inherited that. */
        int places = omp_get_num_places(), processors[TN__MAX_THREADS];
        int count = places > 0 ? omp_get_place_num_procs(thread % places) : 0;
        if (count > 0 && count <= TN__MAX_THREADS) {
            omp_get_place_proc_ids(thread % places, processors);
            tn__os_bind_thread(processors, count);
        }
    }
    tn__os_unlock(TN__ADDRESS_SPACE_MUTEX);
    return has_room;
}

/* The system often wakes a thread on the waker's processor, although others are idle, and leaves the two to take turns.
 * An idle worker yields, so on a busy machine it loses its core between loops rather than inside a chunk. */
static void *serve(void *argument) {
    worker *self = argument;
    int thread = (int)(self - workers);
    if (!settle_in(thread))
        return NULL;
    for (double idle_since = tn__os_seconds();;) {
        loop *l = open_loop(thread);
        if (l) {
            tn__os_leave_processor(l->processor);
            help(l, thread);
        } else if (tn__os_seconds() - idle_since < IDLE_SECONDS) {
            tn__os_yield();
            continue;
        } else {
            /* Whoever clears the flag for us also posts. */
            self->asleep = true;
            if (!open_loop(thread) || !atomic_exchange(&self->asleep, false))
                tn__os_semaphore_wait(&self->wake);
        }
        idle_since = tn__os_seconds();
    }
}

static void start_workers(int count) {
    tn__os_lock(TN__ADDRESS_SPACE_MUTEX);
    for (int i = 0; started == 0 && i < MOST_LOOPS; i++)
        tn__os_semaphore_reset(&loops[i].emptied);
    for (; started < count; started++) {
        tn__os_semaphore_reset(&workers[started + 1].wake);
        if (!tn__os_start_daemon(serve, &workers[started + 1]))
            break;
    }
    tn__os_unlock(TN__ADDRESS_SPACE_MUTEX);
}

static loop *claim_loop(int threads) {
    if (started < threads - 1)
        start_workers(threads - 1);
    for (loop *l = loops; started > 0 && l < loops + MOST_LOOPS; l++)
        if (!atomic_exchange(&l->in_use, true))
            return l;
    return NULL;
}

/* Workers have been a burden. On a busy machine that recurs at once, and then each pause is longer than the last. */
static void back_off(double now) {
    static const double first = 2e-3, longest = 0.5, calm = 15e-3;
    static _Thread_local double pause;
    pause = now - alone_until < calm ? fmin(4 * pause, longest) : first;
    alone_until = now + pause;
}

/* Waits for the chunks that workers still hold. One that lost its core holds the caller up for a whole time slice of
 * the system's, which short loops cannot repay. */
static void await_workers(loop *l, double start, int own_chunks) {
    double finished = tn__os_seconds(), own = finished - start;
    double late = finished + LATE_SECONDS + own / (double)tn__max(own_chunks, 1);
    while (l->state & INSIDE) {
        double waited = tn__os_seconds() - finished;
        if (finished + waited < late && waited < IDLE_SECONDS)
            continue;
        if (atomic_fetch_or(&l->state, CALLER_SLEEPS) & INSIDE)
            tn__os_semaphore_wait(&l->emptied);
        double now = tn__os_seconds();
        if (own < IDLE_SECONDS && now - finished > own * l->threads)
            back_off(now);
    }
}

/* Workers that wait for a core and never get to a loop only take the caller's share of the machine. */
static void note_help(const loop *l, double start, int own_chunks) {
    static _Thread_local double unhelped;
    double now = tn__os_seconds();
    unhelped = own_chunks == l->threads * l->chunks ? unhelped + fmin(now - start, IDLE_SECONDS) : 0;
    if (unhelped > 3 * IDLE_SECONDS) {
        back_off(now);
        unhelped = 0;
    }
}

static void call_workers(loop *l) {
    atomic_store_explicit(&l->processor, tn__os_processor(), memory_order_relaxed);
    l->state = (unsigned)l->threads * ADMITS;
    for (worker *w = workers + 1; w < workers + l->threads; w++)
        if (w->asleep && atomic_exchange(&w->asleep, false))
            tn__os_semaphore_post(&w->wake);
}

void tn__parallel(int threads, int64_t count, void (*body)(const void *context, tn__chunk chunk), const void *context) {
    threads = (int)tn__min(threads, count);
    loop *l = threads > 1 ? claim_loop(threads) : NULL;
    if (!l) {
        if (count > 0)
            body(context, (tn__chunk){0, count, 0});
        return;
    }
    l->threads = threads, l->count = count, l->body = body, l->context = context;
    l->chunks = tn__min(CHUNKS_IN_SHARE, tn__ceil_div(count, threads));
    for (int i = 0; i < threads; i++)
        atomic_store_explicit(&l->shares[i].taken, 0, memory_order_relaxed);
    double start = tn__os_seconds();
    bool alone = start < alone_until;
    if (alone) { /* the first chunk tells whether the loop is short */
        run_chunk(l, 0, 0);
        alone = (tn__os_seconds() - start) * (double)(threads * l->chunks) < 4 * IDLE_SECONDS;
    }
    if (alone) {
        body(context, (tn__chunk){chunk_start(l, 1), count, 0});
    } else {
        call_workers(l);
        int own_chunks = take_chunks(l, 0);
        await_workers(l, start, own_chunks);
        note_help(l, start, own_chunks);
    }
    l->in_use = false;
}

typedef struct finding {
    int64_t (*search)(const void *context, tn__chunk chunk);
    const void *context;
    _Atomic int64_t *first;
} finding;

static void search_chunk(const void *context, tn__chunk chunk) {
    const finding *f = context;
    int64_t first = *f->first, found = chunk.first < first ? f->search(f->context, chunk) : chunk.end;
    while (found < chunk.end && found < first && !atomic_compare_exchange_weak(f->first, &first, found))
        continue;
}

int64_t tn__parallel_find(int threads, int64_t count, int64_t (*search)(const void *context, tn__chunk chunk),
                          const void *context) {
    _Atomic int64_t first = count;
    tn__parallel(threads, count, search_chunk, &(finding){search, context, &first});
    return first;
}

static void before_fork(void) { tn__os_lock(TN__ADDRESS_SPACE_MUTEX); }

static void after_fork(void) { tn__os_unlock(TN__ADDRESS_SPACE_MUTEX); }

/* The child has none of the workers, and none of the other callers. */
static void forget_workers(void) {
    for (int i = 0; i < MOST_LOOPS; i++) {
        loops[i].state = 0;
        loops[i].in_use = false;
    }
    for (; started > 0; started--)
        workers[started].asleep = false;
    after_fork();
}

TN__AT_LOAD(TN__FORK_THREADS) static void watch_forks(void) { tn__os_at_fork(before_fork, after_fork, forget_workers); }
