/* Moving whole tensors between the caller's memory and a device. */
#include "backend/fault.h"
#include "base/memory.h"
#include "runtime/device.h"
#include "runtime/head_start.h"
#include "runtime/pair.h"
#include <math.h>

enum { PIECE_BYTES = 16 << 20 };

/* A buffer that is used without the lock, so its device is held. */
typedef struct loan {
    tn_device *device;
    tn__buffer *buffer;
    size_t offset, bytes;
} loan;

static void end_loan(loan *l) {
    tn__lock();
    if (l->device) {
        tn__buffer_release(l->buffer);
        tn__device_drop(l->device);
    }
    tn__unlock();
}

static tn_status lend_new(tn_device *device, tn_dtype type, const tn_shape *shape, loan *l) {
    *l = (loan){0};
    if (!tn__is_type(type))
        return tn__raise(TN_ERR_TYPE, "%d is no element type", (int)type);
    TN__TRY(tn__shape_check(shape));
    l->bytes = (size_t)tn__shape_count(shape) * tn_dtype_size(type);
    tn__backend *backend;
    tn__lock();
    tn_status status = tn__device_backend(device, &backend);
    if (status == TN_OK)
        status = tn__buffer_acquire(backend, l->bytes, &l->buffer);
    if (status == TN_OK)
        tn__device_hold(l->device = device);
    tn__unlock();
    return status;
}

static tn_tensor loan_to_tensor(loan *l, tn_dtype type, tn_shape shape, tn_status status) {
    tn__lock();
    tn_tensor t =
        status == TN_OK ? tn__from_buffer(l->device, type, shape, tn__buffer_retain(l->buffer)) : tn__failed(status);
    end_loan(l);
    tn__unlock();
    return t;
}

/* Evaluates `t` and lends its bytes, which are free of bad indices. */
static tn_status lend_value(tn_tensor t, loan *l) {
    *l = (loan){0};
    tn__lock();
    const tn__node *node = tn__handle_node(t);
    tn_device *device = node ? node->device : NULL;
    l->bytes = node ? tn__node_bytes(node) : 0;
    tn_status status = tn__buffer_of(t, true, &l->buffer, &l->offset);
    if (status == TN_OK) {
        tn__device_hold(l->device = device);
        tn__note_wait();
        /* A download waits with the lock held, so with other threads about it is better to wait here first. */
        if (tn__threads_are_many())
            status = tn__device_wait(l->device);
    }
    if (status == TN_OK)
        status = tn__buffer_verify(l->buffer);
    tn__unlock();
    return status;
}

/* Uploads `from` or downloads into `to`. A driver may find out only now that it lacks the memory. */
static tn_status move(const loan *l, size_t start, size_t bytes, const void *from, void *to) {
    tn__backend *backend = l->buffer->backend;
    tn_status status = bytes ? TN_ERR_MEMORY : TN_OK;
    tn__lock();
    for (int attempt = 0; attempt < 2 && status == TN_ERR_MEMORY; attempt++) {
        if (attempt)
            tn__pool_empty(backend);
        status = from ? backend->calls->upload(backend, l->buffer->memory, l->offset + start, from, bytes)
                      : backend->calls->download(backend, l->buffer->memory, l->offset + start, to, bytes);
    }
    tn__backend_guard(backend, status);
    tn__unlock();
    return status;
}

static size_t piece_at(const loan *l, size_t start) {
    return l->bytes - start < PIECE_BYTES ? l->bytes - start : PIECE_BYTES;
}

static tn_status fill_loan(const loan *l, tn_status (*fill)(void *, size_t, void *), void *user) {
    if (l->buffer->backend->host_memory)
        return l->bytes ? fill(l->buffer->memory, l->bytes, user) : TN_OK;
    void *piece = tn__allocate(piece_at(l, 0), 1);
    tn_status status = piece ? TN_OK : tn__out_of_memory();
    for (size_t start = 0; status == TN_OK && start < l->bytes; start += PIECE_BYTES) {
        status = fill(piece, piece_at(l, start), user);
        if (status == TN_OK)
            status = move(l, start, piece_at(l, start), piece, NULL);
    }
    tn__free(piece);
    return status;
}

static tn_status drain_loan(const loan *l, tn_status (*drain)(const void *, size_t, void *), void *user) {
    if (l->buffer->backend->host_memory)
        return l->bytes ? drain((char *)l->buffer->memory + l->offset, l->bytes, user) : TN_OK;
    void *piece = tn__allocate(piece_at(l, 0), 1);
    tn_status status = piece ? TN_OK : tn__out_of_memory();
    for (size_t start = 0; status == TN_OK && start < l->bytes; start += PIECE_BYTES) {
        status = move(l, start, piece_at(l, start), NULL, piece);
        if (status == TN_OK)
            status = drain(piece, piece_at(l, start), user);
    }
    tn__free(piece);
    return status;
}

tn_tensor tn__from_stream(tn_device *device, tn_dtype type, tn_shape shape,
                          tn_status (*fill)(void *piece, size_t bytes, void *user), void *user) {
    loan l;
    tn_status status = lend_new(device, type, &shape, &l);
    return loan_to_tensor(&l, type, shape, status == TN_OK ? fill_loan(&l, fill, user) : status);
}

