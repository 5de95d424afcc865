/* Notay's flexible CG. It makes each direction conjugate to the last explicitly, so the preconditioner may vary. */
#include "solve/methods/iteration.h"

typedef struct fcg {
    tn_tensor r, p, s, curvature; /* s = A p, and the curvature is (p, s) */
} fcg;

static void step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    const fcg c = *(fcg *)state;
    tn_tensor dots[2];

    tn_tensor z = tn__precondition(a, c.r);
    tn_tensor p = tn__sub_scaled(z, tn__divide_or_zero(tn__dot(a, z, c.s), c.curvature), c.p);
    tn_tensor s = tn__multiply(a, p);
    tn__dots(a, 2, (tn_tensor[]){p, c.r, p, s}, dots);
    tn_tensor alpha = tn_div(dots[0], dots[1]);
    tn_tensor r = tn__sub_scaled(c.r, alpha, s);

    tn_tensor keeps_sign = tn_greater_equal(tn_mul(tn_sign(dots[1]), c.curvature), tn_num(0));
    tn__freeze_unless(it, tn_logical_and(tn__is_usable(alpha), keeps_sign));
    tn__take_step(it, tn__add_scaled(it->x, alpha, p), tn__dot(a, r, r));
    tn_assign_many(4, (tn_tensor[]){c.r, c.p, c.s, c.curvature}, (tn_tensor[]){r, p, s, dots[1]});
}

tn_status tn__fcg(tn__iteration *it, tn_tensor b) {
    fcg c = {.r = tn__state(b), .p = tn__state(tn_zeros_like(b)), .s = tn__state(tn_zeros_like(b))};
    c.curvature = tn__scalar_state(it, 0);
    TN__TRY(tn__iterate(it, step, &c));
    if (it->outcome == TN_OUTCOME_BREAKDOWN)
        it->outcome = TN_OUTCOME_INDEFINITE;
    return TN_OK;
}
