/* tenon-mpi, run under mpiexec. Each test runs on the first rank alone, then on the first two, and so on up to four;
 * on two only, unless it is thorough. */
#define _POSIX_C_SOURCE 200809L
#include "base/memory.h"
#include "dist/ranks.h"
#include <string.h>

static tn_mpi *group;
static MPI_Comm communicator;
static int rank, ranks, last;

/* A case that no group runs to its end is shown as skipped. */
static int complete_runs;

static bool left_out(bool condition) {
    complete_runs -= condition;
    return condition;
}

static tn_tensor rows_of(tn_tensor t, int64_t start, int64_t stop) { return tn_slice_axis(t, start, stop, 0); }

static tn_tensor reduced(tn_dtype type, double value, tn_mpi_reduction reduction) {
    return tn_mpi_all_reduce(group, vector_of(type, value), reduction);
}

static void reductions_keep_type_and_shape(void) {
    static const double factorials[] = {1, 1, 2, 6, 24};
    for (tn_dtype type = thorough() ? TN_I8 : TN_F32; type <= TN_F64; type++) {
        assert_shape(reduced(type, 1, TN_MPI_SUM), type, TN_SHAPE(1));
        assert_values(reduced(type, rank + 1, TN_MPI_SUM), 0.5 * ranks * (ranks + 1));
        assert_values(reduced(type, rank + 1, TN_MPI_PRODUCT), factorials[ranks]);
        assert_values(reduced(type, ranks - rank, TN_MPI_MIN), 1);
        assert_values(reduced(type, rank + 1, TN_MPI_MAX), ranks);
    }
    for (int odd_one = 0; odd_one < ranks; odd_one++) {
        assert_values(reduced(TN_F32, rank == odd_one ? NAN : 1, TN_MPI_MAX), NAN);
        assert_values(reduced(TN_F64, rank == odd_one ? NAN : 1, TN_MPI_MIN), NAN);
        assert_values(reduced(TN_U64, rank == odd_one ? 0x1p63 : 1, TN_MPI_MAX), 0x1p63);
        assert_values(reduced(TN_BOOL, rank == odd_one, TN_MPI_SUM), 1);
        assert_values(reduced(TN_BOOL, rank != odd_one, TN_MPI_PRODUCT), 0);
    }
    if (left_out(!thorough()))
        return;
    tn_tensor bytes = tn_mul(tn_ones(dev, TN_U8, TN_SHAPE(1000)), tn_int(200));
    assert_values(tn_max(tn_mpi_all_reduce(group, bytes, TN_MPI_SUM), TN_ALL), 200 * ranks % 256);
    tn_tensor view = tn_transpose(counting(TN_F32, TN_SHAPE(2, 3)));
    assert_same(tn_mpi_all_reduce(group, view, TN_MPI_SUM), tn_mul(view, tn_num(ranks)), 0);
}

static void check_movement(tn_tensor whole) {
    int64_t rows = tn_size(whole, 0);
    assert_same(tn_mpi_broadcast(group, rank == last ? whole : TN_NONE, last), whole, 0);
    tn_tensor share = tn_mpi_scatter(group, rank == last ? whole : TN_NONE, last);
    assert_same(share, rows_of(whole, rows * rank / ranks, rows * (rank + 1) / ranks), 0);
    assert_same(tn_mpi_share(group, whole), share, 0);
    assert_same(tn_mpi_all_gather(group, share), whole, 0);
    assert_same(tn_mpi_gather(group, share, last), rank == last ? whole : rows_of(whole, 0, 0), 0);
}

static void rows_move_in_uneven_and_empty_shares(void) {
    check_movement(counting(TN_I16, TN_SHAPE(7, 3)));
    check_movement(counting(TN_F64, TN_SHAPE(2)));
    check_movement(counting(TN_F32, TN_SHAPE(5, 0)));
}

static void tensors_larger_than_the_stage_pass_in_windows(void) {
    if (left_out(ranks != (on_host() ? 3 : 2) || !thorough()))
        return;
    tn_tensor whole = counting(TN_F64, TN_SHAPE(7, 330001));
    check_movement(whole);
    assert_same(tn_mpi_all_reduce(group, whole, TN_MPI_MAX), whole, 0);
}

