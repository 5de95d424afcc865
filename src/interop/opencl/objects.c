#include <tenon/opencl.h>

#include "backend/opencl/backlog.h"
#include "base/dtype.h"
#include "base/memory.h"
#include "interop/event.h"
#include "interop/opencl/device.h"
#include "interop/sharing.h"
#include "open/self_check.h"

static tn_status adopt(cl_command_queue queue, tn_device **dev, const tn_open_options *given) {
    if (!dev)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the device is NULL");
    *dev = NULL;
    tn_open_options options;
    tn__backend *backend;
    tn_open_defaults(&options, sizeof options);
    TN__TRY(tn__take_options(&options, sizeof options, given));
    TN__TRY(tn__cl_adopt(queue, &options, &backend));
    TN__TRY(tn__device_adopt(backend, dev));
    tn_status status = tn__self_check_admit(*dev);
    if (status != TN_OK) {
        tn_close(*dev);
        *dev = NULL;
    }
    return status;
}

tn_status tn_opencl_adopt(cl_command_queue queue, tn_device **dev) {
    tn__enter(__func__);
    return tn__leave_status(adopt(queue, dev, NULL));
}

tn_status tn_opencl_adopt_with(cl_command_queue queue, tn_device **dev, const tn_open_options *options) {
    tn__enter(__func__);
    return tn__leave_status(adopt(queue, dev, options));
}

tn_status tn_opencl_objects(tn_device *dev, cl_context *context, cl_device_id *device, cl_command_queue *queue) {
    tn__enter_locked(__func__);
    tn__cl *cl;
    tn_status status = tn__device_cl(dev, &cl);
    if (context)
        *context = status == TN_OK ? cl->context : NULL;
    if (device)
        *device = status == TN_OK ? cl->device : NULL;
    if (queue)
        *queue = status == TN_OK ? cl->queue : NULL;
    if (queue && status == TN_OK)
        tn__cl_expose_queue(cl);
    return tn__leave_status(status);
}

static tn_status import_buffer(tn_device *dev, tn__import *import, tn_shape shape, size_t offset, tn_tensor *result) {
    tn__cl *cl;
    size_t bytes;
    TN__TRY(tn__device_cl(dev, &cl));
    TN__TRY(tn__check_new_tensor(&cl->base, import->type, &shape, &bytes));
    size_t element = tn__types[import->type].size;
    if (offset % element || offset > TN__MAX_COUNT)
        return tn__raise(TN_ERR_ARGUMENT, "%zu is not the offset of an element of %s", offset,
                         tn_dtype_name(import->type));
    import->layout = tn__layout_dense(&shape);
    import->layout.offset = (int64_t)(offset / element);
    return tn__import_tensor(dev, import, result);
}

tn_tensor tn_opencl_import(tn_device *dev, tn_dtype type, tn_shape shape, cl_mem memory, size_t offset) {
    tn__enter_locked(__func__);
    tn__import import = {.memory = memory, .type = type};
    tn_tensor result = {0};
    tn_status status = import_buffer(dev, &import, shape, offset, &result);
    tn__unlock();
    return tn__leave(status == TN_OK ? result : tn__failed(status));
}

static tn_status export_buffer(tn_tensor t, cl_mem *memory) {
    if (!memory)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the buffer is NULL");
    *memory = NULL;
    tn__tensor_info info;
    tn__cl *cl;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    TN__TRY(tn__device_cl(info.device, &cl));
    if (info.count == 0)
        return TN_OK;
    tn__export *shared;
    void *lent;
    TN__TRY(tn__export_begin(t, &shared, &lent, NULL));
    *memory = lent;
    return TN_OK;
}

tn_status tn_opencl_export(tn_tensor t, cl_mem *memory) {
    tn__enter_locked(__func__);
    return tn__leave_status(export_buffer(t, memory));
}

void tn_opencl_release(cl_mem memory) {
    tn__lock();
    tn__export *shared = memory ? tn__export_of(memory) : NULL;
    if (shared)
        tn__export_end(shared);
    tn__unlock();
}

static tn_status import_event(cl_event native, tn_event **event) {
    if (!event)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the event is NULL");
    *event = NULL;
    if (!native || clRetainEvent(native) != CL_SUCCESS)
        return tn__raise(TN_ERR_ARGUMENT, "that is no OpenCL event");
    *event = tn__allocate(1, sizeof **event);
    if (!*event) {
        clReleaseEvent(native);
        return tn__out_of_memory();
    }
    **event = (tn_event){&tn__cl_events, native};
    return TN_OK;
}

tn_status tn_opencl_import_event(cl_event native, tn_event **event) {
    tn__enter(__func__);
    return tn__leave_status(import_event(native, event));
}

cl_event tn_opencl_event(const tn_event *event) {
    return event && event->calls == &tn__cl_events ? event->native : NULL;
}
