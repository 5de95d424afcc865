/* The kernel families that have a template of their own, beside maps and reductions. From a row come the family, the
 * primitive TN__NODE_NAME with all that the planner knows of it, and the entry points that each back end must define:
 * tn__host_prepare_name and tn__cl_prepare_name.
 *
 * The template reads a node's inputs itself. They are its kernel's first, "direct" operands, and keep their own shapes.
 * They are dense unless the family is TN__STRIDED. Without TN__EPILOGUE there is no program, and one operand for each
 * of the family's outputs follows. One that nobody needs has no memory, and is not `stored`. */
#ifndef TN_BACKEND_FAMILIES_H
#define TN_BACKEND_FAMILIES_H

#include "backend/sparse.h"
#include <tenon/device.h>
#include <tenon/quantize.h>

typedef enum tn__trait {
    TN__STRIDED = 1 << 0,  /* direct operands may have any strides */
    TN__EPILOGUE = 1 << 1, /* a program takes its result, as TN__OP_PRODUCT. The columns are the result's last axis */
    TN__BATCHED = 1 << 2,  /* the rows are then the axis before that alone, and the rest are outer */
    TN__ONE_ROW = 1 << 3,  /* or the columns are all axes, and the program may reduce them all, in one pass */
    TN__AROUND_AXIS = 1 << 4, /* each operand is seen as [outer, axis, inner], around the node's axis `detail` */
    TN__IN_PLACE = 1 << 5,    /* the result starts as the first input, which is no operand, and is changed in part */
    TN__KEEPS_ORDER = 1 << 6, /* output i may have the order in memory of input i's axes, if their last stays last */
    TN__PAIRS = 1 << 7,       /* two with one first input may share a kernel; the second's other inputs come next */
    TN__LEADS = 1 << 8,       /* it is often shorter than a launch, so others may join it; see tn__joining */
    TN__CHECKS = 1 << 9       /* its template may raise a fault, as TN__OP_CHECK does */
} tn__trait;

