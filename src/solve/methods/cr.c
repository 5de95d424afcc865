/* Conjugate residuals: the residual's norm falls at every step, and a symmetric A need not be definite. */
#include "solve/methods/iteration.h"
#include <math.h>

typedef struct cr {
    tn_tensor r, z, p, ap, rho; /* z = M^-1 r, ap = A p, and rho is the last (z, A z) */
} cr;

static void step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    const cr c = *(cr *)state;

    tn_tensor az = tn__multiply(a, c.z);
    tn_tensor rho = tn__dot(a, c.z, az);
    tn_tensor beta = tn_div(rho, c.rho);
    tn_tensor p = tn__add_scaled(c.z, beta, c.p);
    tn_tensor ap = tn__add_scaled(az, beta, c.ap);
    tn_tensor q = tn__precondition(a, ap);
    tn_tensor alpha = tn_div(rho, tn__dot(a, ap, q));
    tn_tensor r = tn__sub_scaled(c.r, alpha, ap);
    tn_tensor z = tn__sub_scaled(c.z, alpha, q);

    tn__freeze_unless(it, tn__is_usable(alpha));
    tn__take_step(it, tn__add_scaled(it->x, alpha, p), tn__dot(a, r, r));
    tn_assign_many(5, (tn_tensor[]){c.p, c.ap, c.r, c.z, c.rho}, (tn_tensor[]){p, ap, r, z, rho});
}

tn_status tn__cr(tn__iteration *it, tn_tensor b) {
    cr c = {.r = tn__state(b), .p = tn__state(tn_zeros_like(b)), .ap = tn__state(tn_zeros_like(b))};
    c.z = tn__state(tn__precondition(it->system, c.r));
    c.rho = tn__scalar_state(it, INFINITY);
    return tn__iterate(it, step, &c);
}
