/* TN__DIAGONALISE if BOTH_SIDES, or else TN__ORTHOGONALISE. A team keeps [a, q] in local memory. The rows meet as in a
 * round-robin tournament, so in each round every member rotates a pair of its own. */

INLINE void turn(local T *p, local T *q, uint count, uint step, T cosine, T sine) {
    for (uint at = 0; at < count * step; at += step) {
        const T x = p[at], y = q[at];
        p[at] = mad(cosine, x, -sine * y);
        q[at] = mad(sine, x, cosine * y);
    }
}

kernel GROUPED void jacobi(DENSE_PARAMETERS) {
    local T tables[ROOM];
    local uint last_busy; /* the latest sweep in which any of the group's rows turned */
    const uint n = sizes.rows, m = sizes.columns, width = m + n, pitch = width | 1, team = sizes.team,
               rounds = 2 * team - 1;
    const uint seat = get_local_id(0) / team, member = get_local_id(0) % team;
    const long matrix = get_group_id(0) * (GROUP / team) + seat;
    const uint count = seat < GROUP / team && matrix < sizes.batch ? n * width : 0;
    local T *table = tables + (count ? seat * n * pitch : 0);
    for (uint e = member; e < count; e += team) {
        const uint i = e / width, c = e % width;
        table[i * pitch + c] = c < m ? A_AT(matrix, i, c) : (T)(c - m == i);
    }
    if (get_local_id(0) == 0)
        last_busy = 0;

    uint own_busy = 0;
    for (uint sweep = 1; sweep <= MOST_SWEEPS; sweep++) {
        for (uint round = 0; round < rounds; round++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            const uint p = (round + member) % rounds, q = member ? (round + rounds - member) % rounds : rounds;
            local T *first = table + p * pitch, *second = table + q * pitch;
            T pp = 0, qq = 0, pq = 0;
#if BOTH_SIDES
            if (count && q < n)
                pp = first[p], qq = second[q], pq = first[q];
#else
            for (uint c = 0; c < (count && q < n ? m : 0); c++)
                pp = mad(first[c], first[c], pp), qq = mad(second[c], second[c], qq), pq = mad(first[c], second[c], pq);
#endif
            const bool turns =
                pq * pq > EPSILON * EPSILON * (BOTH_SIDES ? 0.25f * (fabs(pp * qq) + 1e-4f) : 2 * pp * qq);
            const T gap = (qq - pp) / 2, tangent = turns ? pq / (gap + copysign(sqrt(gap * gap + pq * pq), gap)) : 0;
            const T cosine = 1 / sqrt(1 + tangent * tangent);
            own_busy = turns ? sweep : own_busy;
            if (turns)
                turn(first, second, width, 1, cosine, cosine * tangent);
#if BOTH_SIDES
            barrier(CLK_LOCAL_MEM_FENCE);
            if (turns) {
                turn(table + p, table + q, n, pitch, cosine, cosine * tangent);
                first[p] = pp - tangent * pq, second[q] = qq + tangent * pq;
                first[q] = second[p] = 0;
            }
#endif
        }
        atomic_max(&last_busy, own_busy);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (last_busy < sweep)
            break;
    }
    for (uint e = member; e < count; e += team)
        RESULT_OF(matrix)[e] = own_busy < MOST_SWEEPS ? table[e / width * pitch + e % width] : NAN;
}
