/* Functions that make tensors. */
#include "expr/function.h"
#include <tenon/complex.h>
#include <tenon/create.h>
#include <tenon/index.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>

/* An argument as a tensor, in the type of `dtype` if that is given. */
static tn_tensor typed(const tn__arguments *a, const char *name) {
    tn_dtype type = tn__arg_type(a, "dtype", TN_F32);
    return tn__array_of(tn__arg(a, name), tn__arg_device(a), tn__arg_is_none(a, "dtype") ? NULL : &type, a->real_type);
}

static tn_tensor array(tn__arguments *a) { return typed(a, TN__FIRST); }
static tn_tensor copy(tn__arguments *a) { return tn_copy(tn__arg_tensor(a, "a")); }
static tn_tensor full(tn__arguments *a) { return tn_broadcast_to(typed(a, "fill_value"), tn__arg_shape(a, "shape")); }

static tn_tensor constant(tn__arguments *a) {
    return tn_full(tn__arg_device(a), tn__arg_type(a, "dtype", TN_F32), tn__arg_shape(a, "shape"),
                   a->builtin->with.detail);
}

static tn_tensor constant_like(tn__arguments *a) { return a->builtin->with.unary(typed(a, "x")); }

static tn_tensor full_like(tn__arguments *a) {
    tn_tensor like = tn__arg_tensor(a, "a");
    tn_dtype type = tn__arg_type(a, "dtype", tn_dtype_of(like));
    return tn_broadcast_to(tn__array_of(tn__arg(a, "fill_value"), tn__arg_device(a), &type, type), tn_shape_of(like));
}

static bool is_float(const tn__expr_value *value) {
    return value->kind == TN__VALUE_TENSOR ? tn__is_float(tn_dtype_of(value->tensor)) : value->kind == TN__VALUE_REAL;
}

static tn_tensor arange(tn__arguments *a) {
    bool from_zero = tn__arg_is_none(a, "stop");
    bool floats = is_float(tn__arg(a, "start")) || is_float(tn__arg(a, "stop")) || is_float(tn__arg(a, "step"));
    return tn_arange(tn__arg_device(a), tn__arg_type(a, "dtype", floats ? a->real_type : TN_I64),
                     from_zero ? 0 : tn__arg_real(a, "start"), tn__arg_real(a, from_zero ? "start" : "stop"),
                     tn__arg_real(a, "step"));
}

static tn_tensor spaced(const tn__arguments *a, tn_dtype type, double start, double stop) {
    int64_t count = tn__arg_integer(a, "num");
    if (tn__arg_flag(a, "endpoint") || count <= 0 || count == INT64_MAX)
        return tn_linspace(tn__arg_device(a), type, start, stop, count);
    return tn_slice_axis(tn_linspace(tn__arg_device(a), type, start, stop, count + 1), 0, count, 0);
}

static bool is_complex(const tn__expr_value *value) { return value->kind == TN__VALUE_COMPLEX; }
static double real_part(const tn__expr_value *value) { return is_complex(value) ? value->real : tn__real_in(value); }
static double imaginary_part(const tn__expr_value *value) { return is_complex(value) ? value->imaginary : 0; }

static tn_tensor linspace(tn__arguments *a) {
    const tn__expr_value *start = tn__arg(a, "start"), *stop = tn__arg(a, "stop");
    tn_dtype natural = is_complex(start) || is_complex(stop) ? tn__complex_type(a->real_type) : a->real_type;
    tn_dtype type = tn__arg_type(a, "dtype", natural);
    if (!tn__is_complex(type))
        return spaced(a, type, tn__real_in(start), tn__real_in(stop));
    return tn_complex(spaced(a, tn__part_type(type), real_part(start), real_part(stop)),
                      spaced(a, tn__part_type(type), imaginary_part(start), imaginary_part(stop)));
}

static tn_tensor eye(tn__arguments *a) {
    return tn_eye(tn__arg_device(a), tn__arg_type(a, "dtype", TN_F32), tn__arg_integer(a, "N"),
                  tn__arg_integer(a, tn__arg_is_none(a, "M") ? "N" : "M"), tn__arg_integer(a, "k"));
}

static tn_tensor identity(tn__arguments *a) {
    int64_t size = tn__arg_integer(a, "n");
    return tn_eye(tn__arg_device(a), tn__arg_type(a, "dtype", TN_F32), size, size, 0);
}

