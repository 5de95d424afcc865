/* From the parsed file to steps and values. A call of a local function is replaced by the function's nodes. */
#include "onnx/operator.h"

#include "base/text.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef TnOnnx__FunctionProto function_proto;
typedef TnOnnx__NodeProto node_proto;

enum { DEEPEST = 32, MOST_LACKS = 48, NODES_NAMED = 3 };

/* A hash table that is made with room for all its names. */
typedef struct entry {
    const char *name;
    void *meaning;
} entry;

typedef struct table {
    entry *entries;
    size_t mask;
} table;

/* An operator, or an attribute of one, that Tenon lacks; and the nodes that need it. */
typedef struct lack {
    const char *domain, *op_type, *attribute, *nodes[NODES_NAMED];
    size_t count;
} lack;

typedef struct linker {
    tn_onnx *model;
    table functions;
    lack lacks[MOST_LACKS];
    size_t lack_count;
} linker;

/* The names of a graph, or of one call of a function. */
typedef struct scope {
    linker *linker;
    const struct scope *outer; /* whose names it sees too */
    table names;
    tn__onnx_graph *graph;
    int64_t opset;
    int depth;
    const tn__onnx_step *call; /* with the attributes that those in a function refer to */
    const function_proto *function;
    struct capture **captures; /* of the step that owns the graph */
} scope;

typedef struct capture {
    tn__onnx_value *value;
    struct capture *next;
} capture;

static bool make_table(tn_onnx *model, table *t, size_t count) {
    for (t->mask = 1; t->mask < 2 * count;)
        t->mask = 2 * t->mask + 1;
    return (t->entries = tn__onnx_allocate(model, t->mask + 1, sizeof *t->entries)) != NULL;
}

/* The entry of a name, or the empty one where it belongs. */
static entry *entry_of(const table *t, const char *name) {
    size_t at = tn__hash(name, strlen(name), 0) & t->mask;
    while (t->entries[at].name && strcmp(t->entries[at].name, name) != 0)
        at = (at + 1) & t->mask;
    return &t->entries[at];
}

static bool enter_name(const table *t, const char *name, void *meaning) {
    entry *place = entry_of(t, name);
    if (place->name)
        return tn__refuse(TN_ERR_FORMAT, "\"%s\" is defined twice", name);
    *place = (entry){name, meaning};
    return true;
}

/* A new value of the scope. One without a name is an output that nothing reads. */
static tn__onnx_value *define(const scope *s, const char *name) {
    tn_onnx *model = s->linker->model;
    tn__onnx_value *value = tn__onnx_allocate(model, 1, sizeof *value);
    if (!value)
        return NULL;
    *value = (tn__onnx_value){.name = tn__or_empty(name), .graph = s->graph, .next = model->values};
    model->values = value;
    return !*value->name || enter_name(&s->names, name, value) ? value : NULL;
}

/* The value of a name, which is NULL for an absent input. One from a graph further out counts as read by the step of
 * that graph which holds this one. */
static bool resolve(const scope *s, const char *name, tn__onnx_value **value) {
    *value = NULL;
    if (!*name)
        return true;
    const scope *inner = NULL;
    for (; s && !entry_of(&s->names, name)->name; s = s->outer)
        inner = s;
    if (!s)
        return tn__refuse(TN_ERR_FORMAT, "\"%s\" is read, but never defined", name);
    *value = entry_of(&s->names, name)->meaning;
    if (!inner || !*value)
        return true;
    capture *read = tn__onnx_allocate(s->linker->model, 1, sizeof *read);
    if (read) {
        *read = (capture){*value, *inner->captures};
        *inner->captures = read;
    }
    return read != NULL;
}

static bool is_standard(const char *domain) { return !domain || !*domain || strcmp(domain, "ai.onnx") == 0; }

static int64_t opset_in(size_t count, TnOnnx__OperatorSetIdProto *const *imports, int64_t otherwise) {
    for (size_t i = 0; i < count; i++)
        if (is_standard(imports[i]->domain))
            return imports[i]->version;
    return otherwise;
}

static const char *name_of(const node_proto *node) {
    return node->name && *node->name ? node->name : node->n_output ? node->output[0] : "";
}

static void note_lack(linker *l, const node_proto *node, const char *attribute) {
    lack wanted = {is_standard(node->domain) ? "" : node->domain, tn__or_empty(node->op_type), attribute, {0}, 0};
    lack *at = l->lacks;
    while (at < l->lacks + l->lack_count &&
           (strcmp(at->op_type, wanted.op_type) != 0 || strcmp(at->domain, wanted.domain) != 0 ||
            strcmp(at->attribute, attribute) != 0))
        at++;
    if (at == l->lacks + MOST_LACKS)
        return;
    if (at == l->lacks + l->lack_count)
        l->lacks[l->lack_count++] = wanted;
    if (at->count < NODES_NAMED)
        at->nodes[at->count] = name_of(node);
    at->count++;
}

