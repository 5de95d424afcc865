/* Matrices whose unknowns come in nodes, such as the three displacements of a point. */
#include "base/memory.h"
#include "sparse/csr.h"
#include <math.h>
#include <string.h>

/* Merges the rows of a node, and returns the length of the result, which it writes only if `out` has room. `cursors`
 * has room for a position in each row. */
static int64_t condense_row(const tn__csr *a, int64_t block, int64_t node, int64_t *cursors, tn__csr *out) {
    const int64_t *start = a->start + node * block;
    memcpy(cursors, start, (size_t)block * sizeof *cursors);
    for (int64_t length = 0;; length++) {
        int64_t lowest = a->columns;
        for (int64_t i = 0; i < block; i++)
            if (cursors[i] < start[i + 1])
                lowest = tn__min(lowest, a->column[cursors[i]]);
        if (lowest == a->columns)
            return length;
        int64_t neighbour = lowest / block;
        double sum = 0;
        for (int64_t i = 0; i < block; i++)
            for (; cursors[i] < start[i + 1] && a->column[cursors[i]] < (neighbour + 1) * block; cursors[i]++)
                sum += out->column ? fabs(a->value[cursors[i]]) : 0;
        if (out->column) {
            out->column[out->start[node] + length] = neighbour;
            out->value[out->start[node] + length] = sum;
        }
    }
}

typedef struct blocking {
    const tn__csr *a, *pattern;
    tn__csr *out;
    int64_t block;
    int64_t *cursors; /* for each thread, a cache line apart */
} blocking;

enum { CACHE_LINE_INDICES = 16, LARGEST_BLOCK = 6 };

static void condense_rows(const void *context, tn__chunk chunk) {
    const blocking *b = context;
    for (int64_t node = chunk.first; node < chunk.end; node++) {
        int64_t length =
            condense_row(b->a, b->block, node, b->cursors + chunk.thread * (b->block + CACHE_LINE_INDICES), b->out);
        if (!b->out->column)
            b->out->start[node + 1] = length;
    }
}

tn_status tn__csr_condense(const tn__csr *a, int64_t block, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->rows / block, a->columns / block, out));
    int threads = tn__threads_for(tn__csr_entries(a));
    const blocking b = {a, NULL, out, block, tn__indices(threads * (block + CACHE_LINE_INDICES), 0)};
    if (!b.cursors)
        return tn__out_of_memory();
    tn__parallel(threads, out->rows, condense_rows, &b);
    tn_status status = tn__csr_reserve(out);
    if (status == TN_OK)
        tn__parallel(threads, out->rows, condense_rows, &b);
    tn__free(b.cursors);
    return status;
}

static void pad_rows(const void *context, tn__chunk chunk) {
    const blocking *b = context;
    const tn__csr *a = b->a, *out = b->out;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        const int64_t *nodes = b->pattern->column + b->pattern->start[i / b->block];
        for (int64_t j = 0, k = a->start[i], at = out->start[i]; at < out->start[i + 1]; j++, at++) {
            out->column[at] = nodes[j / b->block] * b->block + j % b->block;
            out->value[at] = k < a->start[i + 1] && a->column[k] == out->column[at] ? a->value[k++] : 0;
        }
    }
}

tn_status tn__csr_pad(const tn__csr *a, const tn__csr *pattern, int64_t block, tn__csr *out) {
    TN__TRY(tn__csr_begin(a->rows, a->columns, out));
    for (int64_t i = 0; i < a->rows; i++)
        out->start[i + 1] = block * tn__csr_length(pattern, i / block);
    TN__TRY(tn__csr_reserve(out));
    tn__parallel(tn__threads_for(tn__csr_entries(out)), a->rows, pad_rows, &(blocking){a, pattern, out, block, NULL});
    return TN_OK;
}

tn_status tn__csr_widen(const tn__csr *a, int64_t block, int64_t fill, tn__csr *out) {
    if (block == 1 && fill == 0)
        return TN_OK;
    tn__csr nodes = {0}, power = {0};
    tn_status status = tn__csr_condense(a, block, &nodes);
    if (status == TN_OK)
        status = tn__csr_copy(&nodes, &power);
    for (int64_t before = -1; status == TN_OK && fill-- > 0 && tn__csr_entries(&power) > before;) {
        tn__csr last = power;
        before = tn__csr_entries(&last);
        status = tn__csr_multiply(&last, &nodes, &power);
        tn__csr_free(&last);
    }
    if (status == TN_OK)
        status = tn__csr_pad(a, &power, block, out);
    tn__csr_free(&nodes);
    tn__csr_free(&power);
    return status;
}

/* The share of its node's neighbours that the mean row meets, over a sample of nodes. */
static double block_likeness(const tn__csr *a, int64_t block) {
    enum { SAMPLES = 256 };
    int64_t nodes = a->rows / block, cursors[LARGEST_BLOCK], met = 0, all = 0;
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        int64_t node = (int64_t)(fmod(0.6180339887498949 * (double)sample, 1) * (double)nodes);
        int64_t neighbours = condense_row(a, block, node, cursors, &(tn__csr){0});
        for (int64_t i = node * block; i < (node + 1) * block; i++) {
            if (tn__csr_length(a, i) == 1)
                continue;
            all += neighbours;
            for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
                met += k == a->start[i] || a->column[k] / block != a->column[k - 1] / block;
        }
    }
    return all ? (double)met / (double)all : 0;
}

/* The rows of one node meet the same other nodes. On a scalar problem's mesh, neighbouring rows share about two thirds.
 */
int32_t tn__csr_block_size(const tn__csr *a) {
    for (int32_t block = LARGEST_BLOCK; block > 1; block--)
        if (a->rows > 0 && a->rows % block == 0 && block_likeness(a, block) > 0.9)
            return block;
    return 1;
}

static void swap_lines(double *first, double *second, int64_t n, int64_t stride) {
    for (int64_t k = 0; k < n * stride; k += stride) {
        double kept = first[k];
        first[k] = second[k];
        second[k] = kept;
    }
}

/* Gauss-Jordan elimination with partial pivoting. */
bool tn__invert_block(double *a, int64_t n, int64_t *pivots) {
    for (int64_t k = 0; k < n; k++) {
        pivots[k] = k;
        for (int64_t i = k + 1; i < n; i++)
            pivots[k] = fabs(a[i * n + k]) > fabs(a[pivots[k] * n + k]) ? i : pivots[k];
        swap_lines(a + k * n, a + pivots[k] * n, n, 1);
        double reciprocal = 1 / a[k * n + k];
        if (!isfinite(reciprocal))
            return false;
        a[k * n + k] = 1;
        for (int64_t j = 0; j < n; j++)
            a[k * n + j] *= reciprocal;
        for (int64_t i = 0; i < n; i++) {
            if (i == k)
                continue;
            double multiplier = a[i * n + k];
            a[i * n + k] = 0;
            for (int64_t j = 0; j < n; j++)
                a[i * n + j] -= multiplier * a[k * n + j];
        }
    }
    for (int64_t k = n - 1; k >= 0; k--)
        swap_lines(a + k, a + pivots[k], n, n);
    return true;
}
