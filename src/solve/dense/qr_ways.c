/* QR and least squares on the device. */
#include "backend/dense.h"
#include "solve/dense/blocked.h"
#include "solve/dense/shortcuts.h"
#include <float.h>
#include <math.h>

enum { LARGE_SYSTEM = 1 << 14 }; /* elements, from which on the normal equations beat LAPACK */

/* Scaling a column scales only that of r. In f32, the diagonal tells how much of each column cancelled. */
tn_tensor tn__qr_by_blocks(tn__attempt *attempt) {
    int64_t count = tn__min(tn_size(attempt->a, 1), tn_size(attempt->a, 2));
    tn_tensor scales, vectors, r = tn__blocked_qr(tn__normalised(attempt->a, TN_AXES(1), &scales), count, &vectors);
    attempt->results[0] = attempt->option ? tn__reflected_identity(vectors) : TN_NONE;
    attempt->results[1] = tn_mul(r, scales);
    if (attempt->precision == DBL_EPSILON)
        return tn_isfinite(attempt->results[1]);
    tn_tensor cancelled = tn_div(tn_norm(tn__columns(r, 0, count), TN_AXES(1), 2), tn_abs(tn_diagonal(r, 0, 1, 2)));
    return tn__all_of(tn__at_most(cancelled, TN__TRUSTED_ERROR / attempt->precision), tn_isfinite(attempt->results[1]));
}

/* Among many small matrices some are ill-conditioned, so trying f32 first would be wasted. */
tn__way *tn__qr_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    *wide = tn__are_many_small(a, b, TN__SMALL_ORDER);
    return *wide || tn__suits_blocks(a) ? tn__qr_by_blocks : NULL;
}

/* The condition number from which on a singular value is near those that count as zero. */
static double full_rank_condition(const tn__attempt *attempt) {
    return 0.5 / ((double)tn__max(tn_size(attempt->a, 1), tn_size(attempt->a, 2)) * attempt->result_precision);
}

static double largest_of(tn_tensor t) {
    double largest;
    tn_item(tn_max(t, TN_ALL), &largest);
    return largest;
}

static tn_tensor ratio_of_extremes(tn_tensor values) {
    return tn_div(tn_max(values, TN_AXES(1)), tn_maximum(tn_min(values, TN_AXES(1)), tn_num(0)));
}

/* Whether the condition number of `a` is at most `limit`. The estimate in the Frobenius norm may be too large by the
 * order, or by chance a little small; where that leaves a doubt, the singular values decide. */
static bool is_conditioned(tn_tensor a, bool is_definite, double estimate, double limit) {
    enum { CHANCE = 3 };
    tn_tensor values;
    if (estimate * CHANCE <= limit || !(estimate <= limit * CHANCE * (double)tn_size(a, 1)))
        return estimate * CHANCE <= limit;
    (void)(is_definite ? tn_eigh(a, &values, NULL) : tn_svd(a, NULL, &values, NULL));
    return largest_of(ratio_of_extremes(values)) <= limit;
}

static double condition_of(tn_tensor a, tn_tensor stretched_probes) {
    return largest_of(tn_mul(tn__frobenius(a), tn__frobenius(stretched_probes)));
}

/* Whether products of such sizes are far from the ends of even f32's range. */
static tn_tensor is_moderate(tn_tensor size) {
    return tn_logical_and(tn__at_most(size, 0x1p40),
                          tn_logical_or(tn_greater(size, tn_num(0x1p-40)), tn_logical_not(size)));
}

static tn_tensor solve_definite(tn_tensor l, tn_tensor b) {
    tn_tensor (*substitute)(tn_tensor, tn_tensor, tn_triangle) =
        tn__suits_blocks(l) ? tn__blocked_substitute : tn_solve_triangular;
    return substitute(tn__transposed(l), substitute(l, b, TN_LOWER), TN_UPPER);
}

/* The normal equations, with refinement against `a` itself. Each round shrinks the error by the precision times their
 * condition number, which is the square of a's; so for a well-conditioned `a` this ends as accurate as QR, and sooner.
 * For any other it gives TN_NONE. */
