/* Iterative refinement, which every solve is: find the true residual, have a method solve for a correction, and repeat.
 * This one loop gives restarts, the check on what a method claims, recovery from breakdowns, and mixed precision. */
#ifndef TN_SOLVE_REFINEMENT_H
#define TN_SOLVE_REFINEMENT_H

#include "solve/methods/iteration.h"

/* An approximate solution. Its tensors are handles of its own. */
typedef struct tn__candidate {
    tn_tensor x, r;   /* r = b - A x */
    double norm;      /* of r */
    double scaled;    /* |W r| / |W b|, where W divides each row by its size */
    bool is_delicate; /* r is near the limit of the precision */
} tn__candidate;

typedef struct tn__refinement {
    const tn__system *system; /* gives the true residuals */
    tn__system *inner;        /* gives the corrections */
    tn_dtype residual_type, inner_type;
    tn__method *method;
    tn__progress *progress;
    int64_t limit; /* on the iterations of `progress` */

    tn_tensor b;
    double scale;  /* |b|, or 1 if that is zero */
    double target; /* of |b - A x| */

    tn_tensor row_sizes; /* or TN_NONE, if they are not known */
    double scaled_b;     /* |W b|, or 1 if that is zero */
    bool judges_scaled;  /* the norm has proved blind to some rows, so the scaled residual must meet the target too */

    tn__candidate best; /* so far; it is finite */
    tn_outcome outcome;
} tn__refinement;

/* Sets `scale`, `target` and `best` for a right-hand side and a guess, which may be TN_NONE. */
tn_status tn__refinement_begin(tn__refinement *s, tn_tensor b, tn_tensor guess);

/* Whether the best x meets the tolerance. */
bool tn__is_solved(tn__refinement *s);

/* Improves x, and says in `outcome` why it stopped. The status tells of errors alone. */
tn_status tn__refine(tn__refinement *s);

#endif
