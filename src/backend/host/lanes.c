#include "backend/host/lanes.h"

#include <string.h>

enum { CHUNK = 1024 };

tn__host_lanes tn__host_lanes_of(const tn__kernel *kernel, int slot, tn__host_routine *routine) {
    const tn__operand *operand = &kernel->operands[slot];
    tn__host_lanes lanes = {slot, operand->type, operand->layout.offset, tn__shape_count(&operand->layout.shape), 0};
    if (tn__is_half(lanes.type))
        lanes.copy = tn__host_claim(&routine->base.scratch_bytes, lanes.count, sizeof(float));
    routine->workspace_bytes = tn__max_size(routine->workspace_bytes, CHUNK * sizeof(uint16_t));
    return lanes;
}

typedef struct widening {
    tn__host_loop *loop;
    const uint16_t *from;
    float *to;
    int64_t count;
} widening;

static void widen_chunks(const void *context, int64_t first, int64_t end, char *workspace) {
    const widening *work = context;
    for (int64_t at = first * CHUNK; at < end * CHUNK; at += CHUNK) {
        size_t count = (size_t)tn__min(CHUNK, work->count - at);
        memcpy(workspace, work->from + at, count * sizeof *work->from); /* the loop reads whole groups */
        work->loop(work->to + at, workspace, NULL, NULL, count);
    }
}

char *tn__host_lanes_in(const tn__host *host, const tn__host_lanes *lanes, const tn__launch *launch) {
    if (lanes->count == 0)
        return launch->scratch;
    char *given = tn__host_address(launch, lanes->slot, lanes->offset, tn__types[lanes->type].size);
    if (!tn__is_half(lanes->type))
        return given;
    char *copy = (char *)launch->scratch + lanes->copy;
    widening work = {host->loops->widen[lanes->type], (const uint16_t *)given, (float *)copy, lanes->count};
    tn__host_parallel(host, tn__ceil_div(work.count, CHUNK), 4 * (double)work.count, widen_chunks, &work);
    return copy;
}
