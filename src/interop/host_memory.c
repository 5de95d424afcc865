/* Host memory that a device can reach: pinned blocks, and a tensor's own memory mapped. */
#include "base/dtype.h"
#include "base/memory.h"
#include "interop/access.h"

typedef struct pinned_block {
    tn__dependent dependent;
    tn_device *device;
    tn__backend *backend;
    void *data;
    size_t bytes;
    struct pinned_block *next;
} pinned_block;

static pinned_block *blocks; /* of all devices, under the lock */

static pinned_block **link_to(const void *data) {
    pinned_block **link = &blocks;
    while (*link && (*link)->data != data)
        link = &(*link)->next;
    return link;
}

static void free_block(tn__dependent *dependent) {
    pinned_block *block = (pinned_block *)dependent;
    *link_to(block->data) = block->next;
    block->backend->calls->interop->unpin(block->backend, block->data, block->bytes);
    tn__free(block);
}

static tn_status allocate_block(tn_device *dev, size_t bytes, void **data) {
    if (!data)
        return tn__raise(TN_ERR_ARGUMENT, "the place for the result is NULL");
    *data = NULL;
    tn__backend *backend;
    TN__TRY(tn__device_backend(dev, &backend));
    if (bytes > backend->info.max_buffer_bytes)
        return tn__raise(TN_ERR_MEMORY, "%zu bytes are more than the largest buffer of %s, which is %zu", bytes,
                         backend->info.name, (size_t)backend->info.max_buffer_bytes);
    pinned_block *block = tn__allocate(1, sizeof *block);
    if (!block)
        return tn__out_of_memory();
    *block = (pinned_block){{.close = free_block}, dev, backend, NULL, bytes ? bytes : 1, blocks};
    tn_status status = backend->calls->interop->pin(backend, block->bytes, &block->data);
    if (status != TN_OK) {
        tn__free(block);
        return status;
    }
    blocks = block;
    tn__device_add_dependent(dev, &block->dependent);
    *data = block->data;
    return TN_OK;
}

tn_status tn_pinned_allocate(tn_device *dev, size_t bytes, void **data) {
    tn__enter_locked(__func__);
    return tn__leave_status(allocate_block(dev, bytes, data));
}

void tn_pinned_free(void *data) {
    tn__lock();
    pinned_block *block = *link_to(data);
    if (block) {
        tn__device_remove_dependent(block->device, &block->dependent);
        free_block(&block->dependent);
    }
    tn__unlock();
}

/* A tensor's bytes while the host sees them. */
typedef struct mapping {
    tn__buffer *buffer;
    size_t offset, bytes;
    void *data;
    unsigned lock_depth;
} mapping;

/* The caller holds the device. After a success the lock is let go of, until `unmap`. */
static tn_status map(mapping *view, tn__direction direction) {
    tn__backend *backend = view->buffer->backend;
    if (view->bytes) {
        TN__TRY(tn__isolate(view->buffer));
        TN__TRY(tn__backend_guard(backend, backend->calls->interop->map(backend, view->buffer->memory, view->offset,
                                                                        view->bytes, direction, &view->data)));
    }
    view->lock_depth = tn__launches_begin(1, &view->buffer);
    return TN_OK;
}

static tn_status unmap(const mapping *view, bool succeeded) {
    tn__launches_end(1, &view->buffer, view->lock_depth);
    tn__backend *backend = view->buffer->backend;
    if (view->bytes)
        TN__TRY(tn__backend_guard(backend, backend->calls->interop->unmap(backend, view->buffer->memory, view->data)));
    return succeeded ? TN_OK : tn__raise(TN_ERR_ARGUMENT, "the function reported a failure");
}

static tn_status fill_mapped(mapping *view, tn_dtype type, tn_fill_callback fill, void *user) {
    TN__TRY(map(view, TN__TO_DEVICE));
    bool filled = fill(view->data, view->bytes, user);
    unsigned char *bools = view->data;
    for (size_t i = 0; filled && type == TN_BOOL && i < view->bytes; i++)
        bools[i] = bools[i] != 0;
    return unmap(view, filled);
}

static tn_status make_mapped(tn_device *dev, tn_dtype type, tn_shape shape, tn_fill_callback fill, void *user,
                             tn_tensor *result) {
    tn__backend *backend;
    mapping view = {0};
    if (!fill)
        return tn__raise(TN_ERR_ARGUMENT, "the function is NULL");
    TN__TRY(tn__device_backend(dev, &backend));
    TN__TRY(tn__check_new_tensor(backend, type, &shape, &view.bytes));
    TN__TRY(tn__buffer_acquire(backend, view.bytes, &view.buffer));
    tn__device_hold(dev);
    tn_status status = fill_mapped(&view, type, fill, user);
    if (status == TN_OK)
        *result = tn__from_buffer(dev, type, shape, view.buffer);
    else
        tn__buffer_release(view.buffer);
    tn__device_drop(dev);
    return status;
}

tn_tensor tn_from_mapped(tn_device *dev, tn_dtype type, tn_shape shape, tn_fill_callback fill, void *user) {
    tn__enter_locked(__func__);
    tn_tensor result = {0};
    tn_status status = make_mapped(dev, type, shape, fill, user, &result);
    tn__unlock();
    return tn__leave(status == TN_OK ? result : tn__failed(status));
}

static tn_status read_mapped(tn_tensor t, tn_look_callback look, void *user) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    if (!look)
        return tn__raise(TN_ERR_ARGUMENT, "the function is NULL");
    mapping view = {.bytes = (size_t)info.count * tn__types[info.type].size};
    tn__device_hold(info.device);
    tn_status status = tn__finished_buffer(t, info.device, &view.buffer, &view.offset);
    if (status == TN_OK)
        status = map(&view, TN__TO_HOST);
    if (status == TN_OK)
        status = unmap(&view, look(view.data, view.bytes, user));
    tn__buffer_release(view.buffer);
    tn__device_drop(info.device);
    return status;
}

tn_status tn_read_mapped(tn_tensor t, tn_look_callback look, void *user) {
    tn__enter_locked(__func__);
    return tn__leave_status(read_mapped(t, look, user));
}
