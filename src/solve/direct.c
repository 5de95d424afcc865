/* The direct solver is MUMPS. It keeps state of its own between routines, so one call runs at a time. */
#include "solve/direct.h"

#include "base/blas_section.h"
#include "base/memory.h"
#include "base/os.h"
#include "runtime/call.h"
#include <dmumps_c.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <string.h>
#include <zmumps_c.h>

/* MUMPS's manual counts its controls and results from 1. */
#define CONTROL(number) icntl[(number)-1]
#define RESULT(number) infog[(number)-1]

enum { BEGIN = -1, END = -2, ANALYSE = 1, FACTOR = 2, SOLVE = 3 };
enum { GIVEN_ORDER = 1, MINIMUM_FILL = 2, NESTED_DISSECTION = 4, MINIMUM_DEGREE_FOR_DENSE_ROWS = 6 };
enum { WHOLE_WORLD = -987654, SYMMETRIC = 2, MEGABYTE = 1000000 };
enum { ANALYSIS_BYTES = 100 }; /* for each entry and row: more than any ordering takes */

/* The two differ only in what their pointers to numbers point at. */
_Static_assert(sizeof(DMUMPS_STRUC_C) == sizeof(ZMUMPS_STRUC_C) &&
                   offsetof(DMUMPS_STRUC_C, infog) == offsetof(ZMUMPS_STRUC_C, infog),
               "real and complex MUMPS must share a layout");

struct tn__direct {
    union {
        DMUMPS_STRUC_C mumps;
        ZMUMPS_STRUC_C complex_mumps;
    };
    int64_t rows;
    int parts; /* of a number: 2 if it is complex */
    tn__direct_info info;
    MUMPS_INT *order; /* each row's place in the elimination */
    bool has_begun;
    bool has_zero_diagonal; /* MUMPS then orders by the values too */
    bool may_dissect;
};

static void (*real_entry)(DMUMPS_STRUC_C *);
static void (*complex_entry)(ZMUMPS_STRUC_C *);

/* Beside a real MPI's Fortran interface, MUMPS must still find its own stand-ins. */
static tn_status load_entry(const char *library, const char *name, void *entry) {
    void *symbol = NULL;
    TN__TRY(tn__os_private_symbol(library, name, "mpi_comm_rank_", &symbol));
    memcpy(entry, &symbol, sizeof symbol);
    return TN_OK;
}

static tn_status enter_mumps(tn__direct *d) {
    if (d->parts == 2) {
        TN__TRY(complex_entry ? TN_OK : load_entry(TN__COMPLEX_MUMPS_LIBRARY, "zmumps_c", (void *)&complex_entry));
        complex_entry(&d->complex_mumps);
    } else {
        TN__TRY(real_entry ? TN_OK : load_entry(TN__MUMPS_LIBRARY, "dmumps_c", (void *)&real_entry));
        real_entry(&d->mumps);
    }
    return TN_OK;
}

/* Threads may share a factorisation, so a job's arguments and its outcome pass under the lock. */
typedef struct job {
    int kind;
    bool transposed;
    MUMPS_INT count;
    double *vectors;
    int code, detail;
} job;

static tn_status call(tn__direct *d, job *j) {
    TN__TRY(tn__blas_reserve());
    tn__blas_section section = tn__blas_begin(1);
    tn__os_lock(TN__DIRECT_SOLVER_MUTEX);
    DMUMPS_STRUC_C *m = &d->mumps;
    m->job = j->kind;
    m->rhs = j->vectors;
    m->nrhs = j->count;
    m->lrhs = m->n;
    m->CONTROL(9) = !j->transposed;
    tn_status status = enter_mumps(d);
    j->code = m->RESULT(1);
    j->detail = m->RESULT(2);
    tn__os_unlock(TN__DIRECT_SOLVER_MUTEX);
    tn__blas_end(section);
    return status;
}

/* Unlike a want of room for MUMPS, which a caller may get round by iterating, this fails the frame. */
static tn_status lacks_own_memory(void) { return tn_check(tn__failed(tn__out_of_memory())); }

bool tn__fits_in_memory(double bytes) {
    tn__machine machine = {0};
    if (bytes > 64.0 * MEGABYTE) /* asking takes longer than factoring a small matrix */
        tn__os_machine(&machine);
    return !machine.memory_bytes || bytes <= (double)machine.memory_bytes;
}

