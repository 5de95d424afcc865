/* The sparse suite's CUDA peer: cuSPARSE's product, and CG on it and cuBLAS. See `Library` in suites/sparse.py. */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cusparse.h>
#include <initializer_list>

static int n;
static void *starts, *columns, *values, *workspace;
static double *b, *x, *r, *p, *ap;
static cublasHandle_t blas;
static cusparseHandle_t sparse;
static cusparseSpMatDescr_t matrix;
static cusparseDnVecDescr_t p_vector, ap_vector;
static const double one = 1, zero = 0;

static void *upload(const void *data, size_t bytes) {
    void *memory = nullptr;
    cudaMalloc(&memory, bytes);
    cudaMemcpy(memory, data, bytes, cudaMemcpyHostToDevice);
    return memory;
}

extern "C" void begin(int rows, const int *row_starts, const int *entry_columns, const double *entry_values,
                      const double *vector) {
    n = rows;
    int entries = row_starts[n];
    starts = upload(row_starts, (n + 1) * sizeof(int));
    columns = upload(entry_columns, entries * sizeof(int));
    values = upload(entry_values, entries * sizeof(double));
    for (double **target : {&b, &x, &r, &p, &ap})
        *target = static_cast<double *>(upload(vector, n * sizeof(double)));
    cublasCreate(&blas);
    cusparseCreate(&sparse);
    cusparseCreateCsr(&matrix, n, n, entries, starts, columns, values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                      CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
    cusparseCreateDnVec(&p_vector, n, p, CUDA_R_64F);
    cusparseCreateDnVec(&ap_vector, n, ap, CUDA_R_64F);
    size_t bytes = 0;
    cusparseSpMV_bufferSize(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, p_vector, &zero, ap_vector,
                            CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, &bytes);
    cudaMalloc(&workspace, bytes);
    cusparseSpMV_preprocess(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, p_vector, &zero, ap_vector,
                            CUDA_R_64F, CUSPARSE_SPMV_ALG_DEFAULT, workspace);
}

static const double *result;

extern "C" int product() {
    cusparseSpMV(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, p_vector, &zero, ap_vector, CUDA_R_64F,
                 CUSPARSE_SPMV_ALG_DEFAULT, workspace);
    result = ap;
    return 0;
}

extern "C" int solve() {
    double square, curvature;
    int iterations = 0;
    cudaMemsetAsync(x, 0, n * sizeof(double));
    cublasDcopy(blas, n, b, 1, r, 1);
    cublasDcopy(blas, n, b, 1, p, 1);
    cublasDdot(blas, n, r, 1, r, 1, &square);
    for (double target = 1e-16 * square; square > target && iterations < 20000; iterations++) {
        product();
        cublasDdot(blas, n, p, 1, ap, 1, &curvature);
        double alpha = square / curvature, minus_alpha = -alpha, before = square;
        cublasDaxpy(blas, n, &alpha, p, 1, x, 1);
        cublasDaxpy(blas, n, &minus_alpha, ap, 1, r, 1);
        cublasDdot(blas, n, r, 1, r, 1, &square);
        double beta = square / before;
        cublasDscal(blas, n, &beta, p, 1);
        cublasDaxpy(blas, n, &one, r, 1, p, 1);
    }
    result = x;
    return iterations;
}

extern "C" void synchronise() { cudaDeviceSynchronize(); }

extern "C" void end(double *out) {
    cudaMemcpy(out, result, n * sizeof(double), cudaMemcpyDeviceToHost);
    cusparseDestroySpMat(matrix);
    cusparseDestroyDnVec(p_vector);
    cusparseDestroyDnVec(ap_vector);
    cusparseDestroy(sparse);
    cublasDestroy(blas);
    for (void *memory : {starts, columns, values, workspace})
        cudaFree(memory);
    for (double *memory : {b, x, r, p, ap})
        cudaFree(memory);
}
