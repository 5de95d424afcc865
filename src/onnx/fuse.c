/* Finds layer norm, GELU and attention where an exporter spelled them out, and calls Tenon's own instead. */
#include "onnx/match.h"

#include <math.h>
#include <string.h>

typedef tn__onnx_value value;
typedef tn__onnx_step step;

/* Within the rounding of f32. */
static bool is_near(double a, double b) { return fabs(a - b) <= 1e-7 * fabs(b); }

/* What `v` is the mean of, along one axis that it keeps. */
static value *averaged(const tn__matcher *m, const value *v, int *axis) {
    const step *s = tn__made_by(m, v, "ReduceMean", 1);
    tn__call call = {.model = m->model, .step = s};
    if (!s || (tn__op_has_input(&call, 1) && !s->inputs[1]->stamp) || !tn__op_integer(&call, "keepdims", 1))
        return NULL;
    tn_axes axes = tn__op_axes(&call, "axes", 1);
    *axis = axes.axis[0];
    return axes.count == 1 ? s->inputs[0] : NULL;
}

static bool is_square_of(const tn__matcher *m, const value *v, const value *root) {
    const step *power = tn__made_by(m, v, "Pow", 2), *product = tn__made_by(m, v, "Mul", 2);
    return power ? power->inputs[0] == root && tn__constant_number(m, power->inputs[1]) == 2
                 : product && product->inputs[0] == root && product->inputs[1] == root;
}

static tn_tensor layer_norm(const tn__call *c) {
    tn_normalization_options options;
    tn_normalization_defaults(&options, sizeof options);
    options.eps = c->step->fused.number;
    int axis = (int)c->step->fused.axis;
    tn_tensor x = tn_swapaxes(tn__op_input(c, 0), axis, -1);
    return tn_swapaxes(tn_layer_norm_with(x, TN_SHAPE(tn_size(x, -1)), TN_NONE, TN_NONE, &options), axis, -1);
}

/* d / sqrt(mean(d^2) + eps), where d = x - mean(x). */
static bool fuse_layer_norm(const tn__matcher *m, const value *result) {
    static const tn__operator fused = {"LayerNormalization", "", layer_norm, 0, {0}};
    const step *division = tn__made_by(m, result, "Div", 2);
    const step *centring = division ? tn__made_by(m, division->inputs[0], "Sub", 2) : NULL;
    const step *root = centring ? tn__made_by(m, division->inputs[1], "Sqrt", 1) : NULL;
    double eps = NAN;
    int axis = 0, same_axis = 0;
    if (!root || averaged(m, centring->inputs[1], &axis) != centring->inputs[0] ||
        !is_square_of(m, averaged(m, tn__beside_constant(m, root->inputs[0], "Add", &eps), &same_axis),
                      division->inputs[0]) ||
        axis != same_axis || !(eps > 0))
        return false;
    m->last->fused.axis = axis, m->last->fused.number = eps;
    tn__replace_step(m, &fused, 1, centring->inputs);
    return true;
}

static tn_tensor gelu(const tn__call *c) { return tn_gelu(tn__op_input(c, 0)); }

/* x * (1 + erf(x / sqrt(2))) / 2, with the half on either factor or on their product. */
static bool fuse_gelu(const tn__matcher *m, value *result) {
    static const tn__operator fused = {"Gelu", "", gelu, 0, {0}};
    double outer = 1;
    const step *product = tn__made_by(m, tn__beside_factor(m, result, &outer), "Mul", 2);
    for (int i = 0; product && i < 2; i++) {
        double half = outer, one = NAN, inner = 1;
        const step *error = tn__made_by(
            m, tn__beside_constant(m, tn__beside_factor(m, product->inputs[i], &half), "Add", &one), "Erf", 1);
        value *x = error ? tn__beside_factor(m, error->inputs[0], &inner) : NULL, *other = product->inputs[1 - i];
        if (x && (other == x || tn__beside_factor(m, other, &half) == x) && one == 1 && half == 0.5 &&
            is_near(inner, sqrt(0.5))) {
            tn__replace_step(m, &fused, 1, &x);
            return true;
        }
    }
    return false;
}

enum { QUERY, KEY_COLUMNS, VALUE, MASK, MASK_COUNTS, QUERY_FACTOR, KEY_FACTOR, ATTENTION_INPUTS };

/* What is added to the scores, in the type that attention reads. It is a step of its own, so that layers share it. */
static tn_tensor added_mask(const tn__call *c) { return tn__wide(tn__op_input(c, 0)); }

static tn_tensor hiding_mask(const tn__call *c) {
    return tn_where(tn__op_input(c, 0), tn_num(c->step->fused.number), tn_num(0));
}

