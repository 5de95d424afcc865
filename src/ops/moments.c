#include "ops/moments.h"

#include "ops/formula.h"
#include "runtime/handle.h"
#include "runtime/preferences.h"
#include <float.h>
#include <math.h>

/* The range of f32 or f64. */
typedef struct limits {
    double precision;
    double most_scale;   /* of a row, either way */
    double tiny_squares; /* below this, a mean of squares may have lost digits to underflow */
    double up, down;     /* bring the squares of the least and of the largest numbers into range */
} limits;

static const limits *limits_of(tn_dtype type) {
    static const limits f32 = {FLT_EPSILON, 0x1p100, 0x1p-80, 0x1p86, 0x1p-94};
    static const limits f64 = {DBL_EPSILON, 0x1p900, 0x1p-900, 0x1p600, 0x1p-600};
    return type == TN_F64 ? &f64 : &f32;
}

/* The square of any f16 is an ordinary f32. */
static bool needs_scaling(tn_dtype type) { return type != TN_F16; }

static tn_tensor add_up(tn_tensor t, unsigned mask) { return tn__reduce(t, TN__SUM, mask); }

static tn__preferences preferences_for(tn_tensor x) {
    tn__preferences preferences;
    tn__passes(tn__device_preferences(tn_device_of(x), &preferences));
    return preferences;
}

/* Products that are only added up or subtracted from, where one rounding fewer does no harm. */
static tn_tensor term(tn_tensor x, tn_tensor factor) {
    return tn__is_none(factor) ? x : tn__apply(preferences_for(x).fused_terms ? TN__FN_TERM : TN__FN_MUL, x, factor);
}

static tn_tensor square_term(tn_tensor x) { return preferences_for(x).fused_terms ? term(x, x) : tn_square(x); }

static tn_tensor only(tn_tensor present, tn_tensor t, double otherwise) {
    return tn__is_none(present) ? t : tn_where(present, t, tn_num(otherwise));
}

static double row_length(const tn_shape *shape, unsigned mask) {
    double length = 1;
    for (int d = 0; d < shape->rank; d++)
        length *= mask >> d & 1 ? (double)shape->size[d] : 1;
    return length;
}

/* What the first pass learns of a row: its scale, and after scaling, roughly its mean and perhaps its largest element.
 */
typedef struct survey {
    tn_tensor scale, largest, pivot;
} survey;

/* No element lies further below the mean than `length` times the largest lies above it. So those two tell a row's
 * size well enough, and the least element is not needed. In f64, where a maximum is slow, the mean magnitude does. */
static survey surveyed(const tn__moments *m, tn_tensor present, unsigned mask, double length, double negligible) {
    double most = limits_of(tn_dtype_of(m->x))->most_scale;
    tn_tensor x = only(present, m->x, 0), shrink = tn_num(ldexp(1, -2 - ilogb(length)));
    tn_tensor total = tn_detach(add_up(term(x, shrink), mask)), largest = TN_NONE, size;
    if (tn_dtype_of(x) == TN_F64) {
        size = tn_detach(add_up(term(tn_abs(x), shrink), mask));
    } else {
        largest = tn_detach(tn__reduce(only(present, m->x, -INFINITY), TN__MAX, mask));
        size = tn_maximum(tn_abs(largest), tn_abs(total));
    }
    size = tn_minimum(tn_maximum(size, tn_num(fmax(negligible, 1 / most))), tn_num(most));
    tn_tensor scale = tn__apply(TN__FN_UNIT_SCALE, size, TN_NONE);
    return (survey){scale, tn__is_none(largest) ? largest : tn_mul(largest, scale),
                    tn_mul(tn_mul(total, scale), tn_reciprocal(tn_mul(m->count, shrink)))};
}

/* Where a row is constant, and how far its elements then lie from pivot + error. */
typedef struct constancy {
    tn_tensor holds, gap;
} constancy;