static tn_tensor one_hot(tn__arguments *a) {
    tn_tensor labels = tn__arg_tensor(a, "tensor");
    int64_t classes = tn__arg_integer(a, "num_classes");
    if (classes == -1 && tn__is_integer(tn_dtype_of(labels))) {
        tn__expr_value count = tn__tensor_value(tn_add(tn_cast(tn_max(labels, TN_ALL), TN_I64), tn_int(1)));
        classes = tn__integer_of(&count);
    }
    return tn_one_hot(labels, classes, tn__arg_type(a, "dtype", TN_I64));
}

enum { UNIFORM, NORMAL };

static tn_tensor distribution(tn__arguments *a) {
    return (a->builtin->with.detail == NORMAL ? tn_normal : tn_uniform)(
        tn__arg_device(a), tn__arg_type(a, "dtype", TN_F32), tn__arg_shape(a, "size"), tn__arg_real(a, TN__FIRST),
        tn__arg_real(a, TN__SECOND), tn__arg_stream(a));
}

static tn_tensor standard_distribution(tn__arguments *a) {
    return (a->builtin->with.detail == NORMAL ? tn_normal : tn_uniform)(
        tn__arg_device(a), tn__arg_type(a, "dtype", TN_F32), tn__arg_shape(a, "size"), 0, 1, tn__arg_stream(a));
}

static tn_tensor integers(tn__arguments *a) {
    bool from_zero = tn__arg_is_none(a, "high");
    return tn_integers(tn__arg_device(a), tn__arg_type(a, "dtype", TN_I64), tn__arg_shape(a, "size"),
                       from_zero ? 0 : tn__arg_integer(a, "low"), tn__arg_integer(a, from_zero ? "low" : "high"),
                       tn__arg_stream(a));
}

static tn_tensor permutation(tn__arguments *a) {
    tn_rng *rng = tn__arg_stream(a);
    if (tn__is_number(tn__arg(a, "x")))
        return tn_permutation(tn__arg_device(a), tn__arg_integer(a, "x"), rng);
    tn_tensor t = tn__arg_tensor(a, "x");
    tn__tensor_info info;
    int axis = 0;
    if (!tn__inspect_axis(t, &info, &axis))
        return TN_NONE;
    return tn_take(t, tn_permutation(info.device, info.shape.size[axis], rng), axis);
}

static const tn__builtin builtins[] = {
    {"array", "object, dtype=None", array, {0}},
    {"asarray", "a, dtype=None", array, {0}},
    {"copy", "a", copy, {0}},
    {"zeros", "shape, dtype=float32", constant, {0}},
    {"ones", "shape, dtype=float32", constant, {1}},
    {"empty", "shape, dtype=float32", constant, {0}},
    {"full", "shape, fill_value, dtype=None", full, {0}},
    {"zeros_like", "a|x, dtype=None", constant_like, {.unary = tn_zeros_like}},
    {"ones_like", "a|x, dtype=None", constant_like, {.unary = tn_ones_like}},
    {"empty_like", "prototype|x, dtype=None", constant_like, {.unary = tn_zeros_like}},
    {"full_like", "a|x, fill_value, dtype=None", full_like, {0}},
    {"arange", "start, stop=None, step=1, dtype=None", arange, {0}},
    {"linspace", "start, stop, num=50, endpoint=True, *, dtype=None", linspace, {0}},
    {"eye", "N|n_rows, M|n_cols=None, k=0, dtype=float32", eye, {0}},
    {"identity", "n, dtype=float32", identity, {0}},
    {"one_hot", "tensor, num_classes=-1, *, dtype=int64", one_hot, {0}},
    {"uniform", "low=0, high=1, size=None, *, dtype=float32, seed=None", distribution, {UNIFORM}},
    {"normal", "loc=0, scale=1, size=None, *, dtype=float32, seed=None", distribution, {NORMAL}},
    {"random", "size=None, dtype=float32, *, seed=None", standard_distribution, {UNIFORM}},
    {"rand", "*size, dtype=float32, seed=None", standard_distribution, {UNIFORM}},
    {"randn", "*size, dtype=float32, seed=None", standard_distribution, {NORMAL}},
    {"integers", "low, high=None, size=None, dtype=int64, *, seed=None", integers, {0}},
    {"randint", "low, high=None, size=None, dtype=int64, *, seed=None", integers, {0}},
    {"permutation", "x, *, seed=None", permutation, {0}},
};

const tn__topic tn__create_topic = {"creation", builtins, TN__COUNT(builtins), false};
