/* Dense solves, Cholesky factors and determinants, and their gradients. */
#include "base/memory.h"
#include "solve/dense/batch.h"
#include "solve/dense/embedding.h"
#include <tenon/tenon.h>

/* u @ v^H. */
static tn_tensor outer(tn_tensor u, tn_tensor v) { return tn_matmul(u, tn__adjoint(v)); }

/* The embedding of a triangle is one only if its diagonal is real, so each equation is turned to make it so. */
static tn_status solve_sides(const tn__batch_job *job, tn_tensor a, tn_tensor b, tn_tensor *x) {
    if (job->routine == tn__dense_substitute && tn__holds_complex(a)) {
        tn_tensor diagonal = tn_expand_dims(tn_diagonal(a, 0, -2, -1), TN_AXES(-1));
        tn_tensor turn = tn_conj(tn_sign(diagonal));
        a = tn_mul(a, turn), b = tn_mul(b, turn);
    }
    return tn__batch_run(job, a, b, x);
}

/* Brings a system's two sides to one type and one batch, with b as a matrix, and solves. */
static tn_tensor solve(const tn__batch_job *job, bool square, tn_tensor a, tn_tensor b, tn_gradient_callback gradient) {
    tn_tensor sides[] = {a, b}, x;
    tn__tensor_info left, right;
    if (!tn__inspect_tensor(a, &left) || !tn__inspect_tensor(b, &right) || !tn__unify(2, sides))
        return TN_NONE;
    bool is_vector = right.shape.rank == 1;
    sides[0] = tn__batch_operand(sides[0], square);
    sides[1] = tn__batch_operand(is_vector ? tn_expand_dims(sides[1], TN_AXES(1)) : sides[1], false);
    if (tn__frame_status() != TN_OK)
        return TN_NONE;
    tn_shape shapes[] = {tn_shape_of(sides[0]), tn_shape_of(sides[1])}, shape;
    shapes[0].size[shapes[0].rank - 1] = shapes[1].size[shapes[1].rank - 1] = 1;
    if (tn_size(sides[0], -2) != tn_size(sides[1], -2) || !tn__shape_broadcast(&shapes[0], &shapes[1], &shape))
        return tn__fail(TN_ERR_SHAPE, "the right-hand side %s does not fit the matrix %s",
                        tn__tensor_label(&right).text, tn__tensor_label(&left).text);
    for (int i = 0; i < 2; i++) {
        shape.size[shape.rank - 1] = tn_size(sides[i], -1);
        sides[i] = tn__broadcast(sides[i], shape);
    }
    solve_sides(job, sides[0], sides[1], &x);
    x = tn_custom_gradient(x, 2, sides, gradient, (void *)job, NULL);
    return is_vector ? tn_squeeze(x, TN_AXES(-1)) : x;
}

static tn_tensor solve_gradient(size_t which, tn_tensor cotangent, tn_tensor x, size_t n, const tn_tensor *inputs,
                                void *user) {
    (void)n;
    const tn__batch_job *job = user;
    tn_tensor a = tn__adjoint(inputs[0]);
    tn_tensor by_b = job->routine == tn__dense_solve
                         ? tn_solve(a, cotangent)
                         : tn_solve_triangular(a, cotangent, job->option ? TN_LOWER : TN_UPPER);
    return which == 1 ? by_b : tn_negative(outer(by_b, x));
}

tn_tensor tn_solve(tn_tensor a, tn_tensor b) {
    static const tn__batch_job job = {tn__dense_solve, .result_count = 1, .results = {{TN__N, TN__K}},
                                      .shortcut = tn__solve_shortcut};
    tn__enter(__func__);
    return tn__leave(solve(&job, true, a, b, solve_gradient));
}

