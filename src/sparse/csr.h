/* Sparse matrices in host memory, which is where they are assembled, ordered and factored.
 *
 * A function that makes a matrix may leave part of it behind when it fails. Start every tn__csr as {0}, and free it
 * either way. Results do not depend on the number of threads. */
#ifndef TN_SPARSE_CSR_H
#define TN_SPARSE_CSR_H

#include "base/error.h"
#include "base/integer.h"
#include "base/parallel.h"

/* Columns rise within each row, and none comes twice. */
typedef struct tn__csr {
    int64_t rows, columns;
    int64_t *start; /* rows + 1 of them */
    int64_t *column;
    double *value;
} tn__csr;

static inline int64_t tn__csr_entries(const tn__csr *a) { return a->start[a->rows]; }
static inline int64_t tn__csr_length(const tn__csr *a, int64_t row) { return a->start[row + 1] - a->start[row]; }

/* The most entries in any of the rows from `first` up to `end`. */
int64_t tn__csr_longest(const tn__csr *a, int64_t first, int64_t end);

/* The threads that a loop over so many entries repays. */
static inline int tn__threads_for(int64_t entries) { return entries > 50000 ? tn__thread_count() : 1; }

/* Arrays from the allocator, or NULL. Indices start as `fill`, and reals as zero. */
int64_t *tn__indices(int64_t count, int64_t fill);
double *tn__reals(int64_t count);

/* A matrix is made in two steps. Between them, write the length of each row i to start[i + 1], which begins as zero.
 * After them, write the entries. */
tn_status tn__csr_begin(int64_t rows, int64_t columns, tn__csr *a);
tn_status tn__csr_reserve(tn__csr *a);
void tn__csr_free(tn__csr *a);

tn_status tn__csr_copy(const tn__csr *a, tn__csr *out);
tn_status tn__csr_transpose(const tn__csr *a, tn__csr *out);
tn_status tn__csr_multiply(const tn__csr *a, const tn__csr *b, tn__csr *out);

/* out[i, j] = a[order[i], order[j]]. */
tn_status tn__csr_reorder(const tn__csr *a, const int64_t *order, tn__csr *out);

/* The pattern of a square matrix whose rows and columns come in nodes of `block`, with an entry for each pair of nodes
 * that has any, and the sum of their magnitudes. */
tn_status tn__csr_condense(const tn__csr *a, int64_t block, tn__csr *out);

/* The same matrix with explicit zeros wherever `pattern`, whose entries stand for blocks, has one that it lacks. The
 * pattern covers all of a's entries. */
tn_status tn__csr_pad(const tn__csr *a, const tn__csr *pattern, int64_t block, tn__csr *out);

/* The same on the pattern of A^(fill + 1), in whole blocks, for a matrix with a full diagonal. If that is a's own,
 * `out` stays empty. */
tn_status tn__csr_widen(const tn__csr *a, int64_t block, int64_t fill, tn__csr *out);

/* Inverts a small row-major matrix in place, with `pivots` as room for n indices. False if it is singular. */
bool tn__invert_block(double *a, int64_t n, int64_t *pivots);

/* The position of an entry, or -1; and its value, or 0. */
int64_t tn__csr_find(const tn__csr *a, int64_t row, int64_t column);
double tn__csr_at(const tn__csr *a, int64_t row, int64_t column);

/* The row of each entry, or NULL without memory. */
int64_t *tn__csr_entry_rows(const tn__csr *a);

/* Replaces b by b - A x, as if it were added up in twice the precision of a double. */
void tn__csr_residual(const tn__csr *a, const double *x, double *b);

enum { TN__POSITIVE = 1, TN__NEGATIVE = 2 };

