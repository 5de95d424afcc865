/* Sharing an OpenCL device's buffers and events. */
#include "backend/opencl/backlog.h"
#include "backend/opencl/memory.h"
#include "backend/opencl/staging.h"
#include <dlpack/dlpack.h>

static cl_command_queue queue_of(tn__backend *backend) { return ((tn__cl *)backend)->queue; }

static tn_status copy(tn__backend *backend, void *memory, const tn__block *block, void *data, tn__direction direction) {
    cl_command_queue queue = queue_of(backend);
    size_t offset = block->offset, bytes = block->row_bytes, pitch = block->row_pitch, slice = block->slice_pitch;
    if (block->rows * block->slices == 1)
        return direction == TN__TO_HOST
                   ? tn__cl_check(clEnqueueReadBuffer(queue, memory, CL_FALSE, offset, bytes, data, 0, NULL, NULL),
                                  "clEnqueueReadBuffer")
                   : tn__cl_check(clEnqueueWriteBuffer(queue, memory, CL_FALSE, offset, bytes, data, 0, NULL, NULL),
                                  "clEnqueueWriteBuffer");
    const size_t inside[3] = {offset % pitch, offset % slice / pitch, offset / slice}, outside[3] = {0};
    const size_t region[3] = {bytes, block->rows, block->slices};
    return direction == TN__TO_HOST
               ? tn__cl_check(clEnqueueReadBufferRect(queue, memory, CL_FALSE, inside, outside, region, pitch, slice,
                                                      block->host_row_pitch, block->host_slice_pitch, data, 0, NULL,
                                                      NULL),
                              "clEnqueueReadBufferRect")
               : tn__cl_check(clEnqueueWriteBufferRect(queue, memory, CL_FALSE, inside, outside, region, pitch, slice,
                                                       block->host_row_pitch, block->host_slice_pitch, data, 0, NULL,
                                                       NULL),
                              "clEnqueueWriteBufferRect");
}

static tn_status map(tn__backend *backend, void *memory, size_t offset, size_t bytes, tn__direction direction,
                     void **data) {
    cl_map_flags flags = direction == TN__TO_HOST ? CL_MAP_READ : CL_MAP_WRITE_INVALIDATE_REGION;
    cl_int code;
    *data = clEnqueueMapBuffer(queue_of(backend), memory, CL_TRUE, flags, offset, bytes, 0, NULL, NULL, &code);
    return tn__cl_check_queued((tn__cl *)backend, code, "clEnqueueMapBuffer");
}

/* A buffer that stays mapped must not be used again, so no failure here can be mended. */
static tn_status unmap(tn__backend *backend, void *memory, void *data) {
    cl_int code = clEnqueueUnmapMemObject(queue_of(backend), memory, data, 0, NULL, NULL);
    return tn__cl_check(code, "clEnqueueUnmapMemObject") == TN_OK ? TN_OK : TN_ERR_DEVICE;
}

static tn_status pin(tn__backend *backend, size_t bytes, void **data) {
    return tn__cl_pin((tn__cl *)backend, bytes, data);
}

static void unpin(tn__backend *backend, void *data, size_t bytes) {
    (void)bytes;
    tn__cl_unpin((tn__cl *)backend, data);
}

static void let_go(void *memory) { clReleaseMemObject(memory); }

static void free_orphan(void *memory, size_t bytes) {
    (void)bytes;
    let_go(memory);
}

static tn_status hold(tn__backend *backend, void *memory, size_t bytes, bool *aligned) {
    tn__cl *cl = (tn__cl *)backend;
    cl_context context;
    cl_mem_object_type type;
    cl_mem_flags flags;
    size_t size;
    if (clGetMemObjectInfo(memory, CL_MEM_TYPE, sizeof type, &type, NULL) != CL_SUCCESS ||
        type != CL_MEM_OBJECT_BUFFER ||
        clGetMemObjectInfo(memory, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL) != CL_SUCCESS ||
        clGetMemObjectInfo(memory, CL_MEM_FLAGS, sizeof flags, &flags, NULL) != CL_SUCCESS ||
        clGetMemObjectInfo(memory, CL_MEM_SIZE, sizeof size, &size, NULL) != CL_SUCCESS)
        return tn__raise(TN_ERR_ARGUMENT, "that is no OpenCL buffer");
    if (context != cl->context)
        return tn__raise(TN_ERR_DEVICE, "the buffer belongs to another context than the device's");
    if (flags & (CL_MEM_WRITE_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS))
        return tn__raise(TN_ERR_ARGUMENT, "the buffer's flags forbid kernels or the host to read it");
    if (size < bytes)
        return tn__raise(TN_ERR_SHAPE, "the tensor needs %zu bytes, and the buffer has %zu", bytes, size);
    *aligned = false; /* it may lie over any address of the host's */
    cl->releases++;   /* its owner may have freed another buffer that had this handle */
    return tn__cl_check(clRetainMemObject(memory), "clRetainMemObject");
}

static void forget(void *event) { clReleaseEvent(event); }

static tn_status mark(tn__backend *backend, void **event) {
    cl_event marker = NULL;
    TN__TRY(
        tn__cl_check(clEnqueueMarkerWithWaitList(queue_of(backend), 0, NULL, &marker), "clEnqueueMarkerWithWaitList"));
    tn_status status = tn__cl_check_queued((tn__cl *)backend, clFlush(queue_of(backend)), "clFlush");
    if (status == TN_OK)
        *event = marker;
    else
        forget(marker);
    return status;
}

static bool can_follow(tn__backend *backend, void *event) {
    cl_context context;
    return clGetEventInfo(event, CL_EVENT_CONTEXT, sizeof(cl_context), &context, NULL) == CL_SUCCESS &&
           context == ((tn__cl *)backend)->context;
}

static tn_status follow(tn__backend *backend, void *event) {
    return tn__cl_check(clEnqueueBarrierWithWaitList(queue_of(backend), 1, &(cl_event){event}, NULL),
                        "clEnqueueBarrierWithWaitList");
}

static tn_status wait(void *event) { return tn__cl_check(clWaitForEvents(1, &(cl_event){event}), "clWaitForEvents"); }

/* A state below CL_COMPLETE is a failure, which ends the wait as well. */
static bool is_done(void *event) {
    cl_int state = CL_COMPLETE;
    clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return state <= CL_COMPLETE;
}

const tn__interop_calls tn__cl_interop = {
    .dlpack_device_type = kDLOpenCL,
    .isolate = tn__cl_isolate,
    .copy = copy,
    .map = map,
    .unmap = unmap,
    .pin = pin,
    .unpin = unpin,
    .free_orphan = free_orphan,
    .hold = hold,
    .let_go = let_go,
};

const tn__event_calls tn__cl_events = {
    .mark = mark,
    .can_follow = can_follow,
    .follow = follow,
    .wait = wait,
    .is_done = is_done,
    .forget = forget,
};
