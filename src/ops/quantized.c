/* Each format is a row of the table, which lists the fields of a block, and a formula. The fields' shapes broadcast to
 * the block's elements in order. A formula loads at most six times, or the planner would store a part of it.
 *
 * The fields are in the order of tn__plane. A format that also has a row in backend/gemv.h decodes at memory speed. */
#include "ops/quantized.h"

#include "backend/gemv.h"
#include "base/memory.h"
#include "ops/formula.h"
#include "runtime/storage.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <tenon/shape.h>

enum { MOST_SHIFTS = 32, BYTE_VALUES = 256 };

static tn_tensor real(tn_tensor t) { return tn_cast(t, TN_F32); }

/* The runs of `width` bits in a plane's integers, from the lowest on, spread over the axes of `places`. */
static tn_tensor bits(tn_tensor plane, int width, tn_shape places) {
    uint8_t shifts[MOST_SHIFTS];
    for (int i = 0; i < MOST_SHIFTS; i++)
        shifts[i] = (uint8_t)(i * width);
    tn_tensor shifted = tn_bitwise_right_shift(plane, tn_from(tn_device_of(plane), TN_U8, places, shifts));
    return tn_bitwise_and(shifted, tn_int((1 << width) - 1));
}

static tn_tensor nibbles(tn_tensor plane) { return bits(plane, 4, TN_SHAPE(2, 1)); }

static tn_tensor with_high_bits(tn_tensor low, tn_tensor high) {
    return real(tn_bitwise_or(low, tn_bitwise_left_shift(high, tn_int(4))));
}

static tn_tensor five_bits(tn_tensor low, tn_tensor high) {
    return with_high_bits(nibbles(low), bits(high, 1, TN_SHAPE(2, 16)));
}

static tn_tensor scaled(const tn_tensor *p, tn_tensor codes) { return tn_mul(real(p[TN__SCALES]), codes); }

static tn_tensor q8_0(const tn_tensor *p) { return scaled(p, real(p[0])); }
static tn_tensor q4_0(const tn_tensor *p) { return scaled(p, tn_sub(real(nibbles(p[0])), tn_num(8))); }
static tn_tensor q4_1(const tn_tensor *p) { return tn_add(scaled(p, real(nibbles(p[0]))), real(p[2])); }
static tn_tensor q5_0(const tn_tensor *p) { return scaled(p, tn_sub(five_bits(p[0], p[2]), tn_num(16))); }
static tn_tensor q5_1(const tn_tensor *p) { return tn_add(scaled(p, five_bits(p[0], p[2])), real(p[3])); }

/* Every 32 codes have a scale and a minimum, as multiples of their block's. The `rest` of the planes are the scales'
 * factors, the minima, and their factors. */
static tn_tensor scaled_twice(const tn_tensor *p, const tn_tensor *rest, tn_tensor codes) {
    return tn_sub(tn_mul(scaled(p, real(rest[0])), codes), tn_mul(real(rest[1]), real(rest[2])));
}

static tn_tensor q4_k(const tn_tensor *p) { return scaled_twice(p, p + 2, real(nibbles(p[0]))); }

/* This one loads eight times, which the planner allows in a formula with a join. */
static tn_tensor q5_k(const tn_tensor *p) {
    tn_tensor low =
        tn_concat(TN_TENSORS(tn_bitwise_and(p[0], tn_int(15)), tn_bitwise_right_shift(p[0], tn_int(4))), -2);
    return scaled_twice(p, p + 3, with_high_bits(low, bits(p[2], 1, TN_SHAPE(4, 2, 1))));
}

static tn_tensor q6_k(const tn_tensor *p) {
    tn_tensor codes = with_high_bits(bits(p[0], 4, TN_SHAPE(2, 1, 1, 1)), bits(p[2], 2, TN_SHAPE(2, 2, 1, 1)));
    return tn_mul(scaled(p, real(p[3])), tn_sub(codes, tn_num(32)));
}

/* Looks 8-bit floats up in a table. Magnitudes past `largest` are NaN, after an infinity if there is one. */
static tn_tensor small_floats(tn_tensor bytes, int mantissa_bits, int largest, bool has_infinity) {
    float table[BYTE_VALUES];
    int one = 1 << mantissa_bits, bias = (1 << (6 - mantissa_bits)) - 1;
    for (int code = 0; code < BYTE_VALUES / 2; code++) {
        int exponent = code / one, mantissa = code % one + (exponent ? one : 0);
        float finite = ldexpf((float)mantissa, (exponent ? exponent : 1) - bias - mantissa_bits);
        table[code] = code <= largest ? finite : has_infinity && code == largest + 1 ? INFINITY : NAN;
        table[code + BYTE_VALUES / 2] = -table[code];
    }
    return tn__gather(tn_from(tn_device_of(bytes), TN_F32, TN_SHAPE(1, BYTE_VALUES), table), tn_cast(bytes, TN_I64), 1);
}

