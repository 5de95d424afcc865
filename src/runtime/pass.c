#include "runtime/pass.h"

#include "backend/fault.h"
#include "runtime/storage.h"

tn_tensor tn__pass_vector(tn_device *device, tn_dtype type, int64_t count) {
    tn__backend *backend;
    tn__buffer *buffer;
    tn__lock();
    tn_status status = tn__device_backend(device, &backend);
    if (status == TN_OK)
        status = tn__buffer_acquire(backend, (size_t)count * tn_dtype_size(type), &buffer);
    tn_tensor t = status == TN_OK ? tn__from_buffer(device, type, TN_SHAPE(count), buffer) : tn__failed(status);
    tn__unlock();
    return t;
}

/* A kernel's operands, each with a reference to its buffer. */
typedef struct operands {
    tn_device *device;
    tn__kernel kernel;
    tn__buffer *buffers[TN__MAX_OPERANDS];
} operands;

static tn_status add_operand(operands *o, tn_tensor t) {
    tn__tensor_info info;
    size_t offset;
    int slot = o->kernel.operand_count;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    TN__TRY(tn__buffer_of(t, true, &o->buffers[slot], &offset));
    o->device = info.device;
    o->kernel.operand_count++;
    o->kernel.operands[slot].type = info.type;
    o->kernel.operands[slot].layout.offset = (int64_t)(offset / tn_dtype_size(info.type));
    return tn__buffer_verify(o->buffers[slot]);
}

static tn_status prepare_and_launch(tn__backend *backend, const operands *o) {
    tn__routine *routine = NULL;
    tn__launch launch = {0};
    for (int slot = 0; slot < o->kernel.operand_count; slot++)
        launch.memory[slot] = o->buffers[slot]->memory;
    TN__TRY(tn__backend_prepare(backend, 1, (const tn__kernel *[]){&o->kernel}, &routine));
    tn_status status = tn__backend_launch(backend, routine, &launch);
    backend->calls->discard(backend, routine);
    return status == TN_OK ? tn__backend_guard(backend, backend->calls->flush(backend)) : status;
}

static tn_status run(operands *o) {
    tn__backend *backend;
    size_t count = (size_t)o->kernel.operand_count;
    TN__TRY(tn__device_backend(o->device, &backend));
    unsigned depth = tn__launches_begin(count, o->buffers);
    tn_status status = prepare_and_launch(backend, o);
    tn__launches_end(count, o->buffers, depth);
    return status;
}

void tn__run_pass(const tn__pass *pass) {
    if (pass->rows == 0 || tn__frame_status() != TN_OK)
        return;
    operands o = {.kernel = {TN__PASS, .parameters.pass = pass}};
    tn_device *held = NULL;
    tn_status status = TN_OK;
    tn__lock();
    for (size_t i = 0; i < pass->argument_count && status == TN_OK; i++) {
        if (pass->arguments[i].role == TN__PASS_ARRAY && !tn__is_none(pass->arguments[i].array))
            status = add_operand(&o, pass->arguments[i].array);
        if (o.device && !held)
            tn__device_hold(held = o.device);
    }
    if (status == TN_OK)
        status = run(&o);
    for (int slot = 0; slot < o.kernel.operand_count; slot++)
        tn__buffer_release(o.buffers[slot]);
    if (held)
        tn__device_drop(held);
    tn__unlock();
    if (status != TN_OK)
        tn__failed(status);
}
