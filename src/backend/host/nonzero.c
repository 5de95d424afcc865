/* Stream compaction. Each part of the vector is counted, and then writes its positions after those of the parts before.
 */
#include "backend/host/axis.h"

#include <string.h>

enum { CHOSEN, POSITIONS }; /* operands */
enum { LEAST_PART = 1 << 14, MOST_PARTS = 256, WORD = sizeof(uint64_t) };

typedef struct job {
    const uint8_t *chosen;
    int64_t *positions;
    int64_t length, part_length;
    int64_t *starts; /* of each part's positions, and the end of the last */
} job;

static void count_parts(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const job *work = context;
    for (int64_t part = first; part < end; part++) {
        int64_t count = 0, stop = tn__min((part + 1) * work->part_length, work->length);
        for (int64_t at = part * work->part_length; at < stop; at += 128) {
            uint8_t few = 0; /* so that the vectors hold bytes */
            for (int64_t i = at; i < tn__min(at + 128, stop); i++)
                few = (uint8_t)(few + (work->chosen[i] != 0));
            count += few;
        }
        work->starts[part + 1] = count;
    }
}

/* Every position is written, and the next overwrites it unless it was chosen. */
static void write_parts(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const job *work = context;
    const uint8_t *chosen = work->chosen;
    int64_t *out = work->positions + work->starts[first], *stop = work->positions + work->starts[end];
    int64_t at = first * work->part_length;
    for (uint64_t word; stop - out >= WORD; at += WORD) {
        memcpy(&word, chosen + at, WORD);
        for (int64_t i = 0; word && i < WORD; i++) {
            *out = at + i;
            out += chosen[at + i] != 0;
        }
    }
    for (; out < stop; at++) {
        *out = at;
        out += chosen[at] != 0;
    }
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const tn__host_axis *axis = (const tn__host_axis *)routine;
    tn__host_axis_job operands = {axis, launch, 1};
    int64_t length = axis->operands[CHOSEN].shape.size[1], starts[MOST_PARTS + 1] = {0};
    job work = {tn__host_axis_at(&operands, CHOSEN, 0, 0), tn__host_axis_at(&operands, POSITIONS, 0, 0), length,
                tn__max(LEAST_PART, tn__ceil_div(length, MOST_PARTS)), starts};
    int64_t parts = tn__ceil_div(length, work.part_length);
    tn__host_parallel(host, parts, (double)length / 2, count_parts, &work);
    for (int64_t part = 0; part < parts; part++)
        starts[part + 1] = tn__min(starts[part] + starts[part + 1], axis->length);
    tn__host_parallel(host, parts, 4 * (double)length, write_parts, &work);
}

tn_status tn__host_prepare_nonzero(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    (void)host;
    return tn__host_axis_make(kernel, "nonzero", run, routine);
}
