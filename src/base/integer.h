/* Arithmetic on sizes and counts. */
#ifndef TN_BASE_INTEGER_H
#define TN_BASE_INTEGER_H

#include <stddef.h>
#include <stdint.h>

static inline int64_t tn__min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tn__max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline size_t tn__min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t tn__max_size(size_t a, size_t b) { return a > b ? a : b; }

/* How many parts of `size` it takes to cover `count`, and how much they hold. */
static inline int64_t tn__ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }
static inline int64_t tn__round_up(int64_t count, int64_t size) { return tn__ceil_div(count, size) * size; }

#endif
