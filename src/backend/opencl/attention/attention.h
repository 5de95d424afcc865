/* What the variants of attention share on OpenCL. */
#ifndef TN_BACKEND_OPENCL_ATTENTION_ATTENTION_H
#define TN_BACKEND_OPENCL_ATTENTION_ATTENTION_H

#include "backend/attention.h"
#include "backend/opencl/array/geometry.h"

/* Emits the operands and attention_problem.cl, for groups of `group` work-items. */
void tn__emit_attention(tn__emitter *emitter, const tn__attention *a, int64_t group);

/* A template whose groups own `rows` rows of a head. It has the kernel `attention`, or for the gradient
 * `attention_queries` and `attention_keys`. */
typedef struct tn__attention_template {
    const char *name, *source;
    tn__cl_target target;
    int64_t group, rows;
} tn__attention_template;

/* Compiles it after all that was emitted, and adds its steps. If `*limit` is given and the device cannot run it, this
 * lowers that instead, as a tn__variant does. */
tn_status tn__add_attention_steps(tn__emitter *emitter, const tn__attention *a, const tn__attention_template *form,
                                  int64_t *limit, tn__cl_routine *routine);

/* Adds the steps on NVIDIA's tensor cores, if they suit the kernel. */
tn_status tn__nvidia_attention(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a, tn__cl_routine *routine,
                               bool *suits);

#endif
