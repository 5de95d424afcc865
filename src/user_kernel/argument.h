/* What the members of a tn_arg hold. */
#ifndef TN_USER_KERNEL_ARGUMENT_H
#define TN_USER_KERNEL_ARGUMENT_H

#include <tenon/kernel.h>

/* `value` is a handle for the first three, a tn__scalar for the next three, and a count of bytes for the last two.
 * Role 0 is what a struct has that no function made. */
typedef enum tn__arg_role {
    TN__ARG_IN = 1,
    TN__ARG_OUT,
    TN__ARG_INOUT,
    TN__ARG_INT,
    TN__ARG_UINT,
    TN__ARG_FLOAT,
    TN__ARG_BYTES,
    TN__ARG_LOCAL
} tn__arg_role;

static inline bool tn__arg_is_tensor(const tn_arg *arg) {
    return arg->role >= TN__ARG_IN && arg->role <= TN__ARG_INOUT;
}
static inline bool tn__arg_is_written(const tn_arg *arg) {
    return arg->role == TN__ARG_OUT || arg->role == TN__ARG_INOUT;
}
static inline tn_tensor tn__arg_tensor(const tn_arg *arg) { return (tn_tensor){arg->value}; }

#endif
