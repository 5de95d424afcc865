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

/* W v. An empty row stays as it is. */
static tn_tensor scale_rows(const tn__refinement *s, tn_tensor v) {
    tn_tensor sizes = s->row_sizes;
    return tn__is_none(sizes) ? v
                              : tn_where(tn_greater(sizes, tn_num(0)), tn_div(v, tn_cast(sizes, s->residual_type)), v);
}

/* Sets the norms of c->r, and gives that of x. */
static tn_status take_norms(const tn__refinement *s, tn__candidate *c, tn_tensor x, double *size) {
    double norms[3];
    TN__TRY(tn__norms(s->system, 3, (tn_tensor[]){c->r, scale_rows(s, c->r), x}, norms));
    *size = norms[2];
    c->norm = isfinite(*size) ? norms[0] : *size;
    c->scaled = norms[1] / s->scaled_b;
    return TN_OK;
}

/* What must fall to the target. */
static double merit(const tn__refinement *s, const tn__candidate *c) {
    return s->judges_scaled && c->scaled * s->scale > c->norm ? c->scaled * s->scale : c->norm;
}

static void renew_patience(const tn__refinement *s) {
    s->progress->halved_at = s->progress->iterations;
    s->progress->halved_to = merit(s, &s->best) / s->scale;
}

bool tn__is_solved(tn__refinement *s) {
    if (!s->judges_scaled && s->best.norm <= s->target && s->best.scaled > sqrt(s->target / s->scale)) {
        s->judges_scaled = true;
        renew_patience(s);
    }
    return merit(s, &s->best) <= s->target;
}

/* Finds the true residual of c->x, and its norm, which is finite only if x is. Where rounding in the product could be a
 * noticeable part of it, the host finds it again in twice the precision. */
static tn_status measure(const tn__refinement *s, tn__candidate *c) {
    const tn_sparse *a = s->system->matrix;
    tn_tensor x = tn_cast(c->x, s->residual_type);
    double size, epsilon = s->residual_type == TN_F32 ? FLT_EPSILON : DBL_EPSILON;
    TN__TRY(tn_assign(c->r, tn_sub(tn_cast(s->b, s->residual_type), tn__multiply(s->system, x))));
    TN__TRY(take_norms(s, c, x, &size));
    c->is_delicate = a && epsilon * tn__sparse_survey(a)->heaviest_row * size > ROUNDING_SHARE * c->norm;
    if (!c->is_delicate)
        return TN_OK;
    TN__TRY(residual_on_host(s, c->x, c->r));
    return take_norms(s, c, x, &size);
}

static void adopt(tn__candidate *to, const tn__candidate *from) {
    tn_assign_many(2, (tn_tensor[]){to->x, to->r}, (tn_tensor[]){from->x, from->r});
    to->norm = from->norm;
    to->scaled = from->scaled;
    to->is_delicate = from->is_delicate;
}

tn_status tn__refinement_begin(tn__refinement *s, tn_tensor b, tn_tensor guess) {
    const tn_solve_options *options = s->progress->options;
    tn__candidate *best = &s->best;
    s->b = b;
    s->row_sizes = s->system->matrix ? tn__sparse_row_sizes(s->system->matrix) : s->system->callbacks.row_sizes;
    s->judges_scaled = false;
    *best = (tn__candidate){tn_zeros_like(b), tn_cast(b, s->residual_type), NAN, NAN, false};
    double norms[2];
    TN__TRY(tn__norms(s->system, 2, (tn_tensor[]){best->r, scale_rows(s, best->r)}, norms));
    best->norm = norms[0];
    s->scaled_b = norms[1] > 0 ? norms[1] : 1;
    best->scaled = norms[1] > 0;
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
    s->outcome = tn__is_solved(s) ? TN_OUTCOME_CONVERGED : TN_OUTCOME_ITERATION_LIMIT;
    tn__progress_record(s->progress, best->norm / s->scale);
    return TN_OK;
}

