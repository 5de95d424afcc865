/* Products and transposes. Integer atomics gather the columns of each row in any order, and sorting them ends that
 * chance. Then a work-item computes each value by itself. */

#define EMPTY (-1)

/* The size of a hash table with room for every column of a row of the product. */
INLINE void size_tables(Worker worker, Pattern a, global const long *b_start, long columns, global int *sizes) {
    long terms = 0;
    for (long k = a.start[worker.row]; k < a.start[worker.row + 1]; k++)
        terms += a.column[k] < 0 ? 0 : row_length(b_start, a.column[k]);
    sizes[worker.row] = (int)(min(terms, columns) * 5 / 4);
}

INLINE void insert(global int *table, uint size, int column) {
    for (uint at = mul_hi((uint)column * 2654435761U, size);; at = at + 1 == size ? 0 : at + 1) {
        int held = peek(table + at);
        if (held == EMPTY)
            held = atomic_cmpxchg(table + at, EMPTY, column);
        if (held == EMPTY || held == column)
            return;
    }
}

INLINE void hash_columns(Worker worker, Pattern a, Pattern b, Pattern tables) {
    global int *table = tables.column + tables.start[worker.row];
    const int size = row_length(tables.start, worker.row);
    SHARE(long, k, a.start[worker.row], a.start[worker.row + 1]) {
        const int inner = a.column[k];
        for (long m = b.start[max(inner, 0)], end = b.start[inner + 1]; m < end; m++)
            if (b.column[m] >= 0)
                insert(table, size, b.column[m]);
    }
}

/* Moves the columns to the front of their table, and counts them. */
INLINE void compact_tables(Worker worker, Pattern tables, global int *lengths) {
    global int *table = tables.column + tables.start[worker.row];
    int count = 0;
    for (int at = 0, size = row_length(tables.start, worker.row); at < size; at++) {
        const int column = table[at];
        if (column != EMPTY)
            table[count++] = column;
    }
    lengths[worker.row] = count;
}

/* A column's place is the number of those below it. */
INLINE void sort_columns(Worker worker, Pattern unsorted, Pattern out) {
    global const int *columns = unsorted.column + unsorted.start[worker.row];
    const int count = row_length(out.start, worker.row);
    SHARE(int, k, 0, count) {
        const int column = columns[k];
        int below = 0;
        for (int m = 0; m < count; m++)
            below += columns[m] < column;
        out.column[out.start[worker.row] + below] = column;
    }
}

INLINE void multiply_blocks(Worker worker, Blocks a, Blocks b, Blocks out) {
    const int area = a.height * b.width;
    const long first = out.start[worker.row], end = a.start[worker.row + 1];
    SHARE(int, element, 0, row_length(out.start, worker.row) * area) {
        const int column = out.column[first + element / area], r = element % area / b.width, c = element % b.width;
        double sum = 0;
        for (long k = a.start[worker.row]; k < end; k++) {
            const long m = a.column[k] < 0 ? -1 : find_block(b, a.column[k], column);
            for (int t = 0; m >= 0 && t < a.width; t++)
                sum += a.value[(k * a.height + r) * a.width + t] * b.value[(m * a.width + t) * b.width + c];
        }
        out.value[first * area + element] = sum;
    }
}

INLINE void count_columns(Worker worker, Pattern a, global int *counts) {
    SHARE(long, k, a.start[worker.row], a.start[worker.row + 1])
        if (a.column[k] >= 0)
            atomic_inc(counts + a.column[k]);
}

INLINE void deal_rows(Worker worker, Pattern a, global int *counts, Pattern out) {
    SHARE(long, k, a.start[worker.row], a.start[worker.row + 1])
        if (a.column[k] >= 0)
            out.column[out.start[a.column[k]] + atomic_inc(counts + a.column[k])] = worker.row;
}

INLINE void transpose_blocks(Worker worker, Blocks a, Blocks out) {
    const int area = a.height * a.width;
    const long first = out.start[worker.row];
    SHARE(int, element, 0, row_length(out.start, worker.row) * area) {
        const long k = find_block(a, out.column[first + element / area], worker.row);
        out.value[first * area + element] =
            a.value[k * area + element % a.height * a.width + element % area / a.height];
    }
}
