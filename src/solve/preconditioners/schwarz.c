/* One-level additive Schwarz: the sum of solves on overlapping subdomains. Their matrices lie along the diagonal of a
 * larger one, so one inner preconditioner serves them all, and its kernels work on all at once. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"

typedef struct dividing {
    const tn__csr *a;
    const tn__csr *graph; /* of the nodes: `a` itself, or `nodes` */
    tn__csr nodes, extended;
    int64_t block;
    int64_t *owner, *member_of; /* of each node: its own subdomain, and the last that has taken it in */
    int64_t *queue;             /* the nodes of the subdomain in work */
    int64_t *position;          /* of each unknown in the extended matrix, if it is in that subdomain */
    int64_t *picked;            /* the unknown that each row of the extended matrix stands for */
    size_t capacities[4];
} dividing;

/* Grows a subdomain breadth first from free nodes, and then adds the layers around it. Returns its size. */
static int64_t grow(dividing *d, int64_t subdomain, int64_t *seed, int64_t size, int32_t overlap) {
    const tn__csr *g = d->graph;
    int64_t count = 0;
    for (int64_t head = 0; count < size; head++) {
        while (*seed < g->rows && d->owner[*seed] >= 0)
            ++*seed;
        if (head == count && *seed == g->rows)
            break;
        if (head == count)
            d->owner[d->queue[count++] = *seed] = subdomain;
        for (int64_t k = g->start[d->queue[head]]; k < g->start[d->queue[head] + 1] && count < size; k++)
            if (d->owner[g->column[k]] < 0)
                d->owner[d->queue[count++] = g->column[k]] = subdomain;
    }
    for (int64_t i = 0; i < count; i++)
        d->member_of[d->queue[i]] = subdomain;
    for (int64_t head = 0; overlap-- > 0 && head < count;)
        for (int64_t end = count; head < end; head++)
            for (int64_t k = g->start[d->queue[head]]; k < g->start[d->queue[head] + 1]; k++)
                if (d->member_of[g->column[k]] != subdomain)
                    d->member_of[d->queue[count++] = g->column[k]] = subdomain;
    tn__sort_indices(d->queue, count);
    return count;
}

static tn_status append(dividing *d, int64_t subdomain, int64_t nodes) {
    const tn__csr *a = d->a;
    tn__csr *e = &d->extended;
    int64_t first = e->rows, entries = first ? tn__csr_entries(e) : 0, most = entries;
    e->columns = e->rows += nodes * d->block;
    TN__TRY(tn__reserve(&d->picked, &d->capacities[0], (size_t)e->rows, sizeof *d->picked));
    for (int64_t i = first; i < e->rows; i++) {
        d->picked[i] = d->queue[(i - first) / d->block] * d->block + i % d->block;
        d->position[d->picked[i]] = i;
        most += tn__csr_length(a, d->picked[i]);
    }
    TN__TRY(tn__reserve(&e->start, &d->capacities[1], (size_t)e->rows + 1, sizeof *e->start));
    TN__TRY(tn__reserve(&e->column, &d->capacities[2], (size_t)most + 1, sizeof *e->column));
    TN__TRY(tn__reserve(&e->value, &d->capacities[3], (size_t)most + 1, sizeof *e->value));
    for (int64_t i = first; i < e->rows; i++) {
        e->start[i] = entries;
        for (int64_t k = a->start[d->picked[i]]; k < a->start[d->picked[i] + 1]; k++)
            if (d->member_of[a->column[k] / d->block] == subdomain) {
                e->column[entries] = d->position[a->column[k]];
                e->value[entries++] = a->value[k];
            }
    }
    e->start[e->rows] = entries;
    return TN_OK;
}

static tn_status divide(tn_preconditioner *m, dividing *d) {
    tn_preconditioner_options options = m->options;
    if (d->block > 1) {
        TN__TRY(tn__csr_condense(d->a, d->block, &d->nodes));
        d->graph = &d->nodes;
    }
    for (int64_t subdomain = 0, seed = 0, nodes;; subdomain++) {
        nodes = grow(d, subdomain, &seed, tn__ceil_div(tn__min(options.subdomain_rows, d->a->rows), d->block),
                     options.overlap);
        if (nodes == 0)
            break;
        TN__TRY(append(d, subdomain, nodes));
    }
    options.near_null_space = options.coordinates = TN_NONE; /* they have the rows of the whole */
    return tn__set_part(m, d->picked, d->a->rows, &d->extended, options.inner ? options.inner : TN_PRECOND_ILU,
                        &options, &m->parts[0]);
}

tn_status tn__set_up_schwarz(tn_preconditioner *m, const tn__setup_input *in) {
    int64_t n = in->a->rows, *indices = tn__indices(4 * n, -1);
    if (!indices)
        return tn__out_of_memory();
    dividing d = {in->a,
                  in->a,
                  .block = m->options.block_size,
                  .owner = indices,
                  .member_of = indices + n,
                  .queue = indices + 2 * n,
                  .position = indices + 3 * n};
    tn_status status = divide(m, &d);
    tn__csr_free(&d.nodes);
    tn__csr_free(&d.extended);
    tn__free(d.picked);
    tn__free(indices);
    return status;
}
