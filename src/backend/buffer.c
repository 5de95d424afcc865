#include "backend/buffer.h"

#include "backend/fault.h"
#include "base/lock.h"
#include "base/memory.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MEBIBYTE = 1 << 20 };

/* Rounds `*bytes` up to one of 16 steps between powers of two, and returns the number of that step. */
static size_t size_class(size_t *bytes) {
    size_t shift = 8;
    while ((*bytes - 1) >> shift >= 32)
        shift++;
    size_t steps = (*bytes - 1) >> shift;
    *bytes = (steps + 1) << shift;
    return 16 * (shift - 8) + steps;
}

tn_status tn__pool_open(tn__backend *backend) {
    backend->pool = tn__allocate_zeroed(1, sizeof *backend->pool);
    if (!backend->pool)
        return tn__out_of_memory();
    backend->pool->poison = getenv("TENON_POISON") != NULL;
    return TN_OK;
}

void tn__pool_empty(tn__backend *backend) {
    for (size_t step = 0; step < TN__SIZE_CLASSES && backend->stats.bytes_pooled; step++) {
        while (backend->pool->free[step]) {
            tn__buffer *buffer = backend->pool->free[step];
            backend->pool->free[step] = buffer->next;
            backend->stats.bytes_pooled -= buffer->bytes;
            backend->calls->release(backend, buffer->memory, buffer->bytes);
            tn__free(buffer);
        }
    }
}

void tn__pool_close(tn__backend *backend) {
    tn__pool *pool = backend->pool;
    if (!pool)
        return;
    tn__pool_empty(backend);
    if (pool->fault_words)
        backend->calls->release(backend, pool->fault_words, TN__FAULT_FLAGS * sizeof(uint32_t));
    tn__failure_release(pool->unreported);
    tn__free(pool);
    backend->pool = NULL;
}

/* Drivers promise more memory than they have, so the count is kept here. */
static tn_status allocate(tn__backend *backend, size_t bytes, void **memory) {
    const tn_stats *stats = &backend->stats;
    uint64_t total = backend->info.memory_bytes;
    if (stats->bytes_in_use + bytes > total)
        return tn__raise(TN_ERR_MEMORY,
                         "out of memory on %s: %zu more bytes are needed, with %" PRIu64 " of %" PRIu64 " in use",
                         backend->info.name, bytes, stats->bytes_in_use, total);
    if (stats->bytes_in_use + stats->bytes_pooled + bytes > total)
        tn__pool_empty(backend);
    tn_status status = backend->calls->allocate(backend, bytes, memory);
    if (status == TN_ERR_MEMORY && stats->bytes_pooled) {
        tn__pool_empty(backend);
        status = backend->calls->allocate(backend, bytes, memory);
    }
    backend->stats.allocations += status == TN_OK;
    return status;
}

/* All ones is a NaN in every float type. Only the start of a large buffer is spoiled, to keep tests quick. */
static tn_status poison(tn__buffer *buffer) {
    static unsigned char garbage[MEBIBYTE];
    if (!garbage[0])
        memset(garbage, 0xff, sizeof garbage);
    size_t bytes = buffer->bytes < sizeof garbage ? buffer->bytes : sizeof garbage;
    return buffer->backend->calls->upload(buffer->backend, buffer->memory, 0, garbage, bytes);
}

static tn_status take(tn__backend *backend, size_t bytes, tn__buffer **out) {
    uint64_t largest = backend->info.max_buffer_bytes;
    if (bytes > largest)
        return tn__raise(TN_ERR_MEMORY, "out of memory on %s: %zu bytes are needed, and its largest buffer is %" PRIu64,
                         backend->info.name, bytes, largest);
    tn__buffer *none = NULL, **list = bytes ? &backend->pool->free[size_class(&bytes)] : &none;
    if (*list) {
        *out = *list;
        *list = (*out)->next;
        (*out)->references = 1;
        backend->stats.bytes_pooled -= (*out)->bytes;
        return TN_OK;
    }
    tn__buffer *buffer = tn__allocate(1, sizeof *buffer);
    if (!buffer)
        return tn__out_of_memory();
    *buffer = (tn__buffer){.references = 1, .backend = backend, .bytes = bytes < largest ? bytes : (size_t)largest};
    tn_status status = bytes ? allocate(backend, buffer->bytes, &buffer->memory) : TN_OK;
    if (status == TN_OK)
        *out = buffer;
    else
        tn__free(buffer);
    return status;
}

tn_status tn__buffer_acquire(tn__backend *backend, size_t bytes, tn__buffer **buffer) {
    tn__buffer *taken;
    TN__TRY(take(backend, bytes, &taken));
    tn_stats *stats = &backend->stats;
    stats->bytes_in_use += taken->bytes;
    if (stats->bytes_peak < stats->bytes_in_use)
        stats->bytes_peak = stats->bytes_in_use;
    tn_status status = backend->pool->poison && bytes ? tn__backend_guard(backend, poison(taken)) : TN_OK;
    if (status == TN_OK)
        *buffer = taken;
    else
        tn__buffer_release(taken);
    return status;
}

tn_status tn__buffer_wrap(tn__backend *backend, void *memory, size_t bytes, void (*give_back)(void *owner), void *owner,
                          tn__buffer **buffer) {
    *buffer = tn__allocate(1, sizeof **buffer);
    if (!*buffer)
        return tn__out_of_memory();
    **buffer = (tn__buffer){
        .references = 1, .backend = backend, .memory = memory, .bytes = bytes, .give_back = give_back, .owner = owner};
    return TN_OK;
}

/* The pool holds at most half the device's memory, and a few times what the program has ever needed at once. */
static void return_to_pool(tn__buffer *buffer) {
    tn__backend *backend = buffer->backend;
    tn_stats *stats = &backend->stats;
    uint64_t pooled = stats->bytes_pooled + buffer->bytes;
    if (pooled > backend->info.memory_bytes / 2 || pooled > 4 * stats->bytes_peak + (uint64_t)64 * MEBIBYTE)
        tn__pool_empty(backend);
    size_t bytes = buffer->bytes;
    tn__buffer **list = &backend->pool->free[size_class(&bytes)];
    buffer->next = *list;
    *list = buffer;
    stats->bytes_in_use -= buffer->bytes;
    stats->bytes_pooled += buffer->bytes;
}

void tn__buffer_release(tn__buffer *buffer) {
    if (!buffer || --buffer->references)
        return;
    tn__buffer_set_fault_flags(buffer, 0);
    tn__failure_release(buffer->failure);
    buffer->failure = NULL;
    if (buffer->give_back)
        buffer->give_back(buffer->owner);
    if (buffer->give_back || !buffer->bytes)
        tn__free(buffer);
    else
        return_to_pool(buffer);
}

unsigned tn__launches_begin(size_t n, tn__buffer *const *buffers) {
    for (size_t i = 0; i < n; i++)
        if (buffers[i])
            buffers[i]->launches++;
    return tn__lock_suspend();
}

void tn__launches_end(size_t n, tn__buffer *const *buffers, unsigned depth) {
    tn__lock_resume(depth);
    for (size_t i = 0; i < n; i++)
        if (buffers[i])
            buffers[i]->launches--;
    tn__lock_notify();
}

void tn__buffer_await_launches(const tn__buffer *buffer) {
    while (buffer->launches)
        tn__lock_wait();
}
