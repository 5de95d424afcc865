/* Products. */
#include "expr/function.h"
#include <tenon/product.h>

static tn_tensor axpby(tn__arguments *a) {
    return tn_axpby(tn__arg_real(a, 0), tn__arg_tensor(a, 1), tn__arg_real(a, 2), tn__arg_tensor(a, 3));
}

static tn_tensor gemm(tn__arguments *a) {
    return tn_gemm(tn__arg_real(a, 0), tn__arg_tensor(a, 1), tn__arg_flag(a, 5), tn__arg_tensor(a, 2),
                   tn__arg_flag(a, 6), tn__arg_real(a, 3), tn__arg_is_none(a, 4) ? TN_NONE : tn__arg_tensor(a, 4));
}

/* The axes are a pair of lists, or how many of a's last ones meet b's first ones. */
static tn_tensor tensordot(tn__arguments *a) {
    const tn__value *axes = &a->values[2];
    tn_axes left = {0}, right = {0};
    if (axes->kind == TN__VALUE_SEQUENCE && axes->count == 2) {
        left = tn__axes_in(&axes->items[0], false);
        right = tn__axes_in(&axes->items[1], false);
    } else {
        int count = tn__arg_axis(a, 2);
        if (count < 0 || count > TN_MAX_RANK)
            return tn__fail(TN_ERR_SHAPE, "cannot sum over %d axes", count);
        left.count = right.count = count;
        for (int i = 0; i < count; i++) {
            left.axis[i] = i - count;
            right.axis[i] = i;
        }
    }
    return tn_tensordot(tn__arg_tensor(a, 0), tn__arg_tensor(a, 1), left, right);
}

static tn_tensor einsum(tn__arguments *a) {
    if (a->values[0].kind != TN__VALUE_STRING) {
        tn__refuse_value(&a->values[0], "a string");
        return TN_NONE;
    }
    tn__span given = a->values[0].string;
    char *subscripts = tn__evaluation_allocate(a->evaluation, given.length + 1, 1);
    if (subscripts)
        memcpy(subscripts, given.text, given.length);
    size_t count;
    const tn_tensor *operands = tn__arg_tensors(a, 1, &count);
    return tn_einsum(subscripts, count, operands);
}

static const tn__builtin builtins[] = {
    {"matmul", "x1, x2", tn__call_binary, {.binary = tn_matmul}},
    {"dot", "a, b", tn__call_binary, {.binary = tn_dot}},
    {"outer", "a, b", tn__call_binary, {.binary = tn_outer}},
    {"inner", "a, b", tn__call_definition, {.definition = "tensordot(a, b, (-1, -1))"}},
    {"vdot", "a, b", tn__call_definition, {.definition = "ravel(a) @ ravel(b)"}},
    {"vecdot",
     "x1, x2, *, axis=-1",
     tn__call_definition,
     {.definition = "(moveaxis(x1, axis, -1)[..., None, :] @ moveaxis(x2, axis, -1)[..., None])[..., 0, 0]"}},
    {"axpby", "alpha, x, beta, y", axpby, {0}},
    {"gemm", "alpha, a, b, beta=0, c=None, trans_a=False, trans_b=False", gemm, {0}},
    {"tensordot", "a|x1, b|x2, axes=2", tensordot, {0}},
    {"einsum", "subscripts, *operands, optimize=True", einsum, {0}},
};

const tn__topic tn__product_topic = {"products", builtins, TN__COUNT(builtins), false};