tn_tensor tn_solve_triangular(tn_tensor a, tn_tensor b, tn_triangle triangle) {
    static const tn__batch_job jobs[] = {
        [TN_LOWER] = {tn__dense_substitute, false, .result_count = 1, .results = {{TN__N, TN__K}},
                      .shortcut = tn__substitute_shortcut},
        [TN_UPPER] = {tn__dense_substitute, true, .result_count = 1, .results = {{TN__N, TN__K}},
                      .shortcut = tn__substitute_shortcut},
    };
    tn__enter(__func__);
    if ((unsigned)triangle >= TN__COUNT(jobs))
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "%d is no triangle", (int)triangle));
    a = triangle == TN_UPPER ? tn_triu(a, 0) : tn_tril(a, 0);
    return tn__leave(solve(&jobs[triangle], true, a, b, solve_gradient));
}

/* Golub and Pereyra's derivative of the pseudo-inverse, which holds wherever the rank does not change. */
static tn_tensor least_squares_gradient(size_t which, tn_tensor cotangent, tn_tensor x, size_t n,
                                        const tn_tensor *inputs, void *user) {
    (void)n, (void)user;
    tn_tensor a = inputs[0], by_b = tn_lstsq(tn__adjoint(a), cotangent);
    if (which == 1)
        return by_b;
    tn_tensor residual = tn_sub(inputs[1], tn_matmul(a, x));
    tn_tensor unseen = tn_sub(cotangent, tn_matmul(tn__adjoint(a), by_b));
    tn_tensor gained = tn_add(outer(residual, tn_lstsq(a, by_b)), outer(tn_lstsq(tn__adjoint(a), x), unseen));
    return tn_sub(gained, outer(by_b, x));
}

tn_tensor tn_lstsq(tn_tensor a, tn_tensor b) {
    static const tn__batch_job job = {tn__dense_least_squares,     .need = tn__least_squares_need,
                                      .by_precision = true,        .result_count = 1,
                                      .results = {{TN__N, TN__K}}, .shortcut = tn__least_squares_shortcut};
    tn__enter(__func__);
    return tn__leave(solve(&job, false, a, b, least_squares_gradient));
}

tn_tensor tn_inv(tn_tensor a) {
    tn__enter(__func__);
    a = tn__batch_operand(a, true);
    if (tn__frame_status() != TN_OK)
        return tn__leave(a);
    return tn__leave(tn_solve(a, tn_eye(tn_device_of(a), tn_dtype_of(a), tn_size(a, -1), tn_size(a, -1), 0)));
}

/* l^-H s l^-1, where s is the Hermitian matrix whose lower triangle is half that of l^H @ cotangent. */
static tn_tensor cholesky_gradient(size_t which, tn_tensor cotangent, tn_tensor l, size_t n, const tn_tensor *inputs,
                                   void *user) {
    (void)which, (void)n, (void)inputs, (void)user;
    tn_tensor upper = tn__adjoint(l), s = tn_mul(tn__hermitian(tn_matmul(upper, cotangent)), tn_num(0.5));
    return tn_solve_triangular(upper, tn__adjoint(tn_solve_triangular(upper, s, TN_UPPER)), TN_UPPER);
}

tn_tensor tn_cholesky(tn_tensor a) {
    static const tn__batch_job job = {tn__dense_cholesky, .result_count = 1, .results = {{TN__N, TN__N}},
                                      .shortcut = tn__cholesky_shortcut};
    tn__enter(__func__);
    tn_tensor l;
    a = tn__batch_operand(a, true);
    tn__batch_run(&job, tn__lower_half(a), TN_NONE, &l);
    l = tn__holds_complex(a) ? tn__lower_half(l) : l; /* the embedding's diagonal is real only up to rounding */
    return tn__leave(tn_custom_gradient(l, 1, &a, cholesky_gradient, NULL, NULL));
}

