#include "solve/dense/panels.h"

#include "base/integer.h"
#include "base/memory.h"
#include "base/parallel.h"
#include <cblas.h>

enum {
    COLUMNS = LAPACK_COL_MAJOR,
    LEAST_WIDTH = 64, /* of a panel; wider ones make faster updates, and fewer tasks */
    MOST_WIDTH = 256,
    LEAST_ORDER = 192, /* below which threads gain nothing */
    REFLECTORS = 64    /* that QR applies at once */
};

static int panel_width(int rows, int columns) {
    if (rows < LEAST_ORDER)
        return columns;
    return (int)tn__min(tn__round_up(tn__ceil_div(columns, 12), LEAST_WIDTH), MOST_WIDTH);
}

int tn__panel_threads(int rows, int columns) {
    return (int)tn__min(tn__thread_count(), tn__ceil_div(columns, panel_width(rows, columns)));
}

typedef struct factoring {
    int threads, m, n, width;
    double *a;
    /* Factors the `size` columns from `first`, which are up to date, and returns `info` within them. */
    lapack_int (*factor)(const struct factoring *f, int first, int size, int thread);
    /* Applies those columns to `count` later ones, from `column`. */
    void (*update)(const struct factoring *f, int first, int size, int column, int count, int thread);
    lapack_int *pivots;
    double *triangles, *work; /* QR's: [REFLECTORS, n], and [width, REFLECTORS] for each thread */

    int first; /* of the panel that is being applied */
    lapack_int *info;
} factoring;

static double *at(const factoring *f, int row, int column) { return f->a + (size_t)column * (size_t)f->m + row; }

static int size_from(const factoring *f, int first) { return (int)tn__min(f->width, tn__min(f->m, f->n) - first); }

static void factor_panel(const factoring *f, int first, int thread) {
    lapack_int info = size_from(f, first) > 0 ? f->factor(f, first, size_from(f, first), thread) : 0;
    if (info && !*f->info)
        *f->info = first + info;
}

/* Whoever updates the next panel factors it at once, while the others update the rest. */
static void update_panels(const void *context, tn__chunk chunk) {
    const factoring *f = context;
    int size = size_from(f, f->first);
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        int column = f->first + size + (int)i * f->width;
        f->update(f, f->first, size, column, (int)tn__min(f->width, f->n - column), chunk.thread);
        if (i == 0)
            factor_panel(f, column, chunk.thread);
    }
}

static lapack_int factor_by_panels(factoring f) {
    lapack_int info = 0;
    f.info = &info;
    factor_panel(&f, 0, 0);
    for (; size_from(&f, f.first) > 0; f.first += f.width)
        tn__parallel(f.threads, tn__ceil_div(f.n - f.first - size_from(&f, f.first), f.width), update_panels, &f);
    return info;
}

static lapack_int factor_lu(const factoring *f, int first, int size, int thread) {
    (void)thread;
    lapack_int info = LAPACKE_dgetrf_work(COLUMNS, f->m - first, size, at(f, first, first), f->m, f->pivots + first);
    for (int i = first; i < first + size; i++)
        f->pivots[i] += first;
    return info;
}

static void update_lu(const factoring *f, int first, int size, int column, int count, int thread) {
    (void)thread;
    int below = first + size;
    LAPACKE_dlaswp_work(COLUMNS, count, at(f, 0, column), f->m, first + 1, below, f->pivots, 1);
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, size, count, 1, at(f, first, first),
                f->m, at(f, first, column), f->m);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, f->m - below, count, size, -1, at(f, below, first), f->m,
                at(f, first, column), f->m, 1, at(f, below, column), f->m);
}

/* Gives each panel the row exchanges of those after it. */
static void exchange_rows(const void *context, tn__chunk chunk) {
    const factoring *f = context;
    for (int first = (int)chunk.first * f->width; first < chunk.end * f->width; first += f->width)
        LAPACKE_dlaswp_work(COLUMNS, f->width, at(f, 0, first), f->m, first + f->width + 1, f->n, f->pivots, 1);
}

lapack_int tn__panel_lu(int threads, int n, double *a, lapack_int *pivots) {
    factoring f = {threads, n, n, panel_width(n, n), a, factor_lu, update_lu, .pivots = pivots};
    lapack_int info = factor_by_panels(f);
    tn__parallel(threads, (n - 1) / f.width, exchange_rows, &f);
    return info;
}

static lapack_int factor_cholesky(const factoring *f, int first, int size, int thread) {
    (void)thread;
    lapack_int info = LAPACKE_dpotrf_work(COLUMNS, 'L', size, at(f, first, first), f->m);
    if (info == 0 && first + size < f->m)
        cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, f->m - first - size, size, 1,
                    at(f, first, first), f->m, at(f, first + size, first), f->m);
    return info;
}

