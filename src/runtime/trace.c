#include "runtime/trace.h"

#include "base/memory.h"
#include "graph/walk.h"
#include "runtime/device.h"
#include <string.h>

typedef struct input_form {
    tn_dtype type;
    tn_shape shape;
} input_form;

/* Which composite a trace is of. All zero for a function that has a list of its own. */
typedef struct origin {
    tn__composite *composite;
    double settings[TN__SETTINGS];
    bool has_history;
} origin;

/* A constant or a stored node is shared, and the others are copied. A blank stands for one of the call's inputs. */
typedef struct mark {
    tn__node *node;
    enum { COPIED, SHARED, BLANK } use;
    uint32_t inputs[TN__MAX_DIRECT]; /* earlier marks; of a blank, the number of its input */
    tn__node *copy;                  /* during a call */
} mark;

typedef struct tn__trace {
    tn__dependent dependent;
    tn_device *device; /* NULL once it has closed */
    tn_precision precision;
    origin origin;
    bool is_repeatable;
    size_t input_count, output_count, mark_count;
    mark *marks;       /* NULL until it is recorded */
    uint32_t *outputs; /* marks */
    input_form inputs[];
} trace;

typedef struct request {
    tn_device *device;
    size_t n, count;
    const tn_tensor *inputs;
    tn_tensor *outputs;
    tn__graph_builder *build;
    void *user;
    origin origin;
} request;

static void let_go(tn__dependent *dependent) {
    trace *t = (trace *)dependent;
    while (t->mark_count)
        tn__node_release(t->marks[--t->mark_count].node);
    t->device = NULL;
}

static void free_trace(trace *t) {
    if (!t)
        return;
    if (t->device)
        tn__device_remove_dependent(t->device, &t->dependent);
    let_go(&t->dependent);
    tn__free(t->marks);
    tn__free(t->outputs);
    tn__free(t);
}

void tn__traces_free(tn__traces *traces) {
    tn__lock();
    for (size_t i = 0; i < TN__MOST_TRACES; i++)
        free_trace(traces->kept[i]);
    *traces = (tn__traces){0};
    tn__unlock();
}

static bool fits(const trace *t, const request *r) {
    bool same = t && t->device == r->device && t->precision == r->device->precision && t->input_count == r->n &&
                t->output_count == r->count && t->origin.composite == r->origin.composite &&
                t->origin.has_history == r->origin.has_history;
    for (size_t i = 0; same && i < TN__SETTINGS; i++)
        same = t->origin.settings[i] == r->origin.settings[i];
    for (size_t i = 0; same && i < r->n; i++) {
        const tn__node *node = tn__handle_node(r->inputs[i]);
        same = node->type == t->inputs[i].type && tn__shape_equal(&node->shape, &t->inputs[i].shape);
    }
    return same;
}

static trace *new_trace(const request *r) {
    trace *t = tn__allocate_zeroed(1, sizeof *t + r->n * sizeof *t->inputs);
    if (!t) {
        tn__failed(tn__out_of_memory());
        return NULL;
    }
    *t = (trace){{let_go, NULL}, r->device,           r->device->precision,
                 r->origin,      .input_count = r->n, .output_count = r->count};
    for (size_t i = 0; i < r->n; i++)
        t->inputs[i] = (input_form){tn__handle_node(r->inputs[i])->type, tn__handle_node(r->inputs[i])->shape};
    tn__device_add_dependent(r->device, &t->dependent);
    return t;
}

/* The trace for the request, which comes to the front. It may be a new one, or NULL if the request can have none. */
static trace *trace_for(tn__traces *traces, const request *r, bool *is_new) {
    for (size_t i = 0; i < r->n; i++) {
        const tn__node *node = tn__node_of(r->inputs[i]);
        if (!node || node->device != r->device || node->count == 0 || node->primitive == TN__NODE_PAIR)
            return NULL;
    }
    size_t at = 0;
    while (at + 1 < TN__MOST_TRACES && !fits(traces->kept[at], r))
        at++;
    trace *t = traces->kept[at];
    if ((*is_new = !fits(t, r))) {
        free_trace(t);
        t = new_trace(r);
    }
    memmove(traces->kept + 1, traces->kept, at * sizeof(trace *));
    return traces->kept[0] = t;
}

