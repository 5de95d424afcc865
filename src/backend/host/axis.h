/* The families without a program. Their operands are dense, [outer, length, inner], and they work along the middle. */
#ifndef TN_BACKEND_HOST_AXIS_H
#define TN_BACKEND_HOST_AXIS_H

#include "backend/host/host.h"

typedef struct tn__host_axis {
    tn__host_routine base;
    tn__parameters parameters;
    int64_t outer, length, inner; /* of the second operand */
    struct {
        tn_dtype type;
        tn_shape shape;
        int64_t offset;
    } operands[3];
} tn__host_axis;

/* Makes the routine of such a kernel. `name` starts its summary. */
tn_status tn__host_axis_make(const tn__kernel *kernel, const char *name,
                             void (*run)(const tn__host *host, const tn__host_routine *routine,
                                         const tn__launch *launch),
                             tn__host_routine **routine);

typedef struct tn__host_axis_job {
    const tn__host_axis *axis;
    const tn__launch *launch;
    int64_t tasks;
} tn__host_axis_job;

/* The address of an operand's element [outer, 0, inner]. An axis of size 1 is broadcast. */
void *tn__host_axis_at(const tn__host_axis_job *job, int slot, int64_t outer, int64_t inner);

#endif
