/* Moving bytes between host and device through pinned memory, which the device reads several times faster. */
#ifndef TN_BACKEND_OPENCL_STAGING_H
#define TN_BACKEND_OPENCL_STAGING_H

#include "backend/opencl/context.h"

/* The back end's `upload` and `download`. A small upload never waits for the queue. */
tn_status tn__cl_upload(tn__backend *backend, void *memory, size_t offset, const void *data, size_t bytes);
tn_status tn__cl_download(tn__backend *backend, void *memory, size_t offset, void *data, size_t bytes);

/* Pinned memory for the user, which transfers recognise and then skip the staging. It lasts until it is unpinned or
 * the device closes. Unpinning waits for the queue. */
tn_status tn__cl_pin(tn__cl *cl, size_t bytes, void **data);
void tn__cl_unpin(tn__cl *cl, void *data);

void tn__cl_staging_close(tn__cl *cl);

#endif
