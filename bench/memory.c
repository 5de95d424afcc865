/* The workloads of suites/memory.py, whose speed is that of memory. */
#include "harness/harness.h"

/* The first number is an axis, or -1 for all of them. */
static tn_axes axes_of(const job *j) { return j->numbers[0] < 0 ? TN_ALL : TN_AXES((int32_t)j->numbers[0]); }

static tn_tensor chain(job *j) {
    tn_tensor x = j->inputs[0], y = j->inputs[1], z = j->inputs[2];
    tn_tensor inner = tn_sub(tn_add(tn_mul(tn_num(2), x), tn_mul(y, z)), tn_num(1));
    return tn_mul(tn_relu(inner), tn_sigmoid(x));
}

static tn_tensor negative(job *j) { return tn_negative(j->inputs[0]); }
static tn_tensor sum(job *j) { return tn_sum(j->inputs[0], axes_of(j)); }
static tn_tensor dot(job *j) { return tn_dot(j->inputs[0], j->inputs[1]); }
static tn_tensor argmax(job *j) { return tn_argmax(j->inputs[0], axes_of(j)); }
static tn_tensor softmax(job *j) { return tn_softmax(j->inputs[0], -1); }
static tn_tensor cumsum(job *j) { return tn_cumsum(j->inputs[0], -1); }
static tn_tensor argsort(job *j) { return tn_argsort(j->inputs[0], -1, TN_ASCENDING); }

/* A transpose alone is a view, which would cost nothing. */
static tn_tensor transpose(job *j) { return tn_positive(tn_transpose(j->inputs[0])); }

int main(void) {
    return serve((workload[]){{.name = "chain", .run = chain},
                              {.name = "negative", .run = negative},
                              {.name = "sum", .run = sum},
                              {.name = "dot", .run = dot},
                              {.name = "argmax", .run = argmax},
                              {.name = "softmax", .run = softmax},
                              {.name = "cumsum", .run = cumsum},
                              {.name = "argsort", .run = argsort},
                              {.name = "transpose", .run = transpose},
                              {0}});
}
