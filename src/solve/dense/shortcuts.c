#include "solve/dense/shortcuts.h"

#include "backend/dense.h"
#include "base/memory.h"
#include "ops/composite.h"
#include "runtime/preferences.h"
#include "solve/dense/blocked.h"
#include <float.h>
#include <math.h>
#include <tenon/tenon.h>

enum {
    MANY = 16,              /* matrices, from which on their kernels beat LAPACK */
    SMALL_ORDER = 32,       /* of those kernels */
    LARGE_SYSTEM = 1 << 16, /* elements, from which on the normal equations beat LAPACK */
    PROBES = 4
};

static bool has_f64(tn_tensor t) {
    tn_device_info info;
    return tn_device_describe(tn_device_of(t), &info, sizeof info) == TN_OK && info.has_f64;
}

static tn__preferences preferences_of(tn_tensor t) {
    tn__preferences preferences;
    return tn__device_preferences(tn_device_of(t), &preferences) == TN_OK ? preferences : (tn__preferences){0};
}

static bool are_many_small(tn_tensor a, tn_tensor b, int64_t order) {
    return tn_size(a, 0) >= MANY && tn_size(a, 1) <= order && tn_size(a, 2) <= order &&
           (tn__is_none(b) || tn_size(b, 2) <= order);
}

static bool suits_blocks(tn_tensor a) {
    int64_t order = preferences_of(a).blocked_order;
    return order && (tn_size(a, 0) >= MANY || tn_size(a, 2) >= order);
}

static tn_tensor transposed(tn_tensor t) { return tn_swapaxes(t, 1, 2); }
static tn_tensor at_most(tn_tensor t, double limit) { return tn_less_equal(t, tn_num(limit)); }
static tn_tensor everywhere(tn_tensor t) { return tn_all(t, TN_ALL); }
static tn_tensor both(tn_tensor a, tn_tensor b) { return tn_logical_and(everywhere(a), everywhere(b)); }
static tn_tensor size_of(tn_tensor t) { return tn_norm(t, TN_AXES(1, 2), 2); }

/* `b`, and after it some random columns. How much a solve stretches those estimates the norm of the inverse. */
static tn_tensor with_probes(tn_tensor b) {
    tn_shape shape = TN_SHAPE(tn_size(b, 0), tn_size(b, 1), PROBES);
    tn_tensor probes =
        tn_uniform(tn_device_of(b), tn_dtype_of(b), TN_SHAPE(shape.size[1], PROBES), -1, 1, &(tn_rng){0});
    return tn_concat(TN_TENSORS(b, tn__broadcast(probes, shape)), 2);
}

/* Takes the probes' solutions off `*x`, and estimates the condition number in the Frobenius norm. */
static tn_tensor condition_of(tn_tensor a, tn_tensor *x) {
    int64_t sides = tn_size(*x, 2) - PROBES;
    tn_tensor stretched = tn_slice_axis(*x, sides, sides + PROBES, 2);
    *x = tn_slice_axis(*x, 0, sides, 2);
    return tn_mul(size_of(a), size_of(stretched));
}

/* The Frobenius norm overstates a matrix by up to the root of its order. */
static double trusted_condition(const tn__attempt *attempt) {
    return TN__TRUSTED_ERROR / attempt->precision * sqrt((double)tn_size(attempt->a, 2));
}

static tn_tensor solve_small(tn__attempt *attempt) {
    attempt->results[0] = tn__dense_kernel(TN__SMALL_SOLVE, attempt->a, attempt->b, tn_shape_of(attempt->b), NULL);
    return tn_isfinite(attempt->results[0]);
}

tn_tensor tn__solve_by_blocks(tn__attempt *attempt) {
    attempt->results[0] = tn__blocked_solve(attempt->a, with_probes(attempt->b));
    tn_tensor condition = condition_of(attempt->a, &attempt->results[0]);
    return both(at_most(condition, trusted_condition(attempt)), tn_isfinite(attempt->results[0]));
}

tn__way *tn__solve_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)wide;
    return are_many_small(a, b, SMALL_ORDER) ? solve_small : suits_blocks(a) ? tn__solve_by_blocks : NULL;
}

tn_tensor tn__substitute_by_blocks(tn__attempt *attempt) {
    attempt->results[0] = tn__blocked_substitute(attempt->a, attempt->b, attempt->option ? TN_UPPER : TN_LOWER);
    return both(tn_isfinite(tn_diagonal(attempt->a, 0, 1, 2)), tn_isfinite(attempt->results[0]));
}

