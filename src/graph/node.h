/* The graph: counted nodes, each a primitive applied to earlier nodes. Used under the graph's lock. */
#ifndef TN_GRAPH_NODE_H
#define TN_GRAPH_NODE_H

#include "backend/buffer.h"
#include "base/lock.h"
#include "graph/primitive.h"
#include <tenon/grad.h>

typedef struct tn__node tn__node;

typedef struct tn__custom {
    tn__deferred ending;
    tn_gradient_callback gradient;
    void (*release)(void *user);
    void *user;
    size_t input_count;
    tn__node *inputs[]; /* and then the node's own input */
} tn__custom;

/* A matmul's wish for the nodes that compute its large operand. */
typedef enum tn__inlining {
    TN__AS_USUAL,
    TN__INLINE,       /* compute it inside its readers, however many there are */
    TN__INLINE_ALWAYS /* and do not store it for later plans either: it is no smaller than what it is made of */
} tn__inlining;

/* What a node means never changes once a handle or another node can reach it. */
struct tn__node {
    size_t references;
    tn_device *device;    /* NULL for a weak scalar or an error; else that of all its inputs */
    tn__buffer *buffer;   /* its value in row-major order, once stored. A node without elements always is */
    tn__failure *failure; /* why it will never have a value */
    uint64_t visit;       /* the stamp of the last walk that met it */
    uint32_t position;    /* in that walk */

    tn__primitive primitive;
    tn_dtype type;
    uint8_t detail;
    uint8_t output; /* which of its family's outputs it is */
    uint8_t input_count;
    bool has_history; /* else gradients stop here, and it lets go of its inputs once it is stored */
    bool is_part;     /* of a pair */

    /* These steer when it is computed and whether it is stored, and never its value. */
    uint8_t runs;     /* how many plans have computed it, up to 2 */
    uint8_t inlining; /* tn__inlining */
    bool is_state;    /* a loop carries it, so it will be read again */
    bool is_late;     /* it is computed only just before its first reader, however old it is */
    bool is_gradient; /* a backward pass ends in it */
    bool is_pending;  /* it was assigned to a tensor */
    bool is_overdue;  /* and has waited past the end of a scope */
    uint32_t depth;   /* of the work that it waits for */
    uint32_t handles; /* among its references */

    uint64_t serial; /* names it, as its address cannot once it is freed */
    tn__node *inputs[TN__MAX_DIRECT];

    int64_t count;
    tn_shape shape;
    union {
        tn__scalar value;
        struct {
            int64_t offset, stride[TN_MAX_RANK];
        } view;
        int64_t axes;
        tn__parameters parameters;
        tn__custom *custom;
    } with;

    tn__node *next; /* only while it is being freed, or is spare */
};

/* A node with one reference, which retains its inputs and has a zeroed `detail`, `output` and `with`. NULL without
 * memory. */
tn__node *tn__node_new(tn__primitive primitive, tn_device *device, tn_dtype type, const tn_shape *shape,
                       size_t input_count, tn__node *const *inputs);

/* A TN__NODE_CUSTOM of `value`, with the callbacks of `rule`. The caller must then add `n` inputs to its history. */
tn__node *tn__node_with_history(tn__node *value, const tn__custom *rule, size_t n);
void tn__node_add_history(tn__node *node, tn__node *input);

/* The same primitive of other inputs. A custom history lacks its own inputs, as above. */
tn__node *tn__node_like(const tn__node *node, tn__node *const *inputs);

static inline tn__node *tn__node_retain(tn__node *node) {
    node->references++;
    return node;
}

/* Frees a node that has no references, and without recursion all that only it kept alive. */
void tn__node_free(tn__node *dead);

/* NULL is harmless. */
static inline void tn__node_release(tn__node *node) {
    if (node && --node->references == 0)
        tn__node_free(node);
}

/* Gives a node its value, or else its failure, and retains that. */
void tn__node_settle(tn__node *node, tn__buffer *buffer, tn__failure *failure);

/* Frees the nodes that are kept for reuse. */
void tn__nodes_trim(void);

static inline tn__failure *tn__node_failure(const tn__node *node) {
    return node->failure ? node->failure : node->buffer ? node->buffer->failure : NULL;
}

static inline bool tn__node_is_settled(const tn__node *node) { return node->buffer || node->failure; }

/* A quantised tensor's planes are its storage, so it too waits for nothing. */
static inline bool tn__node_is_packed(const tn__node *node) {
    return node->primitive == TN__NODE_UNPACKED && !tn__node_is_settled(node);
}

static inline bool tn__node_waits(const tn__node *node) {
    return !tn__node_is_settled(node) && node->primitive != TN__NODE_UNPACKED;
}

static inline size_t tn__node_bytes(const tn__node *node) { return (size_t)node->count * tn__types[node->type].size; }

/* The shape that with.view runs over: a view's own, or that of the part in an update or an overlay. */
static inline const tn_shape *tn__node_region(const tn__node *node) {
    return node->primitive == TN__NODE_VIEW ? &node->shape : &node->inputs[1]->shape;
}

/* The layout of a view in its input, or of a part in its base. */
tn__layout tn__node_layout(const tn__node *node);

/* Whether it is a view of all its input's elements, in their order. */
bool tn__node_is_reshape(const tn__node *node);

#endif
