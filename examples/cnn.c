/* Trains the network of cnn_model.h on Fashion-MNIST, and plots its loss.
 *
 *     cnn [--data DIR] [--device SPEC] [--epochs N] [--checkpoint FILE] [--plot FILE.svg]
 *
 * Each epoch ends with a checkpoint. A run that finds one goes on from there, to the same bits as if it had never
 * stopped. */
#include "training.h"

#include "cnn_model.h"

enum { BATCH = 128, TEST_BATCH = 500 };

static double accuracy_on(const cnn *net, dataset test) {
    double right = 0, some;
    int64_t count = tn_size(test.labels, 0);
    for (int64_t first = 0; first < count; first += TEST_BATCH) {
        tn_scope scope = tn_scope_begin();
        tn_tensor logits = cnn_logits(net, tn_slice_axis(test.images, first, first + TEST_BATCH, 0), false);
        tn_tensor labels = tn_slice_axis(test.labels, first, first + TEST_BATCH, 0);
        tn_item(tn_sum(tn_equal(tn_argmax(logits, TN_AXES(1)), labels), TN_ALL), &some);
        check(tn_scope_end(scope));
        right += some;
    }
    return right / (double)count;
}

/* Draws the loss of each step, on an axis from 0 to 1 that cuts off the first few. */
static void plot(tn_tensor losses, int64_t per_epoch, const char *path) {
    enum { LEFT = 50, TOP = 30, WIDTH = 720, HEIGHT = 320 };
    size_t count = (size_t)tn_count(losses);
    float *values = malloc(count * sizeof *values);
    FILE *svg = values ? fopen(path, "w") : NULL;
    if (!svg)
        die(path);
    check(tn_read(losses, values, count * sizeof *values));
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 800 380' font-family='sans-serif' font-size='12'>\n"
            "<rect width='800' height='380' fill='white'/><text x='%d' y='18'>Training loss of each step</text>\n",
            LEFT);
    for (int fifth = 0, y = TOP + HEIGHT; fifth <= 5; fifth++, y -= HEIGHT / 5)
        fprintf(svg, "<path d='M%d %dh%d' stroke='#ddd'/><text x='20' y='%d'>%.1f</text>\n", LEFT, y, WIDTH, y + 4,
                fifth / 5.0);
    fprintf(svg, "<text x='%d' y='370'>0</text><text x='%d' y='370' text-anchor='end'>epoch %d</text>\n", LEFT,
            LEFT + WIDTH, (int)((int64_t)count / per_epoch));
    fputs("<polyline fill='none' stroke='#1f6feb' stroke-width='0.6' points='", svg);
    for (size_t i = 0; i < count; i++)
        fprintf(svg, "%.1f,%.1f ", LEFT + WIDTH * (double)i / (double)count, TOP + HEIGHT * (1 - fmin(values[i], 1)));
    fputs("'/>\n</svg>\n", svg);
    free(values);
    if (ferror(svg) || fclose(svg) != 0)
        die(path);
}

int main(int argc, char **argv) {
    flags given = read_flags(argc, argv, (flags){.epochs = 6, .checkpoint = "cnn.safetensors", .plot = "cnn.svg"});
    tn_device *dev = open_device(given.device);
    dataset train = load_dataset(dev, given.data, "train"), test = load_dataset(dev, given.data, "t10k");

    tn_rng rng = {1, 0};
    tn_batches *batches;
    tn_parameters *parameters;
    tn_optimizer *adam;
    check(tn_batches_create(TN_TENSORS(train.images, train.labels), BATCH, 1, &batches));
    check(tn_parameters_create(&parameters));
    int64_t per_epoch = tn_batches_per_epoch(batches);
    cnn net = cnn_create(dev, parameters, &rng);
    tn_tensor losses =
        tn_parameters_add_frozen(parameters, "losses", tn_zeros(dev, TN_F32, TN_SHAPE(MOST_EPOCHS * per_epoch)));
    check(tn_optimizer_create(parameters, TN_ADAM, 3e-3, &adam));
    if (access(given.checkpoint, F_OK) == 0) {
        check(tn_checkpoint_load(parameters, adam, &rng, given.checkpoint));
        printf("resuming from %s after epoch %d\n", given.checkpoint, (int)(tn_optimizer_steps(adam) / per_epoch));
    }

    progress shown = begin_progress(dev, per_epoch, given.epochs);
    for (int64_t step = tn_optimizer_steps(adam); step < shown.steps; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor batch[2];
        tn_batches_get(batches, step, 2, batch);
        tn_tensor loss = tn_cross_entropy(cnn_logits(&net, batch[0], true), batch[1]);
        tn_minimize(adam, loss);
        tn_assign_slice(losses, TN_INDEX(tn_at(step)), loss);
        show_progress(&shown, step, loss);
        check(tn_scope_end(scope));
        if ((step + 1) % per_epoch == 0) {
            check(tn_optimizer_set_rate(adam, 0.6 * tn_optimizer_rate(adam)));
            check(tn_checkpoint_save(parameters, adam, &rng, given.checkpoint));
        }
    }

    plot(tn_slice_axis(losses, 0, tn_optimizer_steps(adam), 0), per_epoch, given.plot);
    printf("test accuracy: %.3f\n", accuracy_on(&net, test));
    tn_batches_free(batches);
    tn_optimizer_free(adam);
    tn_parameters_free(parameters);
    tn_close(dev);
    return 0;
}
