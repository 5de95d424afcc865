/* From the kernels of a plan to its routines. */
#include "backend/backend.h"
#include "base/os.h"

tn_status tn__backend_prepare(tn__backend *backend, size_t n, const tn__kernel *const *kernels,
                              tn__routine **routines) {
    for (size_t i = 0; i < n; i++)
        routines[i] = NULL;
    double start = tn__os_seconds();
    uint64_t programs = backend->compiles + backend->cache_loads;
    tn_status status = backend->calls->prepare(backend, n, kernels, routines);
    if (backend->compiles + backend->cache_loads != programs)
        backend->compile_nanoseconds += (uint64_t)(1e9 * (tn__os_seconds() - start));
    for (size_t i = 0; status != TN_OK && i < n; i++) {
        if (routines[i])
            backend->calls->discard(backend, routines[i]);
        routines[i] = NULL;
    }
    return tn__backend_guard(backend, status);
}