static tn_tensor by_normal_equations(const tn__attempt *attempt) {
    tn_tensor a = attempt->a, b = attempt->b, rows = tn__transposed(a), gram = tn_detach(tn_matmul(rows, a));
    int64_t n = tn_size(a, 2), sides = tn_size(b, 2);
    tn_eval(1, &gram);
    tn_tensor l = tn_detach(tn__suits_blocks(gram) ? tn__blocked_cholesky(gram) : tn_cholesky(gram));
    tn_tensor x = tn_detach(solve_definite(l, tn_concat(TN_TENSORS(tn_matmul(rows, b), tn__probes(a, n)), 2)));
    tn_eval(TN_TENSORS(l, x));

    double condition = condition_of(gram, tn__columns(x, sides, sides + TN__PROBES));
    double shrink = TN__TRUSTED_ERROR * condition / tn__trusted_condition(attempt, n);
    tn_tensor is_in_range = tn__all_of(is_moderate(tn__frobenius(gram)), is_moderate(tn_norm(b, TN_AXES(1), INFINITY)));
    if (!(shrink <= TN__TRUSTED_ERROR) || largest_of(is_in_range) != 1 ||
        !is_conditioned(gram, true, condition, pow(full_rank_condition(attempt), 2)))
        return TN_NONE;
    x = tn__columns(x, 0, sides);
    for (int rounds = (int)fmax(ceil(log(attempt->result_precision) / log(shrink)) - 1, 1); rounds > 0; rounds--)
        x = tn_add(x, solve_definite(l, tn_matmul(rows, tn_sub(b, tn_matmul(a, x)))));
    return x;
}

static tn_tensor untrusted(const tn__attempt *attempt) {
    return tn__filled(tn_device_of(attempt->a), TN_BOOL, TN_SCALAR, 0);
}

/* For a tall a = q r, x is r^-1 q^T b. For a wide one, whose transpose that is, x is q r^-T b. */
tn_tensor tn__least_squares_by_blocks(tn__attempt *attempt) {
    int64_t m = tn_size(attempt->a, 1), n = tn_size(attempt->a, 2), order = tn__min(m, n), k = tn_size(attempt->b, 2);
    tn_tensor scale, vectors, a = tn__normalised(attempt->a, TN_AXES(1, 2), &scale), b = tn_div(attempt->b, scale);
    tn_tensor found[2] = {tn__blocked_qr(m < n ? tn__transposed(a) : tn_concat(TN_TENSORS(a, b), 2), order, &vectors)};
    found[0] = tn_detach(found[0]), found[1] = tn_detach(vectors);
    tn_eval(m < n ? 2 : 1, found);

    tn_tensor r = tn__columns(found[0], 0, order);
    double condition = condition_of(r, tn__blocked_substitute(r, tn__probes(a, order), TN_UPPER));
    if (!(condition <= tn__trusted_condition(attempt, order)) ||
        !is_conditioned(r, false, condition, full_rank_condition(attempt)))
        return untrusted(attempt);
    if (m < n) {
        tn_tensor y = tn__blocked_substitute(tn__transposed(r), b, TN_LOWER);
        attempt->results[0] = tn__reflect(found[1], tn_concat(TN_TENSORS(y, tn__zeros_for(y, n - m, k)), 1));
    } else {
        attempt->results[0] = tn__blocked_substitute(r, tn__columns(found[0], n, n + k), TN_UPPER);
    }
    return tn_isfinite(attempt->results[0]);
}

/* QR is the last resort on the device: it follows the normal equations in f64, where there is that. */
static tn_tensor least_squares(tn__attempt *attempt) {
    tn_tensor a = attempt->a;
    attempt->results[0] = tn_size(a, 1) > tn_size(a, 2) ? by_normal_equations(attempt) : TN_NONE;
    if (!tn__is_none(attempt->results[0]))
        return tn_isfinite(attempt->results[0]);
    tn__frame_clear();
    bool is_last = attempt->precision == DBL_EPSILON || !tn__can_widen(a);
    return is_last && tn__suits_blocks(a) ? tn__least_squares_by_blocks(attempt) : untrusted(attempt);
}

tn__way *tn__least_squares_shortcut(tn_tensor a, tn_tensor b, bool *wide) {
    (void)b;
    int64_t m = tn_size(a, 1), n = tn_size(a, 2);
    *wide = m <= n;
    bool suits_normal_equations = m > n && (tn_size(a, 0) >= TN__MANY_MATRICES || m * n >= LARGE_SYSTEM);
    return suits_normal_equations || tn__suits_blocks(a) ? least_squares : NULL;
}