/* It is bound by memory and launches, so f64 costs little, and spares it a judgement of the condition. */
tn__way *tn__substitute_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    *wide = true;
    return has_f64(a) && (are_many_small(a, b, SMALL_ORDER) || suits_blocks(a)) ? tn__substitute_by_blocks : NULL;
}

/* A pivot is as uncertain as the cancellation that led to it, and any NaN in its row has reached it. */
tn_tensor tn__cholesky_by_blocks(tn__attempt *attempt) {
    attempt->results[0] = tn__blocked_cholesky(attempt->a);
    tn_tensor pivots = tn_square(tn_diagonal(attempt->results[0], 0, 1, 2));
    return at_most(tn_div(tn_diagonal(attempt->a, 0, 1, 2), pivots), TN__TRUSTED_ERROR / attempt->precision);
}

tn__way *tn__cholesky_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)wide;
    return are_many_small(a, b, SMALL_ORDER) || suits_blocks(a) ? tn__cholesky_by_blocks : NULL;
}

static tn_tensor determinant_small(tn__attempt *attempt) {
    attempt->results[0] =
        tn__dense_kernel(TN__SMALL_DETERMINANT, attempt->a, attempt->a, TN_SHAPE(tn_size(attempt->a, 0), 1, 1), NULL);
    return tn_isfinite(attempt->results[0]);
}

tn__way *tn__determinant_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)wide;
    return are_many_small(a, b, SMALL_ORDER) ? determinant_small : NULL;
}

/* Whether products of such sizes are far from the ends of even f32's range. */
static tn_tensor is_moderate(tn_tensor size) {
    return tn_logical_and(at_most(size, 0x1p40),
                          tn_logical_or(tn_greater(size, tn_num(0x1p-40)), tn_logical_not(size)));
}

/* The normal equations, with refinement against `a` itself. Each round shrinks the error by the precision times their
 * condition number, which is the square of a's; so for a well-conditioned `a` this ends as accurate as QR. */
static tn_tensor normal_equations(tn__attempt *attempt) {
    tn_tensor a = attempt->a, b = attempt->b, gram = tn_matmul(transposed(a), a);
    tn_eval(1, &gram); /* it is read again */
    tn_tensor l = tn_detach(tn_cholesky(gram));
    tn_tensor x = tn_solve_triangular(l, with_probes(tn_matmul(transposed(a), b)), TN_LOWER);
    x = tn_solve_triangular(transposed(l), x, TN_UPPER);

    /* No singular value may be near those that count as zero. */
    double cutoff = (double)tn_size(a, 1) * attempt->result_precision, condition, is_in_range;
    tn_item(tn_max(condition_of(gram, &x), TN_ALL), &condition);
    tn_item(both(is_moderate(size_of(gram)), is_moderate(tn_norm(b, TN_AXES(1), (double)INFINITY))), &is_in_range);
    if (!(condition <= trusted_condition(attempt) && condition * cutoff * cutoff <= 0.1 && is_in_range == 1))
        return tn__filled(tn_device_of(a), TN_BOOL, TN_SCALAR, 0);
    double shrink = TN__TRUSTED_ERROR * condition / trusted_condition(attempt);
    for (int rounds = (int)fmax(ceil(log(attempt->result_precision) / log(shrink)) - 1, 1); rounds > 0; rounds--) {
        tn_tensor half = tn_solve_triangular(l, tn_matmul(transposed(a), tn_sub(b, tn_matmul(a, x))), TN_LOWER);
        x = tn_add(x, tn_solve_triangular(transposed(l), half, TN_UPPER));
    }
    attempt->results[0] = x;
    return tn_isfinite(x);
}

tn__way *tn__least_squares_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)b, (void)wide;
    int64_t m = tn_size(a, 1), n = tn_size(a, 2);
    return m > n && (tn_size(a, 0) >= MANY || m * n >= LARGE_SYSTEM) ? normal_equations : NULL;
}

/* Rotates a / `*scale`, whose largest element is 1, and gives the rotations in `*q`. */
static tn_tensor rotated(tn__dense_step step, tn_tensor a, tn_tensor *scale, tn_tensor *q) {
    int64_t n = tn_size(a, 1), m = tn_size(a, 2);
    *scale = tn_norm(a, TN_KEEP_AXES(1, 2), (double)INFINITY);
    a = tn_div(a, tn_where(*scale, *scale, tn_num(1)));
    tn_tensor pair = tn__dense_kernel(step, a, a, TN_SHAPE(tn_size(a, 0), n, m + n), NULL);
    *q = tn_slice_axis(pair, m, m + n, 2);
    return tn_slice_axis(pair, 0, m, 2);
}

