/* Element-wise operations: broadcasting, promotion and weak scalars. This is the hot path of building a graph, so it
 * works on nodes, and all its static functions expect the lock. */
#include <tenon/elementwise.h>

#include "ops/complex.h"
#include "runtime/device.h"
#include <math.h>

/* What some operands have in common. */
typedef struct common {
    tn_device *device; /* NULL if all are weak */
    tn_dtype type;
} common;

static tn_tensor passed_on(void) { return tn__failed(tn__frame_status()); }

static bool find_common(size_t n, const tn_tensor *operands, common *found) {
    tn_dtype strong = TN_BOOL, weak = TN_BOOL;
    found->device = NULL;
    for (size_t i = 0; i < n; i++) {
        const tn__node *node = tn__node_of(operands[i]);
        if (!node)
            return false;
        if (found->device && node->device && node->device != found->device) {
            tn__fail(TN_ERR_DEVICE, "the operands are on different devices; tn_to copies one");
            return false;
        }
        tn_dtype *type = node->device ? &strong : &weak;
        *type = *type == TN_BOOL || *type == node->type ? node->type : tn__promote(*type, node->type);
        found->device = node->device ? node->device : found->device;
    }
    if (!found->device)
        found->type = weak;
    else if (weak == TN_C128)
        found->type = tn__complex_type(strong);
    else if (weak == TN_F64 && !tn__is_inexact(strong))
        found->type = TN_F32;
    else
        found->type = strong == TN_BOOL ? weak : strong;
    return true;
}

/* A new reference to the value of `node` in the common type and on the common device; NULL after a failure. */
static tn__node *converted(tn__node *node, common to) {
    if (node->device && node->type == to.type)
        return tn__node_retain(node);
    tn__scalar value = {0};
    tn_status status = node->device ? TN_OK : tn__weak_value(node, to.type, &value);
    if (status == TN_OK && to.type == TN_F64 && !to.device->backend->info.has_f64)
        status = tn__raise(TN_ERR_UNSUPPORTED, "%s has no f64", to.device->backend->info.name);
    tn__node *result = status != TN_OK ? NULL
                       : node->device  ? tn__node_new(TN__NODE_CAST, to.device, to.type, &node->shape, 1, &node)
                                       : tn__node_new(TN__NODE_CONSTANT, to.device, to.type, &node->shape, 0, NULL);
    if (result)
        result->with.value = value;
    else
        tn__failed(status == TN_OK ? tn__out_of_memory() : status);
    return result;
}

/* A pointwise node over `n` operands, each converted to its own one of `types`. */
static tn_tensor combine(tn__primitive primitive, tn__function function, common result, size_t n,
                         const tn_tensor *operands, const tn_dtype *types) {
    tn__node *inputs[3] = {0};
    tn_shape shape = {0};
    tn_status status = TN_OK;
    for (size_t i = 0; status == TN_OK && i < n; i++) {
        tn__node *node = tn__handle_node(operands[i]);
        if (shape.rank == 0)
            shape = node->shape;
        else if (node->shape.rank && !tn__shape_equal(&shape, &node->shape))
            status = tn__shape_broadcast(&shape, &node->shape, &shape)
                         ? tn__shape_check(&shape)
                         : tn__raise(TN_ERR_SHAPE, "shapes do not broadcast: %s and %s",
                                     tn__label_of(tn__handle_node(operands[i - 1])->type, &shape).text,
                                     tn__label_of(node->type, &node->shape).text);
        if (status == TN_OK && !(inputs[i] = converted(node, (common){result.device, types[i]})))
            status = tn__frame_status();
    }
    tn__node *node = status == TN_OK ? tn__node_new(primitive, result.device, result.type, &shape, n, inputs) : NULL;
    if (node)
        node->detail = (uint8_t)function;
    for (size_t i = 0; i < n; i++)
        tn__node_release(inputs[i]);
    return status == TN_OK ? tn__publish_new(node) : tn__failed(status);
}