/* X(NAME, name, its member of tn__parameters, outputs, traits) */
#define TN__FAMILIES(X)                                                                                                \
    /* a[batch..., m, k] and b[batch..., k, n], of one type and one rank. Integers wrap, and bool is "any of both". */ \
    X(MATMUL, matmul, precision, 1, TN__STRIDED | TN__EPILOGUE | TN__BATCHED)                                          \
    /* A few rows times half-precision or quantised weights; see backend/gemv.h. */                                    \
    X(GEMV, gemv, format, 1, TN__EPILOGUE | TN__PAIRS | TN__LEADS)                                                     \
    /* The same operands, for any number of rows from two on, and quantised weights. */                                \
    X(QUANTIZED_MATMUL, quantized_matmul, format, 1, TN__EPILOGUE)                                                     \
    /* Two operands of one float type; see tn__convolution. */                                                         \
    X(CONVOLUTION, convolution, convolution, 1, TN__EPILOGUE)                                                          \
    /* y from x alone, as the maximum over those of each channel's `taps` that lie in bounds; or which tap won. Or     \
     * the gradient of x, from that of y and the winners as u8. */                                                     \
    X(MAX_POOL, max_pool, convolution, 1, TN__EPILOGUE)                                                                \
    /* A vector or a block, then the arrays of a sparse matrix; see backend/sparse.h. */                               \
    X(SPARSE, sparse, sparse, 1, TN__EPILOGUE | TN__ONE_ROW)                                                           \
    /* The same operands, but it solves with the matrix, which is triangular. */                                       \
    X(SUBSTITUTION, substitution, sparse, 1, TN__EPILOGUE | TN__ONE_ROW)                                               \
    /* Query, key and value, and perhaps more; see backend/attention.h. Outputs: the output, and its statistics. */    \
    X(ATTENTION, attention, attention, 2, TN__STRIDED | TN__KEEPS_ORDER)                                               \
    /* The same, with both those outputs and a cotangent. Outputs: the gradients of query, key and value. */           \
    X(ATTENTION_GRADIENT, attention_gradient, attention, 3, TN__STRIDED | TN__KEEPS_ORDER)                             \
    /* The cumulative TN__SUM or TN__PRODUCT of x, in its type, which is f32, f64, i64 or u64. */                      \
    X(SCAN, scan, scan, 1, TN__AROUND_AXIS)                                                                            \
    /* One tn__dense_step on a batch of matrices; see backend/dense.h. */                                              \
    X(DENSE, dense, dense, 2, TN__STRIDED)                                                                             \
    /* A stable sort of x, of any type, with NaN above everything, or a run of its places; see tn__sorting. Outputs:   \
     * the i64 positions, and the values. */                                                                           \
    X(SORT, sort, sorting, 2, TN__AROUND_AXIS)                                                                         \
    /* A sorted vector and a vector of values, both in one type of 32 or 64 bits: how many elements of the first go    \
     * before each value, as i64. See tn__searching. */                                                                \
    X(SEARCH, search, searching, 1, TN__AROUND_AXIS)                                                                   \
    /* The i64 positions of a bool vector's true elements, which are exactly as many as the result has room for. */    \
    X(NONZERO, nonzero, none, 1, TN__AROUND_AXIS)                                                                      \
    /* Two parts of a signal, and two tables of weights; see backend/fourier.h. Outputs: two parts of a spectrum. */   \
    X(FOURIER, fourier, fourier, 2, TN__AROUND_AXIS)                                                                   \
    /* i64 index[outer or 1, m, inner or 1] and values[outer, m, inner], into [outer, n, inner]. An index is below n,  \
     * and a negative one is skipped; but see tn__scatter_parameters. */                                               \
    X(SCATTER, scatter, scatter, 1, TN__AROUND_AXIS | TN__IN_PLACE | TN__CHECKS)

#define TN__FAMILY_ENUMERATOR(NAME, ...) TN__##NAME,
typedef enum tn__family {
    /* The program alone. Every axis is a column. */
    TN__MAP,
    /* The program, with TN__OP_REDUCE combining the columns of each row. Either section may be the one that runs along
     * memory. With one pass, no per-element value depends on a reduction, so a row may be split among workers. More
     * passes (softmax, norms) come only with rows of at most TN__MAX_ROW_LENGTH columns. */
    TN__REDUCE,
    /* No plan has one, and `host` runs none; see backend/pass.h. */
    TN__PASS,
    TN__FAMILIES(TN__FAMILY_ENUMERATOR) TN__FAMILY_COUNT
} tn__family;

static inline bool tn__family_has(tn__family family, tn__trait trait) {
#define TN__FAMILY_TRAITS(NAME, name, member, outputs, traits) [TN__##NAME] = (traits),
    static const unsigned traits[TN__FAMILY_COUNT] = {TN__FAMILIES(TN__FAMILY_TRAITS)};
    return traits[family] & trait;
}

/* Whether the program of such a kernel may have per-row values. */
static inline bool tn__may_reduce(tn__family family) {
    return family == TN__REDUCE || tn__family_has(family, TN__ONE_ROW);
}

/* TN__MAX and TN__MIN give NaN if they meet one. TN__ARGMAX and TN__ARGMIN give the lowest position among the NaNs, or
 * else among the extremes. Only sums and products meet empty rows, and only in f32, f64, i64 and u64; a float sum is
 * a tree or is blocked, so that its error does not grow with the length. */
typedef enum tn__reduction { TN__SUM, TN__PRODUCT, TN__MAX, TN__MIN, TN__ARGMAX, TN__ARGMIN } tn__reduction;

