/* The stored values that the steps read: loading them, and handing the weights among them to a set of parameters. */
#include "onnx/operator.h"

#include "nn/parameters.h"

enum { MOST_ON_HOST = 64 }; /* elements */

typedef struct visitor {
    tn_onnx *model;
    const char *folder;
    tn_parameters *parameters;
    /* `traits` are those of the reader, and none for an output of a graph. */
    bool (*visit)(const struct visitor *v, tn__onnx_value *value, unsigned traits, size_t position);
} visitor;

static bool visit_stored(const visitor *v, const tn__onnx_graph *graph) {
    for (const tn__onnx_step *step = graph->first; step; step = step->next) {
        if (step->op->traits & TN__QUANTISES && v->model->float_type != TN_F32)
            return tn__refuse(TN_ERR_UNSUPPORTED, "a quantised model cannot run in %s: see the node \"%s\"",
                              tn_dtype_name(v->model->float_type), step->name);
        for (size_t i = 0; i < step->input_count; i++)
            if (step->inputs[i] && step->inputs[i]->stored && !v->visit(v, step->inputs[i], step->op->traits, i))
                return false;
        for (size_t i = 0; i < TN__COUNT(step->bodies); i++)
            if (step->bodies[i] && !visit_stored(v, step->bodies[i]))
                return false;
    }
    for (size_t i = 0; i < graph->output_count; i++)
        if (graph->outputs[i]->stored && !v->visit(v, graph->outputs[i], 0, 0))
            return false;
    return true;
}

static void load_value(tn_onnx *model, tn__onnx_value *value, const char *folder) {
    tn__tensor_proto *stored = value->stored;
    tn__tensor_info info;
    if (!tn__onnx_describe_stored(stored, &info))
        return;
    bool small = info.count <= MOST_ON_HOST;
    tn_tensor t = tn__onnx_load(small ? model->host : model->device, stored, folder);
    if (!small && tn__frame_status() == TN_OK)
        t = tn__onnx_stored(tn__onnx_narrowed_constant(model, t));
    tn__onnx_set(model, value, t, true);
    if (value->graph == model->graph && value->is_initializer) { /* which no other value shares */
        tn__free(stored->raw_data.data);
        stored->raw_data = (ProtobufCBinaryData){0};
    }
}

static bool load(const visitor *v, tn__onnx_value *value, unsigned traits, size_t position) {
    (void)position;
    tn__enter(__func__);
    int32_t type = value->stored->data_type;
    if ((type == TN__ONNX_UINT4 || type == TN__ONNX_INT4) && !(traits & TN__QUANTISES))
        tn__fail(TN_ERR_UNSUPPORTED, "only the quantised operators take integers of 4 bits");
    else if (!value->stamp)
        load_value(v->model, value, v->folder);
    return tn__onnx_leave("the constant", value->name);
}

bool tn__onnx_load_constants(tn_onnx *model, const char *folder) {
    return visit_stored(&(visitor){.model = model, .folder = folder, .visit = load}, model->graph);
}

static bool note_need(const visitor *v, tn__onnx_value *value, unsigned traits, size_t position) {
    (void)traits, (void)position;
    value->needed = v->model->clock;
    return true;
}

void tn__onnx_drop_constants(tn_onnx *model) {
    model->clock++;
    visit_stored(&(visitor){.model = model, .visit = note_need}, model->graph);
    for (tn__onnx_value *value = model->values; value; value = value->next)
        if (value->stored && value->needed != model->clock)
            tn__onnx_clear(value);
}

/* A weight is an initializer of floats that is no scalar, and has a gradient where it is read. */
static bool join(const visitor *v, tn__onnx_value *value, unsigned traits, size_t position) {
    size_t weights = traits & TN__HAS_SETTINGS ? 1 : traits & TN__HAS_STATISTICS ? 3 : SIZE_MAX;
    if (value->is_parameter || !value->is_initializer || position >= weights ||
        traits & (TN__QUANTISES | TN__OF_SHAPE) || !tn__is_float(tn_dtype_of(value->tensor)) ||
        tn_shape_of(value->tensor).rank == 0)
        return true;
    tn_tensor handle = tn_parameters_add(v->parameters, value->name, tn__onnx_placed(v->model, value));
    tn__onnx_clear(value);
    value->tensor = handle, value->is_parameter = true;
    return tn__frame_status() == TN_OK;
}

bool tn__onnx_join(tn_onnx *model, tn_parameters *parameters) {
    size_t before = tn_parameters_count(parameters);
    if (visit_stored(&(visitor){.model = model, .parameters = parameters, .visit = join}, model->graph))
        return true;
    tn__parameters_cut(parameters, before);
    return false;
}
