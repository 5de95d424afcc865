/* Sharing the memory of `host`, which is plain pointers. */
#include "backend/host/host.h"
#include "base/os.h"
#include <dlpack/dlpack.h>
#include <string.h>

static tn_status copy(tn__backend *backend, void *memory, const tn__block *block, void *data, tn__direction direction) {
    (void)backend;
    for (size_t slice = 0; slice < block->slices; slice++)
        for (size_t row = 0; row < block->rows; row++) {
            char *outside = (char *)data + slice * block->host_slice_pitch + row * block->host_row_pitch;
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

static tn_status hold(tn__backend *backend, void *memory, size_t bytes, bool *aligned) {
    (void)backend, (void)bytes;
    *aligned = (uintptr_t)memory % 64 == 0;
    return TN_OK;
}

static void let_go(void *memory) { (void)memory; }

const tn__interop_calls tn__host_interop = {
    .dlpack_device_type = kDLCPU,
    .copy = copy,
    .map = map,
    .unmap = unmap,
    .pin = pin,
    .unpin = unpin,
    .free_orphan = tn__os_release,
    .hold = hold,
    .let_go = let_go,
};
