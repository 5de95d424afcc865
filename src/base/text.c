#include "base/text.h"

#include "base/memory.h"
#include <stdio.h>
#include <string.h>

char *tn__text_extend(tn__text *text, size_t length) {
    if (text->failed || tn__reserve(&text->data, &text->capacity, text->length + length + 1, 1) != TN_OK) {
        text->failed = true;
        return NULL;
    }
    text->length += length;
    text->data[text->length] = '\0';
    return text->data + text->length - length;
}

void tn__text_add(tn__text *text, const char *bytes, size_t length) {
    char *end = tn__text_extend(text, length);
    if (end && length)
        memcpy(end, bytes, length);
}

void tn__text_put(tn__text *text, const char *string) { tn__text_add(text, string, strlen(string)); }

void tn__text_format_list(tn__text *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, arguments);
    char *end = length < 0 ? NULL : tn__text_extend(text, (size_t)length);
    if (end)
        vsnprintf(end, (size_t)length + 1, format, again);
    else
        text->failed = true;
    va_end(again);
}

void tn__text_format(tn__text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tn__text_format_list(text, format, arguments);
    va_end(arguments);
}

tn_status tn__text_check(const tn__text *text) { return text->failed ? tn__out_of_memory() : TN_OK; }

void tn__text_free(tn__text *text) {
    tn__free(text->data);
    *text = (tn__text){0};
}

static uint64_t mix(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9e3779b97f4a7c15U;
    return state ^ (state >> 32);
}

uint64_t tn__hash(const void *bytes, size_t length, uint64_t seed) {
    const unsigned char *next = bytes;
    uint64_t state = mix(seed, length), word;
    for (; length >= sizeof word; length -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        state = mix(state, word);
    }
    word = 0;
    if (length)
        memcpy(&word, next, length);
    return mix(mix(state, word), 0);
}
