/* Every method with every preconditioner that suits it, and the options of a solve. */
#include "problems.h"

#include <stdlib.h>
#include <string.h>

static bool needs_symmetry(tn_method method, tn_preconditioner_kind precond) {
    return method == TN_METHOD_CG || method == TN_METHOD_CR || method == TN_METHOD_MINRES || method == TN_METHOD_FCG ||
           method == TN_METHOD_CHEBYSHEV || precond == TN_PRECOND_IC || precond == TN_PRECOND_FSAI;
}

/* A stencil whose rows and columns are scaled unevenly, so that even Jacobi has something to do. */
static const tn_sparse *scaled_stencil(tn_dtype type, double wind, double sign) {
    triplets t = stencil(2, 24, wind);
    const double *scale = values_of(seeded(TN_F64, TN_SHAPE(t.rows), 2, 1, 6));
    for (int64_t k = 0; k < t.count; k++)
        t.value[k] *= sign * (scale[t.row[k]] * scale[t.column[k]]);
    return matrix_from(type, &t);
}

static void check_all_pairs(tn_dtype type, double wind, double sign) {
    if (!thorough())
        skip();
    const tn_sparse *a = scaled_stencil(type, wind, sign);
    for (tn_method method = TN_METHOD_CG; method; method = next_method(method)) {
        int64_t plain = INT64_MAX;
        for (tn_preconditioner_kind precond = TN_PRECOND_NONE; precond <= TN_PRECOND_AMG; precond++) {
            if (wind != 0 && needs_symmetry(method, precond))
                continue;
            assert_solves(a, load_for(a), using(method, precond));
            assert_true(report.method == method && report.precond == precond);
            assert_in_range(report.iterations, 1, plain - 1);
            plain = precond == TN_PRECOND_NONE ? report.iterations : plain;
        }
    }
}

static void all_pairs_on_a_positive_definite_matrix(void **state) {
    (void)state;
    check_all_pairs(TN_F64, 0, 1);
}

static void all_pairs_on_a_negative_definite_matrix(void **state) {
    (void)state;
    check_all_pairs(TN_F64, 0, -1);
}

static void all_pairs_on_an_unsymmetric_matrix(void **state) {
    (void)state;
    check_all_pairs(TN_F64, 0.25, 1);
}

static void all_pairs_in_f32(void **state) {
    (void)state;
    check_all_pairs(TN_F32, 0, 1);
}

static void every_method_without_a_preconditioner(void **state) {
    (void)state;
    const tn_sparse *a = poisson(TN_F64, 2, 8);
    for (tn_method method = TN_METHOD_CG; method; method = next_method(method))
        if (thorough() || method <= TN_METHOD_GMRES)
            assert_solves(a, load_for(a), using(method, TN_PRECOND_NONE));
}

static void cg_takes_two_reductions_an_iteration_and_repeats_its_bits(void **state) {
    (void)state;
    const tn_sparse *a = poisson(TN_F64, 3, 32);
    tn_tensor b = row_sums(a), first = assert_solves(a, b, using(TN_METHOD_CG, TN_PRECOND_NONE));
    assert_true(on_host() ? stats().compile_seconds == 0 : stats().compile_seconds > 0);
    uint64_t each = kernels_for(tn_sum(first, TN_ALL));
    tn_stats before = stats();
    assert_same(assert_solves(a, b, using(TN_METHOD_CG, TN_PRECOND_NONE)), first, 0);
    assert_int_equal(report.iterations, 81);
    assert_in_range(stats().kernels - before.kernels, 81, (2 * 81 + 24) * each);
    assert_int_equal(stats().compiles, before.compiles);
    assert_true(report.compile_seconds == 0);
}

