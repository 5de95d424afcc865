/* Finds layer norm, GELU and attention where an exporter spelled them out, and turns the last step of each into one
 * that calls Tenon's own. The other steps stay if something else reads them. */
#include "onnx/operator.h"

#include <math.h>
#include <string.h>

typedef tn__onnx_value value;
typedef tn__onnx_step step;

typedef struct matcher {
    tn_onnx *model;
    step *last;
} matcher;

/* The step of this graph that makes `v`, if it is `name` and has all of `count` inputs. */
static step *made_by(const matcher *m, const value *v, const char *name, size_t count) {
    step *s = v && v->graph == m->last->graph ? v->producer : NULL;
    bool found = s && strcmp(s->op->name, name) == 0 && s->input_count >= count && s->outputs[0] == v;
    for (size_t i = 0; found && i < count; i++)
        found = s->inputs[i] != NULL;
    return found ? s : NULL;
}

/* The value of a float constant of rank 0, or NaN. */
static double number(const matcher *m, value *v) {
    bool is_scalar = v->stamp && tn_shape_of(v->tensor).rank == 0 && tn__is_float(tn_dtype_of(v->tensor));
    const double *reals = is_scalar ? tn__onnx_reals(m->model, v) : NULL;
    return reals ? *reals : NAN;
}

/* Within the rounding of f32. */
static bool is_near(double a, double b) { return fabs(a - b) <= 1e-7 * fabs(b); }

/* If `v` is an Add or a Mul of something and a constant, gives that something and the constant. */
static value *beside_constant(const matcher *m, value *v, const char *name, double *constant) {
    const step *s = made_by(m, v, name, 2);
    for (int i = 0; s && i < 2; i++)
        if (!isnan(*constant = number(m, s->inputs[i])))
            return s->inputs[1 - i];
    return NULL;
}

/* `v` without the constants that it was multiplied or divided by, which go into `*factor`. */
static value *unscaled(const matcher *m, value *v, double *factor) {
    double constant;
    const step *division = made_by(m, v, "Div", 2);
    if (division && !isnan(constant = number(m, division->inputs[1]))) {
        *factor /= constant;
        return division->inputs[0];
    }
    value *rest = beside_constant(m, v, "Mul", &constant);
    *factor *= rest ? constant : 1;
    return rest ? rest : v;
}

static bool replace(const matcher *m, const tn__operator *op, size_t count, value *const *inputs) {
    value **own = tn__onnx_allocate(m->model, count, sizeof *own);
    if (own) {
        m->last->op = op;
        m->last->inputs = memcpy(own, inputs, count * sizeof *own);
        m->last->input_count = m->last->read_count = count;
    }
    return true;
}

/* What `v` is the mean of, along one axis that it keeps. */
static value *averaged(const matcher *m, const value *v, int *axis) {
    const step *s = made_by(m, v, "ReduceMean", 1);
    tn__call call = {.model = m->model, .step = s};
    if (!s || (tn__op_has_input(&call, 1) && !s->inputs[1]->stamp) || !tn__op_integer(&call, "keepdims", 1))
        return NULL;
    tn_axes axes = tn__op_axes(&call, "axes", 1);
    *axis = axes.axis[0];
    return axes.count == 1 ? s->inputs[0] : NULL;
}

static bool is_square_of(const matcher *m, const value *v, const value *root) {
    const step *power = made_by(m, v, "Pow", 2), *product = made_by(m, v, "Mul", 2);
    return power ? power->inputs[0] == root && number(m, power->inputs[1]) == 2
                 : product && product->inputs[0] == root && product->inputs[1] == root;
}

static tn_tensor layer_norm(const tn__call *c) {
    tn_normalization_options options;
    tn_normalization_defaults(&options, sizeof options);
    options.eps = c->step->fused.number;
    tn_tensor x = tn_swapaxes(tn__op_input(c, 0), c->step->fused.axis, -1);
    return tn_swapaxes(tn_layer_norm_with(x, TN_SHAPE(tn_size(x, -1)), TN_NONE, TN_NONE, &options), c->step->fused.axis,
                       -1);
}

/* d / sqrt(mean(d^2) + eps), where d = x - mean(x). */
static bool fuse_layer_norm(const matcher *m, const value *result) {
    static const tn__operator fused = {"LayerNormalization", "", layer_norm, 0, {0}};
    const step *division = made_by(m, result, "Div", 2);
    const step *centring = division ? made_by(m, division->inputs[0], "Sub", 2) : NULL;
    const step *root = centring ? made_by(m, division->inputs[1], "Sqrt", 1) : NULL;
    double eps = NAN;
    int axis = 0, same_axis = 0;
    if (!root || averaged(m, centring->inputs[1], &axis) != centring->inputs[0] ||
        !is_square_of(m, averaged(m, beside_constant(m, root->inputs[0], "Add", &eps), &same_axis),
                      division->inputs[0]) ||
        axis != same_axis || !(eps > 0))
        return false;
    m->last->fused.axis = axis, m->last->fused.number = eps;
    return replace(m, &fused, 1, centring->inputs);
}

static tn_tensor gelu(const tn__call *c) { return tn_gelu(tn__op_input(c, 0)); }

