/* A ResNet of bottleneck blocks, under the names that Hugging Face's ResNetForImageClassification gives its weights. */
#ifndef EXAMPLES_RESNET_MODEL_H
#define EXAMPLES_RESNET_MODEL_H

#include <stdio.h>
#include <tenon/tenon.h>

enum { STAGES = 4, MOST_BLOCKS = 64 };

typedef struct resnet_sizes {
    int stem, widths[STAGES], depths[STAGES], classes;
} resnet_sizes;

/* A convolution and its batch normalisation. */
typedef struct layer {
    tn_tensor filters, scale, shift, mean, variance;
    tn_conv_options options;
} layer;

typedef struct bottleneck {
    layer narrow, spatial, widen, shortcut;
    bool has_shortcut;
} bottleneck;

typedef struct resnet {
    tn_device *dev;
    tn_dtype type;
    tn_parameters *parameters;
    layer stem;
    bottleneck blocks[MOST_BLOCKS];
    int block_count;
    tn_tensor weight, bias;
} resnet;

static inline tn_tensor declare(const resnet *net, const char *block, const char *part, const char *name,
                                tn_shape shape) {
    char whole[256];
    snprintf(whole, sizeof whole, "%s.%s.%s", block, part, name);
    return tn_parameters_add(net->parameters, whole, tn_zeros(net->dev, net->type, shape));
}

static inline layer declare_layer(const resnet *net, const char *block, const char *part, int in, int out, int side,
                                  int stride) {
    layer l;
    l.filters = declare(net, block, part, "convolution.weight", TN_SHAPE(out, in, side, side));
    l.scale = declare(net, block, part, "normalization.weight", TN_SHAPE(out));
    l.shift = declare(net, block, part, "normalization.bias", TN_SHAPE(out));
    l.mean = declare(net, block, part, "normalization.running_mean", TN_SHAPE(out));
    l.variance = declare(net, block, part, "normalization.running_var", TN_SHAPE(out));
    tn_conv_defaults(&l.options, sizeof l.options);
    l.options.stride = TN_SHAPE(stride);
    l.options.padding = TN_SHAPE(side / 2);
    return l;
}

/* Declares every weight, and fills them from a safetensors file. The depths add up to at most MOST_BLOCKS. The caller
 * frees `net->parameters`. */
static inline tn_status resnet_load(resnet *net, tn_device *dev, tn_dtype type, const resnet_sizes *sizes,
                                    const char *path) {
    *net = (resnet){.dev = dev, .type = type};
    tn_scope scope = tn_scope_begin();
    tn_parameters_create(&net->parameters);
    net->stem = declare_layer(net, "resnet.embedder", "embedder", 3, sizes->stem, 7, 2);
    int in = sizes->stem;
    for (int stage = 0; stage < STAGES; stage++) {
        for (int i = 0, out = sizes->widths[stage]; i < sizes->depths[stage]; i++, in = out) {
            char name[64];
            snprintf(name, sizeof name, "resnet.encoder.stages.%d.layers.%d", stage, i);
            int stride = stage > 0 && i == 0 ? 2 : 1;
            bottleneck *b = &net->blocks[net->block_count++];
            b->narrow = declare_layer(net, name, "layer.0", in, out / 4, 1, 1);
            b->spatial = declare_layer(net, name, "layer.1", out / 4, out / 4, 3, stride);
            b->widen = declare_layer(net, name, "layer.2", out / 4, out, 1, 1);
            b->has_shortcut = in != out || stride != 1;
            if (b->has_shortcut)
                b->shortcut = declare_layer(net, name, "shortcut", in, out, 1, stride);
        }
    }
    net->weight = declare(net, "classifier", "1", "weight", TN_SHAPE(sizes->classes, in));
    net->bias = declare(net, "classifier", "1", "bias", TN_SHAPE(sizes->classes));
    tn_checkpoint_load(net->parameters, NULL, NULL, path);
    return tn_scope_end(scope);
}

static inline tn_tensor apply(const layer *l, tn_tensor x) {
    x = tn_conv2d_with(x, l->filters, TN_NONE, &l->options);
    return tn_batch_norm(x, l->mean, l->variance, l->scale, l->shift, false);
}

/* `x` is [n, 3, height, width], normalised. */
static inline tn_tensor resnet_logits(const resnet *net, tn_tensor x) {
    tn_pool_options pool;
    tn_pool_defaults(&pool, sizeof pool);
    pool.stride = TN_SHAPE(2);
    pool.padding = TN_SHAPE(1);
    x = tn_max_pool2d_with(tn_relu(apply(&net->stem, x)), TN_SHAPE(3), &pool);
    for (const bottleneck *b = net->blocks; b < net->blocks + net->block_count; b++) {
        tn_tensor y = apply(&b->widen, tn_relu(apply(&b->spatial, tn_relu(apply(&b->narrow, x)))));
        x = tn_relu(tn_add(y, b->has_shortcut ? apply(&b->shortcut, x) : x));
    }
    x = tn_squeeze(tn_adaptive_avg_pool2d(x, TN_SHAPE(1)), TN_AXES(2, 3));
    return tn_linear(x, net->weight, net->bias);
}

#endif
