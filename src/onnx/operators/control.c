/* Branches and loops. They are decided on the host, so a condition that is not known is evaluated and read. */
#include "onnx/operator.h"

#include <inttypes.h>

static const tn__onnx_graph *body_of(const tn__call *c, size_t which, size_t inputs, size_t outputs) {
    const tn__onnx_graph *body = c->step->bodies[which];
    if (body && body->input_count == inputs && body->output_count >= outputs)
        return body;
    tn__fail(TN_ERR_FORMAT, "it needs a body with %zu inputs and %zu outputs", inputs, outputs);
    return NULL;
}

static void copy_all(tn_onnx *model, size_t count, tn__onnx_value *const *to, tn__onnx_value *const *from) {
    for (size_t i = 0; i < count; i++)
        if (from[i])
            tn__onnx_copy(model, to[i], from[i]);
        else
            tn__fail(TN_ERR_FORMAT, "one of its inputs is missing");
}

static bool is_true(tn_onnx *model, tn__onnx_value *condition) {
    if (!condition || tn_count(condition->tensor) != 1)
        return tn__refuse(TN_ERR_SHAPE, "its condition must have one element");
    const int64_t *truth = tn__onnx_integers(model, condition);
    return truth && *truth;
}

static tn_tensor branch(const tn__call *c) {
    const tn__onnx_step *s = c->step;
    const tn__onnx_graph *body =
        body_of(c, !is_true(c->model, s->input_count ? s->inputs[0] : NULL), 0, s->output_count);
    if (body && !tn__op_failed() && tn__onnx_run_graph(c->model, body))
        copy_all(c->model, s->output_count, s->outputs, body->outputs);
    return TN_NONE;
}

/* What Loop and Scan share. The step's first outputs hold the state between iterations, and each later one stacks what
 * the body gave for it. */
typedef struct loop {
    const tn__call *call;
    const tn__onnx_graph *body;
    size_t first_input, first_output; /* of the state, among the body's */
    size_t carried, stacked, iterations;
    tn_tensor *gathered; /* [iterations][stacked] */
    size_t capacity;
} loop;

static bool begin(loop *l, size_t first_state, size_t other_inputs) {
    const tn__onnx_step *s = l->call->step;
    if (s->output_count < l->carried)
        return tn__refuse(TN_ERR_FORMAT, "it has fewer outputs than states");
    l->stacked = s->output_count - l->carried;
    l->body = body_of(l->call, 0, l->carried + other_inputs, l->first_output + s->output_count);
    copy_all(l->call->model, l->carried, s->outputs, s->inputs + first_state);
    return l->body && !tn__op_failed();
}

static bool iterate(loop *l) {
    tn_onnx *model = l->call->model;
    tn__onnx_value *const *state = l->call->step->outputs, *const *results = l->body->outputs + l->first_output;
    copy_all(model, l->carried, l->body->inputs + l->first_input, state);
    if (tn__op_failed() || !tn__onnx_run_graph(model, l->body) ||
        !tn__passes(tn__reserve(&l->gathered, &l->capacity, (l->iterations + 1) * l->stacked, sizeof *l->gathered)))
        return false;
    copy_all(model, l->carried, state, results);
    for (size_t i = 0; i < l->stacked; i++)
        l->gathered[l->iterations * l->stacked + i] =
            tn_to(tn__onnx_placed(model, results[l->carried + i]), model->device);
    l->iterations++;
    return true;
}

/* What a stacked output is after no iteration, as far as the body declares it. */
static tn_tensor empty_stack(const loop *l, size_t index) {
    tn_onnx_info info;
    tn_shape shape = TN_SHAPE(0);
    tn__onnx_describe(l->body->proto->output[l->first_output + l->carried + index], &info);
    for (int d = 0; d < info.shape.rank; d++)
        tn__append_axis(&shape, tn__max(info.shape.size[d], 0));
    return tn__onnx_narrowed(l->call->model, tn_zeros(l->call->device, info.type, shape));
}

static int64_t entry(const tn__call *c, const char *name, size_t index) {
    tn__integers list = tn__op_integers(c, name, TN__NO_INPUT);
    return index < list.count ? list.at[index] : 0;
}

