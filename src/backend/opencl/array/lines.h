/* What scans, sorts and scatters share. Each works along the middle axis of dense arrays [outer, length, inner], and
 * a line is the elements that differ on that axis alone. */
#ifndef TN_BACKEND_OPENCL_ARRAY_LINES_H
#define TN_BACKEND_OPENCL_ARRAY_LINES_H

#include "backend/opencl/array/geometry.h"

static inline size_t tn__index_bytes(const tn__emitter *emitter) {
    return emitter->wide ? sizeof(cl_ulong) : sizeof(cl_uint);
}

static inline void tn__pass_index(const tn__emitter *emitter, tn__cl_routine *routine, int64_t value) {
    tn__cl_pass_int(routine, value, tn__index_bytes(emitter));
}

typedef struct tn__lines {
    tn__place place;
    tn_dtype type;
    int64_t count, length, inner;
} tn__lines;

static inline tn__lines tn__lines_of(const tn__kernel *kernel, int slot) {
    const int64_t *size = kernel->operands[slot].layout.shape.size;
    return (tn__lines){tn__operand_place(kernel, slot), kernel->operands[slot].type, size[0] * size[2], size[1],
                       size[2]};
}

/* The size of group that a variant starts from, which has no more work-items than a byte has values. */
static inline int64_t tn__line_group(const tn__cl *cl) {
    return tn__power_below(tn__min(tn__min(cl->tuning.reduce_group, cl->base.info.max_group_size), 256));
}

/* Defines GROUP, and adds prefix.cl for sums of `type`. */
void tn__emit_prefix(tn__emitter *emitter, int64_t group, const char *type);

/* Adds peers.cl, which needs GROUP. */
void tn__emit_peers(tn__emitter *emitter);

/* Adds keys.cl for elements of `type`. */
void tn__emit_keys(tn__emitter *emitter, tn_dtype type);

/* Running sums or products. `result` may be the place of `x`. */
tn_status tn__prepare_scan(tn__cl *cl, const tn__kernel *kernel, const tn__lines *x, tn__place result,
                           tn__reduction reduction, tn__cl_routine *routine);

/* A stable sort of lines. An output that it does not give may have any place. */
typedef struct tn__sort {
    tn__lines x;
    int bits; /* the low ones, which tell its elements apart */
    /* Unless `limit` is 0, x lies in memory as i64 indices. `lift` is added to a negative one, and one that is then
     * outside [0, limit) counts as `limit`. */
    int64_t limit, lift;
    tn__sorting wanted;          /* with a count that is not 0 */
    tn__place positions, values; /* the first is i64 */
    bool gives_positions, gives_values;
    bool is_labelled; /* the positions to give are the elements' `labels`: an index_t for each */
    tn__place labels;
} tn__sort;

/* The first takes the second where that is faster. */
tn_status tn__prepare_sort(tn__cl *cl, const tn__kernel *kernel, const tn__sort *sort, tn__cl_routine *routine);
tn_status tn__prepare_radix_sort(tn__cl *cl, const tn__kernel *kernel, const tn__sort *sort, tn__cl_routine *routine);

/* Finds the elements at the wanted places, and changes `sort` into one of those alone. */
tn_status tn__prepare_selection(tn__cl *cl, const tn__kernel *kernel, tn__sort *sort, tn__cl_routine *routine);

#endif