/* A long row's sums round again. But a row whose largest element is its mean is constant. In f64 the sums of such
 * small distances are exact, so it is constant if its squares cancel, and its mean then rounds to its elements. */
static constancy constancy_of(const survey *first, tn_tensor error, tn_tensor squares, tn_tensor raw_squares) {
    bool is_exact = tn__is_none(first->largest);
    tn_tensor element = is_exact ? tn_add(first->pivot, error) : first->largest;
    tn_tensor gap = tn_detach(tn_sub(tn_sub(element, first->pivot), error));
    tn_tensor bound =
        tn_mul(is_exact ? raw_squares : tn_abs(error), tn_num(4 * limits_of(tn_dtype_of(error))->precision));
    return (constancy){tn_less_equal(is_exact ? squares : gap, bound), gap};
}

/* The corrected two-pass algorithm (Chan, Golub and LeVeque, 1983): the second pass also sums the distances from the
 * first pass's mean, which gives that mean's rounding error. */
tn__moments tn__moments_of(tn_tensor x, tn_tensor present, unsigned mask, double negligible) {
    tn_shape shape = tn_shape_of(x);
    double length = row_length(&shape, mask);
    tn__moments m = {.x = tn__wide(x), .count = tn_num(length)};
    tn_dtype type = tn_dtype_of(m.x);
    if (!tn__is_none(present))
        m.count = tn_cast(add_up(tn_cast(present, TN_I64), mask), type);
    bool scaled = needs_scaling(tn_dtype_of(x)) && length > 0;
    survey first = scaled ? surveyed(&m, present, mask, length, negligible)
                          : (survey){.pivot = tn_detach(tn_div(add_up(only(present, m.x, 0), mask), m.count))};
    m.scale = first.scale;

    tn_tensor distances = only(present, tn_sub(term(m.x, m.scale), first.pivot), 0), zero = tn_num(0);
    tn_tensor total = add_up(distances, mask),
              error = scaled ? tn_mul(total, tn_reciprocal(m.count)) : tn_div(total, m.count);
    tn_tensor raw_squares = add_up(square_term(distances), mask);
    m.squares = tn_maximum(tn_sub(raw_squares, tn_mul(total, error)), zero);
    if (scaled) {
        constancy constant = constancy_of(&first, error, m.squares, raw_squares);
        error = tn_add(error, tn_where(constant.holds, constant.gap, zero));
        m.squares = tn_where(constant.holds, zero, m.squares);
    }
    m.mean = tn_add(first.pivot, error);
    m.centred = only(present, tn_sub(distances, error), 0);
    return m;
}

tn_tensor tn__floats_for_moments(tn_tensor t, unsigned mask) {
    tn_dtype type = tn_dtype_of(t);
    if (!tn__is_integer(type) || tn__is_narrow(type) || tn_count(t) == 0)
        return tn__as(t, tn__real_type(type));
    /* f32 cannot tell large integers that are close apart, so take their exact distances from the least. */
    return tn_cast(tn_sub(tn_cast(t, TN_U64), tn_cast(tn__reduce(t, TN__MIN, mask), TN_U64)), TN_F32);
}

/* The unit scale of a power of two is its reciprocal. */
tn_tensor tn__unscaled(const tn__moments *m, tn_tensor t) {
    return tn__is_none(m->scale) ? t : tn_mul(t, tn__apply(TN__FN_UNIT_SCALE, m->scale, TN_NONE));
}

/* The inputs are x, and two factors of the slope: one for each element, and a divisor for each row. The chain rule
 * would take the cotangent through the scale's square, which overflows. */
static tn_tensor spread_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                 void *user) {
    (void)output, (void)n, (void)user;
    return which == 0 ? tn_mul(tn_div(inputs[1], inputs[2]), cotangent) : TN_NONE;
}

static tn_tensor with_slope(tn_tensor value, tn_tensor x, tn_tensor each, tn_tensor divisor) {
    divisor = tn__materialise(divisor, tn_device_of(x), tn_dtype_of(x));
    return tn__with_gradient(value, 3, (tn_tensor[]){x, each, divisor}, spread_gradient);
}

