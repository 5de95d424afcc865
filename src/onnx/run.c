/* A run: the inputs are checked, and each step builds its part of a lazy graph. */
#include "onnx/operator.h"

#include "base/text.h"
#include <string.h>

bool tn__onnx_leave(const char *kind, const char *name) {
    tn_status status = tn__frame_status();
    if (status != TN_OK) {
        tn__frame_clear();
        tn__set_cause("%s \"%s\": %s", kind, name, tn__cause());
    }
    return tn__leave_status(status) == TN_OK;
}

/* What a step's inputs have in common. */
typedef struct common {
    bool known, on_host, unchanged;
} common;

static common survey(tn__onnx_step *step) {
    common all = {true, true, step->stamp != 0};
    if (step->op->traits & TN__OF_SHAPE && step->input_count && step->inputs[0]) {
        tn_shape shape = tn_shape_of(step->inputs[0]->tensor);
        all.unchanged &= tn__shape_equal(&shape, &step->shape);
        step->shape = shape;
        return all;
    }
    all.known = !(step->op->traits & (TN__RANDOM | TN__CONTROLS));
    for (size_t i = 0; all.known && i < step->input_count; i++) {
        const tn__onnx_value *value = step->inputs[i];
        if (value) {
            all.known = value->stamp != 0;
            all.on_host &= value->on_host;
            all.unchanged &= value->stamp < step->stamp;
        }
    }
    return all.known ? all : (common){false, false, false};
}

static void take_results(const tn__call *call, bool known) {
    tn_onnx *model = call->model;
    const tn__onnx_step *step = call->step;
    bool narrows = call->device != model->host && !(step->op->traits & TN__KEEPS_F32);
    for (size_t i = 0; i < step->output_count && tn__frame_status() == TN_OK; i++) {
        tn_tensor t = step->results[i];
        if (!tn__is_none(t))
            tn__onnx_set(model, step->outputs[i], narrows ? tn__onnx_narrowed(model, t) : t, known);
        else if (*step->outputs[i]->name)
            tn__fail(TN_ERR_UNSUPPORTED, "it does not give an output number %zu", i);
    }
}

static bool run_step(tn_onnx *model, tn__onnx_step *step) {
    common all = survey(step);
    if (all.unchanged)
        return true;
    tn__enter(__func__);
    tn__call call = {model, step, all.on_host ? model->host : model->device, step->results};
    memset(step->results, 0, (step->output_count + TN__MOST_RESULTS) * sizeof *step->results);
    if (step->op->traits & TN__EVALUATES && !all.known)
        tn__onnx_settle(model);
    step->results[0] = step->op->run(&call);
    if (!(step->op->traits & TN__CONTROLS))
        take_results(&call, all.known);
    bool done = tn__onnx_leave(step->op->name, step->name);
    step->stamp = done && all.known ? ++model->clock : 0;
    return done;
}

bool tn__onnx_run_graph(tn_onnx *model, const tn__onnx_graph *graph) {
    for (tn__onnx_step *step = graph->first; step; step = step->next) {
        if (!run_step(model, step))
            return false;
        for (tn__onnx_value *value = step->released; value; value = value->next_released)
            if (!value->stamp)
                tn__onnx_clear(value);
    }
    return true;
}

static bool fits(const tn_onnx *model, const tn_onnx_info *declared, const tn__tensor_info *given) {
    if (declared->has_type && given->type != declared->type &&
        !(declared->type == TN_F32 && given->type == model->float_type))
        return tn__refuse(TN_ERR_TYPE, "the input \"%s\" must hold %s, but is %s", declared->name,
                          tn_dtype_name(declared->type), tn__tensor_label(given).text);
    bool same = given->shape.rank == declared->shape.rank;
    for (int d = 0; same && d < given->shape.rank; d++)
        same = declared->shape.size[d] < 0 || declared->shape.size[d] == given->shape.size[d];
    return same || !declared->has_shape ||
           tn__refuse(TN_ERR_SHAPE, "the input \"%s\" must have shape %s, but is %s", declared->name,
                      tn__shape_label(&declared->shape).text, tn__tensor_label(given).text);
}

