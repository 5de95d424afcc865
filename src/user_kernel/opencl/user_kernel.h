/* A user's kernel, and what the driver says of it. */
#ifndef TN_USER_KERNEL_OPENCL_USER_KERNEL_H
#define TN_USER_KERNEL_OPENCL_USER_KERNEL_H

#include "interop/opencl/device.h"
#include "user_kernel/argument.h"

enum { TN__NAME_BYTES = 256 };

typedef struct tn__kernel_parameter {
    char name[TN__NAME_BYTES], type[TN__NAME_BYTES]; /* such as "x" and "float4*" */
    cl_kernel_arg_address_qualifier space;
    bool read_only;
} tn__kernel_parameter;

struct tn_kernel {
    tn__dependent dependent;
    tn_device *device; /* NULL once it has closed */
    cl_program program;
    cl_kernel kernel;
    bool is_launching; /* some thread has set its arguments, and let go of the lock */
    char name[TN__NAME_BYTES];
    size_t group_limit, item_limits[3];
    size_t required_group[3]; /* or zeros */
    uint64_t local_bytes;     /* without its arguments */
    char *log, *binary;       /* once they have been asked for */
    size_t binary_bytes;
    size_t parameter_count;
    tn__kernel_parameter *parameters;
};

/* The back end of a kernel, or raises why it cannot be used. */
tn_status tn__kernel_cl(const tn_kernel *kernel, tn__cl **cl);

/* Raises unless `args` fit the kernel's parameters and its device. It evaluates nothing. */
tn_status tn__check_arguments(const tn_kernel *kernel, const tn__cl *cl, size_t count, const tn_arg *args);

/* A scalar argument in its own type. */
tn__scalar tn__arg_scalar(const tn_arg *arg);

#endif
