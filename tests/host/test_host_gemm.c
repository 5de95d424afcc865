/* One thread's matmul, with every set of loops, at the edges of its tiles and slabs. */
#include "host/arrays.h"

#include "backend/host/gemm.h"
#include "base/blas_section.h"
#include "base/memory.h"

enum { MARGIN = 3 }; /* elements after each line, which hold NaN */

typedef struct matrix {
    tn__host_plane plane;
    int64_t count;
} matrix;

static double get(const char *memory, tn_dtype type, int64_t at) {
    return type == TN_F32 ? ((const float *)memory)[at] : ((const double *)memory)[at];
}

static void put(char *memory, tn_dtype type, int64_t at, double value) {
    if (type == TN_F32)
        ((float *)memory)[at] = (float)value;
    else
        ((double *)memory)[at] = value;
}

static double small_number(int64_t row, int64_t column, int seed) {
    return (double)((row * 7 + column * 3 + row * column + seed) % 11 - 5);
}

/* It ends with its last element, so that a sanitizer sees a read past that. With seed 0 it is all NaN. */
static matrix matrix_of(tn_dtype type, int64_t height, int64_t width, bool transposed, int seed) {
    int64_t down = transposed ? 1 : width + MARGIN, across = transposed ? height + MARGIN : 1;
    int64_t count = (height - 1) * down + (width - 1) * across + 1;
    char *memory = tn__allocate((size_t)count, tn_dtype_size(type));
    assert_non_null(memory);
    for (int64_t at = 0; at < count; at++)
        put(memory, type, at, NAN);
    for (int64_t i = 0; seed && i < height; i++)
        for (int64_t j = 0; j < width; j++)
            put(memory, type, i * down + j * across, small_number(i, j, seed));
    return (matrix){{memory, down, across}, count};
}

/* The bits of `way` transpose a, transpose b, and add to c. */
static void check_gemm(const tn__host_loops *loops, tn_dtype type, int64_t m, int64_t n, int64_t k, unsigned way) {
    static _Alignas(TN__HOST_CACHE_LINE) char room[TN__HOST_GEMM_ROOM];
    bool add = way & 4;
    matrix a = matrix_of(type, m, k, way & 1, 1), b = matrix_of(type, k, n, way & 2, 2);
    matrix c = matrix_of(type, m, n, false, add ? 3 : 0);
    tn__blas_section section = tn__blas_begin(1);
    tn__host_gemm(loops, (tn__host_matmul){type, c.plane, a.plane, b.plane, m, n, k, add}, room);
    tn__blas_end(section);
    for (int64_t at = 0; at < c.count; at++) {
        int64_t i = at / c.plane.down, j = at % c.plane.down;
        double expected = add ? small_number(i, j, 3) : 0, found = get(c.plane.start, type, at);
        for (int64_t d = 0; d < k; d++)
            expected += small_number(i, d, 1) * small_number(d, j, 2);
        if (j < n ? found != expected : !isnan(found))
            fail_msg("%s: %s [%d, %d] @ [%d], way %u, has %g at (%d, %d)", loops->name, tn_dtype_name(type), (int)m,
                     (int)k, (int)n, way, found, (int)i, (int)j);
    }
    tn__free(a.plane.start), tn__free(b.plane.start), tn__free(c.plane.start);
}

static void check_every_way(int64_t m, int64_t n, int64_t k) {
    assert_ok(tn__blas_reserve());
    const tn__host_loops *loops;
    for (size_t rank = 0; (loops = tn__host_loops_at(rank)); rank++)
        for (unsigned way = 0; way < 16; way++)
            check_gemm(loops, way & 8 ? TN_F64 : TN_F32, m, n, k, way);
}

static void tiles_stop_at_every_edge(void **state) {
    (void)state;
    const int64_t widths[] = {1, 2, 7, 8, 9, 15, 16, 17, 33};
    for (int64_t m = 1; m <= 20; m++)
        for (size_t w = 0; w < TN__COUNT(widths); w++)
            check_every_way(m, widths[w], 32 + m % 5);
}

static void slabs_cover_long_and_wide_factors(void **state) {
    (void)state;
    const int64_t sizes[][3] = {{7, 129, 512},  {13, 20, 513}, {5, 257, 256},
                                {16, 70, 1100}, {70, 300, 1},  {130, 4, 600}};
    for (size_t s = 0; s < TN__COUNT(sizes); s++)
        check_every_way(sizes[s][0], sizes[s][1], sizes[s][2]);
}

TEST_MAIN(TEST(tiles_stop_at_every_edge), TEST(slabs_cover_long_and_wide_factors))
