/* Sparse products and triangular solves; see backend/sparse.h. Rows are added up in f64.
 *
 * Each loop is written once, for any types, and is inlined where `specialise` has made the types constants. */
#include "backend/sparse.h"

#include "backend/host/sweep.h"
#include "base/memory.h"
#include <string.h>

#if defined(__GNUC__)
#define INLINED static inline __attribute__((always_inline))
#else
#define INLINED static inline
#endif

enum { BLOCK = 1024, ENTRY_COST = 10, DIAGONAL_COST = 3 };

typedef struct types {
    tn_dtype x, value, column;
} types;

typedef struct sparse_routine {
    tn__host_sweep sweep;
    tn__sparse_parameters parameters;
    types types;
    int operand_count;
    int64_t offset[TN__MAX_DIRECT];
    size_t item_bytes[TN__MAX_DIRECT];
    size_t solution; /* its place in the scratch memory */
} sparse_routine;

/* One launch. In a triangular solve, `x` is the solution as far as it is known. */
typedef struct matrix {
    tn__sparse_parameters parameters;
    types types;
    bool has_avx2;
    void *x;
    const void *right_side, *values, *columns, *row_index, *pieces;
    const int64_t *table;
} matrix;

INLINED double real_at(const void *array, tn_dtype type, int64_t at) {
    if (type == TN_I8)
        return ((const int8_t *)array)[at];
    return type == TN_F32 ? ((const float *)array)[at] : ((const double *)array)[at];
}

INLINED void set_real(void *array, tn_dtype type, int64_t at, double value) {
    if (type == TN_F32)
        ((float *)array)[at] = (float)value;
    else
        ((double *)array)[at] = value;
}

INLINED int64_t index_at(const void *array, tn_dtype type, int64_t at) {
    if (type == TN_U16)
        return ((const uint16_t *)array)[at];
    return type == TN_I32 ? ((const int32_t *)array)[at] : ((const int64_t *)array)[at];
}

/* value * x, or zero if the value is padding. It masks bits, since a branch would keep loops from being vectorised. */
INLINED double padded_term(double value, tn_dtype type, double x) {
    const double absent = type == TN_I8 ? TN__ABSENT_I8 : -0.0;
    uint64_t value_bits, absent_bits, x_bits;
    memcpy(&value_bits, &value, sizeof value);
    memcpy(&absent_bits, &absent, sizeof absent);
    memcpy(&x_bits, &x, sizeof x);
    x_bits &= -(uint64_t)(value_bits != absent_bits);
    memcpy(&x, &x_bits, sizeof x);
    return value * x;
}

/* The element of x, or of the pieces, that an entry multiplies. `lane` is the block's column. */
INLINED double factor(const matrix *m, types t, int64_t entry, int64_t base, int64_t width, int64_t lane) {
    int64_t column = index_at(m->columns, t.column, entry);
    if (column < 0)
        return real_at(m->pieces, t.x, ~column * width + lane);
    return real_at(m->x, t.x, (base + column) * width + lane);
}

INLINED double sum_entries(const matrix *m, types t, int64_t k, int64_t end, int64_t base, int64_t width,
                           int64_t lane) {
    double even = 0, odd = 0;
    for (; k + 1 < end; k += 2) {
        even += real_at(m->values, t.value, k) * factor(m, t, k, base, width, lane);
        odd += real_at(m->values, t.value, k + 1) * factor(m, t, k + 1, base, width, lane);
    }
    if (k < end)
        even += real_at(m->values, t.value, k) * factor(m, t, k, base, width, lane);
    return even + odd;
}

INLINED void diagonal_products(const matrix *m, types t, int64_t first, int64_t end, void *out) {
    const tn__sparse_parameters *p = &m->parameters;
    const void *values = m->values, *x = m->x;
    double sums[BLOCK];
    for (int64_t left = first; left < end; left += BLOCK) {
        int64_t right = tn__min(left + BLOCK, end), width = p->width;
        memset(sums, 0, (size_t)(right - left) * sizeof *sums);
        for (int64_t d = 0; d < p->parts; d++) {
            int64_t shift = m->table[d] * width, start = d * p->pitch;
            int64_t low = tn__max(left, -shift), high = tn__min(right, p->columns * width - shift);
            if (width > 1) {
                for (int64_t e = low; e < high; e++)
                    sums[e - left] +=
                        padded_term(real_at(values, t.value, start + e / width), t.value, real_at(x, t.x, e + shift));
                continue;
            }
#pragma omp simd
            for (int64_t e = low; e < high; e++)
                sums[e - left] += padded_term(real_at(values, t.value, start + e), t.value, real_at(x, t.x, e + shift));
        }
        for (int64_t e = left; e < right; e++)
            set_real(out, t.x, e - first, sums[e - left]);
    }
}

