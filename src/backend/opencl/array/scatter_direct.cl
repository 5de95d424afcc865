/* Scatters with a work-item for each value, or for LANES values that share an index. */

#define SEARCHED 0 /* a work-item looks through its whole line for the same index, and one of them acts for all */
#define ATOMIC 1   /* sums of integers, and extremes, are the same in any order */
#define CLAIMED 2  /* earlier launches find the last value that is put in each place */
#define DISTINCT 3 /* no index repeats */
#define COUNTED 4  /* each group adds up its share of one line of words in local memory first */

#if METHOD == CLAIMED
/* `claims` has the index's layout, with the target's length. */
#define CLAIMS global uint *claims, ulong claims_offset
#define CLAIM(outer, place, lane)                                                                                      \
    claims[claims_offset + ((index_outer_stride ? (outer)*target_length : 0) + (place)) * index_stride + (lane)]

kernel GROUPED void claim(KERNEL_PARAMETERS, CLAIMS, index_t indices, uint clears) {
    UNPACK;
    const index_t id = get_global_id(0), slice = id / index_stride, outer = DIVIDE(slice, length);
    const index_t own = slice - outer * length, lane = id - slice * index_stride;
    const index_t place = id < indices ? place_of(PROGRAM, line_at(PROGRAM, outer, lane), own) : target_length;
    if (place < target_length && clears)
        CLAIM(outer, place, lane) = 0;
    else if (place < target_length)
        atomic_max(&CLAIM(outer, place, lane), (uint)own);
}
#endif

#if (METHOD == ATOMIC || METHOD == COUNTED) && ADDS
/* To a little-endian integer of one or two words. */
INLINE void join_atomically(global uint *words, ulong value) {
    const uint low = value, carry = atomic_add(words, low) > ~low, high = (value >> 32) + carry;
    if (sizeof(element_t) == 8 && high)
        atomic_add(words + 1, high);
}
#elif METHOD == ATOMIC
/* The bits of floats are in order as signed integers from +0 on, and in reverse as unsigned ones up to -0. A NaN
 * becomes the one that neither kind of atomic replaces. A NaN that was there is put back. */
INLINE void join_atomically(global uint *word, float value) {
    const uint lasting_nan = LARGEST ? 0x7fffffff : 0xffffffff, bits = value != value ? lasting_nan : as_uint(value);
    const uint was = (int)bits >= 0 ? (LARGEST ? atomic_max((global int *)word, (int)bits)
                                               : atomic_min((global int *)word, (int)bits))
                                    : (LARGEST ? atomic_min(word, bits) : atomic_max(word, bits));
    if (isnan(as_float(was)))
        atomic_xchg(word, lasting_nan);
}
#endif

#if METHOD == COUNTED
#define AT_ONCE 4

kernel GROUPED void scatter(KERNEL_PARAMETERS, FAULTS) {
    UNPACK;
    local uint sums[BINS];
    for (uint place = get_local_id(0); place < target_length; place += GROUP)
        sums[place] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    bool skips = false;
    for (index_t first = get_group_id(0) * (AT_ONCE * GROUP) + get_local_id(0); first < length;
         first += AT_ONCE * get_global_size(0)) {
        index_t places[AT_ONCE];
        uint terms[AT_ONCE];
        EACH(i, AT_ONCE) {
            const index_t k = min(first + i * GROUP, length - 1);
            places[i] = clamped(PROGRAM, INDICES[k]), terms[i] = COUNTS ? 1 : VALUES[k];
        }
        EACH(i, AT_ONCE) {
            skips |= places[i] == target_length;
            if (first + i * GROUP < length && places[i] < target_length)
                atomic_add(sums + places[i], terms[i]);
        }
    }
    if (skips)
        NOTE_SKIPPED;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint place = get_local_id(0); place < target_length; place += GROUP)
        if (sums[place])
            join_atomically((global uint *)(TARGET + place), sums[place]);
}
#else
kernel GROUPED void scatter(KERNEL_PARAMETERS, FAULTS
#if METHOD == CLAIMED
                            ,
                            CLAIMS
#endif
) {
    UNPACK;
    const index_t id = (index_t)get_group_id(0) * GROUP + (index_t)get_local_id(0), slice = DIVIDE(id, vectors);
    const index_t lane = (id - slice * vectors) * LANES, outer = DIVIDE(slice, length), own = slice - outer * length;
    if (outer >= outers)
        return;
    const Line line = line_at(PROGRAM, outer, lane);
    const index_t place = place_of(PROGRAM, line, own);
    Terms sums = VALUE(own);
    if (place == target_length) {
        NOTE_SKIPPED;
        return;
    }
#if METHOD == DISTINCT
    store_terms(RESULT(place), joined_terms(load_terms(RESULT(place)), sums));
#elif METHOD == ATOMIC
    EACH(l, LANES)
        join_atomically((global uint *)(RESULT(place) + l), sums.at[l]);
#elif METHOD == CLAIMED
    if (CLAIM(outer, place, lane * index_lane_stride) == own)
        store_terms(RESULT(place), sums);
#else
    /* Each pass marks the values of 32 that go to the same place, so that its loads overlap. */
    for (index_t start = 0; start < length; start += 32) {
        uint same = 0;
#pragma unroll 8
        for (uint i = 0; i < min(length - start, (index_t)32); i++)
            same |= (uint)(place_of(PROGRAM, line, start + i) == place) << i;
        for (; same; same &= same - 1) {
            const index_t k = start + 31 - clz(same & -same);
            if (k < own)
                return;
            sums = k == own ? joined_terms(load_terms(RESULT(place)), sums) : joined_terms(sums, VALUE(k));
        }
    }
    store_terms(RESULT(place), sums);
#endif
}
#endif
