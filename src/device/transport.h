/* What transfers and interop need of a device beyond a back end's calls: once for `host`, and once for OpenCL. */
#ifndef TN_DEVICE_TRANSPORT_H
#define TN_DEVICE_TRANSPORT_H

#include "runtime/storage.h"
#include <tenon/transfer.h>

/* Slices of rows of bytes. They are pitched in the device's memory, and follow each other on the host. */
typedef struct tn__block {
    size_t offset, row_bytes, rows, slices, row_pitch, slice_pitch;
} tn__block;

typedef enum tn__direction { TN__TO_DEVICE, TN__TO_HOST } tn__direction;

typedef struct tn__transport {
    /* Gives memory an allocation of its own, which the calls below and everybody outside Tenon need. May be NULL. */
    tn_status (*isolate)(tn__backend *backend, void **memory, size_t bytes);

    /* Queues a copy. `data` is in use until the queue has passed it. */
    tn_status (*copy)(tn__backend *backend, void *memory, const tn__block *block, void *data, tn__direction direction);

    /* Waits for the queue and shows memory to the host, to be written whole or to be read. */
    tn_status (*map)(tn__backend *backend, void *memory, size_t offset, size_t bytes, tn__direction direction,
                     void **data);
    tn_status (*unmap)(tn__backend *backend, void *memory, void *data);

    tn_status (*pin)(tn__backend *backend, size_t bytes, void **data);
    void (*unpin)(tn__backend *backend, void *data, size_t bytes);

    /* Frees memory of the back end's `allocate` after the back end itself has closed. */
    void (*free_orphan)(void *memory, size_t bytes);

    /* Checks that somebody else's memory suits the back end and has `bytes`, and holds it until `let_go`. */
    tn_status (*hold)(tn__backend *backend, void *memory, size_t bytes);
    void (*let_go)(void *memory);

    /* Events are NULL where all work is done when its call returns, and then need none of the rest. */
    tn_status (*mark)(tn__backend *backend, void **event);
    bool (*can_follow)(tn__backend *backend, void *event);
    tn_status (*follow)(tn__backend *backend, void *event); /* makes later work wait for it */
    tn_status (*wait)(void *event);
    bool (*is_done)(void *event);
    void (*forget)(void *event);
} tn__transport;

extern const tn__transport tn__host_transport, tn__opencl_transport;

static inline const tn__transport *tn__transport_of(const tn__backend *backend) {
    return backend->host_memory ? &tn__host_transport : &tn__opencl_transport;
}

static inline tn_status tn__isolate(tn__buffer *buffer) {
    const tn__transport *transport = tn__transport_of(buffer->backend);
    if (!transport->isolate || !buffer->bytes)
        return TN_OK;
    return tn__backend_guard(buffer->backend, transport->isolate(buffer->backend, &buffer->memory, buffer->bytes));
}

/* The frame of a public call that holds the lock throughout. */
static inline void tn__enter_locked(const char *operation) {
    tn__enter(operation);
    tn__lock();
}

static inline tn_status tn__leave_locked(tn_status status) {
    tn__unlock();
    return tn__leave_status(status);
}

/* The bytes of a tensor that is about to be made, or raises why this device cannot have it. */
tn_status tn__check_new_tensor(const tn__backend *backend, tn_dtype type, const tn_shape *shape, size_t *bytes);

/* As tn__buffer_of, for contents that leave the runtime's sight: it first raises any bad index that they depend on. */
tn_status tn__verified_buffer(tn_tensor t, bool may_copy, tn__buffer **buffer, size_t *offset);

#endif
