/* A string that grows. Running out of memory sticks, so a writer checks once, at the end. */
#ifndef TN_BASE_TEXT_H
#define TN_BASE_TEXT_H

#include "base/error.h"

/* Starts as {0}. `data` is NULL until something is added, and ends in a NUL from then on. */
typedef struct tn__text {
    char *data;
    size_t length, capacity;
    bool failed;
} tn__text;

void tn__text_add(tn__text *text, const char *bytes, size_t length);
void tn__text_put(tn__text *text, const char *string);
void tn__text_format(tn__text *text, const char *format, ...) TN__PRINTF(2, 3);
void tn__text_format_list(tn__text *text, const char *format, va_list arguments) TN__PRINTF(2, 0);

/* Lengthens the text and returns where the new bytes go, or NULL. */
char *tn__text_extend(tn__text *text, size_t length);

/* TN_OK, or TN_ERR_MEMORY raised if any addition was lost. */
tn_status tn__text_check(const tn__text *text);
void tn__text_free(tn__text *text);

/* A fast 64-bit hash for tables and checksums. Chain calls through `seed`. */
uint64_t tn__hash(const void *bytes, size_t length, uint64_t seed);

#endif
