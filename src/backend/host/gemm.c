#include "backend/host/gemm.h"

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

bool tn__host_gemm_takes(int64_t down, int64_t across, int64_t height, int64_t width) {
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

static void multiply_by_gemv(const tn__host_matmul *p) {
    int m = (int)p->m, n = (int)p->n, k = (int)p->k, step = n == 1 && m > 1 ? (int)p->c.down : 1;
    /* Some versions of gemv scale y by zero instead of clearing it, and so keep a NaN that was there. */
    int count = m * n, run = step == 1 ? count : 1;
    size_t size = tn__host_lane_size(p->type);
    for (int64_t i = 0; !p->add && i < count; i += run)
        memset(p->c.start + (size_t)(i * step) * size, 0, (size_t)run * size);
    tn__host_plane lines = n == 1 ? p->a : tn__host_transposed(p->b), x = n == 1 ? p->b : tn__host_transposed(p->a);
    multiply_vector(p->type == TN_F64, p->c.start, step, matrix_of(lines, count, k), x.start, k > 1 ? (int)x.down : 1,
                    count, k);
}

static void multiply_by_gemm(const tn__host_matmul *p) {
    int m = (int)p->m, n = (int)p->n, k = (int)p->k, pitch = m > 1 ? (int)p->c.down : n;
    matrix a = matrix_of(p->a, m, k), b = matrix_of(p->b, k, n);
    if (p->type == TN_F64)
        cblas_dgemm(CblasRowMajor, a.transpose, b.transpose, m, n, k, 1, a.start, a.leading, b.start, b.leading, p->add,
                    (double *)p->c.start, pitch);
    else
        cblas_sgemm(CblasRowMajor, a.transpose, b.transpose, m, n, k, 1, a.start, a.leading, b.start, b.leading, p->add,
                    (float *)p->c.start, pitch);
}

void tn__host_gemm(const tn__host_loops *loops, tn__host_matmul p, void *room) {
    if (p.m == 0 || p.n == 0)
        return;
    if (p.k <= SHALLOW && p.m * tn__round_up(p.n, 4) * p.k <= FEW_MULTIPLICATIONS) {
        (p.type == TN_F64 ? multiply_small_f64 : multiply_small_f32)(p.c, p.a, p.b, (int)p.m, (int)p.n, (int)p.k,
                                                                     p.add);
    } else if (suits_gemv(p.m, p.n, p.k)) {
        multiply_by_gemv(&p);
    } else if (suits_gemv_by_rows(p.m, p.n, p.k)) {
        int64_t rows = p.m, size = (int64_t)tn__host_lane_size(p.type);
        for (p.m = 1; rows > 0; rows--, p.c.start += p.c.down * size, p.a.start += p.a.down * size)
            multiply_by_gemv(&p);
    } else if (!loops->gemm || !loops->gemm(&p, room)) {
        multiply_by_gemm(&p);
    }
}
