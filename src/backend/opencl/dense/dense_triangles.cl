/* TN__CHOLESKY_PANEL if FACTORS, or else TN__LOWER_SOLVE, for at most WIDTH columns. A work-item keeps a line in
 * registers, and shifts it by one place at each step, so that the loop over the steps need not be unrolled. */

#if FACTORS
/* Each group factors the top square for itself, and its other work-items take some of the rows below. */
kernel GROUPED void dense(DENSE_PARAMETERS) {
    local T columns[2][2 * WIDTH];
    const uint id = get_local_id(0), w = sizes.columns, part = get_group_id(0) % sizes.team;
    const long matrix = get_group_id(0) / sizes.team, i = id < w ? id : id + (long)part * (GROUP - w);
    T row[WIDTH];
    EACH(c, WIDTH)
        row[c] = i < sizes.rows && c < w && c <= i ? ELEMENT(a, matrix, i, c) : 0;
    for (uint c = w + id; c < 2 * WIDTH; c += GROUP)
        columns[0][c] = columns[1][c] = 0;
    for (uint j = 0; j < w; j++) {
        local T *column = columns[j % 2];
        if (id < w)
            column[id] = row[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        const T root = column[j] > 0 ? sqrt(column[j]) : NAN, factor = row[0] / column[j];
        if (i < sizes.rows && (id >= w || part == 0))
            result[result_offset + (matrix * sizes.rows + i) * w + j] = i < j ? 0 : i == j ? root : row[0] / root;
        EACH(c, WIDTH - 1)
            row[c] = mad(-factor, column[j + c + 1], row[c + 1]);
    }
}
#else
/* A work-item takes a column of b. Row j of `columns` is the triangle's column j, from the diagonal down. */
kernel GROUPED void dense(DENSE_PARAMETERS) {
    local T columns[WIDTH][WIDTH + 1];
    const uint id = get_local_id(0), w = sizes.rows;
    const long matrix = get_group_id(0) / sizes.team, side = get_group_id(0) % sizes.team * GROUP + id;
#pragma unroll 8
    for (uint e = id; e < WIDTH * WIDTH; e += GROUP) {
        const uint i = e / WIDTH, j = e % WIDTH;
        columns[j][(i - j) % WIDTH] = j <= i && i < w ? ELEMENT(a, matrix, i, j) : 0;
    }
    T line[WIDTH];
    EACH(i, WIDTH)
        line[i] = i < w && side < sizes.sides ? ELEMENT(b, matrix, i, side) : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint j = 0; j < (side < sizes.sides ? w : 0); j++) {
        const T x = line[0] / columns[j][0];
        result[result_offset + (matrix * w + j) * sizes.sides + side] = x;
        EACH(i, WIDTH - 1)
            line[i] = mad(-x, columns[j][i + 1], line[i + 1]);
    }
}
#endif
