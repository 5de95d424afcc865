/* Fills WORDS of local memory with their own numbers. Each work-item then adds up those that another one wrote. */
kernel void local_check(global uint *sums, uint sums_offset) {
    local uint words[WORDS];
    const uint id = get_local_id(0), group = get_local_size(0);
    for (uint i = id; i < WORDS; i += group)
        words[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    uint sum = 0;
    for (uint i = group - 1 - id; i < WORDS; i += group)
        sum += words[i];
    sums[sums_offset + id] = sum;
}
