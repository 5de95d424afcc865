/* TN__TRIDIAGONALISE, with a launch for each row j. With the last launch's vector v and p = s v, reflecting s on both
 * sides subtracts v w^T + w v^T, where w = p - (v^T p / 2) v. Each group works out the new row j, and so the next v,
 * for itself. It then changes ROWS rows, and multiplies them by that, so the matrix goes through memory once in a
 * launch.
 *
 * STRIDE is 2 if each row leaves out the zeros where row + column is even. A group's rows are STRIDE apart. */

#define ADDERS (GROUP < 16 ? GROUP : 16)

INLINE bool is_kept(int row, int column) { return STRIDE == 1 || (row + column) % 2; }

/* Adds up `count` sums over the group, as far as total_of needs. */
INLINE void add_up(const T *sums, int count, local T *table, local T *shares) {
    const uint id = get_local_id(0);
    EACH_BELOW(r, count, ROWS + 1)
    table[r * GROUP + id] = sums[r];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint e = id; e < count * ADDERS; e += GROUP) {
        T share = 0;
        EACH(k, GROUP / ADDERS)
            share += table[e / ADDERS * GROUP + k * ADDERS + e % ADDERS];
        shares[e] = share;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE T total_of(local const T *shares, int r) {
    T total = 0;
    EACH(k, ADDERS)
        total += shares[r * ADDERS + k];
    return total;
}

typedef struct Step {
    int j, n;
    global const T *s, *v, *p;
    long down, along; /* the strides of s */
    T half_product;
} Step;

/* The elements of v and w at one index. */
typedef struct Pair {
    T v, w;
} Pair;

/* These two load without a branch, which would make each load wait for the one before. */
INLINE Pair pair_at(const Step *step, int index) {
    const int own = min(index, step->n - 1);
    const T given_v = step->v[own / STRIDE], p = step->p[own];
    const T v = step->j > 0 && is_kept(step->j - 1, index) ? given_v : 0;
    const Pair pair = {v, step->j > 0 ? mad(-step->half_product, v, p) : 0};
    return pair;
}

INLINE T element_at(const Step *step, int row, int column) {
    const T element = step->s[min(row, step->n - 1) * step->down + column / STRIDE * step->along];
    return is_kept(row, column) ? element : 0;
}

INLINE T reflected(T element, Pair row, Pair column) { return element - (row.v * column.w + row.w * column.v); }

kernel GROUPED void tridiagonalise(DENSE_PARAMETERS) {
    local T table[(ROWS + 1) * GROUP], shares[(ROWS + 1) * ADDERS], edge[ROWS];
    local Pair own[ROWS];
    const int id = get_local_id(0), j = sizes.step, n = sizes.rows, width = sizes.columns, part = PART;
    const int first_row = j + part % STRIDE + part / STRIDE * STRIDE * ROWS;
    const long matrix = MATRIX;
    global T *work = SCRATCH_OF(matrix), *products = work + (long)n * width;
    global T *vector = RESULT_OF(matrix) + j * sizes.result_columns;
    Step step = {j,
                 n,
                 j ? work : &A_AT(matrix, 0, 0),
                 j ? vector - sizes.result_columns : products + n, /* the first launch discards what it loads */
                 products + (1 - j % 2) * n,
                 j ? width : sizes.a[1],
                 j ? 1 : sizes.a[2],
                 0};

    const int next = min(j + 1, n - 1);
    const T corner = element_at(&step, j, j), beside = j + 1 < n ? element_at(&step, j, next) : 0;
    Pair top = pair_at(&step, j), second = pair_at(&step, next), mine = pair_at(&step, first_row + id % ROWS * STRIDE);

    T sums[ROWS + 1] = {0};
#if STRIDE == 1
#pragma unroll 4
    for (int c = j + id; c < (j ? n : 0); c += GROUP)
        sums[0] = mad(step.v[c], step.p[c], sums[0]);
    add_up(sums, 1, table, shares);
    step.half_product = total_of(shares, 0) / 2, sums[0] = 0;
    top.w = mad(-step.half_product, top.v, top.w), second.w = mad(-step.half_product, second.v, second.w);
    mine.w = mad(-step.half_product, mine.v, mine.w);
#endif
    if (id < ROWS)
        own[id] = mine;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int c = j + 1 + !is_kept(first_row, j + 1) + id * STRIDE; c < n; c += GROUP * STRIDE) {
        const Pair across = pair_at(&step, c);
        const T in_top = reflected(element_at(&step, j, c), top, across), x = c == j + 1 ? 0 : in_top;
        T elements[ROWS];
        EACH(r, ROWS)
            elements[r] = reflected(element_at(&step, first_row + r * STRIDE, c), own[r], across);
        EACH(r, ROWS) {
            const int i = first_row + r * STRIDE;
            if (i > j && i < n)
                work[(long)i * width + c / STRIDE] = elements[r];
            if (c == j + 1)
                edge[r] = elements[r];
            sums[r] = mad(elements[r], x, sums[r]);
        }
        sums[ROWS] = mad(x, x, sums[ROWS]);
    }
    add_up(sums, ROWS + 1, table, shares);

    /* The next v is shared among the groups that have the columns of row j. */
    const int sharers = sizes.team / STRIDE * GROUP, share = part / STRIDE * GROUP + id;
    if (id >= ROWS && (part % STRIDE || share >= width))
        return;
    const Reflector h = reflector_for(j + 1 < n ? reflected(beside, top, second) : 0, total_of(shares, ROWS));
    if (id < ROWS && first_row + id * STRIDE < n)
        products[j % 2 * n + first_row + id * STRIDE] =
            h.scale == 0 ? 0 : mad(h.head, edge[id], h.scale * total_of(shares, id));
    for (int k = part % STRIDE ? -1 : width - 1 - share; k >= 0; k -= sharers) {
        const int c = k * STRIDE + !is_kept(j, 0);
        vector[k] = c <= j       ? 0
                    : c == j + 1 ? h.head
                                 : h.scale * reflected(element_at(&step, j, c), top, pair_at(&step, c));
    }
    if (part == 0 && id < BAND_COLUMNS)
        vector[width + id] = id == 0 ? reflected(corner, top, top) : id == 1 ? h.image : 0;
}
