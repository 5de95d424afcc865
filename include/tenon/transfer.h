/* Moving elements between the host and a tensor: in parts, without waiting, or without a copy. */
#ifndef TENON_TRANSFER_H
#define TENON_TRANSFER_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The end of a transfer or of a kernel. A device runs its work in order, so an event is for the host, or another
 * device, to wait on. It stays valid after its device is closed, until it is freed. */
typedef struct tn_event tn_event;

/* Returns when the work is done, with its failure if it had one. */
TN_API tn_status tn_event_wait(const tn_event *event);

/* Whether tn_event_wait would return at once. */
TN_API bool tn_event_is_done(const tn_event *event);

/* Releases an event without waiting for it. NULL is harmless. */
TN_API void tn_event_free(tn_event *event);

/* Gives `t` new row-major elements; `bytes` must be their exact size. As with tn_assign, `t` loses its history, and
 * whatever read it earlier keeps the old value. Any nonzero byte of TN_BOOL data is true. */
TN_API tn_status tn_write(tn_tensor t, const void *data, size_t bytes);

/* The same for a box, at the cost of the box: `extent` elements along each axis, from `start` on. Both have the
 * tensor's rank. The host's side is the box alone, row-major. */
TN_API tn_status tn_read_box(tn_tensor t, tn_shape start, tn_shape extent, void *out, size_t bytes);
TN_API tn_status tn_write_box(tn_tensor t, tn_shape start, tn_shape extent, const void *data, size_t bytes);

typedef struct tn_transfer_options {
    size_t size;
    tn_shape start, extent; /* a box; by default both have rank 0, which means the whole tensor */
    size_t wait_count;
    tn_event *const *wait_for; /* the transfer starts after these; for one of another device, the call waits */
    /* Unless NULL, the call does not wait, and puts an event here, or NULL if it fails. Leave the host's memory alone
     * until that is done. Only with pinned memory is the transfer sure to run beside the host. */
    tn_event **done;
    /* The host's side is a row-major array of `host_shape`, in which the box starts at `host_start`. Both have the
     * tensor's rank, and `bytes` is the size of that whole array. By default both have rank 0: it is the box alone. */
    tn_shape host_shape, host_start;
} tn_transfer_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_transfer_defaults(tn_transfer_options *options, size_t size);

/* tn_read and tn_write, of the whole or of a box, with events. */
TN_API tn_status tn_read_with(tn_tensor t, void *out, size_t bytes, const tn_transfer_options *options);
TN_API tn_status tn_write_with(tn_tensor t, const void *data, size_t bytes, const tn_transfer_options *options);

/* Host memory that `dev` reads and writes directly, at the bus's full rate. tn_from and tn_read recognise it too. It
 * lasts until it is freed or the device closes. On failure `*data` is NULL. */
TN_API tn_status tn_pinned_allocate(tn_device *dev, size_t bytes, void **data);

/* Waits for the device's work first. Any pointer that is not live pinned memory is harmless. */
TN_API void tn_pinned_free(void *data);

/* These two show a tensor's own row-major memory to a function, so nothing is copied on `host` or where the device's
 * memory is unified; elsewhere the driver copies. The pointer is valid during the call only, and is NULL for an empty
 * tensor. The function must not call Tenon. It returns whether it succeeded; if not, the call fails with
 * TN_ERR_ARGUMENT. */
typedef bool (*tn_fill_callback)(void *data, size_t bytes, void *user);
typedef bool (*tn_look_callback)(const void *data, size_t bytes, void *user);
TN_API tn_tensor tn_from_mapped(tn_device *dev, tn_dtype type, tn_shape shape, tn_fill_callback fill, void *user);
TN_API tn_status tn_read_mapped(tn_tensor t, tn_look_callback look, void *user);

#ifdef __cplusplus
}
#endif

#endif
