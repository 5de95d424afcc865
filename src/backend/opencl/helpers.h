/* With TN__CL_LOCKED_COMPILER a process builds one program at a time, however many threads ask. So many programs are
 * shared with a few helper processes, libexec/compiler.c, which leave them in the cache on disk. Whatever a helper
 * fails to do is built in the usual way afterwards. */
#ifndef TN_BACKEND_OPENCL_HELPERS_H
#define TN_BACKEND_OPENCL_HELPERS_H

#include "backend/opencl/build.h"

/* A helper is started with the number of a device. It answers with a byte once that is open, and after each request. */
typedef struct tn__cl_request {
    uint32_t target; /* tn__cl_target */
    uint32_t bytes;  /* of the source that follows, with its NUL */
} tn__cl_request;

/* Fills some of the orders, or none, and has others cached. */
void tn__cl_share_orders(tn__cl *cl, size_t count, tn__cl_order *orders);

#endif
