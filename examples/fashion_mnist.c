/* Trains a 784-256-10 network on Fashion-MNIST with Adam.
 *
 *     fashion_mnist [--data DIR] [--device SPEC] [--epochs N] */
#include "training.h"

#include <math.h>

typedef struct network {
    tn_tensor w1, b1, w2, b2;
} network;

static tn_tensor logits(const network *net, tn_tensor images) {
    tn_tensor x = tn_div(tn_reshape(images, TN_SHAPE(-1, 784)), tn_num(255));
    return tn_linear(tn_relu(tn_linear(x, net->w1, net->b1)), net->w2, net->b2);
}

int main(int argc, char **argv) {
    flags given = read_flags(argc, argv, (flags){.epochs = 10});
    tn_device *dev = open_device(given.device);
    dataset train = load_dataset(dev, given.data, "train"), test = load_dataset(dev, given.data, "t10k");

    tn_rng rng = {1, 0};
    tn_parameters *parameters;
    check(tn_parameters_create(&parameters));
    network net;
    net.w1 = tn_parameters_add(parameters, "w1", tn_kaiming_uniform(dev, TN_F32, TN_SHAPE(256, 784), sqrt(2), &rng));
    net.b1 = tn_parameters_add(parameters, "b1", tn_zeros(dev, TN_F32, TN_SHAPE(256)));
    net.w2 = tn_parameters_add(parameters, "w2", tn_xavier_uniform(dev, TN_F32, TN_SHAPE(10, 256), 1, &rng));
    net.b2 = tn_parameters_add(parameters, "b2", tn_zeros(dev, TN_F32, TN_SHAPE(10)));

    tn_optimizer *adam;
    tn_batches *batches;
    check(tn_optimizer_create(parameters, TN_ADAM, 0, &adam));
    check(tn_batches_create(TN_TENSORS(train.images, train.labels), 128, 1, &batches));
    progress shown = begin_progress(dev, tn_batches_per_epoch(batches), given.epochs);

    for (int64_t step = 0; step < shown.steps; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor batch[2];
        tn_batches_get(batches, step, 2, batch);
        tn_tensor loss = tn_cross_entropy(logits(&net, batch[0]), batch[1]);
        tn_optimizer_set_rate(adam, 2e-3 * (1 - (double)step / (double)shown.steps));
        tn_minimize(adam, loss);
        show_progress(&shown, step, loss);
        check(tn_scope_end(scope));
    }

    double accuracy;
    tn_tensor guesses = tn_argmax(logits(&net, test.images), TN_AXES(1));
    check(tn_item(tn_mean(tn_equal(guesses, test.labels), TN_ALL), &accuracy));
    printf("test accuracy: %.3f\n", accuracy);

    tn_batches_free(batches);
    tn_optimizer_free(adam);
    tn_parameters_free(parameters);
    tn_close(dev);
    return 0;
}
