/* Inspecting CSR arrays that a user gave, and laying them out as diagonals. */

/* What an inspection finds, in the order of format.c. The last is a hash table, whose keys are never zero. */
enum { IS_FLAWED, LONGEST, VALUE_BYTES, DIAGONAL_COUNT, DIAGONAL_TABLE };

/* Work-items that pass the limit together may fill the table, so the search has an end. */
INLINE void note_diagonal(global int *findings, uint size, int limit, int key) {
    global int *table = findings + DIAGONAL_TABLE;
    uint at = mul_hi((uint)key * 2654435761U, size);
    for (uint tries = 0; tries < size && peek(table + at) != key; tries++, at = (at + 1) % size) {
        if (peek(findings + DIAGONAL_COUNT) > limit)
            return;
        const int held = atomic_cmpxchg(table + at, 0, key);
        if (held == 0)
            atomic_inc(findings + DIAGONAL_COUNT);
        if (held == 0 || held == key)
            return;
    }
}

INLINE void inspect_rows(Worker worker, Blocks a, int rows, int columns, long entries, int table_size,
                         int most_diagonals, global int *findings) {
    const int i = worker.row;
    const long first = a.start[i], end = a.start[i + 1];
    bool is_flawed = first < 0 || end < first || end > entries || end - first > columns || (i == 0 && first != 0) ||
                     (i == rows - 1 && end != entries);
    int bytes = 0;
    SHARE(long, k, first, is_flawed ? first : end) {
        const int column = a.column[k];
        is_flawed |= column <= (k > first ? a.column[k - 1] : -1) || column < 0 || column >= columns;
        bytes = max(bytes, bytes_to_hold(a.value[k]));
        if (!is_flawed)
            note_diagonal(findings, table_size, most_diagonals, column - i + rows);
    }
    raise_to(findings + IS_FLAWED, is_flawed);
    raise_to(findings + LONGEST, (int)(end - first));
    raise_to(findings + VALUE_BYTES, bytes);
}

INLINE void pack_diagonals(Worker worker, Blocks a, int rows, Packed out) {
    const Row row = row_of(out, worker.row);
    const long end = a.start[min(worker.row + 1, rows)];
    long k = a.start[min(worker.row, rows)];
    for (int slot = 0; slot < row.slots; slot++) {
        const bool exists = k < end && a.column[k] == column_at(out, row, slot);
        out.values[place_of(row, slot)] = exists ? stored(a.value[k]) : (VALUE)ABSENT;
        k += exists;
    }
}
