/* Working through the attempts of a strategy, for one right-hand side after another. Call these inside a frame. */
#ifndef TN_SOLVE_ATTEMPTS_H
#define TN_SOLVE_ATTEMPTS_H

#include "solve/cost.h"
#include "solve/refinement.h"
#include "solve/strategy.h"

/* It points into itself, so it must not be copied. */
typedef struct tn__solver {
    const tn__system *system;
    const tn_solve_options *options;
    tn_solve_report *report; /* gets the setup's time, and the lines of `earlier` */
    tn__system inner;
    tn__progress progress;
    tn__refinement refinement;
    tn__strategy strategy;
    tn__costs costs;
    int32_t block_size;      /* that the default has found; else 1 */
    int attempt;             /* the one in use; a later right-hand side starts with it */
    tn_preconditioner *made; /* for that attempt; the caller frees it */
} tn__solver;

tn_status tn__solver_begin(tn__solver *s, const tn__system *system, const tn_solve_options *options,
                           tn_solve_report *report, tn_device *device);
void tn__solver_end(tn__solver *s);

/* Takes a refinement that has begun through attempts until one converges. If none does, it raises the first cause, and
 * makes that the refinement's outcome. */
tn_status tn__try_attempts(tn__solver *s);

/* Whether a failure is one of numbers, after which x is still good, and not an error. */
bool tn__fell_short(tn_status status);

#endif
