#include "support/workloads.h"

#include "base/memory.h"
#include <dlpack/dlpack.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tn_tensor sample(tn_device *device, tn_shape shape) {
    static const float values[] = {3, -1, 2, 0.5F, 4, -2, 1, 2.5F, -3, 1.5F, 0, 2, -0.5F, 1, 3.5F, -4};
    return tn_from(device, TN_F32, shape, values);
}

static tn_tensor indices(tn_device *device, size_t count, const int32_t *values) {
    return tn_from(device, TN_I32, TN_SHAPE((int64_t)count), values);
}
#define INDICES(device, ...) indices(device, TN_LIST_(int32_t, __VA_ARGS__))

static tn_tensor gathered(size_t n, const tn_tensor *results) {
    tn_tensor flat[16];
    for (size_t i = 0; i < n; i++)
        flat[i] = tn_cast(tn_ravel(results[i]), TN_F32);
    return tn_concat(n, flat, 0);
}

typedef struct path {
    char text[1024];
} path;

static path path_of(const char *stem, const char *ending) {
    path joined;
    snprintf(joined.text, sizeof joined.text, "%s%s", stem, ending);
    return joined;
}

static tn_tensor arrays(tn_device *device, const char *stem) {
    (void)stem;
    tn_tensor x = sample(device, TN_SHAPE(2, 3)), picks = INDICES(device, 2, 0, 2), y = tn_mul(x, tn_num(2));
    char text[100] = "";
    tn_assign_slice(y, 1, (tn_subscript[]){tn_at(1)}, tn_num(7));
    tn_to_text(y, text, sizeof text, NULL);
    return gathered(TN_TENSORS(tn_softmax(y, 1), tn_cumsum(tn_sort(x, 1, TN_DESCENDING), 0),
                               tn_scatter_add(x, picks, tn_take(x, picks, 1), 1), tn_nonzero(x),
                               tn_einsum("ij,kj->ik", TN_TENSORS(x, y)), tn_argmax(x, TN_ALL),
                               tn_normal(device, TN_F32, TN_SHAPE(3), (double)strlen(text), 1, &(tn_rng){1, 0})));
}

static tn_tensor doubled_cotangent(size_t which, tn_tensor cotangent, tn_tensor output, size_t n,
                                   const tn_tensor *inputs, void *user) {
    (void)which, (void)output, (void)n, (void)inputs, (void)user;
    return tn_add(cotangent, cotangent);
}

static tn_tensor gradients(tn_device *device, const char *stem) {
    (void)stem;
    tn_tensor w = sample(device, TN_SHAPE(2, 2)), first, second;
    tn_tensor hidden = tn_custom_gradient(tn_tanh(w), 1, &w, doubled_cotangent, tn__allocate(1, 1), tn__free);
    tn_tensor picked = tn_take(tn_matmul(hidden, tn_transpose(w)), INDICES(device, 1, 1), 0);
    tn_grad(tn_max(tn_slice_axis(picked, 0, 1, 1), TN_ALL), 1, &w, &first);
    tn_grad(tn_sum(tn_mul(first, first), TN_ALL), 1, &w, &second);
    return gathered(TN_TENSORS(first, second));
}

static tn_tensor expressions(tn_device *device, const char *stem) {
    (void)stem;
    tn_tensor x = sample(device, TN_SHAPE(2, 3)), slope;
    tn_formula *formula;
    tn_formula_create("a, b", "a * b + 1", (const char *[]){"b", NULL}, &formula);
    tn_tensor y = tn_formula_apply(formula, TN_TENSORS(x, x));
    tn_formula_free(formula);
    tn_grad(tn_sum(y, TN_ALL), 1, &x, &slope);
    return gathered(
        TN_TENSORS(slope, tn_expr(device, "sum(x[::-1, [0, 2]] ** 2, axis=(0,)) + split(y.T, 3)[1] * [1, 2]", "x, y",
                                  TN_TENSORS(x, y))));
}

