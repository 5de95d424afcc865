/* The innermost loops of the host back end. One template is compiled for each instruction set, and the widest that the
 * processor has is chosen at run time. */
#ifndef TN_BACKEND_HOST_LOOPS_H
#define TN_BACKEND_HOST_LOOPS_H

#include "backend/host/pragmas.h"
#include "backend/kernel.h"

/* The types that values are computed in. Narrower ones are widened on loading, and bool is a u32. */
typedef enum tn__host_lane {
    TN__LANE_F32,
    TN__LANE_F64,
    TN__LANE_I32,
    TN__LANE_I64,
    TN__LANE_U32,
    TN__LANE_U64,
    TN__LANE_COUNT
} tn__host_lane;

static inline tn__host_lane tn__host_lane_of(tn_dtype type) {
    static const tn__host_lane lanes[TN__TYPE_COUNT] = {
        [TN_F32] = TN__LANE_F32, [TN_F64] = TN__LANE_F64, [TN_I32] = TN__LANE_I32,
        [TN_I64] = TN__LANE_I64, [TN_U32] = TN__LANE_U32, [TN_U64] = TN__LANE_U64};
    return lanes[tn__types[type].lane];
}

static inline size_t tn__host_lane_size(tn_dtype type) { return tn__lane_size(type); }

/* An element-wise loop runs over whole groups of this many, up to the one that holds element `count - 1`. With no
 * scalar remainder, an element's result cannot depend on where in a block it lies. */
enum { TN__HOST_GROUP = 16 };

enum { TN__HOST_CACHE_LINE = 64 };

/* `out` is apart from the arguments, or is one of them with elements of the same size. */
typedef void tn__host_loop(void *out, const void *a, const void *b, const void *c, size_t count);

/* Partly reduced values, with their positions if the reduction gives one. */
typedef struct tn__host_partial {
    void *value;
    int64_t *position;
} tn__host_partial;

/* Unlike element-wise loops, these touch no element past their counts. */
typedef struct tn__host_reducer {
    /* Combines `a` and `b` element by element. `out` may be `a`. */
    void (*merge)(tn__host_partial out, tn__host_partial a, tn__host_partial b, size_t count);
    /* Reduces each of `height` runs of `width` elements to one. */
    void (*fold)(tn__host_partial out, tn__host_partial in, size_t height, size_t width);
} tn__host_reducer;

/* Elements on a lattice in memory, with strides in elements. */
typedef struct tn__host_plane {
    char *start;
    int64_t down, across;
} tn__host_plane;

static inline tn__host_plane tn__host_transposed(tn__host_plane plane) {
    return (tn__host_plane){plane.start, plane.across, plane.down};
}

/* A chain takes a block of elements, at most so many, through all its links in the processor's registers. */
enum { TN__HOST_BLOCK = 64 };

/* What a link does with the block x that the chain holds, and with its operand y. Only loops_chain.h can call it. The
 * second entry is for a y that repeats. */
typedef void tn__host_link_entry(void);
typedef const struct tn__host_link_code { tn__host_link_entry *entries[2]; } tn__host_link_code;

typedef struct tn__host_link {
    tn__host_link_entry *entry;
    char *start;
    int64_t down, across; /* in bytes. Where `across` is 0, every block of a line meets the same memory */
    bool repeats;         /* one element serves the whole line. No link that converts its operand takes that */
} tn__host_link;

/* Which partial results the links that reduce leave in their operands. */
typedef enum tn__host_folding {
    TN__FOLD_NOTHING, /* the terms themselves */
    TN__FOLD_ACROSS,  /* a cache line of them for each line, so `across` is 0 */
    TN__FOLD_DOWN     /* one line for all, so `down` is 0 */
} tn__host_folding;

/* Where two operands are named, the second is that of the next link, which has no code. */
typedef struct tn__host_links {
    /* Runs links over lines of at least a block, and moves their operands. It needs room for one more link. A line's
     * last block overlaps the one before, so unless lines are whole blocks, no output may be an input too. */
    void (*run)(tn__host_link *links, size_t count, int64_t height, int64_t width, tn__host_folding folding);
    /* x = y and y = x, by the type of y's elements, where bool is a u32. f16 and bf16 are rounded already. */
    tn__host_link_code *take[TN__TYPE_COUNT], *keep[TN__TYPE_COUNT];
    tn__host_link_code *fetch, *fetch_and_take; /* these ask for the memory some way past y */
    /* x = f(x, y) and x = f(y, x); NULL for a function that is too long to gain from a chain. */
    tn__host_link_code *apply[TN__FUNCTION_COUNT], *reversed[TN__FUNCTION_COUNT];
    tn__host_link_code *cast[TN__TYPE_COUNT]; /* to bool, and to the floats that share these lanes */
    /* On truth values. All but `from_bool` are only for the lanes of f32, which are as wide as theirs. */
    tn__host_link_code *from_bool, *logic[TN__FUNCTION_COUNT], *keep_bytes;
    tn__host_link_code *select; /* x = x ? y : z */
    /* These reduce x or x * x into y, or x * y into z. Products are rounded, and x stays. The second code of each is
     * for TN__FOLD_ACROSS. */
    tn__host_link_code *fold[TN__ARGMIN + 1][2], *sum_squares[2], *sum_products[2];
} tn__host_links;

