/* The workloads of suites/attention.py. The inputs are query, key, value, a cotangent, and perhaps a mask. */
#include "harness/harness.h"

static tn_tensor attend(job *j) {
    tn_attention_options options;
    tn_attention_defaults(&options, sizeof options);
    options.is_causal = j->numbers[0] != 0;
    options.enable_gqa = j->numbers[1] != 0;
    options.window = (int64_t)j->numbers[2];
    options.attn_mask = j->input_count > 4 ? j->inputs[4] : TN_NONE;
    return tn_scaled_dot_product_attention_with(j->inputs[0], j->inputs[1], j->inputs[2], &options);
}

/* The sum of the three gradients, so that each is checked. */
static tn_tensor differentiate(job *j) {
    tn_tensor gradients[3];
    tn_vjp(attend(j), j->inputs[3], 3, j->inputs, gradients);
    return tn_add(tn_add(gradients[0], gradients[1]), gradients[2]);
}

int main(void) {
    return serve((workload[]){{.name = "forward", .run = attend}, {.name = "gradient", .run = differentiate}, {0}});
}
