#include "solve/residual.h"

#include "base/memory.h"
#include "sparse/device/rows.h"
#include <float.h>
#include <math.h>

#define ROUNDING_SHARE 0.05 /* of a residual, by a bound that is seldom nearly reached */

static tn_status exact_residual(const tn__goal *g, tn_tensor x, tn_tensor r) {
    const tn_sparse *a = g->system->matrix;
    if (tn__suits_passes(&a->packed))
        return tn_assign(
            r, tn_cast(tn__packed_residual(&a->packed, tn_cast(x, TN_F64), tn_cast(g->b, TN_F64)), tn_dtype_of(r)));
    TN__TRY(tn__sparse_fetch(a));
    double *solution = NULL, *residual = NULL;
    tn_status status = tn__read_reals(x, &solution);
    if (status == TN_OK)
        status = tn__read_reals(g->b, &residual);
    if (status == TN_OK) {
        tn__csr_residual(&a->csr, solution, residual);
        status = tn_assign(r, tn__real_tensor(tn_device_of(r), tn_dtype_of(r), tn_shape_of(r), residual));
    }
    tn__free(solution);
    tn__free(residual);
    return status;
}

/* An empty row stays as it is. */
tn_tensor tn__scale_rows(const tn__goal *g, tn_tensor v) {
    tn_tensor sizes = g->row_sizes;
    return tn__is_none(sizes) ? v : tn_where(tn_greater(sizes, tn_num(0)), tn_div(v, tn_cast(sizes, g->type)), v);
}

tn_tensor tn__misfit(const tn__goal *g, tn_tensor x) {
    return tn_sub(tn_cast(g->b, g->type), tn__multiply(g->system, tn_cast(x, g->type)));
}

/* Sets the norms of `c`, and gives that of x. Least squares weighs all rows alike. */
static tn_status take_norms(const tn__goal *g, tn__candidate *c, tn_tensor misfit, double *size) {
    double norms[3];
    TN__TRY(tn__norms(g->system, 3, (tn_tensor[]){c->r, tn__scale_rows(g, misfit), tn_cast(c->x, g->type)}, norms));
    *size = norms[2];
    c->norm = isfinite(*size) ? norms[0] : *size;
    c->scaled = norms[1] / g->scaled_b;
    c->misfit = g->system->transposed ? c->scaled : c->norm / g->scale;
    return TN_OK;
}

/* Where rounding in the product could be a noticeable part of the residual, it is found again in twice the
 * precision. */
tn_status tn__measure(const tn__goal *g, tn__candidate *c) {
    const tn_sparse *a = g->system->matrix;
    double size, epsilon = g->type == TN_F32 ? FLT_EPSILON : DBL_EPSILON;
    tn_tensor misfit = tn__misfit(g, c->x);
    if (g->system->transposed) {
        TN__TRY(tn_assign(c->r, tn__multiply_transposed(g->system, misfit)));
        return take_norms(g, c, misfit, &size);
    }
    TN__TRY(tn_assign(c->r, misfit));
    TN__TRY(take_norms(g, c, c->r, &size));
    c->is_delicate = a && epsilon * tn__sparse_survey(a)->heaviest_row * size > ROUNDING_SHARE * c->norm;
    if (!c->is_delicate)
        return TN_OK;
    TN__TRY(exact_residual(g, c->x, c->r));
    return take_norms(g, c, c->r, &size);
}

double tn__merit(const tn__goal *g, const tn__candidate *c) {
    return g->judges_scaled && c->scaled * g->scale > c->norm ? c->scaled * g->scale : c->norm;
}

tn_status tn__goal_begin(tn__goal *g, tn_tensor b, const tn_solve_options *options, tn__candidate *zero) {
    const tn__system *system = g->system;
    tn_tensor wide = tn_cast(b, g->type), r = system->transposed ? tn__multiply_transposed(system, wide) : wide;
    *g = (tn__goal){system, g->type, b, tn__row_sizes(system), .scale = 1};
    *zero =
        (tn__candidate){tn_zeros(tn_device_of(b), tn_dtype_of(b), tn_shape_of(r)), tn_detach(r), NAN, NAN, NAN, false};
    double norms[2];
    TN__TRY(tn__norms(system, 2, (tn_tensor[]){zero->r, tn__scale_rows(g, wide)}, norms));
    zero->norm = norms[0];
    zero->scaled = zero->misfit = isfinite(norms[0]) ? (double)(norms[1] > 0) : (double)NAN;
    g->scale = norms[0] > 0 ? norms[0] : 1;
    g->scaled_b = norms[1] > 0 ? norms[1] : 1;
    g->target = fmax(options->rtol * norms[0], options->atol);
    return TN_OK;
}

tn__candidate tn__candidate_copy(const tn__candidate *c) {
    tn__candidate copy = *c;
    copy.x = tn_detach(c->x);
    copy.r = tn_detach(c->r);
    return copy;
}

void tn__candidate_adopt(tn__candidate *to, const tn__candidate *from) {
    tn_tensor handles[] = {to->x, to->r};
    tn_assign_many(2, handles, (tn_tensor[]){from->x, from->r});
    *to = *from;
    to->x = handles[0];
    to->r = handles[1];
}