/* PyTorch writes a mask even where it hides nothing. This is computed only if the mask follows from shapes alone. */
static tn_tensor mask_counts(const tn__call *c) { return tn_any(tn__op_input(c, 0), TN_ALL); }

static bool is_known_to_hide_nothing(const tn__call *c) {
    return tn__op_has_input(c, MASK_COUNTS) && c->step->inputs[MASK_COUNTS]->on_host &&
           !tn__op_one_integer(c, "", MASK_COUNTS, 1);
}

/* An operand times its factor, unless that is one known and positive number, which can go into `*scale`. */
static tn_tensor without_factor(const tn__call *c, size_t operand, size_t factor, double *scale) {
    tn_tensor t = tn__op_input(c, operand);
    if (!tn__op_has_input(c, factor))
        return t;
    const value *given = c->step->inputs[factor];
    bool is_number = given->stamp && tn_count(given->tensor) == 1 && tn_shape_of(given->tensor).rank <= 2;
    double number = is_number ? tn__op_one_real(c, factor, NAN) : NAN;
    if (!(number > 0 && isfinite(number)) || tn_shape_of(t).rank < 2)
        return tn_mul(t, tn__op_input(c, factor));
    *scale *= number;
    return t;
}

/* Whether the operands are those of tn_scaled_dot_product_attention, which only their shapes can tell. */
static bool is_attention(const tn__call *c, tn_shape scores, tn_shape keys) {
    tn_shape masked = tn__op_has_input(c, MASK) ? tn__op_shape(c, MASK) : TN_SCALAR;
    int rank = scores.rank, axis = (int)c->step->fused.axis;
    if (rank < 2 || keys.rank != rank || tn__op_shape(c, VALUE).rank != rank || (axis != -1 && axis != rank - 1))
        return false;
    scores.size[rank - 1] = keys.size[rank - 1];
    return tn__broadcasts_to(&masked, &scores);
}

static tn_tensor attention(const tn__call *c) {
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.scale = c->step->fused.number;
    tn_tensor query = without_factor(c, QUERY, QUERY_FACTOR, &options.scale), values = tn__op_input(c, VALUE);
    tn_tensor columns = without_factor(c, KEY_COLUMNS, KEY_FACTOR, &options.scale);
    bool fits = is_attention(c, tn_shape_of(query), tn_shape_of(columns));
    options.attn_mask = fits && is_known_to_hide_nothing(c) ? TN_NONE : tn__op_optional(c, MASK);
    if (fits)
        return tn_scaled_dot_product_attention_with(query, tn_swapaxes(columns, -1, -2), values, &options);
    tn_tensor scores = tn__add_optional(tn_mul(tn_matmul(query, columns), tn_num(options.scale)), options.attn_mask);
    int axis = tn__op_axis_among(c->step->fused.axis, tn_shape_of(scores).rank);
    return tn_matmul(tn__as(tn__op_along_axis(tn_softmax, scores, axis, c->step->opset), tn_dtype_of(values)), values);
}

/* The value of a float constant of one element, or NaN. */
static double lone_number(const tn__matcher *m, value *v) {
    bool is_lone = v->stamp && tn_count(v->tensor) == 1 && tn_shape_of(v->tensor).rank <= 2;
    const double *reals = is_lone && tn__is_float(tn_dtype_of(v->tensor)) ? tn__onnx_reals(m->model, v) : NULL;
    return reals ? *reals : NAN;
}

/* The Softmax behind attention's weights. PyTorch follows it by turning NaNs to zeros, for the queries that see no key.
 * Tenon's attention gives those zeros anyway. */
static const step *softmax_behind(const tn__matcher *m, const value *weights) {
    const step *choice = tn__made_by(m, weights, "Where", 3);
    const step *test = choice ? tn__made_by(m, choice->inputs[0], "IsNaN", 1) : NULL;
    bool is_guard = test && test->inputs[0] == choice->inputs[2] && lone_number(m, choice->inputs[1]) == 0;
    return tn__made_by(m, is_guard ? test->inputs[0] : weights, "Softmax", 1);
}

/* PyTorch gives each operand the root of the scale, which it may work out from their shapes. */
static void take_operand(const tn__matcher *m, value *given, value **operand, value **factor) {
    const step *product = tn__made_by(m, given, "Mul", 2);
    int first = product && product->inputs[0]->stamp;
    *operand = product ? product->inputs[first] : given;
    *factor = product ? product->inputs[1 - first] : NULL;
}

enum { COLUMNS, MATRICES, ROWS };