static tn_tensor files(tn_device *device, const char *stem) {
    static const char *const endings[] = {".npy", ".npy.gz", ".npz", ".safetensors", ".csv", ".mtx", ".idx", ".bin"};
    tn_tensor x = sample(device, TN_SHAPE(2, 2)), loaded[TN__COUNT(endings)];
    tn_save_options saving;
    tn_load_options loading;
    tn_save_defaults(&saving, sizeof saving);
    tn_load_defaults(&loading, sizeof loading);
    loading.has_type = true;
    loading.type = TN_F32;
    saving.metadata_keys = saving.metadata_values = endings;
    for (size_t i = 0; i < TN__COUNT(endings); i++) {
        tn_format format = tn_format_of(endings[i]);
        saving.metadata_count = format == TN_FORMAT_NPZ || format == TN_FORMAT_SAFETENSORS;
        tn_save_with(x, path_of(stem, endings[i]).text, &saving);
        loaded[i] = tn_load_with(device, path_of(stem, endings[i]).text, &loading);
    }
    return gathered(TN__COUNT(loaded), loaded);
}

/* The batch norm would cancel a filter of one weight, and Adam would then follow the rounding of its gradient. */
static tn_tensor networks(tn_device *device, const char *stem) {
    (void)stem;
    tn_rng rng = {7, 0};
    tn_parameters *parameters;
    tn_optimizer *optimizer;
    tn_batches *batches;
    tn_tensor batch[2];
    tn_parameters_create(&parameters);
    tn_tensor w = tn_parameters_add(parameters, "w", tn_kaiming_uniform(device, TN_F32, TN_SHAPE(2, 2, 1, 1), 1, &rng));
    tn_tensor mean = tn_parameters_add_frozen(parameters, "mean", tn_zeros(device, TN_F32, TN_SHAPE(2)));
    tn_tensor variance = tn_parameters_add_frozen(parameters, "variance", tn_ones(device, TN_F32, TN_SHAPE(2)));
    tn_optimizer_create(parameters, TN_ADAM, 0.1, &optimizer);
    tn_batches_create(TN_TENSORS(sample(device, TN_SHAPE(4, 2, 2, 1)), INDICES(device, 0, 1, 1, 0)), 2, 3, &batches);
    tn_batches_get(batches, 0, 2, batch);
    tn_tensor features = tn_batch_norm(tn_conv2d(batch[0], w, TN_NONE), mean, variance, TN_NONE, TN_NONE, true);
    tn_minimize(optimizer,
                tn_cross_entropy(tn_reshape(tn_max_pool2d(features, TN_SHAPE(2, 1)), TN_SHAPE(2, 2)), batch[1]));
    tn_tensor results = gathered(TN_TENSORS(w, mean, variance));
    tn_batches_free(batches);
    tn_optimizer_free(optimizer);
    tn_parameters_free(parameters);
    return results;
}

static tn_tensor checkpoints(tn_device *device, const char *stem) {
    tn_rng rng = {7, 5};
    tn_parameters *parameters;
    tn_optimizer *optimizer;
    tn_parameters_create(&parameters);
    tn_tensor gradient = sample(device, TN_SHAPE(3)), w = tn_parameters_add(parameters, "w", gradient);
    tn_optimizer_create(parameters, TN_ADAM, 0.1, &optimizer);
    tn_checkpoint_save(parameters, optimizer, &rng, path_of(stem, ".checkpoint").text);
    tn_optimizer_step(optimizer, 1, &gradient);
    rng.counter = 0;
    tn_checkpoint_load(parameters, optimizer, &rng, path_of(stem, ".checkpoint").text);
    tn_optimizer_step(optimizer, 1, &gradient);
    tn_tensor results = tn_add(w, tn_num((double)rng.counter));
    tn_optimizer_free(optimizer);
    tn_parameters_free(parameters);
    return results;
}

/* Of order 4, with 4 on its diagonal and -1 beside it. */
static tn_sparse *tridiagonal(tn_device *device, tn_tensor *values) {
    tn_sparse *a;
    *values = tn_from(device, TN_F32, TN_SHAPE(10), (float[]){4, -1, -1, 4, -1, -1, 4, -1, -1, 4});
    tn_sparse_from_triplets(TN_SHAPE(4, 4), INDICES(device, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3),
                            INDICES(device, 0, 1, 0, 1, 2, 1, 2, 3, 2, 3), *values, &a);
    return a;
}