/* The three products among x[n, h, w, c], weight[k, r, s, c / groups] and y[n, p, q, k], where y[n, p, q, k] sums
 * x[n, p * stride[0] - padding[0] + r * dilation[0], likewise for q and s, c] * weight[k, r, s, c], over k's group of
 * channels, with x zero outside its bounds. Each is named for what it yields. */
typedef enum tn__convolution_result {
    TN__CONVOLUTION_OUTPUT, /* y from x and weight */
    TN__CONVOLUTION_INPUT,  /* the gradient of x, from y and weight */
    TN__CONVOLUTION_WEIGHT, /* the gradient of weight, from x and y */
    TN__POOL_WINNERS        /* in place of a pool's y, r * taps[1] + s for the first of its largest, or of its NaNs */
} tn__convolution_result;

typedef struct tn__convolution {
    int32_t result;    /* tn__convolution_result */
    int32_t precision; /* tn_precision */
    int32_t stride[2], padding[2], dilation[2], taps[2];
    int64_t groups;
} tn__convolution;

/* The `count` places from `first` on of the sorted order. A count of 0 stands for all. */
typedef struct tn__sorting {
    int64_t first, count;
    int64_t descending;
} tn__sorting;

/* What a scatter makes of the values that meet at a position. Sums are in the widened type, and in an order that the
 * indices alone decide. The extremes are for f32, f64, i64 and u64, and give NaN if they meet one. */
typedef enum tn__scattering { TN__PUT_LAST, TN__ADD_ALL, TN__KEEP_LARGEST, TN__KEEP_SMALLEST } tn__scattering;

typedef struct tn__scatter_parameters {
    uint8_t scattering; /* tn__scattering */
    bool distinct;      /* no index of a line repeats */
    /* The indices are yet to be checked, as by TN__OP_CHECK with the `detail` `wraps`. Only a back end that prefers
     * `checking_scatters` gets such. */
    bool checks, wraps;
    /* Each value counts as 1, whatever it is. Only a back end with `counted_bins` gets such: fewer than 2^32 values in
     * one line, for so many sums of i64. */
    bool counts;
} tn__scatter_parameters;

/* Whether the elements that equal a value go before it. TN__INTO_BINS takes the vector for two or more edges, and gives
 * the bin that holds the value, or -1. A bin holds its lower edge, and the last one its upper edge too. */
typedef enum tn__searching { TN__BEFORE_EQUALS, TN__AFTER_EQUALS, TN__INTO_BINS } tn__searching;

/* Those of tn_attention_options. */
typedef struct tn__attention_parameters {
    int64_t window;
    double dropout;
    float scale;
    uint8_t causal, aligned_to_end;
    uint16_t masked;
} tn__attention_parameters;

typedef struct tn__fourier_parameters {
    int64_t length;
    double scale;
    int32_t inverse, hermitian;
} tn__fourier_parameters;

typedef enum tn__dense_step {
    TN__SMALL_SOLVE,
    TN__SMALL_DETERMINANT,
    TN__ORTHOGONALISE,
    TN__DIAGONALISE,
    TN__LOWER_SOLVE,
    TN__CHOLESKY_PANEL,
    TN__LU_PANEL,
    TN__QR_PANEL,
    TN__TRIDIAGONALISE,
    TN__BISECT
} tn__dense_step;

/* What a family needs beyond its operands. A member has no padding, since its bytes go into the key of a plan. */
typedef union tn__parameters {
    int64_t words[1 + TN_MAX_RANK];
    tn_precision precision;
    tn_quantization format;
    tn__convolution convolution;
    tn__sparse_parameters sparse;
    tn__fourier_parameters fourier;
    const struct tn__pass *pass;
    tn__dense_step dense;
    tn__reduction scan;
    tn__sorting sorting;
    tn__scatter_parameters scatter;
    tn__searching searching;
    bool none;
    tn__attention_parameters attention;
} tn__parameters;

_Static_assert(sizeof(tn__parameters) == sizeof(((tn__parameters *)0)->words), "`words` covers every member");

#endif
