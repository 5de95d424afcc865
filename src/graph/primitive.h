/* The primitives. A row is all that the planner knows of one; backend/families.h has the rest of the rows. */
#ifndef TN_GRAPH_PRIMITIVE_H
#define TN_GRAPH_PRIMITIVE_H

#include "backend/kernel.h"

typedef enum tn__role {
    TN__SOURCE,    /* no inputs */
    TN__POINTWISE, /* one element from one element of each input; fuses into its readers */
    TN__ALIAS,     /* the elements of its first input, with no work */
    TN__HEAVY      /* decides the shape of its kernel */
} tn__role;

/* X(NAME, role, the members of its row that are not zero) */
#define TN__CORE_PRIMITIVES(X)                                                                                         \
    /* Born with its buffer, or with its failure. */                                                                   \
    X(DATA, TN__SOURCE, .opcode = TN__OP_LOAD)                                                                         \
    /* Memory for updates and overlays to cover. */                                                                    \
    X(UNINITIALISED, TN__SOURCE, .opcode = TN__OP_LOAD)                                                                \
    /* with.value everywhere; a weak scalar if it has no device. */                                                    \
    X(CONSTANT, TN__SOURCE, .opcode = TN__OP_SCALAR)                                                                   \
    /* Each element's row-major position. */                                                                           \
    X(IOTA, TN__SOURCE, .opcode = TN__OP_POSITION)                                                                     \
    /* The tn__function `detail`. The inputs of this and the next four broadcast. */                                   \
    X(APPLY, TN__POINTWISE, .opcode = TN__OP_APPLY)                                                                    \
    /* To its own type; between equal types, a copy. */                                                                \
    X(CAST, TN__POINTWISE, .opcode = TN__OP_CAST)                                                                      \
    /* condition, a, b */                                                                                              \
    X(SELECT, TN__POINTWISE, .opcode = TN__OP_SELECT)                                                                  \
    /* index, size; with `detail`, a negative index counts from the end. */                                            \
    X(CHECK, TN__POINTWISE, .opcode = TN__OP_CHECK, .takes_indices = true)                                             \
    /* source, index; along the axis `detail`. */                                                                      \
    X(GATHER, TN__POINTWISE, .opcode = TN__OP_GATHER, .takes_indices = true, .direct = 1, .traits = TN__STRIDED)       \
    /* with.view picks row-major positions of its input. */                                                            \
    X(VIEW, TN__ALIAS, .has_layout = true)                                                                             \
    /* Its input, without history. */                                                                                  \
    X(DETACH, TN__ALIAS, .has_layout = false)                                                                          \
    /* Its input, with the history with.custom. */                                                                     \
    X(CUSTOM, TN__ALIAS, .has_layout = false)                                                                          \
    /* Its first input, which is the formula of the rest: the planes of the tn_quantization `detail`. */               \
    X(UNPACKED, TN__ALIAS, .has_layout = false)                                                                        \
    /* real, imaginary: a complex tensor. It is never computed or stored itself; see runtime/pair.h. */                \
    X(PAIR, TN__ALIAS, .has_layout = false)                                                                            \
    /* base, part; with.view is the region of base that the part replaces. `detail` is a tn__placement. */             \
    X(UPDATE, TN__HEAVY, .has_layout = true, .direct = 1, .traits = TN__IN_PLACE)                                      \
    /* The same where the region is a box, as a choice between the two at each element. */                             \
    X(OVERLAY, TN__POINTWISE, .has_layout = true)                                                                      \
    /* The tn__reduction `detail` over with.axes, which keep size 1. */                                                \
    X(REDUCE, TN__HEAVY, .opcode = TN__OP_REDUCE, .family = TN__REDUCE, .parameter_bytes = sizeof(int64_t))

/* TN__APPEND promises that the base is uninitialised in the region, and past it along each axis. */
typedef enum tn__placement { TN__REPLACE, TN__APPEND } tn__placement;

#define TN__PRIMITIVE_ENUMERATOR(NAME, ...) TN__NODE_##NAME,
typedef enum tn__primitive {
    TN__CORE_PRIMITIVES(TN__PRIMITIVE_ENUMERATOR) TN__FAMILIES(TN__PRIMITIVE_ENUMERATOR) TN__PRIMITIVE_COUNT
} tn__primitive;

typedef struct tn__primitive_row {
    tn__role role;
    tn__family family;      /* of a kernel that starts with it */
    tn__opcode opcode;      /* of its instruction, if it has one of its own */
    unsigned traits;        /* tn__trait */
    int direct;             /* so many of its first inputs must be in memory */
    int outputs;            /* of its family. Each is a node, and those that one plan needs share a kernel */
    size_t parameter_bytes; /* of `with`, which tell it from others of its kind */
    bool has_layout;        /* in with.view */
    bool takes_indices;     /* so it must not be computed at points outside its shape */
} tn__primitive_row;

extern const tn__primitive_row tn__primitives[TN__PRIMITIVE_COUNT];

static inline bool tn__has_trait(tn__primitive primitive, tn__trait trait) {
    return tn__primitives[primitive].traits & trait;
}

#endif
