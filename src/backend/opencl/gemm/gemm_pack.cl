/* Copies factor OPERAND into the form that its GEMM reads best: dense, in aligned pieces of 16 bytes, and K-major if
 * TO_K_MAJOR, else MN-major. K is padded with zeros. A group transposes a block of SQUARE by SQUARE.
 *
 * IS_TF32 rounds each element to 11 significant bits. IS_SPLIT also keeps what that lost: each 16 rounded elements are
 * followed by their 16 remainders. */

#define PIECE (16 / (int)sizeof(STORED))

#if IS_TF32
/* To nearest, but never to infinity, and never from something to zero, which would turn an infinite product to NaN. */
INLINE float rounded_tf32(float x) {
    const uint sign = as_uint(x) & 0x80000000u, size = as_uint(x) ^ sign, unit = 0x2000;
    return as_float(sign | clamp((size + unit / 2) & ~(unit - 1), size ? unit : 0, 0x7f800000u - unit));
}

/* An infinity or NaN goes into the remainder, with 1 of its sign as the rounded part. It then meets only the other
 * factor's rounded part, which has that factor's sign, and not a remainder, which may be zero or have the other. */
INLINE float packed_value(float x, bool is_remainder) {
    const float special = isnan(x) ? NAN : x;
    if (is_remainder)
        return isfinite(x) ? rounded_tf32(x - rounded_tf32(x)) : special;
    return isfinite(x) ? rounded_tf32(x) : IS_SPLIT ? copysign(1.0f, x) : special;
}
#else
INLINE STORED packed_value(STORED x, bool is_remainder) { return x; }
#endif

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void pack(global STORED *restrict packed,
                                                                    index_t packed_offset, FACTOR_PARAMETERS) {
    local STORED square[SQUARE][SQUARE + (sizeof(STORED) == 2 ? 2 : 1)];
    const uint item = get_local_id(0), spread = IS_SPLIT ? 2 : 1;
    const index_t mn_size = extent.packed_mn[OPERAND], k_size = extent.packed_k, number = get_group_id(0);
    const index_t across = (k_size / spread + SQUARE - 1) / SQUARE, down = (mn_size + SQUARE - 1) / SQUARE;
    gemm_job job = FACTORS;
    job.batch = number / across / down;
    job.first_mn[OPERAND] = number / across % down * SQUARE;
    job.begin = number % across * SQUARE;

    /* `near` runs along memory, and `far` across it. The square's rows are those of the copy. */
    STORED loaded[SQUARE * SQUARE / GROUP];
    UNROLL
    for (int i = 0; i < SQUARE * SQUARE / GROUP; i++) {
        const uint near = item % SQUARE, far = item / SQUARE + i * (GROUP / SQUARE);
        const mn_cursor cursor = cursor_at(OPERAND, &job, K_MAJOR(OPERAND) ? far : near);
        loaded[i] = load_run(OPERAND, &job, cursor, job.begin + (K_MAJOR(OPERAND) ? near : far)).x;
    }
    UNROLL
    for (int i = 0; i < SQUARE * SQUARE / GROUP; i++) {
        const uint near = item % SQUARE, far = item / SQUARE + i * (GROUP / SQUARE);
        *(K_MAJOR(OPERAND) == TO_K_MAJOR ? &square[far][near] : &square[near][far]) = loaded[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint pieces = SQUARE * spread / PIECE, near = item % pieces * PIECE;
    const uint source = IS_SPLIT ? near / 32 * 16 + near % 16 : near;
    for (uint far = item / pieces; far < SQUARE; far += GROUP / pieces) {
        const index_t mn = job.first_mn[OPERAND] + (TO_K_MAJOR ? far : near);
        const index_t k = job.begin * spread + (TO_K_MAJOR ? near : far);
        union {
            STORED elements[PIECE];
            uint4 bits;
        } piece;
        UNROLL
        for (int i = 0; i < PIECE; i++)
            piece.elements[i] = packed_value(square[far][source + i], IS_SPLIT && near % 32 >= 16);
        if (mn < mn_size && k < k_size)
            *(global uint4 *)(packed + (packed_offset +
                                        packed_element(&extent, OPERAND, TO_K_MAJOR, job.batch, mn, k))) = piece.bits;
    }
}
