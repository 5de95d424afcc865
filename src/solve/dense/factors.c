/* QR, the symmetric eigenproblem and the SVD, and their gradients. */
#include "base/memory.h"
#include "solve/dense/batch.h"
#include "solve/dense/embedding.h"
#include <tenon/tenon.h>

static tn_tensor as_row(tn_tensor vector) { return tn_expand_dims(vector, TN_AXES(-2)); }

/* u @ middle @ v^H, and u @ diag(values) @ v^H. */
static tn_tensor between(tn_tensor u, tn_tensor middle, tn_tensor v) {
    return tn_matmul(tn_matmul(u, middle), tn__adjoint(v));
}
static tn_tensor weighted(tn_tensor u, tn_tensor values, tn_tensor v) {
    return tn_matmul(tn_mul(u, as_row(values)), tn__adjoint(v));
}

/* How a cotangent of orthonormal columns turns each pair of them, over the gap between their two values. How it turns
 * a complex column's own phase is over `own_gaps`. */
static tn_tensor turns(tn_tensor columns, tn_tensor g, tn_tensor values, tn_tensor own_gaps) {
    tn_tensor overlaps = tn_matmul(tn__adjoint(columns), g), gaps = tn_sub(as_row(values), tn__adjoint(as_row(values)));
    int64_t n = tn_size(values, -1);
    return tn_div(tn_sub(overlaps, tn__adjoint(overlaps)),
                  tn_where(tn_eye(tn_device_of(g), TN_BOOL, n, n, 0), own_gaps, gaps));
}

static tn_tensor eigh_rule(size_t factor, tn_tensor g, tn_tensor a, const tn_tensor *factors) {
    (void)a;
    tn_tensor vectors = factors[1];
    return factor == 0 ? weighted(vectors, g, vectors)
                       : between(vectors, tn_mul(turns(vectors, g, factors[0], tn_num(1)), tn_num(0.5)), vectors);
}

static tn_tensor left_vectors_rule(tn_tensor g, tn_tensor u, tn_tensor s, tn_tensor v) {
    tn_tensor own_gaps = tn__holds_complex(u) ? tn_mul(tn_square(as_row(s)), tn_num(4)) : tn_num(1);
    tn_tensor within = between(u, tn_mul(turns(u, g, tn_square(s), own_gaps), as_row(s)), v);
    if (tn_size(u, -2) == tn_size(u, -1))
        return within;
    return tn_add(within, weighted(tn_sub(g, tn_matmul(u, tn_matmul(tn__adjoint(u), g))), tn_reciprocal(s), v));
}

static tn_tensor svd_rule(size_t factor, tn_tensor g, tn_tensor a, const tn_tensor *factors) {
    (void)a;
    tn_tensor u = factors[0], s = factors[1], v = tn__adjoint(factors[2]);
    if (factor == 1)
        return weighted(u, g, v);
    return factor == 0 ? left_vectors_rule(g, u, s, v) : tn__adjoint(left_vectors_rule(tn__adjoint(g), v, s, u));
}

/* A wide a is [x, y], and r is then [the triangle of x, q^H y]. */
static tn_tensor qr_rule(size_t factor, tn_tensor g, tn_tensor a, const tn_tensor *factors) {
    tn_tensor q = factors[0], by_q = factor == 0 ? g : tn_zeros_like(q),
              by_r = factor == 1 ? g : tn_zeros_like(factors[1]);
    int64_t k = tn_size(q, -1), n = tn_size(a, -1);
    tn_tensor r = tn_slice_axis(factors[1], 0, k, -1), by_rest = tn_slice_axis(by_r, k, n, -1);
    by_q = tn_add(by_q, tn_matmul(tn_slice_axis(a, k, n, -1), tn__adjoint(by_rest)));
    tn_tensor mixed = tn_sub(tn_matmul(r, tn__adjoint(tn_slice_axis(by_r, 0, k, -1))), tn_matmul(tn__adjoint(by_q), q));
    tn_tensor by_x = tn_solve_triangular(r, tn__adjoint(tn_add(by_q, tn_matmul(q, tn__hermitian(mixed)))), TN_UPPER);
    return tn_concat(TN_TENSORS(tn__adjoint(by_x), tn_matmul(q, by_rest)), -1);
}

