/* Fong and Saunders's LSMR: MINRES on the normal equations, by Golub and Kahan's bidiagonalisation, which never forms
 * them. Its residual is A^T (b - A x), and from zero it finds the shortest solution. With column scales D
 * it solves for D^-1 x, and takes the residual to fall as D times it does. */
#include "solve/methods/iteration.h"

typedef struct lsmr {
    tn_tensor u, v, alpha; /* the bidiagonalisation */
    tn_tensor h, h_bar;    /* the directions */
    tn_tensor alpha_bar, zeta_bar, rhos, c_bar,
        s_bar;      /* of the two rotations; `rhos` is the product of their lengths */
    tn_tensor unit; /* turns `zeta_bar` into the residual */
} lsmr;

static tn_tensor length_of(const tn__system *a, tn_tensor v) { return tn_sqrt(tn__dot(a, v, v)); }

static tn_tensor scaled(const tn__system *a, tn_tensor v) {
    return tn__is_none(a->column_scales) ? v : tn_mul(a->column_scales, v);
}

static void step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    const lsmr c = *(lsmr *)state;

    tn_tensor u = tn__sub_scaled(tn__multiply(a, scaled(a, c.v)), c.alpha, c.u), beta = length_of(a, u);
    u = tn__divide_or_zero(u, beta);
    tn_tensor v = tn__sub_scaled(scaled(a, tn__multiply_transposed(a, u)), beta, c.v), alpha = length_of(a, v);
    v = tn__divide_or_zero(v, alpha);

    tn_tensor rho = tn_hypot(c.alpha_bar, beta), theta = tn_mul(tn_div(beta, rho), alpha);
    tn_tensor rho_bar = tn_hypot(tn_mul(c.c_bar, rho), theta), rhos = tn_mul(rho, rho_bar);
    tn_tensor c_bar = tn_div(tn_mul(c.c_bar, rho), rho_bar), s_bar = tn_div(theta, rho_bar);
    tn_tensor zeta = tn_mul(c_bar, c.zeta_bar), zeta_bar = tn_negative(tn_mul(s_bar, c.zeta_bar));
    tn_tensor h_bar = tn__sub_scaled(c.h, tn_div(tn_mul(c.s_bar, tn_square(rho)), c.rhos), c.h_bar);
    tn_tensor h = tn__sub_scaled(v, tn_div(theta, rho), c.h);

    tn__freeze_unless(it, tn__is_usable(rhos));
    tn__take_step(it, tn__add_scaled(it->x, tn_div(zeta, rhos), h_bar), tn_square(tn_mul(c.unit, zeta_bar)));
    tn_assign_many(5, (tn_tensor[]){c.u, c.v, c.alpha, c.h, c.h_bar}, (tn_tensor[]){u, v, alpha, h, h_bar});
    tn_assign_many(5, (tn_tensor[]){c.alpha_bar, c.zeta_bar, c.rhos, c.c_bar, c.s_bar},
                   (tn_tensor[]){tn_mul(tn_div(c.alpha_bar, rho), alpha), zeta_bar, rhos, c_bar, s_bar});
}

tn_status tn__lsmr(tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    tn_tensor beta = length_of(a, b), u = tn_div(b, beta), v = scaled(a, tn__multiply_transposed(a, u));
    lsmr c = {.u = tn__state(u), .alpha = tn__state(length_of(a, v)), .h_bar = tn__state(tn_zeros_like(v))};
    c.v = tn__state(tn_div(v, c.alpha));
    c.h = tn__state(c.v);
    c.alpha_bar = tn__state(c.alpha);
    c.zeta_bar = tn__state(tn_mul(c.alpha, beta));
    c.unit = tn__state(tn_div(tn_num(it->residual), c.zeta_bar));
    c.rhos = tn__scalar_state(it, 1);
    c.c_bar = tn__scalar_state(it, 1);
    c.s_bar = tn__scalar_state(it, 0);
    TN__TRY(tn__iterate(it, step, &c));
    return tn_assign(it->x, scaled(a, it->x));
}