tn_tensor tn__variance(const tn__moments *m, tn_tensor freedom) {
    tn_tensor variance = tn__unscaled(m, tn__unscaled(m, tn_div(m->squares, freedom)));
    return with_slope(variance, m->x, m->centred, tn__mul_optional(tn_mul(freedom, tn_num(0.5)), m->scale));
}

static tn_tensor one_for_zero(tn_tensor t) { return tn_where(tn_equal(t, tn_num(0)), tn_num(1), t); }

tn_tensor tn__deviation(const tn__moments *m, tn_tensor freedom) {
    tn_tensor variance = tn_div(m->squares, freedom);
    return with_slope(tn__unscaled(m, tn_sqrt(variance)), m->x, m->centred,
                      tn_mul(tn_sqrt(one_for_zero(variance)), freedom));
}

static bool is_in_memory(tn_tensor x) {
    tn__lock();
    const tn__node *node = tn__node_of(x);
    while (node && !tn__is_formula_leaf(node) && node->primitive == TN__NODE_VIEW)
        node = node->inputs[0];
    bool is_leaf = node && tn__is_formula_leaf(node);
    tn__unlock();
    return is_leaf;
}

/* One pass over the distances from a row's first element will do: they cancel by no more than the row's length, which
 * f64 can afford. But that element is read from memory. So a row that could share a kernel with what computes it takes
 * the two passes of the textbook, and so does one that is too short to repay the extra steps. */
static bool takes_two_passes(tn_tensor x, unsigned mask) {
    enum { SHORT_ROW = 128 };
    tn_shape shape = tn_shape_of(x);
    tn__layout dense = tn__layout_dense(&shape);
    double length = row_length(&shape, mask);
    bool takes_two = length < SHORT_ROW || (length <= TN__MAX_ROW_LENGTH && !is_in_memory(x));
    for (int d = 0; d < shape.rank; d++)
        takes_two &= !(mask >> d & 1) || shape.size[d] == 1 || (double)(shape.size[d] * dense.stride[d]) <= length;
    return takes_two;
}

bool tn__suits_f64(tn_tensor x, unsigned mask) {
    if (tn_dtype_of(x) == TN_F64 || tn_count(x) <= 0)
        return false;
    tn__preferences preferences = preferences_for(x);
    tn_shape shape = tn_shape_of(x);
    tn__layout dense = tn__layout_dense(&shape);
    int64_t span = 1;
    for (int d = 0; d < shape.rank; d++)
        span += mask >> d & 1 ? (shape.size[d] - 1) * dense.stride[d] : 0;
    return preferences.f64_row_span && span >= preferences.f64_row_span;
}

bool tn__suits_f64_moments(tn_tensor x, unsigned mask) {
    return tn__suits_f64(x, mask) && !(preferences_for(x).rows_in_registers && takes_two_passes(x, mask));
}

tn__f64_moments tn__f64_moments_of(tn_tensor x, unsigned mask) {
    tn_shape shape = tn_shape_of(x);
    tn__layout firsts = tn__layout_dense(&shape);
    double length = row_length(&shape, mask);
    bool takes_two = takes_two_passes(x, mask);
    for (int d = 0; d < shape.rank; d++)
        firsts.shape.size[d] = mask >> d & 1 ? 1 : shape.size[d];
    x = tn_cast(x, TN_F64);
    if (takes_two) {
        tn_tensor mean = tn_div(add_up(x, mask), tn_num(length));
        return (tn__f64_moments){length, mean, add_up(square_term(tn_sub(x, mean)), mask)};
    }
    tn_tensor first = tn_detach(tn__view(x, &firsts)), distances = tn_sub(x, first);
    tn_tensor total = add_up(distances, mask), offset = tn_mul(total, tn_num(1 / length));
    return (tn__f64_moments){length, tn_add(first, offset),
                             tn_sub(add_up(square_term(distances), mask), tn_mul(total, offset))};
}

