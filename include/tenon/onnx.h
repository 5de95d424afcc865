/* Running ONNX models.
 *
 * One thread at a time may use a model. It belongs to no scope, and may be closed after its device. In a build without
 * ONNX, opening one is TN_ERR_UNSUPPORTED. */
#ifndef TENON_ONNX_H
#define TENON_ONNX_H

#include <tenon/train.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_onnx tn_onnx;

typedef struct tn_onnx_options {
    size_t size;
    /* TN_F16 or TN_BF16 stores and computes the model's f32 values in that type; default TN_F32. Such an input may then
     * be of either type, and such an output is still f32. */
    tn_dtype float_type;
    /* The model's weights join this set under their own names, and each run reads them from there. The set must last
     * until the last run. */
    tn_parameters *parameters;
    const char *folder; /* holds the external data; by default the file's own, and none for a block of memory */
    uint64_t seed;      /* of the random operators */
} tn_onnx_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_onnx_defaults(tn_onnx_options *options, size_t size);

/* Read a model, check it, and put its weights on `dev`. TN_ERR_UNSUPPORTED lists all the operators that Tenon lacks.
 * On failure `*model` is NULL. */
TN_API tn_status tn_onnx_open(tn_device *dev, const char *path, tn_onnx **model);
TN_API tn_status tn_onnx_open_with(tn_device *dev, const char *path, tn_onnx **model, const tn_onnx_options *options);
TN_API tn_status tn_onnx_open_memory(tn_device *dev, const void *data, size_t bytes, tn_onnx **model);
TN_API tn_status tn_onnx_open_memory_with(tn_device *dev, const void *data, size_t bytes, tn_onnx **model,
                                          const tn_onnx_options *options);

/* Frees a model. NULL is harmless. Its results stay valid. */
TN_API void tn_onnx_close(tn_onnx *model);

/* An input or an output, as the model declares it. The strings last until the close. */
typedef struct tn_onnx_info {
    const char *name;
    bool has_type, has_shape; /* a model may leave either open */
    tn_dtype type;
    tn_shape shape;                      /* with -1 for a size that may vary */
    const char *size_names[TN_MAX_RANK]; /* of such sizes, as in "batch"; NULL where there is none */
} tn_onnx_info;

/* How many there are, and one of them. Pass `sizeof *info` as `size`. An input that has a stored value counts as a
 * weight, and is not listed. */
TN_API size_t tn_onnx_input_count(const tn_onnx *model);
TN_API size_t tn_onnx_output_count(const tn_onnx *model);
TN_API tn_status tn_onnx_describe_input(const tn_onnx *model, size_t index, tn_onnx_info *info, size_t size);
TN_API tn_status tn_onnx_describe_output(const tn_onnx *model, size_t index, tn_onnx_info *info, size_t size);

/* Runs the model on all its `n` inputs: by their `names`, or if that is NULL in the model's order. Fills `outputs` with
 * its first `count` outputs, which are lazy tensors like any others. It evaluates only what a shape or a branch depends
 * on. */
TN_API tn_status tn_onnx_run(tn_onnx *model, const char *const *names, size_t n, const tn_tensor *inputs, size_t count,
                             tn_tensor *outputs);

/* Lists the operators by topic, each with the attributes that it knows, separated by spaces. False past the last. */
TN_API bool tn_onnx_operator_at(size_t index, const char **topic, const char **name, const char **attributes);

#ifdef __cplusplus
}
#endif

#endif
