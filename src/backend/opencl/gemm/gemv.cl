/* A few rows times weights that stay as they are stored; see backend/gemv.h. A TEAM of work-items takes one row and
 * LINES lines: a BAND of them from the one matrix, or from each of a pair. A plane's macro gives its start for line i.
 *
 * In each turn a work-item loads a piece of 16 bytes from every line, all before it uses any, and one part of x serves
 * them all. The teams for a line's other rows are neighbours, so they find it in the cache. */

#define PIECE (128 / WIDTH) /* elements */

INLINE uint4 load_piece(global const void *address) {
#if ALIGNED
    return *(global const uint4 *)address;
#else
    return as_uint4(vload16(0, (global const uchar *)address));
#endif
}

/* Weights are read once, and should not push code and activations out of the cache. */
INLINE uint4 load_weights(global const void *address) {
#if WARP && ALIGNED
    return load_streaming(address);
#else
    return load_piece(address);
#endif
}

INLINE float8 widen_piece(uint4 piece, bool is_bf16) {
    const uint words[4] = {piece.x, piece.y, piece.z, piece.w};
    float2 pairs[4];
    EACH(i, 4)
        pairs[i] = is_bf16 ? as_float2((uint2)(words[i] << 16, words[i] & 0xffff0000))
                           : (float2)(from_f16(words[i]), from_f16(words[i] >> 16));
    return (float8)(pairs[0], pairs[1], pairs[2], pairs[3]);
}

INLINE float8 load_x(PROGRAM_PARAMETERS, index_t at) {
    const uint4 first = load_piece(memory0 + offset0 + at);
#if X_BYTES == 2
    return widen_piece(first, X_IS_BF16);
#else
    return as_float8((uint8)(first, load_piece(memory0 + offset0 + at + 4)));
#endif
}

INLINE float add_products(float4 a, float4 b, float sum) {
    return mad(a.w, b.w, mad(a.z, b.z, mad(a.y, b.y, mad(a.x, b.x, sum))));
}

#if BLOCK == 0

INLINE void add_pieces(PROGRAM_PARAMETERS, index_t row, const index_t *line, index_t piece, float *sums) {
    uint4 pieces[LINES];
    EACH(i, LINES)
        pieces[i] = load_weights(CODES(i) + line[i] * depth + piece * PIECE);
    const float8 x = load_x(PROGRAM, row * depth + piece * PIECE);
    EACH(i, LINES) {
        const float8 w = widen_piece(pieces[i], W_IS_BF16);
        sums[i] = add_products(w.hi, x.hi, add_products(w.lo, x.lo, sums[i]));
    }
}

#else

/* A piece holds one or two parts of 16 neighbouring codes, SPAN apart. */
#define PARTS (PIECE / 16)
#define EVERY_BYTE 0x01010101U

/* An integer converts slowly on a GPU. But in the mantissa of a suitable power of two, it has been added to that. */
INLINE float4 widen_codes(uint codes) {
#if WARP
    const float4 powers = 0x1p23f;
    const uint power = as_uint(powers.x);
    const uint4 sums = (uint4)(permute_bytes(codes, power, 0x7650), permute_bytes(codes, power, 0x7651),
                               permute_bytes(codes, power, 0x7652), permute_bytes(codes, power, 0x7653));
#else
    const float4 powers = (float4)(0x1p23f, 0x1p15f, 0x1p23f, 0x1p15f);
    const uint4 fields = (uint4)(codes, codes, codes >> 16, codes >> 16) & (uint4)(0xff, 0xff00, 0xff, 0xff00);
    const uint4 sums = fields | as_uint4(powers);
#endif
    return as_float4(sums) - (powers + (WIDTH == 8 ? 128 : BIAS));
}

#if HIGH_WIDTH
/* The high bits of a part, one code's to a byte. */
INLINE uint4 high_bits(PROGRAM_PARAMETERS, int i, index_t line, index_t at) {
    global const uchar *bytes = (global const uchar *)HIGH_BITS(i) + line * (depth / 8 * HIGH_WIDTH);
#if HIGH_SPAN == 1 /* the product moves each of four bits to a byte of its own */
    const uint bits = ((global const uint *)bytes)[at / 32] >> (uint)(at % 32);
    return ((uint4)(bits) >> (uint4)(0, 4, 8, 12) & 15U) * 0x204081U & EVERY_BYTE;
#else
    const uint each = 8 / HIGH_WIDTH, shift = at / HIGH_SPAN % each * HIGH_WIDTH;
    return load_piece(bytes + at / (HIGH_SPAN * each) * HIGH_SPAN + at % HIGH_SPAN) >> shift &
           ((1 << HIGH_WIDTH) - 1) * EVERY_BYTE;
#endif
}
#endif

/* The scale and the signed minimum of an element. */
INLINE float2 scale_at(PROGRAM_PARAMETERS, int i, index_t line, index_t at) {
    const index_t block = line * (depth / BLOCK) + at / BLOCK, run = line * (depth / RUN) + at / RUN;
    float2 scale = (float2)(from_f16(SCALES(i)[block]), 0);
#ifdef FACTORS
    scale.x *= (char)FACTORS(i)[run];
#endif
#ifdef MINIMA
    scale.y = SIGN * from_f16(MINIMA(i)[block]);
#endif
#ifdef MINIMUM_FACTORS
    scale.y *= (char)MINIMUM_FACTORS(i)[run];
#endif
    return scale;
}