static void counts_pass_two_to_the_31(void) {
    if (left_out(ranks != 2 || !holds_two_to_the_31(dev))) /* it takes 10 GB */
        return;
    const int64_t count = (INT64_C(1) << 31) + 5;
    tn_tensor own = tn_zeros(dev, TN_U8, TN_SHAPE(count));
    assert_ok(tn_write_box(own, TN_SHAPE(count - 1 - rank), TN_SHAPE(1), &(uint8_t){(uint8_t)(7 + rank)}, 1));
    for (int step = 0; step < 3; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor t = step == 0   ? tn_mpi_all_reduce(group, own, TN_MPI_MAX)
                      : step == 1 ? tn_mpi_all_gather(group, tn_mpi_share(group, own))
                                  : tn_mpi_broadcast(group, own, 0);
        assert_values(rows_of(t, -3, count), 0, step < 2 ? 8 : 0, step == 1 ? 0 : 7);
        assert_ok(tn_scope_end(scope));
    }
}

static void a_fault_on_one_rank_is_an_error_on_all(void) {
    tn_tensor x = counting(TN_F32, TN_SHAPE(3));
    char blamed[32];
    snprintf(blamed, sizeof blamed, "rank %d: tn_load", last);
    tn_tensor missing = rank == last ? tn_load(dev, scratch_path("a.npy")) : x;
    assert_fails(tn_mpi_all_reduce(group, missing, TN_MPI_SUM), TN_ERR_IO, blamed);
    assert_fails(tn_mpi_all_reduce(group, tn_zeros(dev, TN_C64, TN_SHAPE(2)), TN_MPI_SUM), TN_ERR_TYPE, "complex");
    assert_fails(tn_mpi_broadcast(group, missing, 0), TN_ERR_IO, "a.npy");
    assert_status(tn_mpi_agree(group, tn_check(missing)), TN_ERR_IO, blamed);
    assert_fails(tn_mpi_gather(group, x, ranks), TN_ERR_ARGUMENT, "no rank");
    assert_fails(tn_mpi_all_gather(NULL, x), TN_ERR_ARGUMENT, "NULL");
    if (ranks > 1) {
        tn_tensor other = rank == last ? counting(TN_F32, TN_SHAPE(2, 2)) : x;
        assert_fails(tn_mpi_all_reduce(group, other, TN_MPI_SUM), TN_ERR_SHAPE,
                     "has a sum of f32[2,2] in tn_mpi_all_reduce, but rank 0 has a sum of f32[3]");
        assert_fails(tn_mpi_all_gather(group, other), TN_ERR_SHAPE, "f32[*,2]");
        assert_status(tn_mpi_average(group, 1, &other, 1, &other), TN_ERR_SHAPE, "4 elements");
        assert_fails(other, TN_ERR_SHAPE, "4 elements");
        assert_fails(rank ? tn_mpi_scatter(group, x, 0) : tn_mpi_broadcast(group, x, 0), TN_ERR_SHAPE,
                     "tn_mpi_scatter");
    }
    tn_mpi *second;
    assert_status(tn_mpi_open(communicator, rank == last ? "no such device" : "host", &second), TN_ERR_DEVICE,
                  "no such device");
    assert_null(second);
    assert_values(tn_mpi_broadcast(group, x, 0), 0, 1, 2);
}

static void averages_are_weighted(void) {
    double last_only = rank == last ? 4 : NAN;
    tn_tensor means[] = {vector_of(TN_F32, rank + 1, 2), tensor_of(TN_F64, TN_SCALAR, rank + 1), vector_of(TN_F16, 3)};
    assert_ok(tn_mpi_average(group, thorough() ? 3 : 1, means, rank + 1, means));
    assert_near(means[0], 1e-6, (2.0 * ranks + 1) / 3, 2);
    if (thorough()) {
        assert_near(means[1], 1e-15, (2.0 * ranks + 1) / 3);
        assert_shape(means[2], TN_F16, TN_SHAPE(1));
        assert_values(means[2], 3);
    }
    means[0] = vector_of(TN_F32, last_only, last_only);
    assert_ok(tn_mpi_average(group, 1, means, rank == last, means));
    assert_values(means[0], 4, 4);
    assert_status(tn_mpi_average(group, 1, means, 0, means), TN_ERR_ARGUMENT, "zero");
}

