/* Split-K in one launch. Each warp leaves its sums in scratch memory, as they lie in its registers, and counts itself
 * in. The last of those that hold the same place in the parts of a tile adds them all up, in the order of the parts,
 * and goes on as if K were whole. */

#define MEETING_PARAMETERS                                                                                             \
    , global float4 *meeting, index_t meeting_offset, global uint *counters, index_t counters_offset
#define MEETING meeting + meeting_offset, counters + counters_offset

INLINE bool warp_arrives_last(global uint *counter, uint count) {
    uint before = 0;
    asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
    if (get_local_id(0) % 32 == 0)
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(before)
                     : "l"(counter), "r"(count - 1)
                     : "memory");
    asm volatile("bar.warp.sync 0xffffffff; shfl.sync.idx.b32 %0, %0, 0, 31, 0xffffffff;" : "+r"(before)::"memory");
    return before == count - 1;
}

/* Not through the first cache, which may hold what an earlier kernel left there. */
INLINE float4 load_fresh(global const float4 *address) {
    float x, y, z, w;
    asm volatile("ld.global.cg.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(x), "=f"(y), "=f"(z), "=f"(w) : "l"(address));
    return (float4)(x, y, z, w);
}

/* Whether this warp, one of `warps` that share the job's tile, now has the whole of its lanes' MET_FOURS sums. */
INLINE bool meet(global float4 *meeting, global uint *counters, const gemm_job *job, uint warp, uint warps,
                 float4 *sums) {
    const index_t parts = job->extent->parts.value, seat = job->tile * warps + warp;
    global float4 *mine = meeting + seat * parts * (MET_FOURS * 32) + get_local_id(0) % 32;
    EACH(i, MET_FOURS) {
        mine[(job->part * MET_FOURS + i) * 32] = sums[i];
    }
    if (!warp_arrives_last(counters + seat, parts))
        return false;
    EACH(i, MET_FOURS) {
        sums[i] = load_fresh(mine + i * 32);
    }
#if MET_FOURS <= 2
#pragma unroll 4
#elif MET_FOURS <= 8
#pragma unroll 2
#else
    ROLLED
#endif
    for (index_t part = 1; part < parts; part++)
        EACH(i, MET_FOURS) {
            sums[i] += load_fresh(mine + (part * MET_FOURS + i) * 32);
        }
    return true;
}
