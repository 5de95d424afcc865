/* From source text to compiled code, through a cache in memory and another on disk. */
#ifndef TN_BACKEND_OPENCL_PROGRAM_H
#define TN_BACKEND_OPENCL_PROGRAM_H

#include "backend/opencl/context.h"

typedef enum tn__cl_target {
    TN__CL_PLAIN,
    /* NVIDIA compiles for sm_90, which lacks wgmma. This takes the PTX, blanks every "//@", so that what follows is no
     * longer a comment, and loads it for sm_90a. */
    TN__CL_SM_90A
} tn__cl_target;

/* One kernel of a compiled program. The cache owns it: use it within the same `prepare`. */
typedef struct tn__cl_function {
    cl_program program;
    const char *source;
    char name[64];
    size_t group_limit;   /* this kernel's own, within the device's; build again for a smaller group if it is too low */
    uint64_t local_bytes; /* that it declares */
} tn__cl_function;

/* Finds or builds `source`, which may hold several kernels, and describes the one called `name`. Division and square
 * roots are exact where the device offers that. A refusal is TN_ERR_BUILD, with the compiler's log. */
tn_status tn__cl_compile(tn__cl *cl, const char *source, const char *name, tn__cl_target target,
                         tn__cl_function *function);

/* Builds with further `options`, past both caches. The caller releases the program. */
tn_status tn__cl_build(tn__cl *cl, const char *source, const char *options, cl_program *program);

/* What the compiler said, or NULL for lack of memory. Free it with tn__free. */
char *tn__cl_build_log(const tn__cl *cl, cl_program program);

/* The largest group that a kernel runs in, and the local memory that it declares. */
tn_status tn__cl_kernel_limits(const tn__cl *cl, cl_kernel kernel, size_t *group_limit, uint64_t *local_bytes);

/* The driver's binary of a built program, with a NUL after its `*bytes`. Free it with tn__free. */
tn_status tn__cl_binary(cl_program program, char **binary, size_t *bytes);

/* Empties the cache in memory. */
void tn__cl_programs_close(tn__cl *cl);

#endif
