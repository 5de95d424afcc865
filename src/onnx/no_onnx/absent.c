/* A build without ONNX opens no model. */
#include "runtime/call.h"

#include <tenon/onnx.h>

static tn_status refuse(const char *operation, tn_onnx **model, size_t count, tn_tensor *outputs) {
    tn__enter(operation);
    if (model)
        *model = NULL;
    return tn__leave_many(tn__raise(TN_ERR_UNSUPPORTED, "Tenon was built without ONNX"), outputs ? count : 0, outputs);
}

tn_status tn_onnx_open_with(tn_device *dev, const char *path, tn_onnx **model, const tn_onnx_options *options) {
    (void)dev, (void)path, (void)options;
    return refuse("tn_onnx_open", model, 0, NULL);
}

tn_status tn_onnx_open_memory_with(tn_device *dev, const void *data, size_t bytes, tn_onnx **model,
                                   const tn_onnx_options *options) {
    (void)dev, (void)data, (void)bytes, (void)options;
    return refuse("tn_onnx_open_memory", model, 0, NULL);
}

void tn_onnx_close(tn_onnx *model) { (void)model; }
size_t tn_onnx_input_count(const tn_onnx *model) { return (void)model, 0; }
size_t tn_onnx_output_count(const tn_onnx *model) { return (void)model, 0; }

tn_status tn_onnx_describe_input(const tn_onnx *model, size_t index, tn_onnx_info *info, size_t size) {
    (void)model, (void)index, (void)info, (void)size;
    return refuse(__func__, NULL, 0, NULL);
}

tn_status tn_onnx_describe_output(const tn_onnx *model, size_t index, tn_onnx_info *info, size_t size) {
    (void)model, (void)index, (void)info, (void)size;
    return refuse(__func__, NULL, 0, NULL);
}

tn_status tn_onnx_run(tn_onnx *model, const char *const *names, size_t n, const tn_tensor *inputs, size_t count,
                      tn_tensor *outputs) {
    (void)model, (void)names, (void)n, (void)inputs;
    return refuse(__func__, NULL, count, outputs);
}

bool tn_onnx_operator_at(size_t index, const char **topic, const char **name, const char **attributes) {
    (void)index, (void)topic, (void)name, (void)attributes;
    return false;
}
