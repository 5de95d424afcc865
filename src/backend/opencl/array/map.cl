/* A map. Each work-item takes DEPTH vectors of WIDTH columns, and loads them all before it uses any. */

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void map(PROGRAM_PARAMETERS) {
    const index_t first = ((index_t)get_group_id(0) * (GROUP * DEPTH) + (index_t)get_local_id(0)) * WIDTH;
    const index_t end = columns / WIDTH * WIDTH;

    if (first < end) {
        /* A vector past the end stands in for the first, which spares the loads a branch. */
        index_t column[DEPTH];
        Point points[DEPTH][WIDTH];
        UNROLL for (int i = 0; i < DEPTH; i++) {
            column[i] = first + i * (GROUP * WIDTH) < end ? first + i * (GROUP * WIDTH) : first;
            JOIN(load, WIDTH)(PROGRAM, 0, 0, column[i], points[i]);
        }
        const Row shared = row_at(PROGRAM, 0, 0);
        UNROLL for (int i = 0; i < DEPTH; i++)
            UNROLL for (int lane = 0; lane < WIDTH; lane++)
                compute(PROGRAM, &shared, 0, 0, column[i] + lane, &points[i][lane], 0);
        UNROLL for (int i = 0; i < DEPTH; i++)
            if (i == 0 || column[i] != first)
                JOIN(write, WIDTH)(PROGRAM, &shared, 0, 0, column[i], points[i]);
    }

#if WIDTH > 1
    /* The columns that fill no vector. A group has at least WIDTH work-items. */
    const index_t odd = end + (index_t)get_local_id(0);
    if (get_group_id(0) == 0 && odd < columns) {
        Point point;
        load1(PROGRAM, 0, 0, odd, &point);
        const Row shared = row_at(PROGRAM, 0, 0);
        compute(PROGRAM, &shared, 0, 0, odd, &point, 0);
        write1(PROGRAM, &shared, 0, 0, odd, &point);
    }
#endif
}
