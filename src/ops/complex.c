/* Complex tensors from and to real ones, and their arithmetic. */
#include "ops/complex.h"

#include <math.h>

tn_tensor tn__refuse_complex(tn_dtype type) {
    return tn__fail(TN_ERR_TYPE, "it is not defined for complex numbers (%s)", tn_dtype_name(type));
}

static bool inspect_real(tn_tensor t, tn__tensor_info *info) {
    return tn__inspect(t, info) &&
           (!tn__is_complex(info->type) || tn__refuse(TN_ERR_TYPE, "the operands must be real, not complex"));
}

/* Brings the operands of tn_complex or tn_polar to f32 or f64 and to one shape. */
static bool unify_reals(tn_tensor both[2]) {
    tn__tensor_info first, second;
    tn_shape shape;
    if (!inspect_real(both[0], &first) || !inspect_real(both[1], &second))
        return false;
    if (!first.device && !second.device) {
        for (int i = 0; i < 2; i++)
            both[i] = tn_mul(both[i], tn_num(1));
        return true;
    }
    if (!tn__shape_broadcast(&first.shape, &second.shape, &shape))
        return tn__refuse(TN_ERR_SHAPE, "shapes do not broadcast: %s and %s", tn__tensor_label(&first).text,
                          tn__tensor_label(&second).text);
    bool is_wide = (first.device && first.type == TN_F64) || (second.device && second.type == TN_F64);
    tn_device *device = first.device ? first.device : second.device;
    for (int i = 0; i < 2; i++)
        both[i] = tn__broadcast(tn__materialise(both[i], device, is_wide ? TN_F64 : TN_F32), shape);
    return true;
}

tn_tensor tn_complex(tn_tensor real, tn_tensor imaginary) {
    tn__enter_locked(__func__);
    tn_tensor parts[] = {real, imaginary};
    return tn__leave(unify_reals(parts) ? tn__pair(parts[0], parts[1]) : TN_NONE);
}

tn_tensor tn_complex_num(double real, double imaginary) {
    tn__enter_locked(__func__);
    return tn__leave(tn__pair(tn_num(real), tn_num(imaginary)));
}

tn_tensor tn_polar(tn_tensor magnitude, tn_tensor angle) {
    tn__enter_locked(__func__);
    tn_tensor given[] = {magnitude, angle};
    if (!unify_reals(given))
        return tn__leave(TN_NONE);
    return tn__leave(tn__pair(tn_mul(given[0], tn_cos(given[1])), tn_mul(given[0], tn_sin(given[1]))));
}

/* A tensor for the caller is never the pair's own part, whose gradient is the pair's. */
static tn_tensor lent(tn_tensor part) { return tn__unpair(tn__pair(part, part)).real; }

tn_tensor tn_real(tn_tensor t) {
    tn__enter_locked(__func__);
    return tn__leave(tn__holds_complex(t) ? lent(tn__unpair(t).real) : t);
}

tn_tensor tn_imag(tn_tensor t) {
    tn__enter_locked(__func__);
    if (tn__holds_complex(t))
        return tn__leave(lent(tn__unpair(t).imaginary));
    tn_tensor never = tn_less(t, t); /* the zeros go through `t`, so that they have it in their history */
    return tn__leave(tn_where(never, t, never));
}

tn_tensor tn_conj(tn_tensor t) {
    tn__enter_locked(__func__);
    tn__complex z = tn__unpair(t);
    return tn__leave(tn__is_none(z.imaginary) ? t : tn__pair(z.real, tn_negative(z.imaginary)));
}

/* The detour at zero makes the gradient 0 there. */
tn_tensor tn_angle(tn_tensor t) {
    tn__enter_locked(__func__);
    tn__complex z = tn__unpair(t);
    if (tn__is_none(z.imaginary))
        return tn__leave(tn_atan2(tn_num(0), t));
    tn_tensor is_nonzero = tn_logical_or(z.real, z.imaginary);
    return tn__leave(tn_atan2(tn_where(is_nonzero, z.imaginary, tn_detach(z.imaginary)),
                              tn_where(is_nonzero, z.real, tn_copysign(tn_num(1), z.real))));
}

