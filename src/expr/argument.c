/* Reading the arguments of a call as C values. */
#include "expr/function.h"
#include <inttypes.h>
#include <tenon/shape.h>

void tn__refuse_value(const tn__expr_value *value, const char *wanted) {
    if (value->keyword.length)
        tn__fail(TN_ERR_TYPE, "'%.*s' must be %s, not %s", TN__SUBSTRING(value->keyword), wanted,
                 tn__expr_label(value));
    else
        tn__fail(TN_ERR_TYPE, "expected %s, not %s", wanted, tn__expr_label(value));
}

static tn_tensor tensor_of(const tn__arguments *a, const tn__expr_value *value) {
    if (value->kind == TN__VALUE_TENSOR || value->kind == TN__VALUE_SEQUENCE || tn__is_scalar(value))
        return tn__array_of(value, tn__arg_device(a), NULL, a->real_type);
    tn__refuse_value(value, "a tensor");
    return TN_NONE;
}

tn_tensor tn__arg_tensor(const tn__arguments *a, const char *name) { return tensor_of(a, tn__arg(a, name)); }

tn_tensor tn__arg_operand(const tn__arguments *a, const char *name) {
    return tn__is_scalar(tn__arg(a, name)) ? tn__weak_scalar(tn__arg(a, name)) : tn__arg_tensor(a, name);
}

tn_tensor tn__arg_optional(const tn__arguments *a, const char *name) {
    return tn__arg_is_none(a, name) ? TN_NONE : tn__arg_operand(a, name);
}

tn_tensor *tn__arg_tensors(const tn__arguments *a, const char *name, size_t *count) {
    const tn__expr_value *value = tn__arg(a, name);
    *count = 0;
    if (value->kind != TN__VALUE_SEQUENCE) {
        tn__refuse_value(value, "a tuple or list of tensors");
        return NULL;
    }
    tn_tensor *tensors = tn__evaluation_allocate(a->evaluation, value->count, sizeof *tensors);
    for (; tensors && *count < value->count; ++*count)
        tensors[*count] = tensor_of(a, &value->items[*count]);
    return tensors;
}

/* A number, or the one that a tensor of rank 0 holds. Anything else stays as it is. */
static tn__expr_value number_in(const tn__expr_value *value) {
    tn__tensor_info info;
    unsigned char element[sizeof(tn__scalar)];
    if (value->kind != TN__VALUE_TENSOR || !tn__inspect(value->tensor, &info) || info.shape.rank != 0 ||
        tn__is_complex(info.type) || !tn__passes(tn_read(value->tensor, element, tn_dtype_size(info.type))))
        return *value;
    tn__scalar scalar = tn__scalar_load(element, info.type);
    bool exact = !tn__is_float(info.type) && (info.type != TN_U64 || scalar.i64 >= 0);
    tn__expr_value number =
        exact ? tn__integer_value(scalar.i64) : tn__real_value(tn__scalar_cast(scalar, info.type, TN_F64).f64);
    number.keyword = value->keyword;
    return number;
}

int64_t tn__integer_of(const tn__expr_value *value) {
    tn__expr_value number = number_in(value);
    if (tn__is_exact(&number))
        return number.integer;
    tn__refuse_value(&number, "an integer");
    return 0;
}

int64_t tn__arg_integer(const tn__arguments *a, const char *name) { return tn__integer_of(tn__arg(a, name)); }

bool tn__arg_flag(const tn__arguments *a, const char *name) {
    const tn__expr_value *value = tn__arg(a, name);
    if (tn__is_exact(value))
        return value->integer != 0;
    tn__refuse_value(value, "True or False");
    return false;
}

static int32_t narrow_axis(int64_t axis) {
    if (axis >= INT32_MIN && axis <= INT32_MAX)
        return (int32_t)axis;
    tn__fail(TN_ERR_SHAPE, "axis %" PRId64 " is out of range", axis);
    return 0;
}

