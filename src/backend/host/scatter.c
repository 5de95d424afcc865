/* Scattering. Each thread owns strips of the target and takes their values in order, so duplicates need no sorting. */
#include "backend/host/axis.h"

#include "backend/host/rounding.h"

enum { INDEX, VALUES, TARGET, STRIP = 128 /* of the inner axis */ };

typedef struct strip {
    const int64_t *index;
    const void *values;
    void *target;
    float *sums; /* laid out like the target, for adding f16 and bf16 */
    int64_t length, inner, width;
    bool shared_index; /* one index serves a whole line */
} strip;

/* Defines a function that runs a statement for each value `from` that goes to the target's element `to`. */
#define PASS(name, element, ...)                                                                                       \
    static void name(const strip *part) {                                                                              \
        const element *values = part->values;                                                                          \
        element *restrict target = part->target;                                                                       \
        int64_t inner = part->inner, width = part->width;                                                              \
        for (int64_t line = 0; line < part->length; line++) {                                                          \
            if (part->shared_index) {                                                                                  \
                int64_t from = line * inner, to = part->index[line] * inner;                                           \
                for (int64_t end = to < 0 ? from : from + width; from < end; from++, to++)                             \
                    __VA_ARGS__;                                                                                       \
                continue;                                                                                              \
            }                                                                                                          \
            for (int64_t i = 0; i < width; i++) {                                                                      \
                int64_t from = line * inner + i, to = part->index[from] * inner + i;                                   \
                if (to >= 0)                                                                                           \
                    __VA_ARGS__;                                                                                       \
            }                                                                                                          \
        }                                                                                                              \
        (void)values, (void)target;                                                                                    \
    }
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

static void scatter_strips(const void *context, int64_t first, int64_t end, char *workspace) {
    (void)workspace;
    const tn__host_axis_job *job = context;
    const tn__host_axis *axis = job->axis;
    tn_dtype type = axis->operands[TARGET].type;
    pass *const *passes = axis->parameters.add ? adds_by_type[type] : puts_by_size[tn__types[type].size];
    for (int64_t task = first, strips = tn__ceil_div(axis->inner, STRIP); task < end; task++) {
        int64_t outer = task / strips, inner = task % strips * STRIP;
        strip part = {.index = tn__host_axis_at(job, INDEX, outer, inner),
                      .values = tn__host_axis_at(job, VALUES, outer, inner),
                      .target = tn__host_axis_at(job, TARGET, outer, inner),
                      .length = axis->length,
                      .inner = axis->inner,
                      .width = tn__min(STRIP, axis->inner - inner),
                      .shared_index = axis->operands[INDEX].shape.size[2] == 1};
        if (axis->base.base.scratch_bytes)
            part.sums =
                (float *)job->launch->scratch + outer * axis->operands[TARGET].shape.size[1] * axis->inner + inner;
        for (int i = 0; i < MOST_PASSES && passes[i]; i++)
            passes[i](&part);
    }
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const tn__host_axis *axis = (const tn__host_axis *)routine;
    tn__host_axis_job job = {axis, launch, axis->length ? axis->outer * tn__ceil_div(axis->inner, STRIP) : 0};
    tn__host_parallel(host, job.tasks, 8 * (double)(axis->outer * axis->length * axis->inner), scatter_strips, &job);
}

tn_status tn__host_prepare_scatter(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    (void)host;
    TN__TRY(tn__host_axis_make(kernel, "scatter", run, routine));
    const tn__operand *target = &kernel->operands[TARGET];
    if (kernel->parameters.add && tn__is_half(target->type))
        tn__host_claim(&(*routine)->base.scratch_bytes, tn__shape_count(&target->layout.shape), sizeof(float));
    return TN_OK;
}
