/* The model by which GEMM's schedules are compared, and the measuring of its constants. */
#ifndef TN_BACKEND_OPENCL_GEMM_COST_H
#define TN_BACKEND_OPENCL_GEMM_COST_H

#include "backend/opencl/gemm/schedule.h"

/* The estimated time, in cycles of one compute unit. Only the order of such estimates matters. */
double tn__cl_cycles_of(const tn__cl *cl, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule);

/* The device's clock, or a guess. */
static inline double tn__cl_cycles_per_second(const tn_device_info *info) {
    return 1e6 * (info->clock_mhz ? info->clock_mhz : 1000);
}

/* Sets TN__CL_COST_CONSTANTS from what a device says of itself. */
void tn__cl_default_costs(const tn_device_info *info, tn__cl_tuning *tuning);

/* Times the device to find the value for `member`, which is a constant or a speed in `cl->tuning`. */
tn_status tn__cl_measure_cost(tn__cl *cl, const int *member, double *value);

#endif
