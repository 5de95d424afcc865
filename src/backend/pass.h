/* A pass is one launch of the library's own OpenCL C, outside any plan. It is for algorithms whose sizes depend on the
 * data, such as the product of two sparse matrices. Only a device whose `sparse_pass_entries` is set runs passes.
 *
 * The back end writes the kernel, which calls `void name(Worker worker, ...)` in each work-item. A team of work-items
 * takes each row; see opencl/pass.cl. */
#ifndef TN_BACKEND_PASS_H
#define TN_BACKEND_PASS_H

#include "base/dtype.h"
#include <tenon/tensor.h>

typedef enum tn__pass_role {
    TN__PASS_ARRAY, /* a global pointer, or 0 for TN_NONE. A `name` becomes a macro for the type of its elements */
    TN__PASS_INTEGER,
    TN__PASS_CONSTANT, /* an integer that is written into the source, so each value of it is another program */
    TN__PASS_REAL,
    /* A pointer to `integer` ints of local memory for each member of the team, which then lies within one work-group.
     * Work-items past the last row also run, so as to reach the barriers, but get no part of any shared loop. */
    TN__PASS_LOCAL,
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
