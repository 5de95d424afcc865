/* Conjugate residuals: the residual's norm falls at every step, and a symmetric A need not be definite. */
#include "solve/methods/iteration.h"
#include <math.h>

tn_status tn__cr(tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    tn_tensor r = tn__state(b), z = tn__state(tn__precondition(a, r));
    tn_tensor p = tn__state(tn_zeros_like(b)), ap = tn__state(tn_zeros_like(b));
    tn_tensor old_rho = tn__scalar_state(it, INFINITY);

    while (tn__next_step(it)) {
        tn_tensor az = tn__multiply(a, z);
        tn_tensor rho = tn__dot(a, z, az);
        tn_tensor beta = tn_div(rho, old_rho);
        tn_tensor next_p = tn__add_scaled(z, beta, p);
        tn_tensor next_ap = tn__add_scaled(az, beta, ap);
        tn_tensor q = tn__precondition(a, next_ap);
        tn_tensor alpha = tn_div(rho, tn__dot(a, next_ap, q));
        tn_tensor next_r = tn__sub_scaled(r, alpha, next_ap);
        tn_tensor next_z = tn__sub_scaled(z, alpha, q);

        tn__freeze_unless(it, tn__is_usable(alpha));
        tn__take_step(it, tn__add_scaled(it->x, alpha, next_p), tn__dot(a, next_r, next_r));
        tn_assign_many(5, (tn_tensor[]){p, ap, r, z, old_rho}, (tn_tensor[]){next_p, next_ap, next_r, next_z, rho});
    }
    return it->status;
}