static tn_status no_room(double bytes) {
    return tn__raise(TN_ERR_MEMORY, "out of host memory: the direct solver needs about %.0f MB",
                     ceil(bytes / MEGABYTE));
}

/* Some parts of MUMPS end the process if an allocation fails, so a job starts only with room for `bytes`. */
static tn_status run(tn__direct *d, job j, double bytes) {
    if (!tn__os_has_address_space((size_t)bytes + MEGABYTE))
        return no_room(bytes);
    TN__TRY(call(d, &j));
    int code = j.code;
    if (code == -5 || code == -7 || code == -13 || code == -19)
        return no_room(bytes);
    if (code == -6 || code == -10)
        return tn__raise(TN_ERR_NUMERIC, "the direct solver found the matrix singular%s",
                         code == -6 ? " by its pattern" : "");
    if (code < 0)
        return tn__raise(TN_ERR_NUMERIC, "the direct solver failed with MUMPS's error %d, %d", code, j.detail);
    return TN_OK;
}

/* A count that is negative is in millions. */
static double count_of(MUMPS_INT count) { return count < 0 ? -1e6 * count : count; }

static tn_status order(tn__direct *d, int ordering) {
    DMUMPS_STRUC_C *m = &d->mumps;
    m->CONTROL(7) = ordering;
    TN__TRY(run(d, (job){.kind = ANALYSE}, ANALYSIS_BYTES * (double)(m->nnz + m->n)));
    d->info = (tn__direct_info){m->rinfog[0], count_of(m->RESULT(20)), .bytes = (double)MEGABYTE * m->RESULT(17)};
    memcpy(d->order, m->sym_perm, (size_t)d->rows * sizeof *d->order);
    return TN_OK;
}

static void free_entries(DMUMPS_STRUC_C *m) {
    tn__free(m->irn);
    tn__free(m->jcn);
    tn__free(m->a);
    m->irn = m->jcn = NULL;
    m->a = NULL;
}

/* Of a symmetric matrix, the lower triangle. The even rows of a real form hold the conjugates of its numbers. */
static tn_status copy_entries(const tn__csr *a, int parts, DMUMPS_STRUC_C *m) {
    size_t count = 0;
    for (int64_t i = 0; i < a->rows; i += parts)
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k += parts)
            count += !m->sym || a->column[k] <= i;
    m->irn = tn__allocate(count, sizeof *m->irn);
    m->jcn = tn__allocate(count, sizeof *m->jcn);
    m->a = tn__allocate(count, (size_t)parts * sizeof *m->a);
    if (!m->irn || !m->jcn || !m->a)
        return lacks_own_memory();
    m->n = (MUMPS_INT)(a->rows / parts);
    m->nnz = 0;
    for (int64_t i = 0; i < a->rows; i += parts)
        for (int64_t k = a->start[i]; k < a->start[i + 1] && (!m->sym || a->column[k] <= i); k += parts, m->nnz++) {
            m->irn[m->nnz] = (MUMPS_INT)i / parts + 1;
            m->jcn[m->nnz] = (MUMPS_INT)a->column[k] / parts + 1;
            m->a[m->nnz * parts] = a->value[k];
            if (parts == 2)
                m->a[m->nnz * parts + 1] = -a->value[k + 1];
        }
    return TN_OK;
}

