#include "solve/methods/arnoldi.h"

#include "base/memory.h"
#include "ops/primitive.h"
#include <float.h>
#include <math.h>
#include <string.h>

static double complex *column_of(const tn__arnoldi *k, int64_t j) { return k->triangle + j * (j + 3) / 2; }

tn_status tn__arnoldi_begin(tn__arnoldi *k, tn__iteration *it, tn_tensor b) {
    if (it->limit > it->options->restart)
        it->limit = it->options->restart;
    int64_t m = it->limit;
    *k = (tn__arnoldi){it, .grows = true,
                       .triangle = tn__allocate_zeroed((size_t)(m * (m + 3) / 2 + 3 * (m + 1)), sizeof *k->triangle)};
    if (!k->triangle)
        return tn__out_of_memory();
    k->cosines = column_of(k, m);
    k->sines = k->cosines + m + 1;
    k->rotated = k->sines + m + 1;
    k->rotated[0] = it->residual;
    k->basis = tn__uninitialised(it->device, it->type, TN_SHAPE(m + 1, tn_count(b)));
    k->hessenberg = tn__state(tn__coefficient(it, tn_zeros(it->device, it->type, TN_SHAPE(m, m + 1))));
    k->next_check = tn__check_interval(it, 0, 0);
    return tn_assign_slice(k->basis, TN_INDEX(tn_at(0)), tn_div(b, tn_num(it->residual)));
}

void tn__arnoldi_free(tn__arnoldi *k) { tn__free(k->triangle); }

tn_tensor tn__arnoldi_last(const tn__arnoldi *k) { return tn_slice(k->basis, TN_INDEX(tn_at(k->issued))); }

/* The sine is real, as the elements below the diagonal are. */
static void rotate(double complex *pair, double complex cosine, double complex sine) {
    double complex first = conj(cosine) * pair[0] + sine * pair[1];
    pair[1] = cosine * pair[1] - sine * pair[0];
    pair[0] = first;
}

/* Takes the next column of the Hessenberg matrix into the least-squares problem, and counts its step. */
static void add_column(tn__arnoldi *k, const double complex *column) {
    int64_t j = k->size;
    double complex *h = column_of(k, j);
    double largest = 0;
    memcpy(h, column, (size_t)(j + 2) * sizeof *h);
    for (int64_t i = 0; i < j; i++) {
        rotate(h + i, k->cosines[i], k->sines[i]);
        largest = fmax(largest, cabs(h[i]));
    }
    double pivot = hypot(cabs(h[j]), cabs(h[j + 1]));
    if (!isfinite(pivot) || pivot <= largest * (k->it->type == TN_F32 ? FLT_EPSILON : DBL_EPSILON)) {
        k->it->outcome = TN_OUTCOME_BREAKDOWN; /* the operator is singular on this space */
        k->grows = false;
        return;
    }
    k->cosines[j] = h[j] / pivot;
    k->sines[j] = h[j + 1] / pivot;
    h[j] = pivot;
    rotate(k->rotated + j, k->cosines[j], k->sines[j]);
    k->grows = tn__count_step(k->it, cabs(k->rotated[++k->size]));
}

static tn_status check(tn__arnoldi *k) {
    int64_t first = k->size;
    double before = k->it->residual;
    double complex *columns = tn__allocate((size_t)((k->issued - first) * (k->it->limit + 1)), sizeof *columns);
    tn_status status = columns ? tn__fetch_coefficients(tn_slice_axis(k->hessenberg, first, k->issued, 0), columns)
                               : tn__out_of_memory();
    while (status == TN_OK && k->grows && k->size < k->issued)
        add_column(k, columns + (k->size - first) * (k->it->limit + 1));
    tn__free(columns);
    k->next_check = k->issued + tn__check_interval(k->it, k->size - first, before);
    return status;
}

/* A step past the one that solves the system may divide by zero, but nothing reads what it makes. */
tn_status tn__arnoldi_extend(tn__arnoldi *k, tn_tensor w) {
    const tn__system *a = k->it->system;
    int64_t j = k->issued++;

    /* Classical Gram-Schmidt, twice, is as accurate as the modified kind and takes a fixed number of kernels. */
    tn_tensor first = tn__project(a, k->basis, j + 1, w);
    w = tn_sub(w, tn__combine(k->basis, 0, first));
    tn_tensor second = tn__project(a, k->basis, j + 1, w);
    w = tn_sub(w, tn__combine(k->basis, 0, second));

    /* A history would hold the old basis, which could then not grow in place. */
    tn_tensor length = tn_detach(tn_sqrt(tn__dot(a, w, w))), coefficients = tn_detach(tn_add(first, second));
    w = tn_detach(w);
    TN__TRY(tn_eval(3, (tn_tensor[]){w, length, coefficients}));
    TN__TRY(tn_assign_slice(k->basis, TN_INDEX(tn_at(j + 1)), tn_div(w, length)));
    TN__TRY(tn_assign_slice(k->hessenberg, TN_INDEX(tn_at(j), tn_range(0, j + 1)), coefficients));
    return tn_assign_slice(k->hessenberg, TN_INDEX(tn_at(j), tn_at(j + 1)), tn__coefficient(k->it, length));
}

tn_status tn__arnoldi_end_step(tn__arnoldi *k, tn_scope scope, tn_status status) {
    TN__TRY(tn__end_scope(scope, status));
    if (k->issued < tn__min(k->next_check, k->it->limit))
        return TN_OK;
    scope = tn_scope_begin();
    return tn__end_scope(scope, check(k));
}

tn_tensor tn__arnoldi_solution(tn__arnoldi *k, tn_tensor vectors) {
    double complex *y = k->rotated;
    for (int64_t j = k->size - 1; j >= 0; j--) {
        const double complex *column = column_of(k, j);
        y[j] /= column[j];
        for (int64_t i = 0; i < j; i++)
            y[i] -= y[j] * column[i];
    }
    return tn__combine(vectors, 0, tn__coefficient_vector(k->it, k->size, y));
}
