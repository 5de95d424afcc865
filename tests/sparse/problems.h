/* Matrices for the tests, and plain loops over their triplets that check what the library computes. */
#ifndef TESTS_SPARSE_PROBLEMS_H
#define TESTS_SPARSE_PROBLEMS_H

#include "support/support.h"

/* A test that is listed this way frees the matrices and preconditioners below when it ends. */
int end_sparse_test(void **state);
#define SPARSE_TEST(function) cmocka_unit_test_setup_teardown(function, begin_test, end_sparse_test)

/* Until the test ends, passes work on matrices of any size, or on none. Skips the test on a device without passes. */
void use_passes(bool wanted);

/* Places for the library to put such a matrix or preconditioner. */
tn_sparse **matrix_place(void);
tn_preconditioner **preconditioner_place(void);

/* Triplets on the host, valid until the test ends. */
typedef struct triplets {
    int64_t rows, columns, count, capacity;
    int64_t *row, *column;
    double *value;
} triplets;

triplets no_triplets(int64_t rows, int64_t columns, int64_t capacity);
void put(triplets *t, int64_t row, int64_t column, double value);
triplets triplets_of(const tn_sparse *a);
tn_sparse *matrix_from(tn_dtype type, const triplets *t);

/* Of the elements that are not zero, given row by row. */
tn_sparse *small_matrix(int64_t rows, size_t count, const double *elements);
#define matrix_of(rows, ...) small_matrix(rows, DOUBLES(__VA_ARGS__))

/* Central differences on a grid of `side`^`rank` points: 2 * `rank` on the diagonal, and -1 -+ `wind` beside it. With
 * no wind this is Poisson's equation. */
triplets stencil(int rank, int64_t side, double wind);
tn_sparse *poisson(tn_dtype type, int rank, int64_t side);

/* `each` entries in a row on average, duplicates among them, at seeded places and in no order. */
triplets scattered(int64_t rows, int64_t columns, int64_t each, uint64_t seed);

/* Poisson's equation on a square with no boundary held: every row adds up to zero. */
triplets neumann_stencil(int64_t side);

/* Seeded numbers from -1 to 1, one for each row. */
tn_tensor load_for(const tn_sparse *a);

/* |x - exact| / |exact|. */
double error_of(tn_tensor x, tn_tensor exact);

tn_preconditioner_options usual_options(void);
const tn_preconditioner *made(const tn_sparse *a, tn_preconditioner_kind kind, tn_preconditioner_options options);

/* Of a solve with `m` for load_for(a), which must converge. */
int64_t iterations(const tn_sparse *a, tn_method method, const tn_preconditioner *m);

tn_sparse_info info_of(const tn_sparse *a);
tn_preconditioner_info preconditioner_info_of(const tn_preconditioner *m);

/* A @ x for a vector or a block, added up on the host in long double, and rounded to x's type. */
tn_tensor expected_product(const triplets *t, tn_tensor x);

/* A times ones. */
tn_tensor row_sums(const tn_sparse *a);

/* |b - A x| / |b|, on the host. Fails the test unless x is finite. */
double residual_of(const tn_sparse *a, tn_tensor x, tn_tensor b);

/* Each method for square systems that iterates, after `method`; TN_METHOD_AUTO after the last. */
static inline tn_method next_method(tn_method method) {
    return method == TN_METHOD_FCG ? TN_METHOD_AUTO : (tn_method)(method + (method == TN_METHOD_CHEBYSHEV ? 2 : 1));
}

/* Options for a pair, which fill in `report`. */
extern tn_solve_report report;
tn_solve_options using(tn_method method, tn_preconditioner_kind precond);

/* Solves, and fails the test unless the true residual meets the tolerance and is the reported one. */
tn_tensor check_solves(const tn_sparse *a, tn_tensor b, tn_solve_options options, const char *file, int line);
#define assert_solves(a, b, options) check_solves(a, b, options, __FILE__, __LINE__)

#endif
