/* A slab of b is packed once and stays in the second cache, while the rows of a stream past it from where they lie
 * (Goto and van de Geijn, 2008). Everything counts bytes, so that f32 and f64 share the code. */
#include "backend/host/gemm.h"

#if defined(__x86_64__)
#include "base/integer.h"
#include <immintrin.h>
#include <string.h>

#define TARGET __attribute__((target("avx2,fma")))
#define INLINE static inline __attribute__((always_inline)) TARGET
#define EACH_ROW(i, count)                                                                                             \
    TN__UNROLL(6)                                                                                                      \
    for (int i = 0; i < (count); i++)

/* A tile's sums fill 12 of the 16 registers. Each of its rows is one cache line, as is each k of a panel of b. */
enum { ROWS = 6, FEWER_ROWS = 4, LINE = TN__HOST_CACHE_LINE, HALF = LINE / 2 };

/* A deeper slab reads and writes c less often, but a long run of additions loses accuracy. */
enum { DEEPEST_SLAB = 512, MOST_PANELS = 16 };

typedef struct tile {
    const char *a[ROWS];
    char *c;
    int64_t c_pitch;
    bool add;
} tile;

INLINE __m256 spread(const char *element, int64_t size) {
    return size == 4 ? _mm256_set1_ps(*(const float *)element) : (__m256)_mm256_set1_pd(*(const double *)element);
}

INLINE __m256 multiply_add(__m256 a, __m256 b, __m256 c, int64_t size) {
    return size == 4 ? _mm256_fmadd_ps(a, b, c) : (__m256)_mm256_fmadd_pd((__m256d)a, (__m256d)b, (__m256d)c);
}

INLINE __m256 load(const char *address) { return _mm256_loadu_ps((const float *)address); }

INLINE void store(char *address, __m256 sums, bool add, int64_t size) {
    __asm__ volatile("" : "+x"(sums)); /* or GCC loads all of c first, and spills the sums to make room */
    if (add && size == 4)
        sums += load(address);
    else if (add)
        sums = (__m256)((__m256d)sums + (__m256d)load(address));
    _mm256_storeu_ps((float *)address, sums);
}

INLINE void multiply_tile(const tile *t, const char *panel, int64_t depth, int rows, int64_t size) {
    __m256 sums[ROWS][2] = {0};
    EACH_ROW(i, rows) {
        __builtin_prefetch(t->c + i * t->c_pitch), __builtin_prefetch(t->c + i * t->c_pitch + LINE - 1);
    }
    for (int64_t k = 0; k < depth; k++, panel += LINE) {
        __m256 low = load(panel), high = load(panel + HALF);
        EACH_ROW(i, rows) {
            __m256 a = spread(t->a[i] + k * size, size);
            sums[i][0] = multiply_add(a, low, sums[i][0], size);
            sums[i][1] = multiply_add(a, high, sums[i][1], size);
        }
    }
    EACH_ROW(i, rows) {
        store(t->c + i * t->c_pitch, sums[i][0], t->add, size);
        store(t->c + i * t->c_pitch + HALF, sums[i][1], t->add, size);
    }
}

/* Inlined, it would share its registers with the loops around it. */
TARGET __attribute__((noinline)) static void run_tile(const tile *t, const char *panel, int64_t depth, int64_t rows,
                                                      int64_t size) {
    if (rows > FEWER_ROWS)
        size == 4 ? multiply_tile(t, panel, depth, ROWS, 4) : multiply_tile(t, panel, depth, ROWS, 8);
    else
        size == 4 ? multiply_tile(t, panel, depth, FEWER_ROWS, 4) : multiply_tile(t, panel, depth, FEWER_ROWS, 8);
}

INLINE char *at(tn__host_plane plane, int64_t row, int64_t column, int64_t size) {
    return plane.start + (row * plane.down + column * plane.across) * size;
}

/* The bytes from one panel to the next. An odd number of lines spreads the panels over the sets of the cache. */
INLINE int64_t panel_pitch(int64_t depth) { return (depth | 1) * LINE; }

/* Zeros lie past the last column. */
INLINE void pack(char *slab, tn__host_plane b, int64_t depth, int64_t width, int64_t size) {
    int64_t columns = LINE / size, pitch = panel_pitch(depth), whole = b.across == 1 ? width / columns : 0;
    for (int64_t k = 0; whole && k < depth; k++) {
        const char *row = at(b, k, 0, size);
        for (int64_t p = 0; p < whole; p++) {
            __builtin_prefetch((const void *)((uintptr_t)row + (uintptr_t)(4 * b.down * size + p * LINE)));
            store(slab + p * pitch + k * LINE, load(row + p * LINE), false, size);
            store(slab + p * pitch + k * LINE + HALF, load(row + p * LINE + HALF), false, size);
        }
    }
    for (int64_t left = whole * columns; left < width; left += columns) {
        tn__host_plane panel = {slab + left / columns * pitch, columns, 1};
        if (width - left < columns)
            memset(panel.start, 0, (size_t)(depth * LINE));
        tn__host_avx2_loops.copy(&panel, &(tn__host_plane){at(b, 0, left, size), b.down, b.across}, depth,
                                 tn__min(columns, width - left), (size_t)size);
    }
}

