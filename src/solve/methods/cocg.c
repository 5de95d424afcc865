/* Van der Vorst and Melissen's conjugate orthogonal CG, for a complex symmetric matrix: CG with u^T v in place of the
 * inner product. That can vanish, so it can break down. */
#include "solve/methods/iteration.h"

typedef struct cocg {
    tn_tensor r, p, rho; /* rho = r^T M^-1 r */
} cocg;

static void step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    const cocg c = *(cocg *)state;

    tn_tensor q = tn__multiply(a, c.p);
    tn_tensor alpha = tn_div(c.rho, tn__bilinear(a, c.p, q));
    tn_tensor r = tn__sub_scaled(c.r, alpha, q);
    tn_tensor z = tn__precondition(a, r);
    tn_tensor rho = tn__bilinear(a, r, z);
    tn_tensor p = tn__add_scaled(z, tn_div(rho, c.rho), c.p);

    tn__freeze_unless(it, tn__is_usable(alpha));
    tn__take_step(it, tn__add_scaled(it->x, alpha, c.p), tn__dot(a, r, r));
    tn_assign_many(3, (tn_tensor[]){c.r, c.p, c.rho}, (tn_tensor[]){r, p, rho});
}

tn_status tn__cocg(tn__iteration *it, tn_tensor b) {
    cocg c = {.r = tn__state(b), .p = tn__state(tn__precondition(it->system, b))};
    c.rho = tn__state(tn__bilinear(it->system, c.r, c.p));
    return tn__iterate(it, step, &c);
}