/* The cofactors c are det(a) a^-T, whose derivative along g is (sum(c * g) - c g^T) a^-T. It is its own adjoint. */
static tn_tensor cofactors_gradient(size_t which, tn_tensor cotangent, tn_tensor cofactors, size_t n,
                                    const tn_tensor *inputs, void *user) {
    (void)which, (void)n, (void)user;
    tn_tensor inverse = tn__adjoint(tn_inv(inputs[0]));
    tn_tensor along = tn_sum(tn_mul(cofactors, cotangent), TN_KEEP_AXES(-2, -1));
    return tn_sub(tn_mul(along, inverse), tn_matmul(outer(cofactors, cotangent), inverse));
}

/* weight a^-H, with a weight for each matrix. */
static tn_tensor along_inverse(tn_tensor weight, tn_tensor a) {
    return tn_mul(tn_expand_dims(weight, TN_AXES(-2, -1)), tn__adjoint(tn_inv(a)));
}

static tn_tensor determinant_gradient(size_t which, tn_tensor cotangent, tn_tensor determinant, size_t n,
                                      const tn_tensor *inputs, void *user) {
    (void)which, (void)determinant, (void)n, (void)user;
    static const tn__batch_job job = {tn__dense_cofactors, .result_count = 1, .results = {{TN__N, TN__N}}};
    if (tn__holds_complex(inputs[0]))
        return along_inverse(tn_mul(cotangent, tn_conj(tn_det(inputs[0]))), inputs[0]);
    tn_tensor cofactors;
    tn__batch_run(&job, inputs[0], TN_NONE, &cofactors);
    cofactors = tn_custom_gradient(cofactors, 1, inputs, cofactors_gradient, NULL, NULL);
    return tn_mul(tn_expand_dims(cotangent, TN_AXES(-2, -1)), cofactors);
}

tn_tensor tn_det(tn_tensor a) {
    static const tn__batch_job job = {tn__dense_determinant, .result_count = 1, .of_nothing = 1,
                                      .shortcut = tn__determinant_shortcut, .complex_routine = tn__complex_determinant};
    tn__enter(__func__);
    tn_tensor determinant;
    a = tn__batch_operand(a, true);
    tn__batch_run(&job, a, TN_NONE, &determinant);
    return tn__leave(tn_custom_gradient(determinant, 1, &a, determinant_gradient, NULL, NULL));
}

static tn_tensor logarithm_gradient(size_t which, tn_tensor cotangent, tn_tensor logarithm, size_t n,
                                    const tn_tensor *inputs, void *user) {
    (void)which, (void)logarithm, (void)n, (void)user;
    return along_inverse(cotangent, inputs[0]);
}

/* A complex sign turns as the imaginary part of the determinant's logarithm does. */
static tn_tensor sign_gradient(size_t which, tn_tensor cotangent, tn_tensor sign, size_t n, const tn_tensor *inputs,
                               void *user) {
    (void)which, (void)sign, (void)n, (void)user;
    tn_tensor again;
    tn_slogdet(inputs[0], &again, NULL);
    return along_inverse(tn_complex(tn_num(0), tn_imag(tn_mul(cotangent, tn_conj(again)))), inputs[0]);
}

tn_status tn_slogdet(tn_tensor a, tn_tensor *sign, tn_tensor *logarithm) {
    static const tn__batch_job job = {tn__dense_log_determinant,
                                      .result_count = 2,
                                      .of_nothing = 1,
                                      .shortcut = tn__log_determinant_shortcut,
                                      .complex_routine = tn__complex_log_determinant,
                                      .is_real = {false, true}};
    tn__enter(__func__);
    tn_tensor results[2];
    a = tn__batch_operand(a, true);
    tn_status status = tn__batch_run(&job, a, TN_NONE, results);
    if (tn__holds_complex(a))
        results[0] = tn_custom_gradient(results[0], 1, &a, sign_gradient, NULL, NULL);
    results[1] = tn_custom_gradient(results[1], 1, &a, logarithm_gradient, NULL, NULL);
    return tn__leave_into(status, 2, results, (tn_tensor *const[]){sign, logarithm});
}
