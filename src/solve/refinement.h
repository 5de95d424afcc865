/* Iterative refinement, which every solve is: find the true residual, have a method solve for a correction, and repeat.
 * This one loop gives restarts, the check on what a method claims, recovery from breakdowns, and mixed precision. */
#ifndef TN_SOLVE_REFINEMENT_H
#define TN_SOLVE_REFINEMENT_H

#include "solve/methods/iteration.h"

typedef struct tn__refinement {
    const tn__system *system; /* gives the true residuals */
    const tn__system *inner;  /* gives the corrections */
    tn_dtype residual_type, inner_type;
    tn__method *method;
    tn__progress *progress;
    int64_t limit; /* on the iterations of `progress` */

    tn_tensor b;
    double scale;  /* |b|, or 1 if that is zero */
    double target; /* of |b - A x| */

    /* The best solution so far, which is finite, and |b - A x|. */
    tn_tensor x;
    double norm;
    bool from_zero; /* x is still zero */
    tn_outcome outcome;
} tn__refinement;

/* Sets `scale`, `target`, `x` and `norm` for a right-hand side and a guess, which may be TN_NONE. */
tn_status tn__refinement_begin(tn__refinement *s, tn_tensor b, tn_tensor guess);

/* Improves x, and says in `outcome` why it stopped. The status tells of errors alone. */
tn_status tn__refine(tn__refinement *s);

#endif
