/* Smoothed aggregation, after Vanek, Mandel and Brezina. */
#include "base/memory.h"
#include "solve/multigrid/coarsening.h"
#include <math.h>

enum { UNASSIGNED = -1, LEFT_OUT = -2 };

/* What coarsening holds while it runs. */
typedef struct coarsening {
    const tn__fine_grid *fine;
    const tn__csr *graph; /* the couplings of nodes: the matrix itself, or `condensed` */
    tn__csr condensed, tentative, smoother;
    double *scale, *strongest; /* of each node: |diagonal|^-1/2, and its largest scaled coupling */
    bool *strong;              /* of each entry of the graph */
    int64_t aggregates, *aggregate;
    int64_t *first, *members; /* the unknowns of aggregate g are members[first[g]] up to members[first[g + 1]] */
    double *basis, *weights;  /* Q and R of each aggregate's share of the near-null space */
} coarsening;

static int64_t node_of(const coarsening *c, int64_t unknown) {
    return c->fine->unknowns->node ? c->fine->unknowns->node[unknown] : unknown;
}

/* The coupling of two nodes is the sum of the sizes of their entries, each scaled by its diagonals. */
static tn_status condense(coarsening *c) {
    const tn__csr *a = c->fine->a;
    int64_t nodes = c->fine->unknowns->nodes, entries = tn__csr_entries(a);
    /* It is the product N^T |S A S| N, where N gives each unknown its node, and S = |D|^-1/2. */
    tn__csr sizes = {a->rows, a->columns, a->start, a->column, tn__reals(entries)}, spread = {0}, gather = {0},
            half = {0};
    tn_status status =
        sizes.value ? tn__csr_selection(c->fine->unknowns->node, a->rows, nodes, &spread) : tn__out_of_memory();
    if (status == TN_OK) {
        for (int64_t k = 0; k < entries; k++)
            sizes.value[k] = fabs(a->value[k]);
        for (int64_t i = 0; i < a->rows; i++)
            spread.value[i] = sqrt(fabs(c->fine->inverse[i]));
        status = tn__csr_multiply(&sizes, &spread, &half);
    }
    if (status == TN_OK)
        status = tn__csr_transpose(&spread, &gather);
    if (status == TN_OK)
        status = tn__csr_multiply(&gather, &half, &c->condensed);
    tn__free(sizes.value);
    tn__csr_free(&spread);
    tn__csr_free(&gather);
    tn__csr_free(&half);
    c->graph = &c->condensed;
    return status;
}

static double coupling(const coarsening *c, int64_t i, int64_t k) {
    int64_t j = c->graph->column[k];
    return j == i ? 0 : fabs(c->graph->value[k]) * (c->scale[i] * c->scale[j]);
}

static void scale_nodes(const void *context, tn__chunk chunk) {
    const coarsening *c = context;
    const tn__csr *g = c->graph;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double diagonal = fabs(tn__csr_at(g, i, i));
        c->scale[i] = diagonal > 0 ? 1 / sqrt(diagonal) : 0;
    }
}

static void weigh_nodes(const void *context, tn__chunk chunk) {
    const coarsening *c = context;
    const tn__csr *g = c->graph;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double others = 0, strongest = 0;
        for (int64_t k = g->start[i]; k < g->start[i + 1]; k++) {
            double own = coupling(c, i, k);
            others += g->column[k] == i ? 0 : fabs(g->value[k]);
            strongest = own > strongest ? own : strongest;
        }
        c->strongest[i] = strongest;
        c->aggregate[i] = others * c->scale[i] * c->scale[i] > 0.1 ? UNASSIGNED : LEFT_OUT;
    }
}

static void mark_strong(const void *context, tn__chunk chunk) {
    const coarsening *c = context;
    const tn__csr *g = c->graph;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        for (int64_t k = g->start[i]; k < g->start[i + 1]; k++) {
            int64_t j = g->column[k];
            double own = coupling(c, i, k), bar = c->strongest[c->strongest[i] > c->strongest[j] ? i : j];
            c->strong[k] = own > 0 && own >= c->fine->strength * bar && c->aggregate[j] != LEFT_OUT;
        }
}

