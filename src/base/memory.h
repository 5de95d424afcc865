/* The one allocator of host memory. It counts what is live, and tests can make any call of it fail. */
#ifndef TN_BASE_MEMORY_H
#define TN_BASE_MEMORY_H

#include <tenon/base.h>

#define TN__COUNT(array) (sizeof(array) / sizeof *(array))

/* Room for `count` items of `size` bytes, or NULL, also if the product overflows. A count of 0 succeeds. */
void *tn__allocate(size_t count, size_t size);
void *tn__allocate_zeroed(size_t count, size_t size);

/* Resizes `block`, which may be NULL. On failure returns NULL and leaves it as it was. */
void *tn__reallocate(void *block, size_t count, size_t size);
void tn__free(void *block);

char *tn__copy_string(const char *text);

/* Grows an array geometrically until it has room for `needed` items. `items` is the address of its pointer. On
 * failure it raises TN_ERR_MEMORY and changes nothing. */
tn_status tn__reserve(void *items, size_t *capacity, size_t needed, size_t size);

size_t tn__live_bytes(void);

/* For tests: lets `calls` more allocations succeed and fails the next one. A count of -1 turns that off. Returns
 * what was left of the previous count, so a negative result means that the failure happened. */
int64_t tn__fail_allocation_after(int64_t calls);

/* Whether the allocations after that one fail too, until it is turned off. */
void tn__make_failures_last(bool last);

/* Copies a caller's options, whose first member is their `size`, over `options`, which already hold the defaults.
 * `given` may be NULL. A struct from an older header is shorter, and its missing members keep their defaults. */
tn_status tn__take_options(void *options, size_t size, const void *given);

/* The other direction, for tn_x_defaults: writes as much of `defaults` as the caller has room for, and the size. */
void tn__give_options(void *options, size_t size, const void *defaults, size_t defaults_size);

/* Writes as much of a result struct as the caller has room for, and zeroes the rest of that room. */
void tn__give_struct(void *out, size_t size, const void *value, size_t value_size);

#endif
