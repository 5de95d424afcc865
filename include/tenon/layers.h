/* Layers of neural networks, with the arguments and results of torch.nn.functional.
 *
 * They take floats, and mixed types are promoted. A bias, or the weight of a normalisation, may be TN_NONE. Images are
 * [batch, channels, height, width], and convolutions and pools also take one image without the batch. Where PyTorch
 * takes a number or a pair, these take TN_SHAPE(2) or TN_SHAPE(2, 1). */
#ifndef TENON_LAYERS_H
#define TENON_LAYERS_H

#include <tenon/random.h>
#include <tenon/shape.h>

#ifdef __cplusplus
extern "C" {
#endif

/* x[..., in] @ transpose(weight[out, in]) + bias[out]. */
TN_API tn_tensor tn_linear(tn_tensor x, tn_tensor weight, tn_tensor bias);

typedef struct tn_conv_options {
    size_t size;
    tn_shape stride;          /* default 1 */
    tn_shape padding;         /* on both sides; default 0 */
    tn_shape dilation;        /* default 1 */
    tn_shape output_padding;  /* of a transposed convolution; default 0 */
    int64_t groups;           /* default 1 */
    bool same_padding;        /* padding="same": at stride 1, the result is as large as the input */
    tn_shape padding_after;   /* at the far end of each axis, where that differs; default TN_SCALAR, for `padding` */
    tn_pad_mode padding_mode; /* of a plain convolution; default TN_PAD_CONSTANT, for zeros */
} tn_conv_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_conv_defaults(tn_conv_options *options, size_t size);

/* weight[out, in / groups, width] slides along x[batch, in, length]. */
TN_API tn_tensor tn_conv1d(tn_tensor x, tn_tensor weight, tn_tensor bias);
TN_API tn_tensor tn_conv1d_with(tn_tensor x, tn_tensor weight, tn_tensor bias, const tn_conv_options *options);

/* weight[out, in / groups, height, width] slides over x[batch, in, height, width]. */
TN_API tn_tensor tn_conv2d(tn_tensor x, tn_tensor weight, tn_tensor bias);
TN_API tn_tensor tn_conv2d_with(tn_tensor x, tn_tensor weight, tn_tensor bias, const tn_conv_options *options);

/* weight[out, in / groups, depth, height, width] slides through x[batch, in, depth, height, width]. */
TN_API tn_tensor tn_conv3d(tn_tensor x, tn_tensor weight, tn_tensor bias);
TN_API tn_tensor tn_conv3d_with(tn_tensor x, tn_tensor weight, tn_tensor bias, const tn_conv_options *options);

/* The transposes of those convolutions, with weight[in, out / groups, ...]. */
TN_API tn_tensor tn_conv_transpose1d(tn_tensor x, tn_tensor weight, tn_tensor bias);
TN_API tn_tensor tn_conv_transpose1d_with(tn_tensor x, tn_tensor weight, tn_tensor bias,
                                          const tn_conv_options *options);
TN_API tn_tensor tn_conv_transpose2d(tn_tensor x, tn_tensor weight, tn_tensor bias);
TN_API tn_tensor tn_conv_transpose2d_with(tn_tensor x, tn_tensor weight, tn_tensor bias,
                                          const tn_conv_options *options);
TN_API tn_tensor tn_conv_transpose3d(tn_tensor x, tn_tensor weight, tn_tensor bias);
TN_API tn_tensor tn_conv_transpose3d_with(tn_tensor x, tn_tensor weight, tn_tensor bias,
                                          const tn_conv_options *options);

typedef struct tn_pool_options {
    size_t size;
    tn_shape stride;          /* default TN_SCALAR, for the size of the kernel */
    tn_shape padding;         /* at most half the kernel; default 0 */
    tn_shape dilation;        /* default 1 */
    int64_t divisor_override; /* of an average; default 0, for the number of elements */
    bool ceil_mode;           /* keep a last window that hangs over the edge; default false */
    bool count_include_pad;   /* of an average; default true */
} tn_pool_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_pool_defaults(tn_pool_options *options, size_t size);

/* The largest element of each window. The gradient goes to the first of them. */
TN_API tn_tensor tn_max_pool1d(tn_tensor x, tn_shape kernel);
TN_API tn_tensor tn_max_pool1d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options);
TN_API tn_tensor tn_max_pool2d(tn_tensor x, tn_shape kernel);
TN_API tn_tensor tn_max_pool2d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options);
TN_API tn_tensor tn_max_pool3d(tn_tensor x, tn_shape kernel);
TN_API tn_tensor tn_max_pool3d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options);

/* The mean of each window. */
TN_API tn_tensor tn_avg_pool1d(tn_tensor x, tn_shape kernel);
TN_API tn_tensor tn_avg_pool1d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options);
TN_API tn_tensor tn_avg_pool2d(tn_tensor x, tn_shape kernel);
TN_API tn_tensor tn_avg_pool2d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options);
TN_API tn_tensor tn_avg_pool3d(tn_tensor x, tn_shape kernel);
TN_API tn_tensor tn_avg_pool3d_with(tn_tensor x, tn_shape kernel, const tn_pool_options *options);