static tn_tensor f8_e4m3(const tn_tensor *p) { return small_floats(p[0], 3, 0x7e, false); }
static tn_tensor f8_e5m2(const tn_tensor *p) { return small_floats(p[0], 2, 0x7b, true); }

/* Q4_K and Q5_K hold eight scales and eight minima of 6 bits in 12 bytes, and the planes give each a byte. The minima's
 * bytes start 4 after the scales', and they share the last 4. */
static uint8_t six_bit_scale(const uint8_t *from, size_t i) {
    return (uint8_t)(i < 4 ? from[i] & 63 : (from[i + 4] & 15) | from[i - 4] >> 6 << 4);
}

static uint8_t six_bit_minimum(const uint8_t *from, size_t i) {
    return (uint8_t)(i < 4 ? from[i] & 63 : from[i] >> 4 | from[i - 4] >> 6 << 4);
}

typedef struct field_row {
    size_t offset; /* in a block */
    tn_dtype type; /* little-endian; TN_BOOL ends the list */
    tn_shape shape;
    uint8_t (*repack)(const uint8_t *from, size_t i); /* unless it is copied as it is */
} field_row;

typedef struct format_row {
    const char *name;
    int64_t elements;
    size_t bytes;
    tn_tensor (*formula)(const tn_tensor *planes);
    field_row fields[TN__PLANE_COUNT];
} format_row;

/* clang-format off */
#define FIELD(offset, type, rank, ...) {offset, type, {rank, {__VA_ARGS__}}, NULL}
#define K_REST {4, TN_U8, {3, {4, 2, 1}}, six_bit_scale}, FIELD(2, TN_F16, 3, 1, 1, 1), \
               {8, TN_U8, {3, {4, 2, 1}}, six_bit_minimum}

static const format_row formats[] = {
    [TN_QUANT_Q8_0] = {"Q8_0", 32, 34, q8_0, {FIELD(2, TN_I8, 1, 32), FIELD(0, TN_F16, 1, 1)}},
    [TN_QUANT_Q4_0] = {"Q4_0", 32, 18, q4_0, {FIELD(2, TN_U8, 2, 1, 16), FIELD(0, TN_F16, 2, 1, 1)}},
    [TN_QUANT_Q4_1] = {"Q4_1", 32, 20, q4_1, {FIELD(4, TN_U8, 2, 1, 16), FIELD(0, TN_F16, 2, 1, 1),
                                              FIELD(2, TN_F16, 2, 1, 1)}},
    [TN_QUANT_Q5_0] = {"Q5_0", 32, 22, q5_0, {FIELD(6, TN_U8, 2, 1, 16), FIELD(0, TN_F16, 2, 1, 1),
                                              FIELD(2, TN_U32, 2, 1, 1)}},
    [TN_QUANT_Q5_1] = {"Q5_1", 32, 24, q5_1, {FIELD(8, TN_U8, 2, 1, 16), FIELD(0, TN_F16, 2, 1, 1),
                                              FIELD(4, TN_U32, 2, 1, 1), FIELD(2, TN_F16, 2, 1, 1)}},
    [TN_QUANT_Q4_K] = {"Q4_K", 256, 144, q4_k, {FIELD(16, TN_U8, 3, 4, 1, 32), FIELD(0, TN_F16, 3, 1, 1, 1), K_REST}},
    [TN_QUANT_Q5_K] = {"Q5_K", 256, 176, q5_k, {FIELD(48, TN_U8, 3, 4, 1, 32), FIELD(0, TN_F16, 3, 1, 1, 1),
                                                FIELD(16, TN_U8, 3, 1, 1, 32), K_REST}},
    [TN_QUANT_Q6_K] = {"Q6_K", 256, 210, q6_k, {FIELD(0, TN_U8, 5, 2, 1, 2, 2, 16),
                                                FIELD(208, TN_F16, 5, 1, 1, 1, 1, 1),
                                                FIELD(128, TN_U8, 5, 2, 1, 1, 2, 16),
                                                FIELD(192, TN_I8, 5, 2, 2, 2, 2, 1)}},
    [TN_QUANT_F8_E4M3] = {"F8_E4M3", 1, 1, f8_e4m3, {FIELD(0, TN_U8, 0, 0)}},
    [TN_QUANT_F8_E5M2] = {"F8_E5M2", 1, 1, f8_e5m2, {FIELD(0, TN_U8, 0, 0)}},
};
/* clang-format on */