static tn_tensor in_order(tn_tensor rows, tn_tensor order) { return tn__gather(rows, order, 1); }

static tn_tensor eigh_small(tn__attempt *attempt) {
    tn_tensor scale, q, diagonal = rotated(TN__DIAGONALISE, tn_symmetric(attempt->a, TN_LOWER), &scale, &q);
    tn_tensor values = tn_mul(tn_expand_dims(tn_diagonal(diagonal, 0, 1, 2), TN_AXES(2)), scale);
    tn_tensor order = tn_argsort(values, 1, TN_ASCENDING);
    attempt->results[0] = in_order(values, order);
    attempt->results[1] = attempt->option ? transposed(in_order(q, order)) : TN_NONE;
    return both(tn_isfinite(values), tn_isfinite(diagonal));
}

/* With q @ a = diag(s) @ vt, u is the transpose of q. A row that has all but vanished gives no direction. */
static tn_tensor svd_small(tn__attempt *attempt) {
    bool is_tall = tn_size(attempt->a, 1) > tn_size(attempt->a, 2);
    tn_tensor scale, q, rows = rotated(TN__ORTHOGONALISE, is_tall ? transposed(attempt->a) : attempt->a, &scale, &q);
    tn_tensor values = tn_sqrt(tn_sum(tn_square(rows), TN_KEEP_AXES(2))), order = tn_argsort(values, 1, TN_DESCENDING);
    attempt->results[1] = tn_mul(in_order(values, order), scale);
    if (!attempt->option)
        return tn_isfinite(attempt->results[1]);
    tn_tensor directions = in_order(tn_div(rows, values), order);
    attempt->results[0] = transposed(is_tall ? directions : in_order(q, order));
    attempt->results[2] = is_tall ? in_order(q, order) : directions;
    return both(tn_isfinite(attempt->results[1]),
                tn_greater(values, tn_num(attempt->precision == DBL_EPSILON ? 1e-50 : 1e-5)));
}

static bool suits_jacobi(tn_tensor a, bool *wide) {
    *wide = true;
    return are_many_small(a, TN_NONE, preferences_of(a).jacobi_order);
}

tn__way *tn__eigh_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)b;
    return suits_jacobi(a, wide) ? eigh_small : NULL;
}

tn__way *tn__svd_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)b;
    return suits_jacobi(a, wide) ? svd_small : NULL;
}

/* The graph is built in a frame of its own, so that no handle keeps a temporary while it runs. */
static bool try_in(tn__way *way, tn_dtype type, tn__attempt *given, size_t count) {
    tn__enter(__func__);
    tn__enter(__func__);
    tn_dtype own = tn_dtype_of(given->a);
    tn__attempt attempt = {tn__as(given->a, type),
                           tn__as(given->b, type),
                           given->option,
                           type == TN_F64 ? DBL_EPSILON : FLT_EPSILON,
                           own == TN_F64 ? DBL_EPSILON : FLT_EPSILON,
                           {{0}}};
    tn_tensor roots[1 + TN__COUNT(attempt.results)] = {tn_detach(everywhere(way(&attempt)))};
    size_t root_count = 1;
    for (size_t r = 0; r < count; r++)
        if (!tn__is_none(attempt.results[r]))
            roots[root_count++] = tn_detach(tn__as(attempt.results[r], own));
    double is_trusted = 0;
    if (tn__leave_many(TN_OK, root_count, roots) == TN_OK && tn_eval(root_count, roots) == TN_OK)
        tn_item(roots[0], &is_trusted);
    for (size_t r = 0, root = 1; r < count; r++)
        given->results[r] = is_trusted == 1 && !tn__is_none(attempt.results[r]) ? roots[root++] : TN_NONE;
    tn__frame_clear();
    return tn__leave_many(TN_OK, count, given->results) == TN_OK && is_trusted == 1;
}

bool tn__try_way(tn__way *way, bool wide, tn__attempt *attempt, size_t count) {
    bool can_widen = has_f64(attempt->a);
    bool tries_f32 = tn_dtype_of(attempt->a) == TN_F32 && !(wide && can_widen) && tn__has_exact_matmuls(attempt->a);
    return (tries_f32 && try_in(way, TN_F32, attempt, count)) || (can_widen && try_in(way, TN_F64, attempt, count));
}