tn_status tn__direct_analyse(const tn__csr *a, const tn__survey *survey, const tn__direct *like, tn__direct **out) {
    if (a->rows >= INT_MAX || tn__csr_entries(a) >= INT_MAX / 2)
        return tn__raise(TN_ERR_UNSUPPORTED, "the direct solver takes fewer than 2^30 entries");
    if (survey->heaviest_row == 0)
        return tn__raise(TN_ERR_NUMERIC, "the direct solver found the matrix singular: it is zero");
    tn__direct *d = *out = tn__allocate_zeroed(1, sizeof *d);
    if (!d)
        return lacks_own_memory();
    d->parts = survey->is_complex ? 2 : 1;
    d->rows = a->rows / d->parts;
    d->order = tn__allocate((size_t)d->rows, sizeof *d->order);
    if (!d->order)
        return lacks_own_memory();
    DMUMPS_STRUC_C *m = &d->mumps;
    m->par = 1;
    m->sym = (survey->is_complex ? survey->complex_asymmetric_row : survey->asymmetric_row) < 0 ? SYMMETRIC : 0;
    m->comm_fortran = WHOLE_WORLD;
    TN__TRY(run(d, (job){.kind = BEGIN}, 0));
    d->has_begun = true;
    m->CONTROL(1) = m->CONTROL(2) = m->CONTROL(3) = m->CONTROL(4) = 0; /* print nothing */
    m->CONTROL(24) = 1;                                                /* step over null pivots */
    d->has_zero_diagonal = !(survey->dominance < 1e8);
    if (!d->has_zero_diagonal) {
        m->CONTROL(6) = 0; /* no matching */
        m->CONTROL(12) = 1;
    }
    TN__TRY(copy_entries(a, d->parts, m));
    if (like && !like->has_zero_diagonal && !d->has_zero_diagonal) {
        m->perm_in = like->order;
        tn_status status = order(d, GIVEN_ORDER);
        m->perm_in = NULL;
        return status;
    }
    /* Nested dissection is by PORD, since SCOTCH's order varies from run to run. PORD ends the process on a graph that
     * is complete, and is slow on one with dense rows. */
    double longest = (double)tn__csr_longest(a, 0, a->rows), rows = (double)a->rows;
    bool has_dense_rows = longest > 10 * sqrt(rows * d->parts);
    d->may_dissect = !has_dense_rows && 100 * (double)tn__csr_entries(a) < rows * rows;
    return order(d, has_dense_rows ? MINIMUM_DEGREE_FOR_DENSE_ROWS : MINIMUM_FILL);
}

tn__direct_info tn__direct_describe(const tn__direct *d) {
    tn__direct_info info = d->info;
    info.flops *= d->parts * d->parts;
    info.entries *= d->parts;
    return info;
}

/* Nested dissection saves most of the work on a large solid, but takes longer than a small or flat mesh's factoring. */
static tn_status improve_order(tn__direct *d) {
    double flops = d->info.flops;
    if (!d->may_dissect || flops < 1e6 * d->mumps.n)
        return TN_OK;
    TN__TRY(order(d, NESTED_DISSECTION));
    return d->info.flops > 1.2 * flops ? order(d, MINIMUM_FILL) : TN_OK;
}

tn_status tn__direct_factor(tn__direct *d) {
    DMUMPS_STRUC_C *m = &d->mumps;
    if (!m->a)
        return TN_OK;
    TN__TRY(improve_order(d));
    double planned = d->info.bytes / (100 + m->CONTROL(14));
    tn_status status;
    /* Pivots that must wait need more workspace than was planned. Control 14 is the margin, in percent. */
    do {
        double bytes = planned * (100 + m->CONTROL(14));
        if (!tn__fits_in_memory(bytes))
            return no_room(bytes);
        status = run(d, (job){.kind = FACTOR}, bytes);
        m->CONTROL(14) = 2 * m->CONTROL(14) + 100;
    } while (status == TN_ERR_NUMERIC && (m->RESULT(1) == -8 || m->RESULT(1) == -9) && m->CONTROL(14) < INT_MAX / 4);
    d->info = (tn__direct_info){m->rinfog[2], count_of(m->RESULT(29)), (double)MEGABYTE * m->RESULT(19), m->RESULT(28),
                                m->sym ? m->RESULT(12) : 0};
    free_entries(m);
    return status;
}

static void conjugate(int64_t count, double *numbers) {
    for (int64_t k = 0; k < count; k++)
        numbers[2 * k + 1] = -numbers[2 * k + 1];
}

/* The transpose of a real form is conjugated too, and MUMPS's is not. */
tn_status tn__direct_solve(tn__direct *d, bool transposed, int64_t count, double *vectors) {
    enum { BATCH = 64 };
    int64_t length = d->rows * d->parts, conjugated = transposed && d->parts == 2 ? count * d->rows : 0;
    conjugate(conjugated, vectors);
    for (int64_t first = 0; first < count; first += BATCH) {
        job j = {SOLVE, transposed, (MUMPS_INT)tn__min(BATCH, count - first), .vectors = vectors + first * length};
        TN__TRY(run(d, j, (double)(4 * sizeof *vectors) * (double)(j.count * length)));
    }
    conjugate(conjugated, vectors);
    return TN_OK;
}

void tn__direct_free(tn__direct *d) {
    if (!d)
        return;
    free_entries(&d->mumps);
    if (d->has_begun)
        call(d, &(job){.kind = END});
    tn__free(d->order);
    tn__free(d);
}
