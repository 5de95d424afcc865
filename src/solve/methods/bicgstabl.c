/* Sleijpen and Fokkema's BiCGStab(l), preconditioned on the right: l steps of BiCG, and then the polynomial of degree l
 * that leaves the least residual. That follows complex eigenvalues, as from convection, where BiCGStab's of degree 1
 * stalls. A step has 2 l products. */
#include "solve/methods/iteration.h"
#include <string.h>

typedef struct bicgstabl {
    tn_tensor shadow, r, u, rho, alpha; /* rho holds the factor -omega of the last polynomial too */
} bicgstabl;

static tn_tensor image(const tn__system *a, tn_tensor v) { return tn__multiply(a, tn__precondition(a, v)); }

static void step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    const bicgstabl c = *(bicgstabl *)state;
    const int l = it->options->degree;
    /* Each is the image of the one before. */
    tn_tensor r[TN__HIGHEST_DEGREE + 1] = {c.r}, u[TN__HIGHEST_DEGREE + 1] = {c.u};
    tn_tensor x = it->x, rho = c.rho, alpha = c.alpha, first_alpha = alpha;

    for (int j = 0; j < l; j++) {
        tn_tensor next_rho = tn__inner(a, c.shadow, r[j]), beta = tn_mul(alpha, tn__divide_or_zero(next_rho, rho));
        rho = next_rho;
        for (int i = 0; i <= j; i++)
            u[i] = tn__sub_scaled(r[i], beta, u[i]);
        u[j + 1] = image(a, u[j]);
        alpha = tn__divide_or_zero(rho, tn__inner(a, c.shadow, u[j + 1]));
        first_alpha = j == 0 ? alpha : first_alpha;
        for (int i = 0; i <= j; i++)
            r[i] = tn__sub_scaled(r[i], alpha, u[i + 1]);
        r[j + 1] = image(a, r[j]);
        x = tn__add_scaled(x, alpha, u[0]);
    }

    /* Modified Gram-Schmidt on r[1] to r[l]. Whatever is done to one is done to its u and to its preimage too. */
    tn_tensor preimage[TN__HIGHEST_DEGREE + 1] = {0}, squares[TN__HIGHEST_DEGREE + 1] = {0}, omega = TN_NONE, dots[2];
    memcpy(preimage + 1, r, (size_t)l * sizeof *r);
    for (int j = 1; j <= l; j++) {
        for (int i = 1; i < j; i++) {
            tn_tensor tau = tn__divide_or_zero(tn__inner(a, r[i], r[j]), squares[i]);
            r[j] = tn__sub_scaled(r[j], tau, r[i]);
            u[j] = tn__sub_scaled(u[j], tau, u[i]);
            preimage[j] = tn__sub_scaled(preimage[j], tau, preimage[i]);
        }
        tn__inners(a, 2, (tn_tensor[]){r[j], r[0], r[j], r[j]}, dots);
        squares[j] = tn_real(dots[1]);
        omega = tn__divide_or_zero(dots[0], squares[j]);
        x = tn__add_scaled(x, omega, preimage[j]);
        r[0] = tn__sub_scaled(r[0], omega, r[j]);
        u[0] = tn__sub_scaled(u[0], omega, u[j]);
    }

    tn_tensor square = tn__dot(a, r[0], r[0]);
    tn__freeze_unless(it, tn__is_usable(tn_mul(first_alpha, tn_add(square, tn_num(1)))));
    tn__take_step(it, x, square);
    tn_assign_many(4, (tn_tensor[]){c.r, c.u, c.rho, c.alpha},
                   (tn_tensor[]){r[0], u[0], tn_negative(tn_mul(omega, rho)), alpha});
}

tn_status tn__bicgstabl(tn__iteration *it, tn_tensor b) {
    bicgstabl c = {.shadow = tn__state(it->pass == 0 ? b : tn__noise(it, tn_shape_of(b)))};
    c.r = tn__state(b);
    c.u = tn__state(tn_zeros_like(b));
    c.rho = tn__state(tn__coefficient(it, tn_ones(it->device, it->type, TN_SCALAR)));
    c.alpha = tn__state(tn_zeros_like(c.rho));
    TN__TRY(tn__iterate(it, step, &c));
    return tn_assign(it->x, tn__precondition(it->system, it->x));
}
