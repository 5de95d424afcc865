/* The calls that need an OpenCL device, in a build without OpenCL. Programs still link, and are told why they fail. */
#include "device/transport.h"
#include <tenon/kernel.h>
#include <tenon/tuning.h>

const tn__transport tn__opencl_transport = {0}; /* no device ever has it */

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

size_t tn_vendor_path_count(tn_device *dev) {
    (void)dev;
    return 0;
}

tn_status tn_vendor_path_at(tn_device *dev, size_t index, tn_vendor_path *path, size_t size) {
    (void)dev, (void)index, (void)path, (void)size;
    return refuse(__func__);
}

size_t tn_tuning_count(tn_device *dev) {
    (void)dev;
    return 0;
}

tn_status tn_tuning_at(tn_device *dev, size_t index, tn_tuning_parameter *parameter, size_t size) {
    (void)dev, (void)index, (void)parameter, (void)size;
    return refuse(__func__);
}

tn_status tn_tuning_set(tn_device *dev, const char *name, int32_t value) {
    (void)dev, (void)name, (void)value;
    return refuse(__func__);
}

tn_status tn_tuning_save(tn_device *dev, char *path, size_t size) {
    (void)dev;
    if (path && size)
        *path = '\0';
    return refuse(__func__);
}
