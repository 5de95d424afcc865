/* What NVIDIA's two kinds of matrix instruction share: stages of local memory that COPIERS work-items fill with
 * asynchronous copies, and the way out for a warp's WARP_ROWS by WARP_COLUMNS sums.
 *
 * A stage holds TILE_K of each factor as strips of 128 bytes that run the way its memory does. If K-major, a strip
 * is one mn. If MN-major, it is STRIP of them at one k, and each TILE_K strips make a block. The eight 16-byte
 * pieces of a strip are permuted by its number, so that reading down the strips meets every bank. */

#define STRIP (128 / (int)sizeof(STORED))
#define PIECE (STRIP / 8)
#define STAGE_BYTES ((ROWS + COLUMNS) * 128)
#define ITEM_PIECES(operand) (TILE_MN(operand) * 8 / COPIERS)
#if CACHES_PIECES
#define CACHING "ca"
#else
#define CACHING "cg"
#endif

INLINE uint local_address(local const void *pointer) { return (uint)(ulong)pointer; }

/* The byte of a stage at which an element lies. */
INLINE uint stage_byte(int operand, uint mn, uint k) {
    const uint strip = K_MAJOR(operand) ? mn : mn / STRIP * TILE_K + k;
    const uint in_strip = (K_MAJOR(operand) ? k : mn % STRIP) * (uint)sizeof(STORED);
    const uint twist = sizeof(STORED) == 8 ? strip % 4 * 2 : strip % 8;
    return (operand * ROWS + strip) * 128 + (in_strip ^ twist * 16);
}

/* The mn and the k of piece `number` of a factor's stage. The position of a sum is the sum of the positions. */
INLINE int2 piece_position(int operand, uint number) {
    const uint strip = number / 8, in_strip = number % 8 * PIECE;
    return K_MAJOR(operand) ? (int2)(strip, in_strip) : (int2)(strip / TILE_K * STRIP + in_strip, strip % TILE_K);
}

INLINE int2 item_piece(int operand, int i) {
    return piece_position(operand, (uint)get_local_id(0) % COPIERS) + piece_position(operand, i * COPIERS);
}

INLINE void place_cursors(int operand, const gemm_job *job, mn_cursor *cursors) {
    FOR_EACH(i, ITEM_PIECES, operand) { cursors[i] = cursor_at(operand, job, item_piece(operand, i).x); }
}

/* Starts this item's copies into the stage at `address`. A copy of no bytes reads nothing, and writes zeros. */
INLINE void copy_stage(int operand, const gemm_job *job, const mn_cursor *cursors, index_t k, uint address) {
    const uint first = address + stage_byte(operand, item_piece(operand, 0).x, item_piece(operand, 0).y);
    FOR_EACH(i, ITEM_PIECES, operand) {
        index_t element;
        const bool found = find(operand, job, cursors[i], k + item_piece(operand, i).y, &element);
        asm volatile("cp.async." CACHING ".shared.global [%0], [%1], 16, %2;" ::"r"(first + i * COPIERS * 16),
                     "l"(job->memory[operand] + element), "r"(found ? 16 : 0)
                     : "memory");
    }
}

/* For each 16 rows, and in them for each eight columns, a lane has four sums: two adjacent ones of row lane / 4, and
 * the same two of the row eight below. They leave in blocks of 512, of at most EXIT_WIDTH columns. */
#define WARP_SUMS (WARP_ROWS * WARP_COLUMNS / 32)
#define EXIT_COLUMNS LESSER(WARP_COLUMNS, EXIT_WIDTH)
#define EXIT_ROWS (512 / EXIT_COLUMNS)
#define EXIT_PITCH (EXIT_COLUMNS + 8)
#define EXIT_BYTES (EXIT_ROWS * EXIT_PITCH * (int)sizeof(WIDE))

/* The row and the column, within a warp's share, at which a block starts. */
INLINE int2 block_position(uint block) {
    return (int2)(block / (WARP_COLUMNS / EXIT_COLUMNS) * EXIT_ROWS,
                  block % (WARP_COLUMNS / EXIT_COLUMNS) * EXIT_COLUMNS);
}

INLINE int sum_at(int2 at) { return at.x / 16 * (WARP_COLUMNS / 2) + at.y / 8 * 4 + at.x / 8 % 2 * 2; }

INLINE void store_pair(uint address, WIDE first, WIDE second) {
#if IS_F64
    asm volatile("st.shared.v2.f64 [%0], {%1, %2};" ::"r"(address), "d"(first), "d"(second) : "memory");
#elif IS_I8 || IS_U8
    asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(address), "r"(first), "r"(second) : "memory");
#else
    asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(first), "f"(second) : "memory");
#endif
}

INLINE void join_warp(void) { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

/* Each block passes through the warp's own EXIT_BYTES of local memory, and leaves along its rows. With UNROLLS each has
 * code of its own. */
INLINE void deliver_warp(RESULT_PARAMETERS, const gemm_job *job, local WIDE *exit, int tile_row, int tile_column,
                         const WIDE *sums) {
    const uint lane = get_local_id(0) % 32, row_lanes = EXIT_COLUMNS / 4, spacing = 32 / row_lanes;
    const uint mine = local_address(exit + lane / 4 * EXIT_PITCH + lane % 4 * 2);
    /* Given `known == block`, the compiler would index the sums by `block`, and so keep them in memory. */
#if UNROLLS
    UNROLL
#else
    ROLLED
#endif
    for (uint block = 0, bit = 1; block < WARP_SUMS / 16; block++, bit *= 2) {
        EACH(known, WARP_SUMS / 16) {
            if (!(bit & 1u << known))
                continue;
            EACH(pair, 8) {
                const int2 at = (int2)(pair * 8 / EXIT_COLUMNS * 8, pair * 8 % EXIT_COLUMNS);
                const int first = sum_at(block_position(known) + at);
                store_pair(mine + (at.x * EXIT_PITCH + at.y) * (int)sizeof(WIDE), sums[first], sums[first + 1]);
            }
        }
        join_warp();
        const int2 own = (int2)(lane / row_lanes, lane % row_lanes * 4), at = block_position(block) + own;
        wide4 fours[4];
        EACH(i, 4) {
            fours[i] = *(local const wide4 *)(exit + (own.x + i * spacing) * EXIT_PITCH + own.y);
        }
        join_warp();
        deliver_rows(RESULT, job, tile_row + at.x, spacing, tile_column + at.y, fours);
    }
}

#if MET_FOURS
INLINE bool meet_warp(global float4 *meeting, global uint *counters, const gemm_job *job, uint warp, uint warps,
                      float *sums) {
    float4 fours[MET_FOURS];
    EACH(i, MET_FOURS) {
        fours[i] = (float4)(sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]);
    }
    if (!meet(meeting, counters, job, warp, warps, fours))
        return false;
    EACH(i, MET_FOURS) {
        sums[4 * i] = fours[i].x, sums[4 * i + 1] = fours[i].y;
        sums[4 * i + 2] = fours[i].z, sums[4 * i + 3] = fours[i].w;
    }
    return true;
}
#endif
