/* The workloads of suites/gpt.py: a training step of the example's model, and two of its parts. */
#include "../examples/gpt_model.h"
#include "harness/harness.h"

/* A step's numbers. Its text is the file of the weights, and its input is the tokens. */
enum { LAYERS, WIDTH, HEADS, VOCABULARY, CONTEXT, IN_BF16, CHECKED_TOKENS };

static gpt net;
static tn_parameters *parameters;
static tn_optimizer *adamw;

static void finish(job *j) {
    (void)j;
    tn_optimizer_free(adamw);
    tn_parameters_free(parameters);
    adamw = NULL;
}

/* The peak counts from here, with the weights that are in use already. */
static tn_status start(job *j) {
    const double *n = j->numbers;
    gpt_sizes sizes = {(int64_t)n[LAYERS], (int64_t)n[WIDTH], (int64_t)n[HEADS], (int64_t)n[VOCABULARY],
                       (int64_t)n[CONTEXT]};
    tn_scope scope = tn_scope_begin();
    tn_parameters_create(&parameters);
    net = gpt_create(j->dev, n[IN_BF16] != 0 ? TN_BF16 : TN_F32, sizes, parameters, &(tn_rng){0});
    tn_checkpoint_load(parameters, NULL, NULL, j->text);
    tn_optimizer_create(parameters, TN_ADAMW, 1e-4, &adamw);
    tn_sync(j->dev);
    tn_trim(j->dev);
    tn_status status = tn_scope_end(scope);
    if (status != TN_OK)
        finish(j);
    return status;
}

static tn_tensor step(job *j) {
    tn_minimize(adamw, gpt_loss(&net, j->inputs[0]));
    return TN_NONE;
}

static tn_tensor first_logits(job *j) {
    note_peak(j);
    tn_tensor some = tn_slice(j->inputs[0], TN_INDEX(tn_range(0, 1), tn_range(0, (int64_t)j->numbers[CHECKED_TOKENS])));
    return tn_cast(gpt_logits(&net, some), TN_F32);
}

static tn_tensor cross_entropy(job *j) {
    tn_tensor gradient;
    tn_grad(tn_cross_entropy(j->inputs[0], j->inputs[1]), 1, j->inputs, &gradient);
    return gradient;
}

static tn_status start_adamw(job *j) {
    tn_parameters_create(&parameters);
    tn_parameters_add(parameters, "weight", j->inputs[0]);
    tn_status status = tn_optimizer_create(parameters, TN_ADAMW, 1e-4, &adamw);
    if (status != TN_OK)
        finish(j);
    return status;
}

static tn_tensor adamw_step(job *j) {
    tn_optimizer_step(adamw, 1, &j->inputs[1]);
    return TN_NONE;
}

static tn_tensor weight(job *j) {
    (void)j;
    return tn_copy(tn_parameters_at(parameters, 0));
}

int main(void) {
    return serve((workload[]){{"step", start, step, first_logits, finish},
                              {.name = "cross_entropy", .run = cross_entropy},
                              {"adamw", start_adamw, adamw_step, weight, finish},
                              {0}});
}
