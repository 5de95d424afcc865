/* Van der Vorst's BiCGStab, preconditioned on the right. A step has two products. */
#include "solve/methods/iteration.h"

tn_status tn__bicgstab(tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    /* The usual shadow residual is b. After a breakdown, a random one is unlikely to meet another. */
    tn_tensor shadow = tn__state(it->pass == 0 ? b : tn__noise(it, tn_shape_of(b)));
    tn_tensor r = tn__state(b), p = tn__state(b), rho = tn__state(tn__dot(a, shadow, r));
    tn_tensor dots[2];

    while (tn__next_step(it)) {
        tn_tensor y = tn__precondition(a, p);
        tn_tensor v = tn__multiply(a, y);
        tn_tensor alpha = tn_div(rho, tn__dot(a, shadow, v));
        tn_tensor s = tn__sub_scaled(r, alpha, v);
        tn_tensor z = tn__precondition(a, s);
        tn_tensor t = tn__multiply(a, z);
        tn__dots(a, 2, (tn_tensor[]){t, s, t, t}, dots);
        /* Half a step may have solved the system, and then t is zero. */
        tn_tensor omega = tn_where(tn_greater(dots[1], tn_num(0)), tn_div(dots[0], dots[1]), tn_num(0));
        tn_tensor next_r = tn__sub_scaled(s, omega, t);
        tn__dots(a, 2, (tn_tensor[]){shadow, next_r, next_r, next_r}, dots);
        tn_tensor beta = tn_mul(tn_div(dots[0], rho), tn_div(alpha, omega));
        tn_tensor next_p = tn__add_scaled(next_r, beta, tn__sub_scaled(p, omega, v));

        tn__freeze_unless(it, tn__is_usable(alpha));
        tn__take_step(it, tn__add_scaled(tn__add_scaled(it->x, alpha, y), omega, z), dots[1]);
        tn_assign_many(3, (tn_tensor[]){r, p, rho}, (tn_tensor[]){next_r, next_p, dots[0]});
    }
    return it->status;
}
