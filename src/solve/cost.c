#include "solve/cost.h"

#include "solve/preconditioners/preconditioner.h"
#include <math.h>

static double entries_of(const tn__costs *costs) {
    return (double)(costs->matrix->pattern->entries + 3 * costs->matrix->csr.rows);
}

bool tn__is_gpu(tn_device *device) {
    tn_device_info info;
    return tn_device_describe(device, &info, sizeof info) == TN_OK && info.kind == TN_DEVICE_GPU;
}

tn__costs tn__costs_begin(const tn_sparse *a) {
    return (tn__costs){a, tn__is_gpu(a->packed.device), .factoring = INFINITY};
}

double tn__setup_cost(const tn__costs *costs, tn_preconditioner_kind kind) {
    bool is_diagonal = kind == TN_PRECOND_NONE || kind == TN_PRECOND_JACOBI;
    if (kind == TN_PRECOND_AMG && tn__looks_definite(tn__sparse_survey(costs->matrix)) &&
        tn__may_set_up_on_device(costs->matrix, kind))
        return 0.004 + 4e-10 * entries_of(costs);
    return entries_of(costs) * (is_diagonal ? 1e-9 : costs->on_gpu ? 2e-8 : 5e-8);
}

/* An iteration, in products with the matrix. A substitution has too little parallel work for a GPU, and multigrid
 * smooths by substitutions unless the matrix is symmetric. */
static double products_for(const tn__costs *costs, tn_preconditioner_kind kind) {
    if (kind == TN_PRECOND_NONE || kind == TN_PRECOND_JACOBI)
        return 1.5;
    if (kind != TN_PRECOND_AMG)
        return costs->on_gpu ? 200 : 5;
    if (tn__sparse_survey(costs->matrix)->is_nearly_symmetric)
        return costs->on_gpu ? 6 : 8;
    return costs->on_gpu ? 100 : 16;
}

double tn__iteration_cost(const tn__costs *costs, tn_method method, tn_preconditioner_kind kind) {
    double product = costs->on_gpu ? 1e-5 + 4e-12 * entries_of(costs) : 5e-6 + 5e-10 * entries_of(costs);
    bool has_one = method == TN_METHOD_CG || method == TN_METHOD_MINRES || method == TN_METHOD_COCG;
    return product * products_for(costs, kind) * (has_one ? 1 : 2);
}

static tn_status analyse(tn__costs *costs) {
    const tn_sparse *a = costs->matrix;
    tn__direct *analysis = NULL;
    costs->is_analysed = true;
    TN__TRY(tn__sparse_fetch(a));
    tn_status status = tn__direct_analyse(&a->csr, tn__sparse_survey(a), NULL, &analysis);
    if (status != TN_OK) {
        tn__direct_free(analysis);
        return status;
    }
    costs->analysis = analysis;
    tn__direct_info info = tn__direct_describe(analysis);
    if (tn__fits_in_memory(2 * info.bytes))
        costs->factoring = info.flops / 5e10 + 1e-8 * info.entries + 2e-6 * (double)a->csr.rows;
    return TN_OK;
}

tn_status tn__factor_if_it_fits(tn__costs *costs) {
    if (costs->matrix->csr.rows == 0)
        return TN_OK;
    tn_status status = costs->analysis ? TN_OK : analyse(costs);
    if (status == TN_OK && isinf(costs->factoring))
        return tn__raise(TN_ERR_NUMERIC, "the factors would take more than half of the memory");
    if (status == TN_OK)
        status = tn__direct_factor(costs->analysis);
    return status == TN_OK ? TN_OK : TN_ERR_NUMERIC;
}

bool tn__factoring_beats(tn__costs *costs, double seconds) {
    if (!costs->is_analysed && costs->matrix->csr.rows > 0 && seconds > 2.5e-7 * entries_of(costs))
        analyse(costs);
    return costs->factoring < seconds;
}
