/* Paige and Saunders's MINRES: Lanczos's process, and a QR factorisation of its tridiagonal matrix by rotations. What
 * it minimises is the residual in the preconditioner's norm, so the residual itself is carried by Choi's recurrence. */
#include "solve/methods/iteration.h"

typedef struct minres {
    tn_tensor q, old_q, z,
        beta;              /* Lanczos's vectors; z = M^-1 q, and beta^2 = (q, z). Only old_q is divided by its beta */
    tn_tensor sign;        /* of the preconditioner */
    tn_tensor w, old_w, r; /* the directions, and the residual */
    tn_tensor cosine, sine, delta, epsilon,
        phi; /* the last rotation, the next column under it, and the residual's length */
} minres;

static void step(tn__iteration *it, void *state) {
    const tn__system *a = it->system;
    const minres c = *(minres *)state;

    tn_tensor v = tn_div(c.z, c.beta);
    tn_tensor image = tn__sub_scaled(tn__multiply(a, v), c.beta, c.old_q);
    tn_tensor alpha = tn__dot(a, v, image);
    tn_tensor old_q = tn_div(c.q, c.beta), q = tn__sub_scaled(image, alpha, old_q);
    tn_tensor z = tn_mul(c.sign, tn__precondition(a, q));
    tn_tensor beta = tn_sqrt(tn_maximum(tn__dot(a, q, z), tn_num(0)));

    tn_tensor delta = tn__add_scaled(tn_mul(c.cosine, c.delta), c.sine, alpha);
    tn_tensor diagonal = tn__sub_scaled(tn_mul(c.sine, c.delta), c.cosine, alpha);
    tn_tensor gamma = tn_hypot(diagonal, beta);
    tn_tensor cosine = tn_div(diagonal, gamma), sine = tn_div(beta, gamma), length = tn_mul(cosine, c.phi);
    tn_tensor w = tn_div(tn__sub_scaled(tn__sub_scaled(v, c.epsilon, c.old_w), delta, c.w), gamma);
    tn_tensor r = tn__sub_scaled(tn_mul(tn_square(sine), c.r), tn_div(length, gamma), q);

    tn__freeze_unless(it, tn__is_usable(gamma));
    tn__take_step(it, tn__add_scaled(it->x, length, w), tn__dot(a, r, r));
    tn_assign_many(7, (tn_tensor[]){c.q, c.old_q, c.z, c.beta, c.w, c.old_w, c.r},
                   (tn_tensor[]){q, old_q, z, beta, w, c.w, r});
    tn_assign_many(
        5, (tn_tensor[]){c.cosine, c.sine, c.delta, c.epsilon, c.phi},
        (tn_tensor[]){cosine, sine, tn_negative(tn_mul(c.cosine, beta)), tn_mul(c.sine, beta), tn_mul(sine, c.phi)});
}

tn_status tn__minres(tn__iteration *it, tn_tensor b) {
    tn_tensor z = tn__precondition(it->system, b), square = tn__dot(it->system, b, z), zeros = tn_zeros_like(b);
    minres c = {.q = tn__state(b),
                .old_q = tn__state(zeros),
                .w = tn__state(zeros),
                .old_w = tn__state(zeros),
                .r = tn__state(b)};
    c.sign = tn__state(tn_sign(square));
    c.z = tn__state(tn_mul(c.sign, z));
    c.beta = tn__state(tn_sqrt(tn_abs(square)));
    c.phi = tn__state(c.beta);
    c.cosine = tn__scalar_state(it, -1);
    c.sine = tn__scalar_state(it, 0);
    c.delta = tn__scalar_state(it, 0);
    c.epsilon = tn__scalar_state(it, 0);
    return tn__iterate(it, step, &c);
}
