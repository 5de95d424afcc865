/* The direct solver as a method: its preconditioner is the factorisation, and each pass is one step of refinement. */
#include "solve/methods/iteration.h"

tn_status tn__direct_step(tn__iteration *it, tn_tensor b) {
    double residual;
    TN__TRY(tn_assign(it->x, tn__precondition(it->system, b)));
    TN__TRY(tn__norm(it->system, tn_sub(b, tn__multiply(it->system, it->x)), &residual));
    tn__count_step(it, residual);
    return TN_OK;
}
