/* The user's kernels in a build without OpenCL. Programs still link, and are told why they fail. */
#include "runtime/call.h"
#include <tenon/kernel.h>

static tn_status refuse(const char *operation) {
    tn__enter(operation);
    return tn__leave_status(
        tn__raise(TN_ERR_UNSUPPORTED, "this needs an OpenCL device, and Tenon was built without OpenCL"));
}

tn_status tn_kernel_build(tn_device *dev, const char *source, const char *name, tn_kernel **kernel) {
    return tn_kernel_build_with(dev, source, name, kernel, NULL);
}

tn_status tn_kernel_build_with(tn_device *dev, const char *source, const char *name, tn_kernel **kernel,
                               const tn_kernel_build_options *options) {
    (void)dev, (void)source, (void)name, (void)options;
    if (kernel)
        *kernel = NULL;
    return refuse("tn_kernel_build");
}

tn_status tn_kernel_sibling(tn_kernel *kernel, const char *name, tn_kernel **sibling) {
    (void)kernel, (void)name;
    if (sibling)
        *sibling = NULL;
    return refuse(__func__);
}

tn_status tn_kernel_log(tn_kernel *kernel, const char **log) {
    (void)kernel;
    if (log)
        *log = NULL;
    return refuse(__func__);
}

void tn_kernel_free(tn_kernel *kernel) { (void)kernel; }

tn_status tn_kernel_binary(tn_kernel *kernel, const char **binary, size_t *bytes) {
    (void)kernel;
    if (binary && bytes) {
        *binary = NULL;
        *bytes = 0;
    }
    return refuse(__func__);
}

tn_status tn_kernel_run(tn_kernel *kernel, tn_shape range, size_t n, const tn_arg *args) {
    return tn_kernel_run_with(kernel, range, n, args, NULL);
}

tn_status tn_kernel_run_with(tn_kernel *kernel, tn_shape range, size_t n, const tn_arg *args,
                             const tn_kernel_run_options *options) {
    (void)kernel, (void)range, (void)n, (void)args, (void)options;
    return refuse("tn_kernel_run");
}
