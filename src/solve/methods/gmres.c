/* Saad and Schultz's GMRES, preconditioned on the right. A pass is one cycle between restarts. */
#include "solve/methods/arnoldi.h"

static tn_status cycle(tn__arnoldi *k, tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    TN__TRY(tn__arnoldi_begin(k, it, b));
    while (k->grows) {
        tn_scope scope = tn_scope_begin();
        tn_status status = tn__arnoldi_extend(k, tn__multiply(a, tn__precondition(a, tn__arnoldi_last(k))));
        TN__TRY(tn__arnoldi_end_step(k, scope, status));
    }
    return tn_assign(it->x, tn__precondition(a, tn__arnoldi_solution(k, k->basis)));
}

tn_status tn__gmres(tn__iteration *it, tn_tensor b) {
    tn__arnoldi k;
    tn_status status = cycle(&k, it, b);
    tn__arnoldi_free(&k);
    return status;
}
