/* cuBLAS's matmul, for suites/products.py. The arrays are the row-major a and b. */
#include "cuda_peer.h"

/* The numbers, in this order. */
static struct { int64_t batch, m, k, n, a_transposed, b_transposed, form; } shape;

struct Form {
    cudaDataType type;
    cublasComputeType_t compute;
    size_t bytes;
};

/* In the order of CUBLAS_FORMS there. */
static const Form forms[] = {{CUDA_R_32F, CUBLAS_COMPUTE_32F, 4},
                             {CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 4},
                             {CUDA_R_16F, CUBLAS_COMPUTE_32F, 2},
                             {CUDA_R_16BF, CUBLAS_COMPUTE_32F, 2},
                             {CUDA_R_64F, CUBLAS_COMPUTE_64F, 8}};

static Memory memory;
static char *a, *b, *c;

static size_t bytes_of(int64_t rows, int64_t columns) { return shape.batch * rows * columns * forms[shape.form].bytes; }

static void begin(const void *const *arrays, const int64_t *numbers) {
    open_cuda();
    shape = {numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5], numbers[6]};
    a = memory.take<char>(bytes_of(shape.m, shape.k), arrays[0]);
    b = memory.take<char>(bytes_of(shape.k, shape.n), arrays[1]);
    c = memory.take<char>(bytes_of(shape.m, shape.n));
    CHECK(cudaMemsetAsync(c, 0xff, bytes_of(shape.m, shape.n), stream));
    finish();
}

/* cuBLAS is column-major, so it forms the transpose, b^T a^T. */
static void run(int64_t calls) {
    static const float singles[] = {0, 1};
    static const double doubles[] = {0, 1};
    const auto [batch, m, k, n, a_transposed, b_transposed, which] = shape;
    const Form form = forms[which];
    const void *zero = form.bytes == 8 ? static_cast<const void *>(doubles) : singles;
    const void *one = form.bytes == 8 ? static_cast<const void *>(doubles + 1) : singles + 1;
    const auto on_a = a_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, on_b = b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    const int64_t a_row = a_transposed ? m : k, b_row = b_transposed ? k : n;
    for (int64_t i = 0; i < calls; i++)
        if (batch == 1)
            CHECK(cublasGemmEx(blas, on_b, on_a, n, m, k, one, b, form.type, b_row, a, form.type, a_row, zero, c,
                               form.type, n, form.compute, CUBLAS_GEMM_DEFAULT));
        else
            CHECK(cublasGemmStridedBatchedEx(blas, on_b, on_a, n, m, k, one, b, form.type, b_row, k * n, a, form.type,
                                             a_row, m * k, zero, c, form.type, n, m * n, batch, form.compute,
                                             CUBLAS_GEMM_DEFAULT));
    finish();
}

static void end(void *result) {
    copy(result, c, bytes_of(shape.m, shape.n));
    memory.release();
    finish();
}
