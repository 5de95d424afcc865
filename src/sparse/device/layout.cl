/* Between blocks and packed matrices. A "line" is one scalar row of a matrix of blocks. */

/* The column of a row's first entry from `*slot` on, which it moves there; INT_MAX if there is none. */
INLINE int next_column(Packed a, Row row, int *slot) {
    while (*slot < row.slots && is_padding(a, row, *slot))
        ++*slot;
    return *slot < row.slots ? column_at(a, row, *slot) : INT_MAX;
}

/* Merges the lines of a row of blocks, counted from the `first` line. With `lengths` it only counts the blocks. */
INLINE void unpack_rows(Worker worker, Packed a, int first, Blocks out, global int *lengths) {
    Row rows[LARGEST_BLOCK];
    int slots[LARGEST_BLOCK], columns[LARGEST_BLOCK], lowest = INT_MAX, count = 0;
    for (int r = 0; r < out.height; r++) {
        int slot = 0;
        rows[r] = row_of(a, first + worker.row * out.height + r);
        columns[r] = next_column(a, rows[r], &slot);
        slots[r] = slot;
        lowest = min(lowest, columns[r]);
    }
    for (; lowest != INT_MAX; count++) {
        const int block_column = lowest / out.width;
        const long block = lengths ? 0 : out.start[worker.row] + count;
        if (!lengths)
            out.column[block] = block_column;
        lowest = INT_MAX;
        for (int r = 0; r < out.height; r++) {
            int slot = slots[r], column = columns[r];
            for (int c = 0; c < out.width; c++) {
                const bool exists = column == block_column * out.width + c;
                if (!lengths)
                    out.value[(block * out.height + r) * out.width + c] = exists ? value_at(a, rows[r], slot) : 0;
                slot += exists;
                column = exists ? next_column(a, rows[r], &slot) : column;
            }
            slots[r] = slot;
            columns[r] = column;
            lowest = min(lowest, column);
        }
    }
    if (lengths)
        lengths[worker.row] = count;
}

INLINE int line_length(Blocks a, int line) { return row_length(a.start, line / a.height) * a.width; }

/* The elements before a line, which may be the one past the last. */
INLINE long line_start(Blocks a, int line) {
    const int r = line % a.height;
    return a.start[line / a.height] * a.height * a.width + (r ? r * line_length(a, line) : 0);
}

INLINE void measure_slices(Worker worker, Blocks a, int lines, global int *sizes, global int *longest) {
    int slots = 0;
    for (int i = worker.row * SLICE_ROWS; i < min((worker.row + 1) * SLICE_ROWS, lines); i++)
        slots = max(slots, line_length(a, i));
    sizes[worker.row] = slots * SLICE_ROWS;
    raise_to(longest, slots);
}

/* The lowest column in some lines. `span` rises to how far above it the highest lies. */
INLINE int find_base(Worker worker, Blocks a, int first, int end, local int *words, global int *span) {
    int low = INT_MAX, high = 0;
    SHARE(int, row, first / a.height, (end + a.height - 1) / a.height)
        if (row_length(a.start, row)) {
            low = min(low, a.column[a.start[row]] * a.width);
            high = max(high, (a.column[a.start[row + 1] - 1] + 1) * a.width - 1);
        }
    high = team_max(worker, words, high);
    low = min(-team_max(worker, words + 1, -low), high);
    if (worker.lane == 0)
        raise_to(span, high - low);
    return low;
}

INLINE void list_slices(Worker worker, Blocks a, int lines, global const long *starts, local int *words,
                        global long *table, global int *span) {
    const int first = min(worker.row * SLICE_ROWS, lines);
    const int base = find_base(worker, a, first, min(first + SLICE_ROWS, lines), words, span);
    if (worker.lane == 0) {
        table[2 * worker.row] = starts[worker.row];
        table[2 * worker.row + 1] = base;
    }
}

/* Each run of lines is cut into tiles by itself. With `counts` it only counts them. */
INLINE void cut_tiles(Worker worker, Blocks a, int lines, int run, int tile_entries, global int *counts,
                      global const long *starts, global long *table) {
    const int last = min((worker.row + 1) * run, lines);
    int count = 0;
    for (int first = worker.row * run; first < last; count++) {
        const long entry = line_start(a, first);
        if (!counts)
            table[3 * (starts[worker.row] + count)] = first;
        int choices = min(last - first, tile_entries);
        for (first++; choices > 1; choices -= choices / 2)
            first += line_start(a, first + choices / 2) - entry <= tile_entries ? choices / 2 : 0;
    }
    if (counts)
        counts[worker.row] = count;
    else if (last == lines)
        table[3 * (starts[worker.row] + count)] = lines;
}

INLINE void list_tiles(Worker worker, Blocks a, int lines, local int *words, global long *table,
                       global ushort *row_index, global int *span) {
    global long *tile = table + 3L * worker.row;
    const int first = (int)tile[0], end = first < lines ? (int)tile[3] : lines;
    const int base = find_base(worker, a, first, end, words, span);
    const long entry = line_start(a, first);
    SHARE(int, i, first, end)
        row_index[i] = (ushort)(line_start(a, i) - entry);
    if (worker.lane == 0) {
        tile[1] = entry;
        tile[2] = base;
    }
}

INLINE void pack_lines(Worker worker, Blocks a, int lines, Packed out) {
    const Row row = row_of(out, worker.row);
    const int count = worker.row < lines ? line_length(a, worker.row) : 0, r = worker.row % a.height;
    const long first = count ? a.start[worker.row / a.height] : 0;
    SHARE(int, slot, 0, row.slots) {
        const long block = first + slot / a.width, place = place_of(row, slot);
        const int c = slot % a.width;
        out.columns[place] = slot < count ? (COLUMN)(a.column[block] * a.width + c - row.base) : 0;
        out.values[place] = slot < count ? stored(a.value[(block * a.height + r) * a.width + c]) : (VALUE)ABSENT;
    }
}

#ifdef GIVEN
/* The sum of an entry's triplets, from the lowest value up, as the host forms it. */
INLINE double sum_triplets(Pattern sources, long entry, global const GIVEN *values) {
    global const int *triplets = sources.column + sources.start[entry];
    const int count = (int)(sources.start[entry + 1] - sources.start[entry]);
    double sum = 0, last = 0;
    for (int added = 0; added < count;) {
        double lowest = INFINITY;
        int copies = 0;
        for (int t = 0; t < count; t++) {
            const double value = values[triplets[t]];
            if (isnan(value))
                return value;
            if ((added == 0 || value > last) && value <= lowest) {
                copies = value == lowest ? copies + 1 : 1;
                lowest = value;
            }
        }
        for (added += copies, last = lowest; copies > 0; copies--)
            sum += lowest;
    }
    return sum;
}

/* New values in the layout of `a`. Without `sources`, the triplets are the entries. `bytes` rises to those that
 * hold them all. */
INLINE void refill_rows(Worker worker, Packed a, int rows, global const long *start, Pattern sources,
                        global const GIVEN *values, global GIVEN *out, global int *bytes) {
    const Row row = row_of(a, worker.row);
    long entry = start[min(worker.row, rows)];
    int most = 0;
    for (int slot = 0; slot < row.slots; slot++) {
        if (is_padding(a, row, slot)) {
            out[place_of(row, slot)] = -0.0F;
            continue;
        }
        const GIVEN value = sources.start ? (GIVEN)sum_triplets(sources, entry, values) : values[entry];
        out[place_of(row, slot)] = value == 0 ? 0 : value;
        most = max(most, bytes_to_hold(value));
        entry++;
    }
    raise_to(bytes, most);
}
#endif
