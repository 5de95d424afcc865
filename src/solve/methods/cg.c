/* Conjugate gradients, in the form of Chronopoulos and Gear. It carries s = A p by a recurrence, which brings all the
 * inner products of a step together: one kernel updates the vectors, and a second multiplies. */
#include "solve/methods/iteration.h"
#include "solve/preconditioners/preconditioner.h"

typedef struct cg {
    tn_tensor r, z, w;        /* the residual, M^-1 r, and A z */
    tn_tensor p, s;           /* the direction, and A p */
    tn_tensor alpha, beta;    /* the length of the next step, and the weight of the last direction in it */
    tn_tensor rho, curvature; /* (r, z) and (p, A p) */
    tn_tensor rz, rr;         /* this rank's parts of (r, z) and (r, r) */
} cg;

static void step(tn__iteration *it, void *state) {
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

/* This form has preconditioned a residual before it knows its norm. Multigrid's steps are few and costly, so it gets
 * the flexible form, which spares that last cycle. But processes that share the vectors gain more from one exchange a
 * step. */
tn_status tn__cg(tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    if (a->preconditioner && a->preconditioner->info.kind == TN_PRECOND_AMG && !a->callbacks.total)
        return tn__fcg(it, b);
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

    TN__TRY(tn__iterate(it, step, &c));
    if (it->outcome == TN_OUTCOME_BREAKDOWN)
        it->outcome = TN_OUTCOME_INDEFINITE;
    return TN_OK;
}