/* A copy of the basis in each step would double the memory. */
static void gmres_grows_its_basis_in_place(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 2, 40);
    tn_tensor b = load_for(a);
    tn_solve_options options = using(TN_METHOD_GMRES, TN_PRECOND_NONE);
    options.restart = 150;
    tn_trim(dev);
    uint64_t before = stats().bytes_in_use, basis = 151 * 1600 * sizeof(double);
    assert_solves(a, b, options);
    assert_in_range(stats().bytes_peak - before, basis, basis * 3 / 2);
}

/* With a history the host looks after every step, so each step builds its own graph. */
static void steps_that_are_queued_ahead_give_the_same_bits(void **state) {
    (void)state;
    const tn_sparse *a = poisson(TN_F64, 2, 24);
    const tn_method methods[] = {TN_METHOD_CG, TN_METHOD_CR, TN_METHOD_BICGSTAB};
    tn_tensor b = load_for(a);
    double history[1];
    for (int i = 0; i < (thorough() ? 9 : 1); i++) {
        tn_solve_options options =
            using(methods[i % 3], (tn_preconditioner_kind[]){TN_PRECOND_NONE, TN_PRECOND_JACOBI, TN_PRECOND_IC}[i / 3]);
        tn_tensor ahead = assert_solves(a, b, options);
        int64_t iterations = report.iterations;
        options.history = history;
        options.history_capacity = 1;
        assert_same(assert_solves(a, b, options), ahead, 0);
        assert_int_equal(report.iterations, iterations);
    }
}

static void mixed_precision_reaches_f64_accuracy(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = scaled_stencil(TN_F64, 0, 1);
    for (tn_method method = TN_METHOD_CG; method; method = next_method(method)) {
        tn_solve_options options = using(method, method % 2 ? TN_PRECOND_AMG : TN_PRECOND_JACOBI);
        options.mixed_precision = true;
        options.rtol = 1e-13;
        assert_solves(a, load_for(a), options);
    }
    /* No f32 holds these. */
    for (int power = -100; power <= 100; power += 200) {
        tn_sparse **extreme = matrix_place();
        assert_ok(tn_sparse_scale(a, tn_num(pow(10, power)), TN_NONE, extreme));
        tn_solve_options options = using(TN_METHOD_CG, TN_PRECOND_JACOBI);
        options.mixed_precision = true;
        assert_solves(*extreme, load_for(a), options);
    }
}

static tn_tensor multiply(tn_tensor v, void *a) { return tn_sparse_matmul(a, v); }

static void any_size_of_right_hand_side_and_of_matrix(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const int powers[] = {-250, -170, 170, 250, -30, 30};
    for (int i = 0; i < 6; i++) {
        const tn_sparse *a = poisson(abs(powers[i]) > 30 ? TN_F64 : TN_F32, 2, 10);
        tn_tensor factor = tn_num(pow(10, powers[i])), b = load_for(a);
        tn_sparse **extreme = matrix_place();
        assert_ok(tn_sparse_scale(a, factor, TN_NONE, extreme));
        tn_operator by_product = {sizeof by_product, multiply, .user = *extreme};
        for (tn_method method = TN_METHOD_CG; method; method = next_method(method)) {
            assert_solves(a, tn_mul(b, factor), using(method, TN_PRECOND_NONE));
            assert_solves(*extreme, b, using(method, TN_PRECOND_JACOBI));
            tn_solve_options options = using(method, TN_PRECOND_NONE);
            assert_solves(*extreme, b, options);
            assert_true(residual_of(*extreme, tn_operator_solve_with(&by_product, b, &options), b) <= 1.1e-5);
        }
    }
}