/* What a solver must know of a square matrix. */
typedef struct tn__survey {
    double lightest_row, heaviest_row; /* by the sum of their entries' sizes */
    /* The first row with each kind of flaw, or -1. */
    int64_t non_finite_row;
    int64_t asymmetric_row;
    int64_t indefinite_row; /* its diagonal is zero though it has entries, or has another sign than the first */
    bool is_own_transpose;  /* with no tolerance */
    /* A fixed row has nothing but its diagonal, as when it imposes a boundary value. The next two pass over those rows
     * and their columns. */
    int64_t fixed_rows;
    bool is_nearly_symmetric;
    int diagonal_signs;    /* TN__POSITIVE, TN__NEGATIVE or both, as which a zero counts too */
    double dominance;      /* the most that a row's other entries weigh, in units of its diagonal */
    bool rows_sum_to_zero; /* up to rounding, so that the constants are in the null space */
    /* The matrix is the real form of a complex one, so above "symmetric" means Hermitian. */
    bool is_complex;
    int64_t complex_asymmetric_row; /* the first that differs from its column, unconjugated; or -1 */
} tn__survey;

/* By how much mirrored entries may differ, and still be equal or nearly so; and a row's sum from zero. */
typedef struct tn__tolerances {
    double equal, nearly_equal, zero_sum;
} tn__tolerances;

/* For a matrix whose values were rounded to `type`. */
tn__tolerances tn__survey_tolerances(tn_dtype type);
tn__survey tn__csr_survey(const tn__csr *a, tn_dtype type);
tn__survey tn__csr_survey_complex(const tn__csr *real_form, tn_dtype type);
bool tn__csr_is_fixed(const tn__csr *a, int64_t row);

/* The number by which the user knows a row. */
static inline int64_t tn__row_as_given(const tn__survey *s, int64_t row) { return s->is_complex ? row / 2 : row; }

static inline bool tn__is_complex_symmetric(const tn__survey *s) {
    return s->is_complex && s->complex_asymmetric_row < 0;
}

static inline bool tn__has_one_sign(const tn__survey *s) { return s->diagonal_signs != (TN__POSITIVE | TN__NEGATIVE); }

/* Whether CG may suit the matrix, once its fixed rows are solved. */
static inline bool tn__looks_definite(const tn__survey *s) { return s->is_nearly_symmetric && tn__has_one_sign(s); }

/* The size of the nodes that the pattern shows, from 1 to 6. It reads no values. */
int32_t tn__csr_block_size(const tn__csr *a);

/* out[i, j] = a[rows[i], c], where position[c] is j; a column whose position is -1 is left out. Positions rise. */
tn_status tn__csr_extract(const tn__csr *a, const int64_t *rows, int64_t count, const int64_t *position,
                          int64_t columns, tn__csr *out);

/* A matrix of `columns` columns whose row i has a single 1, in column picked[i]. */
tn_status tn__csr_selection(const int64_t *picked, int64_t count, int64_t columns, tn__csr *out);

/* Rows and scales that give a matrix a large diagonal: entry j of row order[j], times its row's and its column's scale,
 * has the size 1, and no other has more. TN_ERR_NUMERIC if no order of the rows fills the diagonal. */
tn_status tn__csr_match(const tn__csr *a, int64_t *order, double *row_scale, double *column_scale);

void tn__sort_indices(int64_t *indices, int64_t count);

typedef struct tn__triplets {
    int64_t rows, columns, count;
    const int64_t *row, *column;
    const double *value;
} tn__triplets;

/* Sorts triplets and adds up duplicates. Unless they are the entries as they come, or `place` is NULL, `*place` becomes
 * an array of the entry that each went into. An index out of range is TN_ERR_INDEX. */
tn_status tn__csr_assemble(const tn__triplets *triplets, tn__csr *out, int64_t **place);

/* Whether columns that a user gave are in range, and rise within each row. */
bool tn__csr_is_sorted(const tn__csr *a);

/* Replaces the entries of `a` by the sums of `count` values, each going to its `place`, as assembly would. */
tn_status tn__csr_refill(tn__csr *a, int64_t count, const int64_t *place, const double *values);

/* These see a square matrix as an undirected graph, and fill an array with an item for each row. */
tn_status tn__csr_reverse_cuthill_mckee(const tn__csr *a, int64_t *order);
tn_status tn__csr_colours(const tn__csr *a, int64_t *colours);

/* The positions of `count` keys, which are not negative, in stable rising order of the keys. */
tn_status tn__order_by_key(const int64_t *keys, int64_t count, int64_t *order);

#endif
