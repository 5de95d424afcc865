/* Conjugate gradients. The form of Chronopoulos and Gear carries s = A p by a recurrence, which brings all the inner
 * products of a step together: one kernel updates the vectors, and a second multiplies. But it has preconditioned a
 * residual before it knows its norm. So multigrid, whose steps are few and costly, gets the classical form. */
#include "solve/methods/iteration.h"
#include "solve/preconditioners/preconditioner.h"
#include <math.h>

typedef struct cg {
    tn_tensor r, z, w;        /* the residual, M^-1 r, and A z */
    tn_tensor p, s;           /* the direction, and A p */
    tn_tensor alpha, beta;    /* the length of the next step, and the weight of the last direction in it */
    tn_tensor rho, curvature; /* (r, z) and (p, A p) */
    tn_tensor rz, rr;         /* this rank's parts of (r, z) and (r, r) */
} cg;

static void fused_step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    const cg c = *(cg *)state;

    tn__xpay(c.z, c.beta, c.p);               /* p = z + beta p */
    tn__xpay(c.w, c.beta, c.s);               /* s = w + beta s */
    tn__move_along(it, c.alpha, c.p);         /* x = x + alpha p */
    tn__axpy(tn_negative(c.alpha), c.s, c.r); /* r = r - alpha s */
    tn_assign(c.z, tn__precondition(a, c.r));
    tn_assign(c.rz, tn__local_dot(c.r, c.z));
    tn_assign(c.rr, tn__local_dot(c.r, c.r));
    tn_assign(c.w, tn__multiply(a, c.z));

    tn_tensor dots[] = {c.rz, tn__local_dot(c.w, c.z), c.rr};
    tn__sum_over_ranks(a, 3, dots);
    tn_tensor rho = dots[0], beta = tn_div(rho, c.rho);
    tn_tensor curvature = tn__sub_scaled(dots[1], tn_square(beta), c.curvature);
    tn__end_step(it, dots[2]);
    tn__freeze_unless(it, tn_greater(tn_div(curvature, c.curvature), tn_num(0)));
    tn_assign_many(4, (tn_tensor[]){c.rho, c.curvature, c.alpha, c.beta},
                   (tn_tensor[]){rho, curvature, tn_div(rho, curvature), beta});
}

static tn_status iterate_fused(tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    tn_tensor dots[2];
    cg c = {.r = tn__state(b), .p = tn__state(tn_zeros_like(b)), .s = tn__state(tn_zeros_like(b))};
    c.z = tn__state(tn__precondition(a, c.r));
    c.w = tn__state(tn__multiply(a, c.z));
    tn__dots(a, 2, (tn_tensor[]){c.r, c.z, c.w, c.z}, dots);
    c.rho = tn__state(dots[0]);
    c.curvature = tn__state(dots[1]);
    c.alpha = tn__state(tn_div(c.rho, c.curvature));
    c.beta = tn__scalar_state(it, 0);
    c.rz = tn_zeros_like(c.rho);
    c.rr = tn_zeros_like(c.rho);
    return tn__iterate(it, fused_step, &c);
}

static void classical_step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    const cg c = *(cg *)state;

    tn_tensor z = tn__precondition(a, c.r), rho = tn__dot(a, c.r, z);
    tn_tensor p = tn__add_scaled(z, tn_div(rho, c.rho), c.p), s = tn__multiply(a, p);
    tn_tensor curvature = tn__dot(a, p, s), alpha = tn_div(rho, curvature);
    tn_tensor r = tn__sub_scaled(c.r, alpha, s);

    tn_tensor keeps_sign = tn_greater_equal(tn_mul(tn_sign(curvature), c.curvature), tn_num(0));
    tn__freeze_unless(it, tn_logical_and(keeps_sign, tn__is_usable(alpha)));
    tn__take_step(it, tn__add_scaled(it->x, alpha, p), tn__dot(a, r, r));
    tn_assign_many(4, (tn_tensor[]){c.r, c.p, c.rho, c.curvature}, (tn_tensor[]){r, p, rho, curvature});
}

static tn_status iterate_classically(tn__iteration *it, tn_tensor b) {
    cg c = {.r = tn__state(b), .p = tn__state(tn_zeros_like(b))};
    c.rho = tn__scalar_state(it, INFINITY);
    c.curvature = tn__scalar_state(it, 0);
    return tn__iterate(it, classical_step, &c);
}

/* Processes that share the vectors gain more from a single exchange in each step. */
tn_status tn__cg(tn__iteration *it, tn_tensor b) {
    const tn_preconditioner *m = it->system->preconditioner;
    bool is_classical = m && m->info.kind == TN_PRECOND_AMG && !it->system->callbacks.total;
    TN__TRY(is_classical ? iterate_classically(it, b) : iterate_fused(it, b));
    if (it->outcome == TN_OUTCOME_BREAKDOWN)
        it->outcome = TN_OUTCOME_INDEFINITE;
    return TN_OK;
}