/* x * (1 + erf(x / sqrt(2))) / 2, with the half on either factor or on their product. */
static bool fuse_gelu(const matcher *m, value *result) {
    static const tn__operator fused = {"Gelu", "", gelu, 0, {0}};
    double outer = 1;
    const step *product = made_by(m, unscaled(m, result, &outer), "Mul", 2);
    for (int i = 0; product && i < 2; i++) {
        double half = outer, one = NAN, inner = 1;
        const step *error =
            made_by(m, beside_constant(m, unscaled(m, product->inputs[i], &half), "Add", &one), "Erf", 1);
        value *x = error ? unscaled(m, error->inputs[0], &inner) : NULL, *other = product->inputs[1 - i];
        if (x && (other == x || unscaled(m, other, &half) == x) && one == 1 && half == 0.5 && is_near(inner, sqrt(0.5)))
            return replace(m, &fused, 1, &x);
    }
    return false;
}

enum { QUERY, KEY_COLUMNS, VALUE, ADDED, HIDDEN, ATTENTION_INPUTS };

/* Whether the operands are those of tn_scaled_dot_product_attention, which only their shapes can tell. */
static bool is_attention(const tn__call *c, tn_tensor mask) {
    tn_shape scores = tn__op_shape(c, QUERY), keys = tn__op_shape(c, KEY_COLUMNS), masked = tn_shape_of(mask);
    int rank = scores.rank, axis = c->step->fused.axis;
    if (rank < 2 || keys.rank != rank || tn__op_shape(c, VALUE).rank != rank || (axis != -1 && axis != rank - 1))
        return false;
    scores.size[rank - 1] = keys.size[rank - 1];
    return tn__is_none(mask) || tn__broadcasts_to(&masked, &scores);
}

static tn_tensor attention(const tn__call *c) {
    tn_tensor query = tn__op_input(c, QUERY), columns = tn__op_input(c, KEY_COLUMNS), values = tn__op_input(c, VALUE);
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.scale = c->step->fused.number;
    options.attn_mask = tn__op_has_input(c, HIDDEN)
                            ? tn_where(tn__op_input(c, HIDDEN), tn_num(c->step->fused.fill), tn_num(0))
                            : tn__op_optional(c, ADDED);
    if (is_attention(c, options.attn_mask))
        return tn_scaled_dot_product_attention_with(query, tn_swapaxes(columns, -1, -2), values, &options);
    tn_tensor scores = tn__add_optional(tn_mul(tn_matmul(query, columns), tn_num(options.scale)), options.attn_mask);
    int axis = tn__op_axis_among(c->step->fused.axis, tn_shape_of(scores).rank);
    return tn_matmul(tn__op_along_axis(tn_softmax, scores, axis, c->step->opset), values);
}

/* softmax(q @ k * scale) @ v. A mask is added to the scores, or chooses a constant so low that adding it is the same.
 */
static bool fuse_attention(const matcher *m, const value *result) {
    static const tn__operator fused = {"Attention", "", attention, 0, {0}};
    const step *mixing = made_by(m, result, "MatMul", 2);
    const step *softmax = mixing ? made_by(m, mixing->inputs[0], "Softmax", 1) : NULL;
    if (!softmax)
        return false;
    const step *sum = made_by(m, softmax->inputs[0], "Add", 2), *choice = made_by(m, softmax->inputs[0], "Where", 3);
    double fill = choice ? number(m, choice->inputs[1]) : 0;
    int64_t axis = tn__op_integer(&(tn__call){.step = softmax}, "axis", softmax->opset < 13 ? 1 : -1);
    if ((choice && !(fill < -1e30)) || axis < -TN_MAX_RANK || axis > TN_MAX_RANK)
        return false;
    for (int i = 0; i < (sum ? 2 : 1); i++) {
        double scale = 1;
        value *scores = sum ? sum->inputs[i] : choice ? choice->inputs[2] : softmax->inputs[0];
        const step *product = made_by(m, unscaled(m, scores, &scale), "MatMul", 2);
        if (product) {
            value *inputs[ATTENTION_INPUTS] = {product->inputs[0], product->inputs[1], mixing->inputs[1],
                                               sum ? sum->inputs[1 - i] : NULL, choice ? choice->inputs[0] : NULL};
            m->last->fused.axis = (int)axis, m->last->fused.number = scale, m->last->fused.fill = fill;
            m->last->opset = softmax->opset;
            return replace(m, &fused, ATTENTION_INPUTS, inputs);
        }
    }
    return false;
}

void tn__onnx_fuse(tn_onnx *model, tn__onnx_graph *graph) {
    for (step *s = graph->first; s; s = s->next) {
        matcher m = {model, s};
        for (size_t i = 0; i < s->input_count; i++) {
            const step *identity = made_by(&m, s->inputs[i], "Identity", 1);
            s->inputs[i] = identity ? identity->inputs[0] : s->inputs[i];
        }
        for (size_t i = 0; i < TN__COUNT(s->bodies); i++)
            if (s->bodies[i])
                tn__onnx_fuse(model, s->bodies[i]);
        if (!fuse_layer_norm(&m, s->outputs[0]) && !fuse_gelu(&m, s->outputs[0]))
            fuse_attention(&m, s->outputs[0]);
    }
}
