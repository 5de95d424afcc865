/* What stands for the OpenCL back end in a build without OpenCL: there are no such devices. */
#include "backend/backend.h"

#include <stdio.h>

size_t tn__opencl_count(void) { return 0; }

tn_status tn__opencl_describe(size_t index, tn_device_info *info) {
    (void)info;
    return tn__raise(TN_ERR_DEVICE, "there is no device opencl:%zu, since Tenon was built without OpenCL", index);
}

tn_status tn__opencl_open(size_t index, const tn_open_options *options, tn__backend **backend) {
    (void)options, (void)backend;
    return tn__opencl_describe(index, NULL);
}

size_t tn_driver_advice(char *text, size_t size) {
    return (size_t)snprintf(
        text, text ? size : 0,
        "This Tenon was built without OpenCL, so it runs on the CPU. To use a GPU, install OpenCL's "
        "headers and loader (Debian, Ubuntu: ocl-icd-opencl-dev) and build it again.\n");
}
