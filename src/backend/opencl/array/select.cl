/* Radix select. It finds the keys at the ENDS of the wanted places of a sorted line, a byte at a time from the top, and
 * then collects the elements between them, for a short sort. There is only the last end if the places start at 0.
 *
 * One group does all that for its line, unless lines are SPLIT into segments along the range's second axis. Each byte
 * then takes a launch, which adds to counts[line, pass, end, digit], and every later launch reads those again. */

#define DIGITS 256
#define PASSES ((uint)sizeof(bits_t))
#define ITEMS 8
#define LAST (ENDS - 1)

/* An end is the `rank`-th of the `ties` elements whose keys start as `key` does. */
typedef struct {
    sort_key key;
    uint rank, ties;
} End;

typedef struct {
    prefix_t exchange[2 * GROUP];
    uint counts[ENDS * DIGITS];
    End narrowed[ENDS];
} Shared;

/* A group's segment. */
typedef struct {
    global const bits_t *x;
    global uint *counts;
    index_t inner;
    uint start, stop;
    bool descending;
} Segment;

#define SELECTION                                                                                                      \
    uint length, index_t inner, uint segment_length, uint first, uint count, uint descending, global const bits_t *x,  \
        ulong x_offset, global uint *counts, ulong counts_offset, global uint *tallies, ulong tallies_offset

#define BEGIN                                                                                                          \
    local Shared shared;                                                                                               \
    const uint id = get_local_id(0), part = get_group_id(1), start = part * segment_length;                            \
    const index_t line = get_group_id(0);                                                                              \
    const Segment segment = {x + x_offset + element_at(line, 0, length, inner),                                        \
                             counts + counts_offset + line * PASSES * ENDS * DIGITS,                                   \
                             inner,                                                                                    \
                             start,                                                                                    \
                             min(start + segment_length, length),                                                      \
                             descending};                                                                              \
    End ends[ENDS];                                                                                                    \
    ends[0] = (End){0, first, length};                                                                                 \
    ends[LAST] = (End) { 0, first + count - 1, length }

INLINE sort_key bits_at(const Segment *segment, uint at) {
    return segment->x[min(at, segment->stop - 1) * segment->inner];
}

INLINE uint shift_of(uint pass) { return 8 * (PASSES - 1 - pass); }

