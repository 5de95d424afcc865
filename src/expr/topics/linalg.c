/* Dense factorisations, with the results of numpy.linalg. */
#include "expr/function.h"
#include <tenon/linalg.h>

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

enum { QR, EIGH, SLOGDET };

static tn_tensor two_factors(tn__arguments *a) {
    static tn_status (*const calls[])(tn_tensor, tn_tensor *,
                                      tn_tensor *) = {[QR] = tn_qr, [EIGH] = tn_eigh, [SLOGDET] = tn_slogdet};
    tn_tensor factors[2];
    calls[a->builtin->with.detail](tn__arg_tensor(a, "a"), &factors[0], &factors[1]);
    return tn__return_tuple(a, 2, factors);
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
    tn_tensor t = tn__arg_tensor(a, "a"), factors[3];
    if (tn__arg_flag(a, "full_matrices") && tn_shape_of(t).rank >= 2 && tn_size(t, -1) != tn_size(t, -2))
        return tn__fail(TN_ERR_UNSUPPORTED, "a matrix that is not square needs full_matrices=False");
    tn_svd(t, &factors[0], &factors[1], &factors[2]);
    return tn__return_tuple(a, 3, factors);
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
    {"pinv", "a|x", tn__call_unary, {.unary = tn_pinv}},
    {"matrix_rank", "A|x", tn__call_unary, {.unary = tn_matrix_rank}},
    {"matrix_power", "a|x, n", matrix_power, {0}},
    {"matrix_norm",
     "x, *, keepdims=False, ord='fro'",
     tn__call_definition,
     {.definition = "norm(x, ord, (-2, -1), keepdims)"}},
    {"cholesky", "a", tn__call_unary, {.unary = tn_cholesky}},
    {"qr", "a", two_factors, {QR}},
    {"eigh", "a", two_factors, {EIGH}},
    {"eigvalsh", "a", eigenvalues, {0}},
    {"svd", "a, full_matrices=True, compute_uv=True", svd, {0}},
    {"svdvals", "x", singular_values, {0}},
};

const tn__topic tn__linalg_topic = {"linear algebra", builtins, TN__COUNT(builtins), false};