static tn_tensor swapped_rows(const tn__call *c) {
    tn_shape columns = tn__op_shape(c, COLUMNS), matrices = tn__op_shape(c, MATRICES), rows = tn__op_shape(c, ROWS);
    if (rows.rank < 2 || rows.size[rows.rank - 2] != matrices.size[1] || rows.size[rows.rank - 1] != matrices.size[2])
        return tn__op_input(c, COLUMNS);
    return tn_reshape(tn_swapaxes(tn__op_input(c, ROWS), -1, -2), columns);
}

/* PyTorch's newer exporter swaps the last axes of the keys with all the others joined, which would copy them. */
static value *without_joining(const tn__matcher *m, value *columns) {
    static const tn__operator swap = {"Attention's keys", "", swapped_rows, 0, {0}};
    static const int64_t last_two[] = {0, 2, 1};
    const step *parting = tn__made_by(m, columns, "Reshape", 1);
    const step *swapping = parting ? tn__made_by(m, parting->inputs[0], "Transpose", 1) : NULL;
    const step *joining = swapping ? tn__made_by(m, swapping->inputs[0], "Reshape", 1) : NULL;
    const tn__attribute_proto *order = joining ? tn__op_attribute(&(tn__call){.step = swapping}, "perm") : NULL;
    if (!order || order->n_ints != TN__COUNT(last_two) || memcmp(order->ints, last_two, sizeof last_two) != 0)
        return columns;
    return tn__add_step(m, &swap, 3, (value *[]){columns, swapping->inputs[0], joining->inputs[0]});
}

static value *mask_step(const tn__matcher *m, value *added, value *hidden, double fill) {
    static const tn__operator adds = {"Attention's mask", "", added_mask, TN__KEEPS_F32, {0}};
    static const tn__operator hides = {"Attention's mask", "", hiding_mask, TN__KEEPS_F32, {0}};
    value *mask = added || hidden ? tn__add_step(m, added ? &adds : &hides, 1, added ? &added : &hidden) : NULL;
    if (mask)
        mask->producer->fused.number = fill;
    return mask;
}

/* softmax(q @ k * scale) @ v. A mask is added to the scores, or chooses a constant so low that adding it is the same.
 */
static bool fuse_attention(const tn__matcher *m, const value *result) {
    static const tn__operator fused = {"Attention", "", attention, 0, {0}};
    static const tn__operator counts = {"Attention's mask", "", mask_counts, 0, {0}};
    const step *mixing = tn__made_by(m, result, "MatMul", 2);
    const step *softmax = mixing ? softmax_behind(m, mixing->inputs[0]) : NULL;
    if (!softmax)
        return false;
    const step *sum = tn__made_by(m, softmax->inputs[0], "Add", 2);
    const step *choice = tn__made_by(m, softmax->inputs[0], "Where", 3);
    double fill = choice ? lone_number(m, choice->inputs[1]) : 0;
    int64_t axis = tn__op_integer(&(tn__call){.step = softmax}, "axis", softmax->opset < 13 ? 1 : -1);
    if ((choice && !(fill < -1e30)) || axis < -TN_MAX_RANK || axis > TN_MAX_RANK)
        return false;
    for (int i = 0; i < (sum ? 2 : 1); i++) {
        double scale = 1;
        value *scores = sum ? sum->inputs[i] : choice ? choice->inputs[2] : softmax->inputs[0];
        const step *product = tn__made_by(m, tn__beside_factor(m, scores, &scale), "MatMul", 2);
        if (!product)
            continue;
        value *inputs[ATTENTION_INPUTS] = {[VALUE] = mixing->inputs[1]};
        take_operand(m, product->inputs[0], &inputs[QUERY], &inputs[QUERY_FACTOR]);
        take_operand(m, product->inputs[1], &inputs[KEY_COLUMNS], &inputs[KEY_FACTOR]);
        inputs[KEY_COLUMNS] = without_joining(m, inputs[KEY_COLUMNS]);
        inputs[MASK] = mask_step(m, sum ? sum->inputs[1 - i] : NULL, choice ? choice->inputs[0] : NULL, fill);
        inputs[MASK_COUNTS] = inputs[MASK] ? tn__add_step(m, &counts, 1, &inputs[MASK]) : NULL;
        m->last->fused.axis = axis, m->last->fused.number = scale;
        m->last->opset = softmax->opset;
        tn__replace_step(m, &fused, ATTENTION_INPUTS, inputs);
        return true;
    }
    return false;
}

bool tn__onnx_fuse(tn_onnx *model, tn__onnx_graph *graph) {
    for (step *s = graph->first; s; s = s->next) {
        tn__matcher m = {model, s};
        if (!fuse_layer_norm(&m, s->outputs[0]) && !fuse_gelu(&m, s->outputs[0]))
            fuse_attention(&m, s->outputs[0]);
    }
    return !tn__op_failed();
}
