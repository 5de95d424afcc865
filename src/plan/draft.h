/* A plan in the making. Four passes work on it in turn:
 *
 *   realise.c  decides which values are computed once, by a kernel, and which again inside each reader
 *   address.c  lays those values out, and finds each view's place in memory
 *   group.c    gathers them into kernels, asking space.c how they line up and emit.c what fits
 *   lower.c    orders the kernels and gives their values slots; join.c then shares launches, and share.c slots
 *
 * To bind other sizes, each pass repeats its arithmetic for the values that changed, but keeps its decisions, and
 * checks that they are still valid. */
#ifndef TN_PLAN_DRAFT_H
#define TN_PLAN_DRAFT_H

#include "plan/mapping.h"
#include "plan/plan.h"

/* Up to this many elements a launch costs more than repeating some arithmetic, or than some extra traffic. */
enum { TN__SMALL_KERNEL = 1 << 16 };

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
    int bounds;   /* of overlays, that it tests */
    size_t bytes; /* of the values that it loads */
    bool costly;
    bool takes_indices;
    bool reads_product; /* of which it is the only reader, so that the product need not be stored */
} tn__weight;

/* A node, less the aliases that the planner sees through. Values refer to each other by index, inputs first. */
typedef struct tn__value {
    const tn__node *node;    /* only while a graph is being planned or bound */
    int position;            /* of that node */
    tn__primitive primitive; /* TN__NODE_DATA for any stored node */
    int input_count, inputs[TN__MAX_DIRECT];
    uint8_t flags; /* see TN__KEEP */

    bool realised;     /* stored already, or computed once by one kernel */
    bool needs_memory; /* some reader cannot compute it on the fly */
    bool row_major;    /* and takes it in no other order */
    bool inlined;      /* see tn__inlining */
    bool stored;       /* it is kept, or another kernel reads it */
    bool has_mapping;  /* of a view: see tn__mapping_of_view */
    bool stale, moved; /* by new sizes: its own kernel must be written again; its readers' must */
    int readers;
    int group, first_reading_group;
    int last_use;          /* the last kernel that reads it, in the order of the plan */
    int overwrites;        /* the value whose memory it takes over */
    int64_t widest_reader; /* the most elements that any reader computes from it */
    tn__weight weight;

    tn__mapping mapping;
    tn__address source;  /* of a view: where its elements are, unless it is itself realised and copies them */
    tn__address address; /* where readers find it */
} tn__value;

enum { TN__MAX_MEMBERS = 24, TN__MAX_WAITS = 8 };

/* Which axes of a value's own space go with which of a group's. Both lists run from the longest stride on. */
typedef struct tn__pairing {
    int own_count, count;
    uint8_t own[TN_MAX_RANK], theirs[TN_MAX_RANK];
} tn__pairing;

/* A realised value in a kernel. `place` maps the kernel's space to its coordinates; to its input's, if it is a
 * reduction; to those of the new elements, if it is an update. */
typedef struct tn__member {
    int value;
    bool splits; /* its own space has more axes than its shape, for the sake of a reshape that it sees through */
    tn__pairing pairing;
    tn__mapping place;
} tn__member;

typedef struct tn__group {
    tn__family family;
    tn_shape space;               /* no axis has size 1 */
    uint8_t section[TN_MAX_RANK]; /* the tn__section of each axis */
    bool open;                    /* others may join */
    bool reduces;
    bool has_readers;
    int member_count, read_count, wait_count;
    int reads[TN__MAX_OPERANDS]; /* the values whose memory it reads */
    int waits[TN__MAX_WAITS];    /* the groups that read what it overwrites */
    int visit;                   /* for searches */
    tn__member members[TN__MAX_MEMBERS];
} tn__group;

typedef struct tn__draft {
    tn__backend *backend;
    bool cautious; /* it fuses no overlay and sees through no reshape, since that did not fit at the first try */
    bool unfit;    /* some value fits into no kernel */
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
        int base, shift; /* the base is TN__NOWHERE for an operand without memory */
        bool pointwise;  /* each point reads or writes just its own element */
    } bindings[TN__MAX_OPERANDS];
    int scalars[TN__MAX_SCALARS]; /* positions of nodes */
    bool checks_indices;
    tn__split split; /* after a failure: what would let it see through a reshape, if anything */
} tn__emission;

static inline const tn__primitive_row *tn__row_of(const tn__value *value) { return &tn__primitives[value->primitive]; }

static inline bool tn__is_kept(const tn__value *value) { return value->flags & TN__KEEP; }

static inline bool tn__is_in_place(const tn__value *value) { return tn__has_trait(value->primitive, TN__IN_PLACE); }

