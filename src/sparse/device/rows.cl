/* Passes over the rows of a packed matrix. They give what survey.c and csr.c give on the host. */

INLINE void measure_rows(Worker worker, Packed a, global double *diagonals, global double *sizes) {
    const Row row = row_of(a, worker.row);
    double diagonal = 0, size = 0;
    for (int slot = 0; slot < row.slots; slot++) {
        const double value = value_at(a, row, slot);
        diagonal = column_at(a, row, slot) == worker.row ? value : diagonal;
        size += fabs(value);
    }
    diagonals[worker.row] = diagonal;
    sizes[worker.row] = size;
}

INLINE double element_at(Packed a, int i, int j) {
    const Row row = row_of(a, i);
    int slot = 0;
    for (int count = row.slots; count > 1; count -= count / 2)
        slot += column_at(a, row, slot + count / 2) <= j ? count / 2 : 0;
    return row.slots && column_at(a, row, slot) == j ? value_at(a, row, slot) : 0;
}

/* The traits whose first rows a survey finds, in the order of rows.c. */
enum { NOT_FINITE, INEXACT, ASYMMETRIC, FAR_FROM_SYMMETRIC, NONZERO_SUM, ANY_SIGN, FREE_SIGN = ANY_SIGN + 3 };

typedef struct Tolerances {
    double equal, nearly_equal, zero_sum;
} Tolerances;

INLINE void survey_rows(Worker worker, Packed a, int is_square, Tolerances tolerances, global const double *diagonals,
                        global const double *sizes, global int *first_rows, global int *fixed_rows) {
    const int i = worker.row;
    const Row row = row_of(a, i);
    const bool fixed = is_fixed(a, i);
    uint traits = 0;
    double sum = 0;
    for (int slot = 0; slot < row.slots; slot++) {
        if (is_padding(a, row, slot))
            continue;
        const int j = column_at(a, row, slot);
        const double value = value_at(a, row, slot), gap = is_square ? fabs(value - element_at(a, j, i)) : 0;
        traits |= isfinite(value) ? 0 : 1 << NOT_FINITE;
        sum += value;
        if (gap == 0)
            continue;
        const double size = fmax(fabs(value), sqrt(fabs(diagonals[i])) * sqrt(fabs(diagonals[j])));
        traits |= 1 << INEXACT | (gap <= tolerances.equal * size ? 0 : 1 << ASYMMETRIC);
        if (!(gap <= tolerances.nearly_equal * size) && !fixed && !is_fixed(a, j))
            traits |= 1 << FAR_FROM_SYMMETRIC;
    }
    const int signed_as = diagonals[i] > 0 ? 0 : diagonals[i] < 0 ? 1 : 2;
    traits |= fabs(sum) <= tolerances.zero_sum * sizes[i] ? 0 : 1 << NONZERO_SUM;
    if (sizes[i] != 0)
        traits |= (1 << ANY_SIGN | (fixed ? 0 : 1 << FREE_SIGN)) << signed_as;
    for (int trait = 0; traits >> trait; trait++)
        if (traits >> trait & 1)
            lower_to(first_rows + trait, i);
    if (fixed)
        atomic_inc(fixed_rows);
}

/* Ogita, Rump and Oishi's sum: each product and each addition also gives its own rounding error, exactly. */
INLINE void subtract_rows(Worker worker, Packed a, global const double *x, global const double *b, global double *out) {
    const Row row = row_of(a, worker.row);
    double sum = b[worker.row], lost = 0;
    for (int slot = 0; slot < row.slots; slot++) {
        if (is_padding(a, row, slot))
            continue;
        const double value = -value_at(a, row, slot), factor = x[column_at(a, row, slot)];
        const double term = value * factor, next = sum + term, taken = next - sum;
        lost += fma(value, factor, -term) + ((sum - (next - taken)) + (term - taken));
        sum = next;
    }
    out[worker.row] = sum + lost;
}
