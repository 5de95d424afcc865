#include "open/known_answers.h"

#include "base/memory.h"
#include "runtime/call.h"
#include <math.h>
#include <tenon/tenon.h>

/* An expression of the matrices x and w, or the product of x, stored in a sparse `format`, and w. They hold small whole
 * numbers in f32, so that sums are exact in any order. The sizes leave partial tiles, and fill several work-groups. */
static const struct problem {
    const char *name, *text;
    int x[2], w[2];
    double tolerance; /* relative, and absolute below 1 */
    tn_sparse_format format;
} problems[] = {
    {"element-wise", "where(x > w, x * w + 1, x[:, ::-1] - w)", {5, 403}, {5, 403}, 0, 0},
    {"functions", "exp(x / 4) + log(abs(w) + 1) + sin(x) * tanh(w) + sqrt(abs(x))", {1, 1003}, {1, 1003}, 1e-5, 0},
    {"integers", "astype(x, int64) * 10000000019 // 7 % 1001 ^ astype(w, int8)", {1, 1003}, {1, 1003}, 0, 0},
    {"f16 and bf16", "astype(astype(x * 771 + w, float16), bfloat16)", {1, 1003}, {1, 1003}, 0, 0},
    {"f64",
     "sum(astype(x, float64) + astype(astype(w, float64) * 1073741827, float32), axis=1)",
     {3, 1001},
     {3, 1001},
     0,
     0},
    {"transpose", "x.T * 16 + w", {150, 270}, {270, 150}, 0, 0},
    {"sums of rows", "sum(x * w, axis=1)", {3, 1001}, {3, 1001}, 0, 0},
    {"sums of columns", "sum(x, axis=0) + w", {300, 100}, {1, 100}, 0, 0},
    {"long sum", "sum(x) + w", {1, 100003}, {1, 1}, 0, 0},
    {"argmax", "argmax(x * 16 + w, axis=1)", {7, 1001}, {7, 1001}, 0, 0},
    {"softmax", "log_softmax(-x, axis=1) + w", {9, 300}, {1, 300}, 1e-5, 0},
    {"cumulative sum", "cumsum(x, axis=1)", {2, 20011}, {1, 1}, 0, 0},
    {"sort", "argsort(x, axis=1)", {2, 5003}, {1, 1}, 0, 0},
    {"long sort", "argsort(x * 16 + w, axis=1)", {1, 80021}, {1, 80021}, 0, 0},
    {"top-k", "topk(x * 16 + w, 300)[1]", {2, 20011}, {2, 20011}, 0, 0},
    {"nonzero and search", "searchsorted(flatnonzero(x > 2), arange(1001) * 19)", {1, 20011}, {1, 1}, 0, 0},
    {"scatter of long rows", "scatter_add(x, 1, astype(w + 7, int64) * 5, w[::-1])", {2, 80}, {2, 9001}, 0, 0},
    {"gather and scatter",
     "scatter_add(x, 1, astype(w + 7, int64) * 5, take(w, arange(700) // 2, 1))",
     {2, 80},
     {2, 700},
     0,
     0},
    {"matmul", "relu(x @ w)", {150, 70}, {70, 130}, 0, 0},
    {"deep matmul", "x @ w.T", {12, 3000}, {20, 3000}, 0, 0},
    {"matrix times vector", "x @ w", {150, 300}, {300, 1}, 0, 0},
    {"quantised weights", "linear(x, quantize(w, 'Q4_0'))", {2, 320}, {70, 320}, 1e-4, 0},
    {"attention",
     "concat(grad(sum(square(scaled_dot_product_attention(x / 8, w, w[:, ::-1] / 8))), (x, w)), 0)",
     {70, 20},
     {1030, 20},
     1e-3,
     0},
    {"convolution",
     "conv2d(reshape(x, (2, 8, 13, 11)), reshape(w, (12, 8, 3, 3)), padding=1)",
     {16, 143},
     {96, 9},
     0,
     0},
    {"depthwise convolution",
     "conv2d(reshape(x, (2, 8, 13, 11)), reshape(w, (8, 1, 3, 3)), groups=8)",
     {16, 143},
     {8, 9},
     0,
     0},
    {"one filter", "conv2d(reshape(x, (2, 1, 13, 11)), reshape(w, (1, 1, 5, 5)))", {2, 143}, {5, 5}, 0, 0},
    {"FFT", "irfft(rfft(x) * 1j, 600) + w", {5, 600}, {1, 1}, 1e-4, 0},
    {"small solves", "solve(reshape(x, (40, 5, 5)) + 40 * eye(5), reshape(w, (40, 5, 1)))", {40, 25}, {40, 5}, 1e-5, 0},
    {"sparse CSR", NULL, {300, 200}, {200, 1}, 0, TN_SPARSE_CSR},
    {"sparse ELL", NULL, {300, 200}, {200, 1}, 0, TN_SPARSE_ELL},
    {"sparse DIA", NULL, {300, 20}, {20, 1}, 0, TN_SPARSE_DIA},
};

