/* A map in which some inputs run along the rows in memory, and the rest along the columns. A group reads one tile of
 * the former, with neighbouring work-items on neighbouring rows, and turns it in local memory. */

#define STEPS (TILE * TILE / GROUP)
#define BATCH (STEPS < 16 ? STEPS : 16)

kernel GROUPED void transpose(KERNEL_PARAMETERS) {
    UNPACK;
    local Staged tile[TILE][TILE + 1]; /* the padding puts a column's elements in different banks */
    const uint id = get_local_id(0);
    const index_t group = get_group_id(0), strip = DIVIDE(group, column_tiles), outer = DIVIDE(strip, row_tiles);
    const index_t top = (strip - outer * row_tiles) * TILE, left = (group - strip * column_tiles) * TILE;

    /* Past an edge, the last row or column is read again, which spares the loads a branch. */
    for (uint batch = 0; batch < STEPS; batch += BATCH) {
        Staged staged[BATCH];
        EACH(i, BATCH) {
            const uint cell = (batch + i) * GROUP + id;
            staged[i] =
                load_staged(PROGRAM, outer, min(top + cell % TILE, rows - 1), min(left + cell / TILE, columns - 1));
        }
        EACH(i, BATCH) {
            const uint cell = (batch + i) * GROUP + id;
            tile[cell % TILE][cell / TILE] = staged[i];
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

    const Row shared = row_at(PROGRAM, 0, 0);
    const uint last_row = min(rows - top, (index_t)TILE), last_column = min(columns - left, (index_t)TILE);
    for (uint batch = 0; batch < STEPS; batch += DEPTH) {
        Point points[DEPTH];
        EACH(i, DEPTH) {
            const uint cell = (batch + i) * GROUP + id, y = cell / TILE, x = cell % TILE;
            if (y < last_row && x < last_column)
                load1(PROGRAM, outer, top + y, left + x, &points[i]);
        }
        EACH(i, DEPTH) {
            const uint cell = (batch + i) * GROUP + id, y = cell / TILE, x = cell % TILE;
            if (y < last_row && x < last_column) {
                unstage(&points[i], tile[y][x]);
                compute(PROGRAM, &shared, outer, top + y, left + x, &points[i], 0);
                write1(PROGRAM, &shared, outer, top + y, left + x, &points[i]);
            }
        }
    }
}
