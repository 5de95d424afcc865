/* Ruge and Stuben's coarsening: the coarse grid is a set of rows that many others depend on strongly, and those others
 * interpolate from it by their own equations. */
#include "base/memory.h"
#include "solve/multigrid/coarsening.h"
#include <math.h>

enum { UNDECIDED = -2, FINE = -1 };

typedef struct splitting {
    const tn__fine_grid *fine;
    tn__csr depends, influences; /* the strong entries of A, and their transpose */
    int64_t *coarse;             /* each row's number on the coarse grid, UNDECIDED or FINE */
    /* Undecided rows, in a doubly linked list for each measure: how much the others want them to be coarse. */
    int64_t *measure, *next, *previous, *first, *last;
    tn__csr *prolongation;
} splitting;

/* How far entry k pulls its row along; positive if its sign is not the diagonal's. */
static double pull(const tn__fine_grid *fine, int64_t i, int64_t k) {
    return fine->a->column[k] == i ? 0 : -fine->a->value[k] * fine->inverse[i];
}

/* Counts the strong entries, or writes them if there is room. A row that its diagonal dominates has none. */
static void find_strong(const void *context, tn__chunk chunk) {
    const splitting *s = context;
    const tn__csr *a = s->fine->a, *out = &s->depends;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double strongest = 0, all = 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++) {
            double own = pull(s->fine, i, k);
            strongest = own > strongest ? own : strongest;
            all += fabs(own);
        }
        int64_t count = 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1] && all > 0.1; k++) {
            double own = pull(s->fine, i, k);
            if (!(own > 0 && own >= s->fine->strength * strongest))
                continue;
            if (out->column) {
                out->column[out->start[i] + count] = a->column[k];
                out->value[out->start[i] + count] = a->value[k];
            }
            count++;
        }
        if (!out->column)
            out->start[i + 1] = count;
    }
}

static void unlink_row(splitting *s, int64_t i) {
    *(s->previous[i] < 0 ? &s->first[s->measure[i]] : &s->next[s->previous[i]]) = s->next[i];
    *(s->next[i] < 0 ? &s->last[s->measure[i]] : &s->previous[s->next[i]]) = s->previous[i];
}

static void link_row(splitting *s, int64_t i, int64_t measure) {
    s->measure[i] = measure;
    s->previous[i] = s->last[measure];
    s->next[i] = -1;
    *(s->previous[i] < 0 ? &s->first[measure] : &s->next[s->previous[i]]) = i;
    s->last[measure] = i;
}

/* Changes the measure of the undecided rows that row i depends on, and returns the highest. */
static int64_t reweigh(splitting *s, int64_t i, int64_t change, int64_t highest) {
    for (int64_t k = s->depends.start[i]; k < s->depends.start[i + 1]; k++) {
        int64_t j = s->depends.column[k];
        if (s->coarse[j] != UNDECIDED)
            continue;
        unlink_row(s, j);
        link_row(s, j, s->measure[j] + change);
        highest = tn__max(highest, s->measure[j]);
    }
    return highest;
}

/* Makes the most wanted row coarse and those that depend on it fine, until all are decided. */
static void split(splitting *s, int64_t highest) {
    const tn__csr *t = &s->influences;
    for (int64_t i = 0; i < t->rows; i++) {
        s->coarse[i] = tn__csr_length(&s->depends, i) == 0 ? FINE : UNDECIDED;
        if (s->coarse[i] == UNDECIDED)
            link_row(s, i, tn__csr_length(t, i));
    }
    while (highest >= 0) {
        int64_t i = s->first[highest];
        if (i < 0) {
            highest--;
            continue;
        }
        unlink_row(s, i);
        s->coarse[i] = 0;
        for (int64_t k = t->start[i]; k < t->start[i + 1]; k++) {
            int64_t j = t->column[k];
            if (s->coarse[j] != UNDECIDED)
                continue;
            unlink_row(s, j);
            s->coarse[j] = FINE;
            highest = reweigh(s, j, 1, highest);
        }
        reweigh(s, i, -1, highest);
    }
}

