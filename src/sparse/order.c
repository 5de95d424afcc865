/* Orderings of a matrix's graph. */
#include "base/memory.h"
#include "sparse/csr.h"

tn_status tn__order_by_key(const int64_t *keys, int64_t count, int64_t *order) {
    int64_t largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = keys[i] > largest ? keys[i] : largest;
    int64_t *next = tn__indices(largest + 2, 0);
    if (!next)
        return tn__out_of_memory();
    for (int64_t i = 0; i < count; i++)
        next[keys[i] + 1]++;
    for (int64_t key = 0; key < largest; key++)
        next[key + 1] += next[key];
    for (int64_t i = 0; i < count; i++)
        order[next[keys[i]]++] = i;
    tn__free(next);
    return TN_OK;
}

/* The neighbours of a node are its row in both halves: the matrix and its transpose. */
typedef struct graph {
    tn__csr half[2];
} graph;

tn_status tn__csr_colours(const tn__csr *a, int64_t *colours) {
    graph g = {{*a}};
    int64_t *taken_near = tn__indices(a->rows + 1, -1); /* for each colour, the last node with such a neighbour */
    tn_status status = taken_near ? tn__csr_transpose(a, &g.half[1]) : tn__out_of_memory();
    for (int64_t i = 0; status == TN_OK && i < a->rows; i++) {
        for (const tn__csr *half = g.half; half < g.half + 2; half++)
            for (int64_t k = half->start[i]; k < half->start[i + 1] && half->column[k] < i; k++)
                taken_near[colours[half->column[k]]] = i;
        colours[i] = 0;
        while (taken_near[colours[i]] == i)
            colours[i]++;
    }
    tn__csr_free(&g.half[1]);
    tn__free(taken_near);
    return status;
}

typedef struct search {
    graph graph;
    int64_t *by_degree, *rank; /* the nodes from the lowest degree up, and each one's position there */
    int64_t *depth;            /* -1 until a node is reached */
} search;

/* Lists the component of `root` breadth first, each node's new neighbours by rising degree. Returns its size. */
static int64_t sweep(const search *s, int64_t root, int64_t *queue) {
    int64_t size = 1;
    queue[0] = root;
    s->depth[root] = 0;
    for (int64_t head = 0; head < size; head++) {
        int64_t node = queue[head], first = size;
        for (const tn__csr *half = s->graph.half; half < s->graph.half + 2; half++)
            for (int64_t k = half->start[node]; k < half->start[node + 1]; k++)
                if (s->depth[half->column[k]] < 0) {
                    s->depth[half->column[k]] = s->depth[node] + 1;
                    queue[size++] = s->rank[half->column[k]];
                }
        tn__sort_indices(queue + first, size - first);
        for (int64_t k = first; k < size; k++)
            queue[k] = s->by_degree[queue[k]];
    }
    return size;
}

/* Sweeps from ever more remote roots for as long as that makes the component deeper, as George and Liu do. */
static int64_t sweep_from_periphery(const search *s, int64_t root, int64_t *queue) {
    for (int64_t deepest = -1;;) {
        int64_t size = sweep(s, root, queue), depth = s->depth[queue[size - 1]];
        if (depth <= deepest)
            return size;
        deepest = depth;
        root = queue[size - 1];
        for (int64_t k = 0; k < size; k++) {
            if (s->depth[queue[k]] == depth && s->rank[queue[k]] < s->rank[root])
                root = queue[k];
            s->depth[queue[k]] = -1;
        }
    }
}

static tn_status order_components(search *s, int64_t *order) {
    const tn__csr *a = &s->graph.half[0];
    int64_t n = a->rows;
    TN__TRY(tn__csr_transpose(a, &s->graph.half[1]));
    for (int64_t i = 0; i < n; i++)
        s->rank[i] = tn__csr_length(a, i) + tn__csr_length(&s->graph.half[1], i);
    TN__TRY(tn__order_by_key(s->rank, n, s->by_degree));
    for (int64_t i = 0; i < n; i++)
        s->rank[s->by_degree[i]] = i;
    for (int64_t i = 0, listed = 0; i < n; i++)
        if (s->depth[s->by_degree[i]] < 0)
            listed += sweep_from_periphery(s, s->by_degree[i], order + listed);
    for (int64_t i = 0; i < n / 2; i++) {
        int64_t node = order[i];
        order[i] = order[n - 1 - i];
        order[n - 1 - i] = node;
    }
    return TN_OK;
}

tn_status tn__csr_reverse_cuthill_mckee(const tn__csr *a, int64_t *order) {
    search s = {{{*a}}, tn__indices(a->rows, 0), tn__indices(a->rows, 0), tn__indices(a->rows, -1)};
    tn_status status = s.by_degree && s.rank && s.depth ? order_components(&s, order) : tn__out_of_memory();
    tn__csr_free(&s.graph.half[1]);
    tn__free(s.by_degree);
    tn__free(s.rank);
    tn__free(s.depth);
    return status;
}
