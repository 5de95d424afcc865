/* Follows the source of each member of a joint launch; see joint.h. */

#if !WARP
/* As in nvidia_prelude.cl, for a CPU, whose caches are coherent. */
INLINE bool arrives_last(global uint *counter, uint count, local uint *earlier) {
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (get_local_id(0) == 0) {
        *earlier = atomic_inc(counter);
        atomic_cmpxchg(counter, count, 0);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    return *earlier == count - 1;
}
#endif

INLINE void lead(KERNEL_PARAMETERS, uint group, local Room *room) {
    UNPACK;
    run_group(PROGRAM, group, room);
}

INLINE void follow(KERNEL_PARAMETERS, uint groups, local Room *room) {
    UNPACK;
#pragma unroll 1
    for (uint group = 0; group < groups; group++) {
        run_group(PROGRAM, group, room);
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
}