/* Marks the strong couplings, and leaves out the nodes whose diagonal is so dominant that smoothing does all. */
static void find_strong(coarsening *c) {
    const tn__csr *g = c->graph;
    int threads = tn__threads_for(tn__csr_entries(g));
    tn__parallel(threads, g->rows, scale_nodes, c);
    tn__parallel(threads, g->rows, weigh_nodes, c);
    tn__parallel(threads, g->rows, mark_strong, c);
}

/* Whether a node has strong neighbours, none of them in an aggregate. */
static bool can_found(const coarsening *c, int64_t i) {
    bool any = false;
    for (int64_t k = c->graph->start[i]; k < c->graph->start[i + 1]; k++) {
        if (c->strong[k] && c->aggregate[c->graph->column[k]] != UNASSIGNED)
            return false;
        any = any || c->strong[k];
    }
    return any;
}

/* The aggregate of the neighbour that a node is most strongly coupled to, or LEFT_OUT. */
static int64_t nearest_aggregate(const coarsening *c, int64_t i) {
    int64_t nearest = LEFT_OUT;
    double strongest = 0;
    for (int64_t k = c->graph->start[i]; k < c->graph->start[i + 1]; k++)
        if (c->aggregate[c->graph->column[k]] >= 0 && coupling(c, i, k) > strongest) {
            strongest = coupling(c, i, k);
            nearest = c->aggregate[c->graph->column[k]];
        }
    return nearest;
}

typedef struct joining {
    const coarsening *c;
    int64_t *joined;
} joining;

static void join_nearest(const void *context, tn__chunk chunk) {
    const coarsening *c = ((const joining *)context)->c;
    int64_t *joined = ((const joining *)context)->joined;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        joined[i] = c->aggregate[i] == UNASSIGNED ? nearest_aggregate(c, i) : c->aggregate[i];
}

/* Whole neighbourhoods become aggregates, and the nodes between them join the nearest. */
static tn_status form_aggregates(coarsening *c) {
    const tn__csr *g = c->graph;
    for (int64_t i = 0; i < g->rows; i++) {
        if (c->aggregate[i] != UNASSIGNED || !can_found(c, i))
            continue;
        for (int64_t k = g->start[i]; k < g->start[i + 1]; k++)
            if (c->strong[k])
                c->aggregate[g->column[k]] = c->aggregates;
        c->aggregate[i] = c->aggregates++;
    }
    int64_t *joined = tn__allocate((size_t)g->rows, sizeof *joined);
    if (!joined)
        return tn__out_of_memory();
    tn__parallel(tn__threads_for(tn__csr_entries(g)), g->rows, join_nearest, &(joining){c, joined});
    tn__free(c->aggregate);
    c->aggregate = joined;
    return TN_OK;
}

static tn_status list_members(coarsening *c) {
    int64_t n = c->fine->a->rows;
    c->first = tn__indices(c->aggregates + 1, 0);
    c->members = tn__allocate((size_t)n, sizeof *c->members);
    if (!c->first || !c->members)
        return tn__out_of_memory();
    for (int64_t i = 0; i < n; i++)
        if (c->aggregate[node_of(c, i)] >= 0)
            c->first[c->aggregate[node_of(c, i)]]++;
    for (int64_t g = 0; g < c->aggregates; g++)
        c->first[g + 1] += c->first[g];
    for (int64_t i = n - 1; i >= 0; i--)
        if (c->aggregate[node_of(c, i)] >= 0)
            c->members[--c->first[c->aggregate[node_of(c, i)]]] = i;
    return TN_OK;
}

/* Over the unknowns of aggregate g, the inner product of two columns of the basis. */
static double basis_dot(const coarsening *c, int64_t g, int64_t left, int64_t right) {
    int64_t modes = c->fine->unknowns->modes;
    double sum = 0;
    for (int64_t m = c->first[g]; m < c->first[g + 1]; m++)
        sum += c->basis[c->members[m] * modes + left] * c->basis[c->members[m] * modes + right];
    return sum;
}

