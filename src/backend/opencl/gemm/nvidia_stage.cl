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
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(first + i * COPIERS * 16),
                     "l"(job->memory[operand] + element), "r"(found ? 16 : 0)
                     : "memory");
    }
}

/* Sums come in blocks of 16 rows by 32 columns, across and then down. A lane holds 16 of each block: for each eight
 * columns, two adjacent ones of row lane / 4, and the same two of the row eight below. */
#define WARP_SUMS (WARP_ROWS * WARP_COLUMNS / 32)
#define EXIT_PITCH 40
#define EXIT_BYTES (16 * EXIT_PITCH * (int)sizeof(WIDE))

INLINE void store_pair(uint address, WIDE first, WIDE second) {
#if IS_F64
    asm volatile("st.shared.v2.f64 [%0], {%1, %2};" ::"r"(address), "d"(first), "d"(second) : "memory");
#else
    asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(address), "f"(first), "f"(second) : "memory");
#endif
}

INLINE void join_warp(void) { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

/* Each block passes through the warp's own EXIT_BYTES of local memory, and leaves along its rows. */
INLINE void deliver_warp(RESULT_PARAMETERS, const gemm_job *job, local WIDE *exit, int tile_row, int tile_column,
                         const WIDE *sums) {
    const uint lane = get_local_id(0) % 32;
    const uint mine = local_address(exit + lane / 4 * EXIT_PITCH + lane % 4 * 2);
    /* Given `known == block`, the compiler would index the sums by `block`, and so keep them in memory. */
    ROLLED
    for (uint block = 0, bit = 1; block < WARP_SUMS / 16; block++, bit *= 2) {
        UNROLL
        for (int known = 0; known < WARP_SUMS / 16; known++) {
            if (!(bit & 1u << known))
                continue;
            UNROLL
            for (int pair = 0; pair < 8; pair++)
                store_pair(mine + (pair % 2 * 8 * EXIT_PITCH + pair / 2 * 8) * (int)sizeof(WIDE),
                           sums[16 * known + 2 * pair], sums[16 * known + 2 * pair + 1]);
        }
        join_warp();
        wide4 fours[4];
        UNROLL
        for (int i = 0; i < 4; i++)
            fours[i] = *(local const wide4 *)(exit + (4 * i + lane / 8) * EXIT_PITCH + lane % 8 * 4);
        join_warp();
        const int row = tile_row + block / (WARP_COLUMNS / 32) * 16 + lane / 8;
        const int column = tile_column + block % (WARP_COLUMNS / 32) * 32 + lane % 8 * 4;
        deliver_rows(RESULT, job, row, 4, column, fours);
    }
}
