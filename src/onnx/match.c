#include "onnx/match.h"

#include <math.h>
#include <string.h>

typedef tn__onnx_value value;
typedef tn__onnx_step step;

step *tn__made_by(const tn__matcher *m, const value *v, const char *name, size_t count) {
    step *s = v && v->graph == m->last->graph ? v->producer : NULL;
    bool found = s && strcmp(s->op->name, name) == 0 && s->input_count >= count && s->outputs[0] == v;
    for (size_t i = 0; found && i < count; i++)
        found = s->inputs[i] != NULL;
    return found ? s : NULL;
}

double tn__constant_number(const tn__matcher *m, value *v) {
    bool is_scalar = v->stamp && tn_shape_of(v->tensor).rank == 0 && tn__is_float(tn_dtype_of(v->tensor));
    const double *reals = is_scalar ? tn__onnx_reals(m->model, v) : NULL;
    return reals ? *reals : NAN;
}

value *tn__beside_constant(const tn__matcher *m, value *v, const char *name, double *constant) {
    const step *s = tn__made_by(m, v, name, 2);
    for (int i = 0; s && i < 2; i++)
        if (!isnan(*constant = tn__constant_number(m, s->inputs[i])))
            return s->inputs[1 - i];
    return NULL;
}

value *tn__beside_factor(const tn__matcher *m, value *v, double *factor) {
    double constant;
    const step *division = tn__made_by(m, v, "Div", 2);
    if (division && !isnan(constant = tn__constant_number(m, division->inputs[1]))) {
        *factor /= constant;
        return division->inputs[0];
    }
    value *rest = tn__beside_constant(m, v, "Mul", &constant);
    *factor *= rest ? constant : 1;
    return rest ? rest : v;
}

void tn__replace_step(const tn__matcher *m, const tn__operator *op, size_t count, value *const *inputs) {
    value **own = tn__onnx_allocate(m->model, count, sizeof *own);
    if (!own)
        return;
    m->last->op = op;
    m->last->inputs = memcpy(own, inputs, count * sizeof *own);
    m->last->input_count = m->last->read_count = count;
    m->last->attribute_count = 0;
}

value *tn__add_value(const tn__matcher *m) {
    value *made = tn__onnx_allocate(m->model, 1, sizeof *made);
    if (made) {
        *made = (value){.name = m->last->name, .graph = m->last->graph, .next = m->model->values};
        m->model->values = made;
    }
    return made;
}

value *tn__add_step(const tn__matcher *m, const tn__operator *op, size_t count, value *const *inputs) {
    struct {
        step step;
        value *output;
        tn_tensor results[1 + TN__MOST_RESULTS];
    } *made = tn__onnx_allocate(m->model, 1, sizeof *made);
    if (!made || !(made->output = tn__add_value(m)))
        return NULL;
    made->step = (step){.op = op,
                        .name = m->last->name,
                        .opset = m->last->opset,
                        .graph = m->last->graph,
                        .output_count = 1,
                        .outputs = &made->output,
                        .results = made->results};
    made->output->producer = &made->step;
    tn__replace_step(&(tn__matcher){m->model, &made->step}, op, count, inputs);
    return made->output;
}
