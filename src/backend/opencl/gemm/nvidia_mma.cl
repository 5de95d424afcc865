/* A GEMM on `mma.sync`, by which one warp multiplies 16 rows by 8 columns over a slice of K. All the group's
 * work-items copy STAGES - 1 steps ahead, and each warp multiplies its own part of the tile. */

#define SLICE (IS_F64 ? 8 : TILE_K / 4)
#define DOWN (WARP_ROWS / 16)
#define ACROSS (WARP_COLUMNS / 8)

/* A lane's share of 16 mn over one slice: numbers lane / 4 and eight more, in each half of the slice. */
#if IS_F64
typedef double word;

INLINE void read_fragment(int operand, local const uchar *stage, int mn, int k, word *fragment) {
    const uint lane = get_local_id(0) % 32;
    UNROLL
    for (int i = 0; i < 4; i++)
        fragment[i] =
            *(local const double *)(stage + stage_byte(operand, lane / 4 + i % 2 * 8, k + lane % 4 + i / 2 * 4) +
                                    mn * 128);
}

INLINE void multiply(const word *a, word b_near, word b_far, WIDE *sums) {
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b_near), "d"(b_far));
}
#else
typedef uint word;

/* Each eight lanes name the strips of one of the four squares that `ldmatrix` reads. */
INLINE void read_fragment(int operand, local const uchar *stage, int mn, int k, word *fragment) {
    const uint lane = get_local_id(0) % 32, strip = lane % 8;
    const uint square_mn = mn + lane / 8 % 2 * 8, square_k = k + lane / 16 * PIECE;
    if (K_MAJOR(operand))
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
                     : "r"(local_address(stage) + stage_byte(operand, square_mn + strip, square_k))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(fragment[0]), "=r"(fragment[1]), "=r"(fragment[2]), "=r"(fragment[3])
                     : "r"(local_address(stage) + stage_byte(operand, square_mn, square_k + strip))
                     : "memory");
}

#if IS_TF32
#define FORM "m16n8k8.row.col.f32.tf32.tf32.f32"
#elif IS_BF16
#define FORM "m16n8k16.row.col.f32.bf16.bf16.f32"
#else
#define FORM "m16n8k16.row.col.f32.f16.f16.f32"
#endif

INLINE void multiply(const word *a, word b_near, word b_far, WIDE *sums) {
    asm("mma.sync.aligned." FORM " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_near), "r"(b_far));
}
#endif

typedef struct {
    word a[DOWN][4], b[ACROSS / 2][4];
} warp_factors;

INLINE void read_factors(local const uchar *stage, int row, int column, int k, warp_factors *f) {
    UNROLL
    for (int i = 0; i < DOWN; i++)
        read_fragment(0, stage, row + 16 * i, k, f->a[i]);
    UNROLL
    for (int j = 0; j < ACROSS / 2; j++)
        read_fragment(1, stage, column + 16 * j, k, f->b[j]);
}

INLINE void multiply_at(const warp_factors *left, const warp_factors *right, int i, int j, WIDE *sums) {
    multiply(left->a[i], right->b[j / 2][j % 2], right->b[j / 2][2 + j % 2], sums);
}

INLINE void multiply_slice(local const uchar *stage, int row, int column, int k, WIDE *sums) {
    warp_factors factors;
    read_factors(stage, row, column, k, &factors);
#if IS_SPLIT
    warp_factors remainders;
    read_factors(stage, row, column, k + TILE_K / 2, &remainders);
#endif
    UNROLL
    for (int n = 0; n < DOWN * ACROSS; n++) {
        const int i = n / ACROSS, j = n % ACROSS;
#if IS_SPLIT
        /* The unit truncates its sums, so they stay short, and ordinary additions carry them on. */
        float fresh[4] = {0, 0, 0, 0};
        multiply_at(&remainders, &factors, i, j, fresh);
        multiply_at(&factors, &remainders, i, j, fresh);
        multiply_at(&factors, &factors, i, j, fresh);
        UNROLL
        for (int r = 0; r < 4; r++)
            sums[4 * n + r] += fresh[r];
#else
        multiply_at(&factors, &factors, i, j, sums + 4 * n);
#endif
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void gemm(KERNEL_PARAMETERS,
                                                                    FACTOR_PARAMETERS MEETING_PARAMETERS) {
    UNPACK;
    local uchar memory[GREATER(STAGES * STAGE_BYTES, COPIERS / 32 * EXIT_BYTES)] __attribute__((aligned(128)));
    const gemm_job job = job_numbered(FACTORS, get_group_id(0));
    const uint warp = get_local_id(0) / 32;
    const int row = warp % (ROWS / WARP_ROWS) * WARP_ROWS, column = warp / (ROWS / WARP_ROWS) * WARP_COLUMNS;
    mn_cursor a_cursors[ITEM_PIECES(0)];
    stage_feed feed;
    WIDE sums[WARP_SUMS];
    UNROLL
    for (int i = 0; i < WARP_SUMS; i++)
        sums[i] = 0;
    place_cursors(0, &job, a_cursors);
    open_feed(&job, &feed);

    ROLLED
    for (int ahead = 0; ahead < STAGES - 1; ahead++) {
        const uint address = local_address(memory) + ahead * STAGE_BYTES;
        copy_stage(0, &job, a_cursors, job.begin + ahead * TILE_K, address);
        feed_stage(&job, &feed, job.begin + ahead * TILE_K, address);
        asm volatile("cp.async.commit_group;" ::: "memory");
    }

    uint current = 0, spent = (STAGES - 1) * STAGE_BYTES;
    ROLLED
    for (index_t k = job.begin; k < job.end; k += TILE_K) {
        asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        barrier(CLK_LOCAL_MEM_FENCE);
        /* The copies go between the slices, where their addresses are worked out while the units are busy. */
        UNROLL
        for (int slice = 0; slice < TILE_K / SLICE / (IS_SPLIT ? 2 : 1); slice++) {
            multiply_slice(memory + current, row, column, slice * SLICE, sums);
            if (slice == 0)
                copy_stage(0, &job, a_cursors, k + (STAGES - 1) * TILE_K, local_address(memory) + spent);
            if (slice == 1)
                feed_stage(&job, &feed, k + (STAGES - 1) * TILE_K, local_address(memory) + spent);
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
        spent = current;
        current = current == (STAGES - 1) * STAGE_BYTES ? 0 : current + STAGE_BYTES;
    }

    asm volatile("cp.async.wait_all;" ::: "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
#if MET_FOURS
    if (!meet_warp(MEETING, &job, warp, GROUP / 32, sums))
        return;
#endif
    deliver_warp(RESULT, &job, (local WIDE *)(memory + warp * EXIT_BYTES), row, column, sums);
}
