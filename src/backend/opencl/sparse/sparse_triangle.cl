/* One stage of a triangular solve. All groups share a wide level. The first group alone takes a run of narrow ones,
 * since a barrier is far cheaper than a launch. */

kernel void substitute(KERNEL_PARAMETERS, ulong stage) {
    UNPACK;
    const long first = STAGES[stage], end = STAGES[stage + 1];
    const bool shared = end - first == 1;
    const long last = shared || get_group_id(0) == 0 ? end : first;
    const index_t step = shared ? get_global_size(0) : get_local_size(0);
    for (long level = first; level < last; level++) {
        for (index_t at = (index_t)TABLE[level] + get_global_id(0); at < (index_t)TABLE[level + 1]; at += step) {
            const index_t diagonal = (index_t)ROW_INDEX[at + 1] - 1, row = COLUMNS[diagonal];
            product_t rest = X[row];
#pragma unroll 4
            for (index_t k = (index_t)ROW_INDEX[at]; k < diagonal; k++)
                rest -= VALUES[k] * solution[COLUMNS[k]];
            solution[row] = rest * VALUES[diagonal];
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}
