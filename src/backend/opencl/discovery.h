/* The OpenCL devices of this machine, and what each says of itself. */
#ifndef TN_BACKEND_OPENCL_DISCOVERY_H
#define TN_BACKEND_OPENCL_DISCOVERY_H

#include "backend/opencl/context.h"

typedef struct tn__cl_properties {
    cl_device_id device;
    cl_platform_id platform;
    tn_device_info info;
    tn__cl_vendor vendor;
    int capability;
    unsigned quirks;
    size_t argument_bytes;
    bool exact_division; /* and square roots, in f32 */
} tn__cl_properties;

/* Asks a device. One that Tenon cannot use is TN_ERR_UNSUPPORTED, with the reason. `info.spec` stays empty. */
tn_status tn__cl_examine(cl_device_id device, tn__cl_properties *properties);

/* The driver's `count` and `describe`. */
size_t tn__opencl_count(void);
tn_status tn__opencl_describe(size_t index, tn_device_info *info);

/* Entry `index` of the list of usable devices, or NULL past its end. The list never changes once it has entries. */
const tn__cl_properties *tn__cl_listed(size_t index);

#endif
