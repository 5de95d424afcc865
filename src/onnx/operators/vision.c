/* Resampling, and the choice among boxes. */
#include "onnx/operator.h"

#include "nn/nms.h"
#include "nn/resample.h"
#include <math.h>

enum { HALF_PIXEL, HALF_PIXEL_SYMMETRIC, PYTORCH_HALF_PIXEL, ALIGN_CORNERS, ASYMMETRIC, TF_HALF_PIXEL, CROP };

/* What Resize is asked to do along one axis. */
typedef struct resizing {
    int axis;
    double size, count, scale, crop_start, crop_end;
} resizing;

/* The count is found in f32, as shape inference finds it. */
static void scale_by(resizing *r, double scale) { r->scale = scale, r->count = floorf((float)scale * (float)r->size); }

static void fit_sizes(const tn__call *c, size_t n, resizing *axes, const int64_t *sizes) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    int policy = tn__op_choice(c, "keep_aspect_ratio_policy", "stretch not_larger not_smaller");
    double common = NAN;
    for (size_t i = 0; i < n; i++) {
        axes[i].count = (double)sizes[i], axes[i].scale = axes[i].count / axes[i].size;
        common = (policy == NOT_LARGER ? fmin : fmax)(common, axes[i].scale);
    }
    for (size_t i = 0; i < n && policy != STRETCH; i++)
        axes[i].scale = common, axes[i].count = floor(common * axes[i].size + 0.5);
}

/* Fills in the axes to resize, and counts them. */
static size_t read_resizing(const tn__call *c, bool is_old, bool crops, resizing axes[TN_MAX_RANK]) {
    tn_shape shape = tn__op_shape(c, 0);
    tn_axes listed = tn__op_axes(c, "axes", TN__NO_INPUT);
    size_t n = (size_t)(listed.count < 0 ? shape.rank : listed.count);
    const double *scales = tn__op_reals(c, is_old ? 1 : 2, n), *crop = crops ? tn__op_reals(c, 1, 2 * n) : NULL;
    const tn__attribute_proto *stated = tn__op_attribute(c, "scales");
    tn__integers sizes = tn__op_integers(c, "", 3);
    if ((scales != NULL) + (stated && stated->n_floats == n) + (sizes.count == n) != 1 || n == 0)
        tn__fail(TN_ERR_SHAPE, "it needs either a scale or a size for each of %zu axes", n);
    for (size_t i = 0; i < n && !tn__op_failed(); i++) {
        int axis = tn__op_axis_among(listed.count < 0 ? (int64_t)i : listed.axis[i], shape.rank);
        axes[i] = (resizing){axis, (double)shape.size[axis], 0, 0, crop ? crop[i] : 0, crop ? crop[n + i] : 1};
        if (sizes.count != n)
            scale_by(&axes[i], scales ? scales[i] : stated ? stated->floats[i] : 0);
    }
    if (tn__op_failed())
        return 0;
    if (sizes.count == n)
        fit_sizes(c, n, axes, sizes.at);
    return n;
}

static void place_results(tn__resampling *to, const resizing *r, int transformation) {
    double exact = r->scale * r->size, last = r->size - 1;
    to->before = to->after = 0, to->factor = 1, to->divisor = r->scale;
    if (transformation == ALIGN_CORNERS || transformation == CROP) {
        double extent = (r->crop_end - r->crop_start) * last;
        if (fabs(exact - r->count) > 1e-6 * exact) /* ONNX's tests take the exact size, and ONNX Runtime the count */
            tn__fail(TN_ERR_UNSUPPORTED, "runtimes disagree on aligned corners at a size that is not whole, as %g is",
                     exact);
        to->factor = extent, to->divisor = fmax(r->count - 1, 1);
        to->after = r->crop_start * last + (r->count == 1 && transformation == CROP ? extent / 2 : 0);
    } else if (transformation != ASYMMETRIC && (transformation != PYTORCH_HALF_PIXEL || r->count > 1)) {
        to->before = 0.5, to->after = transformation == TF_HALF_PIXEL ? 0 : -0.5;
        to->after += transformation == HALF_PIXEL_SYMMETRIC ? r->size / 2 * (1 - r->count / exact) : 0;
    }
}