/* Gram-Schmidt on one aggregate's rows of the near-null space. It drops dependent columns, and returns the rank. */
static int64_t orthonormalise(const coarsening *c, int64_t g) {
    int64_t modes = c->fine->unknowns->modes, rank = 0;
    const int64_t *begin = c->members + c->first[g], *end = c->members + c->first[g + 1];
    double *q = c->basis, *r = c->weights + g * modes * modes;
    for (int64_t mode = 0; mode < modes; mode++) {
        for (const int64_t *i = begin; i < end; i++)
            q[*i * modes + rank] = c->fine->unknowns->near_null[*i * modes + mode];
        double before = sqrt(basis_dot(c, g, rank, rank));
        for (int64_t earlier = 0; earlier < rank; earlier++) {
            double weight = r[earlier * modes + mode] = basis_dot(c, g, earlier, rank);
            for (const int64_t *i = begin; i < end; i++)
                q[*i * modes + rank] -= weight * q[*i * modes + earlier];
        }
        double length = sqrt(basis_dot(c, g, rank, rank));
        if (!(length > 1e-8 * before))
            continue;
        for (const int64_t *i = begin; i < end; i++)
            q[*i * modes + rank] /= length;
        r[rank++ * modes + mode] = length;
    }
    return rank;
}

typedef struct spanning {
    const coarsening *c;
    int64_t *offset;
    const tn__unknowns *coarse;
} spanning;

static void find_bases(const void *context, tn__chunk chunk) {
    const coarsening *c = ((const spanning *)context)->c;
    int64_t *offset = ((const spanning *)context)->offset;
    for (int64_t g = chunk.first; g < chunk.end; g++)
        offset[g + 1] = orthonormalise(c, g);
}

static void fill_tentative(const void *context, tn__chunk chunk) {
    const coarsening *c = ((const spanning *)context)->c;
    int64_t *offset = ((const spanning *)context)->offset, modes = c->fine->unknowns->modes;
    const tn__unknowns *coarse = ((const spanning *)context)->coarse;
    const tn__csr *t = &c->tentative;
    for (int64_t g = chunk.first; g < chunk.end; g++)
        for (int64_t j = offset[g], q = 0; j < offset[g + 1]; j++, q++) {
            for (int64_t m = c->first[g]; m < c->first[g + 1]; m++) {
                t->column[t->start[c->members[m]] + q] = j;
                t->value[t->start[c->members[m]] + q] = c->basis[c->members[m] * modes + q];
            }
            for (int64_t mode = 0; mode < modes; mode++)
                coarse->near_null[j * modes + mode] = c->weights[(g * modes + q) * modes + mode];
            if (coarse->node)
                coarse->node[j] = g;
        }
}

/* Each aggregate becomes a node, with an unknown for each of its basis vectors. `offset` has room for their starts. */
static tn_status make_tentative(coarsening *c, int64_t *offset, tn__unknowns *coarse) {
    int64_t n = c->fine->a->rows, modes = c->fine->unknowns->modes;
    tn__csr *t = &c->tentative;
    tn__parallel(tn__threads_for(n), c->aggregates, find_bases, &(spanning){c, offset, coarse});
    for (int64_t g = 0; g < c->aggregates; g++)
        offset[g + 1] += offset[g];
    int64_t size = offset[c->aggregates];
    *coarse = (tn__unknowns){modes > 1 ? c->aggregates : size, modes > 1 ? tn__indices(size, 0) : NULL, modes,
                             tn__reals(size * modes)};
    if (!coarse->near_null || (modes > 1 && !coarse->node))
        return tn__out_of_memory();
    TN__TRY(tn__csr_begin(n, size, t));
    for (int64_t i = 0; i < n; i++) {
        int64_t g = c->aggregate[node_of(c, i)];
        t->start[i + 1] = g < 0 ? 0 : offset[g + 1] - offset[g];
    }
    TN__TRY(tn__csr_reserve(t));
    tn__parallel(tn__threads_for(n), c->aggregates, fill_tentative, &(spanning){c, offset, coarse});
    return TN_OK;
}

/* Whether the prolongation's smoother keeps entry k of row i. */
static bool keeps(const coarsening *c, int64_t i, int64_t k) {
    int64_t j = c->fine->a->column[k];
    if (c->fine->unknowns->node || c->fine->unknowns->modes > 1)
        return true;
    return j == i || c->strong[k] || c->aggregate[j] == LEFT_OUT;
}

