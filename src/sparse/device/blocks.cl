/* The matrices that sparse passes take; see blocks.h, and backend/sparse.h for the packed ones. */

#define LARGEST_BLOCK 8

typedef struct Pattern {
    global long *start;
    global int *column;
} Pattern;

typedef struct Blocks {
    global long *start;
    global int *column;
    global double *value;
    int height, width;
} Blocks;

INLINE int row_length(global const long *start, int row) { return (int)(start[row + 1] - start[row]); }

/* The position of a column among `count` rising ones, which include it. */
INLINE int position_of(global const int *columns, int count, int column) {
    int at = 0;
    for (; count > 1; count -= count / 2)
        at += columns[at + count / 2] <= column ? count / 2 : 0;
    return at;
}

#ifndef VALUE
#define VALUE double
#endif
#ifndef COLUMN
#define COLUMN int
#endif

#define DIAGONALS 0
#define SLICES 1
#define SLICE_ROWS 32
#define ABSENT (sizeof(VALUE) == 1 ? -128.0 : -0.0)

/* Diagonals, slices or tiles. */
typedef struct Packed {
    global VALUE *values;
    global long *table;
    global COLUMN *columns;
    global ushort *row_index;
    int kind, parts;
    long pitch;
} Packed;

/* A packed row has `slots` places, `stride` apart, some of which may be padding. */
typedef struct Row {
    long first, stride;
    int slots, base;
} Row;

INLINE Row row_of(Packed a, int i) {
    Row row = {i, a.pitch, a.parts, i};
    if (a.kind == SLICES) {
        global const long *slice = a.table + 2 * (i / SLICE_ROWS);
        row.first = slice[0] + i % SLICE_ROWS;
        row.stride = SLICE_ROWS;
        row.slots = (int)(slice[2] - slice[0]) / SLICE_ROWS;
        row.base = (int)slice[1];
    } else if (a.kind != DIAGONALS) {
        global const long *tile = a.table;
        for (int count = a.parts; count > 1; count -= count / 2)
            tile += tile[3L * (count / 2)] <= i ? 3L * (count / 2) : 0;
        row.first = tile[1] + a.row_index[i];
        row.stride = 1;
        row.slots = (int)((i + 1 < tile[3] ? tile[1] + a.row_index[i + 1] : tile[4]) - row.first);
        row.base = (int)tile[2];
    }
    return row;
}

INLINE long place_of(Row row, int slot) { return row.first + slot * row.stride; }

INLINE bool is_padding(Packed a, Row row, int slot) {
    return as_long((double)a.values[place_of(row, slot)]) == as_long(ABSENT);
}

/* Padding is zero. */
INLINE double value_at(Packed a, Row row, int slot) {
    return is_padding(a, row, slot) ? 0 : (double)a.values[place_of(row, slot)];
}

/* Columns never fall along a row, not even in its padding. */
INLINE int column_at(Packed a, Row row, int slot) {
    if (a.kind == DIAGONALS)
        return row.base + (int)a.table[slot];
    return is_padding(a, row, slot) ? INT_MAX : row.base + (int)a.columns[place_of(row, slot)];
}

/* Never -0.0, which marks padding. */
INLINE VALUE stored(double value) { return (VALUE)value == 0 ? 0 : (VALUE)value; }

/* Of the narrowest type that holds a value exactly. Mesa would find any value equal to its cast to float. */
INLINE int bytes_to_hold(double value) {
    if (fabs(value) <= CHAR_MAX && value == trunc(value))
        return 1;
    const ulong beyond_float = as_ulong(value) & ((1UL << (DBL_MANT_DIG - FLT_MANT_DIG)) - 1);
    return fabs(value) >= FLT_MIN && fabs(value) <= FLT_MAX && !beyond_float ? 4 : 8;
}

/* Whether a row has nothing but its diagonal. */
INLINE bool is_fixed(Packed a, int i) {
    const Row row = row_of(a, i);
    bool has_diagonal = false;
    for (int slot = 0; slot < row.slots; slot++) {
        if (value_at(a, row, slot) != 0 && column_at(a, row, slot) != i)
            return false;
        has_diagonal |= value_at(a, row, slot) != 0;
    }
    return has_diagonal;
}

INLINE void fill(Worker worker, global int *integers, long count, long run, int value) {
    SHARE(long, k, worker.row * run, min((worker.row + 1) * run, count))
        integers[k] = value;
}