/* `y` with the extrapolation value where a crop reaches outside the input. */
static tn_tensor extrapolated(const tn__call *c, tn_tensor y, const resizing *r, const tn__resampling *to) {
    tn_tensor places = tn_cast(tn__iota(c->device, tn__shape_along(tn_shape_of(y).rank, r->axis, to->count)), TN_F32);
    places = tn_add(tn_div(tn_mul(places, tn_num(to->factor)), tn_num(to->divisor)), tn_num(to->after));
    tn_tensor outside = tn_logical_or(tn_less(places, tn_num(0)), tn_greater(places, tn_num(r->size - 1)));
    return tn_where(outside, tn_num(tn__op_real(c, "extrapolation_value", 0)), y);
}

/* Upsample, and Resize before opset 11, take the sample at or before the plain quotient. */
static tn_tensor resize(const tn__call *c) {
    bool is_old = c->step->opset < 11 || c->step->op->with.detail;
    int transformation = is_old ? ASYMMETRIC
                                : tn__op_choice(c, "coordinate_transformation_mode",
                                                "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners "
                                                "asymmetric tf_half_pixel_for_nn tf_crop_and_resize");
    tn__resampling to = {
        .mode = (tn_interpolation)tn__op_choice(c, "mode", "nearest linear cubic"),
        .rounding = (tn__rounding)tn__op_choice(c, "nearest_mode", "round_prefer_floor round_prefer_ceil floor ceil"),
        .sharpness = tn__op_real(c, "cubic_coeff_a", -0.75),
        .exclude_outside = tn__op_integer(c, "exclude_outside", 0)};
    resizing axes[TN_MAX_RANK] = {0};
    size_t n = read_resizing(c, is_old, transformation == CROP, axes);
    tn_tensor x = tn__op_input(c, 0), y = tn__wide(x);
    if (to.mode != TN_INTERPOLATE_NEAREST && !tn__is_float(tn_dtype_of(x)))
        return tn__fail(TN_ERR_UNSUPPORTED, "integers are resized only in the mode nearest");
    for (const resizing *r = axes; r < axes + n && !tn__op_failed(); r++) {
        if (!(r->count >= 1 && r->count <= INT32_MAX))
            return tn__fail(TN_ERR_SHAPE, "it would give axis %d a size of %g", r->axis, r->count);
        to.count = (int64_t)r->count;
        to.rounding = !is_old ? to.rounding : r->scale < 1 ? TN__CEILING : TN__FLOOR;
        to.stretch = tn__op_integer(c, "antialias", 0) ? fmax(1 / r->scale, 1) : 1;
        place_results(&to, r, transformation);
        y = r->scale == 1 && transformation != CROP ? y : tn__resample(y, r->axis, &to);
        y = transformation == CROP && !tn__op_failed() ? extrapolated(c, y, r, &to) : y;
    }
    return tn__as(y, tn_dtype_of(x));
}

static tn_tensor grid_sample(const tn__call *c) {
    static const tn_interpolation modes[] = {TN_INTERPOLATE_LINEAR, TN_INTERPOLATE_LINEAR, TN_INTERPOLATE_NEAREST,
                                             TN_INTERPOLATE_CUBIC, TN_INTERPOLATE_CUBIC};
    tn_grid_sample_options o;
    tn_grid_sample_defaults(&o, sizeof o);
    o.mode = modes[tn__op_choice(c, "mode", "linear bilinear nearest cubic bicubic")];
    o.padding_mode = (tn_grid_padding)tn__op_choice(c, "padding_mode", "zeros border reflection");
    o.align_corners = tn__op_integer(c, "align_corners", 0);
    tn_tensor x = tn__op_input(c, 0);
    return tn__as(tn_grid_sample_with(x, tn__op_input(c, 1), &o), tn_dtype_of(x));
}