static void update_cholesky(const factoring *f, int first, int size, int column, int count, int thread) {
    (void)thread;
    int below = column + count;
    cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, count, size, -1, at(f, column, first), f->m, 1,
                at(f, column, column), f->m);
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, f->m - below, count, size, -1, at(f, below, first), f->m,
                at(f, column, first), f->m, 1, at(f, below, column), f->m);
}

lapack_int tn__panel_cholesky(int threads, int n, double *a) {
    return factor_by_panels(
        (factoring){threads, n, n, panel_width(n, n), a, factor_cholesky, .update = update_cholesky});
}

static int reflectors_of(int count) { return (int)tn__min(count, REFLECTORS); }

static double *work_of(const factoring *f, int thread) {
    return f->work + (size_t)thread * (size_t)f->width * REFLECTORS;
}

static lapack_int factor_qr(const factoring *f, int first, int size, int thread) {
    return LAPACKE_dgeqrt_work(COLUMNS, f->m - first, size, reflectors_of(size), at(f, first, first), f->m,
                               f->triangles + (size_t)first * REFLECTORS, REFLECTORS, work_of(f, thread));
}

static void reflect(const factoring *f, char transpose, int first, int size, double *columns, int count, int thread) {
    LAPACKE_dgemqrt_work(COLUMNS, 'L', transpose, f->m - first, count, size, reflectors_of(size), at(f, first, first),
                         f->m, f->triangles + (size_t)first * REFLECTORS, REFLECTORS, columns + first, f->m,
                         work_of(f, thread));
}

static void update_qr(const factoring *f, int first, int size, int column, int count, int thread) {
    reflect(f, 'T', first, size, at(f, 0, column), count, thread);
}

typedef struct expansion {
    const factoring *f;
    double *q;
} expansion;

/* Columns of the identity are changed only by the reflectors up to their own. The last take longest, so go first. */
static void expand_q(const void *context, tn__chunk chunk) {
    const factoring *f = ((const expansion *)context)->f;
    int order = (int)tn__min(f->m, f->n), last = (order - 1) / f->width;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        int first = (last - (int)i) * f->width, size = size_from(f, first);
        double *columns = ((const expansion *)context)->q + (size_t)first * (size_t)f->m;
        LAPACKE_dlaset_work(COLUMNS, 'A', size, size, 0, 1, columns + first, f->m);
        reflect(f, 'N', 0, first + size, columns, size, chunk.thread);
    }
}

tn_status tn__panel_qr(int threads, int m, int n, double *a, double *q) {
    int width = (int)tn__round_up(tn__min(panel_width(m, n), MOST_WIDTH), REFLECTORS), order = (int)tn__min(m, n);
    double *memory = tn__allocate((size_t)order + (size_t)threads * (size_t)width, REFLECTORS * sizeof *memory);
    if (!memory)
        return tn__out_of_memory();
    factoring f = {threads,
                   m,
                   n,
                   width,
                   a,
                   factor_qr,
                   update_qr,
                   .triangles = memory,
                   .work = memory + (size_t)order * REFLECTORS};
    factor_by_panels(f);
    if (q)
        tn__parallel(threads, tn__ceil_div(order, width), expand_q, &(expansion){&f, q});
    tn__free(memory);
    return TN_OK;
}

typedef struct substitution {
    int n, k, width;
    char part, diagonal;
    const double *a;
    const lapack_int *pivots; /* if `a` holds l and u */
    double *b;
} substitution;

static void substitute_panels(const void *context, tn__chunk chunk) {
    const substitution *s = context;
    for (int64_t first = chunk.first * s->width; first < chunk.end * s->width; first += s->width) {
        int count = (int)tn__min(s->width, s->k - first);
        double *b = s->b + first * s->n;
        if (s->pivots)
            LAPACKE_dgetrs_work(COLUMNS, 'N', s->n, count, s->a, s->n, s->pivots, b, s->n);
        else
            LAPACKE_dtrtrs_work(COLUMNS, s->part, 'N', s->diagonal, s->n, count, s->a, s->n, b, s->n);
    }
}

static void substitute(int threads, substitution s) {
    s.width = panel_width(s.n, s.k);
    tn__parallel(threads, tn__ceil_div(s.k, s.width), substitute_panels, &s);
}

void tn__panel_solve_lu(int threads, int n, int k, const double *lu, const lapack_int *pivots, double *b) {
    substitute(threads, (substitution){n, k, .a = lu, .pivots = pivots, .b = b});
}

lapack_int tn__panel_substitute(int threads, char part, char diagonal, int n, int k, const double *a, double *b) {
    for (int i = 0; diagonal == 'N' && i < n; i++)
        if (a[(size_t)i * ((size_t)n + 1)] == 0)
            return i + 1;
    substitute(threads, (substitution){n, k, .part = part, .diagonal = diagonal, .a = a, .b = b});
    return 0;
}
