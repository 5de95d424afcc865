/* What the sparse kernels share; see backend/sparse.h. The macros VALUE and COLUMN name the stored types, and BLOCK
 * says that x has `width` columns. */

#define X (memory0 + offset0)
#define VALUES (memory1 + offset1)
#define TABLE (memory2 + offset2)
#define COLUMNS (memory3 + offset3)
#define ROW_INDEX (memory4 + offset4)
#define STAGES (memory5 + offset5)
#define PIECE_SUMS (memory5 + offset5)

#if BLOCK
#define ROW_OF(element) DIVIDE(element, width)
#define ELEMENT(row, lane) ((row)*width + (lane))
#else
#define ROW_OF(element) (element)
#define ELEMENT(row, lane) (row)
#endif

/* sum + value * x, unless the value is padding. */
INLINE product_t add_padded(product_t sum, VALUE value, product_t x) {
#if VALUE_BYTES == 1
    const bool absent = value == -128;
#elif VALUE_BYTES == 4
    const bool absent = as_int(value) == INT_MIN;
#else
    const bool absent = as_long(value) == LONG_MIN;
#endif
    return absent ? sum : sum + (product_t)value * x;
}

#ifdef COLUMN
#if !WARP
/* Loads of entries, which are read only once. */
INLINE COLUMN column_once(global const COLUMN *place) { return *place; }
INLINE VALUE value_once(global const VALUE *place) { return *place; }
#endif

/* The element of x, or of the pieces, that a stored column names. */
INLINE product_t factor(PROGRAM_PARAMETERS, COLUMN column, index_t base, index_t lane) {
#if PIECES
    return *(column < 0 ? PIECE_SUMS + ELEMENT((index_t)~column, lane) : X + ELEMENT((index_t)column, lane));
#else
    return X[ELEMENT(base + (index_t)column, lane)];
#endif
}
#endif
