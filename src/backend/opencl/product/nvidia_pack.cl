/* Copies factor SIDE into the form that matrix units read best: dense, along the depth, and padded with zeros. A group
 * turns SQUARE lines by SQUARE depths in local memory.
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

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
pack(global STORED *restrict packed, index_t packed_offset, FACTOR_PARAMETERS) {
    local STORED square[SQUARE][SQUARE + (sizeof(STORED) == 2 ? 2 : 1)];
    const int item = get_local_id(0), spread = IS_SPLIT ? 2 : 1;
    const index_t lines = extent.lines[SIDE], packed_depth = extent.packed_depth;
    const index_t across = (packed_depth / spread + SQUARE - 1) / SQUARE, down = (lines + SQUARE - 1) / SQUARE;
    const index_t number = get_group_id(0), first_line = number / across % down * SQUARE;
    product_job job = whole_job(FACTORS);
    job.batch = number / across / down;
    job.first_line[SIDE] = first_line;
    job.begin = number % across * SQUARE;

    UNROLL for (int i = 0; i < SQUARE * SQUARE / GROUP; i++) {
        const int near = item % SQUARE, far = item / SQUARE + i * (GROUP / SQUARE);
        const int line = ALONG_DEPTH(SIDE) ? far : near, k = ALONG_DEPTH(SIDE) ? near : far;
        square[line][k] =
            load_run(SIDE, &job, line_of(SIDE, &job, line), job.begin + k).x;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const int pieces = SQUARE * spread / PIECE, at = item % pieces * PIECE;
    const int k = IS_SPLIT ? at / 32 * 16 + at % 16 : at;
    if (job.begin * spread + at >= packed_depth)
        return;
    for (int line = item / pieces; line < SQUARE && first_line + line < lines; line += GROUP / pieces) {
        union {
            STORED elements[PIECE];
            uint4 bits;
        } piece;
        UNROLL for (int i = 0; i < PIECE; i++)
            piece.elements[i] = packed_value(square[line][k + i], IS_SPLIT && at % 32 >= 16);
        const index_t first = (job.batch * lines + first_line + line) * packed_depth + job.begin * spread + at;
        *(global uint4 *)(packed + packed_offset + first) = piece.bits;
    }
}
