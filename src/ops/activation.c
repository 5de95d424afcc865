/* Activations. Each formula sees f32 or f64, and its result is rounded once. */
#include "ops/exponential.h"
#include "runtime/handle.h"
#include <tenon/activation.h>
#include <tenon/grad.h>

typedef tn_tensor (*formula)(tn_tensor x, double parameter);

static tn_tensor activate(const char *operation, formula function, tn_tensor t, double parameter) {
    tn__enter_locked(operation);
    tn__tensor_info info;
    if (!tn__inspect(t, &info))
        return tn__leave(TN_NONE);
    if (!info.device)
        return tn__leave(function(tn_mul(t, tn_num(1)), parameter));
    tn_dtype type = tn__real_type(info.type), wide = tn__widened(type);
    return tn__leave(tn__as(function(tn__as(t, wide), parameter), type));
}

static tn_tensor leaky_relu(tn_tensor x, double slope) { return tn__apply(TN__FN_LEAKY_RELU, x, tn_num(slope)); }

static tn_tensor elu(tn_tensor x, double alpha) {
    tn_tensor zero = tn_num(0), positive = tn_greater(x, zero);
    /* A large x must not reach the exponential: its infinite slope would turn a zero gradient into NaN. */
    return tn_where(positive, x, tn_mul(tn_expm1(tn_where(positive, zero, x)), tn_num(alpha)));
}

static tn_tensor selu(tn_tensor x, double alpha) { return tn_mul(elu(x, alpha), tn_num(1.0507009873554805)); }

/* GELU and SiLU are x times a gate of x. Their gradients compute the gate again, where the chain rule would keep it in
 * memory, in f32, until the backward pass. */
typedef struct gated {
    tn_tensor (*gate)(tn_tensor x);
    tn_tensor (*slope)(tn_tensor x); /* of the whole product */
} gated;

static tn_tensor gated_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                void *user) {
    (void)which, (void)output, (void)n;
    return tn_mul(cotangent, ((const gated *)user)->slope(inputs[0]));
}

static tn_tensor apply_gate(gated *kind, tn_tensor x) {
    tn_tensor y = tn_mul(x, kind->gate(x));
    return tn_device_of(x) && tn__keeps_history() ? tn_custom_gradient(y, 1, &x, gated_gradient, kind, NULL) : y;
}

/* With erfc rather than 1 + erf, which cancels in the negative tail. */
static tn_tensor gelu_gate(tn_tensor x) {
    return tn_mul(tn_erfc(tn_mul(x, tn_num(-0.7071067811865476))), tn_num(0.5)); /* sqrt(1/2) */
}

static tn_tensor gelu_slope(tn_tensor x) {
    tn_tensor bell = tn_exp(tn_mul(tn_square(x), tn_num(-0.5)));
    return tn_add(gelu_gate(x), tn_mul(tn_mul(x, tn_num(0.3989422804014327)), bell)); /* 1 / sqrt(2 pi) */
}

static tn_tensor gelu(tn_tensor x, double unused) {
    (void)unused;
    static gated kind = {gelu_gate, gelu_slope};
    return apply_gate(&kind, x);
}

/* 2 sqrt(2/pi) (x + 0.044715 weight x^3) */
static tn_tensor gelu_cubic(tn_tensor x, double weight) {
    const double factor = 1.5957691216057308;
    return tn_mul(x, tn_add(tn_mul(tn_square(x), tn_num(factor * 0.044715 * weight)), tn_num(factor)));
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel. */
static tn_tensor gelu_tanh_gate(tn_tensor x) { return tn_sigmoid(gelu_cubic(x, 1)); }

static tn_tensor gelu_tanh_slope(tn_tensor x) {
    return tn__apply(TN__FN_GATED_SLOPE, gelu_cubic(x, 1), gelu_cubic(x, 3));
}

static tn_tensor gelu_tanh(tn_tensor x, double unused) {
    (void)unused;
    static gated kind = {gelu_tanh_gate, gelu_tanh_slope};
    return apply_gate(&kind, x);
}

static tn_tensor silu_slope(tn_tensor x) { return tn__apply(TN__FN_GATED_SLOPE, x, x); }

static tn_tensor silu(tn_tensor x, double unused) {
    (void)unused;
    static gated kind = {tn_sigmoid, silu_slope};
    return apply_gate(&kind, x);
}

static tn_tensor softplus(tn_tensor x, double floor) { return tn_logaddexp(x, tn_num(floor)); }
static tn_tensor softsign(tn_tensor x, double knee) { return tn_div(x, tn_add(tn_abs(x), tn_num(knee))); }

static tn_tensor gaussian(tn_tensor x, double unused) {
    (void)unused;
    return tn_exp(tn_negative(tn_square(x)));
}

tn_tensor tn_leaky_relu(tn_tensor t, double slope) { return activate(__func__, leaky_relu, t, slope); }
tn_tensor tn_elu(tn_tensor t, double alpha) { return activate(__func__, elu, t, alpha); }
tn_tensor tn_selu(tn_tensor t) { return activate(__func__, selu, t, 1.6732632423543772); }
tn_tensor tn_gelu(tn_tensor t) { return activate(__func__, gelu, t, 0); }
tn_tensor tn_gelu_tanh(tn_tensor t) { return activate(__func__, gelu_tanh, t, 0); }
tn_tensor tn_silu(tn_tensor t) { return activate(__func__, silu, t, 0); }
tn_tensor tn_softplus(tn_tensor t) { return activate(__func__, softplus, t, 0); }
tn_tensor tn_softsign(tn_tensor t) { return activate(__func__, softsign, t, 1); }
tn_tensor tn_gaussian(tn_tensor t) { return activate(__func__, gaussian, t, 0); }

static tn_tensor softmax(tn_tensor t, int axis, bool logarithm) {
    tn__tensor_info info;
    if (!tn__inspect_axis(t, &info, &axis))
        return TN_NONE;
    tn_dtype type = tn__real_type(info.type), wide = tn__widened(type);
    if (info.count == 0)
        return tn_cast(t, type);
    tn__exponentials e = tn__exponentials_of(tn__as(t, wide), 1U << axis);
    return tn__as(logarithm ? tn_sub(e.shifted, tn_log(e.total)) : tn_div(e.weights, e.total), type);
}

tn_tensor tn_softmax(tn_tensor t, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(softmax(t, axis, false));
}

tn_tensor tn_log_softmax(tn_tensor t, int axis) {
    tn__enter_locked(__func__);
    return tn__leave(softmax(t, axis, true));
}
