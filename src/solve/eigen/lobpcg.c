/* Each step takes the best vectors in the span of the present ones X, the last step P, and the preconditioned residuals
 * W. All three are kept orthonormal in M's inner product, and a direction that is lost becomes a column of zeros, so
 * that no shape ever changes. The highest eigenvalues are found as the lowest of -K. */
#include "solve/eigen/lobpcg.h"

#include "base/memory.h"
#include "solve/eigen/ritz.h"
#include "solve/methods/iteration.h"
#include "solve/preconditioners/preconditioner.h"
#include <float.h>
#include <math.h>

/* Vectors, and K and M times them. */
typedef struct block {
    tn_tensor v, kv, mv;
} block;

typedef struct search {
    const tn__eigenproblem *problem;
    tn_device *device;
    tn_dtype type;
    double epsilon;
    int64_t width; /* a few more than are wanted, which keeps the last from converging slowly */
    block x, p;
    tn_tensor residual;
    double *values, *small; /* the latter has room for three matrices [3 width, 3 width] */
} search;

static tn_tensor times_m(const search *s, tn_tensor v) {
    return s->problem->m ? tn__packed_apply(&s->problem->m->packed, v) : v;
}

static block block_of(const search *s, tn_tensor v) {
    tn_tensor kv = tn__packed_apply(&s->problem->k->packed, v);
    return (block){v, s->problem->options->highest ? tn_negative(kv) : kv, times_m(s, v)};
}

static void assign(block to, block from) {
    tn_assign_many(3, (tn_tensor[]){to.v, to.kv, to.mv}, (tn_tensor[]){from.v, from.kv, from.mv});
}

static tn_tensor inner_products(tn_tensor left, tn_tensor right) { return tn_matmul(tn_transpose(left), right); }
static tn_tensor joined(tn_tensor x, tn_tensor p, tn_tensor w) { return tn_concat(TN_TENSORS(x, p, w), 1); }

static tn_tensor unit_columns(tn_tensor v) {
    tn_tensor largest = tn_max(tn_abs(v), TN_AXES(0));
    return tn_div(v, tn_where(tn_greater(largest, tn_num(0)), largest, tn_num(1)));
}

/* Twice, since once leaves errors of the size of what it has removed. */
static tn_status orthonormalise(const search *s, tn_tensor *w) {
    int64_t width = s->width, rank;
    double *gram = s->small, *t = gram + width * width;
    *w = unit_columns(*w);
    for (int pass = 0; pass < 2; pass++) {
        *w = tn_sub(
            *w, tn_add(tn_matmul(s->x.v, inner_products(s->x.mv, *w)), tn_matmul(s->p.v, inner_products(s->p.mv, *w))));
        TN__TRY(tn_eval(1, w));
        TN__TRY(tn__fetch(inner_products(*w, times_m(s, *w)), (size_t)(width * width), gram));
        TN__TRY(tn__orthonormal_combinations(width, gram, 50 * s->epsilon, t, &rank));
        *w = tn_matmul(*w, tn__real_tensor(s->device, s->type, TN_SHAPE(width, width), t));
    }
    return tn_eval(1, w);
}

static tn_status step(search *s, tn_tensor directions) {
    int64_t width = s->width, n = 3 * width;
    TN__TRY(orthonormalise(s, &directions));
    block w = block_of(s, directions),
          all = {joined(s->x.v, s->p.v, w.v), joined(s->x.kv, s->p.kv, w.kv), joined(s->x.mv, s->p.mv, w.mv)};
    TN__TRY(tn_eval(3, (tn_tensor[]){all.v, all.kv, all.mv}));
    double *stiffness = s->small, *gram = stiffness + n * n, *combinations = gram + n * n;
    TN__TRY(tn__fetch(inner_products(all.v, all.kv), (size_t)(n * n), stiffness));
    TN__TRY(tn__fetch(inner_products(all.v, all.mv), (size_t)(n * n), gram));
    TN__TRY(tn__rayleigh_ritz(width, stiffness, gram, cbrt(s->epsilon), s->values, combinations));

    tn_tensor both = tn__real_tensor(s->device, s->type, TN_SHAPE(n, 2 * width), combinations);
    tn_tensor to_x = tn_slice_axis(both, 0, width, 1), to_p = tn_slice_axis(both, width, 2 * width, 1);
    assign(s->x, block_of(s, tn_matmul(all.v, to_x))); /* multiplied afresh, so that the residual is the true one */
    assign(s->p, (block){tn_matmul(all.v, to_p), tn_matmul(all.kv, to_p), tn_matmul(all.mv, to_p)});
    return tn_assign(s->residual,
                     tn__sub_scaled(s->x.kv, tn__real_tensor(s->device, s->type, TN_SHAPE(width), s->values), s->x.mv));
}

static tn_tensor row_sizes(const search *s) { return tn_expand_dims(tn__sparse_row_sizes(s->problem->k), TN_AXES(1)); }

