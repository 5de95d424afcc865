/* The order of steps is that of a depth-first walk from the outputs, which also finds cycles. It does not recurse,
 * but for bodies. */
#include "onnx/model.h"

typedef struct walk {
    tn_onnx *model;
    tn__onnx_graph *graph;
    uint64_t number;
    tn__onnx_step **end; /* of the list so far */
} walk;

/* The step of this graph that makes a value, unless it has been listed. */
static tn__onnx_step *needed_for(const walk *w, const tn__onnx_value *value) {
    tn__onnx_step *step = value && value->graph == w->graph ? value->producer : NULL;
    return step && step->walk.left != w->number ? step : NULL;
}

static bool list(walk *w, tn__onnx_step *step) {
    step->walk.left = w->number;
    step->next = NULL;
    *w->end = step, w->end = &step->next;
    for (size_t i = 0; i < TN__COUNT(step->bodies); i++)
        if (step->bodies[i] && !tn__onnx_order(w->model, step->bodies[i]))
            return false;
    return true;
}

static bool walk_from(walk *w, const tn__onnx_value *output) {
    tn__onnx_step *at = NULL, *next = needed_for(w, output);
    while (next || at) {
        if (next && next->walk.entered == w->number)
            return tn__refuse(TN_ERR_FORMAT, "the graph has a cycle through the node \"%s\"", next->name);
        if (next) {
            next->walk.entered = w->number, next->walk.from = at, next->walk.cursor = 0;
            at = next, next = NULL;
        } else if (at->walk.cursor < at->read_count) {
            next = needed_for(w, at->inputs[at->walk.cursor++]);
        } else {
            if (!list(w, at))
                return false;
            at = at->walk.from;
        }
    }
    return true;
}

bool tn__onnx_order(tn_onnx *model, tn__onnx_graph *graph) {
    walk w = {model, graph, ++model->clock, &graph->first};
    graph->first = NULL;
    for (size_t i = 0; i < graph->output_count; i++)
        if (!walk_from(&w, graph->outputs[i]))
            return false;
    return true;
}

static void note_reader(const tn__onnx_graph *graph, size_t count, tn__onnx_value *const *values, tn__onnx_step *step) {
    for (size_t i = 0; i < count; i++)
        if (values[i] && values[i]->graph == graph)
            values[i]->last_reader = step;
}

static void list_releases(size_t count, tn__onnx_value *const *values, tn__onnx_step *step) {
    for (size_t i = 0; i < count; i++) {
        if (values[i] && values[i]->last_reader == step) {
            values[i]->last_reader = NULL;
            values[i]->next_released = step->released, step->released = values[i];
        }
    }
}

void tn__onnx_plan_releases(tn__onnx_graph *graph) {
    for (tn__onnx_step *step = graph->first; step; step = step->next) {
        note_reader(graph, step->read_count, step->inputs, step);
        note_reader(graph, step->output_count, step->outputs, step);
    }
    note_reader(graph, graph->output_count, graph->outputs, NULL);
    for (tn__onnx_step *step = graph->first; step; step = step->next) {
        list_releases(step->read_count, step->inputs, step);
        list_releases(step->output_count, step->outputs, step);
        for (size_t i = 0; i < TN__COUNT(step->bodies); i++)
            if (step->bodies[i])
                tn__onnx_plan_releases(step->bodies[i]);
    }
}
