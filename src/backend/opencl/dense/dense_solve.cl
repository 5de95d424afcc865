/* TN__SMALL_SOLVE, or else TN__SMALL_DETERMINANT, with ORDER work-items for each matrix. Each keeps a row of [a, b, the
 * probe], of at most WIDTH elements, in registers. It shifts that by one place at each step, so the loop over the steps
 * need not be unrolled. No rows are exchanged: the j-th pivot's becomes row j of a table, from the diagonal on. */

#define PITCH (WIDTH + 2)
#define PHASE 8 /* steps, after which the rows are so much shorter */

INLINE WIDE probe_at(uint row) {
    const uint hash = (row + 1) * 2654435761U;
    return (WIDE)((hash ^ hash >> 15) * 2246822519U) * 0x1p-31f - 1;
}

/* Returns the sign of the permutation. */
INLINE int eliminate(local WIDE *table, local uint *keys, uint member, uint n) {
    WIDE row[WIDTH];
    EACH(c, WIDTH)
        row[c] = table[member * PITCH + c];
    uint waiting = ~0U >> (32 - n), exchanges = 0;
    EACH(phase, ORDER < WIDTH ? (ORDER + PHASE - 1) / PHASE : (WIDTH + PHASE - 1) / PHASE) {
        const int live = WIDTH - phase * PHASE;
        for (uint j = phase * PHASE; j < min(n, (uint)(phase + 1) * PHASE); j++) {
            keys[member] = waiting >> member & 1 ? key_of(row[0], member, ORDER) : 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            uint best = 0;
            EACH(i, ORDER)
                best = max(best, keys[i]);
            const uint winner = candidate_of(best, ORDER);
            local WIDE *top = table + j * PITCH;
            waiting &= ~(1U << winner);
            exchanges += popcount(waiting & ((1U << winner) - 1));
            if (member == winner) {
                EACH_BELOW(c, live, WIDTH)
                top[c] = row[c];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            const WIDE factor = (waiting >> member & 1 ? row[0] : 1) / (top[0] == 0 ? 1 : top[0]);
            EACH_BELOW(c, live - 1, WIDTH - 1)
            row[c] = mad(-factor, top[c + 1], row[c + 1]);
        }
    }
    return exchanges % 2 ? -1 : 1;
}

/* Leaves the solutions in place of the `count` right-hand sides. */
INLINE void substitute(local WIDE *table, uint member, uint n, uint count) {
    local WIDE *own = table + member * (PITCH - 1);
    const WIDE pivot = own[member], inverse = 1 / pivot;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint c = n; c < n + (member < n ? count : 0); c++)
        own[c] /= pivot;
    for (uint j = n - 1; j > 0; j--) {
        barrier(CLK_LOCAL_MEM_FENCE);
        const WIDE factor = member < j ? own[j] * inverse : 0;
        for (uint c = n; c < n + (member < j ? count : 0); c++)
            own[c] = mad(-factor, table[j * (PITCH - 1) + c], own[c]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel GROUPED void small_lu(DENSE_PARAMETERS, global const T *b) {
    local WIDE tables[GROUP * PITCH] __attribute__((aligned(16)));
    local uint keys[GROUP] __attribute__((aligned(16)));
    const uint seat = get_local_id(0) / ORDER, member = get_local_id(0) % ORDER, n = sizes.rows, k = sizes.sides;
    const long number = (long)get_group_id(0) * (GROUP / ORDER) + seat, matrix = min(number, sizes.batch - 1);
    local WIDE *table = tables + seat * ORDER * PITCH;
    T loaded[ORDER];
    EACH(i, ORDER)
        loaded[i] = A_AT(matrix, min((uint)i, n - 1), min(member, n - 1));
    EACH(i, ORDER)
        if (i < n && member < n)
            table[i * PITCH + member] = loaded[i];
    for (uint c = n; SOLVES && member < n && c <= n + k; c++)
        table[member * PITCH + c] = c < n + k ? B_AT(matrix, member, c - n) : probe_at(member);
    barrier(CLK_LOCAL_MEM_FENCE);
    const int sign_of_order = eliminate(table, keys + seat * ORDER, member, n);
    global T *result = RESULT_OF(matrix);
#if SOLVES
    substitute(table, member, n, k + 1);
    WIDE pivots = 0, growth = 0;
    for (uint i = 0; i < n; i++) {
        pivots += fabs(table[i * PITCH]);
        growth += fabs(table[i * (PITCH - 1) + n + k]);
    }
    const bool is_trusted = pivots * growth <= TRUSTED_THOUSANDTHS / (1000 * EPSILON);
    for (uint e = member; e < (number == matrix ? n * k : 0); e += ORDER)
        result[e] = is_trusted ? table[e / k * (PITCH - 1) + n + e % k] : NAN;
#else
    if (number == matrix && member == 0) {
        WIDE product = sign_of_order;
        int exponent = 0, own;
        for (uint i = 0; i < n; i++, exponent += own)
            product *= frexp(table[i * PITCH], &own);
        product = frexp(product, &own), exponent += own;
        result[0] = isfinite(product) ? ldexp(product, exponent) : product; /* Mesa's makes a number of NaN */
        result[1] = isfinite(product) ? (product > 0) - (product < 0) : NAN;
        result[2] = log(2 * fabs(product)) + (exponent - 1) * log((WIDE)2);
    }
#endif
}
