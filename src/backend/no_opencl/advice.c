/* Why a build without OpenCL lists no GPU. */
#include <stdio.h>
#include <tenon/device.h>

size_t tn_driver_advice(char *text, size_t size) {
    return (size_t)snprintf(
        text, text ? size : 0,
        "This Tenon was built without OpenCL, so it runs on the CPU. To use a GPU, install OpenCL's "
        "headers and loader (Debian, Ubuntu: ocl-icd-opencl-dev) and build it again.\n");
}
