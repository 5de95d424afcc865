#include "base/memory.h"

#include "base/error.h"
#include "base/os.h"
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef struct header {
    _Alignas(max_align_t) size_t bytes;
} header;

static atomic_size_t live_bytes;

/* For tests. Failures that last leave the count at FAILING. */
enum { FAILING = -2 };
static _Atomic int64_t calls_until_failure = -1;
static atomic_bool failures_last;

static bool fails_now(void) {
    if (calls_until_failure != FAILING && calls_until_failure-- != 0)
        return false;
    calls_until_failure = failures_last ? FAILING : -1;
    return true;
}

/* The size of a block with its header, or 0 if it cannot be had. */
static size_t admit(size_t count, size_t size) {
    if (atomic_load_explicit(&calls_until_failure, memory_order_relaxed) != -1 && fails_now())
        return 0;
    if (size && count > (PTRDIFF_MAX - sizeof(header)) / size)
        return 0;
    /* An empty block would be known only by its end, which leak checkers do not count as a reference. */
    return sizeof(header) + (count && size ? count * size : 1);
}

static void *hand_out(header *block, size_t bytes, size_t old_bytes) {
    if (!block)
        return NULL;
    tn__os_prefer_huge_pages(block, bytes);
    block->bytes = bytes;
    atomic_fetch_add_explicit(&live_bytes, bytes - old_bytes, memory_order_relaxed);
    return block + 1;
}

void *tn__allocate(size_t count, size_t size) {
    size_t bytes = admit(count, size);
    return bytes ? hand_out(malloc(bytes), bytes, 0) : NULL;
}

void *tn__allocate_zeroed(size_t count, size_t size) {
    size_t bytes = admit(count, size);
    return bytes ? hand_out(calloc(1, bytes), bytes, 0) : NULL;
}

void *tn__reallocate(void *block, size_t count, size_t size) {
    header *old = block ? (header *)block - 1 : NULL;
    size_t old_bytes = old ? old->bytes : 0, bytes = admit(count, size);
    return bytes ? hand_out(realloc(old, bytes), bytes, old_bytes) : NULL;
}

void tn__free(void *block) {
    if (!block)
        return;
    header *start = (header *)block - 1;
    atomic_fetch_sub_explicit(&live_bytes, start->bytes, memory_order_relaxed);
    free(start);
}

char *tn__copy_string(const char *text) {
    size_t bytes = strlen(text) + 1;
    char *copy = tn__allocate(bytes, 1);
    return copy ? memcpy(copy, text, bytes) : NULL;
}

tn_status tn__reserve(void *items, size_t *capacity, size_t needed, size_t size) {
    if (needed <= *capacity)
        return TN_OK;
    size_t grown = *capacity < 8 ? 16 : 2 * *capacity;
    if (grown < needed)
        grown = needed;
    void *block;
    memcpy(&block, items, sizeof block);
    block = tn__reallocate(block, grown, size);
    if (!block)
        return tn__out_of_memory();
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return TN_OK;
}

size_t tn__live_bytes(void) { return live_bytes; }

int64_t tn__fail_allocation_after(int64_t calls) { return atomic_exchange(&calls_until_failure, calls); }

void tn__make_failures_last(bool last) { failures_last = last; }

tn_status tn__take_options(void *options, size_t size, const void *given) {
    if (!given)
        return TN_OK;
    size_t given_size;
    memcpy(&given_size, given, sizeof given_size);
    if (given_size < sizeof given_size || given_size > size)
        return tn__raise(TN_ERR_ARGUMENT, "the options say that their size is %zu; fill them with their _defaults call",
                         given_size);
    memcpy(options, given, given_size);
    return TN_OK;
}

void tn__give_options(void *options, size_t size, const void *defaults, size_t defaults_size) {
    if (!options || size < sizeof size)
        return;
    size_t known = size < defaults_size ? size : defaults_size;
    tn__give_struct(options, size, defaults, defaults_size);
    memcpy(options, &known, sizeof known);
}

void tn__give_struct(void *out, size_t size, const void *value, size_t value_size) {
    memset(out, 0, size);
    memcpy(out, value, size < value_size ? size : value_size);
}