/* The most that one pass should lower its residual by. Past that, rounding has cut it loose from the true one. */
static double deepest_reduction(const tn__refinement *s) {
    if (s->inner_type != tn_dtype_of(s->b))
        return 1e-5;
    return s->inner_type == TN_F32 ? FLT_EPSILON : DBL_EPSILON;
}

/* A power of two near `size` whose reciprocal is in range too. */
static double unit_near(double size, tn_dtype type) {
    int exponent, widest = (type == TN_F32 ? FLT_MAX_EXP : DBL_MAX_EXP) - 2;
    frexp(size, &exponent);
    return ldexp(1, (int)fmax(-widest, fmin(exponent, widest)));
}

/* The right-hand side of a pass, and what it must lower its norm to. */
typedef struct load {
    tn_tensor r;
    double norm, target;
} load;

/* Where the scaled residual is what falls short, the rows that are solved are left out of the load. Otherwise the
 * rounding errors of the huge ones would hide the others from the method for ever. */
static tn_status find_load(const tn__refinement *s, const current *now, load *out) {
    const tn__candidate *c = &now->at;
    *out = (load){c->r, c->norm, now->margin * s->target};
    if (!s->judges_scaled || c->norm > s->target)
        return TN_OK;
    double tolerance = s->target / s->scale, rows;
    TN__TRY(tn_item(tn__dot(s->system, tn_ones_like(c->r), tn_ones_like(c->r)), &rows));
    tn_tensor negligible = tn_num(tolerance * s->scaled_b / (4 * sqrt(rows)));
    out->r = tn_where(tn_greater(tn_abs(scale_rows(s, c->r)), negligible), c->r, tn_num(0));
    TN__TRY(tn__norm(s->system, out->r, &out->norm));
    out->target = now->margin / 2 * out->norm * tolerance / c->scaled;
    return TN_OK;
}

/* Runs the method on a load, scaled by a power of two so that no size of b can overflow its inner products, and adds
 * the correction to `c`. */
static tn_status correct(const tn__refinement *s, const load *l, tn__progress *progress, int64_t limit,
                         tn__iteration *it, tn__candidate *c) {
    double unit = unit_near(l->norm, s->residual_type);
    *it = (tn__iteration){.system = s->inner,
                          .options = progress->options,
                          .progress = progress,
                          .device = tn_device_of(s->b),
                          .type = s->inner_type,
                          .pass = it->pass,
                          .eigenvalues = {it->eigenvalues[0], it->eigenvalues[1]},
                          .limit = limit < LONGEST_PASS ? limit : LONGEST_PASS,
                          .target = fmax(l->target, deepest_reduction(s) * l->norm) / unit,
                          .relative = unit / s->scale * (merit(s, c) / l->norm),
                          .residual = l->norm / unit,
                          .least_residual = l->norm / unit,
                          .outcome = TN_OUTCOME_ITERATION_LIMIT};
    tn_tensor b = tn_cast(tn_mul(l->r, tn_num(1 / unit)), s->inner_type);
    it->x = tn__state(tn_zeros_like(b));
    TN__TRY(s->method(it, b));
    if (it->outcome == TN_OUTCOME_BREAKDOWN || it->outcome == TN_OUTCOME_INDEFINITE) {
        /* A NaN that the operator or the preconditioner makes of a sound vector is no fault of the method. */
        double size;
        TN__TRY(tn__norm(s->inner, tn__multiply(s->inner, tn__precondition(s->inner, b)), &size));
        it->outcome = isfinite(size) ? it->outcome : TN_OUTCOME_NOT_FINITE;
    }
    tn_tensor correction = tn_mul(tn_cast(it->x, s->residual_type), tn_num(unit * s->inner->scale));
    TN__TRY(tn_assign(c->x, tn_add(c->x, tn_cast(correction, tn_dtype_of(s->b)))));
    return measure(s, c);
}

