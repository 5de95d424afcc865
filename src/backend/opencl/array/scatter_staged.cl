/* A scatter into a copy of the target in local memory. A group has a team for each of a few neighbouring lines, and
 * holds `span` places of each. A team takes TEAM values at a time, and of those that go to the same place the first
 * joins them all, in order.
 *
 * Short lines along memory count as one, `merged` at a time. Each team has `pitch` cells of the room. */

#define STRIDE (TEAM * ITEMS)
#define LINE_OF(k) (MERGES ? DIVIDE(k, length) : 0)
#define COPIED 8 /* loads in flight */

typedef struct {
    local value_t *sums, *terms;
    local ushort *places; /* a value that is skipped goes to the spare sum at `span` */
    local uint *buckets;
} Stage;

INLINE Stage stage_of(PROGRAM_PARAMETERS, local value_t *room, uint team) {
    local value_t *sums = room + team * pitch;
    local ushort *places = (local ushort *)(sums + span + 1 + STRIDE);
    return (Stage){sums, sums + span + 1, places, (local uint *)(places + STRIDE)};
}

INLINE void join_stride(PROGRAM_PARAMETERS, Stage stage) {
    const uint member = get_local_id(0) % TEAM;
    uint peers[ITEMS];
    EACH_STEP(i, ITEMS)
    peers[i] = peers_of(stage.places[i * TEAM + member], PLACE_BITS, stage.buckets);
    EACH_STEP(i, ITEMS) {
        uint place = stage.places[i * TEAM + member];
        if (!earlier_peers(peers[i]) && (BUCKETS > 1 || place < span)) {
            value_t sum = joined(stage.sums[place], stage.terms[i * TEAM + member]);
            for (uint rest = peers[i] & (peers[i] - 1); rest; rest &= rest - 1) {
                const uint k = i * TEAM + 31 - clz(rest & -rest);
                if (BUCKETS > 1 && stage.places[k] != place) {
                    stage.sums[place] = sum;
                    place = stage.places[k];
                    sum = stage.sums[place];
                }
                sum = joined(sum, stage.terms[k]);
            }
            stage.sums[place] = sum;
        }
        team_barrier();
    }
}

#if LARGE_ROOM
kernel void scatter_staged(KERNEL_PARAMETERS, FAULTS) {
    local value_t room[LARGE_ROOM];
#else
kernel void scatter_staged(KERNEL_PARAMETERS, FAULTS, local value_t *room) {
#endif
    UNPACK;
    /* To move data, neighbouring work-items take neighbouring lines. */
    const uint id = get_local_id(0), team = id & ((1U << teams_shift) - 1), member = id >> teams_shift;
    const Stage moved = stage_of(PROGRAM, room, team), own = stage_of(PROGRAM, room, id / TEAM);
    const index_t slab = DIVIDE((index_t)get_group_id(0), bundles), outer = slab * merged;
    const index_t lane = (((index_t)get_group_id(0) - slab * bundles) << teams_shift) + team;
    const Line line = line_at(PROGRAM, outer, min(lane, inner - 1));
    const index_t lines = min(merged, outers - outer), count = lines * length, low = get_group_id(1) * span;
    const uint held = lane < inner ? min(span, lines * target_length - low) : 0;

    long next_indices[ITEMS];
    element_t next_terms[ITEMS];
#define FETCH(start)                                                                                                   \
    EACH(i, ITEMS) {                                                                                                   \
        const index_t k = min((index_t)(start) + i * TEAM + member, count - 1);                                        \
        next_indices[i] = INDICES[line.index + (index_outer_stride ? k : k - LINE_OF(k) * length) * index_stride];     \
        next_terms[i] = VALUES[line.values + k * inner];                                                               \
    }
    FETCH(0)

    global element_t *target = TARGET + line.target + low * inner;
#pragma unroll 2
    for (uint first = member; first < held; first += TEAM * COPIED) {
        element_t copied[COPIED];
        EACH(i, COPIED)
            copied[i] = target[(first + i * TEAM < held ? first + i * TEAM : first) * inner];
        EACH(i, COPIED)
            if (first + i * TEAM < held)
                moved.sums[first + i * TEAM] = widened(copied[i]);
    }
    for (uint bucket = member; bucket < BUCKETS; bucket += TEAM)
        moved.buckets[bucket] = 0;
    if (member == 0)
        moved.sums[span] = 0;

    bool skips = false;
    for (index_t start = 0; start < count; start += STRIDE) {
        EACH(i, ITEMS) {
            const index_t k = start + i * TEAM + member, place = clamped(PROGRAM, next_indices[i]);
            const index_t cell = LINE_OF(k) * target_length + place - low;
            skips |= place == target_length;
            moved.places[i * TEAM + member] = k < count && place < target_length && cell < held ? cell : span;
            moved.terms[i * TEAM + member] = widened(next_terms[i]);
        }
        if (start + STRIDE < count)
            FETCH(start + STRIDE)
        barrier(CLK_LOCAL_MEM_FENCE);
        join_stride(PROGRAM, own);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (skips)
        NOTE_SKIPPED;

#pragma unroll 4
    for (uint place = member; place < held; place += TEAM)
        target[place * inner] = narrowed(moved.sums[place]);
}
