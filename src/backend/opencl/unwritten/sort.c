#include "backend/opencl/routine.h"

tn_status tn__cl_prepare_sort(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    (void)cl, (void)kernel, (void)routine;
    return tn__raise(TN_ERR_UNSUPPORTED, "OpenCL has no sort kernel yet");
}
