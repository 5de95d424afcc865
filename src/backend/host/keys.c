#include "backend/host/keys.h"

#include "backend/sorting.h"

enum { BATCH = 256 };

/* Bit patterns of a row's type. */
typedef struct coding {
    uint64_t sign;     /* or 0 if it has none */
    uint64_t infinity; /* likewise */
    uint64_t flip;     /* all of its bits, if the order is descending */
} coding;

static coding coding_of(const tn__host_row *row) {
    uint64_t all = UINT64_MAX >> (64 - 8 * tn__types[row->type].size);
    return (coding){tn__sign_bit(row->type), tn__infinity_bits(row->type), row->descending ? all : 0};
}

#define MAKE_KEYS(name, element, key)                                                                                  \
    static void name(const tn__host_row *row, int64_t first, int64_t count, void *out) {                               \
        coding c = coding_of(row);                                                                                     \
        key sign = (key)c.sign, infinity = (key)c.infinity, flip = (key)c.flip, *restrict keys = out;                  \
        int64_t stride = row->stride;                                                                                  \
        const element *x = (const element *)row->x + first * stride;                                                   \
        for (int64_t i = 0; !infinity && i < count; i++)                                                               \
            keys[i] = x[i * stride] ^ sign ^ flip;                                                                     \
        for (int64_t i = 0; infinity && i < count; i++) {                                                              \
            key bits = x[i * stride], magnitude = bits & (sign - 1), negative = 0 - (key)(bits != magnitude);          \
            keys[i] =                                                                                                  \
                (magnitude > infinity ? sign + infinity + 1 : sign + ((magnitude ^ negative) - negative)) ^ flip;      \
        }                                                                                                              \
    }
MAKE_KEYS(keys_of_8, uint8_t, uint32_t)
MAKE_KEYS(keys_of_16, uint16_t, uint32_t)
MAKE_KEYS(keys_of_32, uint32_t, uint32_t)
MAKE_KEYS(keys_of_64, uint64_t, uint64_t)

void tn__host_make_keys(const tn__host_row *row, int64_t first, int64_t count, void *keys) {
    static void (*const makers[])(const tn__host_row *, int64_t, int64_t,
                                  void *) = {[1] = keys_of_8, [2] = keys_of_16, [4] = keys_of_32, [8] = keys_of_64};
    size_t size = tn__types[row->type].size;
    makers[size](row, first, count, keys);
    for (int64_t i = count - 1; row->wide && size < 8 && i >= 0; i--) {
        uint32_t key;
        memcpy(&key, (char *)keys + 4 * i, sizeof key);
        memcpy((char *)keys + 8 * i, &(uint64_t){key}, sizeof(uint64_t));
    }
}

void tn__host_make_items(const tn__host_row *row, int64_t first, int64_t count, uint64_t *items) {
    union {
        uint32_t narrow[BATCH];
        uint64_t wide[BATCH];
    } keys;
    bool wide = row->wide;
    for (int64_t done = 0; done < count; done += BATCH) {
        int64_t batch = tn__min(BATCH, count - done);
        tn__host_make_keys(row, first + done, batch, &keys);
        for (int64_t i = 0; i < batch; i++)
            tn__host_put_item(items, done + i, &keys, i, first + done + i, wide);
    }
}

uint64_t tn__host_varying_bits(const uint64_t *items, int64_t count, uint64_t model, bool wide) {
    uint64_t bits = 0;
    for (int64_t i = 0; i < count; i++)
        bits |= (wide ? items[2 * i] : items[i]) ^ model;
    return wide ? bits : bits >> 32 << 32;
}

static inline int64_t position_of(const uint64_t *items, int64_t i, bool wide) {
    return (int64_t)(wide ? items[2 * i + 1] : items[i] & UINT32_MAX);
}

void tn__host_put_positions(const tn__host_row *row, const uint64_t *items, int64_t count, int64_t *positions) {
    bool wide = row->wide;
    for (int64_t i = 0, stride = row->stride; i < count; i++)
        positions[i * stride] = position_of(items, i, wide);
}

/* A key gives its element back, with no read at a random place, unless it is a zero's or a NaN's. */
static inline void put_values(tn__host_row row, const uint64_t *items, int64_t count, char *values, int64_t size) {
    coding c = coding_of(&row);
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = (row.wide ? items[2 * i] : items[i] >> 32) ^ c.flip, bits = key ^ c.sign;
        if (c.infinity) {
            uint64_t negative = 0 - (uint64_t)(key < c.sign), magnitude = ((key - c.sign) ^ negative) - negative;
            bits = magnitude | (c.sign & negative);
            if (magnitude - 1 >= c.infinity)
                memcpy(&bits, row.x + position_of(items, i, row.wide) * row.stride * size, (size_t)size);
        }
        memcpy(values + i * row.stride * size, &bits, (size_t)size);
    }
}

void tn__host_put_values(const tn__host_row *row, const uint64_t *items, int64_t count, char *values) {
    size_t size = tn__types[row->type].size;
    if (size == 4)
        put_values(*row, items, count, values, 4);
    else if (size == 8)
        put_values(*row, items, count, values, 8);
    else if (size == 2)
        put_values(*row, items, count, values, 2);
    else
        put_values(*row, items, count, values, 1);
}
