/* A team of neighbouring work-items finds which of its members have the same value. With VOTES a team is a warp. The
 * whole group must call these together. */

#define TEAM (GROUP < 32 ? GROUP : 32)

#if VOTES && GROUP >= 32
#define BUCKETS 1
#define EACH_STEP EACH

INLINE void team_barrier(void) { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

INLINE uint peers_of(uint value, int bits, local uint *buckets) {
    uint peers = ~0U;
    EACH(bit, bits)
        asm volatile("{ .reg .pred set; .reg .b32 alike; setp.ne.u32 set, %1, 0;"
                     "vote.sync.ballot.b32 alike, set, 0xffffffff; @!set not.b32 alike, alike; and.b32 %0, %0, alike; }"
                     : "+r"(peers)
                     : "r"(value & 1U << bit));
    return peers;
}
#else
#define BUCKETS 256
#define EACH_STEP(i, count) for (int i = 0; i < (count); i++) /* a loop with barriers is costly to compile unrolled */

INLINE void team_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE); }

/* A bit for each member whose value, of so many `bits`, is this one's. Beyond 8 bits it may name others too, and they
 * then get the same answer. The team's `buckets` are zero before and after. */
INLINE uint peers_of(uint value, int bits, local uint *buckets) {
    atomic_or(buckets + value % BUCKETS, 1U << get_local_id(0) % TEAM);
    team_barrier();
    const uint peers = buckets[value % BUCKETS];
    team_barrier();
    buckets[value % BUCKETS] = 0;
    team_barrier();
    return peers;
}
#endif

/* Those of them that come before this work-item. */
INLINE uint earlier_peers(uint peers) { return peers & ((1U << get_local_id(0) % TEAM) - 1); }
