/* Radix select: it drops the items that cannot be at the wanted places of a sorted row, so that few are left to sort.
 */
#include "backend/host/keys.h"

enum { FEW = 48, LONGEST_CHUNK = 64, SHORTEST_CHUNK = 4, MOST_BITS = 11, MANY = 1 << 13 };

static inline uint64_t key_at(const void *keys, int64_t i, bool wide) {
    return wide ? ((const uint64_t *)keys)[i] : ((const uint32_t *)keys)[i];
}

/* A key that at least `wanted` chunks reach down to: they take turns among so many groups, and each has a least key. */
static uint64_t bound_of(const void *minima, int64_t chunks, int64_t wanted, bool wide) {
    uint64_t bound = 0;
    for (int64_t group = 0; group < wanted; group++) {
        uint64_t least = UINT64_MAX;
        for (int64_t i = group; i < chunks; i += wanted)
            least = key_at(minima, i, wide) < least ? key_at(minima, i, wide) : least;
        bound = least > bound ? least : bound;
    }
    return bound;
}

/* For the first few places. The minima of a row's chunks come at the speed of vector loops, and rule most chunks out.
 */
static inline int64_t collect_first(const tn__host_loops *loops, const tn__host_row *row, int64_t wanted, int64_t chunk,
                                    uint64_t *items, char *minima, bool wide) {
    const tn__host_reducer *least = &loops->lanes[wide ? TN__LANE_U64 : TN__LANE_U32]->reduce[TN__MIN];
    int64_t length = row->length, chunks = length / chunk, size = wide ? 8 : 4, batch = MANY / 4 / chunk, count = 0;
    for (int64_t done = 0; done < chunks; done += batch) {
        int64_t height = tn__min(batch, chunks - done);
        tn__host_make_keys(row, done * chunk, height * chunk, items);
        least->fold((tn__host_partial){.value = minima + done * size}, (tn__host_partial){.value = items},
                    (size_t)height, (size_t)chunk);
    }
    uint64_t bound = bound_of(minima, chunks, wanted, wide);
    char *keys = minima + chunks * size;
    for (int64_t c = 0, start = 0; start < length; c++, start += chunk) {
        if (c < chunks && key_at(minima, c, wide) > bound)
            continue;
        int64_t width = tn__min(chunk, length - start);
        tn__host_make_keys(row, start, width, keys);
        for (int64_t i = 0; i < width; i++) {
            tn__host_put_item(items, count, keys, i, start + i, wide);
            count += key_at(keys, i, wide) <= bound;
        }
    }
    return count;
}

/* Keeps the items whose highest digit that varies is that of some wanted place. */
static inline int64_t narrow(uint64_t *items, int64_t length, uint64_t varying, int64_t *first, int64_t count,
                             bool wide) {
    int bits = length >= MANY ? MOST_BITS : length >= MANY / 16 ? 8 : 6;
    int shift = (int)tn__max(64 - __builtin_clzll(varying) - bits, wide ? 0 : 32);
    uint64_t mask = (UINT64_C(1) << bits) - 1;
    int64_t counts[1 << MOST_BITS], words = tn__host_item_words(wide), kept = 0;
    memset(counts, 0, (mask + 1) * sizeof *counts);
    for (int64_t i = 0; i < length; i++)
        counts[items[i * words] >> shift & mask]++;
    uint64_t low = 0, span = 0;
    while (counts[low] <= *first)
        *first -= counts[low++];
    for (int64_t covered = counts[low]; covered < *first + count;)
        covered += counts[low + ++span];
    for (int64_t i = 0; i < length; i++) {
        uint64_t digit = items[i * words] >> shift & mask;
        tn__host_move_item(items, kept, items, i, wide);
        kept += digit - low <= span;
    }
    return kept;
}

static inline int64_t select_items(const tn__host_loops *loops, const tn__host_row *row, int64_t *first, int64_t count,
                                   uint64_t *items, uint64_t *spare, bool wide) {
    int64_t length = row->length, chunk = LONGEST_CHUNK;
    while (chunk >= SHORTEST_CHUNK && length / chunk < 4 * (*first + count))
        chunk /= 2;
    if (chunk >= SHORTEST_CHUNK)
        length = collect_first(loops, row, *first + count, chunk, items, (char *)spare, wide);
    else
        tn__host_make_items(row, 0, length, items);
    for (int64_t before = INT64_MAX; length > FEW && length > 2 * count && length < before;) {
        uint64_t varying = tn__host_varying_bits(items, length, items[0], wide);
        before = length;
        length = varying ? narrow(items, length, varying, first, count, wide) : *first + count;
    }
    return length;
}

int64_t tn__host_select(const tn__host_loops *loops, const tn__host_row *row, int64_t *first, int64_t count,
                        uint64_t *items, uint64_t *spare) {
    return row->wide ? select_items(loops, row, first, count, items, spare, true)
                     : select_items(loops, row, first, count, items, spare, false);
}
