/* The matching of rows and columns whose entries have the largest product, as Duff and Koster propose. It is an
 * assignment problem with the costs -log |a|, solved by shortest augmenting paths, and its dual gives the scales. */
#include "base/memory.h"
#include "sparse/csr.h"
#include <inttypes.h>
#include <math.h>

typedef struct reach {
    double distance;
    int64_t column;
} reach;

typedef struct matching {
    const tn__csr *a;
    double *cost;                   /* of each entry; infinite for a zero */
    double *row_dual, *column_dual; /* cost - row_dual - column_dual is never negative, and zero where matched */
    int64_t *row_of, *column_of;    /* the partners, or -1 */

    /* One search. `settled` lists the columns whose distance is final, and `heap` holds every improvement. */
    double *distance;
    int64_t *reached_from, *reached_in; /* the row before each column, and the search that this is from */
    int64_t *settled, settled_count;
    reach *heap;
    int64_t heap_count;
} matching;

static void push(matching *m, reach item) {
    int64_t at = m->heap_count++;
    for (; at > 0 && m->heap[(at - 1) / 2].distance > item.distance; at = (at - 1) / 2)
        m->heap[at] = m->heap[(at - 1) / 2];
    m->heap[at] = item;
}

static reach pop(matching *m) {
    reach top = m->heap[0], last = m->heap[--m->heap_count];
    int64_t at = 0;
    for (int64_t child = 1; child < m->heap_count; at = child, child = 2 * at + 1) {
        child += child + 1 < m->heap_count && m->heap[child + 1].distance < m->heap[child].distance;
        if (m->heap[child].distance >= last.distance)
            break;
        m->heap[at] = m->heap[child];
    }
    m->heap[at] = last;
    return top;
}

static double slack(const matching *m, int64_t row, int64_t k) {
    double left = m->cost[k] - m->column_dual[m->a->column[k]] - m->row_dual[row];
    return left > 0 ? left : 0;
}

/* Starts the duals from the largest entries, and matches what is then free of slack, the diagonal first. */
static void start(matching *m) {
    const tn__csr *a = m->a;
    for (int64_t j = 0; j < a->rows; j++)
        m->column_dual[j] = m->row_dual[j] = INFINITY;
    for (int64_t k = 0; k < tn__csr_entries(a); k++) {
        m->cost[k] = -log(fabs(a->value[k]));
        m->column_dual[a->column[k]] = fmin(m->column_dual[a->column[k]], m->cost[k]);
    }
    for (int64_t i = 0; i < a->rows; i++) {
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            m->row_dual[i] = fmin(m->row_dual[i], m->cost[k] - m->column_dual[a->column[k]]);
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
            int64_t j = a->column[k];
            if (a->value[k] != 0 && slack(m, i, k) == 0 && m->row_of[j] < 0 && (m->column_of[i] < 0 || j == i))
                m->column_of[i] = j;
        }
        if (m->column_of[i] >= 0)
            m->row_of[m->column_of[i]] = i;
    }
}

/* Dijkstra's search from a row to the nearest free column, or -1. */
static int64_t search(matching *m, int64_t first) {
    const tn__csr *a = m->a;
    reach nearest = {0, -1};
    m->heap_count = m->settled_count = 0;
    for (int64_t row = first; row >= 0; row = m->row_of[nearest.column]) {
        for (int64_t k = a->start[row]; k < a->start[row + 1]; k++) {
            reach next = {nearest.distance + slack(m, row, k), a->column[k]};
            if (a->value[k] == 0 || (m->reached_in[next.column] == first && m->distance[next.column] <= next.distance))
                continue;
            m->distance[next.column] = next.distance;
            m->reached_in[next.column] = first;
            m->reached_from[next.column] = row;
            push(m, next);
        }
        do {
            if (m->heap_count == 0)
                return -1;
            nearest = pop(m);
        } while (nearest.distance > m->distance[nearest.column]);
        m->settled[m->settled_count++] = nearest.column;
    }
    return nearest.column;
}

static void augment(matching *m, int64_t first, int64_t column) {
    double length = m->distance[column];
    m->row_dual[first] += length;
    for (int64_t s = 0; s < m->settled_count - 1; s++) {
        int64_t j = m->settled[s];
        m->column_dual[j] -= length - m->distance[j];
        m->row_dual[m->row_of[j]] += length - m->distance[j];
    }
    while (column >= 0) {
        int64_t row = m->reached_from[column], former = m->column_of[row];
        m->row_of[column] = row;
        m->column_of[row] = column;
        column = former;
    }
}

static tn_status match(matching *m) {
    int64_t n = m->a->rows;
    for (int64_t j = 0; j < n; j++)
        m->row_of[j] = -1;
    start(m);
    for (int64_t i = 0; i < n; i++) {
        if (m->column_of[i] >= 0)
            continue;
        int64_t column = search(m, i);
        if (column < 0)
            return tn__raise(TN_ERR_NUMERIC,
                             "the matrix is singular by its pattern: no column is left for row %" PRId64, i);
        augment(m, i, column);
    }
    for (int64_t i = 0; i < n; i++) {
        m->row_dual[i] = exp(m->row_dual[i]);
        m->column_dual[i] = exp(m->column_dual[i]);
    }
    return TN_OK;
}

tn_status tn__csr_match(const tn__csr *a, int64_t *order, double *row_scale, double *column_scale) {
    int64_t n = a->rows, entries = tn__csr_entries(a), *indices = tn__indices(4 * n, -1);
    double *reals = tn__reals(entries + n);
    reach *heap = tn__allocate((size_t)entries, sizeof *heap);
    tn_status status = indices && reals && heap ? TN_OK : tn__out_of_memory();
    if (status == TN_OK)
        status = match(&(matching){a, reals, row_scale, column_scale, order, indices, reals + entries, indices + n,
                                   indices + 2 * n, indices + 3 * n, .heap = heap});
    tn__free(indices);
    tn__free(reals);
    tn__free(heap);
    return status;
}
