#include "backend/host/blas.h"

#include <cblas.h>
#include <limits.h>
#include <omp.h>
#include <string.h>

/* The most multiplications that OpenBLAS's gemm keeps on one thread. */
enum { SMALL_PRODUCT = 1 << 18 };

/* CBLAS takes a matrix with one unit stride, whose lines do not overlap. This gives the other stride, or 0. */
static int leading(int64_t between, int64_t along, int64_t lines, int64_t length) {
    if (length > 1 && along != 1)
        return 0;
    int64_t stride = lines > 1 ? between : length;
    return stride >= length && stride <= INT_MAX ? (int)stride : 0;
}

bool tn__host_blas_takes(int64_t down, int64_t across, int64_t height, int64_t width) {
    return leading(down, across, height, width) || leading(across, down, width, height);
}

typedef struct matrix {
    const void *start;
    enum CBLAS_TRANSPOSE turn;
    int leading;
} matrix;

static matrix matrix_of(tn__host_plane plane, int height, int width) {
    int stride = leading(plane.down, plane.across, height, width);
    return stride ? (matrix){plane.start, CblasNoTrans, stride}
                  : (matrix){plane.start, CblasTrans, leading(plane.across, plane.down, width, height)};
}

/* Adds a[m, k] @ x to y. gemm would first copy the matrix, which takes longer than multiplying it. */
static void multiply_vector(bool wide, void *y, int y_step, matrix a, const void *x, int x_step, int m, int k) {
    int lines = a.turn == CblasNoTrans ? m : k, length = a.turn == CblasNoTrans ? k : m;
    if (wide)
        cblas_dgemv(CblasRowMajor, a.turn, lines, length, 1, a.start, a.leading, x, x_step, 1, y, y_step);
    else
        cblas_sgemv(CblasRowMajor, a.turn, lines, length, 1, a.start, a.leading, x, x_step, 1, y, y_step);
}

/* gemv divides smaller products than gemm does, so it gets only those that are sure to run inside the team. */
static bool suits_gemv(int64_t m, int64_t n, int64_t k) {
    return (m == 1 || n == 1) && m * n * k >= SMALL_PRODUCT / 16;
}

bool tn__host_blas_needs_team(int64_t m, int64_t n, int64_t k) {
    return m * n * k > SMALL_PRODUCT || suits_gemv(m, n, k);
}

void tn__host_blas_multiply(tn_dtype type, tn__host_plane c, tn__host_plane a, tn__host_plane b, int m, int n, int k,
                            bool add) {
    bool wide = type == TN_F64;
    int pitch = m > 1 ? (int)c.down : n;
    matrix left = matrix_of(a, m, k), right = matrix_of(b, k, n);
    if (suits_gemv(m, n, k)) {
        /* Some versions of gemv scale y by zero instead of clearing it, and so keep a NaN that was there. */
        int count = m * n, step = n == 1 ? pitch : 1;
        for (int64_t i = 0; !add && i < count; i++)
            memset(c.start + (size_t)(i * step) * tn__host_lane_size(type), 0, tn__host_lane_size(type));
        if (n == 1)
            multiply_vector(wide, c.start, step, left, b.start, k > 1 ? (int)b.down : 1, m, k);
        else
            multiply_vector(wide, c.start, step, matrix_of((tn__host_plane){b.start, b.across, b.down}, n, k), a.start,
                            k > 1 ? (int)a.across : 1, n, k);
    } else if (wide) {
        cblas_dgemm(CblasRowMajor, left.turn, right.turn, m, n, k, 1, left.start, left.leading, right.start,
                    right.leading, add, (double *)c.start, pitch);
    } else {
        cblas_sgemm(CblasRowMajor, left.turn, right.turn, m, n, k, 1, left.start, left.leading, right.start,
                    right.leading, add, (float *)c.start, pitch);
    }
}

tn__host_blas_threads tn__host_blas_begin(int team) {
    tn__host_blas_threads before = {openblas_get_num_threads(), omp_get_max_threads()};
    bool spreads = openblas_get_parallel() == OPENBLAS_THREAD ? before.blas > 1 : team == 1 && before.openmp > 1;
    if (!spreads)
        return (tn__host_blas_threads){0};
    openblas_set_num_threads(1);
    return before;
}

void tn__host_blas_end(tn__host_blas_threads before) {
    if (before.blas) {
        openblas_set_num_threads(before.blas);
        omp_set_num_threads(before.openmp); /* the OpenMP build sets this too */
    }
}