INLINED void slice_products(const matrix *m, types t, int64_t first, int64_t end, void *out) {
    int64_t width = m->parameters.width;
    for (int64_t e = first; e < end; e++) {
        int64_t row = e / width;
        const int64_t *slice = m->table + 2 * (row / TN__SLICE_ROWS);
        double sum = 0;
        for (int64_t k = slice[0] + row % TN__SLICE_ROWS; k < slice[2]; k += TN__SLICE_ROWS)
            sum += padded_term(real_at(m->values, t.value, k), t.value, factor(m, t, k, slice[1], width, e % width));
        set_real(out, t.x, e - first, sum);
    }
}

/* The table's record of the tile that holds a row. */
static const int64_t *find_tile(const matrix *m, int64_t row) {
    int64_t low = 0, high = m->parameters.parts;
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        *(m->table[3 * middle] <= row ? &low : &high) = middle;
    }
    return m->table + 3 * low;
}

/* Where a row of a tile ends, given an entry that is not past that. */
INLINED int64_t row_end(const matrix *m, const int64_t *tile, int64_t row, int64_t k) {
    const uint16_t *row_index = m->row_index;
    if (row + 1 == tile[3])
        return tile[4];
    if (m->parameters.kind == TN__TILES)
        return tile[1] + row_index[row + 1];
    while (k < tile[4] && tile[0] + row_index[k] <= row)
        k++;
    return k;
}

INLINED void tile_products(const matrix *m, types t, int64_t width, int64_t first, int64_t end, void *out) {
    int64_t row = first / width, lane = first % width;
    const int64_t *tile = find_tile(m, row);
    int64_t start = row == tile[0] ? tile[1] : row_end(m, tile, row - 1, tile[1]);
    for (int64_t e = first; e < end; row++, lane = 0) {
        tile += row == tile[3] ? 3 : 0;
        int64_t stop = row_end(m, tile, row, start);
        for (; lane < width && e < end; lane++, e++)
            set_real(out, t.x, e - first, sum_entries(m, t, start, stop, tile[2], width, lane));
        start = stop;
    }
}

INLINED void substitute(const matrix *m, types t, int64_t first, int64_t end) {
    const int64_t *row_index = m->row_index;
    for (int64_t position = first; position < end; position++) {
        int64_t last = row_index[position + 1] - 1, row = index_at(m->columns, t.column, last);
        double rest = real_at(m->right_side, t.x, row) - sum_entries(m, t, row_index[position], last, 0, 1, 0);
        set_real(m->x, t.x, row, rest * real_at(m->values, t.value, last));
    }
}

INLINED void with_column_type(const matrix *m, types t, int64_t first, int64_t end, void *out) {
    if (m->parameters.kind == TN__TRIANGLE)
        substitute(m, t, first, end);
    else if (m->parameters.kind == TN__SLICES)
        slice_products(m, t, first, end, out);
    else if (m->parameters.width == 1)
        tile_products(m, t, 1, first, end, out);
    else
        tile_products(m, t, m->parameters.width, first, end, out);
}

INLINED void with_real_types(const matrix *m, tn_dtype x, tn_dtype value, bool diagonals, int64_t first, int64_t end,
                             void *out) {
    if (diagonals)
        diagonal_products(m, (types){x, value, TN_I64}, first, end, out);
    else if (m->types.column == TN_U16)
        with_column_type(m, (types){x, value, TN_U16}, first, end, out);
    else if (m->types.column == TN_I32)
        with_column_type(m, (types){x, value, TN_I32}, first, end, out);
    else
        with_column_type(m, (types){x, value, TN_I64}, first, end, out);
}

INLINED void specialise(const matrix *m, bool diagonals, int64_t first, int64_t end, void *out) {
    bool single = m->types.x == TN_F32;
    if (single && m->types.value == TN_I8)
        with_real_types(m, TN_F32, TN_I8, diagonals, first, end, out);
    else if (single)
        with_real_types(m, TN_F32, TN_F32, diagonals, first, end, out);
    else if (m->types.value == TN_I8)
        with_real_types(m, TN_F64, TN_I8, diagonals, first, end, out);
    else if (m->types.value == TN_F32)
        with_real_types(m, TN_F64, TN_F32, diagonals, first, end, out);
    else
        with_real_types(m, TN_F64, TN_F64, diagonals, first, end, out);
}

/* Only diagonals gain from wider vectors. */
#if defined(__x86_64__)
__attribute__((target("avx2")))
#endif
static void
compute_wide(const matrix *m, int64_t first, int64_t end, void *out) {
    specialise(m, true, first, end, out);
}

