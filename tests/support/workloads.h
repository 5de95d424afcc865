/* Small pieces of work that together touch each part of Tenon, for the tests that make things go wrong around them.
 * They check nothing and use no f64 on the device. Any thread may run one, and any of its calls may fail. */
#ifndef TESTS_WORKLOADS_H
#define TESTS_WORKLOADS_H

#include "support/support.h"

typedef struct workload {
    const char *name;
    tn_tensor (*run)(tn_device *device, const char *stem); /* gives its results as one vector */
} workload;

/* Ends in one without a name. */
extern const workload workloads[];

typedef struct outcome {
    tn_status status;
    char message[512];
    size_t count;
    float values[256];
} outcome;

/* Runs a workload in a scope. The names of its files start with `stem`. */
outcome outcome_of(const workload *work, tn_device *device, const char *stem);

/* Whether both succeeded, with the same bits. */
bool same_outcome(const outcome *a, const outcome *b);

/* Whether to run at full length, which takes minutes: with TENON_TEST_STRESS=1, as scripts/stress does. */
bool under_stress(void);

#endif
