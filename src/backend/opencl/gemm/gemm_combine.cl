/* Adds up the partial sums of a split-K GEMM, in a fixed order, and hands over the totals. Each set of `sharers`
 * work-items, a power of two, takes four columns of one row. */

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void combine(KERNEL_PARAMETERS, const gemm_extent extent,
                                                                       const geometry shape,
                                                                       global const wide4 *restrict partials,
                                                                       index_t partials_offset, int sharers) {
    UNPACK;
    local wide4 memory[GROUP];
    const int item = get_local_id(0), sets = GROUP / sharers;
    const index_t number = (index_t)get_group_id(0) * sets + item % sets;
    const index_t count = partial_number(&extent, 1, 0, 0, 0), fours = partial_number(&extent, 0, 0, 1, 0);

    wide4 total = 0;
    if (number < count) {
#pragma unroll 4
        for (index_t part = item / sets; part < (index_t)extent.parts.value; part += sharers)
            total = add4(total, partials[partials_offset + part * count + number]);
    }
    memory[item] = total;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item >= sets || number >= count)
        return;
    for (int other = item + sets; other < GROUP; other += sets)
        total = add4(total, memory[other]);

    const index_t row = number / fours, rows = extent.mn[0];
    gemm_job job = whole_job(&extent, &shape, 0, 0, 0, 0);
    job.batch = row / rows;
    job.first_mn[0] = row % rows;
    job.first_mn[1] = number % fours * 4;
    deliver(RESULT, &job, 0, 0, total);
}