const char *tn__known_answer_name(size_t index) { return index < TN__COUNT(problems) ? problems[index].name : NULL; }

static tn_tensor operand(tn_device *host, const int size[2], int seed) {
    tn_tensor numbers[] = {tn_int(size[0]), tn_int(size[1]), tn_int(seed)};
    return tn_expr(host, "astype(integers(-7, 8, (m, n), seed=seed), float32)", "m, n, seed", 3, numbers);
}

/* One entry in five is kept. */
static tn_tensor sparse_product(tn_sparse_format format, tn_tensor x, tn_tensor w, tn_device *device) {
    tn_tensor triplets[3];
    tn_sparse *whole = NULL, *moved = NULL, *converted = NULL;
    tn_sparse_from_dense(tn_expr(NULL, "where(x > 4, x, 0)", "x", 1, &x), &whole);
    tn_sparse_to_triplets(whole, &triplets[0], &triplets[1], &triplets[2]);
    tn_sparse_from_triplets(tn_shape_of(x), tn_to(triplets[0], device), tn_to(triplets[1], device),
                            tn_to(triplets[2], device), &moved);
    tn_sparse_convert(moved, format, &converted);
    tn_tensor product = tn_sparse_matmul(converted, tn_ravel(tn_to(w, device)));
    tn_sparse_free(whole);
    tn_sparse_free(moved);
    tn_sparse_free(converted);
    return product;
}

/* On `host`, in f64. */
static tn_tensor answer(const struct problem *problem, tn_device *device, tn_device *host) {
    tn_tensor x = operand(host, problem->x, 1), w = operand(host, problem->w, 2);
    tn_tensor result = problem->text
                           ? tn_expr(device, problem->text, "x, w", TN_TENSORS(tn_to(x, device), tn_to(w, device)))
                           : sparse_product(problem->format, x, w, device);
    return tn_cast(tn_to(result, host), TN_F64);
}

static tn_status compare(const double *got, const double *expected, size_t count, double tolerance) {
    for (size_t i = 0; i < count; i++)
        if (!(fabs(got[i] - expected[i]) <= tolerance * fmax(1, fabs(expected[i]))))
            return tn__raise(TN_ERR_NUMERIC, "element %zu of %zu is %.12g, not %.12g", i, count, got[i], expected[i]);
    return TN_OK;
}

tn_status tn__known_answer_check(size_t index, tn_device *device, tn_device *host) {
    const struct problem *problem = &problems[index];
    tn__enter(__func__);
    tn_tensor both = tn_stack(TN_TENSORS(answer(problem, device, host), answer(problem, host, host)), 0);
    tn_status status = tn__frame_status();
    size_t count = status == TN_OK ? (size_t)tn_count(both) / 2 : 0;
    double *values = status == TN_OK ? tn__allocate(2 * count, sizeof *values) : NULL;
    if (status == TN_OK)
        status = values ? tn_read(both, values, 2 * count * sizeof *values) : tn__out_of_memory();
    if (status == TN_OK)
        status = compare(values, values + count, count, problem->tolerance);
    tn__free(values);
    return tn__leave_status(status);
}
