/* Returns the sum of `own` over the work-items before this one, and sets `*total` to that over the group. `exchange`
 * has room for 2 * GROUP, and a barrier must come before it is used again. */
#if WARP && GROUP >= 32
INLINE prefix_t group_prefix(local prefix_t *exchange, prefix_t own, prefix_t *total) {
    const uint id = get_local_id(0);
    prefix_t before = 0;
    EACH(level, 5) {
        const prefix_t other = sizeof own == 8 ? shuffle_ulong(own, 1 << level) : shuffle_uint(own, 1 << level);
        before += id >> level & 1 ? other : 0;
        own += other;
    }
    if (id % 32 == 0)
        exchange[id / 32] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    *total = 0;
    EACH(warp, GROUP / 32) {
        before += warp < id / 32 ? exchange[warp] : 0;
        *total += exchange[warp];
    }
    return before;
}
#else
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
#endif
