/* A device's tuning parameters: the defaults, then the profile that ships for it, then the one that the user stored. */
#ifndef TN_BACKEND_OPENCL_PROFILE_H
#define TN_BACKEND_OPENCL_PROFILE_H

#include "backend/opencl/context.h"
#include <tenon/tuning.h>

typedef struct tn__cl_parameter {
    const char *name, *workload;
    size_t offset;          /* in tn__cl_tuning */
    size_t candidate_count; /* 0 for one that is measured, which takes any value up to TN__CL_LARGEST_MEASURE */
    int candidates[TN_MAX_CANDIDATES]; /* the default comes first */
} tn__cl_parameter;

enum { TN__CL_PARAMETER_COUNT = sizeof(tn__cl_tuning) / sizeof(int), TN__CL_LARGEST_MEASURE = 1 << 24 };
extern const tn__cl_parameter tn__cl_parameters[TN__CL_PARAMETER_COUNT];

static inline int *tn__cl_value(tn__cl_tuning *tuning, const tn__cl_parameter *parameter) {
    return (int *)((char *)tuning + parameter->offset);
}

/* Raises TN_ERR_ARGUMENT unless there is such a parameter and it can take `value`. */
tn_status tn__cl_tuning_set(tn__cl_tuning *tuning, const char *name, int64_t value);

/* The parameters without the user's profile. */
tn__cl_tuning tn__cl_tuning_shipped(const tn__cl *cl);

/* Takes what it can use from the text of a stored profile. Anything else in it is passed over, since a profile may be
 * another version's, and no value of it is needed for right results. */
void tn__cl_tuning_parse(tn__cl_tuning *tuning, const char *text, size_t bytes);

/* Sets `cl->tuning` from all three sources. */
tn_status tn__cl_tuning_load(tn__cl *cl);

#endif
