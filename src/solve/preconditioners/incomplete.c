/* Incomplete factorisations, A ~ (D + L) D^-1 (D + U): ILU(p); IC(p), which is the same with L = U^T; and symmetric
 * Gauss-Seidel, which eliminates nothing between nodes. On a pattern of whole blocks each is its own block form. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>

/* What a factorisation holds while it runs. */
typedef struct factoring {
    tn__csr a;      /* in the order of the factorisation */
    int64_t *order; /* or NULL */
    int64_t block;
    bool is_gauss_seidel;
    tn__csr nodes, padded; /* the pattern of blocks, and the matrix on it */
    tn__csr turn, turned;  /* see turn_rows */
    tn__csr factors, transposed;
    int64_t *pivot;            /* the position of each row's diagonal in `factors` */
    int64_t *next, *by_column; /* one row as a linked list, and something about each of its columns */
    int64_t *levels;           /* of fill, for each entry of `factors` */
} factoring;

static void free_factoring(factoring *f) {
    tn__csr_free(&f->a);
    tn__csr_free(&f->nodes);
    tn__csr_free(&f->padded);
    tn__csr_free(&f->turn);
    tn__csr_free(&f->turned);
    tn__csr_free(&f->factors);
    tn__csr_free(&f->transposed);
    tn__free(f->order);
    tn__free(f->pivot);
    tn__free(f->next);
    tn__free(f->by_column);
    tn__free(f->levels);
}

/* Puts a column into the list, somewhere after `from`, or lowers its level. The list's head and end are column n. */
static void link_column(factoring *f, int64_t from, int64_t column, int64_t level) {
    while (f->next[from] < column)
        from = f->next[from];
    if (f->next[from] != column) {
        f->next[column] = f->next[from];
        f->next[from] = column;
    } else if (f->by_column[column] < level) {
        return;
    }
    f->by_column[column] = level;
}

/* Lists row i's own columns, its diagonal, and what elimination adds up to level `fill`. */
static void list_row(factoring *f, int64_t i, int64_t fill) {
    const tn__csr *a = &f->a, *lu = &f->factors;
    int64_t n = a->rows;
    f->next[n] = n;
    for (int64_t k = a->start[i + 1] - 1; k >= a->start[i]; k--)
        link_column(f, n, a->column[k], 0);
    link_column(f, n, i, 0);
    for (int64_t j = f->next[n]; j < i && fill > 0; j = f->next[j])
        for (int64_t k = f->pivot[j] + 1, from = j; k < lu->start[j + 1]; k++) {
            int64_t level = f->by_column[j] + f->levels[k] + 1;
            if (level <= fill) {
                link_column(f, from, lu->column[k], level);
                from = lu->column[k];
            }
        }
}

static tn_status find_pattern(factoring *f, int64_t fill) {
    tn__csr *lu = &f->factors;
    int64_t n = f->a.rows, count = 0;
    size_t capacities[2] = {0};
    TN__TRY(tn__csr_begin(n, n, lu));
    for (int64_t i = 0; i < n; i++) {
        list_row(f, i, fill);
        for (int64_t j = f->next[n]; j < n; j = f->next[j], count++) {
            TN__TRY(tn__reserve(&lu->column, &capacities[0], (size_t)count + 1, sizeof *lu->column));
            TN__TRY(tn__reserve(&f->levels, &capacities[1], (size_t)count + 1, sizeof *f->levels));
            lu->column[count] = j;
            f->levels[count] = f->by_column[j];
            if (j == i)
                f->pivot[i] = count;
        }
        lu->start[i + 1] = count;
    }
    lu->value = tn__reals(count);
    return lu->value ? TN_OK : tn__out_of_memory();
}

/* The order in which the nodes of one colour are together. */
static tn_status order_by_colour(factoring *f, const tn__csr *graph) {
    int64_t n = graph->rows * f->block, *colours = tn__indices(n, 0);
    f->order = tn__indices(n, 0);
    tn_status status = colours && f->order ? tn__csr_colours(graph, colours) : tn__out_of_memory();
    for (int64_t i = n - 1; status == TN_OK && i >= 0; i--)
        colours[i] = colours[i / f->block];
    if (status == TN_OK)
        status = tn__order_by_key(colours, n, f->order);
    tn__free(colours);
    return status;
}

static tn_status begin(factoring *f, const tn__csr *a, bool multicolor, int64_t fill) {
    if (f->block > 1) {
        TN__TRY(tn__csr_condense(a, f->block, &f->nodes));
        TN__TRY(tn__csr_pad(a, &f->nodes, f->block, &f->padded));
        a = &f->padded;
    }
    if (multicolor)
        TN__TRY(order_by_colour(f, f->block > 1 ? &f->nodes : a));
    TN__TRY(multicolor ? tn__csr_reorder(a, f->order, &f->a) : tn__csr_copy(a, &f->a));
    f->pivot = tn__indices(a->rows, 0);
    f->next = tn__indices(a->rows + 1, 0);
    f->by_column = tn__indices(a->rows, 0);
    return f->pivot && f->next && f->by_column ? find_pattern(f, fill) : tn__out_of_memory();
}

