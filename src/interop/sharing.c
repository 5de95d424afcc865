#include "interop/sharing.h"

#include "base/dtype.h"
#include "base/memory.h"
#include "ops/primitive.h"

typedef struct import_record {
    tn__deferred returning;
    const tn__event_calls *events;
    void *last_use; /* an event after all the work that may read the memory, or NULL */
    tn__backend *backend;
    const tn__interop_calls *calls;
    void *memory;
    void (*give_back)(void *owner);
    void *owner;
    tn_device *device; /* NULL once it has closed */
    tn__dependent dependent;
} import_record;

static void detach_import(tn__dependent *dependent) {
    import_record *record = (import_record *)((char *)dependent - offsetof(import_record, dependent));
    record->backend->calls->finish(record->backend);
    record->device = NULL;
}

static void return_import(tn__deferred *work) {
    import_record *record = (import_record *)work;
    if (record->last_use) {
        record->events->wait(record->last_use);
        record->events->forget(record->last_use);
    }
    record->calls->let_go(record->memory);
    tn__lock();
    if (record->give_back)
        record->give_back(record->owner);
    tn__free(record);
    tn__unlock();
}

/* Kernels that read the memory may still be queued, and an owner who has it back may change it. */
static void release_import(void *pointer) {
    import_record *record = pointer;
    if (record->device)
        tn__device_remove_dependent(record->device, &record->dependent);
    if (record->device && record->give_back && record->events &&
        record->events->mark(record->backend, &record->last_use) != TN_OK)
        record->backend->calls->finish(record->backend);
    tn__defer(&record->returning);
}

static tn_status wrap(tn_device *device, tn__backend *backend, void *memory, size_t bytes, import_record **record,
                      tn__buffer **buffer) {
    const tn__interop_calls *calls = backend->calls->interop;
    bool aligned;
    TN__TRY(calls->hold(backend, memory, bytes, &aligned));
    *record = tn__allocate(1, sizeof **record);
    tn_status status =
        *record ? tn__buffer_wrap(backend, memory, bytes, release_import, *record, buffer) : tn__out_of_memory();
    if (status != TN_OK) {
        calls->let_go(memory);
        tn__free(*record);
        return status;
    }
    **record = (import_record){.returning.run = return_import,
                               .events = backend->calls->events,
                               .backend = backend,
                               .calls = calls,
                               .memory = memory,
                               .device = device,
                               .dependent = {.close = detach_import}};
    tn__device_add_dependent(device, &(*record)->dependent);
    (*buffer)->unaligned = !aligned;
    return TN_OK;
}

tn_status tn__import_tensor(tn_device *device, const tn__import *import, tn_tensor *tensor) {
    const tn__layout *layout = &import->layout;
    tn__backend *backend;
    size_t bytes;
    int64_t first, end;
    TN__TRY(tn__device_backend(device, &backend));
    TN__TRY(tn__check_new_tensor(backend, import->type, &layout->shape, &bytes));
    TN__TRY(tn__layout_span(layout, &first, &end));
    if (bytes == 0) {
        *tensor = tn_from(device, import->type, layout->shape, NULL);
        TN__TRY(tn__frame_status());
        if (import->give_back)
            import->give_back(import->owner);
        return TN_OK;
    }
    if (!import->memory || first < 0)
        return tn__raise(TN_ERR_ARGUMENT, first < 0 ? "the strides reach before the buffer" : "the memory is NULL");
    import_record *record;
    tn__buffer *buffer;
    TN__TRY(wrap(device, backend, import->memory, (size_t)end * tn__types[import->type].size, &record, &buffer));
    tn__buffer_retain(buffer);
    if (layout->offset == 0 && tn__layout_is_dense(layout))
        *tensor = tn__from_buffer(device, import->type, layout->shape, buffer);
    else
        *tensor = tn__view(tn__from_buffer(device, import->type, TN_SHAPE(end), buffer), layout);
    tn_status status = tn__frame_status();
    if (status == TN_OK) {
        record->give_back = import->give_back;
        record->owner = import->owner;
    }
    tn__buffer_release(buffer);
    return status;
}

tn_status tn__own_buffer_to_write(tn_tensor t, bool may_copy, tn__buffer **buffer) {
    TN__TRY(tn__buffer_to_write(t, may_copy, buffer));
    if (!(*buffer)->give_back)
        return TN_OK;
    tn__buffer *imported = tn__buffer_retain(*buffer); /* so that it counts as shared */
    tn_status status = tn__buffer_to_write(t, may_copy, buffer);
    tn__buffer_release(imported);
    return status;
}

static void take_memory(tn__buffer *to, const tn__buffer *from) {
    to->memory = from->memory;
    to->bytes = from->bytes;
    to->give_back = from->give_back;
    to->owner = from->owner;
    to->unaligned = from->unaligned;
    to->isolated = from->isolated;
}

