/* Sharing a context, buffers and events with other OpenCL code. This is the one header that needs OpenCL's, so tenon.h
 * leaves it out. */
#ifndef TENON_OPENCL_H
#define TENON_OPENCL_H

#include <CL/cl.h>
#include <tenon/transfer.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Opens a device on your in-order queue, in its context, and retains both. Your commands and Tenon's then run in the
 * order that they were queued. On failure `*dev` is NULL. */
TN_API tn_status tn_opencl_adopt(cl_command_queue queue, tn_device **dev);
TN_API tn_status tn_opencl_adopt_with(cl_command_queue queue, tn_device **dev, const tn_open_options *options);

/* The OpenCL objects behind a device, borrowed until it closes. Any of the three places may be NULL. */
TN_API tn_status tn_opencl_objects(tn_device *dev, cl_context *context, cl_device_id *device, cl_command_queue *queue);

/* A tensor over the row-major elements that start `offset` bytes into a buffer of the device's context, which it
 * retains. They must not change while a tensor, or work that is not yet evaluated, needs them. Tenon writes to them
 * only as the output of your own kernel. */
TN_API tn_tensor tn_opencl_import(tn_device *dev, tn_dtype type, tn_shape shape, cl_mem memory, size_t offset);

/* Evaluates `t` and lends a buffer that holds it row-major from offset 0, or NULL if it is empty. The work is queued,
 * not finished: use the device's queue, or call tn_sync. The buffer is for reading only. It keeps its contents,
 * whatever becomes of the tensor and the device, until tn_opencl_release. */
TN_API tn_status tn_opencl_export(tn_tensor t, cl_mem *memory);

/* Ends one export of `memory`. Commands on other queues must have done with it. Any other value is harmless. */
TN_API void tn_opencl_release(cl_mem memory);

/* An event for a list of events to wait for. It retains `native`. On failure `*event` is NULL. */
TN_API tn_status tn_opencl_import_event(cl_event native, tn_event **event);

/* The OpenCL event behind one, borrowed until that is freed; NULL for an event of `host`. */
TN_API cl_event tn_opencl_event(const tn_event *event);

#ifdef __cplusplus
}
#endif

#endif