static tn_tensor sqrt_gradient(size_t which, tn_tensor cotangent, tn_tensor root, size_t n, const tn_tensor *inputs,
                               void *user) {
    (void)which, (void)n, (void)inputs, (void)user;
    return tn_div(cotangent, one_for_zero(tn_add(root, root)));
}

tn_tensor tn__safe_sqrt(tn_tensor t) { return tn__with_gradient(tn_sqrt(t), 1, &t, sqrt_gradient); }

/* The inputs are x and the divisor. */
static tn_tensor root_gradient(size_t which, tn_tensor cotangent, tn_tensor root, size_t n, const tn_tensor *inputs,
                               void *user) {
    (void)n, (void)user;
    return which == 0 ? tn_mul(tn_div(inputs[0], one_for_zero(root)), tn_div(cotangent, inputs[1])) : TN_NONE;
}

/* sqrt(sum / divisor + eps), without the steps that change nothing. */
static tn_tensor root_of_mean(tn_tensor sum, double divisor, tn_tensor eps) {
    return tn_sqrt(tn__add_optional(divisor == 1 ? sum : tn_div(sum, tn_num(divisor)), eps));
}

/* A row's sum of squares and its eps at some scale, and the reciprocal of that scale. */
typedef struct scaled_sum {
    tn_tensor sum, eps, unit;
} scaled_sum;

static scaled_sum rescaled_where(tn_tensor chosen, scaled_sum others, tn_tensor sum, double eps, double scale) {
    return (scaled_sum){tn_where(chosen, sum, others.sum),
                        eps == 0 ? TN_NONE : tn_where(chosen, tn_num(eps * scale * scale), others.eps),
                        tn_where(chosen, tn_num(1 / scale), others.unit)};
}

/* As in Blue's method (1978), one pass makes a sum at each of three scales, where scaling by the largest element would
 * take two. The plain sum tells which of them to trust, before the root: that of 0 takes a GPU's slow path. */
static tn_tensor root_at_three_scales(tn_tensor x, unsigned mask, double divisor, double eps) {
    tn_device *device = tn_device_of(x);
    tn_dtype type = tn_dtype_of(x);
    const limits *range = limits_of(type);
    tn_tensor plain = add_up(square_term(x), mask);
    scaled_sum s = {plain, tn__filled(device, type, TN_SCALAR, eps), tn__filled(device, type, TN_SCALAR, 1)};
    if (eps < range->tiny_squares)
        s = rescaled_where(tn_less(plain, tn_num(range->tiny_squares * divisor)), s,
                           add_up(square_term(tn_mul(x, tn_num(range->up))), mask), eps, range->up);
    tn_tensor huge = add_up(tn__apply(TN__FN_SCALED_SQUARE, x, tn_num(range->down)), mask);
    s = rescaled_where(tn_isinf(plain), s, huge, eps, range->down);
    return tn_mul(root_of_mean(s.sum, divisor, s.eps), s.unit);
}

static tn_tensor plain_root(tn_tensor x, unsigned mask, double divisor, double eps) {
    return root_of_mean(add_up(square_term(x), mask), divisor, eps == 0 ? TN_NONE : tn_num(eps));
}

tn_tensor tn__root_of_squares(tn_tensor x, unsigned mask, double divisor, double eps) {
    bool scaled = needs_scaling(tn_dtype_of(x));
    tn_tensor given = x;
    x = tn__wide(x);
    tn_dtype type = tn_dtype_of(x);
    tn_tensor root = scaled && !tn__suits_f64(x, mask)
                         ? root_at_three_scales(x, mask, divisor, eps)
                         : tn__as(plain_root(scaled ? tn_cast(given, TN_F64) : x, mask, divisor, eps), type);
    tn_tensor inputs[] = {x, tn__filled(tn_device_of(x), type, TN_SCALAR, divisor)};
    return tn__with_gradient(root, 2, inputs, root_gradient);
}
