/* The constants that the model takes from the device's profile:
 *
 *     matmul_launch_cycles     a further kernel, mostly the host's time
 *     matmul_load_cycles       the latency of a load from memory
 *     matmul_bytes_per_cycle   one compute unit's share of the bandwidth */
#include "backend/opencl/gemm/cost.h"

#include "base/dtype.h"
#include <math.h>

/* The f32 multiply-adds that a compute unit starts in a cycle. */
static double lanes_of(const tn_device_info *info) {
    double lanes = round(info->flops / (2 * tn__cl_cycles_per_second(info) * fmax(1, info->compute_units)));
    return lanes >= 1 ? lanes : 16;
}

/* A launch takes about 5 us and a GPU's load 0.4 us, while a CPU's loads mostly meet its caches. Few devices move more
 * than a byte for each ten multiply-adds. */
void tn__cl_default_costs(const tn_device_info *info, tn__cl_tuning *tuning) {
    double cycles_per_us = fmin(tn__cl_cycles_per_second(info) / 1e6, 1e4);
    tuning->matmul_launch_cycles = (int)ceil(5 * cycles_per_us);
    tuning->matmul_load_cycles = (int)ceil((info->kind == TN_DEVICE_CPU ? 0.02 : 0.4) * cycles_per_us);
    tuning->matmul_bytes_per_cycle = (int)ceil(lanes_of(info) / 10);
}

/* Multiply-adds that a compute unit does in a cycle at its peak. Only the chips for data centres, whose capabilities
 * end in 0 below 120, have tensor cores at the full rate. Split precision does three for each two that it loads. */
static double peak_of(const tn__cl *cl, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    if (!tn__cl_uses_tensor_cores(&schedule->tile))
        return lanes_of(&cl->base.info) / (tn__types[gemm->type].size == 8 ? 2 : 1);
    if (gemm->type == TN_F64)
        return 160;
    bool full_rate = cl->capability % 10 == 0 && cl->capability < 120;
    double halves = schedule->tile.method == TN__CL_BY_WGMMA ? 2048 : full_rate ? 1024 : 512;
    if (tn__is_integer(gemm->type))
        return 2 * halves;
    return gemm->type != TN_F32 ? halves : schedule->precision == TN_PRECISION_SPLIT ? halves / 3 : halves / 2;
}

/* Single elements take four times the loads and addresses that runs do. The slices of a deep tile each find their own
 * taps in an image. */
static double slowdown_of(const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    int singles = tn__cl_reads_singly(gemm, schedule, 0) + tn__cl_reads_singly(gemm, schedule, 1);
    bool slices_gather = schedule->tile.slices > 2 && !(gemm->factors[0].regular && gemm->factors[1].regular);
    return schedule->tile.method == TN__CL_BY_TILES ? 1 + 0.06 * singles + 0.15 * slices_gather : 1;
}

/* The copiers of wgmma work out each address of a factor that the copy engine cannot read. */
static double copying_cycles(const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    const tn__cl_tile *tile = &schedule->tile;
    double cycles = 0;
    for (int operand = 0; operand < 2 && tile->method == TN__CL_BY_WGMMA && !gemm->format; operand++)
        if (!schedule->bulk[operand])
            cycles += tile->mn[operand] * (gemm->factors[operand].copyable ? 3 : 7);
    return cycles / tile->resident;
}

/* Of the results of `jobs`. With wgmma few warps deliver them, but while one team or group does, the others multiply.
 */
static double delivering_cycles(const tn__cl *cl, const tn__cl_tile *tile, double jobs) {
    double area = tile->mn[0] * tile->mn[1], sharers = tile->teams * tile->resident;
    if (tile->method != TN__CL_BY_WGMMA)
        return jobs * area / (lanes_of(&cl->base.info) * 3 / 32);
    return (1 + (jobs - 1) / (sharers * sharers)) * area / 6;
}

/* Of writing scratch memory and reading it again. */
static double passing_cycles(const tn__cl *cl, double bytes) {
    return 2 * bytes / ((double)cl->base.info.compute_units * cl->tuning.matmul_bytes_per_cycle);
}

static double further_launch_cycles(const tn__cl *cl, int64_t scratch_bytes) {
    return scratch_bytes ? cl->tuning.matmul_launch_cycles + passing_cycles(cl, (double)scratch_bytes) : 0;
}

/* Each round of jobs writes its sums and counts itself in, and then one compute unit reads all the parts of a tile.
 * With wgmma, the warps that have no rows stay away. The further arguments add to the launch. */
static double meeting_cycles(const tn__cl *cl, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule,
                             double rounds) {
    enum { BYTES_PER_CYCLE = 64 };
    const tn__cl_tile *tile = &schedule->tile;
    double share = tile->method == TN__CL_BY_WGMMA ? fmin(1, (double)tn__round_up(gemm->mn[0], 16) / tile->mn[0]) : 1;
    double read = share * (double)schedule->parts * tile->mn[0] * tile->mn[1] * sizeof(float);
    return cl->tuning.matmul_launch_cycles / 8.0 + 3 * rounds * cl->tuning.matmul_load_cycles + read / BYTES_PER_CYCLE +
           passing_cycles(cl, share * (double)tn__cl_partial_bytes(gemm, schedule));
}

/* A compute unit runs its jobs in rounds of `resident`. Tensor cores have copies in flight for several steps, so they
 * wait only if those cannot keep up, while the portable kernels lose some time at every step. */
double tn__cl_cycles_of(const tn__cl *cl, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    const tn__cl_tuning *costs = &cl->tuning;
    const tn__cl_tile *tile = &schedule->tile;
    double units = cl->base.info.compute_units, area = tile->mn[0] * tile->mn[1];
    double tiles = (double)(gemm->batches * schedule->tiles[0] * schedule->tiles[1]);
    double jobs = ceil(tiles * (double)schedule->parts / units), rounds = ceil(jobs / tile->resident);
    double steps = (double)schedule->part_k / tile->k;
    double step = area * tile->k * slowdown_of(gemm, schedule) / (peak_of(cl, gemm, schedule) * tile->speed / 10000);
    double working = jobs * steps * fmax(step, copying_cycles(gemm, schedule)) + delivering_cycles(cl, tile, jobs),
           waiting = rounds * steps * costs->matmul_load_cycles;
    double starts = tile->method == TN__CL_BY_WGMMA ? 1 : rounds;
    double cycles = starts * costs->matmul_load_cycles +
                    (tn__cl_uses_tensor_cores(tile) ? fmax(working, waiting / (tile->slices - 1)) : working + waiting);

    for (int operand = 0; operand < 2; operand++)
        cycles += further_launch_cycles(cl, tn__cl_packed_bytes(gemm, schedule, operand));
    return cycles + (schedule->meets ? meeting_cycles(cl, gemm, schedule, rounds)
                                     : further_launch_cycles(cl, tn__cl_partial_bytes(gemm, schedule)));
}