/* theta[n, d, d + 1] applied to the points of a regular grid, whose coordinates run x, y, z. */
static tn_tensor affine_grid(const tn__call *c) {
    tn_tensor theta = tn__op_input(c, 0), coordinates[4];
    tn_shape size = tn__op_sizes(c, "", 1);
    int spatial = size.rank - 2;
    if ((spatial != 2 && spatial != 3) || !tn__passes(tn__shape_check(&size)))
        return tn__fail(TN_ERR_SHAPE, "its size must be that of images or volumes");
    tn_shape grid = tn_make_shape((size_t)spatial, size.size + 2);
    for (int d = 0; d < spatial; d++) {
        double end = 1 - (tn__op_integer(c, "align_corners", 0) ? 0 : 1 / (double)grid.size[d]);
        tn_tensor line = tn_linspace(c->device, tn_dtype_of(theta), -end, end, grid.size[d]);
        coordinates[spatial - 1 - d] = tn_broadcast_to(tn_reshape(line, tn__shape_along(spatial, d, -1)), grid);
    }
    coordinates[spatial] = tn_ones_like(coordinates[0]);
    tn_tensor points = tn_stack((size_t)spatial + 1, coordinates, -1);
    return tn_moveaxis(tn_tensordot(points, theta, TN_AXES(-1), TN_AXES(2)), spatial, 0);
}

/* The rows of batch, class and box for one class of one image, after those in `chosen`. */
static tn_tensor choose_boxes(const tn__call *c, tn_tensor chosen, tn_tensor boxes, tn_tensor scores, int64_t image,
                              int64_t kind) {
    tn__enter(__func__);
    scores = tn_slice(scores, TN_INDEX(tn_at(image), tn_at(kind)));
    tn_tensor likely = tn_flatnonzero(tn_greater(scores, tn_num(tn__op_one_real(c, 4, -INFINITY))));
    if (tn_count(likely) == 0)
        return tn__leave(chosen);
    tn_tensor kept = tn__nms(tn_slice(boxes, TN_INDEX(tn_at(image), tn_pick(likely))), tn_take(scores, likely, 0),
                             tn__op_one_real(c, 3, 0), tn__op_one_integer(c, "", 2, 0));
    kept = tn_take(likely, kept, 0);
    tn_tensor rows = tn_stack(TN_TENSORS(tn_full_like(kept, (double)image), tn_full_like(kept, (double)kind), kept), 1);
    return tn__leave(tn_concat(TN_TENSORS(chosen, rows), 0));
}

static tn_tensor non_max_suppression(const tn__call *c) {
    tn_device *host = c->model->host;
    tn_tensor boxes = tn__wide(tn_to(tn__op_input(c, 0), host)), scores = tn_to(tn__op_input(c, 1), host);
    if (tn_shape_of(scores).rank != 3 || tn_size(boxes, 0) != tn_size(scores, 0) ||
        tn_size(boxes, 1) != tn_size(scores, 2))
        return tn__fail(TN_ERR_SHAPE, "its boxes and scores must be [batch, n, 4] and [batch, classes, n]");
    if (tn__op_integer(c, "center_point_box", 0)) {
        tn_tensor centre = tn_slice_axis(boxes, 0, 2, -1),
                  half = tn_mul(tn_slice_axis(boxes, 2, TN_END, -1), tn_num(0.5));
        boxes = tn_concat(TN_TENSORS(tn_sub(centre, half), tn_add(centre, half)), -1);
    }
    tn_tensor chosen = tn_zeros(host, TN_I64, TN_SHAPE(0, 3));
    int64_t classes = tn_size(scores, 1), lists = tn_count(scores) ? tn_size(scores, 0) * classes : 0;
    for (int64_t i = 0; i < lists && !tn__op_failed(); i++)
        chosen = choose_boxes(c, chosen, boxes, scores, i / classes, i % classes);
    return tn_to(chosen, c->device);
}

static const tn__operator operators[] = {
    {"Resize",
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode",
     resize,
     TN__HAS_SETTINGS,
     {false}},
    {"Upsample", "mode scales", resize, TN__HAS_SETTINGS, {true}},
    {"GridSample", "align_corners mode padding_mode", grid_sample, 0, {0}},
    {"AffineGrid", "align_corners", affine_grid, 0, {0}},
    {"NonMaxSuppression", "center_point_box", non_max_suppression, TN__EVALUATES | TN__HAS_SETTINGS, {0}},
};

const tn__operator_topic tn__vision_operators = {"images", operators, TN__COUNT(operators)};
