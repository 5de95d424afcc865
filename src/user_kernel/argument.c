/* The parts of the kernel interface that need no OpenCL: arguments and defaults. */
#include "user_kernel/argument.h"

#include "base/dtype.h"
#include "base/memory.h"

tn_arg tn_arg_in(tn_tensor t) { return (tn_arg){.role = TN__ARG_IN, .value = t.handle}; }

tn_arg tn_arg_out(tn_tensor t) { return (tn_arg){.role = TN__ARG_OUT, .value = t.handle}; }

tn_arg tn_arg_inout(tn_tensor t) { return (tn_arg){.role = TN__ARG_INOUT, .value = t.handle}; }

tn_arg tn_arg_int(tn_dtype type, int64_t value) { return (tn_arg){TN__ARG_INT, (int32_t)type, (uint64_t)value, NULL}; }

tn_arg tn_arg_uint(tn_dtype type, uint64_t value) { return (tn_arg){TN__ARG_UINT, (int32_t)type, value, NULL}; }

tn_arg tn_arg_float(tn_dtype type, double value) {
    return (tn_arg){TN__ARG_FLOAT, (int32_t)type, (tn__scalar){.f64 = value}.u64, NULL};
}

tn_arg tn_arg_bytes(const void *data, size_t bytes) {
    return (tn_arg){.role = TN__ARG_BYTES, .value = bytes, .data = data};
}

tn_arg tn_arg_local(size_t bytes) { return (tn_arg){.role = TN__ARG_LOCAL, .value = bytes}; }

void tn_kernel_build_defaults(tn_kernel_build_options *options, size_t size) {
    const tn_kernel_build_options defaults = {0};
    tn__give_options(options, size, &defaults, sizeof defaults);
}

void tn_kernel_run_defaults(tn_kernel_run_options *options, size_t size) {
    const tn_kernel_run_options defaults = {0};
    tn__give_options(options, size, &defaults, sizeof defaults);
}
