/* A plan in the making. Four passes work on it in turn:
 *
 *   realise.c  decides which values are computed once, by a kernel, and which again inside each reader
 *   address.c  lays those values out, and finds each view's place in memory
 *   group.c    gathers them into kernels, asking emit.c what fits
 *   lower.c    orders the kernels, has them compiled, and gives them buffers, which slots.c then shares */
#ifndef TN_PLAN_DRAFT_H
#define TN_PLAN_DRAFT_H

#include "plan/mapping.h"
#include "plan/plan.h"

/* Where a value's elements are: in the memory of the value `base`. A value that is computed inside its readers has
 * no base, and its layout only says which order of axes would suit it. */
typedef struct tn__address {
    int base;
    int shift; /* the shifted view or update on the way there, as a node's position */
    tn__layout layout;
} tn__address;

/* The size of an expression, down to the values that are in memory. */
typedef struct tn__weight {
    int operations, loads, scalars;
    size_t bytes; /* of the values that it loads */
    bool costly;
    bool reads_product; /* of which it is the only reader, so that the product need not be stored */
} tn__weight;

/* A node, less the aliases that the planner sees through. Values refer to each other by index, inputs first. */
typedef struct tn__value {
    const tn__node *node;
    tn__primitive primitive; /* TN__NODE_DATA for any stored node */
    int input_count, inputs[TN__MAX_DIRECT];
    bool kept, overwritable, shifted; /* see TN__KEEP */

    bool realised;     /* stored already, or computed once by one kernel */
    bool needs_memory; /* some reader cannot compute it on the fly */
    bool row_major;    /* and takes it in no other order */
    int readers;
    int64_t widest_reader; /* the most elements that any reader computes from it */
    tn__weight weight;

    bool has_mapping; /* of a view: see tn__mapping_of_view */
    tn__mapping mapping;
    tn__address source;  /* of a view: where its elements are, unless it is itself realised and copies them */
    tn__address address; /* where readers find it */

    int group;
    bool stored;        /* it is kept, or another kernel reads it */
    int slot, last_use; /* the last kernel that reads it, in the order of the plan */
} tn__value;

enum { TN__MAX_MEMBERS = 24 };

/* A realised value in a kernel. `place` maps the kernel's space to its coordinates; to its input's, if it is a
 * reduction; to those of the new elements, if it is an update. */
typedef struct tn__member {
    int value;
    tn__mapping place;
} tn__member;

typedef struct tn__group {
    tn__family family;
    tn_shape space;               /* no axis has size 1 */
    uint8_t section[TN_MAX_RANK]; /* the tn__section of each axis */
    bool open;                    /* others may join */
    bool reduces;
    bool has_readers;
    int member_count, read_count;
    tn__member members[TN__MAX_MEMBERS];
    int reads[TN__MAX_OPERANDS]; /* the values whose memory it reads */
    int visit;                   /* for searches */
} tn__group;

typedef struct tn__draft {
    tn__backend *backend;
    tn__value *values;
    int value_count;
    int *value_of; /* for each node of the walk */
    tn__group *groups;
    size_t group_count, group_capacity;
} tn__draft;

/* A group as a kernel, and what each of its operands and scalars stands for. */
typedef struct tn__emission {
    tn__kernel kernel;
    struct {
        int base, shift; /* the base is TN__NOWHERE for a position */
        bool pointwise;  /* each point reads or writes just its own element */
    } bindings[TN__MAX_OPERANDS];
    int scalars[TN__MAX_SCALARS]; /* positions of nodes */
    bool checks_indices;
} tn__emission;

/* The value whose shape a member's kernel runs over. */
static inline const tn__value *tn__domain_of(const tn__draft *draft, const tn__value *value) {
    return value->primitive == TN__NODE_REDUCE   ? &draft->values[value->inputs[0]]
           : value->primitive == TN__NODE_UPDATE ? &draft->values[value->inputs[1]]
                                                 : value;
}

/* Whether a value starts as a copy of its first input and is then changed in part. */
static inline bool tn__is_patch(const tn__value *value) {
    return value->primitive == TN__NODE_UPDATE || value->primitive == TN__NODE_SCATTER;
}

static inline bool tn__is_product(const tn__value *value) {
    return value->primitive == TN__NODE_MATMUL || value->primitive == TN__NODE_CONVOLUTION ||
           value->primitive == TN__NODE_SPARSE;
}

/* Whether the kernel's template reads that input itself, and not the program. */
static inline bool tn__reads_directly(const tn__value *value, int input) {
    if (value->primitive == TN__NODE_GATHER || value->primitive == TN__NODE_UPDATE)
        return input == 0;
    return tn__primitives[value->primitive].role == TN__HEAVY && value->primitive != TN__NODE_REDUCE;
}

tn_status tn__draft_realise(tn__draft *draft, const tn__walk *walk, const uint8_t *flags);
void tn__draft_address(tn__draft *draft);
tn_status tn__draft_group(tn__draft *draft);
tn_status tn__draft_lower(tn__draft *draft, const tn__walk *walk, const uint8_t *flags, tn__plan *plan);

/* The first and the last kernel that use a slot, in the order of the plan; INT_MAX if its value outlives the plan. */
typedef struct tn__life {
    int first, last;
} tn__life;

/* Merges slots whose `lives` do not overlap, and renumbers them throughout the plan. */
tn_status tn__share_slots(tn__plan *plan, const tn__life *lives);

/* Writes a group out over its own space. It fails if the group is no valid kernel: a member reads another anywhere
 * but at the same point, or a limit is passed. As a `trial`, it takes every member to be stored. */
bool tn__emit(const tn__draft *draft, const tn__group *group, bool trial, tn__emission *emission);

/* The kernel that copies the base of a patch into the patch's own memory. */
void tn__emit_copy(const tn__draft *draft, int patch, tn__emission *emission);

/* The operand whose strides best say how the kernel should walk its space, or NULL. */
const tn__operand *tn__leading_operand(const tn__kernel *kernel);

/* Sorts and collapses the axes of an emitted kernel, whose axes lie in the given sections. */
void tn__simplify_space(tn__kernel *kernel, const uint8_t *section);

#endif
