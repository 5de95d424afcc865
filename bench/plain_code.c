/* The smaller workloads of suites/plain_code.py, each written as a NumPy user would write it. */
#include "harness/harness.h"

enum { MOST_STEPS = 1024 };

static tn_status forget_peak(job *j) { return tn_trim(j->dev); }

/* The inputs are x[steps, batch, width], and the weights and the bias of PyTorch's LSTM. It gives the gradients of the
 * outputs' sum of squares, end to end. */
static tn_tensor lstm_gradient(job *j) {
    tn_tensor x = j->inputs[0], from_input = j->inputs[1], from_state = j->inputs[2], bias = j->inputs[3];
    tn_tensor h = tn_zeros(j->dev, TN_F32, TN_SHAPE(tn_size(x, 1), tn_size(from_state, 1))), c = h;
    tn_tensor outputs[MOST_STEPS], gates[4], gradients[4];
    int64_t steps = tn_size(x, 0);
    if (steps > MOST_STEPS)
        return tn_fail(TN_ERR_ARGUMENT, "the sequence is too long");
    for (int64_t t = 0; t < steps; t++) {
        tn_tensor input = tn_slice(x, TN_INDEX(tn_at(t)));
        tn_split(tn_add(tn_linear(input, from_input, bias), tn_linear(h, from_state, TN_NONE)), 4, 1, gates);
        c = tn_add(tn_mul(tn_sigmoid(gates[1]), c), tn_mul(tn_sigmoid(gates[0]), tn_tanh(gates[2])));
        outputs[t] = h = tn_mul(tn_sigmoid(gates[3]), tn_tanh(c));
    }
    tn_grad(tn_sum(tn_square(tn_stack((size_t)steps, outputs, 0)), TN_ALL), 4, j->inputs, gradients);
    for (int i = 0; i < 4; i++)
        gradients[i] = tn_ravel(gradients[i]);
    return tn_concat(4, gradients, 0);
}

/* Matrix-vector products. The inputs are the vector, the weights as they are stored, and their scales. */

static tn_tensor cast_weights(job *j) { return tn_matmul(tn_cast(j->inputs[1], TN_F32), j->inputs[0]); }

static tn_tensor scaled_weights(job *j) {
    return tn_matmul(tn_mul(tn_cast(j->inputs[1], TN_F32), j->inputs[2]), j->inputs[0]);
}

/* A block of 16 bytes holds 32 weights: the low halves, and then the high ones. */
static tn_tensor packed_weights(job *j) {
    tn_tensor bytes = j->inputs[1], low = tn_bitwise_and(bytes, tn_int(15));
    tn_tensor codes = tn_concat(TN_TENSORS(low, tn_bitwise_right_shift(bytes, tn_int(4))), -1);
    tn_tensor weights = tn_mul(tn_sub(tn_cast(codes, TN_F32), tn_num(8)), j->inputs[2]);
    return tn_matmul(tn_reshape(weights, TN_SHAPE(tn_size(bytes, 0), -1)), j->inputs[0]);
}

static tn_tensor laplacian(job *j) {
    tn_tensor u = j->inputs[0];
    tn_tensor vertical = tn_add(tn_roll(u, 1, 0), tn_roll(u, -1, 0));
    tn_tensor horizontal = tn_add(tn_roll(u, 1, 1), tn_roll(u, -1, 1));
    return tn_sub(tn_add(vertical, horizontal), tn_mul(tn_num(4), u));
}

int main(void) {
    return serve((workload[]){{.name = "lstm", .start = forget_peak, .run = lstm_gradient, .finish = note_peak},
                              {.name = "cast", .run = cast_weights},
                              {.name = "scaled", .run = scaled_weights},
                              {.name = "packed", .run = packed_weights},
                              {.name = "laplacian", .run = laplacian},
                              {0}});
}
