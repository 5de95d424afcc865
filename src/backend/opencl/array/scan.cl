/* Running sums or products, in T. A team of work-items walks along a line, ITEMS neighbours each at a time. Long lines
 * are cut into segments, along the range's second axis: one launch finds the total of each, a second scans the totals,
 * and a third starts each segment from the total of those before it. With CHAINED one launch does all that. */

#define COMBINED(a, b) (PRODUCT ? (a) * (b) : (a) + (b))
#define IDENTITY ((T)(PRODUCT ? 1.0f : -0.0f))
#define AS_T JOIN(as_, T)
#define AS_BITS JOIN(as_, BITS)

/* Returns the result of the members before this one, and sets `*total` to that of all. A barrier must follow. */
#if CHAINED && WARP && GROUP >= 32
INLINE T team_prefix(local T *exchange, T own, uint member, uint team, uint spacing, T *total) {
    T before = IDENTITY, earlier = IDENTITY;
    EACH(level, 5) {
        const T other = AS_T(JOIN(shuffle_, BITS)(AS_BITS(own), 1 << level));
        before = member >> level & 1 ? COMBINED(other, before) : before;
        own = COMBINED(own, other);
    }
    if (member % 32 == 0)
        exchange[member / 32] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    *total = IDENTITY;
    EACH(warp, GROUP / 32) {
        earlier = warp == member / 32 ? *total : earlier;
        *total = COMBINED(*total, exchange[warp]);
    }
    return COMBINED(earlier, before);
}
#else
INLINE T team_prefix(local T *exchange, T own, uint member, uint team, uint spacing, T *total) {
    const uint id = get_local_id(0);
    uint side = 0;
    exchange[id] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint reach = 1; reach < team; reach *= 2) {
        if (member >= reach)
            own = COMBINED(exchange[side + id - reach * spacing], own);
        side ^= GROUP;
        exchange[side + id] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    const T before = member ? exchange[side + id - spacing] : IDENTITY;
    *total = exchange[side + id + (team - 1 - member) * spacing];
    return before;
}
#endif

#if CHAINED
/* A segment is one stride of a whole group, which posts its total and waits for those before it. That needs a driver
 * that starts groups in their order. Each GROUP of segments is a block, whose last one posts the block's total too. So
 * no wait is at the end of a long chain, and the order of the additions does not depend on timing.
 *
 * A post is 32 bits of a total at a time, beside a bit that says that they are there. */
#define WORDS ((int)sizeof(T) / 4)

INLINE void post(volatile global ulong *board, index_t slot, T total) {
    EACH(i, WORDS)
        board[slot * WORDS + i] = upsample(1U, (uint)((ulong)AS_BITS(total) >> 32 * i));
}

/* The result of `count` posts. The whole group must call it. */
INLINE T gathered(volatile global ulong *board, index_t first, index_t count, local T *exchange) {
    T own = IDENTITY, total;
    for (index_t slot = first + get_local_id(0); slot < first + count; slot += GROUP) {
        ulong bits = 0, word;
        EACH(i, WORDS) {
            while (!(word = board[slot * WORDS + i])) {
            }
            bits |= (ulong)(uint)word << 32 * i;
        }
        own = COMBINED(own, AS_T((BITS)bits));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    team_prefix(exchange, own, get_local_id(0), GROUP, 1, &total);
    return total;
}

INLINE T look_back(volatile global ulong *board, index_t segment, index_t segments, T total, local T *exchange) {
    if (get_local_id(0) == 0)
        post(board, segment, total);
    const T in_block = gathered(board, segment / GROUP * GROUP, segment % GROUP, exchange);
    if (get_local_id(0) == 0 && segment % GROUP == GROUP - 1)
        post(board, segments + segment / GROUP, COMBINED(in_block, total));
    return COMBINED(gathered(board, segments, segment / GROUP, exchange), in_block);
}

kernel GROUPED void clear_board(global ulong *board, ulong board_offset, index_t count) {
    if (get_global_id(0) < count)
        board[board_offset + get_global_id(0)] = 0;
}
#endif

/* `totals` is [lines, segments]. With `totals_only` it is written, and `result` is not. With CHAINED it is the
 * lines' boards, and the range's axes change places. */
kernel GROUPED void scan(global const element_t *x, ulong x_offset, global element_t *result, ulong result_offset,
                         global T *totals, ulong totals_offset, index_t lines, index_t length, index_t inner,
                         index_t segment_length, uint team, uint totals_only) {
    local T exchange[2 * GROUP];
    if (CHAINED)
        inner = 1, team = GROUP, totals_only = false;
    const uint id = get_local_id(0), teams = GROUP / team, segment = get_group_id(!CHAINED),
               segments = get_num_groups(!CHAINED);
    const uint spacing = inner > 1 ? teams : 1, member = id / spacing % team;
    const index_t line = (index_t)get_group_id(CHAINED) * teams + (inner > 1 ? id % teams : id / team);
    const index_t start = segment * segment_length, stop = min(start + segment_length, length);
    const index_t end = line < lines ? stop : 0, origin = line / inner * length * inner + line % inner;
    x += x_offset + origin;
    result += result_offset + origin;
    totals += totals_offset + (CHAINED ? 2 * line * (segments + segments / GROUP) : line * segments + segment);

    /* A member scans neighbours, but where a line runs along memory it moves every team-th element of a stride. */
    local T staged[GROUP * ITEMS];
    const uint first = inner > 1 ? member * ITEMS : member, pitch = inner > 1 ? 1 : team;
    local T *moved = staged + (id - member) * ITEMS + first, *own = staged + id * ITEMS;
#define PLACE(i) (at + first + (i)*pitch)
#define ELEMENT(i) (PLACE(i) < end ? x[PLACE(i) * inner] : IDENTITY)

    /* A sum's total needs no order, so each member adds up what it loads. A product could overflow that way. It walks
     * backwards, which leaves in the cache what the last launch reads first. */
    const index_t stride = team * ITEMS;
    const index_t unskipped = !PRODUCT && totals_only ? start + (stop - start - 1) / stride * stride : start;
    index_t at = unskipped;
    T items[ITEMS], skipped = IDENTITY;
#pragma unroll 2
    while (at > start) {
        at -= stride;
        T sum = IDENTITY;
        EACH(i, ITEMS)
            sum += ELEMENT(i);
        skipped += sum;
    }

    T total, carry = !CHAINED && segment > 0 && line < lines && !totals_only ? totals[-1] : IDENTITY;
    for (at = unskipped; at < stop; at += stride) {
        EACH(i, ITEMS)
            items[i] = ELEMENT(i);
        EACH(i, ITEMS)
            moved[i * pitch] = items[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, ITEMS)
            items[i] = COMBINED(i ? items[i - 1] : skipped, own[i]);
        const T before = team_prefix(exchange, items[ITEMS - 1], member, team, spacing, &total);
#if CHAINED
        carry = look_back((global ulong *)totals, segment, segments, total, exchange);
#endif
        EACH(i, ITEMS)
            own[i] = COMBINED(COMBINED(carry, before), items[i]);
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, ITEMS)
            if (PLACE(i) < end && !totals_only)
                result[PLACE(i) * inner] = moved[i * pitch];
        carry = COMBINED(carry, total);
    }
    if (totals_only && member == 0 && line < lines)
        *totals = carry;
}
