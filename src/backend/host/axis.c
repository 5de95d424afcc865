#include "backend/host/axis.h"

#include "base/memory.h"
#include <stdio.h>

tn_status tn__host_axis_make(const tn__kernel *kernel, const char *name,
                             void (*run)(const tn__host *host, const tn__host_routine *routine,
                                         const tn__launch *launch),
                             tn__host_routine **routine) {
    tn__host_axis *axis = tn__allocate_zeroed(1, sizeof *axis);
    if (!axis)
        return tn__out_of_memory();
    *routine = &axis->base;
    axis->base.run = run;
    axis->parameters = kernel->parameters;
    for (int slot = 0; slot < kernel->operand_count; slot++) {
        axis->operands[slot].type = kernel->operands[slot].type;
        axis->operands[slot].shape = kernel->operands[slot].layout.shape;
        axis->operands[slot].offset = kernel->operands[slot].layout.offset;
    }
    const tn_shape *shape = &axis->operands[1].shape;
    axis->outer = shape->size[0], axis->length = shape->size[1], axis->inner = shape->size[2];
    (void)snprintf(axis->base.base.summary, sizeof axis->base.base.summary, "%s %lld x %lld x %lld", name,
                   (long long)axis->outer, (long long)axis->length, (long long)axis->inner);
    return TN_OK;
}

void *tn__host_axis_at(const tn__host_axis_job *job, int slot, int64_t outer, int64_t inner) {
    const int64_t *size = job->axis->operands[slot].shape.size;
    int64_t element = (size[0] > 1 ? outer * size[1] * size[2] : 0) + (size[2] > 1 ? inner : 0);
    return tn__host_address(job->launch, slot, job->axis->operands[slot].offset + element,
                            tn__types[job->axis->operands[slot].type].size);
}
