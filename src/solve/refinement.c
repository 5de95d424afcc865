#include "solve/refinement.h"

#include "base/memory.h"
#include <float.h>
#include <math.h>

enum {
    FRUITLESS_PASSES = 6,  /* in a row; near the limit of the precision, the true residual is a matter of luck */
    LONGEST_PASS = 1 << 24 /* steps are counted in floats */
};

#define ROUNDING_SHARE 0.05 /* of a residual, by a bound that is seldom nearly reached */

/* Where the passes stand. Unlike the best x, this one may have a larger residual than the one before. */
typedef struct current {
    tn__candidate at;
    double margin; /* by which a pass aims below the target */
    int fruitless, indefinite;
} current;

static tn_status residual_on_host(const tn__refinement *s, tn_tensor x, tn_tensor r) {
    double *solution = NULL, *residual = NULL;
    tn_status status = tn__read_reals(x, &solution);
    if (status == TN_OK)
        status = tn__read_reals(s->b, &residual);
    if (status == TN_OK) {
        tn__csr_residual(&s->system->matrix->csr, solution, residual);
        status = tn_assign(r, tn__real_tensor(tn_device_of(r), tn_dtype_of(r), tn_shape_of(r), residual));
    }
    tn__free(solution);
    tn__free(residual);
    return status;
}

/* Finds the true residual of c->x, and its norm, which is finite only if x is. Where rounding in the product could be a
 * noticeable part of it, the host finds it again in twice the precision. */
static tn_status measure(const tn__refinement *s, tn__candidate *c) {
    const tn_sparse *a = s->system->matrix;
    tn_tensor x = tn_cast(c->x, s->residual_type);
    double norms[2], epsilon = s->residual_type == TN_F32 ? FLT_EPSILON : DBL_EPSILON;
    TN__TRY(tn_assign(c->r, tn_sub(tn_cast(s->b, s->residual_type), tn__multiply(s->system, x))));
    TN__TRY(tn__norms(s->system, 2, (tn_tensor[]){c->r, x}, norms));
    c->norm = isfinite(norms[1]) ? norms[0] : norms[1];
    c->is_delicate = a && epsilon * tn__sparse_survey(a)->heaviest_row * norms[1] > ROUNDING_SHARE * c->norm;
    if (!c->is_delicate)
        return TN_OK;
    TN__TRY(residual_on_host(s, c->x, c->r));
    return tn__norm(s->system, c->r, &c->norm);
}

static void adopt(tn__candidate *to, const tn__candidate *from) {
    tn_assign_many(2, (tn_tensor[]){to->x, to->r}, (tn_tensor[]){from->x, from->r});
    to->norm = from->norm;
    to->is_delicate = from->is_delicate;
}

tn_status tn__refinement_begin(tn__refinement *s, tn_tensor b, tn_tensor guess) {
    const tn_solve_options *options = s->progress->options;
    tn__candidate *best = &s->best;
    s->b = b;
    *best = (tn__candidate){tn_zeros_like(b), tn_cast(b, s->residual_type), NAN, false};
    TN__TRY(tn__norm(s->system, best->r, &best->norm));
    s->scale = best->norm > 0 ? best->norm : 1;
    s->target = fmax(options->rtol * best->norm, options->atol);
    s->outcome = TN_OUTCOME_NOT_FINITE;
    if (!isfinite(best->norm))
        return tn__raise(TN_ERR_NUMERIC, "the right-hand side holds a NaN or an infinity, or its norm overflows");
    if (!tn__is_none(guess) && best->norm > 0) {
        best->x = tn_detach(guess);
        TN__TRY(measure(s, best));
        if (!isfinite(best->norm))
            return tn__raise(TN_ERR_NUMERIC, "the initial guess, or its residual, holds a NaN or an infinity");
    }
    s->outcome = best->norm <= s->target ? TN_OUTCOME_CONVERGED : TN_OUTCOME_ITERATION_LIMIT;
    tn__progress_record(s->progress, best->norm / s->scale);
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
    frexp(now->at.norm, &exponent);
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
                          .target = fmax(now->margin * s->target, deepest_reduction(s) * now->at.norm) / unit,
                          .relative = unit / s->scale,
                          .residual = now->at.norm / unit,
                          .outcome = TN_OUTCOME_ITERATION_LIMIT};
    tn_tensor b = tn_cast(tn_mul(now->at.r, tn_num(1 / unit)), s->inner_type);
    it->x = tn__state(tn_zeros_like(b));
    TN__TRY(s->method(it, b));
    if (it->outcome == TN_OUTCOME_BREAKDOWN || it->outcome == TN_OUTCOME_INDEFINITE) {
        /* A NaN that the operator or the preconditioner makes of a sound vector is no fault of the method. */
        double size;
        TN__TRY(tn__norm(s->inner, tn__multiply(s->inner, tn__precondition(s->inner, b)), &size));
        it->outcome = isfinite(size) ? it->outcome : TN_OUTCOME_NOT_FINITE;
    }
    tn_tensor correction = tn_cast(tn_mul(tn_cast(it->x, s->residual_type), tn_num(unit)), tn_dtype_of(s->b));
    TN__TRY(tn_assign(now->at.x, tn_add(now->at.x, correction)));
    return measure(s, &now->at);
}

/* Keeps the best x, and decides from the true residual whether another pass is worth while. */
static bool judge(tn__refinement *s, current *now, const tn__iteration *it) {
    double norm = now->at.norm;
    bool overflowed = !isfinite(norm) && it->outcome != TN_OUTCOME_BREAKDOWN && it->outcome != TN_OUTCOME_INDEFINITE;
    now->fruitless = norm < (1 - 1e-4) * s->best.norm ? 0 : now->fruitless + 1;
    now->indefinite += it->outcome == TN_OUTCOME_INDEFINITE;
    if (it->outcome == TN_OUTCOME_CONVERGED)
        now->margin = fmax(now->at.is_delicate ? 0 : now->margin / 2, 1.0 / 16);
    if (norm < s->best.norm)
        adopt(&s->best, &now->at);
    else if (!(norm < 100 * s->best.norm))
        adopt(&now->at, &s->best);

    if (s->best.norm <= s->target)
        s->outcome = TN_OUTCOME_CONVERGED;
    else if (it->outcome == TN_OUTCOME_STOPPED || it->outcome == TN_OUTCOME_STAGNATED)
        s->outcome = it->outcome;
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
    current now = {{tn_detach(s->best.x), tn_detach(s->best.r), s->best.norm, false}, .margin = 1};
    tn__iteration it = {0};
    s->outcome = TN_OUTCOME_ITERATION_LIMIT;
    for (; s->progress->iterations < s->limit; it.pass++) {
        tn_scope scope = tn_scope_begin();
        tn_status status = correct(s, &now, &it);
        bool goes_on = status == TN_OK && judge(s, &now, &it);
        TN__TRY(tn__end_scope(scope, status));
        if (!goes_on)
            break;
    }
    return TN_OK;
}
