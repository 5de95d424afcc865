/* Sliced ELL. A work-item takes one row, and has the loads of BATCH entries in flight at once. */

INLINE product_t product_at(PROGRAM_PARAMETERS, index_t element) {
    const index_t row = ROW_OF(element), lane = element - ELEMENT(row, 0);
    global const long *slice = TABLE + 2 * (row / SLICE_ROWS);
    const index_t base = (index_t)slice[1], end = (index_t)slice[2];
    product_t sum = 0;
    for (index_t first = (index_t)slice[0] + row % SLICE_ROWS; first < end; first += BATCH * SLICE_ROWS) {
        VALUE values[BATCH];
        COLUMN stored[BATCH];
        product_t factors[BATCH];
        EACH(i, BATCH) {
            const index_t entry = first + i * SLICE_ROWS < end ? first + i * SLICE_ROWS : first;
            stored[i] = COLUMNS[entry];
            values[i] = VALUES[entry];
        }
        EACH(i, BATCH)
            factors[i] = factor(PROGRAM, stored[i], base, lane);
        EACH(i, BATCH)
            sum = first + i * SLICE_ROWS < end ? add_padded(sum, values[i], factors[i]) : sum;
    }
    return sum;
}