static void tiny_systems(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets nothing = no_triplets(0, 0, 0);
    for (tn_method method = TN_METHOD_AUTO; method <= TN_METHOD_LSMR; method++)
        for (tn_preconditioner_kind precond = TN_PRECOND_AUTO;
             precond <= (method == TN_METHOD_DIRECT || method == TN_METHOD_LSMR ? TN_PRECOND_AUTO : TN_PRECOND_AMG);
             precond += on_host() ? 1 : 7) {
            assert_near(assert_solves(matrix_of(1, 4), vector_of(TN_F64, 2), using(method, precond)), 1e-8, 0.5);
            assert_near(assert_solves(matrix_of(2, 4, 1, 1, 3), vector_of(TN_F64, 6, 7), using(method, precond)), 1e-7,
                        1, 2);
            assert_solves(matrix_from(TN_F64, &nothing), tn_zeros(dev, TN_F64, TN_SHAPE(0)), using(method, precond));
        }
}

static void a_solved_system_takes_no_iteration(void **state) {
    (void)state;
    const tn_sparse *a = matrix_of(2, 4, 1, 1, 3);
    for (tn_method method = TN_METHOD_AUTO; method <= TN_METHOD_CHEBYSHEV; method++) {
        tn_solve_options options = using(method, TN_PRECOND_AUTO);
        options.guess = vector_of(TN_F64, 1, 2);
        assert_values(assert_solves(a, vector_of(TN_F64, 6, 7), options), 1, 2);
        assert_int_equal(report.iterations, 0);
        assert_values(assert_solves(a, vector_of(TN_F64, 0, 0), options), 0, 0);
        assert_int_equal(report.iterations, 0);
        assert_values(options.guess, 1, 2);
    }
}

static void a_guess_and_an_absolute_tolerance_save_iterations(void **state) {
    (void)state;
    const tn_sparse *a = poisson(TN_F64, 2, 8);
    tn_tensor b = load_for(a);
    tn_solve_options options = using(TN_METHOD_CG, TN_PRECOND_NONE);
    assert_solves(a, b, options);
    int64_t from_zero = report.iterations;
    options.atol = 1e-3;
    tn_tensor rough = tn_sparse_solve_with(a, b, &options);
    double gap = residual_of(a, rough, b);
    assert_true(report.converged && gap > 1e-5 && gap < 1e-3);
    options.atol = 0;
    options.guess = rough;
    assert_solves(a, b, options);
    assert_in_range(report.iterations, 1, from_zero - 1);
}

static void several_right_hand_sides(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = scaled_stencil(TN_F64, 0.25, 1);
    tn_tensor sizes = vector_of(TN_F64, 1e-20, 0, 1e20), b = tn_mul(seeded(TN_F64, TN_SHAPE(576, 3), 1, -1, 1), sizes);
    tn_solve_options options = using(TN_METHOD_AUTO, TN_PRECOND_AUTO);
    tn_tensor x = assert_solves(a, b, options);
    for (int64_t j = 0; j < 3; j++)
        assert_true(residual_of(a, tn_slice_axis(x, j, j + 1, 1), tn_slice_axis(b, j, j + 1, 1)) <= 1e-8);
    options.guess = x;
    assert_same(assert_solves(a, b, options), x, 0);
    assert_int_equal(report.iterations, 0);
}

typedef struct watch {
    int64_t calls, last;
    double residuals[100];
} watch;

static bool monitor(int64_t iteration, double residual, void *user) {
    watch *w = user;
    assert_int_equal(iteration, ++w->calls);
    w->residuals[iteration] = residual;
    return iteration != w->last;
}

static void the_history_and_the_monitor_see_every_iteration(void **state) {
    (void)state;
    const tn_sparse *a = poisson(TN_F64, 2, 8);
    tn_tensor b = load_for(a);
    for (tn_method method = TN_METHOD_CG; method <= (thorough() ? TN_METHOD_CHEBYSHEV : TN_METHOD_CG); method++) {
        double history[100];
        tn_solve_options options = using(method, TN_PRECOND_NONE);
        tn_tensor unwatched = assert_solves(a, b, options);
        options.history = history;
        options.history_capacity = 100;
        assert_same(assert_solves(a, b, options), unwatched, 0);
        assert_int_equal(report.history_count, report.iterations + 1);
        assert_true(history[0] == 1 && fabs(history[report.iterations] - report.residual) < 1e-12);

        watch w = {.last = 5};
        options.history_capacity = 3;
        options.monitor = monitor;
        options.monitor_user = &w;
        options.history = (double[3]){0};
        assert_fails(tn_sparse_solve_with(a, b, &options), TN_ERR_NOT_CONVERGED, "stopped");
        assert_true(report.outcome == TN_OUTCOME_STOPPED && report.iterations == 5 && report.history_count == 3);
        assert_memory_equal(w.residuals + 1, history + 1, 5 * sizeof *history);
    }
}