static tn_tensor materialise(tn_tensor t, common to) {
    tn__node *node = tn__node_of(t);
    if (!node)
        return passed_on();
    if (node->device && node->device != to.device)
        return tn__fail(TN_ERR_DEVICE, "the operands are on different devices; tn_to copies one");
    if (node->device && node->type == to.type)
        return t;
    tn__backend *backend;
    tn_status status = tn__device_backend(to.device, &backend);
    if (status != TN_OK)
        return tn__failed(status);
    if (tn__is_complex(node->type) || tn__is_complex(to.type))
        return tn__complex_cast(t, to.device, to.type);
    node = converted(node, to);
    return node ? tn__publish_new(node) : passed_on();
}

tn_tensor tn__materialise(tn_tensor t, tn_device *device, tn_dtype type) {
    tn__lock();
    t = materialise(t, (common){device, type});
    tn__unlock();
    return t;
}

bool tn__unify(size_t n, tn_tensor *tensors) {
    /* Promotion needs only one tensor of each type, and one weak scalar of each. */
    tn_tensor samples[2 * TN__TYPE_COUNT];
    size_t count = 0;
    unsigned seen = 0;
    common found = {0};
    tn__lock();
    for (size_t i = 0; i < n; i++) {
        const tn__node *node = tn__is_none(tensors[i]) ? NULL : tn__node_of(tensors[i]);
        unsigned kind = node ? 1U << (node->type + (node->device ? 0 : TN__TYPE_COUNT)) : 0;
        if (kind & ~seen)
            samples[count++] = tensors[i];
        seen |= kind;
    }
    if (tn__frame_status() == TN_OK && find_common(count, samples, &found) && !found.device)
        tn__fail(TN_ERR_ARGUMENT, "a weak scalar belongs to no device; a tensor is needed here");
    for (size_t i = 0; found.device && i < n; i++)
        if (!tn__is_none(tensors[i]))
            tensors[i] = materialise(tensors[i], found);
    tn__unlock();
    return tn__frame_status() == TN_OK;
}

/* Applies a function's rule to the type that its operands have in common. */
static tn_status admit(tn__type_rule rule, common *operands) {
    tn_dtype type = operands->type;
    if (rule == TN__REAL && !tn__is_float(type))
        operands->type = operands->device ? TN_F32 : TN_F64;
    else if (rule == TN__LOGIC)
        operands->type = TN_BOOL;
    else if ((rule == TN__NUMBER && type == TN_BOOL) || (rule == TN__INTEGER && !tn__is_integer(type)) ||
             (rule == TN__BITS && tn__is_float(type)))
        return tn__raise(TN_ERR_TYPE, "it is not defined for %s", tn_dtype_name(type));
    return TN_OK;
}

static tn__scalar weak_value(tn_tensor t, tn_dtype type) {
    const tn__node *node = tn__handle_node(t);
    return tn__scalar_cast(node->with.value, node->type, type);
}

/* No type holds both u64 and a signed integer. A negative operand settles the test; the rest compare as u64. */
static tn_tensor compare_across_signs(tn__function test, tn_tensor a, tn_tensor b) {
    bool first = tn__is_signed(tn__handle_node(a)->type);
    tn__scalar low = {.i64 = -1}, high = {.i64 = 0};
    tn_tensor if_negative = tn__weak(TN_BOOL, tn__function_value(test, TN_I64, first ? low : high, first ? high : low));
    return tn_where(tn_signbit(first ? a : b), if_negative, tn__apply(test, tn_cast(a, TN_U64), tn_cast(b, TN_U64)));
}

static bool is_integer_tensor(tn_tensor t) {
    const tn__node *node = tn__handle_node(t);
    return node->device && tn__is_integer(node->type);
}

static bool is_weak_real(tn_tensor t) {
    const tn__node *node = tn__handle_node(t);
    return !node->device && node->type == TN_F64 && !isnan(node->with.value.f64);
}

