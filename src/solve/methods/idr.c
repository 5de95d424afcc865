/* IDR(s) with biorthogonal vectors, after van Gijzen and Sonneveld, preconditioned on the right. Every product counts
 * as a step: s of them within each space, and one to enter the next. */
#include "solve/methods/coefficients.h"
#include <math.h>
#include <string.h>

typedef struct idr {
    tn__iteration *it;
    int s;
    tn_tensor r;
    tn_tensor shadows, g, u; /* [s, n] each, with A u = g */
    /* m[k][i] = (shadow i, g k), which is zero for i < k; and f[i] = (shadow i, r). */
    double complex m[TN__MOST_SHADOWS][TN__MOST_SHADOWS], f[TN__MOST_SHADOWS];
    double complex omega;
    bool goes_on;
} idr;

/* Replaces y[first] to y[end - 1] by the weights of those rows of g that cancel them, and updates the rest of y. */
static tn_tensor eliminate(const idr *state, int first, int end, double complex *y) {
    for (int k = first; k < end; k++) {
        y[k] /= state->m[k][k];
        for (int i = k + 1; i < state->s; i++)
            y[i] -= y[k] * state->m[k][i];
    }
    return tn__coefficient_vector(state->it, end - first, y + first);
}

/* x += length * u, and r -= length * g. */
static tn_status advance(idr *state, double complex length, tn_tensor u, tn_tensor g) {
    tn__iteration *it = state->it;
    if (!isfinite(cabs(length))) {
        it->outcome = TN_OUTCOME_BREAKDOWN;
        state->goes_on = false;
        return TN_OK;
    }
    double residual;
    tn_tensor weight = tn__weak_coefficient(it, length);
    tn_assign_many(2, (tn_tensor[]){it->x, state->r},
                   (tn_tensor[]){tn__add_scaled(it->x, weight, u), tn__sub_scaled(state->r, weight, g)});
    TN__TRY(tn__norm(it->system, state->r, &residual));
    state->goes_on = tn__count_step(it, residual);
    return TN_OK;
}

/* Makes r orthogonal to shadow k as well. */
static tn_status step_within(idr *state, int k) {
    const tn__system *a = state->it->system;
    double complex y[TN__MOST_SHADOWS];
    if (k == 0)
        TN__TRY(tn__fetch_coefficients(tn__project(a, state->shadows, state->s, state->r), state->f));
    memcpy(y, state->f, sizeof y);
    tn_tensor c = eliminate(state, k, state->s, y);
    tn_tensor v = tn__precondition(a, tn_sub(state->r, tn__combine(state->g, k, c)));
    tn_tensor u = tn__add_scaled(tn__combine(state->u, k, c), tn__weak_coefficient(state->it, state->omega), v);
    tn_tensor g = tn__multiply(a, u);

    TN__TRY(tn__fetch_coefficients(tn__project(a, state->shadows, state->s, g), y));
    if (k > 0) {
        tn_tensor alpha = eliminate(state, 0, k, y);
        g = tn_sub(g, tn__combine(state->g, 0, alpha));
        u = tn_sub(u, tn__combine(state->u, 0, alpha));
    }
    /* Stored without their history, they let go of the old rows, which can then be replaced in place. */
    g = tn_detach(g);
    u = tn_detach(u);
    TN__TRY(tn_eval(TN_TENSORS(g, u)));
    memcpy(state->m[k], y, sizeof y);
    double complex beta = state->f[k] / y[k];
    for (int i = k + 1; i < state->s; i++)
        state->f[i] -= beta * y[i];
    TN__TRY(advance(state, beta, u, g));
    TN__TRY(tn_assign_slice(state->g, TN_INDEX(tn_at(k)), g));
    return tn_assign_slice(state->u, TN_INDEX(tn_at(k)), u);
}

/* A step of least residual, lengthened if it is so short that accuracy would suffer (Sleijpen and van der Vorst). */
static tn_status step_between(idr *state) {
    const tn__system *a = state->it->system;
    const double least_cosine = 0.7;
    tn_tensor v = tn__precondition(a, state->r), t = tn__multiply(a, v), dots[2];
    double complex values[2];
    tn__inners(a, 2, (tn_tensor[]){t, state->r, t, t}, dots);
    TN__TRY(tn__fetch_coefficients(tn_stack(2, dots, 0), values));
    double square = creal(values[1]), size = cabs(values[0]);
    double ratio = state->it->residual / sqrt(square), cosine = size / square / ratio;
    state->omega = ratio * fmax(cosine, least_cosine) * (size > 0 ? values[0] / size : 1);
    return advance(state, state->omega, v, t);
}

tn_status tn__idr(tn__iteration *it, tn_tensor b) {
    idr state = {it, it->options->shadows, tn__state(b), .omega = 1, .goes_on = true};
    tn_shape shape = TN_SHAPE(state.s, tn_count(b));
    state.shadows = tn__state(tn__noise(it, shape));
    state.g = tn__state(tn_zeros_like(state.shadows));
    state.u = tn__state(tn_zeros_like(state.shadows));
    for (int k = 0; k < state.s; k++)
        state.m[k][k] = 1;

    for (int k = 0; state.goes_on; k = (k + 1) % (state.s + 1)) {
        tn_scope scope = tn_scope_begin();
        TN__TRY(tn__end_scope(scope, k < state.s ? step_within(&state, k) : step_between(&state)));
    }
    return TN_OK;
}