static bool take_input(tn_onnx *model, size_t index, tn_tensor t, tn_tensor *ordered) {
    const tn__onnx_value *value = model->graph->inputs[index];
    tn__tensor_info given;
    tn_onnx_info declared;
    if (!tn__is_none(ordered[index]))
        return tn__refuse(TN_ERR_ARGUMENT, "the input \"%s\" is given twice", value->name);
    if (!tn__inspect_tensor(t, &given) || !tn__onnx_describe(model->graph->declared_inputs[index], &declared) ||
        !fits(model, &declared, &given))
        return false;
    if (given.device != model->device)
        return tn__refuse(TN_ERR_DEVICE, "the input \"%s\" is not on the model's device", value->name);
    ordered[index] = t;
    return true;
}

static bool refuse_name(const tn__onnx_graph *graph, const char *name) {
    tn__text names = {0};
    tn__text_put(&names, graph->input_count ? "" : "none");
    for (size_t i = 0; i < graph->input_count; i++)
        tn__text_format(&names, "%s\"%s\"", i ? ", " : "", graph->inputs[i]->name);
    if (tn__passes(tn__text_check(&names)))
        tn__fail(TN_ERR_ARGUMENT, "the model has no input \"%s\"; it has %s", name, names.data);
    tn__text_free(&names);
    return false;
}

/* Puts the inputs in the model's order. */
static bool take_inputs(tn_onnx *model, const char *const *names, size_t n, const tn_tensor *tensors,
                        tn_tensor *ordered) {
    const tn__onnx_graph *graph = model->graph;
    if (!names && n > graph->input_count)
        return tn__refuse(TN_ERR_ARGUMENT, "%zu inputs are given, but the model has %zu", n, graph->input_count);
    for (size_t i = 0; i < n; i++) {
        size_t index = names ? 0 : i;
        while (names && index < graph->input_count && strcmp(graph->inputs[index]->name, tn__or_empty(names[i])) != 0)
            index++;
        if (names && index == graph->input_count)
            return refuse_name(graph, tn__or_empty(names[i]));
        if (!take_input(model, index, tensors[i], ordered))
            return false;
    }
    for (size_t i = 0; i < graph->input_count; i++)
        if (tn__is_none(ordered[i]))
            return tn__refuse(TN_ERR_ARGUMENT, "the input \"%s\" is missing", graph->inputs[i]->name);
    return true;
}

/* A handle of the frame's, in the type that the model declares. */
static tn_tensor output_at(tn_onnx *model, size_t index) {
    tn_onnx_info declared;
    tn_tensor t = tn_to(tn__onnx_placed(model, model->graph->outputs[index]), model->device);
    tn__onnx_describe(model->graph->proto->output[index], &declared);
    return declared.type == TN_F32 && tn_dtype_of(t) == model->float_type ? tn__as(t, TN_F32) : t;
}

static bool build(size_t n, const tn_tensor *inputs, size_t count, tn_tensor *outputs, void *user) {
    tn_onnx *model = user;
    uint64_t draws = model->rng.counter;
    model->has_read_input = false;
    for (size_t i = 0; i < n; i++)
        tn__onnx_set(model, model->graph->inputs[i], tn__onnx_narrowed(model, inputs[i]), false);
    if (tn__onnx_run_graph(model, model->graph))
        for (size_t i = 0; i < count; i++)
            outputs[i] = output_at(model, i);
    for (tn__onnx_value *value = model->values; value; value = value->next)
        if (!value->stamp)
            tn__onnx_clear(value);
    return !model->has_read_input && !model->is_trained && model->rng.counter == draws;
}

static void run(tn_onnx *model, const char *const *names, size_t n, const tn_tensor *inputs, size_t count,
                tn_tensor *outputs) {
    size_t all = model->graph->input_count;
    tn_tensor *ordered = tn__allocate_zeroed(all, sizeof *ordered);
    if (tn__passes(ordered ? TN_OK : tn__out_of_memory()) && take_inputs(model, names, n, inputs, ordered))
        tn__build_traced(&model->traces, model->device, all, ordered, count, outputs, build, model);
    tn__free(ordered);
}

tn_status tn_onnx_run(tn_onnx *model, const char *const *names, size_t n, const tn_tensor *inputs, size_t count,
                      tn_tensor *outputs) {
    tn__enter(__func__);
    if (!model || (n && !inputs) || (count && !outputs))
        tn__fail(TN_ERR_ARGUMENT, "the model, the inputs or the outputs are NULL");
    else if (count > model->graph->output_count)
        tn__fail(TN_ERR_ARGUMENT, "%zu outputs are asked for, but the model has %zu", count,
                 model->graph->output_count);
    else
        run(model, names, n, inputs, count, outputs);
    return tn__leave_many(TN_OK, outputs ? count : 0, outputs);
}
