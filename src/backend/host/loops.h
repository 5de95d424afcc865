/* The innermost loops of the host back end. One template is compiled for each instruction set, and the widest that the
 * processor has is chosen at run time. */
#ifndef TN_BACKEND_HOST_LOOPS_H
#define TN_BACKEND_HOST_LOOPS_H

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

/* What a link of a chain does with the value x that the chain holds, and with its own operand y. */
typedef enum tn__host_link_kind {
    TN__LINK_TAKE,     /* x = y */
    TN__LINK_TAKE_F16, /* the same from f16 elements, in f32 lanes */
    TN__LINK_ADD,
    TN__LINK_SUB,
    TN__LINK_SUB_FROM, /* x = y - x */
    TN__LINK_MUL,
    TN__LINK_DIV,
    TN__LINK_DIV_INTO, /* x = y / x */
    TN__LINK_SQUARE,   /* its operand is all zero */
    TN__LINK_FETCH,    /* asks for the memory some way past y */
    TN__LINK_KEEP,     /* y = x */
    TN__LINK_WEIGH,    /* the next link, a sum, takes x * y for its term. The product is rounded, and x stays */
    TN__LINK_SUM       /* x is a term of the partial sums in y */
} tn__host_link_kind;

enum { TN__HOST_SUMS = 4 * TN__HOST_GROUP };

/* Which partial sums a chain makes. */
typedef enum tn__host_summing {
    TN__SUM_NOTHING, /* they are the terms themselves */
    TN__SUM_ACROSS,  /* for each line, TN__HOST_SUMS of them, and then its last `width % TN__HOST_SUMS` terms */
    TN__SUM_DOWN     /* the lines add up to one, so their operand's `down` is 0 */
} tn__host_summing;

/* The operand's lines are dense, or if it is only read, may each repeat one value. */
typedef struct tn__host_link {
    tn__host_plane operand;
    int64_t kind; /* tn__host_link_kind */
} tn__host_link;

/* A rectangle of taps, with a line of weights for each. Distances are in elements. */
typedef struct tn__host_filter {
    const void *weights;
    int64_t rows, columns, pitch; /* between the taps' weights */
    int64_t down, across;         /* between what they read */
} tn__host_filter;

typedef struct tn__host_lane_loops {
    tn__host_loop *apply[TN__FUNCTION_COUNT]; /* NULL where the function's rule lets no such type through */
    tn__host_loop *cast[TN__TYPE_COUNT];      /* into the lanes of each type, rounded or wrapped to that type */
    tn__host_loop *select;
    /* Runs links over lines, in whole groups, and moves their operands as it goes. NULL for integers. */
    void (*chain)(tn__host_link *links, size_t count, int64_t height, int64_t width, tn__host_summing summing);
    tn__host_reducer reduce[TN__ARGMIN + 1];
    /* Adds a * b to `sums` element by element, a line at a time. Lines are dense, or for `b` may repeat one value. */
    void (*multiply_add)(const tn__host_plane *sums, const tn__host_plane *a, const tn__host_plane *b, int64_t height,
                         int64_t width);
    /* Sums x times the weights over the taps, for dense lines. It reads on to the end of a group. NULL for integers. */
    void (*filter)(const tn__host_plane *sums, const tn__host_plane *x, const tn__host_filter *filter, int64_t height,
                   int64_t width);
} tn__host_lane_loops;

typedef struct tn__host_loops {
    const char *name;
    int flops_per_cycle; /* of one core, in f32 */
    const tn__host_lane_loops *lanes[TN__LANE_COUNT];
    /* From elements in memory to lanes and back; NULL for a type whose lanes are its elements. */
    tn__host_loop *widen[TN__TYPE_COUNT], *narrow[TN__TYPE_COUNT];
    /* Copies `height` by `width` elements of `size` bytes between planes that do not overlap. */
    void (*copy)(const tn__host_plane *to, const tn__host_plane *from, int64_t height, int64_t width, size_t size);
    /* Writes first, first + step, ... to exactly `count` elements. */
    void (*count_up)(int64_t *out, int64_t first, int64_t step, int64_t count);
    /* The same, but writes whether each of those numbers is negative. */
    void (*count_signs)(uint32_t *out, int64_t first, int64_t step, int64_t count);
    /* TN__OP_CHECK for exactly `count` elements. Returns the largest limit that an index broke, or -1. */
    int64_t (*check)(int64_t *out, const int64_t *index, const int64_t *limit, int64_t count, bool wraps);
    bool (*all_equal)(const int64_t *values, int64_t count);
    /* Turns f32 scores into exp(score - shift) * factor, in whole groups. What would be subnormal is zero. */
    void (*weigh)(float *scores, size_t count, float shift, float factor);
} tn__host_loops;

extern const tn__host_loops tn__host_portable_loops, tn__host_avx2_loops, tn__host_avx512_loops;

/* The sets of loops that this processor can run, widest first, and then NULL. */
const tn__host_loops *tn__host_loops_at(size_t rank);

#endif
