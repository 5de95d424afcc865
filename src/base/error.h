/* How every layer reports a failure: a status that is returned, and a message that the thread holds. */
#ifndef TN_BASE_ERROR_H
#define TN_BASE_ERROR_H

#include <stdarg.h>
#include <tenon/base.h>

#if defined(__GNUC__)
#define TN__PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#else
#define TN__PRINTF(format_index, first)
#endif

/* Returns from the calling function unless `call` gives TN_OK. */
#define TN__TRY(call)                                                                                                  \
    do {                                                                                                               \
        tn_status tried_ = (call);                                                                                     \
        if (tried_ != TN_OK)                                                                                           \
            return tried_;                                                                                             \
    } while (0)

/* Sets this thread's message to "<operation>: <cause>". The arguments may include tn__cause(). */
void tn__set_cause(const char *format, ...) TN__PRINTF(1, 2);
void tn__set_cause_list(const char *format, va_list arguments) TN__PRINTF(1, 0);

/* Sets the message and yields `status`. A macro, so that compilers and analysers see which status comes back. */
#define tn__raise(status, ...) (tn__set_cause(__VA_ARGS__), (tn_status)(status))
#define tn__out_of_memory() tn__raise(TN_ERR_MEMORY, "out of host memory")

/* The thread's message without the operation's name, for a caller that adds context to it. */
const char *tn__cause(void);

/* Names the public operation that later messages start with, or none. Returns the name before. */
const char *tn__name_operation(const char *name);

/* A failure that outlives the call that met it. Counted under the runtime's lock. */
typedef struct tn__failure {
    size_t references; /* 0 for one that is static */
    tn_status status;
    const char *message;
} tn__failure;

extern tn__failure tn__no_memory;

/* Makes a failure of the thread's message. Never NULL: without memory it is tn__no_memory. */
tn__failure *tn__failure_capture(tn_status status);
tn__failure *tn__failure_retain(tn__failure *failure);
void tn__failure_release(tn__failure *failure); /* NULL is harmless */

/* Makes a stored failure the thread's message again, and returns its status. */
tn_status tn__failure_raise(const tn__failure *failure);

#endif