/* Counts the next digit of the keys that start as each end's does. */
INLINE void count_segment(local Shared *shared, const Segment *segment, const End *ends, uint pass) {
    const uint id = get_local_id(0), shift = shift_of(pass);
    for (uint i = id; i < ENDS * DIGITS; i += GROUP)
        shared->counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint at = segment->start + id; at < segment->stop; at += GROUP * ITEMS) {
        sort_key keys[ITEMS];
        EACH(i, ITEMS)
            keys[i] = key_of(bits_at(segment, at + i * GROUP), segment->descending) >> shift;
        EACH(i, ITEMS)
            EACH(e, ENDS)
                if (at + i * GROUP < segment->stop && keys[i] >> 8 == ends[e].key)
                    atomic_inc(&shared->counts[e * DIGITS + (keys[i] & (DIGITS - 1))]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Gives each end its next digit. A work-item looks at its own SHARE of the counts, and one sum serves both ends. */
#define SHARE (DIGITS / GROUP)
INLINE void narrow(local Shared *shared, End *ends) {
    const uint own = get_local_id(0) * SHARE;
    prefix_t sums = 0, total;
    EACH(e, ENDS)
        for (uint digit = own; digit < own + SHARE; digit++)
            sums += (prefix_t)shared->counts[e * DIGITS + digit] << 32 * e;
    sums = group_prefix(shared->exchange, sums, &total);
    EACH(e, ENDS) {
        uint before = sums >> 32 * e;
        for (uint digit = own; digit < own + SHARE; digit++) {
            const uint ties = shared->counts[e * DIGITS + digit];
            if (ends[e].rank - before < ties)
                shared->narrowed[e] = (End){ends[e].key << 8 | digit, ends[e].rank - before, ties};
            before += ties;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH(e, ENDS)
        ends[e] = shared->narrowed[e];
}

INLINE void find_ends(local Shared *shared, const Segment *segment, End *ends, uint passes) {
    for (uint pass = 0; pass < passes; pass++) {
#if SPLIT
        for (uint i = get_local_id(0); i < ENDS * DIGITS; i += GROUP)
            shared->counts[i] = segment->counts[pass * ENDS * DIGITS + i];
        barrier(CLK_LOCAL_MEM_FENCE);
#else
        count_segment(shared, segment, ends, pass);
#endif
        narrow(shared, ends);
    }
}

/* Elements that may be wanted are of three kinds, which are collected in this order. */
#define AT_FIRST 0
#define BETWEEN 1
#define AT_LAST 2
#define KINDS 3

INLINE uint kind_of(const Segment *segment, const End *ends, uint at, sort_key bits) {
    const sort_key key = key_of(bits, segment->descending);
    if (at >= segment->stop || key > ends[LAST].key || (ENDS == 2 && key < ends[0].key))
        return KINDS;
    return key == ends[LAST].key ? AT_LAST : key == ends[0].key ? AT_FIRST : BETWEEN;
}

/* Turns each work-item's numbers into their sums over the group. */
INLINE void add_up_kinds(local Shared *shared, uint *numbers) {
    prefix_t pair, third;
    group_prefix(shared->exchange, upsample(numbers[1], numbers[0]), &pair);
    barrier(CLK_LOCAL_MEM_FENCE);
    group_prefix(shared->exchange, numbers[2], &third);
    barrier(CLK_LOCAL_MEM_FENCE);
    numbers[0] = pair, numbers[1] = pair >> 32, numbers[2] = third;
}

#if SPLIT
kernel GROUPED void clear_counts(SELECTION) {
    for (uint i = get_local_id(0); i < PASSES * ENDS * DIGITS; i += GROUP)
        counts[counts_offset + get_group_id(0) * PASSES * ENDS * DIGITS + i] = 0;
}

kernel GROUPED void count_digits(SELECTION, uint pass) {
    BEGIN;
    find_ends(&shared, &segment, ends, pass);
    count_segment(&shared, &segment, ends, pass);
    for (uint i = id; i < ENDS * DIGITS; i += GROUP)
        if (shared.counts[i])
            atomic_add(&segment.counts[pass * ENDS * DIGITS + i], shared.counts[i]);
}

/* Writes tallies[line, segment, kind]. */
kernel GROUPED void count_kinds(SELECTION) {
    BEGIN;
    find_ends(&shared, &segment, ends, PASSES);
    uint numbers[KINDS] = {0};
    for (uint at = start + id; at < segment.stop; at += GROUP * ITEMS) {
        EACH(i, ITEMS) {
            const uint kind = kind_of(&segment, ends, at + i * GROUP, bits_at(&segment, at + i * GROUP));
            EACH(k, KINDS)
                numbers[k] += kind == k;
        }
    }
    add_up_kinds(&shared, numbers);
    EACH(k, KINDS)
        if (id == 0)
            tallies[tallies_offset + (line * get_num_groups(1) + part) * KINDS + k] = numbers[k];
}
#endif

/* Both outputs are [outer, count, inner]. Within a kind, elements keep their order. */
kernel GROUPED void collect(SELECTION, global bits_t *values, ulong values_offset, global index_t *labels,
                            ulong labels_offset) {
    BEGIN;
    find_ends(&shared, &segment, ends, PASSES);
    uint next[KINDS] = {0}; /* the place of each kind's next element, which wraps while that is not wanted yet */
#if SPLIT
    for (uint earlier = id; earlier < part; earlier += GROUP)
        EACH(k, KINDS)
            next[k] += tallies[tallies_offset + (line * get_num_groups(1) + earlier) * KINDS + k];
    add_up_kinds(&shared, next);
#endif
    next[AT_FIRST] -= ends[0].rank;
    next[BETWEEN] += ENDS == 2 ? ends[0].ties - ends[0].rank : 0;
    next[AT_LAST] += count - 1 - ends[LAST].rank;

    const index_t origin = element_at(line, 0, count, inner);
    for (uint tile = start; tile < segment.stop; tile += GROUP * ITEMS) {
        const uint own = tile + id * ITEMS;
        sort_key items[ITEMS];
        uint kinds[ITEMS];
        prefix_t numbers = 0, total; /* 16 bits for each kind, and for the rest */
        EACH(i, ITEMS) {
            items[i] = bits_at(&segment, own + i);
            kinds[i] = kind_of(&segment, ends, own + i, items[i]);
            numbers += 1UL << 16 * kinds[i];
        }
        numbers = group_prefix(shared.exchange, numbers, &total);
        EACH(i, ITEMS) {
            const uint kind = kinds[i], base = kind == AT_FIRST ? next[0] : kind == BETWEEN ? next[1] : next[2];
            const uint place = base + (ushort)(numbers >> 16 * kind);
            numbers += 1UL << 16 * kind;
            if (kind < KINDS && place < count) {
                values[values_offset + origin + place * inner] = items[i];
                labels[labels_offset + origin + place * inner] = own + i;
            }
        }
        EACH(k, KINDS)
            next[k] += (ushort)(total >> 16 * k);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}
