/* Tensors: their lifetime, their errors, and getting values in and out. */
#ifndef TENON_TENSOR_H
#define TENON_TENSOR_H

#include <tenon/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A handle to a value. Handles are never reused, so use after free is an error and freeing twice is harmless.
 *
 * Operations borrow their arguments and return a new handle, which belongs to the thread's innermost scope. A failed
 * operation returns an error tensor, which later operations pass on. Work runs when a value is needed. */
typedef struct tn_tensor {
    uint64_t handle;
} tn_tensor;

/* An absent optional argument: all zero. */
TN_API tn_tensor tn_none(void);
#define TN_NONE tn_none()

/* The two arguments `n, tensors` from a list: tn_concat(TN_TENSORS(a, b), 0). */
#define TN_TENSORS(...) TN_LIST_(tn_tensor, __VA_ARGS__)

/* Copies row-major `data` to the device. Any nonzero byte of TN_BOOL data is true. */
TN_API tn_tensor tn_from(tn_device *dev, tn_dtype type, tn_shape shape, const void *data);

/* Weak scalars belong to no device and take the other operand's type. tn_num with an integer tensor gives f32, and a
 * tn_int that does not fit is an error. */
TN_API tn_tensor tn_num(double value);
TN_API tn_tensor tn_int(int64_t value);

/* A weak complex scalar. With a real tensor it gives c64, or c128 if that is f64. */
TN_API tn_tensor tn_complex_num(double real, double imaginary);

/* The value of `t` on `dev`. A copy to another device has no history. */
TN_API tn_tensor tn_to(tn_tensor t, tn_device *dev);

/* TN_OK, or the failure that `t` carries. It does not evaluate `t`. */
TN_API tn_status tn_check(tn_tensor t);

/* The message of that failure, valid while `t` is; "" if there is none. */
TN_API const char *tn_message(tn_tensor t);

/* An error tensor for a callback, or a library built on Tenon, to fail with. It is the scope's failure too. `message`
 * is copied as it is, and may be tn_error(). TN_OK counts as TN_ERR_ARGUMENT. */
TN_API tn_tensor tn_fail(tn_status status, const char *message);

/* Facts about a tensor. For an error tensor they are NULL, TN_F32, rank 0 and -1. */
TN_API tn_device *tn_device_of(tn_tensor t);
TN_API tn_dtype tn_dtype_of(tn_tensor t);
TN_API tn_shape tn_shape_of(tn_tensor t);
TN_API int64_t tn_count(tn_tensor t);          /* elements */
TN_API int64_t tn_size(tn_tensor t, int axis); /* along one axis; -1 if there is no such axis */

/* Queues the work for `n` tensors, and all pending assignments, as one plan per device. It does not wait. */
TN_API tn_status tn_eval(size_t n, const tn_tensor *tensors);

/* Copies the elements out in row-major order. `bytes` must be their exact size. */
TN_API tn_status tn_read(tn_tensor t, void *out, size_t bytes);

/* Reads a real tensor of one element. Writes NaN on failure. */
TN_API tn_status tn_item(tn_tensor t, double *out);

/* Returns true to interrupt. It runs on the thread that reads, and may call Tenon. */
typedef bool (*tn_interrupt_callback)(void *user);

/* Has this thread ask `callback` before each read, until it is called again with NULL. A read that is interrupted fails
 * with TN_ERR_INTERRUPTED and changes nothing. Solves and searches for eigenvalues read every few iterations, so this
 * ends them, and unlike a monitor it adds no wait. */
TN_API void tn_set_interrupt(tn_interrupt_callback callback, void *user);

/* Points `dst` at `value`, which has the same shape, type and device, or is a weak scalar that fills it. `dst` loses
 * its history, and whatever read it earlier keeps the old value. The work waits for the next read, save, tn_eval,
 * tn_sync or tn_scope_end, so that a whole step of a loop runs as one plan. */
TN_API tn_status tn_assign(tn_tensor dst, tn_tensor value);

/* `n` assignments at once: all or nothing, and every value is taken before any handle changes. */
TN_API tn_status tn_assign_many(size_t n, const tn_tensor *dsts, const tn_tensor *values);

/* Points `dst` at a value of any shape and type, history and all. */
TN_API tn_status tn_rebind(tn_tensor dst, tn_tensor value);

/* A new handle to the same value, with no history. */
TN_API tn_tensor tn_detach(tn_tensor t);

/* A new handle to `t` that no scope owns. It lives until tn_free or tn_close. */
TN_API tn_tensor tn_keep(tn_tensor t);

/* Releases a handle. Results that need its value keep it alive. */
TN_API void tn_free(tn_tensor t);

/* A scope owns the tensors that its thread makes until it ends. */
typedef struct tn_scope {
    uint64_t id;
} tn_scope;

/* Begins a scope inside the thread's innermost one. End it on the same thread. */
TN_API tn_scope tn_scope_begin(void);

/* The same, but the results of this scope and of those inside it have no history, as under PyTorch's no_grad. Such a
 * result lets go of its operands once it is computed, so a loop's memory stays flat. tn_rebind there is pending like
 * tn_assign. */
TN_API tn_scope tn_scope_begin_no_grad(void);

/* Ends `scope` and those inside it, frees their tensors, and then queues pending assignments without waiting.
 * Returns the first failure inside. */
TN_API tn_status tn_scope_end(tn_scope scope);

/* Ends `scope` likewise, and hands `result`, or the scope's failure, to the scope around it. Assignments stay pending,
 * so that a model made of functions runs as one plan; but no longer than until one of those tensors is assigned again.
 * docs/memory.md has the other cases in which they start early. */
TN_API tn_tensor tn_scope_return(tn_scope scope, tn_tensor result);

/* Forgets the failure of `scope`, once it has been handled. */
TN_API void tn_scope_clear(tn_scope scope);

#ifdef __cplusplus
}
#endif

#endif
