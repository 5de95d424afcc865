/* Returns the sum of `own` over the work-items before this one, and sets `*total` to that over the group. `exchange`
 * has room for 2 * GROUP, and a barrier must come before it is used again. */
INLINE prefix_t group_prefix(local prefix_t *exchange, prefix_t own, prefix_t *total) {
    const uint id = get_local_id(0);
    prefix_t sum = own;
    uint side = 0;
    exchange[id] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = 1; reach < GROUP; reach *= 4) {
        EACH(i, 3)
            sum += id >= (i + 1) * reach ? exchange[side + id - (i + 1) * reach] : 0;
        side ^= GROUP;
        exchange[side + id] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    *total = exchange[side + GROUP - 1];
    return sum - own;
}
