/* Running passes on tensors; see backend/pass.h. Call these inside a frame, which keeps their failures. */
#ifndef TN_RUNTIME_PASS_H
#define TN_RUNTIME_PASS_H

#include "backend/pass.h"
#include "runtime/call.h"

/* A stored vector with any contents. Passes may write to it, unless an operation that reads it is still to be
 * evaluated, and to no other tensor. */
tn_tensor tn__pass_vector(tn_device *device, tn_dtype type, int64_t count);

/* Evaluates the arrays, of which there is at least one, and queues the pass. After a failure it does nothing. */
void tn__run_pass(const tn__pass *pass);

/* For its list of arguments. */
#define TN__ARRAY(t)                                                                                                   \
    { TN__PASS_ARRAY, .array = (t) }
#define TN__ARRAY_OF(TYPE, t)                                                                                          \
    { TN__PASS_ARRAY, #TYPE, .array = (t) }
#define TN__INTEGER(value)                                                                                             \
    { TN__PASS_INTEGER, .integer = (value) }
#define TN__CONSTANT(value)                                                                                            \
    { TN__PASS_CONSTANT, .integer = (value) }
#define TN__LOCAL(words)                                                                                               \
    { TN__PASS_LOCAL, .integer = (words) }
#define TN__REAL(value)                                                                                                \
    { TN__PASS_REAL, .real = (value) }
#define TN__STRUCT(Type, members)                                                                                      \
    { TN__PASS_STRUCT, #Type, .integer = (members) }

#endif
