/* cuSPARSE's SpMV, and CG on it, for suites/sparse.py. The arrays are a square matrix in CSR form, and a vector. */
#include "cuda_peer.h"

#include <chrono>
#include <cusparse.h>

enum Task { PRODUCT, SOLVE, SET_UP_AND_SOLVE };
enum Format { CSR_1, CSR_2, COO, SELL };
constexpr int SLICE = 32, GROUP = 256, ITERATIONS_IN_GRAPH = 8, MOST_ITERATIONS = 20000;

/* The numbers, in this order. */
static int n, task, format;

static Memory inputs, setup;
static int entries, *starts, *columns;
static double *values, *b, *x, *r, *p, *ap;
static double *squares, *curvature; /* r.r of even and of odd iterations, and p.Ap; all on the device */

static cusparseHandle_t sparse;
static cusparseSpMatDescr_t matrix;
static cusparseDnVecDescr_t p_vector, ap_vector;
static void *workspace;
static cudaGraphExec_t iterations_graph;

#define FOR_EACH_ROW(kernel, rows, ...) kernel<<<((rows) + GROUP - 1) / GROUP, GROUP, 0, stream>>>(__VA_ARGS__)

__device__ static int this_row() { return blockIdx.x * GROUP + threadIdx.x; }

__global__ void measure_slices(int rows, const int *row_starts, int *sizes) {
    if (int row = this_row(); row < rows)
        atomicMax(&sizes[row / SLICE], SLICE * (row_starts[row + 1] - row_starts[row]));
}

__global__ void fill_slices(int rows, const int *row_starts, const int *csr_columns, const double *csr_values,
                            const int *offsets, int *sell_columns, double *sell_values) {
    int row = this_row(), slice = row / SLICE;
    if (slice * SLICE >= rows)
        return;
    int entry = row_starts[min(row, rows)], last = row_starts[min(row + 1, rows)];
    for (int place = offsets[slice] + row % SLICE; place < offsets[slice + 1]; place += SLICE, entry++) {
        sell_columns[place] = entry < last ? csr_columns[entry] : -1;
        sell_values[place] = entry < last ? csr_values[entry] : 0;
    }
}

