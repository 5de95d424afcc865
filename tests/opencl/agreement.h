/* Runs one formula on an OpenCL device and on `host`, and compares the results. */
#ifndef TESTS_OPENCL_AGREEMENT_H
#define TESTS_OPENCL_AGREEMENT_H

#include "support/support.h"

#define ALWAYS true
#define THOROUGH false

/* Writes up to MAX_RESULTS results, which are evaluated together. `axis` is that of the case. */
enum { MAX_RESULTS = 16 };
typedef void formula(tn_tensor x, int axis, tn_tensor *results);

typedef struct agreement {
    const char *variant; /* part of the summary of a kernel that must run; assert_cases_agree asks that only of `dev` */
    formula *formula;
    tn_dtype type;
    tn_shape shape;
    int axis;
    double tolerance; /* 0 asks for the same bits */
    bool always;      /* else only when thorough() */
} agreement;

/* Seeded values with many ties, on `dev`. Floats are multiples of 1/4: their sums are exact in any order, so that one
 * lost element shows. */
tn_tensor input_of(const agreement *c);

/* `x` is a stored tensor on any device. */
void assert_agrees_on(tn_device *device, const agreement *c, tn_tensor x);

/* Runs the cases on `dev`, with those inputs. When thorough(), also with portable kernels alone,
 * and with groups of at most 1, 12 and 96 work-items, 16 KiB of local memory and no f64. */
void assert_cases_agree(size_t count, const agreement *cases);
#define assert_all_agree(cases) assert_cases_agree(sizeof(cases) / sizeof *(cases), cases)

/* With groups of at most 12, little work takes every path; test_simulated_kernels.sh runs these under a simulator.
 * Skips the test unless thorough(). */
void assert_miniatures_agree(size_t count, const agreement *cases);

/* Such a device, or with `group` 0 one that only lacks vendor paths. The caller closes it. */
tn_device *open_limited(uint32_t group);

#endif