static tn_tensor trained_weights(int64_t examples, bool together) {
    tn_tensor x = seeded(TN_F64, TN_SHAPE(examples, 6), 1, -1, 1), y = seeded(TN_I32, TN_SHAPE(examples), 2, 0, 3);
    tn_parameters *parameters;
    tn_optimizer *adam;
    assert_ok(tn_parameters_create(&parameters));
    tn_parameters_add_frozen(parameters, "unused", x);
    tn_tensor first = tn_parameters_add(parameters, "first", seeded(TN_F64, TN_SHAPE(6, 5), 3, -1, 1));
    tn_tensor second = tn_parameters_add(parameters, "second", seeded(TN_F64, TN_SHAPE(5, 3), 4, -1, 1));
    assert_ok(tn_optimizer_create(parameters, TN_ADAM, 0.05, &adam));
    x = together ? tn_mpi_share(group, x) : x;
    y = together ? tn_mpi_share(group, y) : y;
    for (int step = 0; step < 10; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor loss = tn_cross_entropy(tn_matmul(tn_tanh(tn_matmul(x, first)), second), y);
        assert_ok(together ? tn_mpi_minimize(group, adam, parameters, loss, tn_size(x, 0)) : tn_minimize(adam, loss));
        assert_ok(tn_scope_end(scope));
    }
    first = tn_detach(first);
    tn_optimizer_free(adam);
    tn_parameters_free(parameters);
    return first;
}

static void training_matches_one_process_on_the_joined_batch(void) {
    for (int64_t examples = 2; thorough() && examples < 20; examples += 11) {
        tn_tensor weights = trained_weights(examples, true);
        assert_same(weights, trained_weights(examples, false), 1e-12);
        assert_same(weights, tn_mpi_broadcast(group, weights, 0), 0);
    }
}

enum { SIDE = 12, ROWS = SIDE * SIDE, ENTRIES = 5 * ROWS - 4 * SIDE };

/* Shares are uneven. Of three ranks the first has no rows, and of four the third has none and the last one. */
static int64_t cut(int index) {
    static const int64_t cuts[][5] = {{0, ROWS}, {0, 41, ROWS}, {0, 0, 100, ROWS}, {0, 30, ROWS - 1, ROWS - 1, ROWS}};
    return cuts[ranks - 1][index];
}

static tn_tensor own_rows(tn_tensor t) { return rows_of(t, cut(rank), cut(rank + 1)); }

/* Rows of a five-point stencil with a varying diagonal. A `wind` makes it unsymmetric. */
static tn_sparse *stencil(tn_dtype type, int64_t start, int64_t stop, double wind, int64_t row_without_diagonal) {
    double rows[ENTRIES], columns[ENTRIES], values[ENTRIES];
    size_t count = 0;
    for (int64_t row = start; row < stop; row++)
        for (int64_t column = 0; column < ROWS; column++) {
            if (llabs(row / SIDE - column / SIDE) + llabs(row % SIDE - column % SIDE) > 1)
                continue;
            double diagonal = row == row_without_diagonal ? 0 : 4 + (double)(row % 7) / 16;
            rows[count] = (double)(row - start);
            columns[count] = (double)column;
            values[count++] = row == column ? diagonal : row < column ? -1 : wind - 1;
        }
    tn_shape shape = TN_SHAPE((int64_t)count);
    tn_sparse *a;
    assert_ok(tn_sparse_from_triplets(TN_SHAPE(stop - start, ROWS), tensor_from(TN_I64, shape, count, rows),
                                      tensor_from(TN_I64, shape, count, columns),
                                      tensor_from(type, shape, count, values), &a));
    return a;
}

static tn_mpi_sparse *split_stencil(tn_dtype type, double wind, int64_t row_without_diagonal) {
    tn_sparse *rows = stencil(type, cut(rank), cut(rank + 1), wind, row_without_diagonal);
    tn_mpi_sparse *a;
    assert_ok(tn_mpi_sparse_from_rows(group, rows, &a));
    tn_sparse_free(rows);
    return a;
}

static void products_exchange_only_the_halo(void) {
    for (tn_dtype type = thorough() ? TN_F32 : TN_F64; type <= TN_F64; type++) {
        tn_sparse *whole = stencil(type, 0, ROWS, 0.5, -1);
        tn_mpi_sparse *a = split_stencil(type, 0.5, -1);
        tn_tensor x = counting(type, TN_SHAPE(ROWS));
        assert_same(tn_mpi_sparse_matmul(a, own_rows(x)), own_rows(tn_sparse_matmul(whole, x)), 0);
        assert_fails(tn_mpi_sparse_matmul(a, rank == last ? rows_of(x, 0, 5) : own_rows(x)), TN_ERR_SHAPE, "[5]");
        tn_mpi_sparse_info info;
        assert_ok(tn_mpi_sparse_describe(a, &info, sizeof info));
        assert_true(info.first_row == cut(rank) && info.entries == ENTRIES && !info.is_symmetric);
        if (ranks == 2)
            assert_true(info.sent == SIDE && info.received == SIDE && info.messages == 1);
        tn_mpi_sparse_free(a);
        tn_sparse_free(whole);
    }
}

