/* The frame of a public call: a private scope, and the name that its failures start with.
 *
 *     tn_tensor tn_silu(tn_tensor t) {
 *         tn__enter(__func__);
 *         return tn__leave(tn_mul(t, tn_sigmoid(t)));
 *     }
 *
 * Frames nest, and messages name the outermost. The first failure inside a frame sticks, so code between the two
 * calls checks only where it needs a value. A frame does not run pending assignments. */
#ifndef TN_RUNTIME_CALL_H
#define TN_RUNTIME_CALL_H

#include "base/error.h"
#include "base/shape.h"
#include <tenon/tensor.h>

void tn__enter(const char *operation);

/* The same for a frame that holds the lock until it is left. That suits a call that only builds graph: the calls
 * inside it then find the lock taken. */
void tn__enter_locked(const char *operation);

/* Ends the frame and frees its tensors. Gives the outer scope a new handle to `result`, or to the first failure. */
tn_tensor tn__leave(tn_tensor result);

/* The same for a call that returns a status: the first failure in the frame, or else `status`, whose message has been
 * raised. */
tn_status tn__leave_status(tn_status status);

/* The same, handing on `n` results in place. On failure they all become error tensors. TN_NONE stays TN_NONE. */
tn_status tn__leave_many(tn_status status, size_t n, tn_tensor *results);

/* Raises a message and returns it as an error tensor. */
tn_tensor tn__fail(tn_status status, const char *format, ...) TN__PRINTF(2, 3);

/* An error tensor for a status whose message has just been raised. */
tn_tensor tn__failed(tn_status status);

/* The frame's first failure so far, raised again; or TN_OK. */
tn_status tn__frame_status(void);

/* Forgets the frame's failure, once it has been handled. */
void tn__frame_clear(void);

static inline bool tn__is_none(tn_tensor t) { return t.handle == 0; }

typedef struct tn__tensor_info {
    tn_device *device; /* NULL for a weak scalar, whose type is f64, i64 or bool */
    tn_dtype type;
    tn_shape shape;
    int64_t count;
} tn__tensor_info;

/* Describes a tensor or a weak scalar. For an error tensor, a freed handle or TN_NONE it records the failure in the
 * frame and returns false; the caller then leaves with anything, TN_NONE say. */
bool tn__inspect(tn_tensor t, tn__tensor_info *info);

/* The same, but a weak scalar is a failure too. */
bool tn__inspect_tensor(tn_tensor t, tn__tensor_info *info);

/* "f32[128,784]" in `.text`, for messages. */
static inline tn__label tn__tensor_label(const tn__tensor_info *info) { return tn__label_of(info->type, &info->shape); }

#endif