/* A rectangle of taps, with a line of weights for each. Distances are in elements. */
typedef struct tn__host_filter {
    const void *weights;
    int64_t rows, columns, pitch; /* between the taps' weights */
    int64_t down, across;         /* between what they read */
} tn__host_filter;

/* Filters that each read all channels: some rows of taps, whose channels lie in runs. Distances are in elements. */
typedef struct tn__host_bank {
    const float *weights; /* in panels of [rows, runs, run, TN__HOST_GROUP], each for so many filters */
    int64_t filters, panel;
    int64_t rows, runs, run;
    int64_t down, across; /* between the runs in the source */
} tn__host_bank;

typedef struct tn__host_lane_loops {
    tn__host_loop *apply[TN__FUNCTION_COUNT]; /* NULL where the function's rule lets no such type through */
    tn__host_loop *cast[TN__TYPE_COUNT];      /* into the lanes of each type, rounded or wrapped to that type */
    tn__host_loop *select;
    const tn__host_links *links; /* NULL for integers */
    tn__host_reducer reduce[TN__ARGMIN + 1];
    /* Adds a * b to `sums` element by element, a line at a time. Lines are dense, or for `b` may repeat one value. */
    void (*multiply_add)(const tn__host_plane *sums, const tn__host_plane *a, const tn__host_plane *b, int64_t height,
                         int64_t width);
    /* Sums x times the weights over the taps, for dense lines. It reads on to the end of a group. NULL for integers. */
    void (*filter)(const tn__host_plane *sums, const tn__host_plane *x, const tn__host_filter *filter, int64_t height,
                   int64_t width);
} tn__host_lane_loops;

struct tn__host_matmul;

typedef struct tn__host_loops {
    const char *name;
    int flops_per_cycle; /* of one core, in f32 */
    const tn__host_lane_loops *lanes[TN__LANE_COUNT];
    /* From elements in memory to lanes and back; NULL for a type whose lanes are its elements. */
    tn__host_loop *widen[TN__TYPE_COUNT], *narrow[TN__TYPE_COUNT];
    tn__host_loop *to_f64[TN__TYPE_COUNT]; /* from f16 and bf16 in memory */
    /* Such a type's functions that only pick or change bits, and its select, on elements as they lie in memory. */
    tn__host_loop *(*packed)(tn__function function, tn_dtype type);
    tn__host_loop *select_packed[3]; /* by the size of an element */
    /* Copies `height` by `width` elements of `size` bytes between planes that do not overlap. */
    void (*copy)(const tn__host_plane *to, const tn__host_plane *from, int64_t height, int64_t width, size_t size);
    /* Writes first, first + step, ... to exactly `count` elements. */
    void (*count_up)(int64_t *out, int64_t first, int64_t step, int64_t count);
    /* The same, but writes whether each of those numbers is negative. */
    void (*count_signs)(uint32_t *out, int64_t first, int64_t step, int64_t count);
    /* TN__OP_CHECK for exactly `count` elements. Returns whether all are in range. */
    bool (*check)(int64_t *out, const int64_t *index, int64_t limit, int64_t count, bool wraps);
    bool (*all_equal)(const int64_t *values, int64_t count);
    /* Turns f32 scores into exp(score - shift) * factor, in whole groups. What would be subnormal is zero. */
    void (*weigh)(float *scores, size_t count, float shift, float factor);
    /* Writes [count, filters] for pixels whose windows start `step` apart. NULL without a fused multiply-add. */
    void (*convolve)(float *sums, const float *x, int64_t step, const tn__host_bank *bank, int64_t count);
    /* A kernel for tn__host_gemm, which may decline. NULL where CBLAS does it all. */
    bool (*gemm)(const struct tn__host_matmul *p, void *room);
} tn__host_loops;

extern const tn__host_loops tn__host_portable_loops, tn__host_avx2_loops, tn__host_avx512_loops;

/* The sets of loops that this processor can run, widest first, and then NULL. */
const tn__host_loops *tn__host_loops_at(size_t rank);

#endif
