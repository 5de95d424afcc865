#include "plan/key.h"

#include "base/memory.h"
#include "base/text.h"
#include "plan/draft.h"
#include <stdlib.h>
#include <string.h>

enum {
    STRUCTURE_WORDS = 2 + (TN__MAX_DIRECT + 1) / 2 + sizeof(tn__parameters) / sizeof(uint64_t),
    SIZE_WORDS = 1 + 2 * TN_MAX_RANK
};

/* The side that a node falls on of each limit by which the planner chooses. Any plan is right for any sizes that it
 * accepts; this keeps it fast for them. */
static uint64_t size_class(const tn__node *node, tn__primitive primitive) {
    uint64_t class = (node->count == 0) | (uint64_t)(node->count > TN__SMALL_KERNEL) << 1;
    if (primitive == TN__NODE_REDUCE) {
        const tn_shape *shape = &node->inputs[0]->shape;
        int last = shape->rank - 1;
        while (last > 0 && shape->size[last] == 1)
            last--;
        class |= (uint64_t)tn__rows_suit_passes(node->count, node->inputs[0]->count / node->count,
                                                node->with.axes >> last & 1)
                 << 2;
    }
    return class;
}

/* What a layout's strides say about its way through memory, apart from their sizes. */
static uint64_t layout_form(const tn__node *node) {
    const int64_t *stride = node->with.view.stride;
    uint64_t form = tn__node_is_reshape(node);
    int64_t outer = 0;
    for (int d = 0, rank = tn__node_region(node)->rank; d < rank; d++) {
        form =
            form << 3 | (stride[d] == 0) | (uint64_t)(stride[d] < 0) << 1 | (uint64_t)(llabs(stride[d]) > outer) << 2;
        outer = stride[d] ? llabs(stride[d]) : outer;
    }
    return form;
}

static void describe(const tn__node *node, uint8_t flags, uint64_t **structure, uint64_t **sizes) {
    tn__primitive primitive = node->buffer ? TN__NODE_DATA : node->primitive;
    const tn__primitive_row *row = &tn__primitives[primitive];
    uint64_t *word = *structure, *size = *sizes, inputs = node->buffer ? 0 : node->input_count, unit_axes = 0;
    if (row->role != TN__POINTWISE || row->has_layout) { /* else its shape follows from its inputs' */
        for (int d = 0; d < node->shape.rank; d++) {
            *size++ = (uint64_t)node->shape.size[d];
            unit_axes |= (uint64_t)(node->shape.size[d] == 1) << d;
        }
    }
    uint64_t detail = node->buffer ? node->buffer->unaligned : node->detail;
    uint64_t variant = node->buffer ? 0 : node->output | (uint64_t)(node->inlining != TN__AS_USUAL) << 7;
    *word++ = (uint64_t)primitive | (uint64_t)node->type << 8 | detail << 16 | inputs << 24 |
              (uint64_t)node->shape.rank << 28 | (uint64_t)flags << 32 | unit_axes << 40 | variant << 48 |
              size_class(node, primitive) << 56;
    for (uint64_t i = 0; i < inputs; i += 2)
        *word++ = node->inputs[i]->position | (i + 1 < inputs ? (uint64_t)node->inputs[i + 1]->position << 32 : 0);
    for (size_t i = 0; i * sizeof *word < row->parameter_bytes; i++)
        *word++ = (uint64_t)node->with.parameters.words[i];
    if (row->has_layout) {
        *word++ = layout_form(node);
        *size++ =
            (uint64_t)(flags & TN__SHIFTED ? node->with.view.offset % TN__SHIFT_MULTIPLE : node->with.view.offset);
        for (int d = 0, rank = tn__node_region(node)->rank; d < rank; d++)
            *size++ = (uint64_t)node->with.view.stride[d];
    }
    *structure = word;
    *sizes = size;
}

/* Two sums, whose chains of dependence are far shorter than a mixing hash's. A collision costs only a comparison. */
static void end_words(tn__words *words, const uint64_t *end) {
    uint64_t sum = 0, weighted = 0;
    for (const uint64_t *word = words->words; word < end; word++)
        weighted += sum += *word;
    words->count = (size_t)(end - words->words);
    words->hash = tn__hash((uint64_t[]){sum, weighted}, 2 * sizeof sum, words->count);
}

static tn_status make_room(tn__key *key, size_t nodes) {
    if (nodes <= key->capacity)
        return TN_OK;
    tn__key_free(key);
    nodes += nodes / 2;
    key->structure.words = tn__allocate(nodes, STRUCTURE_WORDS * sizeof(uint64_t));
    key->sizes.words = tn__allocate(nodes, SIZE_WORDS * sizeof(uint64_t));
    key->sizes_end = tn__allocate(nodes, sizeof *key->sizes_end);
    key->resized = tn__allocate(nodes, sizeof *key->resized);
    if (!key->structure.words || !key->sizes.words || !key->sizes_end || !key->resized)
        return tn__out_of_memory();
    key->capacity = nodes;
    return TN_OK;
}

tn_status tn__key_describe(tn__key *key, const tn__graph *graph) {
    TN__TRY(make_room(key, graph->walk.count));
    uint64_t *structure = key->structure.words, *sizes = key->sizes.words;
    key->node_count = graph->walk.count;
    for (size_t position = 0; position < key->node_count; position++) {
        describe(graph->walk.nodes[position], graph->flags[position], &structure, &sizes);
        key->sizes_end[position] = (uint32_t)(sizes - key->sizes.words);
    }
    end_words(&key->structure, structure);
    end_words(&key->sizes, sizes);
    return TN_OK;
}

void tn__key_compare(tn__key *key, const tn__words *sizes) {
    for (size_t position = 0, i = 0; position < key->node_count; position++) {
        uint64_t difference = 0;
        for (; i < key->sizes_end[position]; i++)
            difference |= key->sizes.words[i] ^ sizes->words[i];
        key->resized[position] = difference != 0;
    }
}

bool tn__words_equal(const tn__words *a, const tn__words *b) {
    return a->hash == b->hash && a->count == b->count && memcmp(a->words, b->words, a->count * sizeof *a->words) == 0;
}

void tn__key_free(tn__key *key) {
    tn__free(key->structure.words);
    tn__free(key->sizes.words);
    tn__free(key->sizes_end);
    tn__free(key->resized);
    *key = (tn__key){0};
}
