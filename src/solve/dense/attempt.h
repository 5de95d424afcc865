/* A way to a job's results that stays on the device also judges them. So whatever is singular, ill-conditioned or not
 * finite is tried again in f64, and then left to LAPACK, and gets its result or its failure from there. */
#ifndef TN_SOLVE_DENSE_ATTEMPT_H
#define TN_SOLVE_DENSE_ATTEMPT_H

#include "backend/preferences.h"
#include "solve/dense/block.h"

typedef struct tn__attempt {
    tn_tensor a, b; /* [batch, rows, columns], with elements, in the type to work in. `b` may be TN_NONE */
    bool option;    /* the job's */
    double precision, result_precision; /* of that type, and of the type that the results will have */
    tn_tensor results[3];               /* with the batch as their first axis */
} tn__attempt;

/* Builds the results, and returns bools that are all true if those can be trusted. */
typedef tn_tensor tn__way(tn__attempt *attempt);

/* Tries a way in the operands' type, unless `wide`, and then in f64. If it is trusted, the first `count` results are
 * stored, in that type. A way that fails is not trusted, and is no failure of the frame. */
bool tn__try_way(tn__way *way, bool wide, tn__attempt *attempt, size_t count);

/* For choosing a way. */
enum { TN__MANY_MATRICES = 16 }; /* from which on their kernels beat LAPACK */
bool tn__can_widen(tn_tensor t);
tn__preferences tn__preferences_for(tn_tensor t);
bool tn__are_many_small(tn_tensor a, tn_tensor b, int64_t order);
bool tn__suits_blocks(tn_tensor a);

/* For judging one. */
static inline tn_tensor tn__at_most(tn_tensor t, double limit) { return tn_less_equal(t, tn_num(limit)); }
static inline tn_tensor tn__frobenius(tn_tensor t) { return tn_norm(t, TN_AXES(1, 2), 2); }
static inline tn_tensor tn__all_of(tn_tensor a, tn_tensor b) {
    return tn_logical_and(tn_all(a, TN_ALL), tn_all(b, TN_ALL));
}

/* Random columns for a system of so many rows. How much a solve stretches those estimates the Frobenius norm of the
 * inverse. */
enum { TN__PROBES = 4 };
tn_tensor tn__probes(tn_tensor a, int64_t rows);

/* The condition number in the Frobenius norm up to which a solve with a matrix of that order is trusted. */
double tn__trusted_condition(const tn__attempt *attempt, int64_t order);

/* `a` over `*scale`, which is its largest magnitude along `axes`, or 1 for zeros. */
tn_tensor tn__normalised(tn_tensor a, tn_axes axes, tn_tensor *scale);

#endif
