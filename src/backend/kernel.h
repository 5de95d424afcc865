/* The flat description of one kernel: all that the planner tells a back end.
 *
 * A kernel visits every point of a `space` and runs a straight-line program there. The space's axes fall into three
 * sections, outer, rows and columns, and a point is three numbers: its row-major index within each section. Axes are
 * already collapsed and, where their order is free, sorted so that the last one runs along memory. A section may have
 * no axes, and then has the one index 0. No kernel stores into an empty tensor, but what it sums over may be empty. */
#ifndef TN_BACKEND_KERNEL_H
#define TN_BACKEND_KERNEL_H

#include "backend/families.h"
#include "base/function.h"
#include "base/shape.h"

enum {
    TN__MAX_INSTRUCTIONS = 160,
    TN__MAX_OPERANDS = 32,
    TN__MAX_SCALARS = 48,
    TN__MAX_REDUCTIONS = 8, /* in one program */
    TN__MAX_DIRECT = 8
};

enum { TN__MAX_ROW_LENGTH = 1 << 16 };

/* Below, a, b and c are the values of the earlier instructions that `argument` names. */
typedef enum tn__opcode {
    TN__OP_LOAD,     /* the element of operand `slot` at this point */
    TN__OP_POSITION, /* i64: that element's number; the operand has a layout and no memory */
    TN__OP_SCALAR,   /* scalar `slot` of the launch */
    TN__OP_APPLY,    /* tn__function `detail` of a, or a and b, which have one type */
    TN__OP_CAST,     /* a, converted as by tn__scalar_cast */
    TN__OP_SELECT,   /* a ? b : c, where a is bool */
    TN__OP_CHECK,    /* i64: a, or with `detail` a + b, if that is in [0, b); else -1, and a fault is raised */
    TN__OP_GATHER,   /* as a load, but a * `step` elements further on; zero if the i64 a is negative */
    TN__OP_REDUCE,   /* tn__reduction `detail` of a over the row; for the two that give a position, b is it, in i64 */
    TN__OP_PRODUCT,  /* the family's result `slot` at this point, accumulated in the widened type and then rounded */
    TN__OP_STORE     /* writes a, which has its type, to operand `slot`. Stores come last */
} tn__opcode;

/* What a value varies with. See tn__may_reduce. A per-row store happens once for each
 * row, and a per-element store at every point, whatever the level of the value. */
typedef enum tn__level { TN__UNIFORM, TN__PER_ROW, TN__PER_ELEMENT } tn__level;

/* Every value is rounded or wrapped to its `type`, and only TN__FN_TERM may become a fused multiply-add. */
typedef struct tn__instruction {
    uint8_t opcode; /* tn__opcode */
    uint8_t detail;
    uint8_t type;  /* tn_dtype */
    uint8_t level; /* tn__level */
    /* How many passes over the row must end before this value exists. A reduction gathers during pass `stage - 1`. */
    uint8_t stage;
    uint8_t slot;
    uint8_t argument_count;
    uint8_t argument[3];
} tn__instruction;

/* Buffers start on a boundary of 64 bytes or more, unless they are foreign; see `unaligned`. */
typedef struct tn__operand {
    tn_dtype type;
    /* Over the kernel's space, unless the operand is direct. Each launch adds a shift to the offset. */
    tn__layout layout;
    int64_t step;   /* of TN__OP_GATHER */
    int64_t extent; /* no element number that the kernel forms for it, shift included, is larger in magnitude */
    bool stored;
    /* An in-place update: a load and a per-element store with the same memory and layout both say so. Every load of a
     * point must then come before its stores. It occurs only in kernels of one pass, and never for direct operands. */
    bool aliased;
    bool unaligned; /* foreign memory, aligned to its element only */
    /* A load that strays outside the elements `lowest` to `highest`, which move with the shift. It must not touch
     * memory there, and may give any value, since the program discards it. */
    bool clamped;
    int64_t lowest, highest;
} tn__operand;

enum { TN__SHIFT_MULTIPLE = 16 }; /* in elements, so a shift keeps whatever alignment an offset has */

typedef enum tn__section { TN__OUTER, TN__ROWS, TN__COLUMNS } tn__section;

/* Kernels that are prepared together, and then always launched in their order, may share one launch: a joint. It has up
 * to TN__MAX_JOINED members. Each is a leader or follows one, and none writes memory that another leader or its
 * followers use. A back end may as well launch them one by one. */
typedef enum tn__joining {
    TN__APART,  /* it is the first leader, or alone */
    TN__BESIDE, /* a further leader */
    TN__AFTER   /* a follower: a small kernel that runs once the member before it is done */
} tn__joining;

enum { TN__MAX_JOINED = 8 };

typedef struct tn__kernel {
    tn__family family;
    tn_shape space;
    int first_axis[4]; /* section s is the axes first_axis[s] to first_axis[s + 1] - 1 */
    int passes;        /* over each row: 1 + the highest stage of any per-element instruction, or of a reduced value */
    tn__parameters parameters;
    tn_shape result; /* of a family that has TN__OP_PRODUCT: the product's own shape */
    int direct_count, operand_count, scalar_count, instruction_count;
    tn__operand operands[TN__MAX_OPERANDS];
    tn__instruction program[TN__MAX_INSTRUCTIONS];
    /* Its plan has been fitted to new sizes, and will be again: a variant that serves many sizes is worth more than one
     * that is a little faster at these. Both must add in the same order, since which size came first is chance. */
    bool resized;
    bool columns_resized; /* and its rows have another length than they first had */
    tn__joining joining;
} tn__kernel;

/* The number of indices in a section. */
static inline int64_t tn__section_size(const tn__kernel *kernel, tn__section section) {
    int64_t size = 1;
    for (int d = kernel->first_axis[section]; d < kernel->first_axis[section + 1]; d++)
        size *= kernel->space.size[d];
    return size;
}

/* The planner keeps this within the back end's `argument_bytes`: a pointer, an offset, strides and bounds for each
 * operand, the scalars, and room for the sizes and whatever else the template takes. */
size_t tn__argument_bytes(const tn__kernel *kernel);

/* Whether one routine would serve both. */
bool tn__kernel_equal(const tn__kernel *a, const tn__kernel *b);

#endif