static void count_smoother(const void *context, tn__chunk chunk) {
    const coarsening *c = context;
    const tn__csr *a = c->fine->a, *s = &c->smoother;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        for (int64_t k = a->start[i]; k < a->start[i + 1] && c->aggregate[node_of(c, i)] != LEFT_OUT; k++)
            s->start[i + 1] += keeps(c, i, k);
}

static void fill_smoother(const void *context, tn__chunk chunk) {
    const coarsening *c = context;
    const tn__csr *a = c->fine->a, *s = &c->smoother;
    const double *mode = c->fine->unknowns->near_null;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double factor = -4 / (3 * c->fine->radius) * c->fine->inverse[i], dropped = 0;
        int64_t at = s->start[i], diagonal = -1;
        for (int64_t k = a->start[i]; k < a->start[i + 1] && tn__csr_length(s, i) > 0; k++) {
            if (!keeps(c, i, k)) {
                dropped += mode[i] == 0 ? 0 : a->value[k] * fmax(-4, fmin(mode[a->column[k]] / mode[i], 4));
                continue;
            }
            diagonal = a->column[k] == i ? at : diagonal;
            s->column[at] = a->column[k];
            s->value[at++] = factor * a->value[k];
        }
        if (diagonal >= 0)
            s->value[diagonal] += 1 + factor * dropped;
    }
}

/* I - 4 / (3 radius) D^-1 A. Weak couplings, which would only fill the coarse grids, move to the diagonal in a way that
 * leaves the near-null vector's image alone. With several vectors there is no such way, and they stay. */
static tn_status make_smoother(coarsening *c) {
    const tn__csr *a = c->fine->a;
    tn__csr *s = &c->smoother;
    TN__TRY(tn__csr_begin(a->rows, a->rows, s));
    tn__parallel(tn__threads_for(tn__csr_entries(a)), a->rows, count_smoother, c);
    TN__TRY(tn__csr_reserve(s));
    tn__parallel(tn__threads_for(tn__csr_entries(a)), a->rows, fill_smoother, c);
    return TN_OK;
}

static tn_status coarsen(coarsening *c, tn__csr *p, tn__unknowns *coarse) {
    const tn__unknowns *unknowns = c->fine->unknowns;
    if (unknowns->node)
        TN__TRY(condense(c));
    c->scale = tn__reals(unknowns->nodes);
    c->strongest = tn__reals(unknowns->nodes);
    c->aggregate = tn__allocate((size_t)unknowns->nodes, sizeof *c->aggregate);
    c->strong = tn__allocate((size_t)tn__csr_entries(c->graph), sizeof *c->strong);
    if (!c->scale || !c->strongest || !c->aggregate || !c->strong)
        return tn__out_of_memory();
    find_strong(c);
    TN__TRY(form_aggregates(c));
    TN__TRY(list_members(c));

    c->basis = tn__reals(c->fine->a->rows * unknowns->modes);
    c->weights = tn__reals(c->aggregates * unknowns->modes * unknowns->modes);
    int64_t *offset = tn__indices(c->aggregates + 1, 0);
    tn_status status = c->basis && c->weights && offset ? make_tentative(c, offset, coarse) : tn__out_of_memory();
    tn__free(offset);
    TN__TRY(status);
    if (!c->fine->smooths)
        return tn__csr_copy(&c->tentative, p);
    TN__TRY(make_smoother(c));
    return tn__csr_multiply(&c->smoother, &c->tentative, p);
}

tn_status tn__coarsen_by_aggregates(const tn__fine_grid *fine, tn__csr *prolongation, tn__unknowns *coarse) {
    coarsening c = {.fine = fine, .graph = fine->a};
    tn_status status = coarsen(&c, prolongation, coarse);
    tn__csr_free(&c.condensed);
    tn__csr_free(&c.tentative);
    tn__csr_free(&c.smoother);
    void *arrays[] = {c.scale, c.strongest, c.strong, c.aggregate, c.first, c.members, c.basis, c.weights};
    for (size_t i = 0; i < TN__COUNT(arrays); i++)
        tn__free(arrays[i]);
    return status;
}
