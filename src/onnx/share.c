/* Common subexpressions. Exporters write a shape or a mask again in every layer; here the readers of each repetition,
 * and of each Identity, turn to the original. */
#include "onnx/operator.h"

#include "base/text.h"
#include <string.h>

typedef tn__onnx_value value;

/* A value, and where `keys` has all that decides its elements. */
typedef struct entry {
    value *meaning;
    size_t start, length;
} entry;

/* A hash table with room for all its entries. */
typedef struct sharer {
    const tn__onnx_graph *graph;
    tn__text keys;
    entry *entries;
    size_t mask;
} sharer;

#define ADD_TO_KEY(s, object) tn__text_add(&(s)->keys, (const char *)&(object), sizeof(object))

/* The first value whose key was the one that was just written from `start` on. */
static value *first_with_key(sharer *s, size_t start, value *v) {
    if (s->keys.failed)
        return v;
    const char *key = s->keys.data + start;
    size_t length = s->keys.length - start, at = tn__hash(key, length, 0) & s->mask;
    for (; s->entries[at].meaning; at = (at + 1) & s->mask)
        if (s->entries[at].length == length && memcmp(s->keys.data + s->entries[at].start, key, length) == 0)
            return s->entries[at].meaning;
    s->entries[at] = (entry){v, start, length};
    return v;
}

/* An initializer stays itself, since it may be trained. */
static value *original_constant(sharer *s, value *v) {
    if (!v->on_host || v->is_initializer)
        return v;
    size_t start = s->keys.length;
    tn_shape shape = tn_shape_of(v->tensor);
    size_t bytes = (size_t)tn_count(v->tensor) * tn_dtype_size(tn_dtype_of(v->tensor));
    const int64_t form[] = {0, v->stored->data_type, shape.rank};
    ADD_TO_KEY(s, form);
    tn__text_add(&s->keys, (const char *)shape.size, (size_t)shape.rank * sizeof *shape.size);
    char *elements = tn__text_extend(&s->keys, bytes);
    return elements && tn__passes(tn_read(v->tensor, elements, bytes)) ? first_with_key(s, start, v) : v;
}

static value *original_result(sharer *s, const tn__onnx_step *step) {
    if (strcmp(step->op->name, "Identity") == 0 && step->input_count == 1 && step->inputs[0])
        return step->inputs[0];
    if (step->output_count != 1 || step->op->traits & (TN__RANDOM | TN__CONTROLS))
        return step->outputs[0];
    size_t start = s->keys.length;
    const uint64_t form[] = {(uintptr_t)step->op, (uint64_t)step->opset, step->input_count};
    ADD_TO_KEY(s, form);
    ADD_TO_KEY(s, step->fused);
    tn__text_add(&s->keys, (const char *)step->inputs, step->input_count * sizeof(value *));
    for (size_t i = 0; i < step->attribute_count; i++) {
        size_t bytes = tn_onnx__attribute_proto__get_packed_size(step->attributes[i]);
        ADD_TO_KEY(s, bytes);
        char *packed = tn__text_extend(&s->keys, bytes);
        if (packed)
            tn_onnx__attribute_proto__pack(step->attributes[i], (uint8_t *)packed);
    }
    return first_with_key(s, start, step->outputs[0]);
}

/* Only a graph's own values are replaced, so that what its bodies read from it stays as it was listed. */
static void share_step(sharer *s, tn__onnx_step *step) {
    for (size_t i = 0; i < step->input_count; i++) {
        value *v = step->inputs[i];
        if (!v || v->graph != s->graph)
            continue;
        if (v->stored && !v->original)
            v->original = original_constant(s, v);
        step->inputs[i] = v->original ? v->original : v;
    }
    step->outputs[0]->original = original_result(s, step);
}

bool tn__onnx_share(tn_onnx *model, tn__onnx_graph *graph) {
    (void)model;
    sharer s = {.graph = graph, .mask = 1};
    size_t count = 0;
    for (const tn__onnx_step *step = graph->first; step; step = step->next)
        count += 1 + step->input_count;
    while (s.mask < 2 * count)
        s.mask = 2 * s.mask + 1;
    s.entries = tn__allocate_zeroed(s.mask + 1, sizeof *s.entries);
    for (tn__onnx_step *step = graph->first; step && s.entries; step = step->next)
        share_step(&s, step);
    tn__passes(s.entries ? tn__text_check(&s.keys) : tn__out_of_memory());
    tn__free(s.entries);
    tn__text_free(&s.keys);
    return !tn__op_failed();
}