tn_status tn__read_stream(tn_tensor t, tn_status (*drain)(const void *piece, size_t bytes, void *user), void *user) {
    loan l;
    tn_status status = lend_value(t, &l);
    if (status == TN_OK)
        status = drain_loan(&l, drain, user);
    end_loan(&l);
    return status;
}

static tn_status fill_booleans(void *piece, size_t bytes, void *user) {
    const unsigned char **next = user;
    for (size_t i = 0; i < bytes; i++)
        ((unsigned char *)piece)[i] = (*next)[i] != 0;
    *next += bytes;
    return TN_OK;
}

tn_tensor tn_from(tn_device *dev, tn_dtype type, tn_shape shape, const void *data) {
    tn__enter(__func__);
    loan l;
    tn_status status = lend_new(dev, type, &shape, &l);
    if (status == TN_OK && l.bytes && !data)
        status = tn__raise(TN_ERR_ARGUMENT, "the data is NULL");
    if (status == TN_OK)
        status = type == TN_BOOL ? fill_loan(&l, fill_booleans, &data) : move(&l, 0, l.bytes, data, NULL);
    return tn__leave(loan_to_tensor(&l, type, shape, status));
}

static _Thread_local struct interrupt {
    tn_interrupt_callback callback;
    void *user;
} interrupt;

void tn_set_interrupt(tn_interrupt_callback callback, void *user) { interrupt = (struct interrupt){callback, user}; }

/* The callback's own reads do not ask it again. */
static bool is_interrupted(void) {
    struct interrupt asked = interrupt;
    if (!asked.callback)
        return false;
    interrupt.callback = NULL;
    tn__lock();
    unsigned depth = tn__lock_suspend();
    bool stops = asked.callback(asked.user);
    tn__lock_resume(depth);
    tn__unlock();
    interrupt = asked;
    return stops;
}

static tn_status read_bytes(tn_tensor t, void *out, size_t bytes) {
    tn__tensor_info info;
    if (!tn__inspect(t, &info))
        return tn__frame_status();
    size_t needed = (size_t)info.count * tn_dtype_size(info.type);
    if (bytes != needed || (bytes && !out))
        return tn__raise(TN_ERR_ARGUMENT, "%s takes %zu bytes, but there is room for %zu", tn__tensor_label(&info).text,
                         needed, out ? bytes : 0);
    if (!info.device) {
        tn__lock();
        const tn__node *weak = tn__node_of(t);
        for (size_t i = 0; weak && tn__is_pair(weak) && i < weak->input_count; i++)
            tn__scalar_store((char *)out + i * sizeof(double), TN_F64, weak->inputs[i]->with.value);
        if (weak && !tn__is_pair(weak))
            tn__scalar_store(out, info.type, weak->with.value);
        tn__unlock();
        return tn__frame_status();
    }
    if (is_interrupted())
        return tn__raise(TN_ERR_INTERRUPTED, "it was interrupted");
    loan l;
    tn_status status = lend_value(t, &l);
    if (status == TN_OK && l.bytes != bytes)
        status = tn__raise(TN_ERR_HANDLE, "another thread changed the tensor's shape");
    if (status == TN_OK)
        status = move(&l, 0, bytes, NULL, out);
    end_loan(&l);
    return status;
}

tn_status tn_read(tn_tensor t, void *out, size_t bytes) {
    tn__enter(__func__);
    return tn__leave_status(read_bytes(t, out, bytes));
}

static tn_status read_item(tn_tensor t, double *out) {
    if (!out)
        return tn__raise(TN_ERR_ARGUMENT, "there is nowhere to put the value");
    tn__tensor_info info;
    if (!tn__inspect(t, &info))
        return tn__frame_status();
    if (info.count != 1)
        return tn__raise(TN_ERR_SHAPE, "%s is not a single element", tn__tensor_label(&info).text);
    if (tn__is_complex(info.type))
        return tn__raise(TN_ERR_TYPE, "a complex number does not fit a double; use tn_read, or tn_real and tn_imag");
    uint64_t element = 0;
    TN__TRY(read_bytes(t, &element, tn_dtype_size(info.type)));
    *out = tn__scalar_cast(tn__scalar_load(&element, info.type), info.type, TN_F64).f64;
    return TN_OK;
}

tn_status tn_item(tn_tensor t, double *out) {
    tn__enter(__func__);
    tn_status status = tn__leave_status(read_item(t, out));
    if (status != TN_OK && out)
        *out = NAN;
    return status;
}

static tn_status fill_from_loan(void *piece, size_t bytes, void *user) {
    loan *source = user;
    tn_status status = move(source, 0, bytes, NULL, piece);
    source->offset += bytes;
    return status;
}

tn_tensor tn_to(tn_tensor t, tn_device *dev) {
    tn__enter(__func__);
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info) || info.device == dev)
        return tn__leave(t);
    loan source;
    tn_status status = lend_value(t, &source);
    t = status == TN_OK ? tn__from_stream(dev, info.type, info.shape, fill_from_loan, &source) : tn__failed(status);
    end_loan(&source);
    return tn__leave(t);
}