/* In f32, integers past 2^24 would pass for their neighbours. But only the integer next below a real number can equal
 * it, and all the others lie on a known side of it. */
static tn_tensor compare_with_real(tn__function test, tn_tensor integers, tn_tensor real, bool real_is_first) {
    const tn__node *node = tn__handle_node(integers);
    tn__scalar bound = weak_value(real, TN_F64);
    tn__scalar whole = tn__scalar_cast((tn__scalar){.f64 = floor(bound.f64)}, TN_F64, node->type);
    const tn__scalar pairs[3][2] = {
        {{.f64 = 0}, {.f64 = 1}}, {tn__scalar_cast(whole, node->type, TN_F64), bound}, {{.f64 = 1}, {.f64 = 0}}};
    tn_tensor outcomes[3], pivot = tn__constant(node->device, node->type, TN_SCALAR, whole);
    for (int i = 0; i < 3; i++)
        outcomes[i] =
            tn__weak(TN_BOOL, tn__function_value(test, TN_F64, pairs[i][real_is_first], pairs[i][!real_is_first]));
    return tn_where(tn_less(integers, pivot), outcomes[0],
                    tn_where(tn_equal(integers, pivot), outcomes[1], outcomes[2]));
}

/* In f32 the next value would round straight back. A step of just over half a last place rounds to the neighbour. */
static tn_tensor next_half(tn_tensor a, tn_tensor b, common half) {
    bool is_f16 = half.type == TN_F16;
    tn_tensor from = tn_cast(materialise(a, half), TN_F32), to = tn_cast(materialise(b, half), TN_F32);
    tn_tensor size = tn_mul(tn_abs(tn_detach(from)), tn_num(is_f16 ? 0x1.01p-11 : 0x1.01p-8));
    tn_tensor step = tn_mul(tn_maximum(size, tn_num(is_f16 ? 0x1p-24 : 0x1p-133)), tn_sign(tn_sub(to, from)));
    tn_tensor next = tn_where(tn_logical_and(tn_isinf(from), tn_equal(to, to)),
                              tn_copysign(tn_num(is_f16 ? 65504 : 0x1.fep127), from), tn_add(from, step));
    next = tn_where(tn_equal(next, tn_int(0)), tn_copysign(tn_num(0), from), next);
    return tn_cast(tn_where(tn_equal(from, to), to, next), half.type);
}

static bool is_weak_two(tn_tensor t) { return !tn__handle_node(t)->device && weak_value(t, TN_F64).f64 == 2; }

static tn_tensor apply(tn__function function, tn_tensor a, tn_tensor b) {
    const tn__function_row *row = &tn__functions[function];
    tn_tensor operands[2] = {a, row->arity == 2 ? b : a};
    size_t n = row->arity == 2 ? 2 : 1;
    common shared;
    if (!find_common(n, operands, &shared))
        return passed_on();
    if (tn__is_complex(shared.type))
        return tn__complex_apply(function, a, b, shared.device, shared.type);
    if (row->rule == TN__TEST && shared.type == TN_F64 && !tn__is_float(tn__handle_node(a)->type) &&
        !tn__is_float(tn__handle_node(operands[1])->type))
        return compare_across_signs(function, a, b);
    if (row->rule == TN__TEST && is_integer_tensor(a) && is_weak_real(operands[1]))
        return compare_with_real(function, a, b, false);
    if (row->rule == TN__TEST && is_weak_real(a) && is_integer_tensor(operands[1]))
        return compare_with_real(function, b, a, true);
    tn_status status = admit(row->rule, &shared);
    if (status != TN_OK)
        return tn__failed(status);

    if (function == TN__FN_BITWISE_INVERT && shared.type == TN_BOOL)
        function = TN__FN_LOGICAL_NOT;
    common result = {shared.device, row->rule == TN__TEST ? TN_BOOL : shared.type};
    if (!shared.device)
        return tn__weak(result.type, tn__function_value(function, shared.type, weak_value(a, shared.type),
                                                        weak_value(operands[1], shared.type)));
    if (function == TN__FN_NEXTAFTER && tn__is_half(shared.type))
        return next_half(a, b, shared);
    if (function == TN__FN_POW && is_weak_two(b)) {
        function = TN__FN_SQUARE;
        n = 1;
    }
    return combine(TN__NODE_APPLY, function, result, n, operands, (tn_dtype[]){shared.type, shared.type});
}

