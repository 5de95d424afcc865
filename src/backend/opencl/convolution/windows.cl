/* What the convolutions and pools that keep each channel to itself share. A work-item takes WIDTH neighbouring
 * channels, so that a group reads along memory. Coordinates wrap, so one comparison tests both edges. */

#if IS_F16
#define WIDEN(x) from_f16(x)
#elif IS_BF16
#define WIDEN(x) from_bf16(x)
#else
#define WIDEN(x) (x)
#endif

#if WIDTH == 1
typedef product_t sums_t;
#define ADJACENT(memory, element) WIDEN((memory)[element])
#define SPACED(memory, element, step) WIDEN((memory)[element])
#else
typedef JOIN(product_t, 4) sums_t;
#if IS_F16 || IS_BF16
INLINE float4 widened(ushort4 x) { return (float4)(WIDEN(x.x), WIDEN(x.y), WIDEN(x.z), WIDEN(x.w)); }
#define ADJACENT(memory, element) widened(*(global const ushort4 *)((memory) + (element)))
#else
#define ADJACENT(memory, element) (*(global const sums_t *)((memory) + (element)))
#endif
#define SPACED(memory, element, step)                                                                                  \
    (sums_t)(WIDEN((memory)[element]), WIDEN((memory)[(element) + (step)]), WIDEN((memory)[(element) + 2 * (step)]),   \
             WIDEN((memory)[(element) + 3 * (step)]))
#endif

/* A loop to `count`. Where that is small, it is `few`, so the loop is unrolled and its loads overlap. */
#define FOR_TAPS(i, few, count) for (index_t i = 0; i < ((few) ? (few) : (count)); i++)

/* What a tap of a pixel of y reads of x, the first operand, if that is inside. */
INLINE bool read_patch(PROGRAM_PARAMETERS, index_t pixel, index_t r, index_t s, index_t filter, sums_t *x) {
    const index_t line = DIVIDE(pixel, result_width), image = DIVIDE(line, result_height);
    const index_t h = (line - image * result_height) * stride_down - padding_top + r * dilation_down;
    const index_t w = (pixel - line * result_width) * stride_across - padding_left + s * dilation_across;
    const bool is_inside = h < image_height && w < image_width;
    const index_t place = is_inside ? (image * image_height + h) * image_width + w : 0;
    *x = ADJACENT(memory0, offset0 + place * channels + DIVIDE(filter, multiplier));
    return is_inside;
}
