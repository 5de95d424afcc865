/* What the operands of a TN__GEMV kernel mean: y[rows, lines] = x[rows, depth] @ transpose(w[lines, depth]).
 *
 * It is for so few rows that reading w takes all the time, so w stays as small as it is stored. Operand 0 is x, in f16,
 * bf16 or f32. With the format TN_QUANT_NONE, operand 1 is w, in f16 or bf16. With any other, w's planes follow, and
 *
 *     w = scale * factor * (code + 16 * high bits - bias) + sign * minimum * minimum's factor
 *
 * without what the format lacks. The depth is a multiple of TN__GEMV_MULTIPLE, and there are at least
 * TN__GEMV_FEWEST_LINES lines, since no line is shared among work-groups or threads.
 *
 * A second matrix like the first may follow it, and gives the program a second product.
 *
 * TN__QUANTIZED_MATMUL has the same operands for more rows, with one quantised matrix. It rounds the weights to the
 * type of x. */
#ifndef TN_BACKEND_GEMV_H
#define TN_BACKEND_GEMV_H

#include <tenon/quantize.h>

enum { TN__GEMV_MULTIPLE = 32, TN__GEMV_FEWEST_LINES = 64 };

/* Numbers of `width` bits, in groups of `span` bytes. A group's first `span` numbers take the lowest bits of its bytes,
 * the next take the bits above those, and so on. */
typedef struct tn__bit_plane {
    int width, span;
} tn__bit_plane;

typedef struct tn__packing {
    tn__bit_plane codes; /* of 4 bits, or else i8 */
    tn__bit_plane high;  /* of no width if there is none */
    int bias;
    int block; /* elements with one f16 scale and minimum */
    int run;   /* elements with one i8 factor; a whole block if there are no factors */
    int sign;  /* of the minima; 0 if there are none */
} tn__packing;

/* X(format, the members of its tn__packing) */
#define TN__PACKINGS(X)                                                                                                \
    X(TN_QUANT_Q8_0, {8, 32}, {0, 0}, 0, 32, 32, 0)                                                                    \
    X(TN_QUANT_Q4_0, {4, 16}, {0, 0}, 8, 32, 32, 0)                                                                    \
    X(TN_QUANT_Q4_1, {4, 16}, {0, 0}, 0, 32, 32, 1)                                                                    \
    X(TN_QUANT_Q5_0, {4, 16}, {1, 1}, 16, 32, 32, 0)                                                                   \
    X(TN_QUANT_Q5_1, {4, 16}, {1, 1}, 0, 32, 32, 1)                                                                    \
    X(TN_QUANT_Q4_K, {4, 32}, {0, 0}, 0, 256, 32, -1)                                                                  \
    X(TN_QUANT_Q5_K, {4, 32}, {1, 32}, 0, 256, 32, -1)                                                                 \
    X(TN_QUANT_Q6_K, {4, 64}, {2, 32}, 32, 256, 16, 0)

/* Its codes have no width if the kernel does not take the format's planes. */
static inline tn__packing tn__packing_of(tn_quantization format) {
#define TN__PACKING_CASE(name, ...)                                                                                    \
    case name:                                                                                                         \
        return (tn__packing){__VA_ARGS__};
    switch (format) {
        TN__PACKINGS(TN__PACKING_CASE)
    default:
        return (tn__packing){0};
    }
}

/* In the order of the operands. Floats have only the first. */
typedef enum tn__plane {
    TN__CODES,
    TN__SCALES,
    TN__HIGH_BITS,
    TN__FACTORS,
    TN__MINIMA,
    TN__MINIMUM_FACTORS,
    TN__PLANE_COUNT
} tn__plane;

/* The operand that holds a plane of the first matrix or of the second, or 0 if the format has no such plane. */
static inline int tn__plane_slot(const tn__packing *p, int matrix, tn__plane plane) {
    bool factors = p->run < p->block;
    bool has[TN__PLANE_COUNT] = {true, p->block > 0, p->high.width > 0, factors, p->sign != 0, factors && p->sign != 0};
    int slot = 0;
    for (int i = 0; i < TN__PLANE_COUNT; i++)
        slot += has[i] * (matrix + (i <= (int)plane));
    return has[plane] ? slot : 0;
}

static inline int tn__gemv_matrices(const tn__packing *p, int direct_count) {
    return tn__plane_slot(p, 1, TN__CODES) < direct_count ? 2 : 1;
}

#endif
