/* Your own OpenCL C kernels, on tensors. They need an OpenCL device.
 *
 *     tn_kernel *twice;
 *     tn_kernel_build(dev, "kernel void twice(global const float *x, global float *y) {"
 *                          "    y[get_global_id(0)] = 2 * x[get_global_id(0)]; }", "twice", &twice);
 *     tn_kernel_run(twice, TN_SHAPE(tn_count(x)), TN_ARGS(tn_arg_in(x), tn_arg_out(y)));
 */
#ifndef TENON_KERNEL_H
#define TENON_KERNEL_H

#include <tenon/transfer.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_kernel tn_kernel;

typedef struct tn_kernel_build_options {
    size_t size;
    const char *compiler_options; /* such as "-DTILE=16 -cl-mad-enable"; default NULL */
} tn_kernel_build_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_kernel_build_defaults(tn_kernel_build_options *options, size_t size);

/* Compiles `source` and picks the kernel called `name`, or the only one if that is NULL. The extensions for f16, f64
 * and atomics are enabled where the device has them. If the compiler refuses, the status is TN_ERR_BUILD and the
 * message holds its log. On failure `*kernel` is NULL. */
TN_API tn_status tn_kernel_build(tn_device *dev, const char *source, const char *name, tn_kernel **kernel);
TN_API tn_status tn_kernel_build_with(tn_device *dev, const char *source, const char *name, tn_kernel **kernel,
                                      const tn_kernel_build_options *options);

/* Picks another kernel from the program of `kernel`, without compiling again. The two are freed separately, in any
 * order. On failure `*sibling` is NULL. */
TN_API tn_status tn_kernel_sibling(tn_kernel *kernel, const char *name, tn_kernel **sibling);

/* Releases a kernel, before or after its device closes. NULL is harmless. */
TN_API void tn_kernel_free(tn_kernel *kernel);

/* The driver's binary, which on NVIDIA is PTX text. A NUL follows its `*bytes`. It is valid while the kernel is. */
TN_API tn_status tn_kernel_binary(tn_kernel *kernel, const char **binary, size_t *bytes);

/* The compiler's log, with its warnings; it may be "". It is valid while the kernel is. */
TN_API tn_status tn_kernel_log(tn_kernel *kernel, const char **log);

/* One argument. Make it with the functions below; its members are private. */
typedef struct tn_arg {
    int32_t role, type;
    uint64_t value;
    const void *data;
} tn_arg;

/* Tensors arrive row-major and contiguous, at offset 0; an empty one is NULL. A bool is a uchar that is 0 or 1, an f16
 * a half or a ushort, and a bf16 a ushort. An input's parameter is `global const` or `constant`.
 *
 * Writing a tensor is an assignment: it loses its history, and whatever read it earlier keeps the old value, this
 * launch's inputs included. An output starts with any contents, so the kernel must write all of it. A tensor that was
 * imported, contiguous and at offset 0, is written where it is. */
TN_API tn_arg tn_arg_in(tn_tensor t);
TN_API tn_arg tn_arg_out(tn_tensor t);
TN_API tn_arg tn_arg_inout(tn_tensor t);

/* Scalars of exactly the parameter's type: an integer type that holds the value, and TN_F32 or TN_F64. */
TN_API tn_arg tn_arg_int(tn_dtype type, int64_t value);
TN_API tn_arg tn_arg_uint(tn_dtype type, uint64_t value);
TN_API tn_arg tn_arg_float(tn_dtype type, double value);

/* A vector or a struct by value, as the device lays it out. `data` is read when the kernel is run. */
TN_API tn_arg tn_arg_bytes(const void *data, size_t bytes);

/* Local memory, for a `local` pointer. */
TN_API tn_arg tn_arg_local(size_t bytes);

/* The two arguments `n, args` from a list. */
#define TN_ARGS(...) TN_LIST_(tn_arg, __VA_ARGS__)

enum {
    TN_NO_COPY = 1, /* a tensor that would have to be copied first, such as a transposed view, is an error */
    /* Each size of the range is rounded up to a multiple of the group's, so the kernel must test its bounds. */
    TN_ROUND_UP_RANGE = 2
};

typedef struct tn_kernel_run_options {
    size_t size;
    /* The size of a work-group, which must divide the range unless that is rounded up. By default it has rank 0, which
     * means the size that the kernel requires, or else the driver's choice; with TN_ROUND_UP_RANGE, Tenon's. */
    tn_shape group;
    uint32_t flags; /* TN_NO_COPY and TN_ROUND_UP_RANGE, or 0 */
    size_t wait_count;
    tn_event *const *wait_for; /* as in tn_transfer_options */
    tn_event **done;           /* unless NULL, gets an event for the kernel's end, or NULL on failure */
} tn_kernel_run_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_kernel_run_defaults(tn_kernel_run_options *options, size_t size);

/* Evaluates the tensors among `args`, and queues the kernel without waiting for it. `range` has one to three sizes,
 * and its first is that of get_global_id(0). An empty range runs nothing, and changes no tensor. */
TN_API tn_status tn_kernel_run(tn_kernel *kernel, tn_shape range, size_t n, const tn_arg *args);
TN_API tn_status tn_kernel_run_with(tn_kernel *kernel, tn_shape range, size_t n, const tn_arg *args,
                                    const tn_kernel_run_options *options);

#ifdef __cplusplus
}
#endif

#endif
