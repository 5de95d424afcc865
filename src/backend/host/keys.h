/* What sorting and selection work on. An element becomes an unsigned key that has the same order, and with its position
 * an item. The two zeros get one key, and so do all NaNs. */
#ifndef TN_BACKEND_HOST_KEYS_H
#define TN_BACKEND_HOST_KEYS_H

#include "backend/host/host.h"

#include <string.h>

/* The elements along the axis. They are `stride` elements apart. */
typedef struct tn__host_row {
    const char *x;
    int64_t length, stride;
    tn_dtype type;
    bool descending;
    bool wide; /* keys have 64 bits and not 32 */
} tn__host_row;

static inline bool tn__host_needs_wide_keys(tn_dtype type, int64_t length) {
    return tn__types[type].size == 8 || length > UINT32_MAX;
}

/* An item is one word with the key above the position, or if keys are wide, a word for each. So its first word always
 * orders it. */
static inline int64_t tn__host_item_words(bool wide) { return 1 + wide; }

static inline void tn__host_put_item(uint64_t *items, int64_t at, const void *keys, int64_t key, int64_t position,
                                     bool wide) {
    if (wide)
        items[2 * at] = ((const uint64_t *)keys)[key], items[2 * at + 1] = (uint64_t)position;
    else
        items[at] = (uint64_t)((const uint32_t *)keys)[key] << 32 | (uint64_t)position;
}

static inline void tn__host_move_item(uint64_t *to, int64_t at, const uint64_t *from, int64_t source, bool wide) {
    int64_t words = tn__host_item_words(wide);
    memmove(to + at * words, from + source * words, (size_t)words * sizeof *to);
}

/* These two write from the start of their outputs, for `count` elements from `first` on. */
void tn__host_make_keys(const tn__host_row *row, int64_t first, int64_t count, void *keys);
void tn__host_make_items(const tn__host_row *row, int64_t first, int64_t count, uint64_t *items);

/* The bits of the first word in which some item's key differs from the key in `model`. */
uint64_t tn__host_varying_bits(const uint64_t *items, int64_t count, uint64_t model, bool wide);

/* Write the items' positions and elements, as far apart as the row's. */
void tn__host_put_positions(const tn__host_row *row, const uint64_t *items, int64_t count, int64_t *positions);
void tn__host_put_values(const tn__host_row *row, const uint64_t *items, int64_t count, char *values);

/* Fills `items` with some of the row's, in its order, that include the `count` places from `*first` on of the sorted
 * row. Returns how many, and makes `*first` count among them. Both arrays have room for the row. */
int64_t tn__host_select(const tn__host_loops *loops, const tn__host_row *row, int64_t *first, int64_t count,
                        uint64_t *items, uint64_t *spare);

#endif
