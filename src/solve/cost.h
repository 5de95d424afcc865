/* What the ways to solve a system cost, in seconds on a model machine. The figures decide only which way is tried, and
 * come from the matrix and the kind of device alone, so that a solve repeats its bits. */
#ifndef TN_SOLVE_COST_H
#define TN_SOLVE_COST_H

#include "solve/direct.h"
#include "sparse/matrix.h"
#include <tenon/solve.h>

typedef struct tn__costs {
    const tn_sparse *matrix;
    bool on_gpu;
    bool is_analysed;
    tn__direct *analysis; /* for the direct solver's setup to take; else the owner frees it */
    double factoring;     /* infinite if the factors do not fit in memory */
} tn__costs;

bool tn__is_gpu(tn_device *device);
tn__costs tn__costs_begin(const tn_sparse *a);

/* Of setting a preconditioner up, and of one iteration with it. */
double tn__setup_cost(const tn__costs *costs, tn_preconditioner_kind kind);
double tn__iteration_cost(const tn__costs *costs, tn_method method, tn_preconditioner_kind kind);

/* Whether the direct solver fits in memory, and takes less than `seconds`. It orders the matrix to find out, unless
 * even that would take longer. */
bool tn__factoring_beats(tn__costs *costs, double seconds);

/* Factors `analysis`. Whatever keeps it from that is TN_ERR_NUMERIC, a refusal, unless the frame has failed. */
tn_status tn__factor_if_it_fits(tn__costs *costs);

#endif
