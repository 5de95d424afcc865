/* The work that `tenon bench` and `tenon tune` time, and how it is timed and checked. */
#ifndef CLI_WORKLOAD_H
#define CLI_WORKLOAD_H

#include "cli.h"

/* The median time of one call of `work`, among batches of calls that are queued together and then waited for. */
tn_status time_work(tn_device *dev, tn_status (*work)(void *user), void *user, double *seconds);

/* A clock, in seconds. */
double now(void);

/* How large the inputs are: enough to leave caches behind and to fill the device, or tiny if `quick`. */
typedef struct workload_sizes {
    int64_t count; /* elements of an array, a multiple of 2^16 */
    int64_t order; /* M, N and K of a square matmul */
} workload_sizes;
workload_sizes sizes_for(const tn_device_info *info, bool quick);

enum { MAX_WORKLOAD_INPUTS = 3 };

typedef struct workload {
    const char *name;
    const char *family; /* as in tn_tuning_parameter's `workload` */
    tn_tensor (*formula)(const tn_tensor *inputs);
    tn_dtype type;
    int input_count;
    int64_t columns; /* the inputs are rows of this length; 0 for a matmul */
    int arrays;      /* of an input's size, that must be read or written; 0 if arithmetic is the limit */
    int halvings[3]; /* of a matmul's M, K and N, from the full order */
} workload;

/* The first is a plain pass over memory, which is the ceiling for the others. The list ends in one with no name. */
extern const workload workloads[];

/* Matmuls of many shapes, which only `tenon tune` times. */
extern const workload matmul_shapes[];

/* A workload with its inputs on a device, and its right result on `host`. The current scope owns them. */
typedef struct trial {
    const workload *work;
    tn_device *dev;
    tn_tensor inputs[MAX_WORKLOAD_INPUTS], expected;
    double amount; /* bytes, or else floating-point operations */
} trial;

tn_status trial_begin(const workload *work, tn_device *dev, tn_device *host, workload_sizes sizes, trial *out);

/* Checks the result and, if it is right, times the work. A wrong result is a time of NaN. */
tn_status trial_run(trial *attempt, double *seconds);

#endif
