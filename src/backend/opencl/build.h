/* The driver's compiler, and the cache on disk in front of it. Any thread may call these, and none takes a lock. */
#ifndef TN_BACKEND_OPENCL_BUILD_H
#define TN_BACKEND_OPENCL_BUILD_H

#include "backend/opencl/context.h"
#include "base/text.h"

/* For Tenon's own programs, beside those of every program. */
const char *tn__cl_own_options(const tn__cl *cl);

typedef enum tn__cl_target {
    TN__CL_PLAIN,
    /* NVIDIA compiles for sm_90, which lacks wgmma. This takes the PTX, blanks every "//@", so that what follows is no
     * longer a comment, and loads it for sm_90a. */
    TN__CL_SM_90A
} tn__cl_target;

/* For NVIDIA's driver, the rest of a source's line with this mark becomes a directive of its one kernel, in the PTX. */
#define TN__CL_DIRECTIVE "//^"

/* A program that is wanted, and what came of it. */
typedef struct tn__cl_order {
    const char *source;
    tn__cl_target target;
    cl_program program; /* NULL until it is filled; the orderer releases it */
    char suffix[16];    /* that its kernels' names have gained; see unit.h */
    tn_status status;
    char *cause; /* of a failure, or NULL if there was no memory for it; the orderer frees it */
} tn__cl_order;

/* Loads a program from the cache on disk, or builds and stores it, and counts either. */
void tn__cl_fill_order(tn__cl *cl, tn__cl_order *order);

/* Appends the key of `source` in the cache on disk. */
void tn__cl_cache_key(const tn__cl *cl, const char *source, tn__cl_target target, tn__text *key);

/* Builds with further `options`, past both caches. The caller releases the program. Division and square roots are exact
 * where the device offers that. A refusal is TN_ERR_BUILD, with the compiler's log. The first counts as a compile. */
tn_status tn__cl_build(tn__cl *cl, const char *source, const char *options, cl_program *program);
tn_status tn__cl_build_uncounted(const tn__cl *cl, const char *source, const char *options, cl_program *program);

/* What the compiler said, or NULL for lack of memory. Free it with tn__free. */
char *tn__cl_build_log(const tn__cl *cl, cl_program program);

/* The largest group that a kernel runs in, and the local memory that it declares. */
tn_status tn__cl_kernel_limits(const tn__cl *cl, cl_kernel kernel, size_t *group_limit, uint64_t *local_bytes);

/* The driver's binary of a built program, with a NUL after its `*bytes`. Free it with tn__free. */
tn_status tn__cl_binary(cl_program program, char **binary, size_t *bytes);

#endif