static bool report_lacks(const linker *l) {
    tn__text text = {0};
    size_t named = l->lack_count > MOST_LACKS / 4 ? 1 : NODES_NAMED; /* so that all fit a message */
    for (const lack *at = l->lacks; at < l->lacks + l->lack_count; at++) {
        tn__text_format(&text, "%s%s%s%s%s%s at ", at == l->lacks ? "" : "; ", at->domain, *at->domain ? "." : "",
                        at->op_type, *at->attribute ? " with the attribute " : "", at->attribute);
        for (size_t i = 0; i < tn__min_size(at->count, named); i++)
            tn__text_format(&text, "%s\"%s\"", i ? ", " : "", at->nodes[i]);
        if (at->count > named)
            tn__text_format(&text, " and %zu more", at->count - named);
    }
    if (l->lack_count && tn__passes(tn__text_check(&text)))
        tn__fail(TN_ERR_UNSUPPORTED, "unsupported operators: %s%s", text.data,
                 l->lack_count == MOST_LACKS ? "; ..." : "");
    tn__text_free(&text);
    return l->lack_count == 0;
}

/* Gives a step the node's attributes. In a function, one may stand for an attribute of the call, or for none. */
static bool take_attributes(const scope *s, const node_proto *node, tn__onnx_step *step) {
    tn_onnx *model = s->linker->model;
    if (!(step->attributes = tn__onnx_allocate(model, node->n_attribute, sizeof *step->attributes)))
        return false;
    for (size_t i = 0; i < node->n_attribute; i++) {
        tn__attribute_proto *own = node->attribute[i], *taken = own;
        if (s->call && own->ref_attr_name && *own->ref_attr_name) {
            const tn__attribute_proto *given =
                tn__attribute_among(s->call->attribute_count, s->call->attributes, own->ref_attr_name);
            if (!given)
                given = tn__attribute_among(s->function->n_attribute_proto, s->function->attribute_proto,
                                            own->ref_attr_name);
            if (!given)
                continue;
            if (given->g)
                return tn__refuse(TN_ERR_UNSUPPORTED, "the node \"%s\" takes a graph from its function's caller",
                                  step->name);
            if (!(taken = tn__onnx_allocate(model, 1, sizeof *taken)))
                return false;
            *taken = *given;
            taken->name = own->name;
        }
        step->attributes[step->attribute_count++] = taken;
    }
    return true;
}

static bool take_outputs(tn_onnx *model, tn__onnx_step *step) {
    for (size_t i = 0; i < step->output_count; i++)
        step->outputs[i]->producer = step;
    step->results = tn__onnx_allocate(model, step->output_count + TN__MOST_RESULTS, sizeof *step->results);
    return step->results != NULL;
}

/* A Constant is no step: its output is stored, like an initializer. */
static bool store_constant(tn_onnx *model, const tn__onnx_step *step) {
    if (step->attribute_count != 1 || step->output_count != 1)
        return tn__refuse(TN_ERR_FORMAT, "the Constant \"%s\" needs one value and one output", step->name);
    tn__attribute_proto *a = step->attributes[0];
    struct {
        tn__tensor_proto tensor;
        int64_t count;
    } *made = a->t ? NULL : tn__onnx_allocate(model, 1, sizeof *made);
    if (made) {
        bool is_real = strstr(a->name, "float"), is_list = a->name[strlen(a->name) - 1] == 's';
        size_t count = !is_list ? 1 : is_real ? a->n_floats : a->n_ints;
        made->count = (int64_t)count;
        made->tensor = (tn__tensor_proto){.n_dims = is_list,
                                          .dims = &made->count,
                                          .data_type = is_real ? TN_ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT
                                                               : TN_ONNX__TENSOR_PROTO__DATA_TYPE__INT64,
                                          .n_float_data = count,
                                          .float_data = is_list ? a->floats : &a->f,
                                          .n_int64_data = count,
                                          .int64_data = is_list ? a->ints : &a->i};
    }
    return (step->outputs[0]->stored = made ? &made->tensor : a->t) != NULL;
}

static bool link_nodes(const scope *s, size_t count, node_proto *const *nodes);
static tn__onnx_graph *link_graph(scope s, const tn__graph_proto *proto);

