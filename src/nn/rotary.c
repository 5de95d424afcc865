#include "nn/layer.h"

#include "runtime/trace.h"
#include <math.h>
#include <tenon/shape.h>
#include <tenon/transformer.h>

static const tn_rotary_options defaults = {.size = sizeof defaults, .base = 10000};

void tn_rotary_defaults(tn_rotary_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static bool check(const tn__tensor_info *x, const tn__tensor_info *positions, const tn_rotary_options *o) {
    int last = x->shape.rank - 1;
    if (last < 0 || x->shape.size[last] % 2 != 0)
        return tn__refuse(TN_ERR_SHAPE, "the input must be [..., width] with an even width, but is %s",
                          tn__tensor_label(x).text);
    tn_shape rows = tn_make_shape((size_t)last, x->shape.size), pairs = TN_SHAPE(x->shape.size[last] / 2);
    if (!tn__broadcasts_to(&positions->shape, &rows))
        return tn__refuse(TN_ERR_SHAPE, "the positions %s do not broadcast to the rows of %s",
                          tn__tensor_label(positions).text, tn__tensor_label(x).text);
    if (!(o->base > 0) || isinf(o->base))
        return tn__refuse(TN_ERR_ARGUMENT, "the base must be positive and finite");
    return tn__check_optional(o->frequencies, "the frequencies", &pairs);
}

/* With each pair (a, b) on an axis of its own, the result is (a, b) cos + (b, a) (-sin, sin). The inputs are x, the
 * positions and perhaps the frequencies. The settings are the base, and whether pairs are interleaved. */
static tn_tensor rotated(size_t n, const tn_tensor *inputs, const double *settings) {
    tn__tensor_info input;
    if (!tn__inspect_tensor(inputs[0], &input))
        return TN_NONE;
    bool interleaved = settings[1] != 0;
    tn_shape paired = input.shape, places = tn_shape_of(inputs[1]);
    int64_t half = paired.size[--paired.rank] / 2;
    if (!tn__append_axis(&paired, interleaved ? half : 2) || !tn__append_axis(&paired, interleaved ? 2 : half) ||
        !tn__append_axis(&places, 1) || !tn__append_axis(&places, 1))
        return TN_NONE;

    tn_dtype wide = tn__widened(input.type);
    tn_shape along_pairs = tn__shape_along(2, !interleaved, half), within = tn__shape_along(2, interleaved, 2);
    tn_tensor frequencies;
    if (n == 2) {
        tn_tensor exponents = tn_div(tn_cast(tn__iota(input.device, along_pairs), wide), tn_num(-(double)half));
        frequencies = tn_pow(tn_num(settings[0]), exponents);
    } else {
        frequencies = tn__reshaped(tn__as(inputs[2], wide), along_pairs);
    }
    /* Angles with two readers would be stored, by a launch of their own. */
    tn_tensor times = tn__reshaped(tn__materialise(inputs[1], input.device, wide), places);
    tn_tensor cosines = tn_cos(tn_mul(times, frequencies)), sines = tn_sin(tn_mul(times, frequencies));
    tn_tensor signs = tn_sign(tn_sub(tn_cast(tn__iota(input.device, within), wide), tn_num(0.5)));
    tn_tensor pairs = tn__reshaped(tn__wide(inputs[0]), paired),
              swapped = tn_flip(pairs, TN_AXES(interleaved ? -1 : -2));
    tn_tensor turned = tn_add(tn_mul(pairs, cosines), tn_mul(tn_mul(swapped, signs), sines));
    return tn__reshaped(tn__as(turned, input.type), input.shape);
}

tn_tensor tn_rotary_embedding(tn_tensor x, tn_tensor positions) { return tn_rotary_embedding_with(x, positions, NULL); }

tn_tensor tn_rotary_embedding_with(tn_tensor x, tn_tensor positions, const tn_rotary_options *options) {
    tn__enter_locked("tn_rotary_embedding");
    tn__tensor_info input, places;
    tn_rotary_options o = defaults;
    if (!tn__inspect_floats(x, "the input", &input) || !tn__inspect(positions, &places) ||
        !tn__passes(tn__take_options(&o, sizeof o, options)) || !check(&input, &places, &o))
        return tn__leave(TN_NONE);
    if (!places.device)
        positions = tn__materialise(positions, input.device, tn__widened(input.type));
    const tn_tensor inputs[] = {x, positions, o.frequencies};
    return tn__leave(
        tn__traced(rotated, tn__is_none(o.frequencies) ? 2 : 3, inputs, (double[TN__SETTINGS]){o.base, o.interleaved}));
}
