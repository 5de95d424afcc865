/* From the kernels of a plan to its routines. */
#include "backend/backend.h"

tn_status tn__backend_prepare(tn__backend *backend, size_t n, const tn__kernel *const *kernels,
                              tn__routine **routines) {
    tn_status status = TN_OK;
    size_t made = 0;
    while (made < n && (status = backend->calls->prepare(backend, kernels[made], &routines[made])) == TN_OK)
        made++;
    for (size_t i = 0; status != TN_OK && i < n; i++) {
        if (i < made)
            backend->calls->discard(backend, routines[i]);
        routines[i] = NULL;
    }
    return tn__backend_guard(backend, status);
}