static tn_status measure(const search *s, tn_eigen_report *report) {
    enum { ROUNDING = 16 }; /* of K x, in units of epsilon and of each row's size */
    int64_t width = s->width;
    double *residual = s->small, *length = residual + width, *image = length + width, largest = 0;
    tn_tensor blocks = joined(s->residual, s->x.mv, tn_mul(row_sizes(s), s->x.v));
    TN__TRY(tn__fetch(tn_norm(blocks, TN_AXES(0), 2), (size_t)(3 * width), residual));
    for (int64_t j = 0; j < width; j++)
        largest = fmax(largest, fabs(s->values[j]));
    report->converged = true;
    report->residual = 0;
    for (int64_t j = 0; j < s->problem->count; j++) {
        double scale = fmax(fabs(s->values[j]), 1e-3 * largest) * length[j];
        report->converged &= residual[j] <= fmax(s->problem->options->rtol * scale, ROUNDING * s->epsilon * image[j]);
        report->residual = fmax(report->residual, residual[j] > 0 ? residual[j] / scale : 0);
    }
    return TN_OK;
}

/* A low mode is small where a row is huge, as under a penalty, and so is the noise that the search for it starts from.
 */
static tn_tensor noise(const search *s) {
    tn_rng rng = {1, 0};
    tn_tensor even = tn_uniform(s->device, s->type, tn_shape_of(s->residual), -1, 1, &rng);
    double huge = 1e6 * tn__sparse_survey(s->problem->k)->lightest_row;
    if (s->problem->options->highest || huge == 0)
        return even;
    return tn_div(even, tn_maximum(tn_div(row_sizes(s), tn_num(huge)), tn_num(1)));
}

static tn_tensor precondition(const search *s, tn_eigen_report *report) {
    const tn__eigenproblem *problem = s->problem;
    const tn_preconditioner *m = problem->preconditioner;
    /* An approximate inverse of an indefinite K would lead to the eigenvalues near zero, not to the lowest. */
    if (!problem->trusts_preconditioner && s->values[0] < -sqrt(s->epsilon) * fabs(s->values[s->width - 1]))
        report->precond = TN_PRECOND_NONE;
    tn_tensor r = unit_columns(s->residual);
    if (report->precond == TN_PRECOND_NONE)
        return r;
    return m->callback ? tn__call_back(m->callback, m->user, "the preconditioner", r) : tn__preconditioner_apply(m, r);
}

static tn_tensor padded_guess(const search *s) {
    tn_tensor guess = s->problem->options->guess, zeros = tn_zeros_like(s->residual);
    int64_t given = tn__min(tn_size(guess, 1), s->width);
    return tn_concat(TN_TENSORS(tn_slice_axis(guess, 0, given, 1), tn_slice_axis(zeros, given, s->width, 1)), 1);
}

static tn_status run(search *s, tn_eigen_report *report) {
    const tn_eigen_options *options = s->problem->options;
    tn_tensor zeros = tn_zeros(s->device, s->type, TN_SHAPE(s->problem->k->csr.rows, s->width));
    s->x = (block){tn__state(zeros), tn__state(zeros), tn__state(zeros)};
    s->p = (block){tn__state(zeros), tn__state(zeros), tn__state(zeros)};
    s->residual = tn__state(zeros);
    TN__TRY(step(s, noise(s)));
    if (!tn__is_none(options->guess))
        TN__TRY(step(s, padded_guess(s)));
    TN__TRY(measure(s, report));
    for (; !report->converged && report->iterations < options->max_iterations; report->iterations++) {
        tn_scope scope = tn_scope_begin();
        tn_status status = step(s, precondition(s, report));
        TN__TRY(tn__end_scope(scope, status == TN_OK ? measure(s, report) : status));
    }
    return TN_OK;
}

tn_status tn__lobpcg(const tn__eigenproblem *problem, tn_eigen_report *report, tn_tensor *values, tn_tensor *vectors) {
    const tn_sparse *k = problem->k;
    int64_t count = problem->count, width = tn__min(count + tn__max(2, count / 3), k->csr.rows);
    search s = {problem, k->packed.device,
                k->type, k->type == TN_F32 ? FLT_EPSILON : DBL_EPSILON,
                width,   .values = tn__reals(width + 27 * width * width)};
    if (!s.values)
        return tn__out_of_memory();
    s.small = s.values + width;
    tn_status status = run(&s, report);
    if (status == TN_OK) {
        *values = tn__real_tensor(s.device, s.type, TN_SHAPE(count), s.values);
        *vectors = tn_slice_axis(s.x.v, 0, count, 1);
    }
    if (status == TN_OK && problem->options->highest) {
        *values = tn_negative(tn_flip(*values, TN_AXES(0)));
        *vectors = tn_flip(*vectors, TN_AXES(1));
    }
    tn__free(s.values);
    return status;
}
