/* A GEMM on `wgmma`, by which four warps multiply 64 rows by COLUMNS, straight from local memory and while they go
 * on with other work. The group's first COPIERS work-items only fill stages, and in each of TEAMS each 128 take 64
 * rows. A group runs many jobs, which its teams take in turn. So one job's results leave while the next is multiplied,
 * and the one after that is copied. Copiers hand the registers that they do not need to the teams.
 *
 * The compiler's target lacks these instructions, so they are comments until the program is loaded for sm_90a. */

#define SUMMING_WARPS (ROWS / 16)
#define ANY_BULK (A_BULK || B_BULK)
#define ALL_BULK (A_BULK && B_BULK)

#if COLUMNS == 64
#define SHAPE "m64n64"
#define SUMS SUMS_32(0)
#define OPERANDS "{" NAMES_30 "%30,%31}, %32, %33"
#define KEEP "%34"
#elif COLUMNS == 128
#define SHAPE "m64n128"
#define SUMS SUMS_32(0), SUMS_32(32)
#define OPERANDS "{" NAMES_60 "%60,%61,%62,%63}, %64, %65"
#define KEEP "%66"
#elif COLUMNS == 192
#define SHAPE "m64n192"
#define SUMS SUMS_32(0), SUMS_32(32), SUMS_32(64)
#define OPERANDS "{" NAMES_60 NAMES_10(6) NAMES_10(7) NAMES_10(8) "%90,%91,%92,%93,%94,%95}, %96, %97"
#define KEEP "%98"
#else
#define SHAPE "m64n256"
#define SUMS SUMS_32(0), SUMS_32(32), SUMS_32(64), SUMS_32(96)
#define OPERANDS "{" NAMES_120 "%120,%121,%122,%123,%124,%125,%126,%127}, %128, %129"
#define KEEP "%130"
#endif

#if IS_TF32
#define FORM "k8.f32.tf32.tf32 "
#elif IS_I8
#define FORM "k32.s32.s8.s8 "
#elif IS_U8
#define FORM "k32.s32.u8.u8 "
#elif IS_BF16
#define FORM "k16.f32.bf16.bf16 "
#else
#define FORM "k16.f32.f16.f16 "
#endif

/* Floats have signs to give. Only 16-bit factors can be MN-major, and only they say whether they are. */
#if IS_I8 || IS_U8
#define OPTIONS ""
#elif IS_TF32
#define OPTIONS ", 1, 1"
#elif A_K_MAJOR
#define OPTIONS ", 1, 1, 0" B_TRANSPOSE
#else
#define OPTIONS ", 1, 1, 1" B_TRANSPOSE
#endif
#if B_K_MAJOR
#define B_TRANSPOSE ", 0"
#else
#define B_TRANSPOSE ", 1"
#endif

/* Describes a quarter of a stage's K, from `address`, in units of 16 bytes: where it starts, how far apart blocks
 * are, how far apart each eight strips are, and that strips are 128 bytes, permuted. */
INLINE ulong describe_quarter(int operand, uint address, int quarter) {
    const uint start = (address & 0x3ffff) / 16 + quarter * (K_MAJOR(operand) ? 2 : TILE_K * 2);
    return upsample(1u << 30 | 64, (K_MAJOR(operand) ? 1 : TILE_K * 8) << 16 | start);
}

/* Starts to add the product of two quarters to the sums, or to replace them by it. */
INLINE void multiply(uint a, int a_quarter, uint b, int b_quarter, bool keep, WIDE sums[WARP_SUMS]) {
    asm volatile("//@{ .reg .pred keep; setp.ne.b32 keep, " KEEP ", 0; "
                 "wgmma.mma_async.sync.aligned." SHAPE FORM OPERANDS ", keep" OPTIONS "; }"
                 : SUMS
                 : "l"(describe_quarter(0, a, a_quarter)), "l"(describe_quarter(1, b, b_quarter)), "r"((int)keep));
}

INLINE void begin_multiplying(void) {
    if (!ALL_BULK)
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    asm volatile("//@wgmma.fence.sync.aligned;" ::: "memory");
}

INLINE void end_multiplying(void) { asm volatile("//@wgmma.commit_group.sync.aligned;" ::: "memory"); }
INLINE void await_all_but_last(void) { asm volatile("//@wgmma.wait_group.sync.aligned 1;" ::: "memory"); }
INLINE void await_sums(WIDE sums[WARP_SUMS]) { asm volatile("//@wgmma.wait_group.sync.aligned 0;" : SUMS::"memory"); }

