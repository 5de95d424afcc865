/* What scans, sorts and scatters share. Each works along the middle axis of dense arrays [outer, length, inner], and
 * a line is the elements that differ on that axis alone. */
#ifndef TN_BACKEND_OPENCL_ARRAY_LINES_H
#define TN_BACKEND_OPENCL_ARRAY_LINES_H

#include "backend/opencl/array/geometry.h"

static inline void tn__pass_index(const tn__emitter *emitter, tn__cl_routine *routine, int64_t value) {
    tn__cl_pass_int(routine, value, emitter->wide ? sizeof(cl_ulong) : sizeof(cl_uint));
}

/* A stable sort of the lines of operand 0. An output that it does not give may have any place. */
typedef struct tn__sort {
    tn__place positions, values; /* the first is i64 */
    bool gives_positions, gives_values;
    bool descending;
    bool low_words; /* the elements are integers that their low 32 bits tell apart, and any order of those will do */
} tn__sort;
tn_status tn__prepare_sort(tn__cl *cl, const tn__kernel *kernel, const tn__sort *sort, tn__cl_routine *routine);

#endif
