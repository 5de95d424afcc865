/* Brackets and dots after a value. */
#include "expr/function.h"
#include <inttypes.h>
#include <tenon/index.h>
#include <tenon/shape.h>

static int64_t bound_of(const tn__expr_value *bound, int64_t absent) {
    if (bound->kind == TN__VALUE_NONE)
        return absent;
    int64_t value = tn__integer_of(bound);
    return value == TN_END ? value + 1 : value;
}

static tn_subscript subscript_of(tn__evaluation *evaluation, const tn__expr_value *value) {
    switch (value->kind) {
    case TN__VALUE_NONE:
        return tn_new_axis();
    case TN__VALUE_ELLIPSIS:
        return tn_ellipsis();
    case TN__VALUE_INTEGER:
        return tn_at(value->integer);
    case TN__VALUE_SLICE:
        return tn_range_by(bound_of(&value->items[0], TN_END), bound_of(&value->items[1], TN_END),
                           bound_of(&value->items[2], 1));
    case TN__VALUE_SEQUENCE:
    case TN__VALUE_BOOL:
    case TN__VALUE_TENSOR: {
        bool is_empty = value->kind == TN__VALUE_SEQUENCE && value->count == 0;
        return tn_pick(tn__array_of(value, evaluation->device, NULL, is_empty ? TN_I64 : TN_F32));
    }
    default:
        tn__refuse_value(value, "an integer, a slice, None, ... or a tensor as an index");
        return tn_whole();
    }
}

tn_subscript *tn__subscripts_of(tn__evaluation *evaluation, const tn__expr_value *value, size_t *count) {
    bool is_tuple = value->kind == TN__VALUE_SEQUENCE && !value->is_list;
    size_t n = is_tuple ? value->count : 1;
    tn_subscript *subscripts = tn__evaluation_allocate(evaluation, n, sizeof *subscripts);
    for (*count = 0; subscripts && *count < n; ++*count)
        subscripts[*count] = subscript_of(evaluation, is_tuple ? &value->items[*count] : value);
    return subscripts;
}

/* A bound of a slice of `count` items, counted from the start and cut to fit. */
static int64_t place_of(const tn__expr_value *bound, int64_t count, int64_t absent, bool backwards) {
    if (bound->kind == TN__VALUE_NONE)
        return absent;
    return tn__clamp_bound(tn__integer_of(bound), count, backwards);
}

static tn__expr_value slice_of_sequence(tn__evaluation *evaluation, const tn__expr_value *base,
                                        const tn__expr_value *bounds) {
    int64_t count = (int64_t)base->count, step = bound_of(&bounds[2], 1);
    if (!tn__evaluation_may_copy(evaluation, (double)count))
        return (tn__expr_value){0};
    tn__expr_value *items = tn__evaluation_allocate(evaluation, base->count, sizeof *items);
    tn__expr_value result = {.kind = TN__VALUE_SEQUENCE, .is_list = base->is_list, .items = items};
    if (step == 0)
        tn__fail(TN_ERR_ARGUMENT, "the step of a range cannot be 0");
    if (!items || step == 0)
        return result;
    int64_t first = place_of(&bounds[0], count, step < 0 ? count - 1 : 0, step < 0);
    int64_t end = place_of(&bounds[1], count, step < 0 ? -1 : count, step < 0);
    for (int64_t i = first; step < 0 ? i > end : i < end; i += step < 0 ? -1 : 1)
        if ((i - first) % step == 0)
            items[result.count++] = base->items[i];
    return result;
}

static tn__expr_value item_of_sequence(const tn__expr_value *base, int64_t index) {
    int64_t count = (int64_t)base->count;
    if (index >= -count && index < count)
        return base->items[index < 0 ? index + count : index];
    tn__fail(TN_ERR_INDEX, "index %" PRId64 " is out of range for %s of %zu items", index, tn__expr_label(base),
             base->count);
    return (tn__expr_value){0};
}

tn__expr_value tn__run_subscript(tn__evaluation *evaluation, const tn__expr_value *base,
                                 const tn__expr_value *subscript) {
    if (base->kind == TN__VALUE_SUBSCRIPTER)
        return *subscript;
    if (base->kind == TN__VALUE_SEQUENCE)
        return subscript->kind == TN__VALUE_SLICE ? slice_of_sequence(evaluation, base, subscript->items)
                                                  : item_of_sequence(base, tn__integer_of(subscript));
    if (base->kind != TN__VALUE_TENSOR) {
        tn__fail(TN_ERR_TYPE, "%s cannot be indexed", tn__expr_label(base));
        return (tn__expr_value){0};
    }
    size_t count;
    const tn_subscript *subscripts = tn__subscripts_of(evaluation, subscript, &count);
    return tn__tensor_value(tn_slice(base->tensor, count, subscripts));
}

static tn__expr_value sizes_of(tn__evaluation *evaluation, const tn_shape *shape) {
    tn__expr_value *sizes = tn__evaluation_allocate(evaluation, (size_t)shape->rank, sizeof *sizes);
    for (int d = 0; sizes && d < shape->rank; d++)
        sizes[d] = tn__integer_value(shape->size[d]);
    return tn__sequence_value(sizes ? (size_t)shape->rank : 0, sizes);
}

tn__expr_value tn__run_attribute(tn__evaluation *evaluation, const tn__expr_value *base, tn__substring name) {
    tn__tensor_info info;
    if (base->kind != TN__VALUE_TENSOR)
        tn__fail(TN_ERR_TYPE, "%s has no attributes", tn__expr_label(base));
    if (base->kind != TN__VALUE_TENSOR || !tn__inspect_tensor(base->tensor, &info))
        return (tn__expr_value){0};
    if (tn__substring_is(name, "T"))
        return tn__tensor_value(tn_transpose(base->tensor));
    if (tn__substring_is(name, "mT"))
        return tn__tensor_value(tn_swapaxes(base->tensor, -2, -1));
    if (tn__substring_is(name, "real") || tn__substring_is(name, "imag"))
        return tn__run_call(evaluation, name, 1, &(tn__expr_value){.kind = TN__VALUE_TENSOR, .tensor = base->tensor});
    if (tn__substring_is(name, "shape"))
        return sizes_of(evaluation, &info.shape);
    if (tn__substring_is(name, "ndim"))
        return tn__integer_value(info.shape.rank);
    if (tn__substring_is(name, "size"))
        return tn__integer_value(info.count);
    if (tn__substring_is(name, "dtype"))
        return (tn__expr_value){.kind = TN__VALUE_TYPE, .type = info.type};
    tn__fail(TN_ERR_FORMAT,
             "a tensor has the attributes T, mT, real, imag, shape, ndim, size and dtype, but not '%.*s'",
             TN__SUBSTRING(name));
    return (tn__expr_value){0};
}
