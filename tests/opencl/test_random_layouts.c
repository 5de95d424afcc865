/* OpenCL maps and reductions over random views, against `host`. */
#include "agreement.h"

static int64_t draw(uint64_t *state, int64_t count) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*state >> 33) % count;
}

/* A view of `shape` into the vector `x`: permuted, and on each axis padded, flipped, strided or broadcast. */
static tn_tensor random_view(tn_tensor x, tn_shape shape, uint64_t *state) {
    int from = (int)draw(state, shape.rank), to = (int)draw(state, shape.rank);
    tn_shape stored = tn_shape_of(tn_moveaxis(tn_zeros(tn_device_of(x), TN_BOOL, shape), to, from));
    tn_subscript parts[TN_MAX_RANK];
    int64_t count = 1, start = draw(state, 2) ? 0 : draw(state, 9);
    for (int d = 0; d < shape.rank; d++) {
        int64_t size = stored.size[d], pad = 1 + draw(state, 4), kind = draw(state, 8);
        parts[d] = kind == 0 ? tn_range(pad, TN_END) : tn_range_by(TN_END, TN_END, kind == 1 ? -1 : kind == 2 ? 2 : 1);
        stored.size[d] = kind == 0 ? size + pad : kind == 2 ? 2 * size : kind == 3 ? 1 : size;
        count *= stored.size[d];
    }
    tn_tensor whole = tn_reshape(tn_slice_axis(x, start, start + count, 0), stored);
    return tn_broadcast_to(tn_moveaxis(tn_slice(whole, (size_t)shape.rank, parts), from, to), shape);
}

static void random_formula(tn_tensor x, int seed, tn_tensor *results) {
    static const int64_t sizes[] = {1, 2, 3, 4, 8, 12, 17, 32, 40, 130};
    uint64_t state = (uint64_t)seed * 0x9e3779b97f4a7c15U;
    tn_shape shape = {.rank = 1 + (int32_t)draw(&state, 4)};
    tn_axes axes = {.keep = true};
    for (int d = 0; d < shape.rank; d++) {
        shape.size[d] = sizes[draw(&state, shape.rank == 4 ? 6 : shape.rank == 3 ? 9 : 10)];
        if (draw(&state, 2))
            axes.axis[axes.count++] = d;
    }
    tn_tensor a = random_view(x, shape, &state), b = random_view(x, shape, &state), both = tn_sub(a, b);
    int kind = seed % 4;
    results[0] = kind == 0   ? both
                 : kind == 1 ? tn_sum(both, axes)
                 : kind == 2 ? tn_argmin(both, axes)
                             : tn_sub(a, tn_max(both, axes));
    if (draw(&state, 2))
        results[1] = tn_add(b, a);
}

static void random_layouts_agree(void **state) {
    (void)state;
    static const tn_dtype types[] = {TN_F32, TN_F16, TN_I8, TN_I64, TN_I32};
    for (int seed = 0; seed < (thorough() ? 60 : 2); seed++) {
        const agreement c = {"", random_formula, types[seed % 5], TN_SHAPE(520000), seed, 0, ALWAYS};
        assert_agrees_on(dev, &c, input_of(&c));
    }
}

TEST_MAIN(TEST(random_layouts_agree))
