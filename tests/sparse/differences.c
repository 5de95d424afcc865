#include "differences.h"

static double inner(tn_tensor u, tn_tensor v) {
    const double *left = values_of(u), *right = values_of(v);
    double sum = 0;
    for (int64_t i = 0; i < tn_count(u); i++)
        sum += left[i] * right[i];
    return sum;
}

static tn_tensor moved(tn_tensor t, double step, tn_tensor direction) {
    double *values = values_of(t);
    const double *along = values_of(direction);
    for (int64_t i = 0; i < tn_count(t); i++)
        values[i] += step * along[i];
    return tn_from(dev, TN_F64, tn_shape_of(t), values);
}

void check_gradients(function_of_two *f, tn_tensor a, tn_tensor b) {
    const double step = 1e-5;
    const tn_tensor inputs[] = {a, b};
    size_t count = b.handle ? 2 : 1;
    tn_tensor y = f(a, b), gradients[2];
    assert_ok(tn_check(y));
    tn_tensor weights = seeded(TN_F64, tn_shape_of(y), 11, -1, 1);
    assert_ok(tn_vjp(y, weights, count, inputs, gradients));
    for (size_t i = 0; i < count; i++) {
        assert_shape(gradients[i], TN_F64, tn_shape_of(inputs[i]));
        tn_tensor direction = seeded(TN_F64, tn_shape_of(inputs[i]), 12 + i, -1, 1), above[] = {a, b}, below[] = {a, b};
        above[i] = moved(inputs[i], step, direction);
        below[i] = moved(inputs[i], -step, direction);
        double slope = (inner(f(above[0], above[1]), weights) - inner(f(below[0], below[1]), weights)) / (2 * step);
        double claimed = inner(gradients[i], direction);
        if (!(fabs(claimed - slope) < 1e-5 * fabs(slope)))
            fail_msg("by operand %zu the gradient gives %.10g, and differences %.10g", i, claimed, slope);
    }
}
