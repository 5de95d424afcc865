#include "problems.h"

#include "runtime/storage.h"
#include <inttypes.h>

enum { MOST_OWNED = 512 };

static tn_sparse *matrices[MOST_OWNED];
static tn_preconditioner *preconditioners[MOST_OWNED];
static size_t matrix_count, preconditioner_count;
tn_solve_report report;

tn_sparse **matrix_place(void) {
    assert_true(matrix_count < MOST_OWNED);
    matrices[matrix_count] = NULL;
    return &matrices[matrix_count++];
}

tn_preconditioner **preconditioner_place(void) {
    assert_true(preconditioner_count < MOST_OWNED);
    preconditioners[preconditioner_count] = NULL;
    return &preconditioners[preconditioner_count++];
}

static int64_t *pass_entries, usual_pass_entries;

void use_passes(bool wanted) {
    tn__backend *backend;
    assert_ok(tn__device_backend(dev, &backend));
    if (!pass_entries)
        usual_pass_entries = backend->preferences.sparse_pass_entries;
    if (!usual_pass_entries)
        skip();
    pass_entries = &backend->preferences.sparse_pass_entries;
    *pass_entries = wanted;
}

int end_sparse_test(void **state) {
    if (pass_entries)
        *pass_entries = usual_pass_entries;
    while (matrix_count > 0)
        tn_sparse_free(matrices[--matrix_count]);
    while (preconditioner_count > 0)
        tn_preconditioner_free(preconditioners[--preconditioner_count]);
    return end_test(state);
}

triplets no_triplets(int64_t rows, int64_t columns, int64_t capacity) {
    size_t bytes = (size_t)capacity * sizeof(int64_t);
    return (triplets){rows, columns, 0, capacity, scratch_memory(bytes), scratch_memory(bytes), scratch_memory(bytes)};
}

void put(triplets *t, int64_t row, int64_t column, double value) {
    assert_true(t->count < t->capacity);
    t->row[t->count] = row;
    t->column[t->count] = column;
    t->value[t->count++] = value;
}

triplets triplets_of(const tn_sparse *a) {
    tn_sparse_info info = info_of(a);
    triplets t = no_triplets(info.rows, info.columns, info.triplets);
    tn_tensor rows, columns, values;
    assert_ok(tn_sparse_to_triplets(a, &rows, &columns, &values));
    t.count = info.triplets;
    assert_ok(tn_read(rows, t.row, (size_t)t.count * sizeof *t.row));
    assert_ok(tn_read(columns, t.column, (size_t)t.count * sizeof *t.column));
    t.value = values_of(values);
    return t;
}

tn_sparse *matrix_from(tn_dtype type, const triplets *t) {
    tn_sparse **a = matrix_place();
    tn_shape list = TN_SHAPE(t->count);
    assert_ok(tn_sparse_from_triplets(TN_SHAPE(t->rows, t->columns), tn_from(dev, TN_I64, list, t->row),
                                      tn_from(dev, TN_I64, list, t->column),
                                      tensor_from(type, list, (size_t)t->count, t->value), a));
    return *a;
}

tn_sparse *small_matrix(int64_t rows, size_t count, const double *elements) {
    triplets t = no_triplets(rows, (int64_t)count / rows, (int64_t)count);
    for (int64_t k = 0; k < t.capacity; k++)
        if (elements[k] != 0)
            put(&t, k / t.columns, k % t.columns, elements[k]);
    return matrix_from(TN_F64, &t);
}

triplets stencil(int rank, int64_t side, double wind) {
    int64_t n = (int64_t)pow((double)side, rank);
    triplets t = no_triplets(n, n, n * (2 * rank + 1));
    for (int64_t i = 0; i < n; i++) {
        put(&t, i, i, 2 * rank);
        for (int64_t stride = 1; stride < n; stride *= side) {
            if (i / stride % side > 0)
                put(&t, i, i - stride, -1 - wind);
            if (i / stride % side < side - 1)
                put(&t, i, i + stride, -1 + wind);
        }
    }
    return t;
}

tn_sparse *poisson(tn_dtype type, int rank, int64_t side) {
    triplets t = stencil(rank, side, 0);
    return matrix_from(type, &t);
}

triplets scattered(int64_t rows, int64_t columns, int64_t each, uint64_t seed) {
    triplets t = no_triplets(rows, columns, rows * each);
    const double *random = values_of(seeded(TN_F64, TN_SHAPE(t.capacity, 3), seed, 0, 1));
    for (; t.count < t.capacity; random += 3)
        put(&t, (int64_t)(random[0] * (double)rows), (int64_t)(random[1] * (double)columns), 2 * random[2] - 1);
    return t;
}

tn_sparse_info info_of(const tn_sparse *a) {
    tn_sparse_info info;
    assert_ok(tn_sparse_describe(a, &info, sizeof info));
    return info;
}