/* For a tile that passes an edge of c, or lies across it. */
INLINE void scatter_sums(tn__host_plane c, const char *sums, int64_t rows, int64_t width, bool add, int64_t size) {
    for (int64_t j = 0; j < width; j++) {
        for (int64_t i = 0; i < rows; i++) {
            char *out = at(c, i, j, size);
            const char *sum = sums + i * LINE + j * size;
            if (!add)
                memcpy(out, sum, (size_t)size);
            else if (size == 4)
                *(float *)out += *(const float *)sum;
            else
                *(double *)out += *(const double *)sum;
        }
    }
}

/* Asks for the starts of some of the next tile's rows. The processor's own prefetcher does better with the rest. */
INLINE void fetch_rows(const char *start, int64_t pitch, int64_t bytes, int64_t first, int64_t step) {
    enum { START = 512 };
    for (int64_t i = first; i < ROWS; i += step)
        for (int64_t done = 0; done < tn__min(bytes, START); done += LINE)
            __builtin_prefetch((const void *)((uintptr_t)start + (uintptr_t)((ROWS + i) * pitch + done)), 0, 2);
}

INLINE void multiply_slab(const tn__host_matmul *part, const char *slab, int64_t size) {
    int64_t columns = LINE / size, panels = tn__ceil_div(part->n, columns);
    _Alignas(LINE) char spare[ROWS * LINE];
    for (int64_t top = 0, rows; top < part->m; top += rows) {
        int64_t left = part->m - top;
        rows = left <= ROWS ? left : left <= 2 * FEWER_ROWS ? FEWER_ROWS : ROWS;
        tile t;
        for (int64_t i = 0; i < ROWS; i++) /* rows past the edge repeat the last, and their sums are dropped */
            t.a[i] = at(part->a, top + tn__min(i, rows - 1), 0, size);
        for (int64_t p = 0; p < panels; p++) {
            tn__host_plane c = {at(part->c, top, p * columns, size), part->c.down, part->c.across};
            int64_t width = tn__min(columns, part->n - p * columns);
            bool is_direct = c.across == 1 && width == columns && (rows == ROWS || rows == FEWER_ROWS);
            t.c = is_direct ? c.start : spare, t.c_pitch = is_direct ? c.down * size : LINE;
            t.add = is_direct && part->add;
            fetch_rows(t.a[0], part->a.down * size, part->k * size, p, panels);
            run_tile(&t, slab + p * panel_pitch(part->k), part->k, rows, size);
            if (!is_direct)
                scatter_sums(c, spare, rows, width, part->add, size);
        }
    }
}

/* Equal shares of `size`, each a multiple of `unit` and at most `most`, which is one too. */
INLINE int64_t share(int64_t size, int64_t most, int64_t unit) {
    return tn__round_up(tn__ceil_div(size, tn__ceil_div(size, most)), unit);
}

INLINE void multiply(const tn__host_matmul *whole, char *slab, int64_t size) {
    int64_t columns = LINE / size, depth = share(whole->k, DEEPEST_SLAB, 1);
    int64_t width = share(whole->n, tn__min(TN__HOST_GEMM_ROOM / panel_pitch(depth), MOST_PANELS) * columns, columns);
    for (int64_t left = 0; left < whole->n; left += width) {
        for (int64_t k = 0; k < whole->k; k += depth) {
            tn__host_matmul part = *whole;
            part.c.start = at(whole->c, 0, left, size);
            part.a.start = at(whole->a, 0, k, size);
            part.b.start = at(whole->b, k, left, size);
            part.n = tn__min(width, whole->n - left), part.k = tn__min(depth, whole->k - k);
            part.add |= k > 0;
            pack(slab, part.b, part.k, part.n, size);
            multiply_slab(&part, slab, size);
        }
    }
}

/* In multiplications. Packing a factor takes as long as multiplying some rows by it. */
static int64_t cost(const tn__host_matmul *p, int64_t size) {
    enum { PACKING = 12, SCATTERING = 32 };
    return (p->m + PACKING) * tn__round_up(p->n, LINE / size) * (p->k + (p->c.across == 1 ? 0 : SCATTERING));
}

/* b' @ a' reads b where it lies and packs a, which suits a few rows and a large weight. */
TARGET bool tn__host_gemm_avx2(const tn__host_matmul *p, void *room) {
    tn__host_matmul turned = {
        p->type, tn__host_transposed(p->c), tn__host_transposed(p->b), tn__host_transposed(p->a), p->n, p->m, p->k,
        p->add};
    int64_t size = (int64_t)tn__host_lane_size(p->type);
    if (turned.a.across == 1 && (p->a.across != 1 || cost(&turned, size) < cost(p, size)))
        p = &turned;
    if (p->a.across != 1)
        return false;
    if (size == 4)
        multiply(p, room, 4);
    else
        multiply(p, room, 8);
    return true;
}
#endif