INLINE void add_pieces(PROGRAM_PARAMETERS, index_t row, const index_t *line, index_t piece, float *sums) {
    const index_t first = piece / (SPAN / 16) * (SPAN * PARTS) + piece % (SPAN / 16) * 16;
    uint4 pieces[LINES];
    float2 scales[LINES][PARTS];
    EACH(i, LINES) {
        pieces[i] = load_weights(CODES(i) + line[i] * (depth / PARTS) + piece * 16);
        EACH(part, PARTS)
            scales[i][part] = part && SPAN < RUN ? scales[i][0] : scale_at(PROGRAM, i, line[i], first + part * SPAN);
    }
    EACH(part, PARTS) {
        const index_t at = first + part * SPAN;
        const float8 x = load_x(PROGRAM, row * depth + at), more_x = load_x(PROGRAM, row * depth + at + 8);
        const float x_sum = dot((x.lo + x.hi) + (more_x.lo + more_x.hi), (float4)(1));
        EACH(i, LINES) {
            uint4 codes = WIDTH == 8 ? pieces[i] ^ 0x80 * EVERY_BYTE : pieces[i] >> 4 * part & 15 * EVERY_BYTE;
#if HIGH_WIDTH
            codes |= high_bits(PROGRAM, i, line[i], at) << 4;
#endif
            float sum = add_products(widen_codes(codes.y), x.hi, add_products(widen_codes(codes.x), x.lo, 0));
            sum = add_products(widen_codes(codes.w), more_x.hi, add_products(widen_codes(codes.z), more_x.lo, sum));
            sums[i] = mad(scales[i][part].x, sum, SIGN ? mad(scales[i][part].y, x_sum, sums[i]) : sums[i]);
        }
    }
}

#endif

/* A team's sums for a line come together in two steps, the first of which leaves so many shares. */
#define SHUFFLES (WARP && TEAM >= 32)
#define SHARES (SHUFFLES ? TEAM / 32 : TEAM < 8 ? TEAM : 8)

typedef struct {
    float shares[GROUP / TEAM][LINES][SHUFFLES ? SHARES : TEAM + SHARES];
} Room;

#if SHUFFLES
/* With each exchange a work-item hands half of its lines to its partner, until it has one. */
INLINE void gather_shares(float *sums, uint team, uint member, local Room *room) {
    EACH(step, 5) {
        const uint mask = 16 >> step, kept = LINES >> (step + 1);
        const bool is_upper = kept && member & mask;
        EACH(i, kept ? kept : 1) {
            const float low = sums[i], high = sums[i + kept];
            sums[i] = (is_upper ? high : low) + as_float(shuffle_uint(as_uint(is_upper ? low : high), mask));
        }
    }
    if (member % (32 / LINES) == 0)
        room->shares[team][member % 32 / (32 / LINES)][member / 32] = sums[0];
}
#else
INLINE void gather_shares(float *sums, uint team, uint member, local Room *room) {
    EACH(i, LINES)
        room->shares[team][i][member] = sums[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint share = member; share < LINES * SHARES; share += TEAM) {
        local float *own = &room->shares[team][share / SHARES][share % SHARES];
        float sum = 0;
        EACH(i, TEAM / SHARES)
            sum += own[i * SHARES];
        *own = sum;
    }
}
#endif

INLINE float total(local const float *shares) {
    float sum = 0;
    EACH(i, SHARES)
        sum += shares[i];
    return sum;
}

INLINE void run_group(PROGRAM_PARAMETERS, index_t group, local Room *room) {
    const uint team = get_local_id(0) / TEAM, member = get_local_id(0) % TEAM;
    const index_t task = group * (GROUP / TEAM) + team, band = DIVIDE(task, rows), row = task - band * rows;
    const index_t column = band * BAND + member;
    const bool finishes = member < BAND && column < lines;
    Point point;
    if (finishes) /* now, so that the weights hide the wait for it */
        load1(PROGRAM, 0, row, column, &point);

    index_t line[LINES];
    float sums[LINES];
    EACH(i, LINES) {
        line[i] = min(band * BAND + i % BAND, lines - 1);
        sums[i] = 0;
    }
    for (index_t piece = member; piece < depth / PIECE; piece += TEAM)
        add_pieces(PROGRAM, row, line, piece, sums);
    gather_shares(sums, team, member, room);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (finishes) {
        const Row shared = row_at(PROGRAM, 0, 0);
#if BAND < LINES
        point.second_product = total(room->shares[team][BAND + member]);
#endif
        finish1(PROGRAM, &shared, 0, row, column, &point, total(room->shares[team][member]));
    }
}

#ifndef IN_JOINT
kernel GROUPED void gemv(KERNEL_PARAMETERS) {
    UNPACK;
    local Room room;
    run_group(PROGRAM, get_group_id(0), &room);
}
#endif