typedef struct factorisation {
    tn__batch_job job;
    bool reads_lower;
    tn_tensor (*rule)(size_t factor, tn_tensor g, tn_tensor a, const tn_tensor *factors);
} factorisation;

/* What a factor's gradient needs to know. */
typedef struct origin {
    const factorisation *of;
    size_t factor;
} origin;

static const factorisation qr = {{tn__dense_qr, .result_count = 2,
                                  .results = {{TN__M, TN__LESSER}, {TN__LESSER, TN__N}}, .shortcut = tn__qr_shortcut,
                                  .complex_routine = tn__complex_qr},
                                 false,
                                 qr_rule};
static const factorisation eigh = {{tn__dense_eigh, .need = tn__eigh_need, .result_count = 2,
                                    .results = {{TN__N}, {TN__N, TN__N}}, .shortcut = tn__eigh_shortcut,
                                    .complex_routine = tn__complex_eigh, .is_real = {true}},
                                   true,
                                   eigh_rule};
static const factorisation svd = {{tn__dense_svd, .need = tn__svd_need, .result_count = 3,
                                   .results = {{TN__M, TN__LESSER}, {TN__LESSER}, {TN__LESSER, TN__N}},
                                   .shortcut = tn__svd_shortcut, .complex_routine = tn__complex_svd,
                                   .is_real = {false, true}},
                                  false,
                                  svd_rule};

static tn_tensor gradient(size_t which, tn_tensor g, tn_tensor output, size_t n, const tn_tensor *inputs, void *user);

/* Gives factors their history. If they are `complete`, it holds them all, so that a gradient need not factor again. */
static void attach(const factorisation *f, tn_tensor a, bool complete, tn_tensor *factors) {
    const tn_tensor inputs[] = {a, factors[0], factors[1], factors[2]};
    for (size_t r = 0; r < f->job.result_count; r++) {
        origin *own = tn__is_none(factors[r]) ? NULL : tn__allocate(1, sizeof *own);
        if (own) {
            *own = (origin){f, r};
            factors[r] =
                tn_custom_gradient(factors[r], complete ? 1 + f->job.result_count : 1, inputs, gradient, own, tn__free);
        } else if (!tn__is_none(factors[r])) {
            factors[r] = tn__failed(tn__out_of_memory());
        }
    }
}

static tn_status factorise(const factorisation *f, tn_tensor a, bool complete, tn_tensor *factors) {
    tn__batch_job job = f->job;
    job.option = complete;
    tn_status status = tn__batch_run(&job, f->reads_lower ? tn__lower_half(a) : a, TN_NONE, factors);
    attach(f, a, complete, factors);
    return status;
}

static tn_tensor gradient(size_t which, tn_tensor g, tn_tensor output, size_t n, const tn_tensor *inputs, void *user) {
    (void)which, (void)output;
    const origin *own = user;
    tn_tensor factors[3] = {0};
    for (size_t i = 1; i < n; i++)
        factors[i - 1] = inputs[i];
    if (n > 1)
        attach(own->of, inputs[0], true, factors);
    else
        factorise(own->of, inputs[0], true, factors);
    return own->of->rule(own->factor, g, inputs[0], factors);
}

static tn_status call(const char *operation, const factorisation *f, tn_tensor a, bool complete,
                      tn_tensor *const *places) {
    tn__enter(operation);
    tn_tensor factors[3] = {0};
    return tn__leave_into(factorise(f, tn__batch_operand(a, f->reads_lower), complete, factors), f->job.result_count,
                          factors, places);
}

tn_status tn_qr(tn_tensor a, tn_tensor *q, tn_tensor *r) {
    return call(__func__, &qr, a, q, (tn_tensor *const[]){q, r});
}

tn_status tn_eigh(tn_tensor a, tn_tensor *values, tn_tensor *vectors) {
    return call(__func__, &eigh, a, vectors, (tn_tensor *const[]){values, vectors});
}

tn_status tn_svd(tn_tensor a, tn_tensor *u, tn_tensor *s, tn_tensor *vt) {
    return call(__func__, &svd, a, u || vt, (tn_tensor *const[]){u, s, vt});
}
