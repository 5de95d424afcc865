/* The workloads of suites/networks.py: the examples' networks. */
#include "../examples/cnn_model.h"
#include "../examples/resnet_model.h"
#include "harness/harness.h"

/* The workload in hand. Its weights come from the safetensors file that is the job's text. */
static struct {
    tn_parameters *parameters;
    tn_optimizer *adam;
    tn_tensor mlp[4];
    cnn cnn;
    resnet resnet;
} model;

static void finish(job *j) {
    (void)j;
    tn_optimizer_free(model.adam);
    tn_parameters_free(model.parameters);
    model.adam = NULL;
}

/* The peak counts from here, with the weights and inputs that are in use already. */
static tn_status started(job *j, tn_status status) {
    if (status == TN_OK)
        status = tn_sync(j->dev);
    if (status == TN_OK)
        return tn_trim(j->dev);
    finish(j);
    return status;
}

static tn_status start_training(job *j) {
    tn_status status = tn_checkpoint_load(model.parameters, NULL, NULL, j->text);
    return started(j, status == TN_OK ? tn_optimizer_create(model.parameters, TN_ADAM, 1e-3, &model.adam) : status);
}

static tn_tensor step(job *j, tn_tensor logits) {
    tn_minimize(model.adam, tn_cross_entropy(logits, j->inputs[1]));
    return TN_NONE;
}

static tn_status start_mlp(job *j) {
    const char *const names[] = {"fc1.weight", "fc1.bias", "fc2.weight", "fc2.bias"};
    const tn_shape shapes[] = {TN_SHAPE(256, 784), TN_SHAPE(256), TN_SHAPE(10, 256), TN_SHAPE(10)};
    tn_parameters_create(&model.parameters);
    for (int i = 0; i < 4; i++)
        model.mlp[i] = tn_parameters_add(model.parameters, names[i], tn_zeros(j->dev, TN_F32, shapes[i]));
    return start_training(j);
}

static tn_tensor mlp_logits(job *j) {
    const tn_tensor *w = model.mlp;
    return tn_linear(tn_relu(tn_linear(j->inputs[0], w[0], w[1])), w[2], w[3]);
}

static tn_tensor mlp_step(job *j) { return step(j, mlp_logits(j)); }

static tn_status start_cnn(job *j) {
    tn_parameters_create(&model.parameters);
    model.cnn = cnn_create(j->dev, model.parameters, &(tn_rng){0});
    return start_training(j);
}

static tn_tensor cnn_step(job *j) { return step(j, cnn_logits(&model.cnn, j->inputs[0], true)); }

static tn_tensor cnn_result(job *j) {
    note_peak(j);
    return cnn_logits(&model.cnn, j->inputs[0], false);
}

static tn_status start_resnet(job *j) {
    const resnet_sizes fifty = {64, {256, 512, 1024, 2048}, {3, 4, 6, 3}, 1000};
    tn_status status = resnet_load(&model.resnet, j->dev, tn_dtype_of(j->inputs[0]), &fifty, j->text);
    model.parameters = model.resnet.parameters;
    return started(j, status);
}

static tn_tensor resnet_forward(job *j) { return resnet_logits(&model.resnet, j->inputs[0]); }

static tn_tensor resnet_result(job *j) {
    note_peak(j);
    return resnet_forward(j);
}

int main(void) {
    return serve((workload[]){{"mlp_step", start_mlp, mlp_step, mlp_logits, finish},
                              {"cnn_step", start_cnn, cnn_step, cnn_result, finish},
                              {"resnet", start_resnet, resnet_forward, resnet_result, finish},
                              {0}});
}
