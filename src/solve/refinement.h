/* Iterative refinement, which every solve is: find the true residual, have a method solve for a correction, and repeat.
 * This one loop gives restarts, the check on what a method claims, recovery from breakdowns, and mixed precision. */
#ifndef TN_SOLVE_REFINEMENT_H
#define TN_SOLVE_REFINEMENT_H

#include "solve/methods/iteration.h"
#include "solve/residual.h"

typedef struct tn__refinement {
    tn__goal goal;     /* its system gives the true residuals */
    tn__system *inner; /* gives the corrections */
    tn_dtype inner_type;
    tn__method *method;
    /* Unless it is TN_NONE: 1 / diagonal in the fixed rows, and zero in the others. Those rows are then solved before
     * each pass, which leaves the method a system without them and their columns. */
    tn_tensor fixed;
    tn__progress *progress;
    int64_t limit; /* on the iterations of `progress` */

    tn__candidate best; /* so far; it is finite */
    tn_outcome outcome;
    double error; /* the estimate of its relative error, or NaN */
} tn__refinement;

/* Sets `goal` and `best` for a right-hand side and a guess, which may be TN_NONE. */
tn_status tn__refinement_begin(tn__refinement *s, tn_tensor b, tn_tensor guess);

/* Whether the best x meets the tolerance. */
bool tn__is_solved(tn__refinement *s);

/* Improves x, and says in `outcome` why it stopped. The status tells of errors alone. */
tn_status tn__refine(tn__refinement *s);

/* Estimates the error of a solved x by the size of one more correction, and applies that. It goes on while the error is
 * above `accuracy` and falls. */
tn_status tn__estimate_error(tn__refinement *s, double accuracy);

#endif
