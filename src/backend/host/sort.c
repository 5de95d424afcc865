/* Stable sorting: elements become unsigned keys in the same order, which are sorted a byte at a time. */
#include "backend/host/axis.h"

#include <string.h>

enum { POSITIONS = 1, VALUES }; /* operands */
enum { SHORT_ROW = 48 };        /* sorted by insertion */

typedef struct item {
    uint64_t key;
    int64_t position;
} item;

/* The bits of infinity in a float type. */
static uint64_t infinity_of(tn_dtype type) {
    return type == TN_F16    ? 0x7c00
           : type == TN_BF16 ? 0x7f80
           : type == TN_F32  ? 0x7f800000
                             : UINT64_C(0x7ff0000000000000);
}

/* The two zeros get one key, and so do all NaNs. */
static inline void make_keys(item *items, const tn__host_axis *axis, const char *x, int64_t size) {
    tn_dtype type = axis->operands[0].type;
    uint64_t sign = UINT64_C(1) << (8 * size - 1), flip = axis->parameters.descending ? UINT64_MAX : 0;
    uint64_t infinity = infinity_of(type), bias = tn__is_signed(type) ? sign : 0;
    bool is_float = tn__is_float(type);
    for (int64_t i = 0; i < axis->length; i++) {
        uint64_t bits = 0;
        memcpy(&bits, x + i * axis->inner * size, (size_t)size);
        uint64_t magnitude = bits & (sign - 1), key = bits ^ bias;
        if (is_float)
            key = magnitude > infinity ? sign + infinity + 1 : bits & sign ? sign - magnitude : sign + magnitude;
        items[i] = (item){key ^ flip, i};
    }
}

static void insertion_sort(item *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        item moving = items[i];
        int64_t at = i;
        for (; at > 0 && items[at - 1].key > moving.key; at--)
            items[at] = items[at - 1];
        items[at] = moving;
    }
}

/* Returns whichever of the two arrays ends up with the items. */
static item *radix_sort(item *items, item *spare, int64_t count, int64_t bytes) {
    int64_t starts[8][256];
    memset(starts, 0, (size_t)bytes * sizeof *starts);
    for (int64_t i = 0; i < count; i++)
        for (int64_t byte = 0; byte < bytes; byte++)
            starts[byte][items[i].key >> 8 * byte & 255]++;
    for (int64_t byte = 0; byte < bytes; byte++) {
        int64_t *start = starts[byte];
        if (start[items->key >> 8 * byte & 255] == count)
            continue;
        for (int64_t digit = 0, total = 0; digit < 256; digit++) {
            total += start[digit];
            start[digit] = total - start[digit];
        }
        for (int64_t i = 0; i < count; i++)
            spare[start[items[i].key >> 8 * byte & 255]++] = items[i];
        item *sorted = spare;
        spare = items, items = sorted;
    }
    return items;
}

static inline void put_values(char *values, const item *items, const tn__host_axis *axis, const char *x, int64_t size) {
    for (int64_t i = 0; i < axis->length; i++)
        memcpy(values + i * axis->inner * size, x + items[i].position * axis->inner * size, (size_t)size);
}

static void sort_row(const tn__host_axis_job *job, int64_t row, item *items) {
    const tn__host_axis *axis = job->axis;
    int64_t outer = row / axis->inner, inner = row % axis->inner;
    int64_t size = (int64_t)tn__types[axis->operands[0].type].size;
    const char *x = tn__host_axis_at(job, 0, outer, inner);
    if (size == 4)
        make_keys(items, axis, x, 4);
    else if (size == 8)
        make_keys(items, axis, x, 8);
    else
        make_keys(items, axis, x, size);
    if (axis->length <= SHORT_ROW)
        insertion_sort(items, axis->length);
    else
        items = radix_sort(items, items + axis->length, axis->length, size);
    int64_t *positions = job->launch->memory[POSITIONS] ? tn__host_axis_at(job, POSITIONS, outer, inner) : NULL;
    for (int64_t i = 0; positions && i < axis->length; i++)
        positions[i * axis->inner] = items[i].position;
    char *values = job->launch->memory[VALUES] ? tn__host_axis_at(job, VALUES, outer, inner) : NULL;
    if (values && size == 4)
        put_values(values, items, axis, x, 4);
    else if (values && size == 8)
        put_values(values, items, axis, x, 8);
    else if (values)
        put_values(values, items, axis, x, size);
}

static int64_t items_of_a_task(const tn__host_axis *axis) { return tn__round_up(2 * axis->length, 8); }

/* A task is a share of the rows, with its own part of the scratch memory. */
static void sort_shares(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const tn__host_axis_job *job = context;
    int64_t rows = job->axis->outer * job->axis->inner, share = tn__ceil_div(rows, job->tasks);
    for (int64_t row = first * share; row < tn__min(end * share, rows); row++)
        sort_row(job, row, (item *)job->launch->scratch + first * items_of_a_task(job->axis));
}

static int64_t count_tasks(const tn__host *host, const tn__host_axis *axis) {
    return tn__min(axis->outer * axis->inner, host->threads);
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const tn__host_axis *axis = (const tn__host_axis *)routine;
    tn__host_axis_job job = {axis, launch, count_tasks(host, axis)};
    tn__host_parallel(host, job.tasks, 100 * (double)(axis->outer * axis->length * axis->inner), sort_shares, &job);
}

tn_status tn__host_prepare_sort(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    TN__TRY(tn__host_axis_make(kernel, "sort", run, routine));
    tn__host_axis *axis = (tn__host_axis *)*routine;
    int64_t items = count_tasks(host, axis) * items_of_a_task(axis);
    if ((uint64_t)items > PTRDIFF_MAX / sizeof(item))
        return tn__out_of_memory();
    tn__host_claim(&axis->base.base.scratch_bytes, items, sizeof(item));
    return TN_OK;
}
