#include "backend/fault.h"

#include "base/lock.h"
#include <inttypes.h>

static tn_status clear_words(tn__backend *backend, void *words, size_t first, size_t count) {
    static const uint32_t zeros[TN__FAULT_FLAGS];
    return tn__backend_guard(
        backend, backend->calls->upload(backend, words, first * sizeof *zeros, zeros, count * sizeof *zeros));
}

static tn_status make_words(tn__backend *backend) {
    void *words;
    TN__TRY(backend->calls->allocate(backend, TN__FAULT_FLAGS * sizeof(uint32_t), &words));
    tn_status status = clear_words(backend, words, 0, TN__FAULT_FLAGS);
    if (status == TN_OK)
        backend->pool->fault_words = words;
    else
        backend->calls->release(backend, words, TN__FAULT_FLAGS * sizeof(uint32_t));
    return status;
}

tn_status tn__fault_flag_take(tn__backend *backend, tn__launch *launch, uint64_t *flag) {
    tn__pool *pool = backend->pool;
    if (!pool->fault_words)
        TN__TRY(make_words(backend));
    while (pool->taken == UINT64_MAX) {
        if (!pool->queued)
            tn__lock_wait();
        unsigned depth = tn__lock_suspend();
        tn_status status = backend->calls->finish(backend);
        tn__lock_resume(depth);
        TN__TRY(tn__backend_guard(backend, status));
        TN__TRY(tn__faults_collect(backend));
    }
    launch->faults = pool->fault_words;
    for (launch->fault_word = 0; pool->taken >> launch->fault_word & 1;)
        launch->fault_word++;
    pool->taken |= *flag = UINT64_C(1) << launch->fault_word;
    return TN_OK;
}

void tn__fault_flag_queued(tn__backend *backend, uint64_t flag) { backend->pool->queued |= flag; }

void tn__buffer_set_fault_flags(tn__buffer *buffer, uint64_t flags) {
    if (flags && !buffer->fault_flags) {
        tn__pool *pool = buffer->backend->pool;
        buffer->previous = NULL;
        buffer->next = pool->flagged;
        if (buffer->next)
            buffer->next->previous = buffer;
        pool->flagged = buffer;
    } else if (!flags && buffer->fault_flags) {
        *(buffer->previous ? &buffer->previous->next : &buffer->backend->pool->flagged) = buffer->next;
        if (buffer->next)
            buffer->next->previous = buffer->previous;
    }
    buffer->fault_flags = flags;
}

static void fail_flagged(tn__pool *pool, uint32_t flag, uint32_t word) {
    const char *operation = tn__name_operation(NULL); /* whichever call settles is not the one at fault */
    tn__set_cause("an index is out of range for an axis of size %" PRIu32 "%s", word - 1,
                  word == UINT32_MAX ? " or more" : "");
    tn__name_operation(operation);
    tn__failure *failure = tn__failure_capture(TN_ERR_INDEX);
    for (tn__buffer *buffer = pool->flagged; buffer; buffer = buffer->next)
        if (buffer->fault_flags >> flag & 1 && !buffer->failure)
            buffer->failure = tn__failure_retain(failure);
    if (pool->unreported)
        tn__failure_release(failure);
    else
        pool->unreported = failure;
}

tn_status tn__faults_collect(tn__backend *backend) {
    tn__pool *pool = backend->pool;
    uint32_t words[TN__FAULT_FLAGS];
    if (!pool->queued)
        return TN_OK;
    TN__TRY(tn__backend_guard(backend, backend->calls->download(backend, pool->fault_words, 0, words, sizeof words)));
    for (uint32_t flag = 0; flag < TN__FAULT_FLAGS; flag++) {
        if (!(pool->queued >> flag & 1) || !words[flag])
            continue;
        fail_flagged(pool, flag, words[flag]);
        TN__TRY(clear_words(backend, pool->fault_words, flag, 1));
    }
    while (pool->flagged)
        tn__buffer_set_fault_flags(pool->flagged, 0);
    pool->taken &= ~pool->queued;
    pool->queued = 0;
    return TN_OK;
}

tn_status tn__faults_report(tn__backend *backend) {
    tn__failure *failure = backend->pool->unreported;
    tn_status status = failure ? tn__raise(failure->status, "%s", failure->message) : TN_OK;
    tn__failure_release(failure);
    backend->pool->unreported = NULL;
    return status;
}

tn_status tn__buffer_verify(tn__buffer *buffer) {
    if (buffer->fault_flags)
        TN__TRY(tn__faults_collect(buffer->backend));
    if (!buffer->failure)
        return TN_OK;
    if (buffer->failure == buffer->backend->pool->unreported)
        return tn__faults_report(buffer->backend);
    return tn__raise(buffer->failure->status, "%s", buffer->failure->message);
}
