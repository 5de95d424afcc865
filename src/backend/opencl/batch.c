#include "backend/opencl/batch.h"

#include "backend/opencl/emitter.h"
#include "backend/opencl/helpers.h"
#include "backend/opencl/joint.h"
#include "backend/opencl/unit.h"
#include "base/memory.h"
#include "base/parallel.h"

/* A program that a batch needs. It is among the program's users until the batch ends. */
typedef struct need {
    tn__cl_program *program;
    tn_status status; /* of this batch's own attempt. A failure is not kept beyond the batch, so the next tries again */
    char *cause;
} need;

typedef struct batch {
    tn__cl *cl;
    need *needs;
    size_t need_count, need_capacity;
    size_t first_new; /* the needs from here on are of this round */
    /* A bit for each path: to be checked in this round, and checked without a verdict, which makes it off for now. */
    unsigned unchecked, interrupted;
    /* Of the routine in hand. After a guess at a verdict its programs may be the wrong ones, so they wait. */
    bool incomplete, guessed, sketching;
} batch;

static _Thread_local batch *preparing; /* while this thread is in a preparer */

tn_status tn__cl_need_program(tn__cl_program *program) {
    batch *b = preparing;
    if (b->sketching)
        return TN_OK;
    bool noted = b->guessed;
    for (size_t i = 0; i < b->need_count && !noted; i++) {
        const need *known = &b->needs[i];
        if (known->program == program && known->status != TN_OK)
            return known->cause ? tn__raise(known->status, "%s", known->cause) : tn__out_of_memory();
        noted = known->program == program && i >= b->first_new;
    }
    if (!noted) {
        TN__TRY(tn__reserve(&b->needs, &b->need_capacity, b->need_count + 1, sizeof *b->needs));
        b->needs[b->need_count++] = (need){.program = program};
        program->users++;
    }
    b->incomplete = true;
    return TN_OK;
}

tn__cl_verdict tn__cl_need_verdict(tn__cl *cl, tn__cl_path path) {
    batch *b = preparing;
    tn__cl_verdict verdict = cl->verdicts[path];
    if (verdict == TN__CL_PASSED || verdict == TN__CL_FAILED)
        return verdict;
    if (!b)
        return tn__cl_check_path(cl, path);
    if (b->interrupted & 1U << path)
        return TN__CL_FAILED;
    b->unchecked |= 1U << path;
    b->incomplete = b->guessed = true;
    return TN__CL_PASSED;
}

tn_status tn__cl_routine_sketch(tn__cl *cl, tn__cl_preparer *prepare, const tn__kernel *kernel, tn__routine **routine) {
    preparing->sketching = true;
    tn_status status = tn__cl_routine_make(cl, prepare, kernel, routine);
    preparing->sketching = false;
    return status;
}

/* Prepares a kernel, or the members of a joint. Leaves their routines NULL if they need another round. */
static tn_status try_kernels(batch *b, tn__cl_preparer *prepare, size_t n, const tn__kernel *const *kernels,
                             tn__routine **routines) {
    b->incomplete = b->guessed = false;
    tn__cl_enter(&b->cl->lock);
    preparing = b;
    tn_status status = tn__cl_joint_make(b->cl, prepare, n, kernels, routines);
    for (size_t i = 0; i < n && status == TN_OK && !routines[i]; i++)
        status = tn__cl_routine_make(b->cl, prepare, kernels[i], &routines[i]);
    preparing = NULL;
    for (size_t i = 0; i < n && b->incomplete && routines[i]; i++) {
        tn__cl_routine_free(routines[i]);
        routines[i] = NULL;
    }
    tn__recipes_trim(b->cl);
    tn__cl_leave(&b->cl->lock);
    return b->incomplete && status != TN_ERR_MEMORY && status != TN_ERR_DEVICE ? TN_OK : status;
}

/* The work of one round, as jobs that threads take in order. Checks come last: one may wait for a program of this very
 * round, which some thread has then begun. */
typedef struct jobs {
    tn__cl *cl;
    need **claims; /* the needs that no other batch was building */
    tn__cl_order *orders;
    size_t order_count, build_count;
    bool in_units; /* one build fills all orders, and else each fills one */
    tn__cl_path checks[TN__CL_PATH_COUNT];
    size_t check_count;
    atomic_size_t taken;
    atomic_uint interrupted;
} jobs;

