/* The transport of `host`, and the checks that all transports share. */
#include "device/transport.h"

#include "base/dtype.h"
#include "base/os.h"
#include <string.h>

static tn_status copy(tn__backend *backend, void *memory, const tn__block *block, void *data, tn__direction direction) {
    (void)backend;
    char *outside = data;
    for (size_t slice = 0; slice < block->slices; slice++)
        for (size_t row = 0; row < block->rows; row++, outside += block->row_bytes) {
            char *inside = (char *)memory + block->offset + slice * block->slice_pitch + row * block->row_pitch;
            memcpy(direction == TN__TO_HOST ? outside : inside, direction == TN__TO_HOST ? inside : outside,
                   block->row_bytes);
        }
    return TN_OK;
}

static tn_status map(tn__backend *backend, void *memory, size_t offset, size_t bytes, tn__direction direction,
                     void **data) {
    (void)backend, (void)bytes, (void)direction;
    *data = (char *)memory + offset;
    return TN_OK;
}

static tn_status unmap(tn__backend *backend, void *memory, void *data) {
    (void)backend, (void)memory, (void)data;
    return TN_OK;
}

static tn_status pin(tn__backend *backend, size_t bytes, void **data) {
    (void)backend;
    *data = tn__os_allocate(bytes);
    return *data ? TN_OK : tn__out_of_memory();
}

static void unpin(tn__backend *backend, void *data, size_t bytes) {
    (void)backend;
    tn__os_release(data, bytes);
}

static tn_status hold(tn__backend *backend, void *memory, size_t bytes) {
    (void)backend, (void)memory, (void)bytes;
    return TN_OK;
}

static void let_go(void *memory) { (void)memory; }

static tn_status mark(tn__backend *backend, void **event) {
    (void)backend;
    *event = NULL;
    return TN_OK;
}

const tn__transport tn__host_transport = {
    .copy = copy,
    .map = map,
    .unmap = unmap,
    .pin = pin,
    .unpin = unpin,
    .free_orphan = tn__os_release,
    .hold = hold,
    .let_go = let_go,
    .mark = mark,
};

tn_status tn__check_new_tensor(const tn__backend *backend, tn_dtype type, const tn_shape *shape, size_t *bytes) {
    if (!tn__is_type(type))
        return tn__raise(TN_ERR_TYPE, "%d is no element type", (int)type);
    if (type == TN_F64 && !backend->info.has_f64)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s has no f64", backend->info.name);
    TN__TRY(tn__shape_check(shape));
    *bytes = (size_t)tn__shape_count(shape) * tn__types[type].size;
    return TN_OK;
}

tn_status tn__verified_buffer(tn_tensor t, bool may_copy, tn__buffer **buffer, size_t *offset) {
    TN__TRY(tn__buffer_of(t, may_copy, buffer, offset));
    tn_status status = tn__buffer_verify(*buffer);
    if (status != TN_OK) {
        tn__buffer_release(*buffer);
        *buffer = NULL;
    }
    return status;
}
