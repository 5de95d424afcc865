/* What every pass starts with; see backend/pass.h. */
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

/* A simulator may need it defined as `static` alone. */
#ifndef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif

/* One of the `team` work-items of a row. */
typedef struct Worker {
    int row, lane, team;
} Worker;

INLINE Worker worker_for(long row, long rows, int lane, int team) {
    const Worker worker = {(int)min(row, rows - 1), row < rows ? lane : INT_MAX / 2, team};
    return worker;
}

/* A loop from `first` up to `end` that the team of `worker` shares. */
#define SHARE(type, k, first, end) for (type k = (first) + worker.lane, k##_end = (end); k < k##_end; k += worker.team)

/* Reads a word that others may be changing by atomics, where an old value costs only one more of those. It is not
 * volatile, so that a cache may answer. A simulator would take that for a race. */
INLINE int peek(global int *word) {
#ifdef ATOMIC_PEEKS
    return atomic_or(word, 0);
#else
    return *word;
#endif
}

/* Many work-items may lower or raise one word, and few of them need to. */
INLINE void lower_to(global int *word, int value) {
    if (value < peek(word))
        atomic_min(word, value);
}

INLINE void raise_to(global int *word, int value) {
    if (value > peek(word))
        atomic_max(word, value);
}

/* The sum and the largest of a team's values. All its work-items call these, with a local word of each call's own. */
INLINE int team_sum(Worker worker, local int *word, int value) {
    if ((get_local_id(0) & (worker.team - 1)) == 0)
        *word = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (value != 0)
        atomic_add(word, value);
    barrier(CLK_LOCAL_MEM_FENCE);
    return *word;
}

INLINE int team_max(Worker worker, local int *word, int value) {
    if ((get_local_id(0) & (worker.team - 1)) == 0)
        *word = INT_MIN;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_max(word, value);
    barrier(CLK_LOCAL_MEM_FENCE);
    return *word;
}

/* The sum of doubles, in the order of the lanes. Calls may share their two words for each work-item. */
INLINE double team_total(Worker worker, local int *words, double value) {
    barrier(CLK_LOCAL_MEM_FENCE);
    vstore2(as_int2(value), get_local_id(0) & (worker.team - 1), words);
    barrier(CLK_LOCAL_MEM_FENCE);
    double total = 0;
    for (int lane = 0; lane < worker.team; lane++)
        total += as_double(vload2(lane, words));
    return total;
}
