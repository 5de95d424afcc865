/* Knyazev's LOBPCG. Call it inside a frame. */
#ifndef TN_SOLVE_EIGEN_LOBPCG_H
#define TN_SOLVE_EIGEN_LOBPCG_H

#include "sparse/matrix.h"
#include <tenon/eigen.h>

typedef struct tn__eigenproblem {
    const tn_sparse *k, *m;
    int64_t count;
    const tn_eigen_options *options;         /* checked, with the tolerance settled */
    const tn_preconditioner *preconditioner; /* or NULL */
    bool trusts_preconditioner;              /* to be definite even if K proves not to be */
} tn__eigenproblem;

/* Gives the values, ascending, and their vectors, whether or not the report says that they have converged. */
tn_status tn__lobpcg(const tn__eigenproblem *problem, tn_eigen_report *report, tn_tensor *values, tn_tensor *vectors);

#endif
