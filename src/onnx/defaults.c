/* The options, and the calls without them. A build without ONNX has this file too. */
#include "base/memory.h"

#include <tenon/onnx.h>

void tn_onnx_defaults(tn_onnx_options *options, size_t size) {
    static const tn_onnx_options defaults = {.size = sizeof defaults, .float_type = TN_F32};
    tn__give_options(options, size, &defaults, sizeof defaults);
}

tn_status tn_onnx_open(tn_device *dev, const char *path, tn_onnx **model) {
    return tn_onnx_open_with(dev, path, model, NULL);
}

tn_status tn_onnx_open_memory(tn_device *dev, const void *data, size_t bytes, tn_onnx **model) {
    return tn_onnx_open_memory_with(dev, data, bytes, model, NULL);
}