static void build(const jobs *work, size_t first, size_t count) {
    tn__cl *cl = work->cl;
    if (work->in_units)
        tn__cl_fill_orders_in_units(cl, count, work->orders + first);
    else if (!work->orders[first].program && work->orders[first].status == TN_OK)
        tn__cl_fill_order(cl, work->orders + first);
    tn__cl_enter(&cl->lock);
    for (size_t i = first; i < first + count; i++) {
        need *claim = work->claims[i];
        claim->program->building = false;
        claim->status = work->orders[i].status;
        claim->cause = work->orders[i].cause;
        if (claim->status == TN_OK)
            claim->program->order = work->orders[i];
    }
    tn__monitor_notify(&cl->lock);
    tn__cl_leave(&cl->lock);
}

static void *take_jobs(void *argument) {
    jobs *work = argument;
    for (size_t job = work->taken++; job < work->build_count + work->check_count; job = work->taken++) {
        if (job < work->build_count) {
            build(work, job, work->in_units ? work->order_count : 1);
            continue;
        }
        tn__cl_path path = work->checks[job - work->build_count];
        if (tn__cl_check_path(work->cl, path) == TN__CL_UNCHECKED)
            work->interrupted |= 1U << path;
    }
    return NULL;
}

/* Where helpers may build, checks go first, so that the programs which wait for them are shared too. */
static void claim_jobs(batch *b, jobs *work) {
    bool only_checks = b->unchecked && b->cl->quirks & TN__CL_LOCKED_COMPILER;
    tn__cl_enter(&b->cl->lock);
    for (size_t i = b->first_new; i < b->need_count && !only_checks; i++) {
        tn__cl_program *program = b->needs[i].program;
        if (program->building || program->order.program)
            continue;
        program->building = true;
        work->claims[work->order_count] = &b->needs[i];
        work->orders[work->order_count++] = program->order;
    }
    tn__cl_leave(&b->cl->lock);
    work->in_units = tn__cl_builds_units(b->cl);
    work->build_count = work->in_units ? work->order_count > 0 : work->order_count;
    for (tn__cl_path path = 0; path < TN__CL_PATH_COUNT; path++)
        if (b->unchecked & 1U << path)
            work->checks[work->check_count++] = path;
}

static void await_other_batches(const batch *b) {
    tn__cl_enter(&b->cl->lock);
    for (size_t i = b->first_new; i < b->need_count; i++)
        while (b->needs[i].program->building)
            tn__monitor_wait(&b->cl->lock);
    tn__cl_leave(&b->cl->lock);
}

static tn_status meet_needs(batch *b) {
    size_t most = b->need_count - b->first_new;
    jobs work = {
        .cl = b->cl, .claims = tn__allocate(most, sizeof(need *)), .orders = tn__allocate(most, sizeof *work.orders)};
    tn_status status = work.claims && work.orders ? TN_OK : tn__out_of_memory();
    if (status == TN_OK) {
        claim_jobs(b, &work);
        tn__cl_share_orders(b->cl, work.order_count, work.orders);
        size_t threads = b->cl->quirks & TN__CL_SERIAL_COMPILER ? 1 : (size_t)tn__thread_count();
        tn__os_run_side_by_side((int)tn__min_size(threads, work.build_count + work.check_count), take_jobs, &work);
        await_other_batches(b);
    }
    b->first_new = b->need_count;
    b->unchecked = 0;
    b->interrupted |= work.interrupted;
    tn__free(work.claims);
    tn__free(work.orders);
    return status;
}

static void end_batch(const batch *b) {
    if (b->need_count == 0)
        return;
    tn__cl_enter(&b->cl->lock);
    for (size_t i = 0; i < b->need_count; i++) {
        b->needs[i].program->users--;
        tn__free(b->needs[i].cause);
    }
    if (tn__cl_programs_trim(b->cl))
        tn__recipes_forget(b->cl);
    tn__cl_leave(&b->cl->lock);
    tn__free(b->needs);
}

tn_status tn__cl_prepare_batch(tn__cl *cl, tn__cl_preparer *prepare, size_t n, const tn__kernel *const *kernels,
                               tn__routine **routines) {
    batch b = {.cl = cl};
    tn_status status = tn__cl_may_call() ? TN_OK : tn__cl_check(TN__CL_FORKED, "preparing a kernel");
    for (bool done = false; !done && status == TN_OK;) {
        for (size_t i = 0, count; i < n && status == TN_OK; i += count) {
            for (count = 1; i + count < n && kernels[i + count]->joining != TN__APART;)
                count++;
            if (!routines[i])
                status = try_kernels(&b, prepare, count, kernels + i, routines + i);
        }
        done = b.first_new == b.need_count && !b.unchecked;
        if (!done && status == TN_OK)
            status = meet_needs(&b);
    }
    end_batch(&b);
    return status;
}
