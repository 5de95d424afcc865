#include "device/sharing.h"

#include "base/dtype.h"
#include "base/memory.h"
#include "ops/primitive.h"
#include "runtime/handle.h"

enum { BUFFER_ALIGNMENT = 64 };

tn_status tn__layout_span(const tn__layout *layout, int64_t *first, int64_t *end) {
    TN__TRY(tn__shape_check(&layout->shape));
    *first = *end = 0;
    if (tn__shape_count(&layout->shape) == 0)
        return TN_OK;
    *first = layout->offset;
    *end = layout->offset + 1;
    for (int d = 0; d < layout->shape.rank; d++) {
        int64_t steps = layout->shape.size[d] - 1, stride = layout->stride[d];
        if (steps && (stride > TN__MAX_COUNT / steps || stride < -TN__MAX_COUNT / steps))
            return tn__raise(TN_ERR_SHAPE, "the strides reach past any memory");
        *(stride < 0 ? first : end) += steps * stride;
    }
    return *end - *first > TN__MAX_COUNT ? tn__raise(TN_ERR_SHAPE, "the strides reach past any memory") : TN_OK;
}

typedef struct debt {
    tn__backend *backend;
    const tn__transport *transport;
    void *memory;
    void (*give_back)(void *owner);
    void *owner;
    tn_device *device; /* NULL once it has closed */
    tn__dependent dependent;
} debt;

static void detach_debt(tn__dependent *dependent) {
    debt *owed = (debt *)((char *)dependent - offsetof(debt, dependent));
    owed->backend->calls->finish(owed->backend);
    owed->device = NULL;
}

/* Kernels that read the memory may still be queued, and an owner who has it back may change it. */
static void repay(void *pointer) {
    debt *owed = pointer;
    if (owed->device) {
        tn__device_remove_dependent(owed->device, &owed->dependent);
        if (owed->give_back)
            owed->backend->calls->finish(owed->backend);
    }
    owed->transport->let_go(owed->memory);
    if (owed->give_back)
        owed->give_back(owed->owner);
    tn__free(owed);
}

static tn_status wrap(tn_device *device, tn__backend *backend, void *memory, size_t bytes, debt **owed,
                      tn__buffer **buffer) {
    const tn__transport *transport = tn__transport_of(backend);
    TN__TRY(transport->hold(backend, memory, bytes));
    *owed = tn__allocate(1, sizeof **owed);
    tn_status status = *owed ? tn__buffer_wrap(backend, memory, bytes, repay, *owed, buffer) : tn__out_of_memory();
    if (status != TN_OK) {
        transport->let_go(memory);
        tn__free(*owed);
        return status;
    }
    **owed = (debt){backend, transport, memory, .device = device, .dependent = {.close = detach_debt}};
    tn__device_add_dependent(device, &(*owed)->dependent);
    /* A cl_mem may lie over any address of the host's. */
    (*buffer)->unaligned = !backend->host_memory || (uintptr_t)memory % BUFFER_ALIGNMENT != 0;
    return TN_OK;
}

tn_status tn__borrow(tn_device *device, const tn__import *import, tn_tensor *tensor) {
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
    debt *owed;
    tn__buffer *buffer;
    TN__TRY(wrap(device, backend, import->memory, (size_t)end * tn__types[import->type].size, &owed, &buffer));
    tn__buffer_retain(buffer);
    if (layout->offset == 0 && tn__layout_is_dense(layout))
        *tensor = tn__from_buffer(device, import->type, layout->shape, buffer);
    else
        *tensor = tn__view(tn__from_buffer(device, import->type, TN_SHAPE(end), buffer), layout);
    tn_status status = tn__frame_status();
    if (status == TN_OK) {
        owed->give_back = import->give_back;
        owed->owner = import->owner;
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
}

/* After a copy both buffers hold the same bytes, so they can trade their memory unnoticed. */
tn_status tn__imported_buffer_to_write(tn_tensor t, bool may_copy, tn__buffer **buffer) {
    const tn__node *node = tn__tensor_node_of(t);
    if (!node)
        return tn__frame_status();
    tn__buffer *imported = node->buffer;
    *buffer = NULL;
    if (!imported || !imported->give_back || imported->bytes != (size_t)node->count * tn__types[node->type].size)
        return TN_OK;
    if (tn__loan_of(imported->memory))
        return tn__raise(TN_ERR_ARGUMENT, "the imported memory cannot be written while it is exported");
    TN__TRY(tn__buffer_to_write(t, may_copy, buffer));
    const tn__buffer copy = **buffer;
    take_memory(*buffer, imported);
    take_memory(imported, &copy);
    return TN_OK;
}

/* One for each lent buffer. While its device is open it holds a reference, which keeps the buffer from being reused.
 * When the device closes, it takes over the duty to free the memory. */
struct tn__loan {
    tn__dependent dependent;
    size_t references;
    tn_device *device;
    tn__buffer *buffer; /* NULL once the device has closed */
    void *memory;
    size_t bytes;
    const tn__transport *transport;
    void (*give_back)(void *owner); /* if the memory was itself imported */
    void *owner;
    tn__loan *next;
};

static tn__loan *loans;

void tn__loan_end(tn__loan *loan) {
    if (--loan->references)
        return;
    tn__loan **link = &loans;
    while (*link != loan)
        link = &(*link)->next;
    *link = loan->next;
    if (loan->buffer) {
        tn__device_remove_dependent(loan->device, &loan->dependent);
        tn__buffer_release(loan->buffer);
    } else if (loan->give_back) {
        loan->give_back(loan->owner);
    } else if (loan->memory) {
        loan->transport->free_orphan(loan->memory, loan->bytes);
    }
    tn__free(loan);
}

static void end_loan(void *loan) { tn__loan_end(loan); }

/* The buffer becomes foreign, with the loan as its owner. */
static void outlive_device(tn__dependent *dependent) {
    tn__loan *loan = (tn__loan *)dependent;
    tn__buffer *buffer = loan->buffer;
    loan->give_back = buffer->give_back;
    loan->owner = buffer->owner;
    loan->buffer = NULL;
    loan->references++;
    buffer->give_back = end_loan;
    buffer->owner = loan;
    tn__buffer_release(buffer);
}

tn__loan *tn__loan_of(const void *memory) {
    tn__loan *loan = loans;
    while (loan && loan->memory != memory)
        loan = loan->next;
    return loan;
}

tn_status tn__lend(tn_tensor t, tn__loan **loan, void **memory, size_t *offset) {
    tn__tensor_info info;
    tn__buffer *buffer;
    if (!tn__inspect_tensor(t, &info))
        return tn__frame_status();
    TN__TRY(tn__verified_buffer(t, true, &buffer, offset));
    tn_status status = tn__isolate(buffer);
    if (status != TN_OK) {
        tn__buffer_release(buffer);
        return status;
    }
    *memory = buffer->memory;
    for (*loan = loans; *loan; *loan = (*loan)->next)
        if ((*loan)->buffer == buffer) {
            (*loan)->references++;
            tn__buffer_release(buffer);
            return TN_OK;
        }
    *loan = tn__allocate(1, sizeof **loan);
    if (!*loan) {
        tn__buffer_release(buffer);
        return tn__out_of_memory();
    }
    **loan = (tn__loan){.dependent = {.close = outlive_device},
                        .references = 1,
                        .device = info.device,
                        .buffer = buffer,
                        .memory = buffer->memory,
                        .bytes = buffer->bytes,
                        .transport = tn__transport_of(buffer->backend),
                        .next = loans};
    loans = *loan;
    tn__device_add_dependent(info.device, &(*loan)->dependent);
    return TN_OK;
}
