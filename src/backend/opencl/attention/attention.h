/* What the variants of attention share on OpenCL. */
#ifndef TN_BACKEND_OPENCL_ATTENTION_ATTENTION_H
#define TN_BACKEND_OPENCL_ATTENTION_ATTENTION_H

#include "backend/attention.h"
#include "backend/opencl/array/geometry.h"
#include "base/integer.h"

/* A template whose groups of `group` work-items own `rows` rows of a head. It has the kernel `attention`, or for the
 * gradient `attention_queries` and `attention_keys`. */
typedef struct tn__attention_template {
    const char *name, *source;
    tn__cl_target target;
    int64_t group, rows;
    int64_t splits, span; /* if the first is above 1, so many groups share a tile of queries, with `span` keys each */
} tn__attention_template;

static inline bool tn__has_many_splits(const tn__attention_template *form) { return form->splits > 8; }

/* Whether the statistics are not wanted. Only then may the keys be split. */
bool tn__attention_is_inference(const tn__kernel *kernel, const tn__attention *a);

/* How many tiles of `rows` queries there are. */
static inline int64_t tn__attention_tiles(const tn__attention *a, int64_t rows) {
    return a->batch * a->heads * tn__ceil_div(a->queries, rows);
}

/* Splits `keys` into spans of `least` or more that are multiples of `unit`, for up to `groups` groups in all. */
void tn__split_attention_keys(const tn__attention *a, int64_t keys, int64_t least, int64_t unit, int64_t groups,
                              tn__attention_template *form);

/* Emits the operands, attention_problem.cl and attention_splits.cl. */
void tn__emit_attention(tn__emitter *emitter, const tn__attention *a, const tn__attention_template *form);

/* Compiles it after all that was emitted, and adds its steps. If `*limit` is given and the device cannot run it, this
 * lowers that instead, as a tn__variant does. */
tn_status tn__add_attention_steps(tn__emitter *emitter, const tn__attention *a, const tn__attention_template *form,
                                  int64_t *limit, tn__cl_routine *routine);

/* The portable variants. */
tn_status tn__prepare_attention_tiles(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a,
                                      tn__cl_routine *routine);
tn_status tn__prepare_attention_few(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a,
                                    tn__cl_routine *routine);

/* Adds the steps on NVIDIA's tensor cores, if they suit the kernel. */
tn_status tn__nvidia_attention(tn__cl *cl, const tn__kernel *kernel, const tn__attention *a, tn__cl_routine *routine,
                               bool *suits);

#endif
