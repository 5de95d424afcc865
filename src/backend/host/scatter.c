/* Scattering. Each thread owns part of the target and takes its values in order, so duplicates need no sorting. A part
 * is a strip of the inner axis or, where whole lines move, a range of the target's lines. */
#include "backend/host/axis.h"

#include "backend/host/rounding.h"

enum { INDEX, VALUES, TARGET }; /* operands */
enum {
    STRIP = 128,
    LINE_STRIP = 1024,
    LEAST_LINE = 8,
    BATCH = 256,
    AHEAD = 8,
    FETCHED_BYTES = 512,
    CACHED_VALUES = 1024
};

typedef struct strip {
    const int64_t *index;
    const void *values;
    void *target;
    float *sums;          /* laid out like the target, for adding f16 and bf16 */
    int64_t length, size; /* of the axis, in the values and in the target */
    int64_t inner, width;
    bool shared_index; /* one index serves a whole line */
    int64_t low, high; /* and must then be in this range */
    /* Without an inner axis, it is so many outer lines, and these lie so far apart in the index. */
    int64_t outers, index_step;
    int64_t wrap;              /* what a negative index is short of its place */
    const tn__launch *checked; /* the launch, if the indices are yet to be checked */
} strip;

static __attribute__((noinline)) int64_t no_place(const strip *part) {
    if (part->checked)
        tn__host_raise_fault(part->checked, part->size);
    return -1;
}

/* Where an index points along an axis of `size`, or -1. Negative indices are common, and take no branch. */
static inline int64_t place_of(const strip *part, int64_t index, int64_t size, int64_t wrap) {
    int64_t place = index + (index >> 63 & wrap);
    return __builtin_expect((uint64_t)place < (uint64_t)size, 1) ? place : no_place(part);
}

typedef struct move {
    int64_t from, to;
} move;

/* Lists the lines of a batch that go to the strip's range, and returns how many there are. */
static int64_t own_lines(const strip *part, int64_t first, move *lines) {
    int64_t count = 0;
    for (int64_t line = first, end = tn__min(first + BATCH, part->length); line < end; line++) {
        int64_t place = place_of(part, part->index[line], part->size, part->wrap);
        lines[count] = (move){line * part->inner, place * part->inner};
        count += (place >= part->low) & (place < part->high);
    }
    return count;
}

static inline void fetch_line(const strip *part, move line, int64_t size) {
    for (int64_t at = 0; at < tn__min(part->width * size, FETCHED_BYTES); at += TN__HOST_CACHE_LINE) {
        __builtin_prefetch((const char *)part->values + line.from * size + at);
        __builtin_prefetch((const char *)part->target + line.to * size + at);
    }
}

/* Defines a function that runs a statement for each value `from` that goes to the target's element `to`. A line's
 * indices are taken as they are up to the first that is negative or out of range. */
#define PASS(name, element, ...)                                                                                       \
    static void name(const strip *part) {                                                                              \
        const element *values = part->values;                                                                          \
        element *restrict target = part->target;                                                                       \
        const int64_t *index = part->index;                                                                            \
        int64_t length = part->length, inner = part->inner, width = part->width, size = part->size, wrap = part->wrap; \
        move lines[BATCH];                                                                                             \
        if (inner == 1) {                                                                                              \
            for (int64_t outer = 0, from = 0, start = 0, outers = part->outers; outer < outers; outer++) {             \
                int64_t i = 0, to;                                                                                     \
                for (; i < length && (uint64_t)index[i] < (uint64_t)size; i++, from++) {                               \
                    to = start + index[i];                                                                             \
                    __VA_ARGS__;                                                                                       \
                }                                                                                                      \
                for (; i < length; i++, from++)                                                                        \
                    if (to = start + place_of(part, index[i], size, wrap), to >= start)                                \
                        __VA_ARGS__;                                                                                   \
                index += part->index_step, start += size;                                                              \
            }                                                                                                          \
        } else if (part->shared_index) {                                                                               \
            for (int64_t first = 0; first < length; first += BATCH) {                                                  \
                for (int64_t i = 0, count = own_lines(part, first, lines); i < count; i++) {                           \
                    fetch_line(part, lines[tn__min(i + AHEAD, count - 1)], sizeof(element));                           \
                    int64_t from = lines[i].from, to = lines[i].to;                                                    \
                    for (int64_t end = from + width; from < end; from++, to++)                                         \
                        __VA_ARGS__;                                                                                   \
                }                                                                                                      \
            }                                                                                                          \
        } else {                                                                                                       \
            for (int64_t line = 0; line < length; line++)                                                              \
                for (int64_t i = 0, from = line * inner, to; i < width; i++, from++)                                   \
                    if (to = place_of(part, index[from], size, wrap) * inner + i, to >= 0)                             \
                        __VA_ARGS__;                                                                                   \
        }                                                                                                              \
        (void)values, (void)target;                                                                                    \
    }

