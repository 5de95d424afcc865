/* A small convolutional network for grey images of 28 x 28. */
#ifndef EXAMPLES_CNN_MODEL_H
#define EXAMPLES_CNN_MODEL_H

#include <math.h>
#include <tenon/tenon.h>

typedef struct cnn_block {
    tn_tensor filters, scale, shift, mean, variance;
} cnn_block;

typedef struct cnn {
    cnn_block blocks[2];
    tn_tensor w1, b1, w2, b2;
} cnn;

static inline cnn cnn_create(tn_device *dev, tn_parameters *set, tn_rng *rng) {
    static const char *const names[2][5] = {
        {"conv1.weight", "norm1.weight", "norm1.bias", "norm1.running_mean", "norm1.running_var"},
        {"conv2.weight", "norm2.weight", "norm2.bias", "norm2.running_mean", "norm2.running_var"}};
    const int64_t channels[] = {1, 32, 64};
    cnn net;
    for (int i = 0; i < 2; i++) {
        cnn_block *b = &net.blocks[i];
        tn_shape filters = TN_SHAPE(channels[i + 1], channels[i], 3, 3);
        tn_tensor zeros = tn_zeros(dev, TN_F32, TN_SHAPE(channels[i + 1])), ones = tn_ones_like(zeros);
        b->filters = tn_parameters_add(set, names[i][0], tn_kaiming_normal(dev, TN_F32, filters, sqrt(2), rng));
        b->scale = tn_parameters_add(set, names[i][1], ones);
        b->shift = tn_parameters_add(set, names[i][2], zeros);
        b->mean = tn_parameters_add_frozen(set, names[i][3], zeros);
        b->variance = tn_parameters_add_frozen(set, names[i][4], ones);
    }
    net.w1 = tn_parameters_add(set, "fc1.weight", tn_kaiming_uniform(dev, TN_F32, TN_SHAPE(128, 3136), sqrt(2), rng));
    net.b1 = tn_parameters_add(set, "fc1.bias", tn_zeros(dev, TN_F32, TN_SHAPE(128)));
    net.w2 = tn_parameters_add(set, "fc2.weight", tn_xavier_uniform(dev, TN_F32, TN_SHAPE(10, 128), 1, rng));
    net.b2 = tn_parameters_add(set, "fc2.bias", tn_zeros(dev, TN_F32, TN_SHAPE(10)));
    return net;
}

/* `images` is [n, 28, 28], from 0 to 255. */
static inline tn_tensor cnn_logits(const cnn *net, tn_tensor images, bool training) {
    tn_conv_options same;
    tn_conv_defaults(&same, sizeof same);
    same.padding = TN_SHAPE(1);
    tn_tensor x = tn_div(tn_reshape(images, TN_SHAPE(-1, 1, 28, 28)), tn_num(255));
    for (const cnn_block *b = net->blocks; b < net->blocks + 2; b++) {
        x = tn_conv2d_with(x, b->filters, TN_NONE, &same);
        x = tn_batch_norm(x, b->mean, b->variance, b->scale, b->shift, training);
        x = tn_max_pool2d(tn_relu(x), TN_SHAPE(2));
    }
    x = tn_relu(tn_linear(tn_reshape(x, TN_SHAPE(-1, 3136)), net->w1, net->b1));
    return tn_linear(x, net->w2, net->b2);
}

#endif
