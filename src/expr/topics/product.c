/* Products. */
#include "expr/function.h"
#include <tenon/product.h>

static tn_tensor vecdot(tn__arguments *a) {
    return tn_vecdot(tn__arg_tensor(a, "x1"), tn__arg_tensor(a, "x2"), tn__arg_axis(a, "axis"));
}

static tn_tensor cross(tn__arguments *a) {
    return tn_cross(tn__arg_tensor(a, "a"), tn__arg_tensor(a, "b"), tn__arg_axis(a, "axis"));
}

static tn_tensor axpby(tn__arguments *a) {
    return tn_axpby(tn__arg_real(a, "alpha"), tn__arg_tensor(a, "x"), tn__arg_real(a, "beta"), tn__arg_tensor(a, "y"));
}

static tn_tensor gemm(tn__arguments *a) {
    return tn_gemm(tn__arg_real(a, "alpha"), tn__arg_tensor(a, "a"), tn__arg_flag(a, "trans_a"), tn__arg_tensor(a, "b"),
                   tn__arg_flag(a, "trans_b"), tn__arg_real(a, "beta"),
                   tn__arg_is_none(a, "c") ? TN_NONE : tn__arg_tensor(a, "c"));
}

/* The axes are a pair of lists, or how many of a's last ones meet b's first ones. */
static tn_tensor tensordot(tn__arguments *a) {
    const tn__expr_value *axes = tn__arg(a, "axes");
    tn_axes left = {0}, right = {0};
    if (axes->kind == TN__VALUE_SEQUENCE && axes->count == 2) {
        left = tn__axes_in(&axes->items[0], false);
        right = tn__axes_in(&axes->items[1], false);
    } else {
        int count = tn__arg_axis(a, "axes");
        if (count < 0 || count > TN_MAX_RANK)
            return tn__fail(TN_ERR_SHAPE, "cannot sum over %d axes", count);
        left.count = right.count = count;
        for (int i = 0; i < count; i++) {
            left.axis[i] = i - count;
            right.axis[i] = i;
        }
    }
    return tn_tensordot(tn__arg_tensor(a, "a"), tn__arg_tensor(a, "b"), left, right);
}

static tn_tensor einsum(tn__arguments *a) {
    if (tn__arg(a, "subscripts")->kind != TN__VALUE_STRING) {
        tn__refuse_value(tn__arg(a, "subscripts"), "a string");
        return TN_NONE;
    }
    tn__substring given = tn__arg(a, "subscripts")->string;
    char *subscripts = tn__evaluation_allocate(a->evaluation, given.length + 1, 1);
    if (subscripts)
        memcpy(subscripts, given.text, given.length);
    size_t count;
    const tn_tensor *operands = tn__arg_tensors(a, "operands", &count);
    return tn_einsum(subscripts, count, operands);
}

static const tn__builtin builtins[] = {
    {"matmul", "x1, x2", tn__call_binary, {.binary = tn_matmul}},
    {"integer_matmul", "a, b", tn__call_binary, {.binary = tn_integer_matmul}},
    {"dot", "a, b", tn__call_binary, {.binary = tn_dot}},
    {"outer", "a, b", tn__call_binary, {.binary = tn_outer}},
    {"inner", "a, b", tn__call_binary, {.binary = tn_inner}},
    {"vdot", "a, b", tn__call_binary, {.binary = tn_vdot}},
    {"vecdot", "x1, x2, *, axis=-1", vecdot, {0}},
    {"cross", "a|x1, b|x2, *, axis=-1", cross, {0}},
    {"kron", "a, b", tn__call_binary, {.binary = tn_kron}},
    {"axpby", "alpha, x, beta, y", axpby, {0}},
    {"gemm", "alpha, a, b, beta=0, c=None, trans_a=False, trans_b=False", gemm, {0}},
    {"tensordot", "a|x1, b|x2, axes=2", tensordot, {0}},
    {"einsum", "subscripts, *operands, optimize=True", einsum, {0}},
};

const tn__topic tn__product_topic = {"products", builtins, TN__COUNT(builtins), false};
