/* The OpenCL devices of this machine, and what each says of itself. */
#ifndef TN_BACKEND_OPENCL_DISCOVERY_H
#define TN_BACKEND_OPENCL_DISCOVERY_H

#include "backend/opencl/context.h"

enum { TN__CL_NAME_BYTES = 128 };

typedef struct tn__cl_properties {
    cl_device_id device;
    cl_platform_id platform;
    char platform_name[TN__CL_NAME_BYTES];
    tn_device_info info;
    tn__cl_vendor vendor;
    int capability;
    uint64_t reported_buffer_bytes; /* the driver's limit, which `info` may exceed */
    unsigned quirks;
    size_t argument_bytes;
    bool exact_division; /* and square roots, in f32 */
    bool tested;         /* Tenon's tests have run on such a device and driver */
} tn__cl_properties;

/* Asks a device. One that Tenon cannot use is TN_ERR_UNSUPPORTED, with the reason. `info.spec` stays empty. */
tn_status tn__cl_examine(cl_device_id device, tn__cl_properties *properties);

/* The driver's `count` and `describe`. */
size_t tn__opencl_count(void);
tn_status tn__opencl_describe(size_t index, tn_device_info *info);

/* Entry `index` of the list of usable devices, or NULL past its end. The list never changes once it has entries. */
const tn__cl_properties *tn__cl_listed(size_t index);

/* What the list does not show. */
typedef struct tn__cl_omissions {
    bool has_rusticl; /* which hides its devices until it is told to offer them */
    size_t count;
    char reasons[8][512]; /* for each device that Tenon cannot use, a sentence without its full stop */
} tn__cl_omissions;

void tn__cl_omitted(tn__cl_omissions *omissions);

#endif
