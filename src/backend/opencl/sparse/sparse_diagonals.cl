/* DIA. A work-item takes one row, and has the loads of BATCH diagonals in flight at once. */

INLINE product_t product_at(PROGRAM_PARAMETERS, index_t element) {
    const index_t row = ROW_OF(element), lane = element - ELEMENT(row, 0);
    product_t sum = 0;
#if ONE_BATCH
    const index_t first = 0;
#else
    for (index_t first = 0; first < parts; first += BATCH)
#endif
    {
        VALUE values[BATCH];
        product_t factors[BATCH];
        /* What lies past the last diagonal or outside x is clamped, which spares the loads a branch, and not added. */
        EACH(i, BATCH) {
            const index_t diagonal = min(first + i, parts - 1);
            values[i] = VALUES[diagonal * pitch + row];
            factors[i] = X[ELEMENT(min(row + (index_t)TABLE[diagonal], last_column), lane)];
        }
        EACH(i, BATCH)
            sum = first + i < parts ? add_padded(sum, values[i], factors[i]) : sum;
    }
    return sum;
}
