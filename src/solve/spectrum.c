#include "solve/spectrum.h"

#include "base/memory.h"
#include "base/text.h"
#include "solve/system.h"
#include <lapacke.h>
#include <math.h>

void tn__tridiagonal_extremes(int size, double *diagonal, double *beside, double extremes[2]) {
    bool found = size > 0 && LAPACKE_dsterf_work(size, diagonal, beside) == 0;
    extremes[0] = found ? diagonal[0] : NAN;
    extremes[1] = found ? diagonal[size - 1] : NAN;
}

static double tridiagonal_radius(int size, double *diagonal, double *beside) {
    double extremes[2];
    tn__tridiagonal_extremes(size, diagonal, beside, extremes);
    return fmax(fabs(extremes[0]), fabs(extremes[1]));
}

typedef struct bounding {
    const tn__csr *a;
    const double *inverse;
    double *bounds; /* of each thread's rows */
} bounding;

static void bound_rows(const void *context, tn__chunk chunk) {
    const bounding *b = context;
    double bound = b->bounds[chunk.thread];
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double sum = 0;
        for (int64_t k = b->a->start[i]; k < b->a->start[i + 1]; k++)
            sum += fabs(b->a->value[k] * b->inverse[i]);
        bound = sum > bound ? sum : bound;
    }
    b->bounds[chunk.thread] = bound;
}

double tn__radius_bound(const tn__csr *a, const double *inverse) {
    double bound = 1, bounds[TN__MAX_THREADS] = {0};
    tn__parallel(tn__threads_for(tn__csr_entries(a)), a->rows, bound_rows, &(bounding){a, inverse, bounds});
    for (int i = 0; i < TN__MAX_THREADS; i++)
        bound = fmax(bound, bounds[i]);
    return bound;
}

/* On one thread, so that the sum does not depend on how many there are. */
static double dot(const double *u, const double *v, int64_t n) {
    double sums[4] = {0};
    for (int64_t i = 0; i < n; i++)
        sums[i % 4] += u[i] * v[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

typedef struct lanczos_step {
    const tn__csr *a;
    double *scale, *scaled, *v, *other, length;
} lanczos_step;

static void normalise(const void *context, tn__chunk chunk) {
    lanczos_step s = *(const lanczos_step *)context;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        s.v[i] /= s.length;
        s.scaled[i] = s.scale[i] * s.v[i];
    }
}

static void multiply(const void *context, tn__chunk chunk) {
    lanczos_step s = *(const lanczos_step *)context;
    const tn__csr *a = s.a;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        double sum = 0;
        for (int64_t k = a->start[i]; k < a->start[i + 1]; k++)
            sum += a->value[k] * s.scaled[a->column[k]];
        s.other[i] = s.scale[i] * sum - s.length * s.other[i];
    }
}

/* Lanczos's method on S A S, with S = |D|^-1/2. */
tn_status tn__radius_estimate(const tn__csr *a, const double *inverse, double *radius) {
    int64_t n = a->rows;
    double *memory = tn__reals(4 * n);
    if (!memory)
        return tn__out_of_memory();
    double *scale = memory, *scaled = memory + n, *v = memory + 2 * n, *other = memory + 3 * n;
    double diagonal[TN__LANCZOS_STEPS], beside[TN__LANCZOS_STEPS];
    for (int64_t i = 0; i < n; i++) {
        scale[i] = sqrt(fabs(inverse[i]));
        v[i] = (double)(int64_t)tn__hash(&i, sizeof i, 0) * 0x1p-63;
    }
    int size = 0;
    for (double length = sqrt(dot(v, v, n)); size < TN__LANCZOS_STEPS && length > 1e-10; size++) {
        tn__parallel(tn__threads_for(n), n, normalise, &(lanczos_step){a, scale, scaled, v, other, length});
        tn__parallel(tn__threads_for(tn__csr_entries(a)), n, multiply,
                     &(lanczos_step){a, scale, scaled, v, other, length});
        diagonal[size] = dot(other, v, n);
        for (int64_t i = 0; i < n; i++)
            other[i] -= diagonal[size] * v[i];
        beside[size] = length = sqrt(dot(other, other, n));
        double *previous = v;
        v = other;
        other = previous;
    }
    tn__free(memory);
    *radius = tridiagonal_radius(size, diagonal, beside);
    return TN_OK;
}

/* It takes every step without waiting, and then ignores those after a breakdown. */
static tn_status estimate_on_device(const tn__packed *a, tn_tensor inverse, int steps, double *radius) {
    enum { V, NEXT, ALPHA, LENGTH, STATES };
    tn_tensor scale = tn__stored(tn_cast(tn_sqrt(tn_abs(inverse)), a->type)), scalars[2 * TN__LANCZOS_STEPS];
    tn_tensor noise = tn_uniform(a->device, a->type, tn_shape_of(scale), -1, 1, &(tn_rng){1, 0});
    tn_tensor now[STATES] = {tn__stored(tn_zeros_like(scale)), tn__stored(noise)};
    now[LENGTH] = tn__stored(tn_sqrt(tn__local_dot(now[NEXT], now[NEXT])));
    for (int step = 0; step < steps; step++) {
        tn__enter(__func__);
        tn_tensor v = tn_div(now[NEXT], now[LENGTH]);
        tn_tensor w = tn__sub_scaled(tn_mul(scale, tn__packed_apply(a, tn_mul(scale, v))), now[LENGTH], now[V]);
        tn_tensor alpha = tn__local_dot(w, v), next = tn__sub_scaled(w, alpha, v);
        const tn_tensor values[STATES] = {v, next, alpha, tn_sqrt(tn__local_dot(next, next))};
        tn_free(now[V]);
        tn_free(now[NEXT]);
        for (int i = 0; i < STATES; i++)
            now[i] = tn_detach(values[i]);
        TN__TRY(tn__leave_many(TN_OK, STATES, now));
        TN__TRY(tn_eval(STATES, now));
        scalars[step] = now[ALPHA];
        scalars[steps + step] = now[LENGTH];
    }
    double diagonal[2 * TN__LANCZOS_STEPS], *beside = diagonal + steps;
    TN__TRY(tn__fetch_scalars(2 * (size_t)steps, scalars, diagonal));
    int size = 1;
    while (size < steps && beside[size - 1] > (a->type == TN_F32 ? 1e-5 : 1e-10))
        size++;
    *radius = tridiagonal_radius(size, diagonal, beside);
    return TN_OK;
}

tn_status tn__packed_radius_estimate(const tn__packed *a, tn_tensor inverse, int steps, double *radius) {
    tn__enter(__func__);
    return tn__leave_status(estimate_on_device(a, inverse, steps, radius));
}
