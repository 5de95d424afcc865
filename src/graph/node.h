/* The graph: counted nodes, each a primitive applied to earlier nodes. Used under the runtime's lock. */
#ifndef TN_GRAPH_NODE_H
#define TN_GRAPH_NODE_H

#include "backend/buffer.h"
#include <tenon/grad.h>

/* How the planner treats a primitive. */
typedef enum tn__role {
    TN__SOURCE,    /* no inputs */
    TN__POINTWISE, /* one element from one element of each input, with broadcasting; fuses into its readers */
    TN__ALIAS,     /* the elements of its first input, with no work */
    TN__HEAVY      /* decides the shape of its kernel */
} tn__role;

/* X(name, role, how many words of `with` belong to its structure) */
#define TN__PRIMITIVES(X)                                                                                              \
    X(DATA, TN__SOURCE, 0)          /* born with its buffer, or with its failure */                                    \
    X(CONSTANT, TN__SOURCE, 0)      /* with.value everywhere; a weak scalar if it has no device */                     \
    X(IOTA, TN__SOURCE, 0)          /* each element's row-major position */                                            \
    X(UNINITIALISED, TN__SOURCE, 0) /* memory for updates to cover */                                                  \
    X(APPLY, TN__POINTWISE, 0)      /* the tn__function `detail` */                                                    \
    X(CAST, TN__POINTWISE, 0)       /* to its own type; between equal types, a copy */                                 \
    X(SELECT, TN__POINTWISE, 0)     /* condition, a, b */                                                              \
    X(CHECK, TN__POINTWISE, 0)      /* index, size */                                                                  \
    X(GATHER, TN__POINTWISE, 0)     /* source, index; along the axis `detail` */                                       \
    X(VIEW, TN__ALIAS, 9)           /* with.view picks row-major positions of its input */                             \
    X(DETACH, TN__ALIAS, 0)         /* ends history, and lets go of its input once it is stored */                     \
    X(CUSTOM, TN__ALIAS, 0)         /* its history is with.custom, in place of its input */                            \
    X(UPDATE, TN__HEAVY, 9)         /* base, value; with.view is the region of base that value replaces */             \
    X(REDUCE, TN__HEAVY, 1)         /* the tn__reduction `detail` over with.axes, which keep size 1 */                 \
    X(MATMUL, TN__HEAVY, 1)         /* this and the rest are the kernel families, with.parameters and all */           \
    X(CONVOLUTION, TN__HEAVY, 5)                                                                                       \
    X(SPARSE, TN__HEAVY, 9)                                                                                            \
    X(SCAN, TN__HEAVY, 1) /* these three work along the axis `detail` */                                               \
    X(SORT, TN__HEAVY, 1)                                                                                              \
    X(SCATTER, TN__HEAVY, 1) /* base, index, values */

#define TN__PRIMITIVE_ENUMERATOR(name, role, words) TN__NODE_##name,
typedef enum tn__primitive { TN__PRIMITIVES(TN__PRIMITIVE_ENUMERATOR) TN__PRIMITIVE_COUNT } tn__primitive;

typedef struct tn__primitive_row {
    tn__role role;
    int words;
} tn__primitive_row;

extern const tn__primitive_row tn__primitives[TN__PRIMITIVE_COUNT];

typedef struct tn__node tn__node;

typedef struct tn__custom {
    tn_gradient_callback gradient;
    void (*release)(void *user);
    void *user;
    size_t input_count;
    tn__node *inputs[];
} tn__custom;

/* What a node means never changes once a handle or another node can reach it. */
struct tn__node {
    size_t references;
    tn_device *device;    /* NULL for a weak scalar or an error; else that of all its inputs */
    tn__buffer *buffer;   /* its value in row-major order, once stored. A node without elements always is */
    tn__failure *failure; /* why it will never have a value */

    tn__primitive primitive;
    tn_dtype type;
    uint8_t detail;
    uint8_t input_count;
    bool ran;    /* a plan has computed it */
    bool reread; /* it gained a reader since, so the next plan that computes it should store it */

    uint32_t position; /* in the walk whose stamp is `visit` */
    uint64_t visit;
    tn__node *inputs[TN__MAX_DIRECT]; /* they stay after it is stored: they are its history */

    int64_t count;
    tn_shape shape;
    union {
        int64_t words[1 + TN_MAX_RANK];
        tn__scalar value;
        struct {
            int64_t offset, stride[TN_MAX_RANK];
        } view;
        int64_t axes;
        tn__parameters parameters;
        tn__custom *custom;
    } with;

    tn__node *next; /* only while it is being freed, is spare, or is stored between the plans of a long graph */
};

/* A node with one reference, which retains its inputs and has a zeroed `detail` and `with`. NULL without memory. */
tn__node *tn__node_new(tn__primitive primitive, tn_device *device, tn_dtype type, const tn_shape *shape,
                       size_t input_count, tn__node *const *inputs);

static inline tn__node *tn__node_retain(tn__node *node) {
    node->references++;
    return node;
}

/* Frees, without recursion, all that only this reference kept alive. NULL is harmless. */
void tn__node_release(tn__node *node);

/* Gives a node its value, or else its failure, and retains that. */
void tn__node_settle(tn__node *node, tn__buffer *buffer, tn__failure *failure);

/* Frees the nodes that are kept for reuse. */
void tn__nodes_trim(void);

static inline tn__failure *tn__node_failure(const tn__node *node) {
    return node->failure ? node->failure : node->buffer ? node->buffer->failure : NULL;
}

static inline bool tn__node_is_settled(const tn__node *node) { return node->buffer || node->failure; }

static inline size_t tn__node_bytes(const tn__node *node) { return (size_t)node->count * tn__types[node->type].size; }

/* The layout of a view in its input, or of an update's region in its base. */
tn__layout tn__node_layout(const tn__node *node);

#endif