/* Replaces a matrix by one that was made of it. */
static void move_on(tn_sparse **a, tn_sparse *next) {
    tn_sparse_free(*a);
    *a = next;
}

static tn_tensor sparse_matrices(tn_device *device, const char *stem) {
    tn_tensor values, slope, x = sample(device, TN_SHAPE(4));
    tn_sparse *a = tridiagonal(device, &values), *next;
    tn_sparse_load_options options;
    tn_sparse_load_defaults(&options, sizeof options);
    options.type = TN_F32;
    tn_grad(tn_sum(tn_sparse_matmul(a, x), TN_ALL), 1, &values, &slope);
    tn_sparse_matmul_sparse(a, a, &next), move_on(&a, next);
    tn_sparse_add(a, a, &next), move_on(&a, next);
    tn_sparse_permute(a, tn_sparse_reverse_cuthill_mckee(a), TN_NONE, &next), move_on(&a, next);
    tn_sparse_transpose(a, &next), move_on(&a, next);
    for (int i = 0; i < 2; i++) {
        path file = path_of(stem, i ? ".sparse.npz" : ".sparse.mtx");
        tn_sparse_save(a, file.text);
        tn_sparse_load_with(device, file.text, &next, &options), move_on(&a, next);
    }
    for (tn_sparse_format format = TN_SPARSE_CSR; format <= TN_SPARSE_HYB; format++) {
        tn_sparse_convert(a, format, &next), move_on(&a, next);
        x = tn_sparse_matmul(a, x);
    }
    tn_tensor results = gathered(TN_TENSORS(slope, x, tn_sparse_colors(a), tn_sparse_to_dense(a)));
    tn_sparse_free(a);
    return results;
}

static tn_tensor complex_systems(tn_device *device, const char *stem) {
    tn_tensor values, starts, columns;
    tn_sparse *a = tridiagonal(device, &values), *next;
    tn_sparse_load_options loading;
    tn_sparse_load_defaults(&loading, sizeof loading);
    loading.type = TN_C64;
    tn_sparse_to_csr(a, &starts, &columns, &values);
    tn_sparse_from_csr(TN_SHAPE(4, 4), starts, columns, tn_complex(values, tn_num(1)), &next), move_on(&a, next);
    path file = path_of(stem, ".complex.mtx");
    tn_sparse_save(a, file.text);
    tn_sparse_load_with(device, file.text, &next, &loading), move_on(&a, next);
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.method = TN_METHOD_GMRES;
    options.precond = TN_PRECOND_ILU;
    tn_tensor x = tn_sparse_solve_with(a, tn_sparse_diagonal(a), &options);
    tn_sparse_free(a);
    return tn_abs(x);
}

static tn_tensor solves(tn_device *device, const char *stem) {
    (void)stem;
    tn_tensor values, slope, b = sample(device, TN_SHAPE(4));
    tn_sparse *a = tridiagonal(device, &values);
    tn_tensor x = tn_sparse_solve(a, b);
    tn_grad(tn_sum(x, TN_ALL), 1, &values, &slope);
    tn_sparse_free(a);
    return gathered(TN_TENSORS(x, slope));
}

/* Two iterations of each, which is enough to make every call that they ever make. */
static tn_tensor methods(tn_device *device, const char *stem) {
    (void)stem;
    tn_tensor values, x = sample(device, TN_SHAPE(4));
    tn_sparse *a = tridiagonal(device, &values);
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.precond = TN_PRECOND_NONE;
    options.max_iterations = options.restart = options.shadows = 2;
    options.allow_unconverged = true;
    for (options.method = TN_METHOD_CR; options.method <= TN_METHOD_CHEBYSHEV; options.method++)
        x = tn_sparse_solve_with(a, x, &options);
    tn_sparse_free(a);
    return x;
}

