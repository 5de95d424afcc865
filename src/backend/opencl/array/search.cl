/* Binary search, on keys. A work-item runs ITEMS searches in step, so that their loads overlap. */

#define ITEMS 4

kernel GROUPED void search(index_t length, index_t count, uint after_equals, global const bits_t *sorted,
                           ulong sorted_offset, global const bits_t *values, ulong values_offset, global long *places,
                           ulong places_offset) {
    const index_t own = (index_t)get_group_id(0) * GROUP * ITEMS + (index_t)get_local_id(0);
    sort_key keys[ITEMS];
    index_t passed[ITEMS] = {0};
    EACH(i, ITEMS)
        keys[i] = key_of(values[values_offset + min(own + i * GROUP, count - 1)], false);
    for (index_t range = length; range > 0; range /= 2) {
        EACH(i, ITEMS) {
            const sort_key middle = key_of(sorted[sorted_offset + passed[i] + (range - 1) / 2], false);
            passed[i] += middle < keys[i] || (after_equals && middle == keys[i]) ? range - range / 2 : 0;
        }
    }
    EACH(i, ITEMS)
        if (own + i * GROUP < count)
            places[places_offset + own + i * GROUP] = passed[i];
}
