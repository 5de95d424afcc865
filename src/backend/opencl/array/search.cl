/* Binary search, on keys. A group keeps every `step`-th element of the vector in local memory, as a tree whose levels
 * lie one after another, and only what is left of a search after that reads the vector. A work-item runs ITEMS
 * searches in step, so that their loads overlap. */

#define SORTED ((global const bits_t *)memory0 + offset0)
#define VALUES ((global const bits_t *)memory1 + offset1)
#define LARGEST_KEY (~(sort_key)0)

kernel GROUPED void search(KERNEL_PARAMETERS) {
    UNPACK;
    local sort_key tree[1 << MOST_LEVELS];
    const uint id = get_local_id(0), leaves = 1U << levels;
    for (uint node = 1 + id; node < leaves; node += GROUP) {
        const uint level = 31 - clz(node);
        const index_t passed = ((2 * (node - (1U << level)) + 1) << (levels - 1 - level)) * step;
        tree[node] = passed <= length ? key_of(SORTED[passed - 1], false) : LARGEST_KEY;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const index_t stride = (index_t)get_num_groups(0) * (GROUP * ITEMS);
    for (index_t own = (index_t)get_group_id(0) * (GROUP * ITEMS) + id; own < count; own += stride) {
        sort_key keys[ITEMS];
        index_t passed[ITEMS];
        EACH(i, ITEMS) {
            keys[i] = key_of(VALUES[min(own + i * GROUP, count - 1)], false);
            passed[i] = 1;
        }
#define PASSES(key, i) (AFTER_EQUALS ? (key) <= keys[i] : (key) < keys[i])
        for (uint level = 0; level < levels; level++)
            EACH(i, ITEMS)
                passed[i] = 2 * passed[i] + PASSES(tree[passed[i]], i);
        EACH(i, ITEMS)
            passed[i] = (passed[i] - leaves) * step;
        for (index_t range = step - 1; range > 0; range /= 2)
            EACH(i, ITEMS) {
                const index_t middle = passed[i] + (range - 1) / 2;
                const sort_key key = key_of(SORTED[min(middle, length - 1)], false);
                passed[i] += PASSES(key, i) ? range - range / 2 : 0;
            }
        EACH(i, ITEMS) {
            long place = min(passed[i], length);
            if (BINS && place == length)
                place = keys[i] == key_of(SORTED[length - 1], false) ? length - 1 : 0;
            if (own + i * GROUP < count)
                memory2[offset2 + own + i * GROUP] = place - BINS;
        }
    }
}
