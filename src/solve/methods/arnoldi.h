/* What GMRES and FGMRES share: an orthonormal basis that grows, and the least-squares problem over it. */
#ifndef TN_SOLVE_METHODS_ARNOLDI_H
#define TN_SOLVE_METHODS_ARNOLDI_H

#include "solve/methods/coefficients.h"

typedef struct tn__arnoldi {
    tn__iteration *it;
    tn_tensor basis; /* [limit + 1, n] */
    /* [limit, limit + 1]: the Hessenberg matrix, a column to a row. The host fetches it only every few steps. */
    tn_tensor hessenberg;
    int64_t size;               /* of the least-squares problem, as far as the host knows it */
    int64_t issued, next_check; /* steps; the basis has one row more than were issued */
    bool grows;                 /* another step is wanted */
    /* That matrix, made triangular by rotations, column after column; and the rotated right-hand side. */
    double complex *triangle, *cosines, *sines, *rotated;
} tn__arnoldi;

/* Starts from b, and limits the pass to one restart's length. Call tn__arnoldi_free even if it fails. */
tn_status tn__arnoldi_begin(tn__arnoldi *k, tn__iteration *it, tn_tensor b);
void tn__arnoldi_free(tn__arnoldi *k);

/* The basis's newest row. */
tn_tensor tn__arnoldi_last(const tn__arnoldi *k);

/* Takes a step with w, the operator's image of that row. */
tn_status tn__arnoldi_extend(tn__arnoldi *k, tn_tensor w);

/* Ends the step's scope. With that nothing holds the old basis, so it grows in place. Now and then it also checks the
 * residual, and so sets `grows`. */
tn_status tn__arnoldi_end_step(tn__arnoldi *k, tn_scope scope, tn_status status);

/* The combination of the rows of `vectors` that minimises the residual. */
tn_tensor tn__arnoldi_solution(tn__arnoldi *k, tn_tensor vectors);

#endif