/* Checks the true residual against the whole matrix, and returns the iterations. */
static int64_t iterations_of(tn_mpi_sparse *a, const tn_sparse *whole, tn_method method,
                             tn_preconditioner_kind precond) {
    tn_solve_report report = {.size = sizeof report};
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = method;
    options.precond = precond;
    options.report = &report;
    tn_tensor b = seeded(TN_F64, TN_SHAPE(ROWS), 5, -1, 1);
    tn_tensor x = a ? tn_mpi_all_gather(group, tn_mpi_sparse_solve_with(a, own_rows(b), &options))
                    : tn_sparse_solve_with(whole, b, &options);
    const double *product = values_of(tn_sparse_matmul(whole, x)), *wanted = values_of(b);
    double residual = 0, scale = 0;
    for (int i = 0; i < ROWS; i++) {
        residual = hypot(residual, wanted[i] - product[i]);
        scale = hypot(scale, wanted[i]);
    }
    assert_true(report.converged && residual <= 1e-8 * scale);
    assert_true(fabs(report.residual - residual / scale) < 1e-13);
    return report.iterations;
}

static void every_method_and_preconditioner_solves(void) {
    tn_sparse *whole = stencil(TN_F64, 0, ROWS, 0, -1);
    tn_mpi_sparse *a = split_stencil(TN_F64, 0, -1);
    int64_t alone = iterations_of(NULL, whole, TN_METHOD_CG, TN_PRECOND_JACOBI);
    assert_in_range(iterations_of(a, whole, TN_METHOD_CG, TN_PRECOND_JACOBI), alone - 1, alone + 1);
    assert_in_range(iterations_of(a, whole, TN_METHOD_AUTO, TN_PRECOND_AUTO), alone - 1, alone + 1);
    for (tn_method method = TN_METHOD_CR; thorough() && method <= TN_METHOD_CHEBYSHEV; method++)
        iterations_of(a, whole, method, TN_PRECOND_JACOBI);
    for (tn_preconditioner_kind precond = TN_PRECOND_SGS; thorough() && precond <= TN_PRECOND_AMG; precond++)
        assert_true(iterations_of(a, whole, TN_METHOD_CG, precond) < alone);
    tn_mpi_sparse_free(a);
    tn_sparse_free(whole);
}

/* With `coarse_rows` at 1, two grids span the ranks. */
static tn_tensor by_multigrid(tn_mpi_sparse *a, const tn_sparse *whole, int32_t modes, tn_solve_report *report) {
    tn_tensor b = seeded(TN_F64, TN_SHAPE(ROWS), 5, -1, 1),
              both = tn_stack(TN_TENSORS(tn_ones_like(b), counting(TN_F64, TN_SHAPE(ROWS))), 1);
    tn_preconditioner_options small;
    tn_preconditioner_defaults(&small, sizeof small);
    small.coarse_rows = 1;
    small.near_null_space = modes == 1 ? TN_NONE : a ? own_rows(both) : both;
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.precond = TN_PRECOND_AMG;
    options.precond_options = &small;
    options.report = report;
    return a ? tn_mpi_all_gather(group, tn_mpi_sparse_solve_with(a, own_rows(b), &options))
             : tn_sparse_solve_with(whole, b, &options);
}

static void multigrid_takes_about_the_iterations_of_one_process(void) {
    if (left_out(!thorough()))
        return;
    tn_sparse *whole = stencil(TN_F64, 0, ROWS, 0, -1);
    tn_mpi_sparse *a = split_stencil(TN_F64, 0, -1);
    for (int32_t modes = 1; modes <= 2; modes++) {
        tn_solve_report alone = {.size = sizeof alone}, split = alone;
        assert_same(by_multigrid(a, NULL, modes, &split), by_multigrid(NULL, whole, modes, &alone), 1e-6);
        assert_true(split.precond == TN_PRECOND_AMG && split.iterations <= alone.iterations + 1);
    }
    tn_mpi_sparse_free(a);
    tn_sparse_free(whole);
}