static tn__candidate copy_of(const tn__candidate *c) {
    return (tn__candidate){tn_detach(c->x), tn_detach(c->r), c->norm, c->scaled, c->is_delicate};
}

/* One pass. Keeping the best x of every step would slow all solves down, so a pass that has ended far from its best
 * is run again, unwatched, up to that step. */
static tn_status run_pass(tn__refinement *s, current *now, tn__iteration *it) {
    tn__candidate start = copy_of(&now->at);
    tn__iteration replay = *it;
    load l;
    TN__TRY(find_load(s, now, &l));
    l.r = tn_detach(l.r);
    TN__TRY(correct(s, &l, s->progress, s->limit - s->progress->iterations, it, &now->at));
    double promised = it->least_residual * it->relative * s->scale;
    if (it->outcome == TN_OUTCOME_STOPPED || it->least_steps == 0 || it->least_steps == it->steps ||
        promised > 0.9 * fmin(merit(s, &s->best), merit(s, &now->at)))
        return TN_OK;
    tn_solve_options unwatched = *s->progress->options;
    unwatched.monitor = NULL;
    unwatched.history = NULL;
    TN__TRY(correct(s, &l, &(tn__progress){.options = &unwatched}, it->least_steps, &replay, &start));
    if (!(merit(s, &start) >= merit(s, &now->at)) && isfinite(start.norm))
        adopt(&now->at, &start);
    return TN_OK;
}

/* Keeps the best x, and decides from the true residual whether another pass is worth while. */
static bool judge(tn__refinement *s, current *now, const tn__iteration *it) {
    double norm = merit(s, &now->at), best = merit(s, &s->best);
    bool overflowed = !isfinite(norm) && it->outcome != TN_OUTCOME_BREAKDOWN && it->outcome != TN_OUTCOME_INDEFINITE;
    now->fruitless = norm < (1 - 1e-4) * best ? 0 : now->fruitless + 1;
    now->indefinite += it->outcome == TN_OUTCOME_INDEFINITE;
    if (it->outcome == TN_OUTCOME_CONVERGED)
        now->margin = fmax(now->at.is_delicate ? 0 : now->margin / 2, 1.0 / 16);
    if (norm < best)
        adopt(&s->best, &now->at);
    else if (!(norm < 100 * best))
        adopt(&now->at, &s->best);

    if (tn__is_solved(s))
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

/* Scales the inner system if its entries are so far from 1 that inner products could leave the range of their type. An
 * operator's size is known only by its product. */
static tn_status scale_inner(const tn__refinement *s) {
    const tn_sparse *a = s->system->matrix;
    double size;
    if (a) {
        const tn__survey *survey = tn__sparse_survey(a);
        size =
            sqrt(survey->heaviest_row) * sqrt(survey->lightest_row > 0 ? survey->lightest_row : survey->heaviest_row);
    } else {
        tn_tensor probe = tn_mul(s->best.r, tn_num(1 / unit_near(s->best.norm, s->residual_type)));
        TN__TRY(tn__norm(s->system, tn__multiply(s->system, probe), &size));
    }
    bool is_extreme = size > 0 && isfinite(size) && fabs(log2(size)) > (s->inner_type == TN_F32 ? 16 : 128);
    s->inner->scale = is_extreme ? 1 / unit_near(size, s->inner_type) : 1;
    return TN_OK;
}

tn_status tn__refine(tn__refinement *s) {
    TN__TRY(scale_inner(s));
    renew_patience(s);
    current now = {copy_of(&s->best), .margin = 1};
    tn__iteration it = {0};
    s->outcome = TN_OUTCOME_ITERATION_LIMIT;
    for (; s->progress->iterations < s->limit; it.pass++) {
        tn_scope scope = tn_scope_begin();
        tn_status status = run_pass(s, &now, &it);
        bool goes_on = status == TN_OK && judge(s, &now, &it);
        TN__TRY(tn__end_scope(scope, status));
        if (!goes_on)
            break;
    }
    return TN_OK;
}
