/* One pass of a method: from x = 0 towards A x = b, where |b| is at most 1. The method follows its own estimate of the
 * residual. It is refinement.c that checks the true one, and starts another pass from it. */
#ifndef TN_SOLVE_METHODS_ITERATION_H
#define TN_SOLVE_METHODS_ITERATION_H

#include "solve/system.h"

enum { TN__MOST_SHADOWS = 32 };

/* What the user sees of a solve while it runs. */
typedef struct tn__progress {
    const tn_solve_options *options;
    int64_t iterations; /* of this right-hand side */
    size_t history_count;
    /* Unless it is 0, a pair has stagnated once it has gone so many iterations without halving its residual. */
    int64_t patience, halved_at;
    double halved_to;
} tn__progress;

/* Adds a relative residual to the history. */
void tn__progress_record(tn__progress *progress, double residual);

typedef struct tn__iteration {
    const tn__system *system;
    const tn_solve_options *options;
    tn__progress *progress;
    tn_device *device;
    tn_dtype type;

    int pass;              /* counts from 0 */
    double eigenvalues[2]; /* what Chebyshev has learnt in earlier passes, or zeros */
    int64_t limit;         /* of steps; a method may lower it */
    double target;         /* of the residual */
    double relative;       /* turns a residual into the user's relative one */

    tn_tensor x;     /* the result, which starts as zero */
    int64_t steps;   /* that x has taken */
    double residual; /* the estimate after them */
    /* TN_OUTCOME_ITERATION_LIMIT until something else ends the pass. TN_OUTCOME_CONVERGED is only a claim. */
    tn_outcome outcome;

    bool varies; /* a method sets this if its steps use numbers that change on the host */

    /* The rest belongs to tn__next_step. */
    tn_status status;
    tn_tensor moving;        /* bool: x is not frozen */
    tn_tensor square, count; /* `residual` squared and `steps`, on the device */
    int64_t issued, next_check;
} tn__iteration;

/* Its status tells of errors alone, not of how far it got. */
typedef tn_status tn__method(tn__iteration *it, tn_tensor b);
tn__method tn__cg, tn__cr, tn__bicgstab, tn__gmres, tn__fgmres, tn__idr, tn__chebyshev;

/* A handle of its own for a value that the loop carries, and such a scalar. They are stored before the first step, so
 * that it runs the same kernels as the others. */
tn_tensor tn__state(tn_tensor value);
tn_tensor tn__scalar_state(const tn__iteration *it, double value);

/* A fixed pseudo-random tensor, which differs from pass to pass. */
tn_tensor tn__noise(const tn__iteration *it, tn_shape shape);

/* For a method whose scalars stay on the device:
 *
 *     while (tn__next_step(it)) {
 *         ...
 *         tn__take_step(it, next_x, square_of_next_residual);
 *     }
 *     return it->status;
 *
 * Each step has a frame of its own. The host looks only every few steps, so x freezes on the device once it has
 * converged. Between two looks the body runs once, unless it `varies`, and its kernels are queued for each step. */
bool tn__next_step(tn__iteration *it);
void tn__take_step(tn__iteration *it, tn_tensor x, tn_tensor square);

/* The two halves of tn__take_step. */
void tn__move(tn__iteration *it, tn_tensor x);
void tn__end_step(tn__iteration *it, tn_tensor square);

/* Freezes x from here on unless `sound` holds, which ends the pass with TN_OUTCOME_BREAKDOWN. */
void tn__freeze_unless(tn__iteration *it, tn_tensor sound);

/* Whether a scalar may be divided by: it is finite and not zero. */
tn_tensor tn__is_usable(tn_tensor scalar);

/* For a method whose scalars are on the host: counts a step, and tells whether to take another. */
bool tn__count_step(tn__iteration *it, double residual);

#endif