static void the_restart_and_the_shadows_matter(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = scaled_stencil(TN_F64, 0.1, 1);
    tn_solve_options options = using(TN_METHOD_GMRES, TN_PRECOND_JACOBI);
    options.restart = 1000;
    assert_solves(a, load_for(a), options);
    int64_t fewest = report.iterations, before = INT64_MAX;
    options.restart = 5;
    assert_solves(a, load_for(a), options);
    assert_true(report.iterations > 3 * fewest / 2);
    options.method = TN_METHOD_IDR;
    for (options.shadows = 1; options.shadows <= 32; options.shadows *= 32) {
        assert_solves(a, load_for(a), options);
        assert_in_range(report.iterations, fewest, before - 1);
        before = report.iterations;
    }
}

/* Central differences put the eigenvalues near the imaginary axis, where a polynomial of degree 1 gains nothing. */
static void a_higher_degree_helps_bicgstab_with_convection(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = stencil(2, 24, 20);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_solve_options options = using(TN_METHOD_BICGSTABL, TN_PRECOND_NONE);
    options.degree = 1;
    assert_solves(a, load_for(a), options);
    int64_t products = report.iterations;
    for (options.degree = 2; options.degree <= 8; options.degree *= 2) {
        assert_solves(a, load_for(a), options);
        assert_in_range(report.iterations * options.degree, 1, products / 2);
    }
}

static void minres_takes_the_steps_of_full_gmres_on_an_indefinite_matrix(void **state) {
    (void)state;
    if (!thorough())
        skip();
    triplets t = stencil(2, 12, 0);
    for (int64_t k = 0; k < t.count; k++)
        t.value[k] -= 0.7 * (t.row[k] == t.column[k]);
    const tn_sparse *a = matrix_from(TN_F64, &t);
    tn_solve_options options = using(TN_METHOD_GMRES, TN_PRECOND_NONE);
    options.restart = 200;
    assert_solves(a, load_for(a), options);
    int64_t fewest = report.iterations;
    assert_solves(a, load_for(a), using(TN_METHOD_MINRES, TN_PRECOND_NONE));
    assert_in_range(report.iterations, fewest, fewest + fewest / 8);
}

static void chebyshev_takes_the_steps_that_its_bounds_promise(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = poisson(TN_F64, 1, 50);
    tn_solve_options options = using(TN_METHOD_CHEBYSHEV, TN_PRECOND_NONE);
    double cosine = cos(acos(-1) / 51), steps = acosh(1e8) / acosh(1 / cosine);
    options.eigenvalues[0] = 2 - 2 * cosine;
    options.eigenvalues[1] = 2 + 2 * cosine;
    assert_solves(a, load_for(a), options);
    assert_in_range(report.iterations, (int64_t)(0.9 * steps), (int64_t)steps + 1);
}

/* A few steps of another solve, which make a preconditioner that is not linear. */
static tn_tensor solve_roughly(tn_tensor v, void *a) {
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = TN_METHOD_GMRES;
    options.precond = TN_PRECOND_JACOBI;
    options.rtol = 0.1;
    return tn_sparse_solve_with(a, v, &options);
}

