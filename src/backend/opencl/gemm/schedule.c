/* Every tile that suits a GEMM is priced with each useful split of K, and the cheapest wins. The prices depend on
 * nothing but the GEMM, the device and its tuning, so results repeat. */
#include "backend/opencl/gemm/schedule.h"

#include "backend/opencl/gemm/cost.h"
#include "base/dtype.h"
#include <math.h>

enum {
    LONGEST_SUM = 1 << 16,         /* terms that one register takes, if scratch memory allows; this bounds the error */
    STRIP_BYTES = 128,             /* of K, in one step of the tensor cores */
    PIECE_BYTES = 16,              /* that they copy at once */
    NVIDIA_LOCAL_BYTES = 48 * 1024 /* that every card reports, and that PTX promises */
};

size_t tn__cl_tiles(const tn__cl *cl, tn__cl_tile tiles[TN__CL_MAX_TILES]) {
    const tn__cl_tuning *tuning = &cl->tuning;
    size_t count = 0;
#define X(speed, default_speed, method, m, n, k, share_m, share_n, slices, resident, teams)                            \
    tiles[count++] =                                                                                                   \
        (tn__cl_tile){TN__CL_BY_##method, {m, n}, k, {share_m, share_n}, slices, resident, tuning->speed, teams};
    TN__CL_TILES(X)
#undef X
    tiles[0].mn[0] = tuning->product_rows;
    tiles[0].mn[1] = tuning->product_columns;
    tiles[0].k = tuning->product_depth;
    tiles[0].share[0] = tuning->product_item_rows;
    tiles[0].share[1] = tuning->product_item_columns;
    return count;
}

int tn__cl_stage_bytes(const tn__cl_tile *tile) { return tile->slices * (tile->mn[0] + tile->mn[1]) * STRIP_BYTES; }

/* Any card that refuses a large mma tile is likely to refuse all that is above the promise, and each try is a compile.
 */
int tn__cl_stage_bytes_below(const tn__cl_tile *refused) {
    int bytes = tn__cl_stage_bytes(refused);
    return refused->method == TN__CL_BY_MMA && bytes > NVIDIA_LOCAL_BYTES ? NVIDIA_LOCAL_BYTES : bytes - 1;
}

bool tn__cl_fit_stages(tn__cl_tile *tile, int room) {
    while (tile->method == TN__CL_BY_MMA && tile->slices > 2 && tn__cl_stage_bytes(tile) > room)
        tile->slices--;
    return tn__cl_stage_bytes(tile) <= room;
}

int tn__cl_tile_group(const tn__cl_tile *tile) {
    int shares = tile->mn[0] / tile->share[0] * (tile->mn[1] / tile->share[1]);
    if (tn__cl_uses_tensor_cores(tile))
        return 32 * shares * tile->teams + (tile->method == TN__CL_BY_WGMMA ? TN__CL_COPIERS : 0);
    return shares * tile->slices;
}

int tn__cl_meeting_items(const tn__cl_tile *tile) {
    int shares = tile->mn[0] / tile->share[0] * (tile->mn[1] / tile->share[1]);
    return tn__cl_uses_tensor_cores(tile) ? 32 * shares
                                          : (int)tn__min(shares * tile->slices, tile->mn[0] * tile->mn[1] / 4);
}

size_t tn__cl_sum_bytes(tn_dtype type) { return tn__lane_size(type); }

int64_t tn__cl_packed_bytes(const tn__cl_gemm *gemm, const tn__cl_schedule *schedule, int operand) {
    int64_t batches = gemm->factors[operand].shared ? 1 : gemm->batches;
    if (!schedule->packed[operand])
        return 0;
    return batches * schedule->packed_mn[operand] * schedule->packed_k * (int64_t)tn__types[gemm->type].size;
}

int64_t tn__cl_partial_bytes(const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    if (schedule->parts == 1)
        return 0;
    const int *tile = schedule->tile.mn;
    int64_t sums = gemm->batches * (schedule->meets ? schedule->tiles[0] * tile[0] * schedule->tiles[1] * tile[1]
                                                    : gemm->mn[0] * tn__ceil_div(gemm->mn[1], 4) * 4);
    return schedule->parts * sums * (int64_t)tn__cl_sum_bytes(gemm->type);
}

/* Each `fit` function adapts the schedule's tile to the GEMM and the device, or returns false. */

static bool fit_tiles(const tn__cl *cl, const tn__cl_gemm *gemm, tn__cl_schedule *schedule) {
    tn__cl_tile *tile = &schedule->tile;
    int room = (int)(fmin((double)cl->base.info.local_bytes, INT32_MAX) / (double)tn__cl_sum_bytes(gemm->type));
    int sums_bytes = tile->share[0] * tile->share[1] * (int)tn__cl_sum_bytes(gemm->type);
    room -= cl->vendor == TN__CL_NVIDIA ? 4 : 0; /* its compiler adds a word */
    /* Each single element in flight needs a register for its address too, and many sums leave few. */
    if (sums_bytes > 64 && tile->k > 8 * tile->slices &&
        (tn__cl_reads_singly(gemm, schedule, 0) || tn__cl_reads_singly(gemm, schedule, 1)))
        tile->k /= 2;
    while (tile->k >= 2 * tile->slices && 2 * tile->k * (tile->mn[0] + tile->mn[1] + 8) > room)
        tile->k /= 2;
    /* NVIDIA reports the local memory of one group, and the others that of a whole compute unit. */
    if (cl->base.info.kind == TN_DEVICE_CPU)
        tile->resident = 1;
    else if (cl->vendor != TN__CL_NVIDIA)
        tile->resident =
            (int)tn__max(1, tn__min(tile->resident, room / (2 * tile->k * (tile->mn[0] + tile->mn[1] + 8))));
    return tile->k >= 4 && tile->k >= 2 * tile->slices && sums_bytes <= 512 &&
           (tile->slices == 1 || tile->slices * tile->mn[0] * tile->mn[1] <= room);
}

static bool fit_vector(const tn__cl *cl, const tn__cl_gemm *gemm, tn__cl_tile *tile) {
    int matrix = gemm->mn[0] == 1;
    if (gemm->mn[1 - matrix] != 1 || gemm->factors[matrix].k_major != (tile->method == TN__CL_BY_GEMV_K_MAJOR))
        return false;
    if (matrix == 0) {
        tn__cl_tile given = *tile;
        for (int operand = 0; operand < 2; operand++) {
            tile->mn[operand] = given.mn[1 - operand];
            tile->share[operand] = given.share[1 - operand];
        }
    }
    return (uint64_t)tn__cl_tile_group(tile) * 4 * tn__cl_sum_bytes(gemm->type) < cl->base.info.local_bytes;
}

static tn__cl_path path_of(const tn__cl_gemm *gemm, const tn__cl_tile *tile) {
    if (tile->method == TN__CL_BY_WGMMA)
        return gemm->type == TN_F32 ? TN__CL_WGMMA_TF32 : tn__is_float(gemm->type) ? TN__CL_WGMMA : TN__CL_WGMMA_I8;
    return gemm->type == TN_F64 ? TN__CL_MMA_F64 : gemm->type == TN_F32 ? TN__CL_MMA_TF32 : TN__CL_MMA;
}

/* The copy engine's coordinates are signed words, and its strides end at 2^40 bytes, which is past any buffer. */
static bool is_bulk_sized(const tn__cl_gemm *gemm) {
    return (gemm->batches | gemm->mn[0] | gemm->mn[1] | gemm->k) < INT32_MAX / 4;
}

/* Some cards run kernels with more local memory than they report, so here only a limit counts that options lowered, or
 * that a refusal showed. */
static bool fit_tensor_cores(const tn__cl *cl, const tn__cl_gemm *gemm, int room, tn__cl_schedule *schedule) {
    tn__cl_tile *tile = &schedule->tile;
    int size = (int)tn__types[gemm->type].size;
    bool is_f32 = gemm->type == TN_F32, is_split = is_f32 && gemm->precision == TN_PRECISION_SPLIT;
    bool is_byte = (gemm->type == TN_I8 || gemm->type == TN_U8) && tile->method == TN__CL_BY_WGMMA;
    if (!(tn__is_float(gemm->type) || is_byte) || (is_f32 && gemm->precision == TN_PRECISION_F32) || gemm->k == 0 ||
        cl->base.info.local_bytes < NVIDIA_LOCAL_BYTES)
        return false;
    if (tile->method == TN__CL_BY_WGMMA && (gemm->type == TN_F64 || (is_split && tile->mn[1] > 128)))
        return false; /* it has no f64, and the second set of sums would not fit in registers */
    if (gemm->format && tile->mn[0] > 128)
        return false; /* nor would the weights that wait to be unpacked */
    if (tile->method == TN__CL_BY_MMA && cl->mma_local_bytes && cl->mma_local_bytes < room)
        room = cl->mma_local_bytes;
    if (!tn__cl_fit_stages(tile, room))
        return false;

    tile->k = STRIP_BYTES / size;
    tile->teams = is_split || gemm->format ? 1 : tile->teams; /* those need the registers */
    schedule->precision = is_f32 ? gemm->precision : TN_PRECISION_F32;
    schedule->packed_k = tn__ceil_div(gemm->k * (is_split ? 2 : 1), tile->k) * tile->k;
    schedule->k = is_split ? schedule->packed_k : gemm->k;
    for (int operand = 0; operand < 2; operand++) {
        const tn__cl_factor *factor = &gemm->factors[operand];
        schedule->packed[operand] = is_f32 || factor->run * size < PIECE_BYTES || (is_byte && !factor->k_major);
        schedule->packed_mn[operand] = gemm->mn[operand];
        schedule->bulk[operand] =
            tile->method == TN__CL_BY_WGMMA && is_bulk_sized(gemm) && (schedule->packed[operand] || factor->regular);
    }
    return true;
}

static bool can_pack(const tn__cl *cl, const tn__cl_gemm *gemm, tn__cl_gemm_limits limits, int operand) {
    uint64_t square_bytes = TN__CL_PACK_SQUARE * (TN__CL_PACK_SQUARE + 3) * tn__types[gemm->type].size;
    return gemm->factors[operand].copyable && gemm->k > 0 && limits.group >= TN__CL_PACK_GROUP &&
           square_bytes <= cl->base.info.local_bytes;
}

static bool fit(const tn__cl *cl, const tn__cl_gemm *gemm, tn__cl_gemm_limits limits, tn__cl_schedule *schedule) {
    tn__cl_tile *tile = &schedule->tile;
    if ((size_t)tn__cl_tile_group(tile) > limits.group)
        return false;
    bool fits = tn__cl_uses_tensor_cores(tile)    ? fit_tensor_cores(cl, gemm, limits.stage_bytes, schedule)
                : tile->method == TN__CL_BY_TILES ? fit_tiles(cl, gemm, schedule)
                                                  : fit_vector(cl, gemm, tile);
    for (int operand = 0; operand < 2; operand++)
        fits &= !schedule->packed[operand] || can_pack(cl, gemm, limits, operand);
    return fits;
}

static void cut(const tn__cl_gemm *gemm, int64_t parts, tn__cl_schedule *schedule) {
    int64_t steps = schedule->k > 0 ? tn__ceil_div(schedule->k, schedule->tile.k) : 1;
    int64_t part_steps = tn__ceil_div(steps, parts);
    schedule->parts = tn__ceil_div(steps, part_steps);
    schedule->meets = false;
    schedule->part_k = part_steps * schedule->tile.k;
    for (int operand = 0; operand < 2; operand++)
        schedule->tiles[operand] = tn__ceil_div(gemm->mn[operand], schedule->tile.mn[operand]);
}

/* Broadcasting can make a copy far larger than its factor, so this is worked out where it cannot overflow. */
static bool scratch_fits(const tn__cl *cl, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    const tn_device_info *info = &cl->base.info;
    double batches = (double)gemm->batches, bytes = 0;
    if (schedule->parts > 1)
        bytes = (double)schedule->parts * batches * (double)gemm->mn[0] * (double)(gemm->mn[1] + 3);
    bytes =
        schedule->meets ? (double)tn__cl_partial_bytes(gemm, schedule) : bytes * (double)tn__cl_sum_bytes(gemm->type);
    for (int operand = 0; operand < 2; operand++)
        if (schedule->packed[operand])
            bytes += (gemm->factors[operand].shared ? 1 : batches) * (double)schedule->packed_mn[operand] *
                     (double)schedule->packed_k * (double)tn__types[gemm->type].size;
    return bytes <= fmin((double)info->max_buffer_bytes / 2, (double)info->memory_bytes / 16);
}

/* Whole warps meet, each place in each tile has a counter, and the sums are f32. */
static bool can_meet(const tn__cl *cl, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule) {
    const tn__cl_tile *tile = &schedule->tile;
    int items = tile->method == TN__CL_BY_TILES || tn__cl_uses_tensor_cores(tile) ? tn__cl_meeting_items(tile) : 1;
    return schedule->parts > 1 && cl->capability >= 70 && cl->use_vendor_paths && tn__widened(gemm->type) == TN_F32 &&
           items % 32 == 0 && gemm->batches * schedule->tiles[0] * schedule->tiles[1] <= TN__CL_COUNTERS / (items / 32);
}

/* Prices a schedule whose scratch memory fits, and lets its parts meet if that is cheaper than a second launch. A
 * portable tile keeps the price of that launch, or it would be cut into too few parts to hide its loads. */
static void price(const tn__cl *cl, const tn__cl_gemm *gemm, tn__cl_schedule *schedule) {
    schedule->cycles = tn__cl_cycles_of(cl, gemm, schedule);
    if (!can_meet(cl, gemm, schedule))
        return;
    tn__cl_schedule meeting = *schedule;
    meeting.meets = true;
    double cycles = tn__cl_cycles_of(cl, gemm, &meeting);
    schedule->meets = cycles < schedule->cycles && scratch_fits(cl, gemm, &meeting);
    if (schedule->meets && tn__cl_uses_tensor_cores(&schedule->tile))
        schedule->cycles = cycles;
}

/* Prices the fewest parts that keep sums short, and then those that fill each compute unit once, twice and so on.
 * Tensor cores also try half of the units. */
static bool split_best(const tn__cl *cl, const tn__cl_gemm *gemm, int64_t forced_parts, tn__cl_schedule *schedule) {
    const tn__cl_tile *tile = &schedule->tile;
    int64_t longest = (int64_t)LONGEST_SUM * (tn__cl_uses_tensor_cores(tile) ? 1 : tile->slices);
    int64_t fewest = tn__is_float(gemm->type) && schedule->k > 0 ? tn__ceil_div(schedule->k, longest) : 1;
    cut(gemm, forced_parts ? forced_parts : fewest, schedule);
    while (!scratch_fits(cl, gemm, schedule)) {
        if (schedule->parts == 1)
            return false;
        cut(gemm, schedule->parts / 2, schedule);
    }
    price(cl, gemm, schedule);

    int64_t tiles = gemm->batches * schedule->tiles[0] * schedule->tiles[1];
    enum { SHORT_K = 64 }; /* never worth a second launch, whatever a slow device's costs say */
    for (int fill = tn__cl_uses_tensor_cores(tile) ? 0 : 1;
         !forced_parts && gemm->k > SHORT_K && fill <= 2 * tile->resident; fill++) {
        tn__cl_schedule other = *schedule;
        int64_t parts = tn__max(2 * fill, 1) * cl->base.info.compute_units / (2 * tiles);
        if (parts <= schedule->parts)
            continue;
        cut(gemm, parts, &other);
        if (!scratch_fits(cl, gemm, &other))
            break;
        price(cl, gemm, &other);
        if (other.cycles < schedule->cycles)
            *schedule = other;
    }
    return true;
}

/* A portable tile gains from a copy of a factor that it would read singly, if it then uses each element many times. */
static bool is_worth_packing(const tn__cl_gemm *gemm, int operand) {
    return gemm->factors[operand].run < 4 && gemm->mn[1 - operand] >= 2048 && gemm->mn[operand] >= 256 &&
           gemm->k >= 256;
}

/* Finds the best schedule of the override's tile. */
static bool schedule_tile(const tn__cl *cl, const tn__cl_gemm *gemm, tn__cl_override override,
                          tn__cl_gemm_limits limits, tn__cl_schedule *best) {
    bool found = false;
    for (int packs = override.packs; packs <= (override.tile->method == TN__CL_BY_TILES); packs++) {
        tn__cl_schedule schedule = {.tile = *override.tile, .k = gemm->k, .packed_k = gemm->k};
        for (int operand = 0; operand < 2; operand++) {
            schedule.packed[operand] = override.packs || (packs && is_worth_packing(gemm, operand));
            schedule.packed_mn[operand] = tn__ceil_div(gemm->mn[operand], PIECE_BYTES) * PIECE_BYTES;
        }
        if (!fit(cl, gemm, limits, &schedule) || !split_best(cl, gemm, override.parts, &schedule) ||
            (found && schedule.cycles >= best->cycles))
            continue;
        *best = schedule;
        found = true;
    }
    return found;
}

static tn_status schedule_once(tn__cl *cl, const tn__cl_gemm *gemm, tn__cl_override override, tn__cl_gemm_limits limits,
                               tn__cl_schedule *schedule) {
    tn__cl_tile tiles[TN__CL_MAX_TILES];
    tn__cl_schedule candidates[TN__CL_MAX_TILES];
    size_t tile_count = override.tile ? 1 : tn__cl_tiles(cl, tiles), count = 0;
    /* Splits take most of the time to price, and each costs a launch. So they are left out if something costs less. */
    bool is_settled = false;
    for (int splits = override.parts || gemm->k > LONGEST_SUM / 2; splits <= 1 && !is_settled; splits++) {
        count = 0;
        for (size_t i = 0; i < tile_count; i++) {
            tn__cl_override one = {override.tile ? override.tile : &tiles[i], splits ? override.parts : 1,
                                   override.packs};
            if (!schedule_tile(cl, gemm, one, limits, &candidates[count]))
                continue;
            is_settled |= !tn__cl_uses_tensor_cores(one.tile) && tn__cl_is_brief(cl, &candidates[count]);
            count++;
        }
    }

    /* A self-check takes a compile, so only the path of a winner is asked for. */
    while (count > 0) {
        size_t best = 0;
        for (size_t i = 1; i < count; i++)
            if (candidates[i].cycles < candidates[best].cycles)
                best = i;
        *schedule = candidates[best];
        if (tn__cl_job_count(gemm, schedule) <= cl->base.info.compute_units)
            schedule->tile.teams = 1; /* no group has a second job */
        if (schedule->meets && !tn__cl_path_on(cl, TN__CL_MEETING))
            schedule->meets = false;
        if (!tn__cl_uses_tensor_cores(&schedule->tile) || tn__cl_path_on(cl, path_of(gemm, &schedule->tile)))
            return TN_OK;
        candidates[best] = candidates[--count];
    }
    return tn__raise(TN_ERR_UNSUPPORTED, "no kernel for this matmul fits the device's limits");
}

/* Outside a batch a self-check runs at once, and may find that the winner is too large for the card. */
tn_status tn__cl_schedule_gemm(tn__cl *cl, const tn__cl_gemm *gemm, tn__cl_override override, tn__cl_gemm_limits limits,
                               tn__cl_schedule *schedule) {
    for (;;) {
        int known = cl->mma_local_bytes;
        TN__TRY(schedule_once(cl, gemm, override, limits, schedule));
        if (cl->mma_local_bytes == known)
            return TN_OK;
    }
}
