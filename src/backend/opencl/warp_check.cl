/* Sums 1..n in one launch: each group is a warp that shuffles its values together, and the last to finish adds up the
 * groups' sums. */
kernel void warp_check(volatile global uint *partials, volatile global uint *counter_and_total) {
    uint sum = (uint)get_global_id(0) + 1;
    for (uint distance = 16; distance > 0; distance /= 2) {
        uint other;
        asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(other) : "r"(sum), "r"(distance));
        sum += other;
    }
    if (get_local_id(0) != 0)
        return;
    partials[get_group_id(0)] = sum;
    asm volatile("membar.gl;" ::: "memory");
    if (atomic_inc(counter_and_total) != get_num_groups(0) - 1)
        return;
    asm volatile("membar.gl;" ::: "memory");
    for (uint group = 0; group < get_num_groups(0); group++)
        counter_and_total[1] += partials[group];
}
