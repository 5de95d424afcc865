/* From a public device to its OpenCL back end. */
#ifndef TN_INTEROP_OPENCL_DEVICE_H
#define TN_INTEROP_OPENCL_DEVICE_H

#include "backend/opencl/context.h"
#include "interop/access.h"

/* As tn__device_backend, but another kind of back end is refused too. */
static inline tn_status tn__device_cl(tn_device *device, tn__cl **cl) {
    tn__backend *backend;
    *cl = NULL;
    TN__TRY(tn__device_backend(device, &backend));
    *cl = tn__cl_of(backend);
    return *cl ? TN_OK
               : tn__raise(TN_ERR_UNSUPPORTED, "this needs an OpenCL device, and %s is none; open \"opencl\"",
                           backend->info.spec);
}

#endif
