/* Van der Vorst's BiCGStab, preconditioned on the right. A step has two products. */
#include "solve/methods/iteration.h"

typedef struct bicgstab {
    tn_tensor shadow, r, p, rho;
} bicgstab;

static void step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    const bicgstab c = *(bicgstab *)state;
    tn_tensor dots[2];

    tn_tensor y = tn__precondition(a, c.p);
    tn_tensor v = tn__multiply(a, y);
    tn_tensor alpha = tn_div(c.rho, tn__inner(a, c.shadow, v));
    tn_tensor s = tn__sub_scaled(c.r, alpha, v);
    tn_tensor z = tn__precondition(a, s);
    tn_tensor t = tn__multiply(a, z);
    tn__inners(a, 2, (tn_tensor[]){t, s, t, t}, dots);
    /* Half a step may have solved the system, and then t is zero. */
    tn_tensor omega = tn_where(tn_greater(tn_real(dots[1]), tn_num(0)), tn_div(dots[0], tn_real(dots[1])), tn_num(0));
    tn_tensor r = tn__sub_scaled(s, omega, t);
    tn__inners(a, 2, (tn_tensor[]){c.shadow, r, r, r}, dots);
    tn_tensor beta = tn_mul(tn_div(dots[0], c.rho), tn_div(alpha, omega));
    tn_tensor p = tn__add_scaled(r, beta, tn__sub_scaled(c.p, omega, v));

    tn__freeze_unless(it, tn__is_usable(alpha));
    tn__take_step(it, tn__add_scaled(tn__add_scaled(it->x, alpha, y), omega, z), tn_real(dots[1]));
    tn_assign_many(3, (tn_tensor[]){c.r, c.p, c.rho}, (tn_tensor[]){r, p, dots[0]});
}

tn_status tn__bicgstab(tn__iteration *it, tn_tensor b) {
    /* The usual shadow residual is b. After a breakdown, a random one is unlikely to meet another. */
    bicgstab c = {.shadow = tn__state(it->pass == 0 ? b : tn__noise(it, tn_shape_of(b)))};
    c.r = tn__state(b);
    c.p = tn__state(b);
    c.rho = tn__state(tn__inner(it->system, c.shadow, c.r));
    return tn__iterate(it, step, &c);
}