static void the_operator_and_the_preconditioner_may_be_callbacks(void **state) {
    (void)state;
    if (!thorough())
        skip();
    const tn_sparse *a = scaled_stencil(TN_F64, 0, 1);
    tn_operator by_product = {sizeof by_product, multiply, multiply, .user = (void *)a};
    tn_preconditioner **fsai = preconditioner_place(), **rough = preconditioner_place();
    assert_ok(tn_preconditioner_create(a, TN_PRECOND_FSAI, fsai));
    tn_tensor b = load_for(a);
    for (tn_method method = TN_METHOD_AUTO; method <= TN_METHOD_CHEBYSHEV; method++) {
        tn_solve_options options = using(method, TN_PRECOND_AUTO);
        options.preconditioner = *fsai;
        assert_true(residual_of(a, tn_operator_solve_with(&by_product, b, &options), b) <= 1e-8);
        assert_int_equal(report.method, method == TN_METHOD_AUTO ? TN_METHOD_CG : method);
    }
    assert_true(residual_of(a, tn_operator_solve(&by_product, b), b) <= 1e-8);

    tn_solve_options options = using(TN_METHOD_FGMRES, TN_PRECOND_AUTO);
    assert_ok(tn_preconditioner_from_callback(solve_roughly, (void *)a, rough));
    options.preconditioner = *rough;
    assert_solves(a, b, options);
    assert_in_range(report.iterations, 2, 9);
    assert_int_equal(report.precond, TN_PRECOND_CALLBACK);
    options.method = TN_METHOD_FCG;
    assert_solves(a, b, options);
    assert_in_range(report.iterations, 2, 9);
}

static void solves_leave_no_memory_behind(void **state) {
    (void)state;
    const tn_sparse *a = poisson(TN_F64, 2, 8);
    tn_tensor b = load_for(a);
    tn_free(tn_sparse_solve(a, b)); /* the matrix keeps the sizes of its rows from here on */
    uint64_t before = stats().bytes_in_use;
    for (tn_method method = TN_METHOD_CG; method <= (thorough() ? TN_METHOD_CHEBYSHEV : TN_METHOD_CG); method++) {
        tn_solve_options options = using(method, thorough() ? (tn_preconditioner_kind)method : TN_PRECOND_NONE);
        tn_free(tn_sparse_solve_with(a, b, &options));
        assert_true(report.converged);
        assert_int_equal(stats().bytes_in_use, before);
    }
}

TEST_MAIN(SPARSE_TEST(all_pairs_on_a_positive_definite_matrix), SPARSE_TEST(all_pairs_on_a_negative_definite_matrix),
          SPARSE_TEST(all_pairs_on_an_unsymmetric_matrix), SPARSE_TEST(all_pairs_in_f32),
          SPARSE_TEST(every_method_without_a_preconditioner),
          SPARSE_TEST(cg_takes_two_reductions_an_iteration_and_repeats_its_bits),
          SPARSE_TEST(gmres_grows_its_basis_in_place), SPARSE_TEST(steps_that_are_queued_ahead_give_the_same_bits),
          TEST(mixed_precision_reaches_f64_accuracy), SPARSE_TEST(any_size_of_right_hand_side_and_of_matrix),
          SPARSE_TEST(tiny_systems), SPARSE_TEST(a_solved_system_takes_no_iteration),
          SPARSE_TEST(a_guess_and_an_absolute_tolerance_save_iterations), SPARSE_TEST(several_right_hand_sides),
          SPARSE_TEST(the_history_and_the_monitor_see_every_iteration), SPARSE_TEST(the_restart_and_the_shadows_matter),
          SPARSE_TEST(a_higher_degree_helps_bicgstab_with_convection),
          SPARSE_TEST(minres_takes_the_steps_of_full_gmres_on_an_indefinite_matrix),
          SPARSE_TEST(chebyshev_takes_the_steps_that_its_bounds_promise),
          SPARSE_TEST(the_operator_and_the_preconditioner_may_be_callbacks), SPARSE_TEST(solves_leave_no_memory_behind))
