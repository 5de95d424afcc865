/* A LAPACK routine with a workspace is called twice, first to ask how much it wants:
 *
 *     tn__workspace w = {0};
 *     while (tn__calls_with(&w))
 *         w.info = LAPACKE_routine_work(..., w.reals, w.real_count);
 *
 * The loop leaves `status`, and has freed everything. For an array that the routine does not tell about, set what is
 * wanted beforehand; if it tells about none, set `calls` to 1 too. */
#ifndef TN_SOLVE_DENSE_WORKSPACE_H
#define TN_SOLVE_DENSE_WORKSPACE_H

#include "base/error.h"
#include <lapacke.h>

typedef struct tn__workspace {
    lapack_complex_double *complexes, complexes_wanted;
    double *reals, reals_wanted;
    lapack_int *integers, integers_wanted;
    lapack_int complex_count, real_count, integer_count, info;
    int calls;
    tn_status status;
} tn__workspace;

bool tn__calls_with(tn__workspace *w);

#endif
