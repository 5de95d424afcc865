/* A dense direct operand of floats, in its lanes: where it lies, or if it is f16 or bf16, as a copy in f32. */
#ifndef TN_BACKEND_HOST_LANES_H
#define TN_BACKEND_HOST_LANES_H

#include "backend/host/host.h"

typedef struct tn__host_lanes {
    int slot;
    tn_dtype type;
    int64_t offset, count;
    size_t copy; /* its place in the scratch memory */
} tn__host_lanes;

/* Claims what the copy needs of a routine's memory. */
tn__host_lanes tn__host_lanes_of(const tn__kernel *kernel, int slot, tn__host_routine *routine);

char *tn__host_lanes_in(const tn__host *host, const tn__host_lanes *lanes, const tn__launch *launch);

#endif
