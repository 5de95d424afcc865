#include "interop/access.h"

#include "backend/fault.h"
#include "base/dtype.h"

tn_status tn__isolate(tn__buffer *buffer) {
    tn__backend *backend = buffer->backend;
    if (!backend->calls->interop->isolate || !buffer->bytes || buffer->give_back || buffer->isolated)
        return TN_OK;
    tn__buffer_await_launches(buffer);
    TN__TRY(tn__backend_guard(backend, backend->calls->interop->isolate(backend, &buffer->memory, buffer->bytes)));
    buffer->isolated = true;
    return TN_OK;
}

tn_status tn__check_new_tensor(const tn__backend *backend, tn_dtype type, const tn_shape *shape, size_t *bytes) {
    if (!tn__is_type(type))
        return tn__raise(TN_ERR_TYPE, "%d is no element type", (int)type);
    if (type == TN_F64 && !backend->info.has_f64)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s has no f64", backend->info.name);
    TN__TRY(tn__shape_check(shape));
    *bytes = (size_t)tn__shape_count(shape) * tn__types[type].size;
    return TN_OK;
}

/* Waits for `device` unless that is NULL. */
static tn_status verify(tn_device *device, tn__buffer **buffer) {
    tn_status status = device ? tn__device_wait(device) : TN_OK;
    if (status == TN_OK)
        status = tn__buffer_verify(*buffer);
    if (status != TN_OK) {
        tn__buffer_release(*buffer);
        *buffer = NULL;
    }
    return status;
}

tn_status tn__verified_buffer(tn_tensor t, bool may_copy, tn__buffer **buffer, size_t *offset) {
    TN__TRY(tn__buffer_of(t, may_copy, buffer, offset));
    return verify(NULL, buffer);
}

tn_status tn__finished_buffer(tn_tensor t, tn_device *device, tn__buffer **buffer, size_t *offset) {
    TN__TRY(tn__buffer_of(t, true, buffer, offset));
    return verify(tn__threads_are_many() ? device : NULL, buffer);
}
