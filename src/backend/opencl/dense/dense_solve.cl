/* TN__SMALL_SOLVE, or else TN__SMALL_DETERMINANT. A team keeps [a, b, the probe] in local memory, and each member takes
 * whole columns. All members find the pivot for themselves, so a step needs one barrier. */

INLINE WIDE probe_at(uint row) {
    const uint hash = (row + 1) * 2654435761U;
    return (WIDE)((hash ^ hash >> 15) * 2246822519U) * 0x1p-31f - 1;
}

kernel GROUPED void dense(DENSE_PARAMETERS) {
    local WIDE tables[ROOM];
    const uint n = sizes.rows, k = SOLVES ? sizes.sides : 0, width = n + k + SOLVES, team = sizes.team;
    const uint seat = get_local_id(0) / team, member = get_local_id(0) % team;
    const long matrix = get_group_id(0) * (GROUP / team) + seat;
    const uint end = seat < GROUP / team && matrix < sizes.batch ? width : 0;
    local WIDE *table = tables + (end ? seat * n * width : 0);
    for (uint c = member; c < end; c += team) {
        global const T *column = c < n ? &ELEMENT(a, matrix, 0, c) : &ELEMENT(b, matrix, 0, c - n);
        const long step = c < n ? sizes.a[1] : sizes.b[1];
#pragma unroll 4
        for (uint i = 0; i < n; i++)
            table[i * width + c] = c < n + k ? column[i * step] : probe_at(i);
    }

    WIDE pivots = 0, product = 1;
    int exponent = 0;
    for (uint j = 0; j < n; j++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const WIDE diagonal = table[j * width + j];
        WIDE pivot = diagonal;
        uint p = j;
#pragma unroll 4
        for (uint i = j + 1; i < (end ? n : 0); i++) {
            const WIDE candidate = table[i * width + j];
            p = fabs(candidate) > fabs(pivot) ? i : p;
            pivot = fabs(candidate) > fabs(pivot) ? candidate : pivot;
        }
        pivots += pivot == 0 ? NAN : fabs(pivot);
        if (!SOLVES) {
            int own;
            product *= frexp(p == j ? pivot : -pivot, &own);
            exponent += own;
        }
        /* Column j is not needed again, so it stays as it is for all to read. */
        for (uint c = member > j ? member : member + (j - member + team) / team * team; c < end; c += team) {
            const WIDE displaced = table[j * width + c], top = table[p * width + c] / (pivot == 0 ? 1 : pivot);
#pragma unroll 4
            for (uint i = j + 1; i < n; i++)
                table[i * width + c] = mad(-table[i * width + j], top, table[i * width + c]);
            table[p * width + c] = mad(-diagonal, top, displaced);
            table[j * width + c] = top;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#if SOLVES
    for (uint c = n + member; c < end; c += team) {
        for (uint i = n; i-- > 0;) {
            WIDE x = table[i * width + c];
#pragma unroll 4
            for (uint j = i + 1; j < n; j++)
                x = mad(-table[i * width + j], table[j * width + c], x);
            table[i * width + c] = x;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    WIDE growth = 0;
    for (uint i = 0; i < n; i++)
        growth += fabs(table[i * width + n + k]);
    const bool is_trusted = pivots * growth <= TRUSTED_THOUSANDTHS / (1000 * EPSILON);
    for (uint e = member; e < (end ? n * k : 0); e += team)
        result[result_offset + matrix * n * k + e] = is_trusted ? table[e / k * width + n + e % k] : NAN;
#else
    if (end && member == 0)
        result[result_offset + matrix] = ldexp(product, exponent);
#endif
}
