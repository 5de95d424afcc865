#include "backend/host/short_matmul.h"

#if defined(__x86_64__)
#include <immintrin.h>
#include <string.h>

#define TARGET __attribute__((target("avx2")))

/* The sums of ROWS by COLUMNS stay in registers. A slab of b fills most of the first cache. */
enum { ROWS = 6, COLUMNS = 16, PANELS = 3, SLAB_WIDTH = PANELS * COLUMNS, SLAB_DEPTH = 256 };

typedef uint32_t eight_sums __attribute__((vector_size(32)));

/* For each pair of k, the two elements of each column side by side. Zeros lie past the edges. */
typedef struct panel {
    _Alignas(32) int16_t pairs[SLAB_DEPTH / 2][COLUMNS][2];
} panel;

TARGET static void interleave(const int16_t *first, const int16_t *second, int16_t *pairs) {
    __m256i upper = _mm256_loadu_si256((const __m256i *)first), lower = _mm256_loadu_si256((const __m256i *)second);
    __m256i low = _mm256_unpacklo_epi16(upper, lower), high = _mm256_unpackhi_epi16(upper, lower);
    _mm256_store_si256((__m256i *)pairs, _mm256_permute2x128_si256(low, high, 0x20));
    _mm256_store_si256((__m256i *)pairs + 1, _mm256_permute2x128_si256(low, high, 0x31));
}

TARGET static void pack(const int16_t *b, int64_t down, int64_t across, int64_t depth, int64_t width, panel *slab) {
    for (int64_t k = 0; k < depth; k += 2) {
        for (int64_t left = 0; left < width; left += COLUMNS) {
            int16_t *pairs = slab[left / COLUMNS].pairs[k / 2][0];
            const int16_t *line = b + k * down + left * across;
            bool is_whole = across == 1 && k + 1 < depth && left + COLUMNS <= width;
            __builtin_prefetch(line + SLAB_WIDTH), __builtin_prefetch(line + down + SLAB_WIDTH);
            if (is_whole)
                interleave(line, line + down, pairs);
            for (int64_t i = 0; !is_whole && i < 2 * (int64_t)COLUMNS; i++)
                pairs[i] =
                    (int16_t)(k + i % 2 < depth && left + i / 2 < width ? line[i % 2 * down + i / 2 * across] : 0);
        }
    }
}

TARGET static inline void add_pair(eight_sums sums[2], const void *pair, const __m256i *columns) {
    int32_t both;
    memcpy(&both, pair, sizeof both);
    __m256i spread = _mm256_set1_epi32(both);
    sums[0] += (eight_sums)_mm256_madd_epi16(spread, columns[0]);
    sums[1] += (eight_sums)_mm256_madd_epi16(spread, columns[1]);
}

/* Inlined, it would share its registers with the loops around it. */
TARGET __attribute__((noinline)) static void multiply_panel(const int16_t *const rows[ROWS], const panel *b,
                                                            int64_t depth, eight_sums out[ROWS][2]) {
    eight_sums sums[ROWS][2] = {{{0}}};
    for (int64_t pair = 0; pair < depth / 2; pair++) {
        TN__UNROLL(6)
        for (int i = 0; i < ROWS; i++)
            add_pair(sums[i], rows[i] + 2 * pair, (const __m256i *)b->pairs[pair]);
    }
    TN__UNROLL(6)
    for (int i = 0; i < ROWS; i++)
        out[i][0] = sums[i][0], out[i][1] = sums[i][1];
    for (int i = 0; i < ROWS && depth % 2; i++)
        add_pair(out[i], (int16_t[]){rows[i][depth - 1], 0}, (const __m256i *)b->pairs[depth / 2]);
}

TARGET static void add_line(uint32_t *c, const eight_sums sums[2], int64_t width) {
    uint32_t line[COLUMNS];
    memcpy(line, sums, sizeof line);
    if (width >= COLUMNS)
        for (int j = 0; j < COLUMNS; j++)
            c[j] += line[j];
    else
        for (int j = 0; j < width; j++)
            c[j] += line[j];
}

/* Rows past the edge repeat the last, and their sums are dropped. */
TARGET static void multiply_slab(uint32_t *c, int64_t c_down, const int16_t *a, int64_t a_down, const panel *slab,
                                 int64_t height, int64_t width, int64_t depth) {
    for (int64_t top = 0; top < height; top += ROWS) {
        const int16_t *rows[ROWS];
        for (int i = 0; i < ROWS; i++)
            rows[i] = a + tn__min(top + i, height - 1) * a_down;
        for (int64_t left = 0; left < width; left += COLUMNS) {
            eight_sums sums[ROWS][2];
            multiply_panel(rows, &slab[left / COLUMNS], depth, sums);
            for (int i = 0; i < ROWS && top + i < height; i++)
                add_line(c + (top + i) * c_down + left, sums[i], width - left);
        }
    }
}

TARGET static void multiply(tn__host_plane c, tn__host_plane a, tn__host_plane b, int64_t height, int64_t width,
                            int64_t depth) {
    panel slab[PANELS];
    for (int64_t k = 0; k < depth; k += SLAB_DEPTH) {
        for (int64_t left = 0; left < width; left += SLAB_WIDTH) {
            int64_t own_depth = tn__min(depth - k, SLAB_DEPTH), own_width = tn__min(width - left, SLAB_WIDTH);
            pack((const int16_t *)b.start + k * b.down + left * b.across, b.down, b.across, own_depth, own_width, slab);
            multiply_slab((uint32_t *)c.start + left, c.down, (const int16_t *)a.start + k, a.down, slab, height,
                          own_width, own_depth);
        }
    }
}

tn__host_short_matmul *tn__host_short_matmul_of(const tn__host_loops *loops) {
    return loops == &tn__host_portable_loops ? NULL : multiply;
}
#else
tn__host_short_matmul *tn__host_short_matmul_of(const tn__host_loops *loops) {
    (void)loops;
    return NULL;
}
#endif