/* The means of windows that cover the image, and give a result of `output_size`. */
TN_API tn_tensor tn_adaptive_avg_pool1d(tn_tensor x, tn_shape output_size);
TN_API tn_tensor tn_adaptive_avg_pool2d(tn_tensor x, tn_shape output_size);
TN_API tn_tensor tn_adaptive_avg_pool3d(tn_tensor x, tn_shape output_size);

/* Normalisations give x's type, whatever that of their weights and statistics. */
typedef struct tn_normalization_options {
    size_t size;
    double eps;      /* default NaN, for the layer's own: 1e-5, or in tn_rms_norm the precision that it computes in */
    double momentum; /* of tn_batch_norm's running statistics; default 0.1 */
} tn_normalization_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_normalization_defaults(tn_normalization_options *options, size_t size);

/* Normalises each channel of x[batch, channels, ...]. In `training` it uses the batch's statistics, and updates
 * `running_mean` and `running_var` with tn_assign unless both are TN_NONE. Otherwise it uses those two. */
TN_API tn_tensor tn_batch_norm(tn_tensor x, tn_tensor running_mean, tn_tensor running_var, tn_tensor weight,
                               tn_tensor bias, bool training);
TN_API tn_tensor tn_batch_norm_with(tn_tensor x, tn_tensor running_mean, tn_tensor running_var, tn_tensor weight,
                                    tn_tensor bias, bool training, const tn_normalization_options *options);

/* Normalise over the last axes, whose sizes are `shape`, as are those of the weight and the bias. */
TN_API tn_tensor tn_layer_norm(tn_tensor x, tn_shape shape, tn_tensor weight, tn_tensor bias);
TN_API tn_tensor tn_layer_norm_with(tn_tensor x, tn_shape shape, tn_tensor weight, tn_tensor bias,
                                    const tn_normalization_options *options);
TN_API tn_tensor tn_rms_norm(tn_tensor x, tn_shape shape, tn_tensor weight);
TN_API tn_tensor tn_rms_norm_with(tn_tensor x, tn_shape shape, tn_tensor weight,
                                  const tn_normalization_options *options);

/* Normalises each of `groups` runs of channels in each item of x[batch, channels, ...]. */
TN_API tn_tensor tn_group_norm(tn_tensor x, int64_t groups, tn_tensor weight, tn_tensor bias);
TN_API tn_tensor tn_group_norm_with(tn_tensor x, int64_t groups, tn_tensor weight, tn_tensor bias,
                                    const tn_normalization_options *options);

/* Normalises each channel of each item of x[batch, channels, ...], by its own statistics. */
TN_API tn_tensor tn_instance_norm(tn_tensor x, tn_tensor weight, tn_tensor bias);
TN_API tn_tensor tn_instance_norm_with(tn_tensor x, tn_tensor weight, tn_tensor bias,
                                       const tn_normalization_options *options);

/* x where it is positive, else weight * x. The weight has one element, or one for each channel, on x's axis 1. */
TN_API tn_tensor tn_prelu(tn_tensor x, tn_tensor weight);

/* In `training`, zeroes each element with probability `p` and scales the rest by 1 / (1 - p). Otherwise it gives `x`,
 * and `rng` may be NULL. */
TN_API tn_tensor tn_dropout(tn_tensor x, double p, bool training, tn_rng *rng);

typedef struct tn_embedding_options {
    size_t size;
    int64_t padding_idx; /* a row that gets no gradient; default INT64_MIN, for none */
    double max_norm;     /* rows that are looked up are first shrunk to this norm, with tn_assign; default INFINITY */
    double norm_type;    /* the p of that norm; default 2 */
    bool scale_grad_by_freq; /* divide each row's gradient by how often it is looked up */
} tn_embedding_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_embedding_defaults(tn_embedding_options *options, size_t size);

/* The rows of weight[rows, width] at integer `indices`. One outside [0, rows) is an error when the result is read. */
TN_API tn_tensor tn_embedding(tn_tensor indices, tn_tensor weight);
TN_API tn_tensor tn_embedding_with(tn_tensor indices, tn_tensor weight, const tn_embedding_options *options);

typedef struct tn_attention_options {
    size_t size;
    tn_tensor attn_mask; /* broadcasts to [..., queries, keys]: bool, true where a key counts, or floats to add */
    double scale;        /* default NaN, for 1 / sqrt(width) */
    double dropout_p;    /* above 0 it needs `rng` */
    tn_rng *rng;
    bool is_causal;    /* query i sees keys 0 to i */
    bool enable_gqa;   /* keys and values have fewer heads, on axis -3, each serving a run of the query's */
    int64_t window;    /* if above 0, a query sees only keys that are fewer than this many places from its own */
    bool align_to_end; /* for is_causal and window, the last query's place is the last key's, as with a KV cache */
} tn_attention_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_attention_defaults(tn_attention_options *options, size_t size);

/* softmax(query @ transpose(key) * scale) @ value over the last two axes. A query that sees no key gives zeros. */
TN_API tn_tensor tn_scaled_dot_product_attention(tn_tensor query, tn_tensor key, tn_tensor value);
TN_API tn_tensor tn_scaled_dot_product_attention_with(tn_tensor query, tn_tensor key, tn_tensor value,
                                                      const tn_attention_options *options);

#ifdef __cplusplus
}
#endif

#endif
