#include "backend/host/blas.h"

#include <cblas.h>
#include <limits.h>
#include <string.h>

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
    enum CBLAS_TRANSPOSE transpose;
    int leading;
} matrix;

static matrix matrix_of(tn__host_plane plane, int height, int width) {
    int stride = leading(plane.down, plane.across, height, width);
    return stride ? (matrix){plane.start, CblasNoTrans, stride}
                  : (matrix){plane.start, CblasTrans, leading(plane.across, plane.down, width, height)};
}

/* Adds a[m, k] @ x to y. gemm would first copy the matrix, which takes longer than multiplying it. */
static void multiply_vector(bool wide, void *y, int y_step, matrix a, const void *x, int x_step, int m, int k) {
    int lines = a.transpose == CblasNoTrans ? m : k, length = a.transpose == CblasNoTrans ? k : m;
    if (wide)
        cblas_dgemv(CblasRowMajor, a.transpose, lines, length, 1, a.start, a.leading, x, x_step, 1, y, y_step);
    else
        cblas_sgemv(CblasRowMajor, a.transpose, lines, length, 1, a.start, a.leading, x, x_step, 1, y, y_step);
}

enum { FEW_MULTIPLICATIONS = 1024, SHALLOW = 32, STRIP_BYTES = 16 };

/* gemm takes longer to start than such a product takes, and its threads queue for a buffer. This copies b into strips
 * of a few columns, which are then vectors. */
#define MULTIPLY_SMALL(name, T)                                                                                        \
    static void name(tn__host_plane c, tn__host_plane a, tn__host_plane b, int m, int n, int k, bool add) {            \
        typedef T strip __attribute__((vector_size(STRIP_BYTES)));                                                     \
        const int abreast = STRIP_BYTES / sizeof(T);                                                                   \
        strip lines[SHALLOW];                                                                                          \
        for (int left = 0; left < n; left += abreast) {                                                                \
            int width = n - left < abreast ? n - left : abreast;                                                       \
            for (int d = 0; d < k; d++) {                                                                              \
                strip line = {0};                                                                                      \
                for (int j = 0; j < abreast; j++)                                                                      \
                    line[j] = ((const T *)b.start)[d * b.down + (left + (j < width ? j : 0)) * b.across];              \
                lines[d] = line;                                                                                       \
            }                                                                                                          \
            for (int i = 0; i < m; i++) {                                                                              \
                const T *x = (const T *)a.start + i * a.down;                                                          \
                T *out = (T *)c.start + i * c.down + left;                                                             \
                strip sums = {0};                                                                                      \
                for (int d = 0; d < k; d++)                                                                            \
                    sums += x[d * a.across] * lines[d];                                                                \
                if (width == abreast && !add)                                                                          \
                    memcpy(out, &sums, sizeof sums);                                                                   \
                else                                                                                                   \
                    for (int j = 0; j < width; j++)                                                                    \
                        out[j] = add ? out[j] + sums[j] : sums[j];                                                     \
            }                                                                                                          \
        }                                                                                                              \
    }
MULTIPLY_SMALL(multiply_small_f32, float)
MULTIPLY_SMALL(multiply_small_f64, double)

/* A few rows meet b in the cache, as the heads that share keys do in decoding. */
static bool suits_gemv_by_rows(int64_t m, int64_t n, int64_t k) {
    return m <= 3 && n >= 32 && k >= 32 && n * k <= 1 << 16;
}

/* Below this many multiplications gemm is as fast, unless both sides are long. */
static bool suits_gemv(int64_t m, int64_t n, int64_t k) {
    return (m == 1 || n == 1) && (m * n * k >= 1 << 13 || suits_gemv_by_rows(m, n, k));
}

void tn__host_blas_multiply(tn_dtype type, tn__host_plane c, tn__host_plane a, tn__host_plane b, int m, int n, int k,
                            bool add) {
    bool wide = type == TN_F64;
    if (k <= SHALLOW && m * tn__round_up(n, 4) * k <= FEW_MULTIPLICATIONS) {
        (wide ? multiply_small_f64 : multiply_small_f32)(c, a, b, m, n, k, add);
        return;
    }
    if (m > 1 && suits_gemv_by_rows(m, n, k)) {
        int64_t size = (int64_t)tn__host_lane_size(type);
        for (int i = 0; i < m; i++, c.start += c.down * size, a.start += a.down * size)
            tn__host_blas_multiply(type, c, a, b, 1, n, k, add);
        return;
    }
    int pitch = m > 1 ? (int)c.down : n;
    matrix left = matrix_of(a, m, k), right = matrix_of(b, k, n);
    if (suits_gemv(m, n, k)) {
        /* Some versions of gemv scale y by zero instead of clearing it, and so keep a NaN that was there. */
        int count = m * n, step = n == 1 ? pitch : 1, run = step == 1 ? count : 1;
        size_t size = tn__host_lane_size(type);
        for (int64_t i = 0; !add && i < count; i += run)
            memset(c.start + (size_t)(i * step) * size, 0, (size_t)run * size);
        if (n == 1)
            multiply_vector(wide, c.start, step, left, b.start, k > 1 ? (int)b.down : 1, m, k);
        else
            multiply_vector(wide, c.start, step, matrix_of((tn__host_plane){b.start, b.across, b.down}, n, k), a.start,
                            k > 1 ? (int)a.across : 1, n, k);
    } else if (wide) {
        cblas_dgemm(CblasRowMajor, left.transpose, right.transpose, m, n, k, 1, left.start, left.leading, right.start,
                    right.leading, add, (double *)c.start, pitch);
    } else {
        cblas_sgemm(CblasRowMajor, left.transpose, right.transpose, m, n, k, 1, left.start, left.leading, right.start,
                    right.leading, add, (float *)c.start, pitch);
    }
}
