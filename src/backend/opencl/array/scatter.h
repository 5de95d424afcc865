/* Scatters whose results repeat. scatter.c chooses among their methods. */
#ifndef TN_BACKEND_OPENCL_ARRAY_SCATTER_H
#define TN_BACKEND_OPENCL_ARRAY_SCATTER_H

#include "backend/opencl/array/lines.h"

enum { TN__SCATTER_INDEX, TN__SCATTER_VALUES, TN__SCATTER_TARGET }; /* operands */

/* Adds scatter.cl, with its operands and numbers. */
void tn__emit_scatter(tn__emitter *emitter);

/* The same, with LANES. Returns the work-items that it takes to serve all lines once. */
int64_t tn__emit_scatter_in_lanes(tn__emitter *emitter);

/* What is added to a negative index. */
static inline int64_t tn__scatter_lift(const tn__kernel *kernel) {
    return kernel->parameters.scatter.wraps ? tn__lines_of(kernel, TN__SCATTER_TARGET).length : 0;
}

static inline void tn__pass_faults(const tn__emitter *emitter, tn__cl_routine *routine) {
    tn__pass_place(routine, (tn__place){TN__FAULT_WORD, 0, sizeof(cl_uint), emitter->arena_relative});
}

/* Whether staging the target in local memory is faster than a sort. */
bool tn__suits_staged_scatter(const tn__cl *cl, const tn__kernel *kernel);

tn__cl_preparer tn__prepare_staged_scatter, tn__prepare_sorted_scatter;

#endif
