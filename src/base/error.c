#include "base/error.h"

#include "base/memory.h"
#include "base/operation.h"
#include <stdio.h>
#include <string.h>

enum { MESSAGE_BYTES = 4096 };

static _Thread_local char message[MESSAGE_BYTES];
static _Thread_local struct {
    const char *name;
    bool is_running, has_replaced_message;
    char earlier_message[MESSAGE_BYTES];
} operation;

tn__failure tn__no_memory = {0, TN_ERR_MEMORY, "out of host memory"};

const char *tn_error(void) { return message; }

const char *tn_status_name(tn_status status) {
    static const char *const names[] = {
        [TN_OK] = "ok",
        [TN_ERR_ARGUMENT] = "bad argument",
        [TN_ERR_SHAPE] = "bad shape",
        [TN_ERR_TYPE] = "bad type",
        [TN_ERR_HANDLE] = "bad handle",
        [TN_ERR_DEVICE] = "device failure",
        [TN_ERR_MEMORY] = "out of memory",
        [TN_ERR_INDEX] = "index out of range",
        [TN_ERR_IO] = "file failure",
        [TN_ERR_FORMAT] = "malformed input",
        [TN_ERR_UNSUPPORTED] = "unsupported",
        [TN_ERR_BUILD] = "build failure",
        [TN_ERR_NUMERIC] = "numerical failure",
        [TN_ERR_NOT_CONVERGED] = "not converged",
        [TN_ERR_INTERRUPTED] = "interrupted",
    };
    return (size_t)status < TN__COUNT(names) ? names[status] : "unknown status";
}

static void replace_message(const char *text) {
    if (operation.is_running && !operation.has_replaced_message)
        memcpy(operation.earlier_message, message, strlen(message) + 1);
    operation.has_replaced_message = operation.is_running;
    snprintf(message, sizeof message, "%s", text);
}

void tn__begin_operation(const char *name) { operation.name = name, operation.is_running = true; }

void tn__end_operation(bool has_failed) {
    if (operation.has_replaced_message && !has_failed)
        memcpy(message, operation.earlier_message, strlen(operation.earlier_message) + 1);
    operation.name = NULL;
    operation.is_running = operation.has_replaced_message = false;
}

void tn__set_cause_list(const char *format, va_list arguments) {
    char text[MESSAGE_BYTES];
    int start = operation.name ? snprintf(text, sizeof text, "%s: ", operation.name) : 0;
    vsnprintf(text + start, sizeof text - (size_t)start, format, arguments);
    replace_message(text);
}

void tn__set_cause(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tn__set_cause_list(format, arguments);
    va_end(arguments);
}

const char *tn__cause(void) {
    const char *colon = strncmp(message, "tn_", 3) == 0 ? strstr(message, ": ") : NULL;
    return colon ? colon + 2 : message;
}

const char *tn__name_operation(const char *name) {
    const char *before = operation.name;
    operation.name = name;
    return before;
}

tn__failure *tn__failure_capture(tn_status status) {
    size_t bytes = strlen(message) + 1;
    tn__failure *failure = tn__allocate(1, sizeof *failure + bytes);
    if (!failure)
        return &tn__no_memory;
    *failure = (tn__failure){1, status, memcpy(failure + 1, message, bytes)};
    return failure;
}

tn__failure *tn__failure_retain(tn__failure *failure) {
    if (failure->references)
        failure->references++;
    return failure;
}

void tn__failure_release(tn__failure *failure) {
    if (failure && failure->references && --failure->references == 0)
        tn__free(failure);
}

tn_status tn__failure_raise(const tn__failure *failure) {
    replace_message(failure->message);
    return failure->status;
}