tn_tensor tn__apply(tn__function function, tn_tensor a, tn_tensor b) {
    tn__lock();
    tn_tensor result = apply(function, a, b);
    tn__unlock();
    return result;
}

#define OPERATION_1(ID, name)                                                                                          \
    tn_tensor tn_##name(tn_tensor t) {                                                                                 \
        tn__enter_locked(__func__);                                                                                    \
        return tn__leave(apply(TN__FN_##ID, t, t));                                                                    \
    }
#define OPERATION_2(ID, name)                                                                                          \
    tn_tensor tn_##name(tn_tensor a, tn_tensor b) {                                                                    \
        tn__enter_locked(__func__);                                                                                    \
        return tn__leave(apply(TN__FN_##ID, a, b));                                                                    \
    }
#define OPERATION(ID, name, arity, ...) OPERATION_##arity(ID, name)
TN__PUBLIC_FUNCTIONS(OPERATION)

tn_tensor tn_where(tn_tensor condition, tn_tensor a, tn_tensor b) {
    tn__enter_locked(__func__);
    tn_tensor operands[] = {condition, a, b};
    common all, choices;
    if (!find_common(3, operands, &all) || !find_common(2, operands + 1, &choices))
        return tn__leave(TN_NONE);
    if (tn__is_pair(tn__handle_node(condition)))
        return tn__leave(tn_where(tn_logical_not(condition), b, a));
    if (tn__is_complex(choices.type))
        return tn__leave(tn__complex_where(condition, a, b, all.device, choices.device ? choices.type : TN_C64));
    if (!all.device)
        return tn__leave(tn__weak(choices.type, weak_value(weak_value(condition, TN_BOOL).u64 ? a : b, choices.type)));
    tn_dtype type = !choices.device && choices.type == TN_F64 ? TN_F32 : choices.type;
    return tn__leave(
        combine(TN__NODE_SELECT, 0, (common){all.device, type}, 3, operands, (tn_dtype[]){TN_BOOL, type, type}));
}

/* Not by maximum and minimum, which would halve the gradient at a bound. */
tn_tensor tn_clip(tn_tensor t, tn_tensor low, tn_tensor high) {
    tn__enter_locked(__func__);
    if (!tn__is_none(low))
        t = apply(TN__FN_AT_LEAST, t, low);
    if (!tn__is_none(high))
        t = apply(TN__FN_AT_MOST, t, high);
    return tn__leave(t);
}

tn_tensor tn_cast(tn_tensor t, tn_dtype type) {
    tn__enter_locked(__func__);
    if (!tn__is_type(type))
        return tn__leave(tn__fail(TN_ERR_TYPE, "%d is no element type", (int)type));
    const tn__node *node = tn__tensor_node_of(t);
    return tn__leave(node ? materialise(t, (common){node->device, type}) : t);
}

tn_tensor tn_copy(tn_tensor t) {
    tn__enter_locked(__func__);
    const tn__node *node = tn__tensor_node_of(t);
    if (node && tn__is_pair(node)) {
        tn__complex parts = tn__unpair(t);
        return tn__leave(tn__pair(tn_copy(parts.real), tn_copy(parts.imaginary)));
    }
    return tn__leave(node ? combine(TN__NODE_CAST, 0, (common){node->device, node->type}, 1, &t, &node->type) : t);
}
