/* Saad's flexible GMRES. It keeps each preconditioned vector, so the preconditioner may change from step to step. */
#include "ops/primitive.h"
#include "solve/methods/arnoldi.h"

static tn_status cycle(tn__arnoldi *k, tn__iteration *it, tn_tensor b) {
    const tn__system *a = it->system;
    TN__TRY(tn__arnoldi_begin(k, it, b));
    tn_tensor directions = tn__uninitialised(it->device, it->type, TN_SHAPE(it->limit, tn_count(b)));
    while (k->grows) {
        tn_scope scope = tn_scope_begin();
        int64_t j = k->issued;
        tn_tensor z = tn__precondition(a, tn__arnoldi_last(k));
        tn_status status = tn__arnoldi_extend(k, tn__multiply(a, z));
        if (status == TN_OK)
            status = tn_assign_slice(directions, TN_INDEX(tn_at(j)), z);
        TN__TRY(tn__arnoldi_end_step(k, scope, status));
    }
    return tn_assign(it->x, tn__arnoldi_solution(k, directions));
}

tn_status tn__fgmres(tn__iteration *it, tn_tensor b) {
    tn__arnoldi k;
    tn_status status = cycle(&k, it, b);
    tn__arnoldi_free(&k);
    return status;
}