static tn_tensor preconditioners(tn_device *device, const char *stem) {
    (void)stem;
    tn_tensor values, x = sample(device, TN_SHAPE(4));
    tn_sparse *a = tridiagonal(device, &values);
    tn_preconditioner_options options;
    tn_preconditioner_defaults(&options, sizeof options);
    options.coarse_rows = 2;
    for (tn_preconditioner_kind kind = TN_PRECOND_JACOBI; kind <= TN_PRECOND_AMG; kind++) {
        tn_preconditioner *m;
        options.fill = kind == TN_PRECOND_ILU;
        options.multicolor = kind == TN_PRECOND_IC;
        tn_preconditioner_create_with(a, kind, &m, &options);
        x = tn_preconditioner_apply(m, x);
        tn_preconditioner_free(m);
    }
    tn_sparse_free(a);
    return x;
}

static tn_tensor factorisations(tn_device *device, const char *stem) {
    (void)stem;
    tn_tensor a = sample(device, TN_SHAPE(2, 2)), square = tn_matmul(a, tn_transpose(a)), slope, r, values, singular;
    tn_grad(tn_sum(tn_solve(a, square), TN_ALL), 1, &a, &slope);
    tn_qr(a, NULL, &r);
    tn_eigh(square, &values, NULL);
    tn_svd(a, NULL, &singular, NULL);
    return gathered(TN_TENSORS(slope, r, values, singular, tn_cholesky(square), tn_det(a), tn_lstsq(a, square)));
}

/* The user's own kernel triples x, where there can be one. */
static tn_tensor sharing(tn_device *device, const char *stem) {
    (void)stem;
    DLManagedTensor *managed;
    tn_device_info info = {0};
    tn_tensor x = tn_transpose(sample(device, TN_SHAPE(2, 2)));
    tn_write_box(x, TN_SHAPE(0, 1), TN_SHAPE(2, 1), (float[]){8, 9}, 2 * sizeof(float));
    tn_device_describe(device, &info, sizeof info);
    if (info.kind == TN_DEVICE_HOST) {
        tn_assign(x, tn_mul(x, tn_num(3)));
    } else {
        tn_kernel *kernel;
        tn_kernel_build(device, "kernel void k(global float *x, float by) { x[get_global_id(0)] *= by; }", "k",
                        &kernel);
        tn_kernel_run(kernel, TN_SHAPE(4), TN_ARGS(tn_arg_inout(x), tn_arg_float(TN_F32, 3)));
        tn_kernel_free(kernel);
    }
    tn_to_dlpack(x, &managed);
    tn_tensor shared = tn_from_dlpack(device, managed);
    if (managed && tn_check(shared) != TN_OK)
        managed->deleter(managed);
    return tn_ravel(tn_add(shared, x));
}

#define ROW(function)                                                                                                  \
    { #function, function }
const workload workloads[] = {ROW(arrays),          ROW(gradients),
                              ROW(expressions),     ROW(files),
                              ROW(networks),        ROW(checkpoints),
                              ROW(sparse_matrices), ROW(solves),
                              ROW(complex_systems), ROW(methods),
                              ROW(preconditioners), ROW(factorisations),
                              ROW(sharing),         {0}};

outcome outcome_of(const workload *work, tn_device *device, const char *stem) {
    outcome result = {0};
    tn_scope scope = tn_scope_begin();
    tn_tensor values = work->run(device, stem);
    result.count = tn_count(values) > 0 ? (size_t)tn_count(values) : 0;
    tn_read(values, result.values, result.count <= TN__COUNT(result.values) ? result.count * sizeof(float) : 0);
    result.status = tn_scope_end(scope);
    snprintf(result.message, sizeof result.message, "%s", result.status == TN_OK ? "" : tn_error());
    return result;
}

bool same_outcome(const outcome *a, const outcome *b) {
    return a->status == TN_OK && b->status == TN_OK && a->count > 0 && a->count == b->count &&
           memcmp(a->values, b->values, a->count * sizeof(float)) == 0;
}

bool under_stress(void) {
    const char *setting = getenv("TENON_TEST_STRESS");
    return setting && strcmp(setting, "1") == 0;
}