static tn_status check_not_exported(const tn__buffer *imported) {
    if (tn__export_of(imported->memory))
        return tn__raise(TN_ERR_ARGUMENT, "the imported memory cannot be written while it is exported");
    return TN_OK;
}

/* After a copy both buffers hold the same bytes, so they can trade their memory unnoticed, between two launches. */
static tn_status trade_for_copy(tn_tensor t, tn__buffer *imported, tn__buffer **buffer) {
    do {
        tn__buffer_await_launches(imported);
        TN__TRY(tn__buffer_to_write(t, true, buffer));
    } while (imported->launches);
    TN__TRY(check_not_exported(imported));
    TN__TRY(tn__isolate(*buffer)); /* as others may have found the imported memory to be */
    const tn__buffer copy = **buffer;
    take_memory(*buffer, imported);
    take_memory(imported, &copy);
    return TN_OK;
}

tn_status tn__imported_buffer_to_write(tn_tensor t, bool may_copy, tn__buffer **buffer) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    tn__buffer *imported = tn__stored_buffer(t);
    *buffer = NULL;
    if (!imported || !imported->give_back || imported->bytes != (size_t)info.count * tn__types[info.type].size)
        return TN_OK;
    TN__TRY(check_not_exported(imported));
    /* Only one that is shared anyway may be retained, as it must be while a copy lets go of the lock. */
    tn_status status = tn__buffer_to_write(t, false, buffer);
    if (status != TN_ERR_ARGUMENT || !may_copy || tn__stored_buffer(t) != imported)
        return status;
    status = trade_for_copy(t, tn__buffer_retain(imported), buffer);
    tn__buffer_release(imported);
    return status;
}

/* One for each lent buffer. While its device is open it holds a reference, which keeps the buffer from being reused.
 * When the device closes, it takes over the duty to free the memory. */
struct tn__export {
    tn__dependent dependent;
    size_t references;
    tn_device *device;
    tn__buffer *buffer; /* NULL once the device has closed */
    void *memory;
    size_t bytes;
    const tn__interop_calls *calls;
    void (*give_back)(void *owner); /* if the memory was itself imported */
    void *owner;
    tn__export *next;
};

static tn__export *exports;

void tn__export_end(tn__export *lent) {
    if (--lent->references)
        return;
    tn__export **link = &exports;
    while (*link != lent)
        link = &(*link)->next;
    *link = lent->next;
    if (lent->buffer) {
        tn__device_remove_dependent(lent->device, &lent->dependent);
        tn__buffer_release(lent->buffer);
    } else if (lent->give_back) {
        lent->give_back(lent->owner);
    } else if (lent->memory) {
        lent->calls->free_orphan(lent->memory, lent->bytes);
    }
    tn__free(lent);
}

static void release_export(void *lent) { tn__export_end(lent); }

/* The buffer becomes foreign, with the export as its owner. */
static void outlive_device(tn__dependent *dependent) {
    tn__export *lent = (tn__export *)dependent;
    tn__buffer *buffer = lent->buffer;
    lent->give_back = buffer->give_back;
    lent->owner = buffer->owner;
    lent->buffer = NULL;
    lent->references++;
    buffer->give_back = release_export;
    buffer->owner = lent;
    tn__buffer_release(buffer);
}

tn__export *tn__export_of(const void *memory) {
    tn__export *lent = exports;
    while (lent && lent->memory != memory)
        lent = lent->next;
    return lent;
}

static tn_status lend(tn_tensor t, tn_device *device, tn__export **lent, void **memory, size_t *offset) {
    tn__buffer *buffer;
    tn__backend *backend;
    TN__TRY(tn__verified_buffer(t, true, &buffer, offset));
    tn_status status = tn__isolate(buffer);
    if (status == TN_OK)
        status = tn__device_backend(device, &backend); /* it may have closed meanwhile */
    if (status != TN_OK) {
        tn__buffer_release(buffer);
        return status;
    }
    *memory = buffer->memory;
    for (*lent = exports; *lent; *lent = (*lent)->next)
        if ((*lent)->buffer == buffer) {
            (*lent)->references++;
            tn__buffer_release(buffer);
            return TN_OK;
        }
    *lent = tn__allocate(1, sizeof **lent);
    if (!*lent) {
        tn__buffer_release(buffer);
        return tn__out_of_memory();
    }
    **lent = (tn__export){.dependent = {.close = outlive_device},
                          .references = 1,
                          .device = device,
                          .buffer = buffer,
                          .memory = buffer->memory,
                          .bytes = buffer->bytes,
                          .calls = buffer->backend->calls->interop,
                          .next = exports};
    exports = *lent;
    tn__device_add_dependent(device, &(*lent)->dependent);
    return TN_OK;
}

tn_status tn__export_begin(tn_tensor t, tn__export **lent, void **memory, size_t *offset) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    tn__device_hold(info.device);
    tn_status status = lend(t, info.device, lent, memory, offset);
    tn__device_drop(info.device);
    return status;
}