static tn_tensor finish(loop *l) {
    const tn__call *c = l->call;
    tn_tensor *parts = tn__allocate(l->iterations, sizeof *parts);
    tn__passes(parts ? TN_OK : tn__out_of_memory());
    for (size_t i = 0; parts && i < l->stacked && !tn__op_failed(); i++) {
        bool reverse = entry(c, "scan_output_directions", i);
        for (size_t k = 0; k < l->iterations; k++)
            parts[reverse ? l->iterations - 1 - k : k] = l->gathered[k * l->stacked + i];
        tn_tensor all = l->iterations ? tn_stack(l->iterations, parts, 0) : empty_stack(l, i);
        all = tn_moveaxis(all, 0, tn__op_axis_among(entry(c, "scan_output_axes", i), tn_shape_of(all).rank));
        tn__onnx_set(c->model, c->step->outputs[l->carried + i], all, false);
    }
    tn__free(parts);
    tn__free(l->gathered);
    return TN_NONE;
}

static void set_known(tn_onnx *model, tn__onnx_value *value, tn_dtype type, int64_t number) {
    tn_tensor t = tn_full(model->host, type, TN_SCALAR, (double)number);
    tn__onnx_set(model, value, t, true);
    tn_free(t);
}

static tn_tensor counted_loop(const tn__call *c) {
    enum { COUNT, CONDITION, STATE };
    bool conditional = tn__op_has_input(c, CONDITION);
    if (c->step->input_count < STATE || !(conditional || tn__op_has_input(c, COUNT)))
        return tn__fail(TN_ERR_FORMAT, "it has neither a count nor a condition, and would not end");
    loop l = {.call = c, .first_input = STATE, .first_output = 1, .carried = c->step->input_count - STATE};
    int64_t count = tn__op_one_integer(c, "", COUNT, INT64_MAX);
    bool goes_on = begin(&l, STATE, STATE) && (!conditional || is_true(c->model, c->step->inputs[CONDITION]));
    for (int64_t i = 0; goes_on && i < count; i++) {
        set_known(c->model, l.body->inputs[COUNT], TN_I64, i);
        set_known(c->model, l.body->inputs[CONDITION], TN_BOOL, true);
        goes_on = iterate(&l) && (!conditional || is_true(c->model, l.body->outputs[0]));
    }
    return finish(&l);
}

static tn_tensor scan(const tn__call *c) {
    size_t count = c->step->input_count;
    int64_t scanned = tn__op_integer(c, "num_scan_inputs", 0), length = 1;
    if (c->step->opset < 9)
        return tn__fail(TN_ERR_UNSUPPORTED, "it is supported from opset 9 on");
    if (scanned < 1 || (uint64_t)scanned > count)
        return tn__fail(TN_ERR_FORMAT, "it cannot scan %" PRId64 " of %zu inputs", scanned, count);
    loop l = {.call = c, .carried = count - (size_t)scanned};
    bool goes_on = begin(&l, 0, (size_t)scanned);
    for (int64_t t = 0; goes_on && t < length; t++) {
        for (size_t i = 0; i < (size_t)scanned; i++) {
            tn_tensor x = tn__op_input(c, l.carried + i);
            x = tn_moveaxis(x, tn__op_axis_among(entry(c, "scan_input_axes", i), tn_shape_of(x).rank), 0);
            length = i == 0 ? tn_size(x, 0) : length;
            if (tn_size(x, 0) != length)
                tn__fail(TN_ERR_SHAPE, "its inputs differ in length");
            else if (length > 0)
                tn__onnx_set(c->model, l.body->inputs[l.carried + i],
                             tn_slice(x, TN_INDEX(tn_at(entry(c, "scan_input_directions", i) ? -1 - t : t))), false);
        }
        goes_on = length > 0 && iterate(&l);
    }
    return finish(&l);
}

static const tn__operator operators[] = {
    {"If", "then_branch else_branch", branch, TN__CONTROLS, {0}},
    {"Loop", "body", counted_loop, TN__CONTROLS, {0}},
    {"Scan",
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
     scan,
     TN__CONTROLS,
     {0}},
};

const tn__operator_topic tn__control_operators = {"control flow", operators, TN__COUNT(operators)};
