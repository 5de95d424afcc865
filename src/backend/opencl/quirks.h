/* What Tenon knows of vendors' hardware and of drivers, beyond what they say of themselves. */
#ifndef TN_BACKEND_OPENCL_QUIRKS_H
#define TN_BACKEND_OPENCL_QUIRKS_H

#include "backend/opencl/discovery.h"

#define TN__CL_RUSTICL "rusticl" /* the name of Mesa's platform */

/* Sets `vendor`, `tested` and `info.flops`, and adds to `quirks`. The last is a CPU's vector width for f32. */
void tn__cl_recognise(tn__cl_properties *properties, cl_uint vendor_id, cl_uint vector_width);

#endif
