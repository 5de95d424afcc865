/* Measures the constants of the cost model. A speed, and the latency of loads, is the value at which the model predicts
 * the time of a probe in which that value matters most. */
#include "backend/opencl/gemm/cost.h"
#include "backend/opencl/gemm/probe.h"
#include <math.h>

enum {
    LONGEST_K = 4096,
    MOST_ELEMENTS = 1 << 26, /* of a factor: enough to leave a GPU's caches behind */
    FASTEST = 40000,         /* a speed may pass the peak, since that is an estimate and the model's waits overlap */
    SLOWEST_LOAD = 1 << 20
};

/* The probe's schedule, as the model sees it. */
typedef struct prediction {
    tn__cl_gemm gemm;
    tn__cl_schedule schedule;
} prediction;

static tn_status predict(tn__cl *cl, const tn__cl_probe *probe, prediction *p) {
    const tn__cl_factor a = {.k_major = true, .run = 16, .copyable = true, .regular = true, .shared = true};
    p->gemm =
        (tn__cl_gemm){.type = probe->type, .batches = 1, .mn = {probe->m, probe->n}, .k = probe->k, .factors = {a, a}};
    p->gemm.factors[1].k_major = probe->tile.method == TN__CL_BY_GEMV_K_MAJOR;
    return tn__cl_schedule_gemm(cl, &p->gemm, (tn__cl_override){&probe->tile, 1, false}, tn__cl_gemm_limits_of(cl),
                                &p->schedule);
}

/* The value of `*variable`, from 1 to `most`, at which the prediction meets `cycles`. It `rises` or falls with it. */
static int solve(tn__cl *cl, const prediction *p, int *variable, int most, bool rises, double cycles) {
    tn__cl_enter(&cl->lock);
    int before = *variable, low = 1, high = most;
    while (low < high) {
        *variable = (low + high) / 2;
        if ((tn__cl_cycles_of(cl, &p->gemm, &p->schedule) < cycles) == rises)
            low = *variable + 1;
        else
            high = *variable;
    }
    *variable = before;
    tn__cl_leave(&cl->lock);
    return low;
}

static tn_status time_in_cycles(tn__cl *cl, const tn__cl_probe *probe, double *cycles) {
    double seconds = 0;
    tn_status status = tn__cl_run_probe(cl, probe, &seconds);
    *cycles = seconds * tn__cl_cycles_per_second(&cl->base.info);
    return status;
}

static int64_t most_elements(const tn_device_info *info) {
    return (int64_t)fmin(MOST_ELEMENTS, fmin((double)info->max_buffer_bytes / 4, (double)info->memory_bytes / 32));
}

/* Two full rounds of jobs on every compute unit, laid out as a square if the tile has rows. */
static tn__cl_probe filling_probe(const tn__cl *cl, tn__cl_tile tile) {
    int64_t jobs = 2 * (int64_t)cl->base.info.compute_units * tile.resident;
    int64_t down = tile.mn[0] == 1 ? 1 : (int64_t)sqrt((double)jobs);
    tn__cl_probe probe = {tile, tn__cl_uses_tensor_cores(&tile) ? TN_F16 : TN_F32, down * tile.mn[0],
                          jobs / down * tile.mn[1], .k = LONGEST_K};
    while (probe.k > tn__max(tile.k, 64) && probe.k * tn__max(probe.m, probe.n) > most_elements(&cl->base.info))
        probe.k /= 2;
    return probe;
}

static tn_status measure_speed(tn__cl *cl, tn__cl_tile tile, double *speed) {
    tn__cl_probe probe = filling_probe(cl, tile);
    prediction p;
    double cycles;
    TN__TRY(predict(cl, &probe, &p));
    TN__TRY(time_in_cycles(cl, &probe, &cycles));
    *speed = solve(cl, &p, &p.schedule.tile.speed, FASTEST, false, cycles);
    return TN_OK;
}

/* One job alone has nothing to hide its loads behind. Its launch is taken off by timing a single step too. */
static tn_status measure_load(tn__cl *cl, tn__cl_tile tile, double *latency) {
    tn__cl_probe probe = {tile, TN_F32, tile.mn[0], tile.mn[1], .k = tile.k};
    prediction p;
    double one_step, cycles;
    TN__TRY(time_in_cycles(cl, &probe, &one_step));
    probe.k = LONGEST_K;
    TN__TRY(predict(cl, &probe, &p));
    TN__TRY(time_in_cycles(cl, &probe, &cycles));
    *latency = solve(cl, &p, &cl->tuning.matmul_load_cycles, SLOWEST_LOAD, true, cycles - one_step);
    return TN_OK;
}

/* A GEMV does little but read its matrix. */
static tn_status measure_bandwidth(tn__cl *cl, tn__cl_tile tile, double *bytes_per_cycle) {
    tn__cl_probe probe = {tile, TN_F32, 1, tn__max(4, most_elements(&cl->base.info) / LONGEST_K / 4 * 4),
                          .k = LONGEST_K};
    double cycles;
    TN__TRY(time_in_cycles(cl, &probe, &cycles));
    *bytes_per_cycle = (double)(probe.n * probe.k) * sizeof(float) / (cycles * cl->base.info.compute_units);
    return TN_OK;
}

/* The tile whose speed is this member of the tuning, where the speeds stand in the order of the tiles. */
static tn__cl_tile tile_of(const tn__cl *cl, const int *speed) {
    tn__cl_tile tiles[TN__CL_MAX_TILES];
    tn__cl_tiles(cl, tiles);
    return tiles[((uintptr_t)speed - (uintptr_t)&cl->tuning.matmul_speed_tuned_tile) / sizeof *speed];
}

tn_status tn__cl_measure_cost(tn__cl *cl, const int *member, double *value) {
    const tn__cl_tuning *tuning = &cl->tuning;
    if (member == &tuning->matmul_launch_cycles)
        return time_in_cycles(cl, &(tn__cl_probe){tile_of(cl, &tuning->matmul_speed_4x4x4), TN_F32, 4, 4, .k = 4},
                              value);
    if (member == &tuning->matmul_load_cycles)
        return measure_load(cl, tile_of(cl, &tuning->matmul_speed_32x32x16), value);
    if (member == &tuning->matmul_bytes_per_cycle)
        return measure_bandwidth(cl, tile_of(cl, &tuning->matmul_speed_gemv_4x1024), value);
    return measure_speed(cl, tile_of(cl, member), value);
}