/* The stages form a ring. Each has two barriers, which flip when it has been filled and when it has been used. A wait
 * cannot tell laps that are two apart, so each team has a further barrier, which flips when its turn comes. */
typedef struct {
    uint stages, barriers, at, lap;
} stage_ring;

INLINE uint filled(const stage_ring *ring) { return ring->barriers + ring->at * 16; }
INLINE uint used(const stage_ring *ring) { return filled(ring) + 8; }
INLINE uint stage_address(const stage_ring *ring) { return ring->stages + ring->at * STAGE_BYTES; }

INLINE void advance(stage_ring *ring) {
    ring->at = ring->at == STAGES - 1 ? 0 : ring->at + 1;
    ring->lap ^= ring->at == 0;
}

INLINE void pass_over(stage_ring *ring, const gemm_job *job) {
    const uint ahead = ring->at + (uint)((job->end - job->begin + TILE_K - 1) / TILE_K);
    ring->at = ahead % STAGES;
    ring->lap ^= ahead / STAGES % 2;
}

INLINE void await_flip(uint barrier_address, uint lap) {
    asm volatile("{ .reg .pred flipped; again: mbarrier.try_wait.parity.shared.b64 flipped, [%0], %1; "
                 "@!flipped bra again; }" ::"r"(barrier_address),
                 "r"(lap)
                 : "memory");
}

INLINE void warp_arrives(uint barrier_address) {
    if (get_local_id(0) % 32 == 0)
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier_address) : "memory");
}

/* A copier arrives once its copies have landed. One that also writes to the stage arrives itself, which releases that,
 * and its copies then hold the barrier up without counting. */
INLINE void copier_arrives(uint barrier_address) {
    if (!QUANTIZED && !ALL_BULK)
        asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(barrier_address) : "memory");
    if (QUANTIZED && !BULK(0))
        asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0];" ::"r"(barrier_address) : "memory");
    if (QUANTIZED)
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier_address) : "memory");
}

INLINE void copy_job(const gemm_job *job, global const uchar *maps, stage_ring *ring) {
    mn_cursor a_cursors[ITEM_PIECES(0)];
    stage_feed feed;
    place_cursors(0, job, a_cursors);
    open_feed(job, &feed);
    ROLLED
    for (index_t k = job->begin; k < job->end; k += TILE_K, advance(ring)) {
        await_flip(used(ring), ring->lap ^ 1);
        if (ANY_BULK && get_local_id(0) == 0) {
            const uint bytes = (bulk_strips(0, job) + bulk_strips(1, job)) * 128;
            asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(filled(ring)), "r"(bytes)
                         : "memory");
            UNROLL
            for (int operand = 0; operand < 2; operand++)
                if (BULK(operand))
                    bulk_copy(operand, job, maps, k, stage_address(ring), filled(ring));
        }
        if (!BULK(0))
            copy_stage(0, job, a_cursors, k, stage_address(ring));
        if (!BULK(1))
            feed_stage(job, &feed, k, stage_address(ring));
        copier_arrives(filled(ring));
    }
}

#if IS_SPLIT
/* A stage is two quarters of rounded parts and two of remainders. The unit truncates its sums, so they start afresh
 * with each stage, small terms first, and ordinary additions carry them on. */
INLINE void sum_job(const gemm_job *job, int row, stage_ring *ring, uint next_turn, WIDE sums[WARP_SUMS]) {
    float fresh[WARP_SUMS];
    UNROLL
    for (int i = 0; i < WARP_SUMS; i++)
        sums[i] = fresh[i] = 0;
    ROLLED
    for (index_t k = job->begin; k < job->end; k += TILE_K, advance(ring)) {
        const uint a = stage_address(ring) + row * 128, b = stage_address(ring) + ROWS * 128;
        await_flip(filled(ring), ring->lap);
        begin_multiplying();
        UNROLL
        for (int quarter = 0; quarter < 4; quarter++)
            multiply(a, quarter, b, quarter ^ 2, quarter > 0, fresh);
        UNROLL
        for (int quarter = 0; quarter < 2; quarter++)
            multiply(a, quarter, b, quarter, true, fresh);
        end_multiplying();
        await_sums(fresh);
        warp_arrives(used(ring));
        UNROLL
        for (int i = 0; i < WARP_SUMS; i++)
            sums[i] += fresh[i];
    }
    if (TEAMS > 1)
        warp_arrives(next_turn);
}
#else
INLINE void sum_job(const gemm_job *job, int row, stage_ring *ring, uint next_turn, WIDE sums[WARP_SUMS]) {
    uint previous = 0;
    UNROLL
    for (int i = 0; i < WARP_SUMS; i++)
        sums[i] = 0;
    ROLLED
    for (index_t k = job->begin; k < job->end; k += TILE_K, advance(ring)) {
        const uint a = stage_address(ring) + row * 128, b = stage_address(ring) + ROWS * 128;
        await_flip(filled(ring), ring->lap);
        begin_multiplying();
        UNROLL
        for (int quarter = 0; quarter < 4; quarter++)
            multiply(a, quarter, b, quarter, true, sums);
        end_multiplying();
        await_all_but_last();
        if (k > job->begin)
            warp_arrives(previous);
        previous = used(ring);
    }
    if (TEAMS > 1)
        warp_arrives(next_turn);
    await_sums(sums);
    warp_arrives(previous);
}
#endif