static bool begin_scope(scope *s, size_t names, size_t node_count, node_proto *const *nodes) {
    if (++s->depth > DEEPEST)
        return tn__refuse(TN_ERR_FORMAT,
                          "graphs and functions are nested more than %d deep, or a function calls itself", DEEPEST);
    if (s->opset > TN__NEWEST_OPSET)
        return tn__refuse(TN_ERR_UNSUPPORTED, "the model needs opset %" PRId64 ", and Tenon knows up to %d", s->opset,
                          TN__NEWEST_OPSET);
    for (size_t i = 0; i < node_count; i++)
        names += nodes[i]->n_output;
    return make_table(s->linker->model, &s->names, names);
}

static bool link_bodies(const scope *s, tn__onnx_step *step) {
    capture *captures = NULL;
    scope inner = *s;
    inner.outer = s, inner.captures = &captures;
    for (size_t i = 0; i < step->attribute_count; i++) {
        const tn__attribute_proto *a = step->attributes[i];
        if (a->g && !(step->bodies[strcmp(tn__or_empty(a->name), "else_branch") == 0] = link_graph(inner, a->g)))
            return false;
    }
    size_t count = step->input_count;
    for (const capture *read = captures; read; read = read->next)
        count++;
    tn__onnx_value **reads = captures ? tn__onnx_allocate(s->linker->model, count, sizeof *reads) : NULL;
    if (!reads)
        return !captures;
    step->inputs = memcpy(reads, step->inputs, step->input_count * sizeof *reads);
    for (; captures; captures = captures->next)
        reads[step->read_count++] = captures->value;
    return true;
}

/* Links a function's nodes into the caller's graph, with an Identity for each of the call's outputs. */
static bool link_call(const scope *s, const tn__onnx_step *call, const function_proto *f) {
    tn_onnx *model = s->linker->model;
    scope inner = {.linker = s->linker,
                   .graph = s->graph,
                   .opset = opset_in(f->n_opset_import, f->opset_import, s->opset),
                   .depth = s->depth,
                   .call = call,
                   .function = f};
    if (call->input_count > f->n_input || call->output_count > f->n_output)
        return tn__refuse(TN_ERR_FORMAT, "the node \"%s\" has more inputs or outputs than its function", call->name);
    if (!begin_scope(&inner, f->n_input, f->n_node, f->node))
        return false;
    for (size_t i = 0; i < f->n_input; i++)
        if (!enter_name(&inner.names, f->input[i], i < call->input_count ? call->inputs[i] : NULL))
            return false;
    if (!link_nodes(&inner, f->n_node, f->node))
        return false;
    for (size_t i = 0; i < call->output_count; i++) {
        struct {
            tn__onnx_step step;
            tn__onnx_value *input;
        } *copy = tn__onnx_allocate(model, 1, sizeof *copy);
        if (!copy || !resolve(&inner, f->output[i], &copy->input))
            return false;
        copy->step = (tn__onnx_step){.op = tn__operator_named("Identity"),
                                     .name = call->name,
                                     .graph = s->graph,
                                     .input_count = 1,
                                     .read_count = 1,
                                     .inputs = &copy->input,
                                     .output_count = 1,
                                     .outputs = &call->outputs[i]};
        if (!take_outputs(model, &copy->step))
            return false;
    }
    return true;
}

static const char *function_key(tn_onnx *model, const char *domain, const char *name, const char *overload) {
    domain = is_standard(domain) ? "" : domain, name = tn__or_empty(name), overload = tn__or_empty(overload);
    size_t size = strlen(domain) + strlen(name) + strlen(overload) + sizeof "::";
    char *key = tn__onnx_allocate(model, size, 1);
    if (key)
        snprintf(key, size, "%s:%s:%s", domain, name, overload);
    return key;
}

static bool link_step(const scope *s, const node_proto *node, tn__onnx_step *step) {
    linker *l = s->linker;
    for (size_t i = 0; i < node->n_input; i++)
        if (!resolve(s, node->input[i], &step->inputs[i]))
            return false;
    if (!take_attributes(s, node, step))
        return false;
    step->op = is_standard(node->domain) ? tn__operator_named(tn__or_empty(node->op_type)) : NULL;
    if (!step->op) {
        const char *key = function_key(l->model, node->domain, node->op_type, node->overload);
        const function_proto *function = key ? entry_of(&l->functions, key)->meaning : NULL;
        if (function)
            return link_call(s, step, function);
        note_lack(l, node, "");
        return key && link_bodies(s, step);
    }
    bool knows_all = true;
    for (size_t i = 0; i < step->attribute_count; i++) {
        const char *name = tn__or_empty(step->attributes[i]->name);
        if (!tn__operator_knows(step->op, name))
            note_lack(l, node, *name ? name : "\"\""), knows_all = false;
    }
    if (s->opset < 1)
        return tn__refuse(TN_ERR_FORMAT, "the model does not say which opset it uses");
    if (!step->op->run)
        return !knows_all || store_constant(l->model, step);
    for (size_t i = 0; step->op->traits & TN__PREPARES && i < TN__COUNT(step->prepared); i++)
        if (!(step->prepared[i] = define(s, "")))
            return false;
    return take_outputs(l->model, step) && link_bodies(s, step);
}