int tn__arg_axis(const tn__arguments *a, const char *name) { return narrow_axis(tn__arg_integer(a, name)); }

double tn__real_in(const tn__expr_value *value) {
    tn__expr_value number = number_in(value);
    if (tn__is_number(&number))
        return tn__real_of(&number);
    tn__refuse_value(&number, "a number");
    return 0;
}

double tn__arg_real(const tn__arguments *a, const char *name) { return tn__real_in(tn__arg(a, name)); }

double tn__arg_real_or(const tn__arguments *a, const char *name, double for_none) {
    return tn__arg_is_none(a, name) ? for_none : tn__arg_real(a, name);
}

tn_dtype tn__arg_type(const tn__arguments *a, const char *name, tn_dtype otherwise) {
    const tn__expr_value *value = tn__arg(a, name);
    tn_dtype type;
    if (value->kind == TN__VALUE_TYPE)
        return value->type;
    if (value->kind == TN__VALUE_STRING && tn__type_named(value->string, &type))
        return type;
    if (value->kind != TN__VALUE_NONE)
        tn__refuse_value(value, "a type such as float32");
    return otherwise;
}

tn_shape tn__shape_in(const tn__expr_value *value) {
    tn_shape shape = {0};
    if (value->kind == TN__VALUE_SEQUENCE) {
        for (size_t i = 0; i < value->count && tn__append_axis(&shape, 0); i++)
            shape.size[i] = tn__integer_of(&value->items[i]);
    } else if (value->kind != TN__VALUE_NONE) {
        tn__append_axis(&shape, tn__integer_of(value));
    }
    return shape;
}

tn_axes tn__axes_in(const tn__expr_value *value, bool keep) {
    if (value->kind == TN__VALUE_NONE)
        return tn_all_axes(keep);
    tn_shape list = tn__shape_in(value);
    tn_axes axes = {.count = list.rank, .keep = keep};
    for (int i = 0; i < list.rank; i++)
        axes.axis[i] = narrow_axis(list.size[i]);
    return axes;
}

tn_shape tn__arg_shape(const tn__arguments *a, const char *name) { return tn__shape_in(tn__arg(a, name)); }
tn_axes tn__arg_axes(const tn__arguments *a, const char *name, bool keep) {
    return tn__axes_in(tn__arg(a, name), keep);
}

size_t tn__arg_choice(const tn__arguments *a, const char *name, const char *choices) {
    const tn__expr_value *value = tn__arg(a, name);
    size_t index;
    if (value->kind == TN__VALUE_STRING && tn__names_find(tn__substring_of(choices), value->string, &index))
        return index;
    tn__fail(TN_ERR_ARGUMENT, "'%.*s' must be one of these strings: %s", TN__SUBSTRING(value->keyword), choices);
    return 0;
}

tn_tensor tn__arg_along(const tn__arguments *a, const char *name, const char *axis_name, int *axis) {
    tn_tensor t = tn__arg_tensor(a, name);
    *axis = tn__arg_is_none(a, axis_name) ? 0 : tn__arg_axis(a, axis_name);
    return tn__arg_is_none(a, axis_name) ? tn_ravel(t) : t;
}

tn_rng *tn__arg_stream(tn__arguments *a) {
    if (tn__arg_is_none(a, "seed"))
        return &a->evaluation->rng;
    a->seeded = (tn_rng){.seed = (uint64_t)tn__arg_integer(a, "seed")};
    return &a->seeded;
}

tn_tensor tn__return_tuple(tn__arguments *a, size_t count, const tn_tensor *tensors) {
    tn__expr_value *items = tn__evaluation_allocate(a->evaluation, count, sizeof *items);
    for (size_t i = 0; items && i < count; i++)
        items[i] = tn__tensor_value(tensors[i]);
    if (items)
        a->tuple = tn__sequence_value(count, items);
    return TN_NONE;
}