/* Whether its kernel is a family's template and nothing else. */
static inline bool tn__lacks_program(const tn__value *value) {
    return tn__row_of(value)->outputs && !tn__has_trait(value->primitive, TN__EPILOGUE);
}

/* Whether nothing outside the plan needs its memory afterwards. */
static inline bool tn__is_disposable(const tn__value *value) {
    return !tn__is_kept(value) && (value->primitive != TN__NODE_DATA || value->flags & TN__OVERWRITABLE);
}

/* The value whose shape a member's kernel runs over. */
static inline const tn__value *tn__domain_of(const tn__draft *draft, const tn__value *value) {
    return value->primitive == TN__NODE_REDUCE   ? &draft->values[value->inputs[0]]
           : value->primitive == TN__NODE_UPDATE ? &draft->values[value->inputs[1]]
                                                 : value;
}

/* A value that is changed in place closes its group, so it is this one. */
static inline int tn__last_member(const tn__group *group) { return group->members[group->member_count - 1].value; }

/* The group that `group` waits for as its i-th, of read_count + wait_count; or TN__NOWHERE. */
static inline int tn__predecessor(const tn__draft *draft, const tn__group *group, int i) {
    return i < group->read_count ? draft->values[group->reads[i]].group : group->waits[i - group->read_count];
}

/* Several passes keep each row with one worker, which pays only for rows that lie along memory and fill the device. */
static inline bool tn__rows_suit_passes(int64_t rows, int64_t columns, bool along_memory) {
    enum { SHORT_ROW = 4096, MANY_ROWS = 16 };
    return columns <= TN__MAX_ROW_LENGTH && (rows >= MANY_ROWS || columns <= SHORT_ROW) &&
           (along_memory || rows * columns <= SHORT_ROW);
}

/* realise.c and address.c */

tn_status tn__draft_realise(tn__draft *draft, const tn__graph *graph);
void tn__draft_address(tn__draft *draft);

/* Points the values at the nodes of another graph, and marks those that are stale. `resized` may be NULL for all. */
bool tn__draft_readdress(tn__draft *draft, const tn__graph *graph, const bool *resized);

/* group.c */

tn_status tn__draft_group(tn__draft *draft);

/* Lines a group's members up again, for their present sizes. `room` is any emission. */
bool tn__group_refit(const tn__draft *draft, tn__group *group, tn__emission *room);

/* Whether a group that was emitted as `kernel` may run so. */
bool tn__group_is_valid(const tn__draft *draft, const tn__group *group, const tn__kernel *kernel);

/* space.c */

int64_t tn__group_section_size(const tn__group *group, tn__section section);

/* Makes a group of one value, over its own shape. */
void tn__group_start(const tn__draft *draft, int index, tn__group *group);

/* Splits an axis of a group's space in two, if there is room for another. */
bool tn__group_split(tn__group *group, tn__split split);

/* Adds the one member of `alone` to `group`, splitting axes until the paired sizes agree; or fails. */
bool tn__group_line_up(tn__group *group, const tn__group *alone, const tn__pairing *pairing);

/* The operand whose strides best say how the kernel should walk its space, or NULL. */
const tn__operand *tn__leading_operand(const tn__kernel *kernel);

/* Sorts and collapses the axes of an emitted kernel, whose axes lie in the given sections. */
void tn__simplify_space(tn__kernel *kernel, const uint8_t *section);

/* emit.c */

/* Writes a group out over its own space. It fails if the group is no valid kernel: a member reads another anywhere
 * but at the same point, or a limit is passed. As a `trial`, it takes every member to be stored. */
bool tn__emit(const tn__draft *draft, const tn__group *group, bool trial, tn__emission *emission);

/* The kernel that copies the first input of a value that is changed in place into that value's own memory. */
void tn__emit_copy(const tn__draft *draft, int index, tn__emission *emission);

/* lower.c, join.c and share.c */

/* The first and the last step that use a slot; INT_MAX if its value outlives the plan. */
typedef struct tn__life {
    int first, last;
} tn__life;

/* Fills in the plan but for its scratch slots, and makes the kernel of each step. `*lives` has room for those slots. */
tn_status tn__draft_lower(tn__draft *draft, const tn__graph *graph, tn__plan *plan, tn__kernel **kernels,
                          tn__life **lives);

/* Makes a step's kernel for the present sizes, and tells whether the step is still valid. */
bool tn__step_refit(tn__draft *draft, const tn__step *step, tn__emission *emission);

/* Sets the `joining` of the steps and their kernels, and lengthens the lives of what they use to match. */
void tn__join_steps(tn__plan *plan, tn__kernel *kernels, tn__life *lives);

/* Merges slots whose `lives` do not overlap, and renumbers them throughout the plan. */
tn_status tn__share_slots(tn__plan *plan, int value_count, const size_t *bytes, const tn__life *lives);

#endif