/* Adds `weight` to the columns of row i of P, in proportion to how row j pulls on them. False if it pulls on none. */
static bool pass_on(const splitting *s, int64_t i, int64_t j, double weight) {
    const tn__csr *a = s->fine->a, *p = s->prolongation;
    double all = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (int64_t k = a->start[j], at = p->start[i]; k < a->start[j + 1]; k++) {
            int64_t column = s->coarse[a->column[k]];
            while (at < p->start[i + 1] && p->column[at] < column)
                at++;
            if (at == p->start[i + 1] || p->column[at] != column || pull(s->fine, j, k) <= 0)
                continue;
            if (pass == 0)
                all += a->value[k];
            else
                p->value[at] += weight * (a->value[k] / all);
        }
        if (all == 0)
            return false;
    }
    return true;
}

/* A strong fine neighbour is replaced by the coarse ones that both share, and a weak one by the row itself. */
static void interpolate(const void *context, tn__chunk chunk) {
    const splitting *s = context;
    const tn__csr *a = s->fine->a, *strong = &s->depends, *p = s->prolongation;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        int64_t at = p->start[i];
        if (s->coarse[i] != FINE) {
            p->column[at] = s->coarse[i];
            p->value[at] = 1;
            continue;
        }
        for (int64_t k = strong->start[i]; k < strong->start[i + 1]; k++)
            if (s->coarse[strong->column[k]] != FINE) {
                p->column[at] = s->coarse[strong->column[k]];
                p->value[at++] = strong->value[k];
            }
        double diagonal = 0;
        for (int64_t k = a->start[i], next = strong->start[i]; k < a->start[i + 1]; k++) {
            int64_t j = a->column[k];
            bool is_strong = next < strong->start[i + 1] && strong->column[next] == j;
            next += is_strong;
            if (!is_strong ||
                (s->coarse[j] == FINE && tn__csr_length(&s->depends, j) > 0 && !pass_on(s, i, j, a->value[k])))
                diagonal += a->value[k];
        }
        double inverse = diagonal * s->fine->inverse[i] > 0.05 ? 1 / diagonal : s->fine->inverse[i];
        for (int64_t k = p->start[i]; k < at; k++)
            p->value[k] *= -inverse;
    }
}

static tn_status coarsen(splitting *s, int64_t **memory) {
    const tn__csr *a = s->fine->a, *strong = &s->depends;
    tn__csr *p = s->prolongation;
    int64_t n = a->rows, count = 0;
    int threads = tn__threads_for(tn__csr_entries(a));
    TN__TRY(tn__csr_begin(n, n, &s->depends));
    tn__parallel(threads, n, find_strong, s);
    TN__TRY(tn__csr_reserve(&s->depends));
    tn__parallel(threads, n, find_strong, s);
    TN__TRY(tn__csr_transpose(strong, &s->influences));

    int64_t measures = 2 * tn__csr_longest(&s->influences, 0, n) + 1;
    s->coarse = *memory = tn__indices(4 * n + 2 * measures, -1);
    if (!s->coarse)
        return tn__out_of_memory();
    s->measure = s->coarse + n;
    s->next = s->measure + n;
    s->previous = s->next + n;
    s->first = s->previous + n;
    s->last = s->first + measures;
    split(s, measures - 1);
    for (int64_t i = 0; i < n; i++)
        s->coarse[i] = s->coarse[i] == FINE ? FINE : count++;

    TN__TRY(tn__csr_begin(n, count, p));
    for (int64_t i = 0; i < n; i++) {
        p->start[i + 1] = s->coarse[i] != FINE;
        for (int64_t k = strong->start[i]; k < strong->start[i + 1] && s->coarse[i] == FINE; k++)
            p->start[i + 1] += s->coarse[strong->column[k]] != FINE;
    }
    TN__TRY(tn__csr_reserve(p));
    tn__parallel(threads, n, interpolate, s);
    return TN_OK;
}

tn_status tn__coarsen_classically(const tn__fine_grid *fine, tn__csr *prolongation) {
    splitting s = {fine, .prolongation = prolongation};
    int64_t *memory = NULL;
    tn_status status = coarsen(&s, &memory);
    tn__csr_free(&s.depends);
    tn__csr_free(&s.influences);
    tn__free(memory);
    return status;
}