/* A NaN in the target fails every comparison, and so stays. */
#define KEEP(element, order)                                                                                           \
    do {                                                                                                               \
        element value = values[from], kept = target[to], extreme = value order kept ? value : kept;                    \
        target[to] = __builtin_expect(value != value, 0) ? value : extreme;                                            \
    } while (0)
#define EXTREMES(name, element)                                                                                        \
    PASS(largest_##name, element, KEEP(element, >)) PASS(smallest_##name, element, KEEP(element, <))
EXTREMES(f32, float)
EXTREMES(f64, double)
EXTREMES(i64, int64_t)
EXTREMES(u64, uint64_t)
PASS(put_8, uint8_t, target[to] = values[from])
PASS(put_16, uint16_t, target[to] = values[from])
PASS(put_32, uint32_t, target[to] = values[from])
PASS(put_64, uint64_t, target[to] = values[from])
PASS(add_bool, uint8_t, target[to] |= values[from])
PASS(add_8, uint8_t, target[to] = (uint8_t)(target[to] + values[from]))
PASS(add_16, uint16_t, target[to] = (uint16_t)(target[to] + values[from]))
PASS(add_32, uint32_t, target[to] += values[from])
PASS(add_64, uint64_t, target[to] += values[from])
PASS(add_f32, float, target[to] += values[from])
PASS(add_f64, double, target[to] += values[from])
PASS(widen_f16, uint16_t, part->sums[to] = tn__f16_widen(target[to]))
PASS(add_f16, uint16_t, part->sums[to] += tn__f16_widen(values[from]))
PASS(round_f16, uint16_t, target[to] = (uint16_t)tn__f16_narrow(tn__f16_round(part->sums[to])))
PASS(widen_bf16, uint16_t, part->sums[to] = tn__float_of((uint32_t)target[to] << 16))
PASS(add_bf16, uint16_t, part->sums[to] += tn__float_of((uint32_t)values[from] << 16))
PASS(round_bf16, uint16_t, target[to] = (uint16_t)(tn__bits_of(tn__bf16_round(part->sums[to])) >> 16))

/* Where the values are as many as the target's elements, all of those are converted, in vectors. */
#define CONVERT_ALL(name, ...)                                                                                         \
    static void name(const strip *part) {                                                                              \
        uint16_t *restrict target = part->target;                                                                      \
        float *restrict sums = part->sums;                                                                             \
        for (int64_t i = 0, count = part->outers * part->size; i < count; i++)                                         \
            __VA_ARGS__;                                                                                               \
    }
CONVERT_ALL(widen_all_f16, sums[i] = tn__f16_widen(target[i]))
CONVERT_ALL(round_all_f16, target[i] = (uint16_t)tn__f16_narrow(tn__f16_round(sums[i])))
CONVERT_ALL(widen_all_bf16, sums[i] = tn__float_of((uint32_t)target[i] << 16))
CONVERT_ALL(round_all_bf16, target[i] = (uint16_t)(tn__bits_of(tn__bf16_round(sums[i])) >> 16))

typedef void pass(const strip *part);
enum { MOST_PASSES = 3 };

static pass *const puts_by_size[9][MOST_PASSES] = {[1] = {put_8}, [2] = {put_16}, [4] = {put_32}, [8] = {put_64}};
static pass *const adds_by_type[TN__TYPE_COUNT][MOST_PASSES] = {[TN_BOOL] = {add_bool},
                                                                [TN_I8] = {add_8},
                                                                [TN_U8] = {add_8},
                                                                [TN_I16] = {add_16},
                                                                [TN_U16] = {add_16},
                                                                [TN_I32] = {add_32},
                                                                [TN_U32] = {add_32},
                                                                [TN_I64] = {add_64},
                                                                [TN_U64] = {add_64},
                                                                [TN_F32] = {add_f32},
                                                                [TN_F64] = {add_f64},
                                                                [TN_F16] = {widen_f16, add_f16, round_f16},
                                                                [TN_BF16] = {widen_bf16, add_bf16, round_bf16}};

static pass *const extremes_by_type[TN__TYPE_COUNT][2][MOST_PASSES] = {[TN_I64] = {{largest_i64}, {smallest_i64}},
                                                                       [TN_U64] = {{largest_u64}, {smallest_u64}},
                                                                       [TN_F32] = {{largest_f32}, {smallest_f32}},
                                                                       [TN_F64] = {{largest_f64}, {smallest_f64}}};

static pass *const *passes_of(const tn__host_axis *axis) {
    tn_dtype type = axis->operands[TARGET].type;
    tn__scattering scattering = axis->parameters.scatter.scattering;
    static pass *const dense_adds[][MOST_PASSES] = {{widen_all_f16, add_f16, round_all_f16},
                                                    {widen_all_bf16, add_bf16, round_all_bf16}};
    if (scattering == TN__ADD_ALL && tn__is_half(type) && axis->inner == 1 &&
        axis->length >= axis->operands[TARGET].shape.size[1])
        return dense_adds[type == TN_BF16];
    return scattering == TN__PUT_LAST  ? puts_by_size[tn__types[type].size]
           : scattering == TN__ADD_ALL ? adds_by_type[type]
                                       : extremes_by_type[type][scattering == TN__KEEP_SMALLEST];
}

typedef struct job {
    tn__host_axis_job operands;
    bool shared_index;
    int64_t width, strips, ranges;
} job;

static void scatter_strips(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const job *work = context;
    const tn__host_axis *axis = work->operands.axis;
    pass *const *passes = passes_of(axis);
    tn__scatter_parameters how = axis->parameters.scatter;
    int64_t size = axis->operands[TARGET].shape.size[1], share = tn__ceil_div(size, work->ranges);
    int64_t together = axis->inner == 1 ? tn__max(CACHED_VALUES / axis->length, 1) : 1;
    for (int64_t task = first; task < end; task += together) {
        int64_t low = task % work->ranges * share, column = task / work->ranges;
        int64_t outer = column / work->strips, inner = column % work->strips * work->width;
        strip part = {.index = tn__host_axis_at(&work->operands, INDEX, outer, inner),
                      .values = tn__host_axis_at(&work->operands, VALUES, outer, inner),
                      .target = tn__host_axis_at(&work->operands, TARGET, outer, inner),
                      .length = axis->length,
                      .inner = axis->inner,
                      .width = tn__min(work->width, axis->inner - inner),
                      .shared_index = work->shared_index,
                      .low = low,
                      .high = low + share,
                      .outers = tn__min(together, end - task),
                      .index_step = axis->operands[INDEX].shape.size[0] > 1 ? axis->length : 0,
                      .size = size,
                      .wrap = how.checks && how.wraps ? size : 0,
                      .checked = how.checks ? work->operands.launch : NULL};
        if (axis->base.base.scratch_bytes)
            part.sums = (float *)work->operands.launch->scratch + outer * size * axis->inner + inner;
        for (int i = 0; i < MOST_PASSES && passes[i]; i++)
            passes[i](&part);
    }
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const tn__host_axis *axis = (const tn__host_axis *)routine;
    double cost = 8 * (double)(axis->outer * axis->length * axis->inner);
    job work = {{axis, launch, 0}, axis->operands[INDEX].shape.size[2] == 1, .ranges = 1};
    work.width = work.shared_index ? LINE_STRIP : STRIP;
    work.strips = tn__ceil_div(axis->inner, work.width);
    if (work.shared_index && axis->inner >= LEAST_LINE)
        work.ranges = tn__ceil_div(tn__host_threads_for(host, axis->inner, cost), axis->outer * work.strips);
    tn__host_parallel(host, axis->length ? axis->outer * work.strips * work.ranges : 0, cost, scatter_strips, &work);
}

tn_status tn__host_prepare_scatter(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    (void)host;
    TN__TRY(tn__host_axis_make(kernel, "scatter", run, routine));
    const tn__operand *target = &kernel->operands[TARGET];
    if (kernel->parameters.scatter.scattering == TN__ADD_ALL && tn__is_half(target->type))
        tn__host_claim(&(*routine)->base.scratch_bytes, tn__shape_count(&target->layout.shape), sizeof(float));
    return TN_OK;
}
