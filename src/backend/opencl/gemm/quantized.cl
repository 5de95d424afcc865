/* Reads quantised weights from their planes; see backend/gemv.h. Given: the members of their tn__packing, as W_WIDTH,
 * W_SPAN, W_HIGH_WIDTH, W_HIGH_SPAN, W_BIAS, W_BLOCK, W_RUN and W_SIGN.
 *
 * Loading and unpacking are apart, so that other work can hide the wait between them. An element's number counts
 * through the whole matrix, whose lines are whole blocks. */

#define EVERY_BYTE 0x01010101U
#define HAS_FACTORS (W_RUN < W_BLOCK)
#define CODE_OF_ZERO (W_WIDTH == 8 ? 128 : W_BIAS) /* an i8 is read as unsigned, with its top bit flipped */

/* In the order of tn__plane. */
typedef struct {
    global const uchar *codes, *scales, *high_bits, *factors, *minima, *minimum_factors;
} weight_planes;

/* What a run of codes shares, as it is stored. All zeros make every weight zero. */
typedef struct {
    uint scale, minimum;
    int factor, minimum_factor;
} run_scales;

INLINE run_scales load_scales(const weight_planes *planes, index_t element) {
    run_scales own = {((global const ushort *)planes->scales)[element / W_BLOCK], 0, 1, 1};
    if (W_SIGN)
        own.minimum = ((global const ushort *)planes->minima)[element / W_BLOCK];
    if (HAS_FACTORS)
        own.factor = ((global const char *)planes->factors)[element / W_RUN];
    if (HAS_FACTORS && W_SIGN)
        own.minimum_factor = ((global const char *)planes->minimum_factors)[element / W_RUN];
    return own;
}

/* The byte of a tn__bit_plane that holds an element's number, and the place of its lowest bit there. */
INLINE index_t byte_in_plane(index_t element, uint width, uint span) {
    return element / (span * 8 / width) * span + element % span;
}

INLINE uint bit_in_plane(uint element, uint width, uint span) { return element / span % (8 / width) * width; }

INLINE global const uchar *codes_at(const weight_planes *planes, index_t element) {
    return planes->codes + byte_in_plane(element, W_WIDTH, W_SPAN);
}

#if W_HIGH_WIDTH
/* Single bits that follow each other are read as the word of 32 elements. */
INLINE global const uchar *high_bits_at(const weight_planes *planes, index_t element) {
    return planes->high_bits +
           (W_HIGH_SPAN == 1 ? element / 32 * 4 : byte_in_plane(element, W_HIGH_WIDTH, W_HIGH_SPAN));
}
#endif

/* The codes of four elements from `element` on, one to a byte, out of the words at those two addresses. */
INLINE uint joined_codes(uint low, uint high, uint element) {
    uint codes =
        W_WIDTH == 8 ? low ^ 128 * EVERY_BYTE : low >> bit_in_plane(element, W_WIDTH, W_SPAN) & 15 * EVERY_BYTE;
#if W_HIGH_SPAN == 1 /* the product moves each of four bits to a byte of its own */
    codes |= (high >> element % 32 & 15) * (0x204081 << 4) & 16 * EVERY_BYTE;
#elif W_HIGH_WIDTH
    codes |= (high >> bit_in_plane(element, W_HIGH_WIDTH, W_HIGH_SPAN) & ((1 << W_HIGH_WIDTH) - 1) * EVERY_BYTE) << 4;
#endif
    return codes;
}

/* An integer converts slowly on a GPU. But in the mantissa of a suitable power of two, it has been added to that. */
INLINE float4 weights_of(uint codes, run_scales own) {
    const float4 powers = (float4)(0x1p23f, 0x1p15f, 0x1p23f, 0x1p15f);
    const uint4 fields = (uint4)((uint2)(codes), (uint2)(codes >> 16)) & (uint4)(0xff, 0xff00, 0xff, 0xff00);
    const float4 whole = as_float4(fields | as_uint4(powers)) - (powers + CODE_OF_ZERO);
    const float scale = from_f16(own.scale) * (HAS_FACTORS ? own.factor : 1);
    const float minimum = from_f16(own.minimum) * W_SIGN * (HAS_FACTORS ? own.minimum_factor : 1);
    return W_SIGN ? mad(whole, scale, minimum) : whole * scale;
}

typedef struct {
    uint codes, high_bits, element;
    run_scales scales;
} packed_four;

INLINE packed_four load_four(const weight_planes *planes, index_t element) {
    packed_four four = {*(global const uint *)codes_at(planes, element), 0, element, load_scales(planes, element)};
#if W_HIGH_WIDTH
    four.high_bits = *(global const uint *)high_bits_at(planes, element);
#endif
    return four;
}

INLINE float4 unpack_four(packed_four four) {
    return weights_of(joined_codes(four.codes, four.high_bits, four.element), four.scales);
}

/* Two weights in a word, in the 16-bit type of the GEMM. */
INLINE uint to_pair(float2 two) { return IS_F16 ? to_f16_pair(two.x, two.y) : to_bf16_pair(two.x, two.y); }

INLINE stored4 as_stored(float4 weights) {
#if IS_F16 || IS_BF16
    return as_ushort4((uint2)(to_pair(weights.lo), to_pair(weights.hi)));
#else
    return weights;
#endif
}