/* A tensor that has no value, behind a node that no operation looks through. */
static tn_tensor blank_like(tn_device *device, const input_form *form) {
    tn__node *nothing = tn__node_new(TN__NODE_UNINITIALISED, device, form->type, &form->shape, 0, NULL);
    tn__node *blank = nothing ? tn__node_new(TN__NODE_DETACH, device, form->type, &form->shape, 1, &nothing) : NULL;
    tn__node_release(nothing);
    return tn__publish_new(blank);
}

/* A composite's constants are copied too, so that a model has the same plan before and after it is recorded. */
static void mark_nodes(trace *t, const tn__walk *walk) {
    for (; t->mark_count < walk->count; t->mark_count++) {
        tn__node *node = walk->nodes[t->mark_count];
        mark *m = &t->marks[t->mark_count];
        bool is_shared = tn__node_is_settled(node) || (node->primitive == TN__NODE_CONSTANT && !t->origin.composite);
        *m = (mark){.node = tn__node_retain(node), .use = is_shared ? SHARED : COPIED};
        tn__node *const *inputs;
        for (size_t i = 0, n = tn__edges_of(node, TN__MAKING, &inputs); i < n; i++)
            m->inputs[i] = inputs[i]->position;
    }
}

static bool is_copyable(const trace *t, const tn__node *node) {
    const tn__custom *custom = tn__node_waits(node) && node->primitive == TN__NODE_CUSTOM ? node->with.custom : NULL;
    return !custom || (t->origin.has_history && !custom->user && custom->input_count < TN__MAX_DIRECT);
}

/* Notes the graph from the blanks to the outputs. It gives up if a blank was computed or looked through, or a node
 * cannot be copied. */
static tn_status take_graph(trace *t, const tn_tensor *blanks, const tn_tensor *outputs, tn__walk *walk) {
    tn__node **roots = tn__allocate(t->output_count, sizeof(tn__node *));
    for (size_t i = 0; roots && i < t->output_count; i++)
        roots[i] = tn__handle_node(outputs[i]);
    tn_status status = roots ? tn__walk_from(walk, t->output_count, roots, TN__MAKING) : tn__out_of_memory();
    tn__free(roots);
    TN__TRY(status);
    for (size_t i = 0; i < t->input_count; i++) {
        const tn__node *blank = tn__handle_node(blanks[i]);
        t->is_repeatable &= blank->runs == 0 && blank->input_count == 1 && blank->inputs[0]->references == 1;
    }
    for (size_t i = 0; i < walk->count; i++)
        t->is_repeatable &= is_copyable(t, walk->nodes[i]);
    if (!t->is_repeatable)
        return TN_OK;
    if ((!t->outputs && !(t->outputs = tn__allocate(t->output_count, sizeof *t->outputs))) ||
        !(t->marks = tn__allocate(walk->count, sizeof *t->marks)))
        return tn__out_of_memory();
    mark_nodes(t, walk);
    for (size_t i = 0; i < t->input_count; i++) {
        const tn__node *blank = tn__handle_node(blanks[i]);
        if (tn__walk_has(walk, blank)) {
            t->marks[blank->position].use = BLANK;
            t->marks[blank->position].inputs[0] = (uint32_t)i;
        }
    }
    for (size_t i = 0; i < t->output_count; i++)
        t->outputs[i] = tn__handle_node(outputs[i])->position;
    return TN_OK;
}