/* Asks for what the program will load for a job's results, one line of the cache at a time. */
INLINE void prefetch_job(RESULT_PARAMETERS, const gemm_job *job, uint item, uint items) {
#if !PARTIAL
    const uint run = LESSER(STRIP, 64);
    ROLLED
    for (uint line = item; line < ROWS * COLUMNS / run; line += items) {
        index_t batch = job->batch, row = job->first_mn[0] + line / (COLUMNS / run);
        index_t column = job->first_mn[1] + line % (COLUMNS / run) * run;
        if (row >= (index_t)job->extent->mn[0] || column >= (index_t)job->extent->mn[1])
            continue;
        result_point(job->shape, &batch, &row, &column);
        prefetch_point(PROGRAM, batch, row, column);
    }
#endif
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
gemm(KERNEL_PARAMETERS, FACTOR_PARAMETERS MEETING_PARAMETERS, global uchar *maps, index_t maps_offset) {
    UNPACK;
    /* The hardware permutes by address, so stages start at a multiple of 1024. */
    local uchar memory[STAGES * STAGE_BYTES + 1024] __attribute__((aligned(16)));
    local wide4 exits[TEAMS * SUMMING_WARPS][EXIT_BYTES / sizeof(wide4)];
    local ulong barriers[2 * STAGES + TEAMS];
    const int item = get_local_id(0), warp = item / 32 - COPIERS / 32;
    const index_t jobs = extent.jobs;
    stage_ring ring = {(local_address(memory) + 1023) & ~1023u, local_address(barriers), 0, 0};

    if (item < 2 * STAGES + TEAMS)
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(ring.barriers + item * 8),
                     "r"(item % 2 || item >= 2 * STAGES ? SUMMING_WARPS : (ALL_BULK ? 0 : COPIERS) + ANY_BULK)
                     : "memory");
    maps += maps_offset + get_group_id(0) * 2 * MAP_BYTES;
    if (ANY_BULK && item < 32) {
        const gemm_job whole = FACTORS;
        make_maps(&whole, ring.stages, maps);
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item < COPIERS) {
#if SUMMING_REGISTERS
        asm volatile("//@setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COPYING_REGISTERS));
#endif
        if (ALL_BULK && item > 0)
            return;
        ROLLED
        for (index_t number = get_group_id(0); number < jobs; number += get_num_groups(0)) {
            const gemm_job job = job_numbered(FACTORS, number);
            copy_job(&job, maps, &ring);
        }
        asm volatile("cp.async.wait_all;" ::: "memory");
    } else {
#if SUMMING_REGISTERS
        asm volatile("//@setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(SUMMING_REGISTERS));
#endif
        const uint team = TEAMS > 1 ? warp / SUMMING_WARPS : 0, member = warp - team * SUMMING_WARPS;
        const uint turns = ring.barriers + STAGES * 16;
        ROLLED
        for (index_t round = 0, number = get_group_id(0); number < jobs; round++, number += get_num_groups(0)) {
            const gemm_job job = job_numbered(FACTORS, number);
            if (round % TEAMS != team) {
                pass_over(&ring, &job);
                continue;
            }
            prefetch_job(RESULT, &job, member * 32 + item % 32, SUMMING_WARPS * 32);
            if (TEAMS > 1 && round > 0)
                await_flip(turns + team * 8, (round - 1) / TEAMS % 2);
            WIDE sums[WARP_SUMS];
            sum_job(&job, member / 4 * 64, &ring, turns + (team + 1) % TEAMS * 8, sums);
#if MET_FOURS
            if (job.first_mn[0] + 16 * member >= (index_t)extent.mn[0] ||
                !meet_warp(MEETING, &job, member, SUMMING_WARPS, sums))
                continue;
#endif
            deliver_warp(RESULT, &job, (local WIDE *)exits[warp], 16 * member, 0, sums);
        }
    }
}