/* Row i of the factors of A + shift * diag(A). What falls outside the pattern is dropped. */
static void eliminate_row(factoring *f, int64_t i, double shift) {
    const tn__csr *a = &f->a;
    tn__csr *lu = &f->factors;
    int64_t first = lu->start[i], end = lu->start[i + 1], *position = f->by_column;
    for (int64_t k = first; k < end; k++) {
        position[lu->column[k]] = k;
        lu->value[k] = 0;
    }
    for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
        lu->value[position[a->column[k]]] = a->value[k];
    lu->value[f->pivot[i]] *= 1 + shift;
    for (int64_t k = first; k < f->pivot[i]; k++) {
        int64_t j = lu->column[k];
        double multiplier = lu->value[k] / lu->value[f->pivot[j]];
        for (int64_t u = f->pivot[j] + 1; u < lu->start[j + 1]; u++) {
            if (f->is_gauss_seidel && j / f->block != i / f->block && j / f->block != lu->column[u] / f->block)
                break;
            int64_t at = position[lu->column[u]];
            if (at >= first && at < end && lu->column[at] == lu->column[u])
                lu->value[at] -= multiplier * lu->value[u];
        }
    }
}

/* Returns the first row, in the matrix's own numbering, whose pivot is useless, or -1. For a definite matrix that
 * includes one that has lost its sign or nearly all its size. */
static int64_t eliminate(factoring *f, tn_dtype type, bool definite, double shift) {
    double largest = type == TN_F32 ? FLT_MAX : DBL_MAX;
    for (int64_t i = 0; i < f->a.rows; i++) {
        eliminate_row(f, i, shift);
        double pivot = f->factors.value[f->pivot[i]], own = tn__csr_at(&f->a, i, i);
        bool usable = fabs(pivot) <= largest && fabs(1 / pivot) <= largest && fabs(pivot) > DBL_EPSILON * fabs(own);
        if (!usable || (definite && pivot / own < 1e-10))
            return f->order ? f->order[i] : i;
    }
    return -1;
}

/* Elimination in a real form divides by the real part of each pivot. So it gets the rows multiplied by the phases that
 * make the diagonal real, which changes nothing else. */
static tn_status turn_rows(tn_preconditioner *m, factoring *f, const tn__csr **a) {
    int64_t n = (*a)->rows;
    if (!m->is_complex)
        return TN_OK;
    TN__TRY(tn__csr_begin(n, n, &f->turn));
    for (int64_t i = 0; i < n; i++)
        f->turn.start[i + 1] = 2;
    TN__TRY(tn__csr_reserve(&f->turn));
    for (int64_t k = 0; k < 2 * n; k++) {
        int64_t i = k / 2, j = f->turn.column[k] = i - i % 2 + k % 2;
        double size = hypot(tn__csr_at(*a, i, i), tn__csr_at(*a, i, i ^ 1));
        f->turn.value[k] = size > 0 ? tn__csr_at(*a, j, i) / size : i == j;
    }
    TN__TRY(tn__csr_multiply(&f->turn, *a, &f->turned));
    *a = &f->turned;
    return tn__preconditioner_pack(m, &f->turn, &m->permutation);
}

/* With w the relaxation, M = (D / w + L) (D / w)^-1 (D / w + U) / (2 - w). */
static tn_status factor_gauss_seidel(tn_preconditioner *m, factoring *f, const tn__csr *a) {
    f->is_gauss_seidel = true;
    TN__TRY(turn_rows(m, f, &a));
    TN__TRY(begin(f, a, true, 0));
    for (int64_t i = 0; i < f->a.rows; i++)
        for (int64_t k = f->a.start[i]; k < f->a.start[i + 1]; k++)
            f->a.value[k] /= f->a.column[k] / f->block == i / f->block ? m->options.relaxation : 1;
    int64_t row = eliminate(f, m->type, false, 0);
    if (row >= 0)
        return tn__raise(TN_ERR_NUMERIC, "sgs met a zero pivot in row %" PRId64, tn__row_named(m, row));
    return tn__set_triangles(m, &f->factors, &f->factors, 2 - m->options.relaxation, f->order);
}

static tn_status factor_lu(tn_preconditioner *m, factoring *f, const tn__csr *a) {
    TN__TRY(turn_rows(m, f, &a));
    TN__TRY(begin(f, a, m->options.multicolor, m->options.fill));
    int64_t row = eliminate(f, m->type, false, 0);
    if (row >= 0)
        return tn__raise(TN_ERR_NUMERIC, "ilu met a zero pivot in row %" PRId64, tn__row_named(m, row));
    return tn__set_triangles(m, &f->factors, &f->factors, 1, f->order);
}

/* Manteuffel's remedy for a breakdown: a large enough shift makes the matrix diagonally dominant, and then none can
 * happen. No definite matrix needs more than its number of rows. */
static tn_status factor_cholesky(tn_preconditioner *m, factoring *f, const tn__csr *a) {
    TN__TRY(begin(f, a, m->options.multicolor, m->options.fill));
    for (int64_t row; (row = eliminate(f, m->type, true, m->info.shift)) >= 0;) {
        if (m->info.shift > (double)f->a.rows)
            return tn__raise(TN_ERR_NUMERIC,
                             "ic needs a definite matrix, but this one is indefinite: no shift mends row %" PRId64,
                             tn__row_named(m, row));
        m->info.shift = fmax(2 * m->info.shift, 1e-3);
    }
    TN__TRY(tn__csr_transpose(&f->factors, &f->transposed));
    return tn__set_triangles(m, &f->transposed, &f->factors, 1, f->order);
}

tn_status tn__set_up_incomplete(tn_preconditioner *m, const tn__setup_input *in) {
    factoring f = {.block = m->options.block_size};
    tn_status status = m->info.kind == TN_PRECOND_SGS  ? factor_gauss_seidel(m, &f, in->a)
                       : m->info.kind == TN_PRECOND_IC ? factor_cholesky(m, &f, in->a)
                                                       : factor_lu(m, &f, in->a);
    free_factoring(&f);
    return status;
}
