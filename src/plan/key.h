/* A graph as the plan cache sees it: its structure, which picks a plan, and its sizes, which pick an instance of that.
 * Both are compared word for word. The values of constants are in neither. */
#ifndef TN_PLAN_KEY_H
#define TN_PLAN_KEY_H

#include "plan/plan.h"

typedef struct tn__words {
    uint64_t *words;
    size_t count;
    uint64_t hash;
} tn__words;

/* Starts as {0}, and can be used again and again. */
typedef struct tn__key {
    tn__words structure, sizes;
    size_t node_count;
    uint32_t *sizes_end; /* of each node */
    bool *resized;       /* see tn__key_compare */
    size_t capacity;     /* in nodes */
} tn__key;

tn_status tn__key_describe(tn__key *key, const tn__graph *graph);

/* Sets `resized` for the nodes whose own sizes, strides or offset differ in another key of the same structure. */
void tn__key_compare(tn__key *key, const tn__words *sizes);

bool tn__words_equal(const tn__words *a, const tn__words *b);

void tn__key_free(tn__key *key);

#endif
