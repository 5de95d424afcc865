/* Solves, Cholesky factors and determinants on the device. */
#include "backend/dense.h"
#include "solve/dense/blocked.h"
#include "solve/dense/shortcuts.h"
#include <math.h>

static bool are_many_small(tn_tensor a, tn_tensor b) { return tn__are_many_small(a, b, TN__SMALL_ORDER); }

static tn_tensor solve_small(tn__attempt *attempt) {
    attempt->results[0] = tn__dense_kernel(TN__SMALL_SOLVE, attempt->a, attempt->b, tn_shape_of(attempt->b), NULL);
    return tn_isfinite(attempt->results[0]);
}

/* The probes' solutions show the condition, and their residuals show if the elements grew during elimination. */
tn_tensor tn__solve_by_blocks(tn__attempt *attempt) {
    tn_tensor a = attempt->a;
    int64_t n = tn_size(a, 1), sides = tn_size(attempt->b, 2);
    tn_tensor probes = tn__probes(a, n), x = tn__blocked_solve(a, tn_concat(TN_TENSORS(probes, attempt->b), 2));
    tn_tensor stretched = tn__columns(x, 0, TN__PROBES), condition = tn_mul(tn__frobenius(a), tn__frobenius(stretched));
    tn_tensor error = tn_div(tn__frobenius(tn_sub(probes, tn__block_product(a, stretched))), condition);
    attempt->results[0] = tn__columns(x, TN__PROBES, TN__PROBES + sides);
    return tn__all_of(tn_logical_and(tn__at_most(condition, tn__trusted_condition(attempt, n)),
                                     tn__at_most(error, (4 + sqrt((double)n) / 4) * attempt->result_precision)),
                      tn_isfinite(x));
}

/* Most large matrices are too ill-conditioned for f32, so where f64 costs little more, that is not tried first. */
tn__way *tn__solve_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    *wide = !are_many_small(a, b) && tn__preferences_for(a).fast_f64;
    return are_many_small(a, b) ? solve_small : tn__suits_blocks(a) ? tn__solve_by_blocks : NULL;
}

tn_tensor tn__substitute_by_blocks(tn__attempt *attempt) {
    attempt->results[0] = tn__blocked_substitute(attempt->a, attempt->b, attempt->option ? TN_UPPER : TN_LOWER);
    return tn__all_of(tn_isfinite(tn_diagonal(attempt->a, 0, 1, 2)), tn_isfinite(attempt->results[0]));
}

/* It is bound by memory and launches, so f64 costs little, and spares it a judgement of the condition. */
tn__way *tn__substitute_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    *wide = true;
    return tn__can_widen(a) && (are_many_small(a, b) || tn__suits_blocks(a)) ? tn__substitute_by_blocks : NULL;
}

/* A pivot is as uncertain as the cancellation that led to it, and any NaN in its row has reached it. */
tn_tensor tn__cholesky_by_blocks(tn__attempt *attempt) {
    attempt->results[0] = tn__blocked_cholesky(attempt->a);
    tn_tensor pivots = tn_square(tn_diagonal(attempt->results[0], 0, 1, 2));
    return tn__at_most(tn_div(tn_diagonal(attempt->a, 0, 1, 2), pivots), TN__TRUSTED_ERROR / attempt->precision);
}

tn__way *tn__cholesky_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)wide;
    return are_many_small(a, b) || tn__suits_blocks(a) ? tn__cholesky_by_blocks : NULL;
}

static tn_tensor small_determinants(tn_tensor a) {
    return tn__dense_kernel(TN__SMALL_DETERMINANT, a, a, TN_SHAPE(tn_size(a, 0), 1, 3), NULL);
}

static tn_tensor determinant_small(tn__attempt *attempt) {
    attempt->results[0] = tn__columns(small_determinants(attempt->a), 0, 1);
    return tn_isfinite(attempt->results[0]);
}

static tn_tensor log_determinant_small(tn__attempt *attempt) {
    tn_tensor found = small_determinants(attempt->a);
    attempt->results[0] = tn__columns(found, 1, 2), attempt->results[1] = tn__columns(found, 2, 3);
    return tn_isfinite(attempt->results[0]);
}

/* A pivot near the matrix's rounding errors may be one that LAPACK finds to be exactly zero. */
tn_tensor tn__log_determinant_by_blocks(tn__attempt *attempt) {
    tn_tensor pivots = tn__blocked_pivots(attempt->a), sizes = tn_abs(pivots);
    attempt->results[0] = tn_prod(tn_sign(pivots), TN_AXES(1));
    attempt->results[1] = tn_sum(tn_log(sizes), TN_AXES(1));
    return tn__at_most(tn_div(tn_max(sizes, TN_AXES(1)), tn_min(sizes, TN_AXES(1))),
                       TN__TRUSTED_ERROR / attempt->precision);
}

static tn_tensor determinant_by_blocks(tn__attempt *attempt) {
    tn_tensor is_trusted = tn__log_determinant_by_blocks(attempt);
    attempt->results[0] = tn_mul(attempt->results[0], tn_exp(attempt->results[1]));
    return is_trusted;
}

/* A determinant has the errors of all pivots, so it is found in f64. */
static tn__way *determinant_way(tn_tensor a, bool *wide, tn__way *small, tn__way *by_blocks) {
    *wide = !are_many_small(a, TN_NONE);
    return !*wide ? small : tn__can_widen(a) && tn__suits_blocks(a) ? by_blocks : NULL;
}

tn__way *tn__determinant_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)b;
    return determinant_way(a, wide, determinant_small, determinant_by_blocks);
}

tn__way *tn__log_determinant_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)b;
    return determinant_way(a, wide, log_determinant_small, tn__log_determinant_by_blocks);
}
