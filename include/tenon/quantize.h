/* Quantised tensors: f32 to their user, and packed in the device's memory.
 *
 * Such a tensor is a lazy formula of its packed bytes, so every operation takes it. tn_linear, tn_matmul, tn_embedding
 * and tn_take unpack it as they read, also through views and casts, and it stays packed. So it does when it is
 * evaluated, read, saved, detached or assigned. A cast or any other result of it is stored unpacked, as usual. */
#ifndef TENON_QUANTIZE_H
#define TENON_QUANTIZE_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* GGUF's formats, whose blocks run along the last axis, and the 8-bit floats of safetensors. */
typedef enum tn_quantization {
    TN_QUANT_NONE = 0,
    TN_QUANT_Q8_0 = 1,    /* 32 elements in 34 bytes */
    TN_QUANT_Q4_0 = 2,    /* 32 in 18 */
    TN_QUANT_Q4_1 = 3,    /* 32 in 20 */
    TN_QUANT_Q5_0 = 4,    /* 32 in 22 */
    TN_QUANT_Q5_1 = 5,    /* 32 in 24 */
    TN_QUANT_Q4_K = 6,    /* 256 in 144 */
    TN_QUANT_Q5_K = 7,    /* 256 in 176 */
    TN_QUANT_Q6_K = 8,    /* 256 in 210 */
    TN_QUANT_F8_E4M3 = 9, /* PyTorch's float8_e4m3fn */
    TN_QUANT_F8_E5M2 = 10
} tn_quantization;

/* Copies blocks, as a file holds them, to the device. The last size of `shape` must be a whole number of blocks, and
 * `bytes` their exact size. */
TN_API tn_tensor tn_from_quantized(tn_device *dev, tn_quantization format, tn_shape shape, const void *data,
                                   size_t bytes);

/* Rounds floats to TN_QUANT_Q8_0 or TN_QUANT_Q4_0, as llama.cpp does. The last size must be a multiple of 32. It
 * evaluates `t`, and the result has no history. */
TN_API tn_tensor tn_quantize(tn_tensor t, tn_quantization format);

#ifdef __cplusplus
}
#endif

#endif
