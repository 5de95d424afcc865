/* Finding indices that were out of range, without waiting after every run. See buffer.h. */
#include "backend/buffer.h"

#include <inttypes.h>

static tn_status clear_words(tn__backend *backend) {
    static const uint32_t zeros[TN__TICKETS];
    return tn__backend_guard(backend,
                             backend->calls->upload(backend, backend->pool->fault_words, 0, zeros, sizeof zeros));
}

tn_status tn__tickets_make_room(tn__backend *backend) {
    return backend->pool->tickets_taken == TN__TICKETS ? tn__tickets_settle(backend) : TN_OK;
}

tn_status tn__ticket_take(tn__backend *backend, tn__launch *launch, uint64_t *ticket) {
    tn__pool *pool = backend->pool;
    if (!pool->fault_words) {
        void *words;
        TN__TRY(backend->calls->allocate(backend, TN__TICKETS * sizeof(uint32_t), &words));
        pool->fault_words = words;
        tn_status status = clear_words(backend);
        if (status != TN_OK) {
            backend->calls->release(backend, words, TN__TICKETS * sizeof(uint32_t));
            pool->fault_words = NULL;
            return status;
        }
    }
    launch->faults = pool->fault_words;
    launch->fault_word = pool->tickets_taken++;
    *ticket = UINT64_C(1) << launch->fault_word;
    return TN_OK;
}

void tn__buffer_set_tickets(tn__buffer *buffer, uint64_t tickets) {
    if (tickets && !buffer->tickets) {
        tn__pool *pool = buffer->backend->pool;
        buffer->previous = NULL;
        buffer->next = pool->holders;
        if (buffer->next)
            buffer->next->previous = buffer;
        pool->holders = buffer;
    } else if (!tickets && buffer->tickets) {
        *(buffer->previous ? &buffer->previous->next : &buffer->backend->pool->holders) = buffer->next;
        if (buffer->next)
            buffer->next->previous = buffer->previous;
    }
    buffer->tickets = tickets;
}

static void fail_holders(tn__pool *pool, uint32_t ticket, uint32_t word) {
    const char *operation = tn__name_operation(NULL); /* whichever call settles is not the one at fault */
    tn__set_cause("an index is out of range for an axis of size %" PRIu32 "%s", word - 1,
                  word == UINT32_MAX ? " or more" : "");
    tn__name_operation(operation);
    tn__failure *failure = tn__failure_capture(TN_ERR_INDEX);
    for (tn__buffer *buffer = pool->holders; buffer; buffer = buffer->next)
        if (buffer->tickets >> ticket & 1 && !buffer->failure)
            buffer->failure = tn__failure_retain(failure);
    if (pool->unreported)
        tn__failure_release(failure);
    else
        pool->unreported = failure;
}

tn_status tn__tickets_settle(tn__backend *backend) {
    tn__pool *pool = backend->pool;
    uint32_t words[TN__TICKETS], raised = 0;
    if (!pool->tickets_taken)
        return TN_OK;
    TN__TRY(tn__backend_guard(backend, backend->calls->download(backend, pool->fault_words, 0, words, sizeof words)));
    for (uint32_t ticket = 0; ticket < pool->tickets_taken; ticket++) {
        raised |= words[ticket];
        if (words[ticket])
            fail_holders(pool, ticket, words[ticket]);
    }
    if (raised)
        TN__TRY(clear_words(backend));
    while (pool->holders)
        tn__buffer_set_tickets(pool->holders, 0);
    pool->tickets_taken = 0;
    return TN_OK;
}

tn_status tn__tickets_report(tn__backend *backend) {
    tn__failure *failure = backend->pool->unreported;
    tn_status status = failure ? tn__raise(failure->status, "%s", failure->message) : TN_OK;
    tn__failure_release(failure);
    backend->pool->unreported = NULL;
    return status;
}

tn_status tn__buffer_verify(tn__buffer *buffer) {
    if (buffer->tickets)
        TN__TRY(tn__tickets_settle(buffer->backend));
    if (!buffer->failure)
        return TN_OK;
    if (buffer->failure == buffer->backend->pool->unreported)
        return tn__tickets_report(buffer->backend);
    return tn__raise(buffer->failure->status, "%s", buffer->failure->message);
}
