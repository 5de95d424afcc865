/* First values of weights: random, with a variance that keeps a signal's size from layer to layer. */
#include "nn/layer.h"

#include <math.h>
#include <tenon/train.h>

typedef enum scheme { XAVIER, KAIMING } scheme;
typedef enum distribution { UNIFORM, NORMAL } distribution;

static tn_tensor draw(const char *name, scheme rule, distribution from, tn_device *dev, tn_dtype type, tn_shape shape,
                      double gain, tn_rng *rng) {
    tn__enter(name);
    if (!tn__check_new(type, &shape))
        return tn__leave(TN_NONE);
    if (shape.rank < 2)
        return tn__leave(
            tn__fail(TN_ERR_SHAPE, "a weight is [out, in, ...], but the shape is %s", tn__shape_label(&shape).text));
    if (!(gain > 0 && isfinite(gain)))
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the gain must be positive, but is %g", gain));
    double in = (double)shape.size[1], out = (double)shape.size[0];
    double fan = (rule == XAVIER ? (in + out) / 2 : in) * (double)tn__shape_span(&shape, 2, shape.rank);
    double deviation = gain / sqrt(fmax(fan, 1)), bound = sqrt(3) * deviation;
    return tn__leave(from == NORMAL ? tn_normal(dev, type, shape, 0, deviation, rng)
                                    : tn_uniform(dev, type, shape, -bound, bound, rng));
}

tn_tensor tn_xavier_uniform(tn_device *dev, tn_dtype type, tn_shape shape, double gain, tn_rng *rng) {
    return draw(__func__, XAVIER, UNIFORM, dev, type, shape, gain, rng);
}

tn_tensor tn_xavier_normal(tn_device *dev, tn_dtype type, tn_shape shape, double gain, tn_rng *rng) {
    return draw(__func__, XAVIER, NORMAL, dev, type, shape, gain, rng);
}

tn_tensor tn_kaiming_uniform(tn_device *dev, tn_dtype type, tn_shape shape, double gain, tn_rng *rng) {
    return draw(__func__, KAIMING, UNIFORM, dev, type, shape, gain, rng);
}

tn_tensor tn_kaiming_normal(tn_device *dev, tn_dtype type, tn_shape shape, double gain, tn_rng *rng) {
    return draw(__func__, KAIMING, NORMAL, dev, type, shape, gain, rng);
}
