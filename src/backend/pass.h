/* A pass is one launch of the library's own OpenCL C, outside any plan. It is for algorithms whose sizes depend on the
 * data, such as the product of two sparse matrices. Only a device whose `sparse_pass_entries` is set runs passes.
 *
 * The back end writes the kernel, which calls `void name(Worker worker, ...)` in each work-item. A team of work-items
 * takes each row, and shares nothing but global memory; see opencl/pass.cl. */
#ifndef TN_BACKEND_PASS_H
#define TN_BACKEND_PASS_H

#include "base/dtype.h"
#include <tenon/tensor.h>

typedef enum tn__pass_role {
    TN__PASS_ARRAY, /* a global pointer, or 0 for TN_NONE. A `name` becomes a macro for the type of its elements */
    TN__PASS_INTEGER,
    TN__PASS_REAL,
    TN__PASS_STRUCT /* the next `integer` arguments are the members of one, whose type is `name` */
} tn__pass_role;

typedef struct tn__pass_argument {
    tn__pass_role role;
    const char *name;
    union {
        tn_tensor array; /* those that exist are the kernel's operands, in their order */
        int64_t integer;
        double real;
    };
} tn__pass_argument;

typedef struct tn__pass {
    const char *sources[2], *name;
    int64_t rows;  /* fewer than 2^31 */
    int64_t items; /* that the teams share out, over all rows. With 0 a team is one work-item */
    size_t argument_count;
    const tn__pass_argument *arguments;
} tn__pass;

#endif