tn_tensor tn__complex_cast(tn_tensor t, tn_device *device, tn_dtype type) {
    tn__complex z = tn__unpair(t);
    if (type == TN_BOOL)
        return tn__materialise(tn_logical_or(z.real, z.imaginary), device, type);
    if (!tn__is_complex(type))
        return tn__fail(TN_ERR_TYPE, "complex numbers do not become %s; take their real part or their magnitude",
                        tn_dtype_name(type));
    tn_dtype part = tn__part_type(type);
    if (tn__is_none(z.imaginary))
        z.imaginary = tn__filled(device, part, tn_shape_of(t), 0);
    return tn__pair(tn__materialise(z.real, device, part), tn__materialise(z.imaginary, device, part));
}

/* An operand in the precision of `type`. A real one stays real, which spares it work and keeps its infinities clean. */
static tn_tensor in_precision(tn_tensor t, tn_device *device, tn_dtype type) {
    if (tn__is_none(t) || !device)
        return t;
    return tn__materialise(t, device, tn__holds_complex(t) ? type : tn__part_type(type));
}

static tn_tensor or_zero(tn_tensor part) { return tn__is_none(part) ? tn_num(0) : part; }

static tn_tensor as_complex(tn_tensor t) {
    return tn__is_none(t) || tn__holds_complex(t) ? t : tn_complex(t, tn_num(0));
}

tn_tensor tn__complex_where(tn_tensor condition, tn_tensor a, tn_tensor b, tn_device *device, tn_dtype type) {
    tn__complex first = tn__unpair(in_precision(a, device, type)), second = tn__unpair(in_precision(b, device, type));
    return tn_complex(tn_where(condition, first.real, second.real),
                      tn_where(condition, or_zero(first.imaginary), or_zero(second.imaginary)));
}

tn_tensor tn__complex_product(tn_tensor (*product)(tn_tensor, tn_tensor), tn_tensor a, tn_tensor b) {
    tn__complex x = tn__unpair(a), y = tn__unpair(b);
    tn_tensor reals = product(x.real, y.real);
    if (tn__is_none(y.imaginary))
        return tn__pair(reals, product(x.imaginary, y.real));
    if (tn__is_none(x.imaginary))
        return tn__pair(reals, product(x.real, y.imaginary));
    tn_tensor real = tn_sub(reals, product(x.imaginary, y.imaginary)), mixed = product(x.real, y.imaginary);
    return tn__pair(real, tn_add(mixed, product(x.imaginary, y.real)));
}

/* Small whole powers are products, so that i^2 is exactly -1. */
static bool is_small_whole(tn_tensor exponent, int *power) {
    enum { MOST = 100 };
    double value;
    if (tn_device_of(exponent) || tn__holds_complex(exponent) || tn_item(exponent, &value) != TN_OK ||
        !tn__is_whole(value) || fabs(value) > MOST || value == 0)
        return false;
    *power = (int)value;
    return true;
}

static tn_tensor whole_power(tn_tensor z, int power) {
    if (power < 0)
        return tn_reciprocal(whole_power(z, -power));
    if (power == 1)
        return z;
    tn_tensor even = tn_square(whole_power(z, power / 2));
    return power % 2 ? tn_mul(even, z) : even;
}

static tn_tensor truth(tn__complex z) { return tn_logical_or(z.real, or_zero(z.imaginary)); }