/* All outputs are defined first, since some writers do not sort their nodes. */
static bool link_nodes(const scope *s, size_t count, node_proto *const *nodes) {
    tn_onnx *model = s->linker->model;
    tn__onnx_step *steps = tn__onnx_allocate(model, count, sizeof *steps);
    for (size_t n = 0; steps && n < count; n++) {
        const node_proto *node = nodes[n];
        tn__onnx_value **values = tn__onnx_allocate(model, node->n_input + node->n_output, sizeof *values);
        if (!values)
            return false;
        steps[n] = (tn__onnx_step){.name = name_of(node),
                                   .opset = s->opset,
                                   .graph = s->graph,
                                   .input_count = node->n_input,
                                   .read_count = node->n_input,
                                   .inputs = values,
                                   .output_count = node->n_output,
                                   .outputs = values + node->n_input};
        for (size_t i = 0; i < node->n_output; i++)
            if (!(steps[n].outputs[i] = define(s, node->output[i])))
                return false;
    }
    for (size_t n = 0; steps && n < count; n++)
        if (!link_step(s, nodes[n], &steps[n]))
            return false;
    return steps != NULL;
}

static bool define_inputs(const scope *s, const tn__graph_proto *proto) {
    tn__onnx_graph *graph = s->graph;
    if (proto->n_sparse_initializer)
        return tn__refuse(TN_ERR_UNSUPPORTED, "sparse initializers are not supported");
    for (size_t i = 0; i < proto->n_initializer; i++) {
        tn__onnx_value *value = define(s, proto->initializer[i]->name);
        if (!value)
            return false;
        value->stored = proto->initializer[i], value->is_initializer = true;
    }
    for (size_t i = 0; i < proto->n_input; i++) {
        const tn__onnx_value *defined = entry_of(&s->names, tn__or_empty(proto->input[i]->name))->meaning;
        if (defined && defined->stored)
            continue;
        graph->declared_inputs[graph->input_count] = proto->input[i];
        if (!(graph->inputs[graph->input_count++] = define(s, proto->input[i]->name)))
            return false;
    }
    return true;
}

static tn__onnx_graph *link_graph(scope s, const tn__graph_proto *proto) {
    tn_onnx *model = s.linker->model;
    tn__onnx_graph *graph = s.graph = tn__onnx_allocate(model, 1, sizeof *graph);
    if (!graph || !begin_scope(&s, proto->n_initializer + proto->n_input, proto->n_node, proto->node))
        return NULL;
    *graph =
        (tn__onnx_graph){.proto = proto,
                         .output_count = proto->n_output,
                         .inputs = tn__onnx_allocate(model, proto->n_input, sizeof *graph->inputs),
                         .outputs = tn__onnx_allocate(model, proto->n_output, sizeof *graph->outputs),
                         .declared_inputs = tn__onnx_allocate(model, proto->n_input, sizeof *graph->declared_inputs)};
    if (tn__frame_status() != TN_OK || !define_inputs(&s, proto) || !link_nodes(&s, proto->n_node, proto->node))
        return NULL;
    for (size_t i = 0; i < proto->n_output; i++)
        if (!resolve(&s, tn__or_empty(proto->output[i]->name), &graph->outputs[i]) ||
            !(graph->outputs[i] || tn__refuse(TN_ERR_FORMAT, "output %zu of a graph is absent", i)))
            return NULL;
    return graph;
}

bool tn__onnx_link(tn_onnx *model) {
    const tn__model_proto *proto = model->proto;
    linker l = {.model = model};
    if (!make_table(model, &l.functions, proto->n_functions))
        return false;
    for (size_t i = 0; i < proto->n_functions; i++) {
        function_proto *f = proto->functions[i];
        const char *key = function_key(model, f->domain, f->name, f->overload);
        if (!key || !enter_name(&l.functions, key, f))
            return false;
    }
    scope outermost = {.linker = &l, .opset = opset_in(proto->n_opset_import, proto->opset_import, 0)};
    model->graph = link_graph(outermost, proto->graph);
    return model->graph && report_lacks(&l);
}
