/* Products and transposes. Integer atomics gather the columns of each row in any order, and sorting them ends that
 * chance. Then a work-item computes each value by itself. */

#define EMPTY (-1)
#define MARK_BITS 32

/* A loop over the rows of a block. Its fixed length lets an array that it indexes stay in registers. */
#define EACH_ROW(r, height) _Pragma("unroll") for (int r = 0; r < LARGEST_BLOCK; r++) if (r < (height))

/* Whether the column is new to a hash table, which has room for it. */
INLINE bool insert(local int *table, uint size, int column) {
    for (uint at = mul_hi((uint)column * 2654435761U, size);; at = at + 1 == size ? 0 : at + 1) {
        const int held = atomic_cmpxchg(table + at, EMPTY, column);
        if (held == EMPTY || held == column)
            return held == EMPTY;
    }
}

/* Lists the columns of a row of the product in its `room` places of `found`. If they are too many, `longest` ends above
 * `room`. A work-item stops at its first column too many, so the table never fills. */
INLINE void find_columns(Worker worker, Pattern a, Pattern b, local int *table, int words, int room, global int *found,
                         global int *lengths, global int *longest) {
    const int most = min(room, worker.team * words / 2), size = 2 * most - 1;
    local int *count = table + size;
    SHARE(int, at, 0, size + 1)
        table[at] = at < size ? EMPTY : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int place = 0;
    SHARE(long, k, a.start[worker.row], a.start[worker.row + 1]) {
        const int inner = a.column[k];
        for (long m = b.start[max(inner, 0)], end = b.start[inner + 1]; m < end && place < most; m++) {
            const int column = b.column[m];
            if (column >= 0 && insert(table, size, column) && (place = atomic_inc(count)) < most)
                found[(long)worker.row * room + place] = column;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (worker.lane == 0) {
        lengths[worker.row] = *count;
        raise_to(longest, *count > most ? INT_MAX : *count);
    }
}

/* A column's place is the number of those below it. Each row of `unsorted` has `room` places or, with 0, its own. */
INLINE void sort_columns(Worker worker, global const int *unsorted, long room, Pattern out) {
    global const int *columns = unsorted + (room ? worker.row * room : out.start[worker.row]);
    const int count = row_length(out.start, worker.row);
    SHARE(int, k, 0, count) {
        const int column = columns[k];
        int below = 0;
        for (int m = 0; m < count; m++)
            below += columns[m] < column;
        out.column[out.start[worker.row] + below] = column;
    }
}

/* An entry of A brings a row of B to a row of the product. It has a mark for each run of MARK_BITS entries there: a bit
 * for each that gets a term, and the position in B of the first such term. Counting bits then finds any other. */
INLINE void mark_terms(Worker worker, Pattern a, long entries, Pattern b, Pattern out, global ulong *marks) {
    global const int *columns = out.column + out.start[worker.row];
    const int count = row_length(out.start, worker.row);
    SHARE(long, k, a.start[worker.row], a.start[worker.row + 1]) {
        const int inner = a.column[k];
        uint m = (uint)b.start[max(inner, 0)], end = (uint)b.start[inner + 1];
        for (int first = 0; first < count; first += MARK_BITS) {
            const int run = min(count - first, MARK_BITS), last = columns[first + run - 1];
            const uint position = m;
            uint bits = 0;
            for (; m < end && b.column[m] <= last; m++)
                bits |= (uint)(b.column[m] >= 0) << position_of(columns + first, run, b.column[m]);
            marks[first / MARK_BITS * entries + k] = upsample(position, bits);
        }
    }
}

/* A work-item makes one column of a block. Scalars take no branch, so that the loads of several terms are in flight at
 * once. */
INLINE void multiply_blocks(Worker worker, Blocks a, long entries, global const double *b, global const ulong *marks,
                            Blocks out) {
    const int terms = row_length(a.start, worker.row);
    global const double *left = a.value + a.start[worker.row] * a.height * a.width;
    SHARE(int, column, 0, row_length(out.start, worker.row) * out.width) {
        const int entry = column / out.width, c = column % out.width;
        const uint bit = 1U << entry % MARK_BITS;
        global const ulong *own = marks + entry / MARK_BITS * entries + a.start[worker.row];
        double sums[LARGEST_BLOCK] = {0};
#pragma unroll 4
        for (int k = 0; k < terms; k++) {
            const ulong mark = own[k];
            const bool exists = (uint)mark & bit;
            if (!exists && a.height * a.width > 1)
                continue;
            const long m = exists ? (uint)(mark >> 32) + popcount((uint)mark & (bit - 1)) : 0;
            for (int t = 0; t < a.width; t++) {
                const double right = b[(m * a.width + t) * out.width + c];
                EACH_ROW(r, out.height) {
                    const double term = left[(k * a.height + r) * a.width + t] * right;
                    sums[r] = exists ? sums[r] + term : sums[r];
                }
            }
        }
        EACH_ROW(r, out.height) {
            out.value[((out.start[worker.row] + entry) * out.height + r) * out.width + c] = sums[r];
        }
    }
}

INLINE void count_columns(Worker worker, Pattern a, global int *counts) {
    SHARE(long, k, a.start[worker.row], a.start[worker.row + 1])
        if (a.column[k] >= 0)
            atomic_inc(counts + a.column[k]);
}

/* Counts the `lengths` back down to zero. */
INLINE void deal_rows(Worker worker, Pattern a, global int *lengths, global const long *starts, global int *rows) {
    SHARE(long, k, a.start[worker.row], a.start[worker.row + 1])
        if (a.column[k] >= 0)
            rows[starts[a.column[k] + 1] - atomic_dec(lengths + a.column[k])] = worker.row;
}

INLINE void transpose_blocks(Worker worker, Blocks a, Blocks out) {
    const int area = a.height * a.width;
    const long first = out.start[worker.row];
    SHARE(int, element, 0, row_length(out.start, worker.row) * area) {
        const int row = out.column[first + element / area];
        const long k = a.start[row] + position_of(a.column + a.start[row], row_length(a.start, row), worker.row);
        out.value[first * area + element] =
            a.value[k * area + element % a.height * a.width + element % area / a.height];
    }
}