static void record(trace *t, const request *r) {
    tn_tensor *blanks = tn__allocate(r->n, sizeof *blanks);
    if (!blanks) {
        tn__failed(tn__out_of_memory());
        return;
    }
    tn__lock();
    for (size_t i = 0; i < r->n; i++)
        blanks[i] = blank_like(r->device, &t->inputs[i]);
    tn__unlock();
    t->is_repeatable = tn__frame_status() == TN_OK && r->build(r->n, blanks, r->count, r->outputs, r->user);
    tn__lock();
    tn__walk walk = {0};
    tn_status status =
        t->is_repeatable && t->device && tn__frame_status() == TN_OK ? take_graph(t, blanks, r->outputs, &walk) : TN_OK;
    if (status != TN_OK)
        tn__failed(status);
    tn__unlock();
    tn__walk_free(&walk);
    tn__free(blanks);
}

static tn__node *copy_of(const trace *t, const mark *m) {
    size_t history = m->node->primitive == TN__NODE_CUSTOM ? m->node->with.custom->input_count : 0;
    tn__node *inputs[TN__MAX_DIRECT];
    for (size_t i = 0; i < m->node->input_count; i++)
        inputs[i] = t->marks[m->inputs[history + i]].copy;
    tn__node *copy = tn__node_like(m->node, inputs);
    if (!copy)
        return NULL;
    copy->is_part = m->node->is_part;
    copy->has_history &= t->origin.has_history;
    for (size_t i = 0; i < history; i++)
        tn__node_add_history(copy, t->marks[m->inputs[i]].copy);
    return copy;
}

static void apply(trace *t, const request *r) {
    size_t done = 0;
    for (; done < t->mark_count; done++) {
        mark *m = &t->marks[done];
        m->copy = m->use == COPIED   ? copy_of(t, m)
                  : m->use == SHARED ? m->node
                                     : tn__tensor_node_of(r->inputs[m->inputs[0]]);
        if (!m->copy)
            break;
    }
    for (size_t i = 0; i < r->count; i++)
        r->outputs[i] = tn__publish(done == t->mark_count ? tn__node_retain(t->marks[t->outputs[i]].copy) : NULL);
    for (size_t i = 0; i < done; i++) {
        if (t->marks[i].use == COPIED && !t->origin.has_history && t->marks[i].copy->depth >= TN__DEEPEST_WORK)
            tn__request_reclaim();
        if (t->marks[i].use == COPIED)
            tn__node_release(t->marks[i].copy);
    }
}

static void serve(tn__traces *traces, const request *r) {
    tn__backend *backend;
    bool is_new = false;
    tn__lock();
    bool may_copy = tn__keeps_history() == r->origin.has_history && tn__device_backend(r->device, &backend) == TN_OK;
    trace *t = may_copy ? trace_for(traces, r, &is_new) : NULL;
    tn__unlock();
    if (t && t->is_repeatable && !t->marks)
        record(t, r);
    tn__lock();
    bool is_recorded = t && t->device && t->marks;
    if (is_recorded)
        apply(t, r);
    tn__unlock();
    bool is_repeatable =
        !is_recorded && tn__frame_status() == TN_OK && r->build(r->n, r->inputs, r->count, r->outputs, r->user);
    if (t && is_new)
        t->is_repeatable = is_repeatable && tn__frame_status() == TN_OK;
}

void tn__build_traced(tn__traces *traces, tn_device *device, size_t n, const tn_tensor *inputs, size_t count,
                      tn_tensor *outputs, tn__graph_builder *build, void *user) {
    serve(traces, &(request){device, n, count, inputs, outputs, build, .user = user});
}

static bool build_composite(size_t n, const tn_tensor *inputs, size_t count, tn_tensor *outputs, void *user) {
    const origin *o = user;
    (void)count;
    outputs[0] = o->composite(n, inputs, o->settings);
    return true;
}

tn_tensor tn__traced(tn__composite *composite, size_t n, const tn_tensor *inputs, const double settings[TN__SETTINGS]) {
    tn_tensor output = TN_NONE;
    request r = {tn_device_of(inputs[0]),
                 n,
                 1,
                 inputs,
                 &output,
                 build_composite,
                 &r.origin,
                 {composite, .has_history = tn__keeps_history()}};
    memcpy(r.origin.settings, settings, sizeof r.origin.settings);
    serve(&r.device->traces, &r);
    return output;
}
