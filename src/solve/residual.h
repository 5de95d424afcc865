/* The true residual of an approximate solution, and whether it meets the tolerance. */
#ifndef TN_SOLVE_RESIDUAL_H
#define TN_SOLVE_RESIDUAL_H

#include "solve/system.h"

/* An approximate solution. Its tensors are handles of its own. */
typedef struct tn__candidate {
    tn_tensor x, r;   /* r = b - A x, or in a least-squares problem A^T times that */
    double norm;      /* of r */
    double scaled;    /* |W r| / |W b|, where W divides each row by its size */
    double misfit;    /* |b - A x| / |b| */
    bool is_delicate; /* r is near the limit of the precision */
} tn__candidate;

/* One right-hand side, and what its solution must meet. */
typedef struct tn__goal {
    const tn__system *system;
    tn_dtype type; /* of residuals */
    tn_tensor b, row_sizes;
    double scale, scaled_b; /* `norm` at x = 0, and |W b|; each is 1 in place of zero */
    double target;          /* of `norm` */
    bool judges_scaled; /* the norm has proved blind to some rows, so the scaled residual must meet the target too */
} tn__goal;

/* Completes a goal that has its system and its type, and makes the candidate x = 0. */
tn_status tn__goal_begin(tn__goal *g, tn_tensor b, const tn_solve_options *options, tn__candidate *zero);

/* Finds the rest of `c` from its x. The norm is finite only if x is. */
tn_status tn__measure(const tn__goal *g, tn__candidate *c);

/* What must fall to the target. */
double tn__merit(const tn__goal *g, const tn__candidate *c);

/* b - A x, whatever the problem, and W v. */
tn_tensor tn__misfit(const tn__goal *g, tn_tensor x);
tn_tensor tn__scale_rows(const tn__goal *g, tn_tensor v);

tn__candidate tn__candidate_copy(const tn__candidate *c);
void tn__candidate_adopt(tn__candidate *to, const tn__candidate *from);

#endif