static size_t field_count(const format_row *row) {
    size_t count = 0;
    while (count < TN__PLANE_COUNT && row->fields[count].type != TN_BOOL)
        count++;
    return count;
}

tn_status tn__quantized_bytes(tn_quantization format, const tn_shape *shape, uint64_t *bytes) {
    if ((size_t)format >= TN__COUNT(formats) || !formats[format].name)
        return tn__raise(TN_ERR_ARGUMENT, "%d is no quantised format", (int)format);
    const format_row *row = &formats[format];
    TN__TRY(tn__shape_check(shape));
    if ((shape->rank ? shape->size[shape->rank - 1] : 1) % row->elements != 0)
        return tn__raise(TN_ERR_SHAPE, "%s needs a last size that is a multiple of %" PRId64 ", but the shape is %s",
                         row->name, row->elements, tn__shape_label(shape).text);
    *bytes = (uint64_t)(tn__shape_count(shape) / row->elements) * row->bytes;
    return TN_OK;
}

tn_shape tn__plane_shape(tn_quantization format, const tn_shape *shape, tn_shape field) {
    int first = shape->rank > 1;
    tn_shape plane =
        TN_SHAPE(tn__shape_span(shape, 0, first), tn__shape_span(shape, first, shape->rank) / formats[format].elements);
    for (int d = 0; d < field.rank; d++)
        plane.size[plane.rank++] = field.size[d];
    return plane;
}

tn_tensor tn__unpacked(tn_quantization format, const tn_shape *shape, const tn_tensor *planes) {
    if (tn__frame_status() != TN_OK)
        return TN_NONE;
    const format_row *row = &formats[format];
    tn_tensor formula = tn__reshaped(row->formula(planes), *shape);
    tn__lock();
    tn__inlined(formula, TN__INLINE_ALWAYS);
    tn__unlock();
    return tn__unpacking(formula, format, field_count(row), planes);
}

/* One field of every block, as a stream of bytes. */
typedef struct field_reader {
    const field_row *field;
    const uint8_t *next; /* the field in the block at hand */
    size_t block_bytes, done;
} field_reader;

static tn_status fill_plane(void *piece, size_t bytes, void *user) {
    field_reader *r = user;
    size_t size = tn_dtype_size(r->field->type), field_bytes = (size_t)tn__shape_count(&r->field->shape) * size;
    size_t swap = *(const uint8_t *)&(uint16_t){1} ? 0 : size - 1;
    for (uint8_t *out = piece, *end = out + bytes; out < end;) {
        if (r->done == field_bytes)
            r->next += r->block_bytes, r->done = 0;
        size_t count = tn__min_size(field_bytes - r->done, (size_t)(end - out));
        if (r->field->repack)
            for (size_t i = 0; i < count; i++)
                out[i] = r->field->repack(r->next, r->done + i);
        else if (swap)
            for (size_t i = 0; i < count; i++)
                out[i] = r->next[(r->done + i) ^ swap];
        else
            memcpy(out, r->next + r->done, count);
        out += count, r->done += count;
    }
    return TN_OK;
}

tn_tensor tn_from_quantized(tn_device *dev, tn_quantization format, tn_shape shape, const void *data, size_t bytes) {
    tn__enter(__func__);
    uint64_t needed = 0;
    if (!tn__passes(tn__quantized_bytes(format, &shape, &needed)))
        return tn__leave(TN_NONE);
    const format_row *row = &formats[format];
    if (bytes != needed)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "%s%s takes %" PRIu64 " bytes, not %zu", row->name,
                                  tn__shape_label(&shape).text, needed, bytes));
    if (bytes == 0)
        return tn__leave(tn__filled(dev, TN_F32, shape, 0));
    if (!data)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the data is NULL"));
    tn_tensor planes[TN__PLANE_COUNT];
    for (size_t i = 0; i < field_count(row); i++) {
        const field_row *f = &row->fields[i];
        field_reader reader = {f, (const uint8_t *)data + f->offset, row->bytes, 0};
        planes[i] = tn__from_stream(dev, f->type, tn__plane_shape(format, &shape, f->shape), fill_plane, &reader);
    }
    return tn__leave(tn__unpacked(format, &shape, planes));
}