static tn_tensor of_one(tn__function function, tn_tensor a) {
    tn__complex z = tn__unpair(a);
    switch (function) {
    case TN__FN_POSITIVE:
    case TN__FN_NEGATIVE:
    case TN__FN_ROUND:
        return tn__pair(tn__apply(function, z.real, TN_NONE), tn__apply(function, z.imaginary, TN_NONE));
    case TN__FN_SQUARE:
        return tn_mul(a, a);
    case TN__FN_ABS:
        return tn_hypot(z.real, z.imaginary);
    case TN__FN_SIGN:
        return tn_div(tn_where(truth(z), a, tn_num(0)), tn_where(truth(z), tn_abs(a), tn_num(1)));
    case TN__FN_ISNAN:
    case TN__FN_ISINF:
        return tn_logical_or(tn__apply(function, z.real, TN_NONE), tn__apply(function, z.imaginary, TN_NONE));
    case TN__FN_ISFINITE:
        return tn_logical_and(tn_isfinite(z.real), tn_isfinite(z.imaginary));
    case TN__FN_LOGICAL_NOT:
        return tn_logical_not(truth(z));
    default:
        return tn__analytic(function, a, TN_NONE);
    }
}

static tn_tensor of_two(tn__function function, tn_tensor a, tn_tensor b) {
    tn__complex x = tn__unpair(a), y = tn__unpair(b);
    switch (function) {
    case TN__FN_ADD:
    case TN__FN_SUB:
        return tn_complex(tn__apply(function, x.real, y.real),
                          tn__is_none(y.imaginary) ? x.imaginary
                                                   : tn__apply(function, or_zero(x.imaginary), y.imaginary));
    case TN__FN_MUL:
        return tn__complex_product(tn_mul, a, b);
    case TN__FN_EQUAL:
        return tn_logical_and(tn_equal(x.real, y.real), tn_equal(or_zero(x.imaginary), or_zero(y.imaginary)));
    case TN__FN_NOT_EQUAL:
        return tn_logical_not(tn_equal(a, b));
    case TN__FN_LOGICAL_AND:
    case TN__FN_LOGICAL_OR:
    case TN__FN_LOGICAL_XOR:
        return tn__apply(function, truth(x), truth(y));
    default:
        if (function == TN__FN_DIV && tn__is_none(y.imaginary))
            return tn__complex_product(tn_div, a, b);
        return tn__analytic(function, as_complex(a), as_complex(b));
    }
}

tn_tensor tn__complex_apply(tn__function function, tn_tensor a, tn_tensor b, tn_device *device, tn_dtype type) {
    int power;
    if (tn__functions[function].arity == 1)
        return of_one(function, a);
    if (function == TN__FN_POW && is_small_whole(b, &power))
        return whole_power(a, power);
    return of_two(function, in_precision(a, device, type), in_precision(b, device, type));
}

static tn_tensor part_along(tn_tensor t, int axis, int64_t start, int64_t length) {
    tn_shape shape = tn_shape_of(t);
    tn__layout part = tn__layout_part(&shape, axis, start, length);
    return tn__view(t, &part);
}

tn_tensor tn__complex_total_product(tn_tensor t, int axis) {
    tn_shape shape = tn_shape_of(t);
    int64_t length = shape.size[axis];
    shape.size[axis] = 1;
    if (length == 0)
        return tn__filled(tn_device_of(t), tn_dtype_of(t), shape, 1);
    tn_tensor left_over = TN_NONE;
    for (; length > 1 && tn__frame_status() == TN_OK; length /= 2) {
        if (length % 2)
            left_over = tn__mul_optional(part_along(t, axis, length - 1, 1), left_over);
        t = tn_mul(part_along(t, axis, 0, length / 2), part_along(t, axis, length / 2, length / 2));
    }
    return tn__mul_optional(t, left_over);
}

/* By doubling: after each round an element is the product of the last 2 `reach`. */
tn_tensor tn__complex_running_product(tn_tensor t, int axis) {
    tn_shape shape = tn_shape_of(t);
    for (int64_t reach = 1, length = shape.size[axis]; reach < length && tn__frame_status() == TN_OK; reach *= 2) {
        tn__layout later = tn__layout_part(&shape, axis, reach, length - reach);
        t = tn__overlay(t, &later, tn_mul(tn__view(t, &later), part_along(t, axis, 0, length - reach)));
    }
    return t;
}
