#include "solve/refinement.h"

#include <float.h>
#include <math.h>

enum {
    FRUITLESS_PASSES = 6,  /* in a row; near the limit of the precision, the true residual is a matter of luck */
    LONGEST_PASS = 1 << 24 /* steps are counted in floats */
};

/* Where the passes stand. Unlike the best x, this one may have a larger residual than the one before. */
typedef struct current {
    tn_tensor x, r;
    double norm;
    double margin; /* by which a pass aims below the target */
    int fruitless, indefinite;
} current;

static tn_tensor residual_of(const tn__refinement *s, tn_tensor x) {
    return tn_sub(tn_cast(s->b, s->residual_type), tn__multiply(s->system, tn_cast(x, s->residual_type)));
}

tn_status tn__refinement_begin(tn__refinement *s, tn_tensor b, tn_tensor guess) {
    const tn_solve_options *options = s->progress->options;
    double size;
    s->b = b;
    TN__TRY(tn__norm(s->system, tn_cast(b, s->residual_type), &size));
    s->scale = size > 0 ? size : 1;
    s->target = fmax(options->rtol * size, options->atol);
    s->norm = size;
    s->from_zero = tn__is_none(guess) || size == 0;
    s->x = s->from_zero ? tn_zeros_like(b) : tn_detach(guess);
    s->outcome = TN_OUTCOME_NOT_FINITE;
    if (!isfinite(size))
        return tn__raise(TN_ERR_NUMERIC, "the right-hand side holds a NaN or an infinity, or its norm overflows");
    if (!s->from_zero) {
        TN__TRY(tn__norm(s->system, s->x, &size));
        TN__TRY(tn__norm(s->system, residual_of(s, s->x), &s->norm));
        if (!isfinite(size) || !isfinite(s->norm))
            return tn__raise(TN_ERR_NUMERIC, "the initial guess, or its residual, holds a NaN or an infinity");
    }
    s->outcome = s->norm <= s->target ? TN_OUTCOME_CONVERGED : TN_OUTCOME_ITERATION_LIMIT;
    tn__progress_record(s->progress, s->norm / s->scale);
    return TN_OK;
}

/* The most that one pass should lower its residual by. Past that, rounding has cut it loose from the true one. */
static double deepest_reduction(const tn__refinement *s) {
    if (s->inner_type != tn_dtype_of(s->b))
        return 1e-5;
    return s->inner_type == TN_F32 ? FLT_EPSILON : DBL_EPSILON;
}

/* Runs the method on the residual, scaled by a power of two so that no size of b can overflow its inner products. */
static tn_status correct(const tn__refinement *s, current *now, tn__iteration *it) {
    int exponent, widest = (s->residual_type == TN_F32 ? FLT_MAX_EXP : DBL_MAX_EXP) - 2;
    frexp(now->norm, &exponent);
    double unit = ldexp(1, (int)fmax(-widest, fmin(exponent, widest)));
    int64_t left = s->limit - s->progress->iterations;
    *it = (tn__iteration){.system = s->inner,
                          .options = s->progress->options,
                          .progress = s->progress,
                          .device = tn_device_of(s->b),
                          .type = s->inner_type,
                          .pass = it->pass,
                          .eigenvalues = {it->eigenvalues[0], it->eigenvalues[1]},
                          .limit = left < LONGEST_PASS ? left : LONGEST_PASS,
                          .target = fmax(now->margin * s->target, deepest_reduction(s) * now->norm) / unit,
                          .relative = unit / s->scale,
                          .residual = now->norm / unit,
                          .outcome = TN_OUTCOME_ITERATION_LIMIT};
    tn_tensor b = tn_cast(tn_mul(now->r, tn_num(1 / unit)), s->inner_type);
    it->x = tn__state(tn_zeros_like(b));
    TN__TRY(s->method(it, b));
    if (it->outcome == TN_OUTCOME_BREAKDOWN || it->outcome == TN_OUTCOME_INDEFINITE) {
        /* A NaN that the operator or the preconditioner makes of a sound vector is no fault of the method. */
        double size;
        TN__TRY(tn__norm(s->inner, tn__multiply(s->inner, tn__precondition(s->inner, b)), &size));
        it->outcome = isfinite(size) ? it->outcome : TN_OUTCOME_NOT_FINITE;
    }
    tn_tensor x = tn_add(now->x, tn_cast(tn_mul(tn_cast(it->x, s->residual_type), tn_num(unit)), tn_dtype_of(s->b)));
    /* An infinity in x that A does not reach must spoil the residual all the same. */
    return tn_assign_many(2, (tn_tensor[]){now->x, now->r}, (tn_tensor[]){x, tn_add(residual_of(s, x), tn_sub(x, x))});
}

/* Keeps the best x, and decides from the true residual whether another pass is worth while. */
static bool judge(tn__refinement *s, current *now, const tn__iteration *it) {
    bool overflowed =
        !isfinite(now->norm) && it->outcome != TN_OUTCOME_BREAKDOWN && it->outcome != TN_OUTCOME_INDEFINITE;
    now->fruitless = now->norm < (1 - 1e-4) * s->norm ? 0 : now->fruitless + 1;
    now->indefinite += it->outcome == TN_OUTCOME_INDEFINITE;
    if (it->outcome == TN_OUTCOME_CONVERGED)
        now->margin = fmax(now->margin / 2, 1.0 / 16);
    if (now->norm < s->norm) {
        tn_assign(s->x, now->x);
        s->norm = now->norm;
        s->from_zero = false;
    } else if (!(now->norm < 100 * s->norm)) {
        tn_assign_many(2, (tn_tensor[]){now->x, now->r}, (tn_tensor[]){s->x, residual_of(s, s->x)});
        now->norm = s->norm;
    }

    if (s->norm <= s->target)
        s->outcome = TN_OUTCOME_CONVERGED;
    else if (it->outcome == TN_OUTCOME_STOPPED)
        s->outcome = TN_OUTCOME_STOPPED;
    else if (it->outcome == TN_OUTCOME_NOT_FINITE || overflowed)
        s->outcome = TN_OUTCOME_NOT_FINITE;
    else if (now->indefinite == 2) /* once may be rounding */
        s->outcome = TN_OUTCOME_INDEFINITE;
    else if (now->fruitless == FRUITLESS_PASSES)
        s->outcome = it->outcome == TN_OUTCOME_BREAKDOWN ? TN_OUTCOME_BREAKDOWN : TN_OUTCOME_STAGNATED;
    else
        return true;
    return false;
}

tn_status tn__refine(tn__refinement *s) {
    current now = {tn_detach(s->x), s->from_zero ? tn_cast(s->b, s->residual_type) : residual_of(s, s->x), s->norm,
                   .margin = 1};
    tn__iteration it = {0};
    s->outcome = TN_OUTCOME_ITERATION_LIMIT;
    for (; s->progress->iterations < s->limit; it.pass++) {
        tn_scope scope = tn_scope_begin();
        tn_status status = correct(s, &now, &it);
        if (status == TN_OK)
            status = tn__norm(s->system, now.r, &now.norm);
        bool goes_on = status == TN_OK && judge(s, &now, &it);
        TN__TRY(tn__end_scope(scope, status));
        if (!goes_on)
            break;
    }
    return TN_OK;
}