/* The first row imposes x = 1 by a penalty, and so fills the norm of b. */
static void a_penalty_on_one_rank_does_not_hide_the_other_rows(void) {
    tn_sparse *rows = stencil(TN_F64, cut(rank), cut(rank + 1), 0, -1), *penalised;
    tn_tensor row, column, values, ones = own_rows(tn_ones(dev, TN_F64, TN_SHAPE(ROWS)));
    assert_ok(tn_sparse_to_triplets(rows, &row, &column, &values));
    tn_tensor is_corner = tn_equal(tn_add(tn_add(row, tn_int(cut(rank))), column), tn_int(0));
    assert_ok(tn_sparse_from_pattern(rows, tn_where(is_corner, tn_num(1e30), values), &penalised));
    tn_mpi_sparse *a;
    assert_ok(tn_mpi_sparse_from_rows(group, penalised, &a));
    tn_tensor x = tn_mpi_all_gather(group, tn_mpi_sparse_solve(a, tn_mpi_sparse_matmul(a, ones)));
    assert_same(x, tn_ones_like(x), 1e-5);
    tn_mpi_sparse_free(a);
    tn_sparse_free(penalised);
    tn_sparse_free(rows);
}

static void a_zero_pivot_on_one_rank_stops_all(void) {
    tn_sparse *whole = stencil(TN_F64, 0, ROWS, 0.5, ROWS - 1);
    tn_mpi_sparse *a = split_stencil(TN_F64, 0.5, ROWS - 1);
    tn_solve_report report = {.size = sizeof report};
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.precond = TN_PRECOND_JACOBI;
    options.report = &report;
    char row[64];
    snprintf(row, sizeof row, "rank %d: counting from row %d", last, (int)cut(last));
    assert_fails(tn_mpi_sparse_solve_with(a, own_rows(counting(TN_F64, TN_SHAPE(ROWS))), &options), TN_ERR_NUMERIC,
                 row);
    assert_true(!report.converged && strstr(report.message, row));
    if (thorough())
        iterations_of(a, whole, TN_METHOD_AUTO, TN_PRECOND_AUTO);
    tn_mpi_sparse_free(a);
    tn_sparse_free(whole);
}

/* Fails an allocation of rank 1, and of three ranks also one of rank 2, ever later in `work`, until none is reached.
 * All ranks must get one status, and the result must be right if there is one. */
static void fail_ever_later(tn_tensor (*work)(const tn_sparse *, int), const tn_sparse *rows, int stride) {
    int failures = 0;
    for (int calls = 0, was_reached = 1; was_reached; calls += stride + calls / 100) {
        tn_scope scope = tn_scope_begin();
        int allowed = rank == 1 ? calls : rank == 2 && ranks == 3 ? calls + 30 : -1;
        tn__fail_allocation_after(allowed);
        tn_tensor result = work(rows, calls);
        tn_status status = tn_check(result);
        int outcome[] = {(int)status, -(int)status, tn__fail_allocation_after(-1) < 0 && allowed >= 0};
        MPI_Allreduce(MPI_IN_PLACE, outcome, 3, MPI_INT, MPI_MAX, communicator);
        assert_int_equal(outcome[0], -outcome[1]);
        if (status == TN_OK)
            assert_same(result, work(rows, calls), 0);
        else
            assert_int_equal(status, TN_ERR_MEMORY);
        failures += status != TN_OK;
        was_reached = outcome[2];
        tn_scope_end(scope);
    }
    assert_in_range(failures, 20, INT32_MAX);
}

static tn_tensor split_and_solve_with(const tn_sparse *rows, tn_preconditioner_kind precond) {
    tn_preconditioner_options small;
    tn_preconditioner_defaults(&small, sizeof small);
    small.coarse_rows = 1;
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.rtol = 0.5;
    options.precond = precond;
    options.precond_options = &small;
    tn_mpi_sparse *a;
    tn_status status = tn_mpi_sparse_from_rows(group, rows, &a);
    if (status != TN_OK)
        return tn_fail(status, tn_error());
    tn_tensor x = tn_mpi_sparse_solve_with(a, own_rows(tn_arange(dev, TN_F64, 0, ROWS, 1)), &options);
    tn_mpi_sparse_free(a);
    return tn_mpi_all_gather(group, x);
}

static tn_tensor split_and_solve(const tn_sparse *rows, int round) {
    (void)round;
    return split_and_solve_with(rows, TN_PRECOND_AUTO);
}

static tn_tensor split_and_cycle(const tn_sparse *rows, int round) {
    (void)round;
    return split_and_solve_with(rows, TN_PRECOND_AMG);
}

