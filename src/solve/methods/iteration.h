/* One pass of a method: from x = 0 towards A x = b, where |b| is at most 1. The method follows its own estimate of the
 * residual. It is refinement.c that checks the true one, and starts another pass from it. */
#ifndef TN_SOLVE_METHODS_ITERATION_H
#define TN_SOLVE_METHODS_ITERATION_H

#include "solve/system.h"

enum { TN__MOST_SHADOWS = 32, TN__HIGHEST_DEGREE = 8 };

/* What the user sees of a solve while it runs, and when an attempt is given up. Residuals here are relative. */
typedef struct tn__progress {
    const tn_solve_options *options;
    int64_t iterations; /* of this right-hand side */
    size_t history_count;
    /* Unless it is 0, an attempt has stagnated once it has gone so many iterations without halving its residual. */
    int64_t patience, halved_at;
    double halved_to;
    /* Unless it is NULL, this is asked now and then whether another attempt would finish sooner than so many more
     * iterations. Their number is foreseen from the residual's fall so far. */
    bool (*has_rival)(void *context, double iterations);
    void *context;
    int64_t began_at, next_review;
    double began_with, goal;
    bool is_overtaken;
} tn__progress;

/* Starts both watches afresh, from a residual and towards a goal. */
void tn__progress_renew(tn__progress *progress, double residual, double goal);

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
    /* The least of the estimates so far, and the steps that reached it. */
    double least_residual;
    int64_t least_steps;
    /* TN_OUTCOME_ITERATION_LIMIT until something else ends the pass. TN_OUTCOME_CONVERGED is only a claim. */
    tn_outcome outcome;

    bool varies; /* a method sets this if its steps use numbers that change on the host */

    /* The rest belongs to tn__iterate. */
    tn_tensor moving;                    /* bool: x is not frozen */
    tn_tensor square, count;             /* `residual` squared and `steps`, on the device */
    tn_tensor least_square, least_count; /* likewise `least_residual` and `least_steps` */
    int64_t issued, next_check;
} tn__iteration;

/* Its status tells of errors alone, not of how far it got. */
typedef tn_status tn__method(tn__iteration *it, tn_tensor b);
tn__method tn__cg, tn__cr, tn__bicgstab, tn__gmres, tn__fgmres, tn__idr, tn__chebyshev, tn__direct_step, tn__minres,
    tn__bicgstabl, tn__fcg, tn__lsmr, tn__cocg;

/* A handle of its own for a value that the loop carries, and such a scalar. They are stored before the first step, so
 * that it runs the same kernels as the others. */
tn_tensor tn__state(tn_tensor value);
tn_tensor tn__scalar_state(const tn__iteration *it, double value);

/* A real scalar as one of the system's, which may be complex. */
tn_tensor tn__coefficient(const tn__iteration *it, tn_tensor real);

/* A fixed pseudo-random tensor, which differs from pass to pass. */
tn_tensor tn__noise(const tn__iteration *it, tn_shape shape);

/* Takes steps until the pass ends, for a method whose scalars stay on the device. A step assigns the next values of
 * its `state`, and calls tn__take_step with the next x and the square of the next residual's norm.
 *
 * The host checks the residual only every few steps, so x freezes on the device once it has converged. Between two
 * checks `step` is called once, unless it `varies`, and its kernels are queued again for the other steps. */
typedef void tn__method_step(tn__iteration *it, void *state);
tn_status tn__iterate(tn__iteration *it, tn__method_step *step, void *state);
void tn__take_step(tn__iteration *it, tn_tensor x, tn_tensor square);

/* The two halves of tn__take_step, for a step that adds `length * direction` to x. */
void tn__move_along(tn__iteration *it, tn_tensor length, tn_tensor direction);
void tn__end_step(tn__iteration *it, tn_tensor square);

/* Freezes x from here on unless `sound` holds, which ends the pass with TN_OUTCOME_BREAKDOWN. */
void tn__freeze_unless(tn__iteration *it, tn_tensor sound);

/* Whether a scalar may be divided by: it is finite and not zero. */
tn_tensor tn__is_usable(tn_tensor scalar);

/* a / b, or zero where b is zero, as it is when a method has solved the system in the middle of a step. */
tn_tensor tn__divide_or_zero(tn_tensor a, tn_tensor b);

/* How many steps to queue before the next check, given the `steps` since the last and the residual `before` them. */
int64_t tn__check_interval(const tn__iteration *it, int64_t steps, double before);

/* For a method whose scalars are on the host: counts a step, and tells whether to take another. */
bool tn__count_step(tn__iteration *it, double residual);

#endif
