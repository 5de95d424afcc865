/* The span of an outermost public call, as the thread's message sees it. */
#ifndef TN_BASE_OPERATION_H
#define TN_BASE_OPERATION_H

#include <stdbool.h>

/* Messages start with `name` from now on. */
void tn__begin_operation(const char *name);

/* An operation that succeeds leaves the message as it found it, whatever failures it handled on the way. */
void tn__end_operation(bool has_failed);

#endif
