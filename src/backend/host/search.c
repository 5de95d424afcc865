/* Binary search. Every search halves a range of the same length, so several run in step, and none takes a branch. */
#include "backend/host/axis.h"

enum { SORTED, VALUES, PLACES }; /* operands */
enum { ABREAST = 8, TASK = 1024 };

typedef void searcher(int64_t *places, const void *sorted, int64_t length, const void *values, int64_t count);

/* NaNs end the vector, and the search leaves them out. A value that is NaN passes every other element. */
#define SEARCH(name, T, STOPS_AT, NAN_PLACE)                                                                           \
    static void name(int64_t *places, const void *vector, int64_t length, const void *values, int64_t count) {         \
        const T *sorted = vector, *x = values;                                                                         \
        int64_t numbers = length;                                                                                      \
        for (int64_t low = 0, middle = length - 1; low < numbers; middle = (low + numbers) / 2)                        \
            *(sorted[middle] == sorted[middle] ? &low : &numbers) = middle + (sorted[middle] == sorted[middle]);       \
        for (int64_t done = 0; done < count; done += ABREAST) {                                                        \
            T value[ABREAST];                                                                                          \
            int64_t first[ABREAST] = {0};                                                                              \
            for (int i = 0; i < ABREAST; i++)                                                                          \
                value[i] = x[tn__min(done + i, count - 1)];                                                            \
            for (int64_t range = numbers; range > 1; range -= range / 2)                                               \
                for (int i = 0; i < ABREAST; i++)                                                                      \
                    first[i] += range / 2 & ((int64_t)(sorted[first[i] + range / 2] STOPS_AT value[i]) - 1);           \
            for (int64_t i = 0; i < tn__min(ABREAST, count - done); i++)                                               \
                places[done + i] = value[i] != value[i]                                                                \
                                       ? (NAN_PLACE)                                                                   \
                                       : first[i] + (numbers && !(sorted[first[i]] STOPS_AT value[i]));                \
        }                                                                                                              \
    }
#define SEARCHES(name, T) SEARCH(before_##name, T, >=, numbers) SEARCH(after_##name, T, >, length)
SEARCHES(f32, float)
SEARCHES(f64, double)
SEARCHES(i32, int32_t)
SEARCHES(i64, int64_t)
SEARCHES(u32, uint32_t)
SEARCHES(u64, uint64_t)

static void search_values(const void *context, int64_t first, int64_t end, char *workspace) {
    static searcher *const searchers[TN__LANE_COUNT][2] = {{before_f32, after_f32}, {before_f64, after_f64},
                                                           {before_i32, after_i32}, {before_i64, after_i64},
                                                           {before_u32, after_u32}, {before_u64, after_u64}};
    (void)workspace;
    const tn__host_axis_job *job = context;
    const tn__host_axis *axis = job->axis;
    tn_dtype type = axis->operands[VALUES].type;
    int64_t length = axis->operands[SORTED].shape.size[1], start = first * TASK;
    int64_t count = tn__min(end * TASK, axis->length) - start;
    int64_t *places = (int64_t *)tn__host_axis_at(job, PLACES, 0, 0) + start;
    const char *sorted = length ? tn__host_axis_at(job, SORTED, 0, 0) : NULL;
    const char *values = (char *)tn__host_axis_at(job, VALUES, 0, 0) + (size_t)start * tn__types[type].size;
    searcher *const *pair = searchers[tn__host_lane_of(type)];
    pair[axis->parameters.searching != TN__BEFORE_EQUALS](places, sorted, length, values, count);
    for (int64_t i = 0; axis->parameters.searching == TN__INTO_BINS && i < count; i++) {
        if (places[i] == length) { /* it is on the last edge unless it passes that too when equals go after it */
            pair[0](&places[i], sorted + (size_t)(length - 1) * tn__types[type].size, 1,
                    values + (size_t)i * tn__types[type].size, 1);
            places[i] = places[i] ? 0 : length - 1;
        }
        places[i]--;
    }
}

static void run(const tn__host *host, const tn__host_routine *routine, const tn__launch *launch) {
    const tn__host_axis *axis = (const tn__host_axis *)routine;
    tn__host_axis_job job = {axis, launch, tn__ceil_div(axis->length, TASK)};
    tn__host_parallel(host, job.tasks, 100 * (double)axis->length, search_values, &job);
}

tn_status tn__host_prepare_search(const tn__host *host, const tn__kernel *kernel, tn__host_routine **routine) {
    (void)host;
    return tn__host_axis_make(kernel, "search", run, routine);
}