/* Finds elements `first` to `end - 1` of a product, or solves those stored rows of a triangle. */
static void compute(const matrix *shared, int64_t first, int64_t end, void *out) {
    const matrix m = *shared; /* a copy, which no store can change */
    if (m.parameters.kind != TN__DIAGONALS)
        specialise(&m, false, first, end, out);
    else if (m.has_avx2)
        compute_wide(shared, first, end, out);
    else
        specialise(&m, true, first, end, out);
}

static const void *supply(const void *context, const tn__host_tile *tile, void *room) {
    const matrix *m = context;
    size_t size = tn__types[m->types.x].size;
    if (m->parameters.kind == TN__TRIANGLE)
        memcpy(room, (const char *)m->x + (size_t)tile->left * size, (size_t)tile->width * size);
    else
        compute(m, tile->left, tile->left + tile->width, room);
    return room;
}

typedef struct level {
    const matrix *matrix;
    int64_t first;
} level;

static void solve_rows(const void *context, int64_t first, int64_t end,
                       char *workspace) { /* NOLINT(readability-non-const-parameter): the type of all work */
    const level *l = context;
    (void)workspace;
    compute(l->matrix, l->first + first, l->first + end, l->matrix->x);
}

static void solve_stages(const tn__host *host, const matrix *m, const int64_t *stages) {
    const int64_t *row_index = m->row_index;
    for (int64_t s = 0; s < m->parameters.parts; s++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a triangle has stages */
        int64_t first = m->table[stages[s]], end = m->table[stages[s + 1]];
        double cost = ENTRY_COST * (double)(row_index[end] - row_index[first]);
        if (stages[s + 1] - stages[s] == 1)
            tn__host_parallel(host, end - first, cost, solve_rows, &(level){m, first});
        else
            compute(m, first, end, m->x);
    }
}

static void run(const tn__host *host, const tn__host_routine *base, const tn__launch *launch) {
    const sparse_routine *routine = (const sparse_routine *)base;
    const tn__sparse_parameters *p = &routine->parameters;
    void *operands[TN__MAX_DIRECT] = {0};
    for (int i = 0; i < routine->operand_count; i++)
        if (launch->memory[i])
            operands[i] = tn__host_address(launch, i, routine->offset[i], routine->item_bytes[i]);
    matrix m = {.parameters = *p,
                .types = routine->types,
                .has_avx2 = host->loops != &tn__host_portable_loops,
                .x = operands[TN__SPARSE_X],
                .values = operands[TN__SPARSE_VALUES],
                .columns = operands[TN__SPARSE_COLUMNS],
                .row_index = operands[TN__SPARSE_ROW_INDEX],
                .pieces = operands[TN__SPARSE_PIECES],
                .table = operands[TN__SPARSE_TABLE]};
    double cost = (p->kind == TN__DIAGONALS ? DIAGONAL_COST : ENTRY_COST) * (double)p->entries / (double)p->rows;
    if (p->kind == TN__TRIANGLE) {
        m.right_side = m.x;
        m.x = (char *)launch->scratch + routine->solution;
        solve_stages(host, &m, operands[TN__SPARSE_STAGES]);
        cost = 1;
    }
    tn__host_sweep_run(host, &routine->sweep, launch, supply, &m, cost);
}

tn_status tn__host_prepare_sparse(const tn__host *host, const tn__kernel *kernel, tn__host_routine **out) {
    sparse_routine *routine = tn__allocate_zeroed(1, sizeof *routine);
    if (!routine)
        return tn__out_of_memory();
    *out = &routine->sweep.base;
    TN__TRY(tn__host_sweep_plan(host, kernel, &routine->sweep));
    routine->sweep.base.run = run;
    routine->parameters = kernel->parameters.sparse;
    routine->operand_count = kernel->direct_count;
    for (int i = 0; i < kernel->direct_count; i++) {
        routine->offset[i] = kernel->operands[i].layout.offset;
        routine->item_bytes[i] = tn__types[kernel->operands[i].type].size;
    }
    const tn__operand *operands = kernel->operands;
    routine->types = (types){operands[TN__SPARSE_X].type, operands[TN__SPARSE_VALUES].type, TN_I64};
    if (kernel->direct_count > TN__SPARSE_COLUMNS)
        routine->types.column = operands[TN__SPARSE_COLUMNS].type;
    return TN_OK;
}

tn_status tn__host_prepare_substitution(const tn__host *host, const tn__kernel *kernel, tn__host_routine **out) {
    TN__TRY(tn__host_prepare_sparse(host, kernel, out));
    sparse_routine *routine = (sparse_routine *)*out;
    routine->solution = tn__host_claim(&routine->sweep.base.base.scratch_bytes, routine->parameters.rows,
                                       routine->item_bytes[TN__SPARSE_X]);
    return TN_OK;
}
