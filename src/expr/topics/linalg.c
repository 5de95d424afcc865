/* Dense factorisations, with the results of numpy.linalg. */
#include "expr/function.h"
#include <math.h>
#include <tenon/complex.h>
#include <tenon/create.h>
#include <tenon/index.h>
#include <tenon/linalg.h>
#include <tenon/product.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>

static tn_tensor solve_triangular(tn__arguments *a) {
    return tn_solve_triangular(tn__arg_tensor(a, "a"), tn__arg_tensor(a, "b"),
                               tn__arg_flag(a, "lower") ? TN_LOWER : TN_UPPER);
}

/* People write lstsq(a, b)[0], which of a bare solution would pick its first element. */
static tn_tensor lstsq(tn__arguments *a) {
    if (!tn__arg_is_none(a, "rcond"))
        tn__refuse_value(tn__arg(a, "rcond"), "None");
    return tn__return_tuple(a, TN_TENSORS(tn_lstsq(tn__arg_tensor(a, "a"), tn__arg_tensor(a, "b"))));
}

enum { EIGH, SLOGDET };

static tn_tensor two_factors(tn__arguments *a) {
    tn_tensor factors[2];
    (a->builtin->with.detail == EIGH ? tn_eigh : tn_slogdet)(tn__arg_tensor(a, "a"), &factors[0], &factors[1]);
    return tn__return_tuple(a, 2, factors);
}

static tn_tensor transposed(tn_tensor t) { return tn_swapaxes(t, -2, -1); }
static tn_tensor adjoint(tn_tensor t) { return tn_conj(transposed(t)); }

static tn_tensor cholesky(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, "a");
    return tn__arg_flag(a, "upper") ? transposed(tn_cholesky(transposed(t))) : tn_cholesky(t);
}

static bool is_tall(tn_tensor t) { return tn_shape_of(t).rank >= 2 && tn_size(t, -2) > tn_size(t, -1); }

/* The QR factors of a tall matrix with a square q: those of the matrix with columns of zeros after its own. */
static void complete_qr(tn_tensor t, tn_tensor *q, tn_tensor *r) {
    tn_shape rest = tn_shape_of(t);
    rest.size[rest.rank - 1] = tn_size(t, -2) - tn_size(t, -1);
    tn_qr(tn_concat(TN_TENSORS(t, tn_zeros(tn_device_of(t), tn_dtype_of(t), rest)), -1), q, r);
    *r = tn_slice_axis(*r, 0, tn_size(t, -1), -1);
}

static tn_tensor qr(tn__arguments *a) {
    tn_tensor t = tn__arg_tensor(a, "a"), factors[2];
    if (tn__arg_choice(a, "mode", "reduced, complete") && is_tall(t))
        complete_qr(t, &factors[0], &factors[1]);
    else
        tn_qr(t, &factors[0], &factors[1]);
    return tn__return_tuple(a, 2, factors);
}

/* Orthonormal columns, and as many more as make the matrix square. */
static tn_tensor completed(tn_tensor basis) {
    if (!is_tall(basis))
        return basis;
    tn_tensor q, r;
    complete_qr(basis, &q, &r);
    return tn_concat(TN_TENSORS(basis, tn_slice_axis(q, tn_size(basis, -1), TN_END, -1)), -1);
}

static tn_tensor eigenvalues(tn__arguments *a) {
    tn_tensor values;
    tn_eigh(tn__arg_tensor(a, "a"), &values, NULL);
    return values;
}

static tn_tensor singular_values(tn__arguments *a) {
    tn_tensor values;
    tn_svd(tn__arg_tensor(a, TN__FIRST), NULL, &values, NULL);
    return values;
}

static tn_tensor svd(tn__arguments *a) {
    if (!tn__arg_flag(a, "compute_uv"))
        return singular_values(a);
    tn_tensor u, s, vt;
    tn_svd(tn__arg_tensor(a, "a"), &u, &s, &vt);
    if (tn__arg_flag(a, "full_matrices"))
        u = completed(u), vt = transposed(completed(transposed(vt)));
    return tn__return_tuple(a, TN_TENSORS(u, s, vt));
}

/* Which singular values exceed the largest times `rtol`, of which each matrix may have its own. */
static tn_tensor is_significant(const tn__arguments *a, tn_tensor values) {
    tn_tensor rtol = tn_expand_dims(tn_cast(tn__arg_tensor(a, "rtol"), tn_dtype_of(values)), TN_AXES(-1));
    return tn_greater(values, tn_mul(tn_slice_axis(values, 0, 1, -1), rtol));
}

static tn_tensor matrix_rank(tn__arguments *a) {
    if (tn__arg_is_none(a, "rtol"))
        return tn_matrix_rank(tn__arg_tensor(a, "x"));
    return tn_count_nonzero(is_significant(a, singular_values(a)), TN_AXES(-1));
}

static tn_tensor pinv(tn__arguments *a) {
    if (tn__arg_is_none(a, "rtol"))
        return tn_pinv(tn__arg_tensor(a, "x"));
    tn_tensor u, s, vt;
    tn_svd(tn__arg_tensor(a, "x"), &u, &s, &vt);
    tn_tensor inverses = tn_reciprocal(tn_where(is_significant(a, s), s, tn_num((double)INFINITY)));
    return tn_matmul(adjoint(vt), tn_mul(tn_expand_dims(inverses, TN_AXES(-1)), adjoint(u)));
}

static tn_tensor matrix_power(tn__arguments *a) {
    return tn_matrix_power(tn__arg_tensor(a, "a"), tn__arg_integer(a, "n"));
}

static const tn__builtin builtins[] = {
    {"solve", "a, b", tn__call_binary, {.binary = tn_solve}},
    {"solve_triangular", "a, b, *, lower=False", solve_triangular, {0}},
    {"lstsq", "a, b, rcond=None", lstsq, {0}},
    {"inv", "a", tn__call_unary, {.unary = tn_inv}},
    {"det", "a", tn__call_unary, {.unary = tn_det}},
    {"slogdet", "a", two_factors, {SLOGDET}},
    {"pinv", "a|x, rtol|rcond=None", pinv, {0}},
    {"matrix_rank", "A|x, *, rtol=None", matrix_rank, {0}},
    {"matrix_power", "a|x, n", matrix_power, {0}},
    {"matrix_norm",
     "x, *, keepdims=False, ord='fro'",
     tn__call_definition,
     {.definition = "norm(x, ord, (-2, -1), keepdims)"}},
    {"cholesky", "a, *, upper=False", cholesky, {0}},
    {"qr", "a, mode='reduced'", qr, {0}},
    {"eigh", "a", two_factors, {EIGH}},
    {"eigvalsh", "a", eigenvalues, {0}},
    {"svd", "a, full_matrices=True, compute_uv=True", svd, {0}},
    {"svdvals", "x", singular_values, {0}},
};

const tn__topic tn__linalg_topic = {"linear algebra", builtins, TN__COUNT(builtins), false};
