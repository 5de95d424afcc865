/* How B gets into its stages: a job calls open_feed, and then feed_stage for each step of K in order. A plain factor is
 * copied. A quantised one is loaded into registers a step ahead, and written unpacked. */

#if !QUANTIZED

typedef struct {
    mn_cursor cursors[ITEM_PIECES(1)];
} stage_feed;

INLINE void open_feed(const gemm_job *job, stage_feed *feed) { place_cursors(1, job, feed->cursors); }

INLINE void feed_stage(const gemm_job *job, stage_feed *feed, index_t k, uint address) {
    copy_stage(1, job, feed->cursors, k, address);
}

#else

/* A part is half a strip: 32 weights of one column, as two runs of 16. */
#define PARTS (2 * COLUMNS / COPIERS)

typedef struct {
    uint4 codes[2], high_bits[2];
    run_scales scales[2];
} packed_part;

typedef struct {
    mn_cursor cursors[PARTS];
    packed_part held[PARTS];
} stage_feed;

INLINE uint part_column(int part) { return (uint)get_local_id(0) % COPIERS / 2 + part * (COPIERS / 2); }
INLINE uint part_k(void) { return (uint)get_local_id(0) % 2 * 32; }

/* A stage takes only a few bytes of each line, so the cache is asked for those of the following stages too. */
INLINE uint4 load_sixteen(global const uchar *address) {
    uint4 bytes;
    asm volatile("ld.global.nc.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(bytes.x), "=r"(bytes.y), "=r"(bytes.z), "=r"(bytes.w)
                 : "l"(address));
    return bytes;
}

/* Past the end it has the scales of zeros, and the codes of the first element. */
INLINE packed_part load_part(const gemm_job *job, mn_cursor cursor, index_t k) {
    index_t first;
    const bool found = find(1, job, cursor, k + part_k(), &first);
    packed_part own = {0};
    EACH(run, 2) {
        const index_t element = (found ? first / 32 * 32 : 0) + 16 * run;
        own.codes[run] = run && W_SPAN == 16 ? own.codes[0] : load_sixteen(codes_at(&job->planes, element));
#if W_HIGH_SPAN == 1
        own.high_bits[run] = run ? own.high_bits[0] : *(global const uint *)high_bits_at(&job->planes, element);
#elif W_HIGH_WIDTH
        own.high_bits[run] = load_sixteen(high_bits_at(&job->planes, element));
#endif
        if (run && W_RUN >= 32)
            own.scales[run] = own.scales[0];
        else if (found)
            own.scales[run] = load_scales(&job->planes, element);
    }
    return own;
}

#if IS_F16 && !HAS_FACTORS
/* Bytes in the mantissas of a pair of 1024s have been added to them. Only the last step rounds. */
INLINE uint halves_of(uint codes, uint selector, run_scales own) {
    uint pair;
    asm("{ .reg .b32 scale, minimum; prmt.b32 scale, %3, 0, 0x1010; prmt.b32 minimum, %4, 0, 0x1010; "
        "prmt.b32 %0, %1, 0x64, %2; sub.rn.f16x2 %0, %0, %5; fma.rn.f16x2 %0, %0, scale, minimum; }"
        : "=r"(pair)
        : "r"(codes), "r"(selector), "r"(own.scale), "r"(own.minimum), "r"((0x6400 + CODE_OF_ZERO) * 0x10001));
    return pair;
}

INLINE uint2 stored_weights(uint codes, run_scales own) {
    return (uint2)(halves_of(codes, 0x4140, own), halves_of(codes, 0x4342, own));
}
#else
INLINE uint2 stored_weights(uint codes, run_scales own) { return as_uint2(as_stored(weights_of(codes, own))); }
#endif

INLINE void unpack_part(const packed_part *own, uint column, uint k, uint address) {
    EACH(piece, 4) {
        const int run = piece / 2;
        const uint element = k / TILE_K * TILE_K + part_k() + 8 * piece;
        const uint2 low = piece % 2 ? own->codes[run].hi : own->codes[run].lo;
        const uint2 high = piece % 2 ? own->high_bits[run].hi : own->high_bits[run].lo;
        const uint2 first = stored_weights(joined_codes(low.x, high.x, element), own->scales[run]);
        const uint2 second = stored_weights(joined_codes(low.y, high.y, element + 4), own->scales[run]);
        asm volatile(
            "st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(address + stage_byte(1, column, element % TILE_K)),
            "r"(first.x), "r"(first.y), "r"(second.x), "r"(second.y)
            : "memory");
    }
}

INLINE void open_feed(const gemm_job *job, stage_feed *feed) {
    EACH(part, PARTS) {
        feed->cursors[part] = cursor_at(1, job, part_column(part));
        feed->held[part] = load_part(job, feed->cursors[part], job->begin);
    }
}

/* All loads start before any unpacking, since a warp that waits for one may wait for later ones too. */
INLINE void feed_stage(const gemm_job *job, stage_feed *feed, index_t k, uint address) {
    const stage_feed current = *feed;
    EACH(part, PARTS)
        feed->held[part] = load_part(job, feed->cursors[part], k + TILE_K);
    EACH(part, PARTS)
        unpack_part(&current.held[part], part_column(part), k, address);
}

#endif
