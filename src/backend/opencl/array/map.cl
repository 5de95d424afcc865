/* A map. Each work-item takes DEPTH vectors of WIDTH columns, and loads them all before it uses any. */

typedef char Room;

INLINE void run_group(PROGRAM_PARAMETERS, index_t group, local Room *room) {
    const index_t first = (group * (GROUP * DEPTH) + (index_t)get_local_id(0)) * WIDTH;
    const index_t end = columns / WIDTH * WIDTH;

    if (first < end) {
        /* A vector past the end stands in for the first, which spares the loads a branch. */
        index_t column[DEPTH];
        Point points[DEPTH][WIDTH];
        EACH(i, DEPTH) {
            column[i] = first + i * (GROUP * WIDTH) < end ? first + i * (GROUP * WIDTH) : first;
            LOAD_VECTOR(PROGRAM, 0, 0, column[i], points[i]);
        }
        const Row shared = row_at(PROGRAM, 0, 0);
        EACH(i, DEPTH)
            EACH(lane, WIDTH)
                compute(PROGRAM, &shared, 0, 0, column[i] + lane, &points[i][lane], 0);
        EACH(i, DEPTH)
            if (i == 0 || column[i] != first)
                WRITE_VECTOR(PROGRAM, &shared, 0, 0, column[i], points[i]);
    }

#if WIDTH > 1
    /* The columns that fill no vector. A group has at least WIDTH work-items. */
    const index_t odd = end + (index_t)get_local_id(0);
    if (group == 0 && odd < columns) {
        Point point;
        load1(PROGRAM, 0, 0, odd, &point);
        const Row shared = row_at(PROGRAM, 0, 0);
        compute(PROGRAM, &shared, 0, 0, odd, &point, 0);
        write1(PROGRAM, &shared, 0, 0, odd, &point);
    }
#endif
}

#ifndef IN_JOINT
kernel GROUPED void map(KERNEL_PARAMETERS) {
    UNPACK;
    run_group(PROGRAM, get_group_id(0), 0);
}
#endif
