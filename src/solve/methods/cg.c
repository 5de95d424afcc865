/* Conjugate gradients, in the form of Chronopoulos and Gear. It carries s = A p by a recurrence, which brings all the
 * inner products of a step together: one kernel updates the vectors, and a second multiplies. */
#include "solve/methods/iteration.h"

tn_status tn__cg(tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    tn_tensor dots[3];
    tn_tensor r = tn__state(b), z = tn__state(tn__precondition(a, r)), w = tn__state(tn__multiply(a, z));
    tn_tensor p = tn__state(tn_zeros_like(b)), s = tn__state(tn_zeros_like(b));
    tn__dots(a, 2, (tn_tensor[]){r, z, w, z}, dots);
    tn_tensor rho = tn__state(dots[0]), curvature = tn__state(dots[1]); /* (r, z) and (p, A p) */
    tn_tensor alpha = tn__state(tn_div(rho, curvature)), beta = tn__scalar_state(it, 0);

    while (tn__next_step(it)) {
        tn_tensor next_p = tn__plus(z, beta, p);
        tn_tensor next_s = tn__plus(w, beta, s);
        tn_tensor next_r = tn__minus(r, alpha, next_s);
        tn_tensor next_z = tn__precondition(a, next_r);
        tn_tensor next_w = tn__multiply(a, next_z);
        tn__dots(a, 3, (tn_tensor[]){next_r, next_z, next_w, next_z, next_r, next_r}, dots);
        tn_tensor next_beta = tn_div(dots[0], rho);
        tn_tensor next_curvature = tn__minus(dots[1], tn_square(next_beta), curvature);
        tn_tensor next_alpha = tn_div(dots[0], next_curvature);

        tn__take_step(it, tn__plus(it->x, alpha, next_p), dots[2]);
        tn__freeze_unless(it, tn_greater(tn_div(next_curvature, curvature), tn_num(0)));
        tn_assign_many(
            9, (tn_tensor[]){p, s, r, z, w, rho, curvature, alpha, beta},
            (tn_tensor[]){next_p, next_s, next_r, next_z, next_w, dots[0], next_curvature, next_alpha, next_beta});
    }
    if (it->outcome == TN_OUTCOME_BREAKDOWN)
        it->outcome = TN_OUTCOME_INDEFINITE;
    return it->status;
}
