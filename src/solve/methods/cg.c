/* Conjugate gradients, in the form of Chronopoulos and Gear. It carries s = A p by a recurrence, which brings all the
 * inner products of a step together: one kernel updates the vectors, and a second multiplies. */
#include "solve/methods/iteration.h"

tn_status tn__cg(tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    tn_tensor first[2];
    tn_tensor r = tn__state(b), z = tn__state(tn__precondition(a, r)), w = tn__state(tn__multiply(a, z));
    tn_tensor p = tn__state(tn_zeros_like(b)), s = tn__state(tn_zeros_like(b));
    tn__dots(a, 2, (tn_tensor[]){r, z, w, z}, first);
    tn_tensor rho = tn__state(first[0]), curvature = tn__state(first[1]); /* (r, z) and (p, A p) */
    tn_tensor alpha = tn__state(tn_div(rho, curvature)), beta = tn__scalar_state(it, 0);
    tn_tensor rz = tn_zeros_like(rho), rr = tn_zeros_like(rho);

    while (tn__next_step(it)) {
        /* An operator may evaluate its operand. By then the vectors are assigned and the frame has let go of their old
         * values, so they still change in place, in one kernel with their inner products. */
        tn__enter(__func__);
        tn_assign(p, tn__add_scaled(z, beta, p));
        tn_assign(s, tn__add_scaled(w, beta, s));
        tn_assign(r, tn__sub_scaled(r, alpha, s));
        tn_assign(z, tn__precondition(a, r));
        tn__move(it, tn__add_scaled(it->x, alpha, p));
        tn_assign_many(2, (tn_tensor[]){rz, rr}, (tn_tensor[]){tn__local_dot(r, z), tn__local_dot(r, r)});
        tn_assign(w, tn__multiply(a, tn__leave(z)));

        tn_tensor dots[] = {rz, tn__local_dot(w, z), rr};
        tn__sum_over_ranks(a, 3, dots);
        tn_assign(beta, tn_div(dots[0], rho));
        tn_tensor next_curvature = tn__sub_scaled(dots[1], tn_square(beta), curvature);
        tn__end_step(it, dots[2]);
        tn__freeze_unless(it, tn_greater(tn_div(next_curvature, curvature), tn_num(0)));
        tn_assign_many(3, (tn_tensor[]){rho, curvature, alpha},
                       (tn_tensor[]){dots[0], next_curvature, tn_div(dots[0], next_curvature)});
    }
    if (it->outcome == TN_OUTCOME_BREAKDOWN)
        it->outcome = TN_OUTCOME_INDEFINITE;
    return it->status;
}