/* cuSPARSE has no conversion to sliced ELLPACK. */
static void describe_slices() {
    int slices = (n + SLICE - 1) / SLICE, *offsets = setup.take<int>(slices + 1);
    std::vector<int> ends(slices + 1);
    CHECK(cudaMemsetAsync(offsets, 0, ends.size() * sizeof(int), stream));
    FOR_EACH_ROW(measure_slices, n, n, starts, offsets + 1);
    copy(ends.data(), offsets, ends.size() * sizeof(int));
    finish();
    for (int i = 0; i < slices; i++)
        ends[i + 1] += ends[i];
    copy(offsets, ends.data(), ends.size() * sizeof(int));
    int *sell_columns = setup.take<int>(ends.back());
    double *sell_values = setup.take<double>(ends.back());
    FOR_EACH_ROW(fill_slices, slices * SLICE, n, starts, columns, values, offsets, sell_columns, sell_values);
    CHECK(cusparseCreateSlicedEll(&matrix, n, n, entries, ends.back(), SLICE, offsets, sell_columns, sell_values,
                                  CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
}

static void describe_matrix() {
    if (format == SELL) {
        describe_slices();
    } else if (format == COO) {
        int *rows = setup.take<int>(entries);
        CHECK(cusparseXcsr2coo(sparse, starts, entries, n, rows, CUSPARSE_INDEX_BASE_ZERO));
        CHECK(cusparseCreateCoo(&matrix, n, n, entries, rows, columns, values, CUSPARSE_INDEX_32I,
                                CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    } else {
        CHECK(cusparseCreateCsr(&matrix, n, n, entries, starts, columns, values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                                CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
    }
}

/* Calls one of cuSPARSE's three functions for ap = A p, which differ only in their last argument. */
template <typename Function, typename Last>
static void spmv(Function function, Last last) {
    static const cusparseSpMVAlg_t algorithms[] = {CUSPARSE_SPMV_CSR_ALG1, CUSPARSE_SPMV_CSR_ALG2,
                                                   CUSPARSE_SPMV_COO_ALG1, CUSPARSE_SPMV_SELL_ALG1};
    static const double one = 1, zero = 0;
    CHECK(function(sparse, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, p_vector, &zero, ap_vector, CUDA_R_64F,
                   algorithms[format], last));
}

__global__ void move_along(int rows, const double *square, const double *bend, const double *direction,
                           const double *image, double *solution, double *residual) {
    if (int i = this_row(); i < rows) {
        double length = *square / *bend;
        solution[i] += length * direction[i];
        residual[i] -= length * image[i];
    }
}

__global__ void turn(int rows, const double *square, const double *before, const double *residual, double *direction) {
    if (int i = this_row(); i < rows)
        direction[i] = residual[i] + *square / *before * direction[i];
}

static void capture_iterations() {
    cudaGraph_t graph;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (int i = 0; i < ITERATIONS_IN_GRAPH; i++) {
        double *before = squares + i % 2, *after = squares + (i + 1) % 2;
        spmv(cusparseSpMV, workspace);
        CHECK(cublasDdot(blas, n, p, 1, ap, 1, curvature));
        FOR_EACH_ROW(move_along, n, n, before, curvature, p, ap, x, r);
        CHECK(cublasDdot(blas, n, r, 1, r, 1, after));
        FOR_EACH_ROW(turn, n, n, after, before, r, p);
    }
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&iterations_graph, graph));
    CHECK(cudaGraphDestroy(graph));
}

/* All that depends on the matrix, from its CSR arrays on the device. */
static void set_up() {
    size_t bytes = 0;
    describe_matrix();
    spmv(cusparseSpMV_bufferSize, &bytes);
    workspace = setup.take<char>(bytes + 1);
    if (format == CSR_1 || format == CSR_2)
        spmv(cusparseSpMV_preprocess, workspace);
    if (task != PRODUCT)
        capture_iterations();
    finish();
}

static void tear_down() {
    if (task != PRODUCT)
        CHECK(cudaGraphExecDestroy(iterations_graph));
    CHECK(cusparseDestroySpMat(matrix));
    setup.release();
}

static double residual_square() {
    double square;
    copy(&square, squares, sizeof square);
    finish();
    return square;
}

static void solve() {
    CHECK(cudaMemsetAsync(x, 0, n * sizeof(double), stream));
    copy(r, b, n * sizeof(double));
    copy(p, b, n * sizeof(double));
    CHECK(cublasDdot(blas, n, r, 1, r, 1, squares));
    const double target = 1e-16 * residual_square();
    int iterations = 0;
    do {
        CHECK(cudaGraphLaunch(iterations_graph, stream));
        iterations += ITERATIONS_IN_GRAPH;
    } while (residual_square() > target && iterations < MOST_ITERATIONS);
    note = std::to_string(iterations) + " iterations";
}

static void begin(const void *const *arrays, const int64_t *numbers) {
    open_cuda();
    if (!sparse) {
        CHECK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
        CHECK(cusparseCreate(&sparse));
        CHECK(cusparseSetStream(sparse, stream));
    }
    n = numbers[0], task = numbers[1], format = numbers[2];
    entries = static_cast<const int *>(arrays[0])[n];
    starts = inputs.take<int>(n + 1, arrays[0]);
    columns = inputs.take<int>(entries, arrays[1]);
    values = inputs.take<double>(entries, arrays[2]);
    for (double **vector : {&b, &x, &r, &p, &ap})
        *vector = inputs.take<double>(n, arrays[3]);
    squares = inputs.take<double>(2);
    curvature = inputs.take<double>(1);
    CHECK(cusparseCreateDnVec(&p_vector, n, p, CUDA_R_64F));
    CHECK(cusparseCreateDnVec(&ap_vector, n, ap, CUDA_R_64F));

    /* The first setup also loads the libraries' kernels. */
    set_up();
    tear_down();
    auto start = std::chrono::steady_clock::now();
    set_up();
    char text[32];
    snprintf(text, sizeof text, "setup %.3g ms",
             std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    note = text;
}

static void run(int64_t calls) {
    for (int64_t i = 0; i < calls; i++) {
        if (task == SET_UP_AND_SOLVE) {
            tear_down();
            set_up();
        }
        if (task == PRODUCT)
            spmv(cusparseSpMV, workspace);
        else
            solve();
    }
    finish();
}

static void end(void *result) {
    copy(result, task == PRODUCT ? ap : x, n * sizeof(double));
    tear_down();
    CHECK(cusparseDestroyDnVec(p_vector));
    CHECK(cusparseDestroyDnVec(ap_vector));
    inputs.release();
    finish();
}
