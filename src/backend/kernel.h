/* The flat description of one kernel: all that the planner tells a back end.
 *
 * A kernel visits every point of a `space` and runs a straight-line program there. The space's axes fall into three
 * sections, outer, rows and columns, and a point is three numbers: its row-major index within each section. Axes are
 * already collapsed and, where their order is free, sorted so that the last one runs along memory. A section may have
 * no axes, and then has the one index 0. No kernel stores into an empty tensor, but what it sums over may be empty. */
#ifndef TN_BACKEND_KERNEL_H
#define TN_BACKEND_KERNEL_H

#include "base/function.h"
#include "base/shape.h"
#include <tenon/device.h>

enum {
    TN__MAX_INSTRUCTIONS = 160,
    TN__MAX_OPERANDS = 32,
    TN__MAX_SCALARS = 48,
    TN__MAX_REDUCTIONS = 8, /* in one program */
    TN__MAX_DIRECT = 6
};

/* "Direct" operands come first in a kernel's list, and keep their own shapes. The family's template reads them. */
typedef enum tn__family {
    /* The program alone. Every axis is a column. */
    TN__MAP,
    /* The program, with TN__OP_REDUCE combining the columns of each row. Either section may be the one that runs along
     * memory. With one pass, no per-element value depends on a reduction, so a row may be split among workers. More
     * passes (softmax, norms) come only with rows of at most TN__MAX_ROW_LENGTH columns. */
    TN__REDUCE,
    /* Direct operands a[batch..., m, k] and b[batch..., k, n], of one type, one rank and any strides. The sections
     * count the batch, m and n, and TN__OP_PRODUCT is the sum over k. Integers wrap, and bool is "any of both". */
    TN__MATMUL,
    /* Dense direct operands of one float type; see tn__convolution. The rows count the result's first three axes,
     * and the columns its last. */
    TN__CONVOLUTION,
    /* Dense direct operands: the vector or block, then the arrays of a sparse matrix. The columns count the result's
     * elements, and TN__OP_PRODUCT is each one's value. The program may reduce them all, in one pass. */
    TN__SPARSE,
    /* The rest have no program. Their operands are dense, with three axes, and they work along the middle one.
     * Operands: x, result. Running TN__SUM or TN__PRODUCT, in x's type, which is f32, f64, i64 or u64. */
    TN__SCAN,
    /* Operands: x of any type, i64 result. The positions that sort x, stably, with NaN above everything. */
    TN__SORT,
    /* Operands: i64 index[outer or 1, m, inner or 1], values[outer, m, inner], target[outer, n, inner], which is
     * updated in place. An index is below n, and a negative one is skipped. Duplicates add up in the order of m, in
     * the widened type, or else the last one wins. */
    TN__SCATTER
} tn__family;

enum { TN__MAX_ROW_LENGTH = 1 << 16 };

/* TN__MAX and TN__MIN give NaN if they meet one. TN__ARGMAX and TN__ARGMIN give the lowest position among the NaNs, or
 * else among the extremes. Only sums and products meet empty rows, and only in f32, f64, i64 and u64; a float sum is
 * a tree or is blocked, so that its error does not grow with the length. */
typedef enum tn__reduction { TN__SUM, TN__PRODUCT, TN__MAX, TN__MIN, TN__ARGMAX, TN__ARGMIN } tn__reduction;

/* Below, a, b and c are the values of the earlier instructions that `argument` names. */
typedef enum tn__opcode {
    TN__OP_LOAD,     /* the element of operand `slot` at this point */
    TN__OP_POSITION, /* i64: that element's number; the operand has a layout and no memory */
    TN__OP_SCALAR,   /* scalar `slot` of the launch */
    TN__OP_APPLY,    /* tn__function `detail` of a, or a and b, which have one type */
    TN__OP_CAST,     /* a, converted as by tn__scalar_cast */
    TN__OP_SELECT,   /* a ? b : c, where a is bool */
    TN__OP_CHECK,    /* i64: a if 0 <= a < b; else -1, and the launch's fault word is raised */
    TN__OP_GATHER,   /* as a load, but a * `step` elements further on; zero if the i64 a is negative */
    TN__OP_REDUCE,   /* tn__reduction `detail` of a over the row; for the two that give a position, b is it, in i64 */
    TN__OP_PRODUCT,  /* the family's own result at this point, accumulated in the widened type and then rounded */
    TN__OP_STORE     /* writes a, which has its type, to operand `slot`. Stores come last */
} tn__opcode;

/* What a value varies with. Only TN__REDUCE and TN__SPARSE have per-row values. A per-row store happens once for each
 * row, and a per-element store at every point, whatever the level of the value. */
typedef enum tn__level { TN__UNIFORM, TN__PER_ROW, TN__PER_ELEMENT } tn__level;

/* Every value is rounded or wrapped to its `type`, and nothing is contracted into a fused multiply-add. */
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
} tn__operand;

enum { TN__SHIFT_MULTIPLE = 16 }; /* in elements, so a shift keeps whatever alignment an offset has */

/* The three products among x[n, h, w, c], weight[k, r, s, c / groups] and y[n, p, q, k], where y[n, p, q, k] sums
 * x[n, p * stride[0] - padding[0] + r * dilation[0], likewise for q and s, c] * weight[k, r, s, c], over k's group of
 * channels, with x zero outside its bounds. Each is named for what it yields. */
typedef enum tn__convolution_result {
    TN__CONVOLUTION_OUTPUT, /* y from x and weight */
    TN__CONVOLUTION_INPUT,  /* the gradient of x, from y and weight */
    TN__CONVOLUTION_WEIGHT, /* the gradient of weight, from x and y */
    /* No product, but the same windows: y from x alone, as TN__MAX over each channel's `taps` that lie in bounds. */
    TN__CONVOLUTION_LARGEST
} tn__convolution_result;

typedef struct tn__convolution {
    int32_t result;    /* tn__convolution_result */
    int32_t precision; /* tn_precision */
    int32_t stride[2], padding[2], dilation[2], taps[2];
    int64_t groups;
} tn__convolution;

/* What a family needs beyond its operands. Unused bytes are zero, so that `words` can go into a key. */
typedef union tn__parameters {
    int64_t words[1 + TN_MAX_RANK];
    tn_precision precision; /* TN__MATMUL */
    tn__convolution convolution;
    tn__reduction scan;
    bool descending; /* TN__SORT */
    bool add;        /* TN__SCATTER */
} tn__parameters;

typedef enum tn__section { TN__OUTER, TN__ROWS, TN__COLUMNS } tn__section;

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
} tn__kernel;

/* The number of indices in a section. */
static inline int64_t tn__section_size(const tn__kernel *kernel, tn__section section) {
    int64_t size = 1;
    for (int d = kernel->first_axis[section]; d < kernel->first_axis[section + 1]; d++)
        size *= kernel->space.size[d];
    return size;
}

/* The planner keeps this within the back end's `argument_bytes`: a pointer, an offset and strides for each operand,
 * the scalars, and room for the sizes and whatever else the template takes. */
static inline size_t tn__argument_bytes(int operands, int scalars, int rank) {
    return (size_t)operands * (16 + 8 * (size_t)rank) + 8 * (size_t)scalars + 192;
}

#endif