tn_preconditioner_info preconditioner_info_of(const tn_preconditioner *m) {
    tn_preconditioner_info info;
    assert_ok(tn_preconditioner_describe(m, &info, sizeof info));
    return info;
}

static long double *multiply(const triplets *t, const double *x, int64_t width) {
    long double *sums = scratch_memory((size_t)(t->rows * width) * sizeof *sums);
    for (int64_t k = 0; k < t->count; k++)
        for (int64_t j = 0; j < width; j++)
            sums[t->row[k] * width + j] += (long double)t->value[k] * x[t->column[k] * width + j];
    return sums;
}

static int64_t width_of(tn_tensor x) { return tn_shape_of(x).rank == 2 ? tn_size(x, 1) : 1; }

tn_tensor expected_product(const triplets *t, tn_tensor x) {
    size_t count = (size_t)(t->rows * width_of(x));
    const long double *sums = multiply(t, values_of(x), width_of(x));
    double *rounded = scratch_memory(count * sizeof *rounded);
    for (size_t i = 0; i < count; i++)
        rounded[i] = (double)sums[i];
    tn_shape shape = tn_shape_of(x);
    shape.size[0] = t->rows;
    return tensor_from(tn_dtype_of(x), shape, count, rounded);
}

tn_tensor row_sums(const tn_sparse *a) {
    triplets t = triplets_of(a);
    return expected_product(&t, seeded(info_of(a).type, TN_SHAPE(t.columns), 0, 1, 1));
}

double residual_of(const tn_sparse *a, tn_tensor x, tn_tensor b) {
    triplets t = triplets_of(a);
    const double *solution = values_of(x), *load = values_of(b);
    const long double *product = multiply(&t, solution, width_of(x));
    long double gap = 0, size = 0;
    for (int64_t i = 0, count = tn_count(x); i < count; i++)
        assert_true(isfinite(solution[i]));
    for (int64_t i = 0, count = tn_count(b); i < count; i++) {
        gap += (load[i] - product[i]) * (load[i] - product[i]);
        size += (long double)load[i] * load[i];
    }
    return (double)sqrtl(size > 0 ? gap / size : gap);
}

tn_solve_options using(tn_method method, tn_preconditioner_kind precond) {
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = method;
    options.precond = precond;
    report = (tn_solve_report){.size = sizeof report};
    options.report = &report;
    return options;
}

tn_tensor check_solves(const tn_sparse *a, tn_tensor b, tn_solve_options options, const char *file, int line) {
    tn_tensor x = tn_sparse_solve_with(a, b, &options);
    check_shape(x, tn_dtype_of(b), tn_shape_of(b), file, line);
    double usual = tn_dtype_of(b) == TN_F64 ? 1e-8 : 1e-5, rtol = options.rtol < 0 ? usual : options.rtol;
    double residual = residual_of(a, x, b);
    /* Of a block, the report gives the worst column. */
    bool reported = width_of(b) > 1 || fabs(report.residual - residual) <= 0.05 * rtol;
    if (!report.converged || report.outcome != TN_OUTCOME_CONVERGED || !reported || !(residual <= rtol)) {
        print_error("%s with %s: %s after %" PRId64 " iterations, at %g, reported as %g\n",
                    tn_method_name(report.method), tn_preconditioner_kind_name(report.precond),
                    tn_outcome_name(report.outcome), report.iterations, residual, report.residual);
        _fail(file, line);
    }
    return x;
}

tn_preconditioner_options usual_options(void) {
    tn_preconditioner_options options;
    tn_preconditioner_defaults(&options, sizeof options);
    return options;
}

const tn_preconditioner *made(const tn_sparse *a, tn_preconditioner_kind kind, tn_preconditioner_options options) {
    tn_preconditioner **m = preconditioner_place();
    assert_ok(tn_preconditioner_create_with(a, kind, m, &options));
    return *m;
}

tn_tensor load_for(const tn_sparse *a) { return seeded(info_of(a).type, TN_SHAPE(info_of(a).rows), 1, -1, 1); }

int64_t iterations(const tn_sparse *a, tn_method method, const tn_preconditioner *m) {
    tn_solve_options options = using(method, TN_PRECOND_AUTO);
    options.preconditioner = m;
    assert_solves(a, load_for(a), options);
    return report.iterations;
}

triplets neumann_stencil(int64_t side) {
    triplets t = stencil(2, side, 0);
    for (int64_t k = 0, diagonal = 0; k < t.count; k++) {
        diagonal = t.row[k] == t.column[k] ? k : diagonal;
        t.value[diagonal] = (double)(k - diagonal);
    }
    return t;
}

double error_of(tn_tensor x, tn_tensor exact) {
    const double *found = values_of(x), *wanted = values_of(exact);
    double gap = 0, size = 0;
    assert_int_equal(tn_count(x), tn_count(exact));
    for (int64_t i = tn_count(x) - 1; i >= 0; i--) {
        gap = hypot(gap, found[i] - wanted[i]);
        size = hypot(size, wanted[i]);
    }
    return gap / size;
}