/* A new size in each round needs new plans, and so allocates. */
static tn_tensor average_and_scatter(const tn_sparse *rows, int round) {
    (void)rows;
    tn_tensor x = tn_linspace(dev, TN_F64, 0, rank, 9 + round);
    tn_tensor means[] = {tn_exp(x), tn_cast(x, TN_F32), tn_sum(x, TN_ALL)};
    tn_mpi_average(group, 3, means, rank, means);
    return tn_mpi_scatter(group, tn_add(means[0], tn_mul(means[1], means[2])), 1);
}

static void running_out_of_memory_anywhere_never_hangs(void) {
    if (left_out(!on_host() || ranks < 3))
        return;
    tn_sparse *rows = stencil(TN_F64, cut(rank), cut(rank + 1), 0, -1);
    fail_ever_later(split_and_solve, rows, 1);
    fail_ever_later(split_and_cycle, rows, 61);
    fail_ever_later(average_and_scatter, NULL, 1);
    tn_sparse_free(rows);
}

static void a_small_device_on_one_rank_fails_all(void) {
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    options.memory_bytes = rank == last ? 1 << 20 : 0;
    tn_mpi *small;
    assert_ok(tn_mpi_open_with(communicator, NULL, &small, &options));
    tn_tensor large = tn_zeros(tn_mpi_device(small), TN_F32, TN_SHAPE(1 << 20));
    assert_fails(tn_mpi_all_reduce(small, large, TN_MPI_SUM), TN_ERR_MEMORY, "memory");
    assert_fails(tn_mpi_broadcast(small, large, 0), TN_ERR_MEMORY, "memory");
    assert_values(tn_mpi_broadcast(small, tn_ones(tn_mpi_device(small), TN_F32, TN_SHAPE(2)), 0), 1, 1);
    tn_mpi_close(small);
}

/* The other ranks take no part in making it, so they need not spin while these work. */
static MPI_Comm first_ranks(void) {
    MPI_Group world, first;
    MPI_Comm made;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, ranks, (int[]){0, 1, 2, 3}, &first);
    MPI_Comm_create_group(MPI_COMM_WORLD, first, ranks, &made);
    MPI_Group_free(&first);
    MPI_Group_free(&world);
    return made;
}

static void run_on_each_group(void **state) {
    void (*body)(void) = *(void (**)(void)) * state;
    tn_device *own = dev;
    int world;
    complete_runs = 0;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    MPI_Comm_size(MPI_COMM_WORLD, &world);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (ranks = 1; ranks <= world && ranks <= 4; ranks++) {
        if (rank >= ranks || (ranks != 2 && !thorough()))
            continue;
        last = ranks - 1;
        communicator = first_ranks();
        assert_ok(tn_mpi_open(communicator, NULL, &group));
        dev = tn_mpi_device(group);
        complete_runs++;
        body();
        dev = own;
        tn_mpi_close(group);
        MPI_Comm_free(&communicator);
    }
    if (rank == 0 && complete_runs == 0) {
        unsetenv("CMOCKA_TEST_ABORT"); /* with which a skip aborts too */
        skip();
    }
}

#define ON_EACH_GROUP(body)                                                                                            \
    ((struct CMUnitTest){#body, run_on_each_group, begin_test, end_test, &(void (*)(void)){body}})

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        ON_EACH_GROUP(reductions_keep_type_and_shape),
        ON_EACH_GROUP(rows_move_in_uneven_and_empty_shares),
        ON_EACH_GROUP(tensors_larger_than_the_stage_pass_in_windows),
        ON_EACH_GROUP(a_fault_on_one_rank_is_an_error_on_all),
        ON_EACH_GROUP(averages_are_weighted),
        ON_EACH_GROUP(training_matches_one_process_on_the_joined_batch),
        ON_EACH_GROUP(products_exchange_only_the_halo),
        ON_EACH_GROUP(every_method_and_preconditioner_solves),
        ON_EACH_GROUP(multigrid_takes_about_the_iterations_of_one_process),
        ON_EACH_GROUP(a_penalty_on_one_rank_does_not_hide_the_other_rows),
        ON_EACH_GROUP(a_zero_pivot_on_one_rank_stops_all),
        ON_EACH_GROUP(running_out_of_memory_anywhere_never_hangs),
        ON_EACH_GROUP(a_small_device_on_one_rank_fails_all),
        ON_EACH_GROUP(counts_pass_two_to_the_31),
    };
    return run_tests_on_ranks(tests, TN__COUNT(tests), argc, argv);
}
