/* Running sums or products of T. A team of work-items walks along a line, ITEMS neighbours each at a time. Long lines
 * are cut into segments, along the range's second axis: one launch finds the total of each, a second scans the totals,
 * and a third starts each segment from the total of those before it. */

#define COMBINED(a, b) (PRODUCT ? (a) * (b) : (a) + (b))
#define IDENTITY ((T)(PRODUCT ? 1.0f : -0.0f))

/* Returns the result of the members before this one, and sets `*total` to that of all. A barrier must follow. */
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

/* `totals` is [lines, segments]. With `totals_only` it is written, and `result` is not. */
kernel GROUPED void scan(global const T *x, ulong x_offset, global T *result, ulong result_offset, global T *totals,
                         ulong totals_offset, index_t lines, index_t length, index_t inner, index_t segment_length,
                         uint team, uint totals_only) {
    local T exchange[2 * GROUP];
    const uint id = get_local_id(0), teams = GROUP / team, segment = get_group_id(1);
    const uint spacing = inner > 1 ? teams : 1, member = id / spacing % team;
    const index_t line = (index_t)get_group_id(0) * teams + (inner > 1 ? id % teams : id / team);
    const index_t start = segment * segment_length, stop = min(start + segment_length, length);
    const index_t end = line < lines ? stop : 0, origin = line / inner * length * inner + line % inner;
    x += x_offset + origin;
    result += result_offset + origin;
    totals += totals_offset + line * get_num_groups(1) + segment;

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

    T total, carry = segment > 0 && line < lines && !totals_only ? totals[-1] : IDENTITY;
    for (at = unskipped; at < stop; at += stride) {
        EACH(i, ITEMS)
            items[i] = ELEMENT(i);
        EACH(i, ITEMS)
            moved[i * pitch] = items[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        EACH(i, ITEMS)
            items[i] = COMBINED(i ? items[i - 1] : skipped, own[i]);
        const T before = team_prefix(exchange, items[ITEMS - 1], member, team, spacing, &total);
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
