/* Chebyshev iteration. Its coefficients come from bounds on the eigenvalues of M^-1 A, not from inner products. */
#include "solve/methods/iteration.h"
#include "solve/spectrum.h"
#include <math.h>

enum { LANCZOS_STEPS = 24 };

/* Steps of CG from r, whose coefficients are those of Lanczos's tridiagonal matrix. */
static tn_status lanczos(const tn__system *a, tn_tensor r, double *diagonal, double *beside, int *size) {
    tn_tensor p = tn__state(tn_zeros_like(r));
    double first_rho = 0, old_rho = INFINITY, old_alpha = 1;
    for (*size = 0; *size < LANCZOS_STEPS; ++*size) {
        double rho, curvature = NAN;
        tn_scope scope = tn_scope_begin();
        tn_tensor z = tn__precondition(a, r);
        tn_status status = tn_item(tn__dot(a, r, z), &rho);
        double beta = rho / old_rho;
        tn_tensor next_p = tn__add_scaled(z, tn_num(beta), p), w = tn__multiply(a, next_p);
        if (status == TN_OK)
            status = tn_item(tn__dot(a, next_p, w), &curvature);
        double alpha = rho / curvature;
        tn_assign_many(2, (tn_tensor[]){p, r}, (tn_tensor[]){next_p, tn__sub_scaled(r, tn_num(alpha), w)});
        TN__TRY(tn__end_scope(scope, status));
        first_rho = *size == 0 ? rho : first_rho;
        if (!isfinite(alpha) || !(rho / first_rho > 1e-12))
            break;
        diagonal[*size] = 1 / alpha + beta / old_alpha;
        beside[*size] = sqrt(beta) / old_alpha;
        old_rho = rho;
        old_alpha = alpha;
    }
    return TN_OK;
}

/* Widens the bounds, which run from the one nearer to zero. Lanczos's lie inside the true ones. Missing the far end
 * would diverge, so that gets a margin and a random start. Missing the near end only slows the pass down, and leaves a
 * residual that shows the next one where that end is. */
static tn_status estimate(tn__iteration *it, tn_tensor b, double bounds[2]) {
    double diagonal[LANCZOS_STEPS], beside[LANCZOS_STEPS], found[2];
    int size = 0;
    TN__TRY(lanczos(it->system,
                    tn__state(it->pass ? b : tn__remove_null_space(it->system, tn__noise(it, tn_shape_of(b)))),
                    diagonal, beside, &size));
    tn__tridiagonal_extremes(size, diagonal, beside + 1, found);
    double sign = copysign(1, found[1]), near = fmin(fabs(found[0]), fabs(found[1]));
    if (!(found[0] / found[1] > 0) || sign * bounds[1] < 0) {
        it->outcome = TN_OUTCOME_INDEFINITE;
        return TN_OK;
    }
    bounds[0] = sign * (bounds[0] == 0 ? 0.9 * near : fmin(fabs(bounds[0]), 0.9 * near));
    bounds[1] = sign * fmax(fabs(bounds[1]), 1.05 * fmax(fabs(found[0]), fabs(found[1])));
    /* Enough steps to reach the target, or else to gain four digits, if these bounds are right. */
    double reduction = fmin(it->residual / it->target, 1e4);
    double steps = ceil(acosh(2 * reduction) / acosh((bounds[1] + bounds[0]) / (bounds[1] - bounds[0])));
    it->limit = (int64_t)fmin((double)it->limit, steps);
    return TN_OK;
}

typedef struct chebyshev {
    tn_tensor r, d;
    double centre, radius, rho;
} chebyshev;

static void step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    chebyshev *c = state;

    double gain = 1 / (2 * c->centre - c->rho * c->radius), rho = c->radius * gain;
    tn_tensor r = tn_sub(c->r, tn__multiply(a, c->d));
    tn_tensor d = tn__add_scaled(tn_mul(tn_num(rho * c->rho), c->d), tn_num(2 * gain), tn__precondition(a, r));

    tn_tensor square = tn__dot(a, r, r);
    tn__take_step(it, tn_add(it->x, c->d), square);
    tn__freeze_unless(it, tn_less(square, tn_num(1e24))); /* it diverges if the bounds are too narrow */
    tn_assign_many(2, (tn_tensor[]){c->r, c->d}, (tn_tensor[]){r, d});
    c->rho = rho;
}

tn_status tn__chebyshev(tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    const double *bounds = it->options->eigenvalues;
    double scale = a->preconditioner ? 1 : a->scale;
    if (bounds[0] == 0) {
        TN__TRY(estimate(it, b, it->eigenvalues));
        bounds = it->eigenvalues;
        scale = 1;
    }
    chebyshev c = {tn__state(b), .centre = scale * (bounds[1] + bounds[0]) / 2,
                   .radius = scale * (bounds[1] - bounds[0]) / 2};
    c.rho = c.radius / c.centre;
    c.d = tn__state(tn_div(tn__precondition(a, c.r), tn_num(c.centre)));
    it->varies = true;

    TN__TRY(tn__iterate(it, step, &c));
    if (it->outcome == TN_OUTCOME_BREAKDOWN)
        it->eigenvalues[1] *= 1.5;
    return TN_OK;
}
