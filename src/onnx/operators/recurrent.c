/* RNN, GRU and LSTM. Their cells have more options than PyTorch's, and the gates in another order. */
#include "onnx/operator.h"

#include "nn/recurrent.h"

enum { X, W, R, BIAS, LENGTHS, FIRST_H, FIRST_C, PEEPHOLES };
enum { RNN = 1, GRU = 3, LSTM = 4 }; /* their gates */

typedef tn_tensor (*activation)(tn_tensor);

/* One direction. */
typedef struct cell {
    tn_tensor weight, bias; /* of the state */
    tn_tensor peephole[3];
    tn_tensor low, high; /* the bounds of what is activated */
    activation f, g, h;
    bool linear_before_reset;
} cell;

static tn_tensor activated(const cell *l, activation function, tn_tensor t) {
    return function(tn__is_none(l->low) ? t : tn_clip(t, l->low, l->high));
}

static void rnn_cell(const void *user, tn_tensor input, tn_tensor *h, tn_tensor *c) {
    (void)c;
    const cell *l = user;
    *h = activated(l, l->f, tn_add(input, tn_linear(*h, l->weight, l->bias)));
}

static tn_tensor rows(tn_tensor t, int64_t start, int64_t end) {
    return tn__is_none(t) ? t : tn_slice_axis(t, start, end, 0);
}

static void gru_cell(const void *user, tn_tensor input, tn_tensor *h, tn_tensor *c) {
    (void)c;
    enum { UPDATE, RESET, NEW };
    const cell *l = user;
    int64_t hidden = tn_size(*h, 1), gated = 2 * hidden, end = l->linear_before_reset ? TN_END : gated;
    tn_tensor own[GRU], past[GRU];
    tn_split(input, GRU, 1, own);
    tn_split_at(tn_linear(*h, rows(l->weight, 0, end), rows(l->bias, 0, end)), 2, (int64_t[]){hidden, gated}, 1, past);
    tn_tensor reset = activated(l, l->f, tn_add(own[RESET], past[RESET]));
    tn_tensor recalled = l->linear_before_reset ? tn_mul(reset, past[NEW])
                                                : tn_linear(tn_mul(reset, *h), rows(l->weight, gated, TN_END),
                                                            rows(l->bias, gated, TN_END));
    tn_tensor fresh = activated(l, l->g, tn_add(own[NEW], recalled));
    *h = tn_add(fresh, tn_mul(activated(l, l->f, tn_add(own[UPDATE], past[UPDATE])), tn_sub(*h, fresh)));
}

static tn_tensor opened(const cell *l, const tn_tensor *gates, int which, tn_tensor c) {
    tn_tensor peephole = l->peephole[which];
    return activated(l, l->f, tn__is_none(peephole) ? gates[which] : tn_add(gates[which], tn_mul(peephole, c)));
}

static void lstm_cell(const void *user, tn_tensor input, tn_tensor *h, tn_tensor *c) {
    enum { INPUT, OUTPUT, FORGET, CELL };
    const cell *l = user;
    tn_tensor gates[LSTM];
    tn_split(tn_add(input, tn_linear(*h, l->weight, l->bias)), LSTM, 1, gates);
    *c = tn_add(tn_mul(opened(l, gates, FORGET, *c), *c),
                tn_mul(opened(l, gates, INPUT, *c), activated(l, l->g, gates[CELL])));
    *h = tn_mul(opened(l, gates, OUTPUT, *c), l->h(*c));
}

/* Entry `index` of the attribute "activations". */
static activation activation_at(const tn__call *c, size_t index, activation otherwise) {
    static const activation functions[] = {tn_sigmoid, tn_tanh, tn_relu, tn_softsign, tn_softplus};
    static const char names[] = "Sigmoid Tanh Relu Softsign Softplus";
    const tn__attribute_proto *a = tn__op_attribute(c, "activations");
    if (!a || index >= a->n_strings)
        return otherwise;
    int which = tn__word_in((const char *)a->strings[index].data, a->strings[index].len, names);
    if (which < 0)
        tn__fail(TN_ERR_UNSUPPORTED, "its activations must be among: %s", names);
    return which < 0 ? otherwise : functions[which];
}

/* One direction's part of an input, in the type that it computes in; or TN_NONE. */
static tn_tensor part(const tn__call *c, size_t index, int axis, int direction) {
    if (!tn__op_has_input(c, index))
        return TN_NONE;
    return tn__wide(tn_slice(tn_swapaxes(tn__op_input(c, index), 0, axis), TN_INDEX(tn_at(direction))));
}

/* Runs over x[steps, batch, in], and gives each step's h, and the last h and c. */
static void run_direction(const tn__call *c, tn_tensor x, int direction, bool reverse, tn_tensor results[3]) {
    int kind = c->step->op->with.detail, layout = tn__op_integer(c, "layout", 0) != 0;
    size_t first = (size_t)direction * (kind == RNN ? 1 : (size_t)kind - 1);
    cell l = {.weight = part(c, R, 0, direction),
              .linear_before_reset = tn__op_integer(c, "linear_before_reset", 0),
              .f = activation_at(c, first, kind == RNN ? tn_tanh : tn_sigmoid),
              .g = activation_at(c, first + 1, tn_tanh),
              .h = activation_at(c, first + 2, tn_tanh)};
    tn_tensor biases[2] = {0},
              zeros = tn_zeros(c->device, tn_dtype_of(x), TN_SHAPE(tn_size(x, 1), tn_size(l.weight, 1)));
    if (tn__op_has_input(c, BIAS))
        tn_split(part(c, BIAS, 0, direction), 2, 0, biases);
    if (tn__op_has_input(c, PEEPHOLES))
        tn_split(part(c, PEEPHOLES, 0, direction), 3, 0, l.peephole);
    if (tn__op_attribute(c, "clip"))
        l.low = tn_num(-tn__op_real(c, "clip", 0)), l.high = tn_num(tn__op_real(c, "clip", 0));
    l.bias = biases[1];
    tn__recurrence r = {kind == RNN   ? rnn_cell
                        : kind == GRU ? gru_cell
                                      : lstm_cell,
                        &l,
                        tn__add_optional(zeros, part(c, FIRST_H, layout, direction)),
                        kind == LSTM ? tn__add_optional(zeros, part(c, FIRST_C, layout, direction)) : TN_NONE,
                        tn__op_optional(c, LENGTHS),
                        reverse};
    results[0] = tn__recur(&r, tn_linear(x, part(c, W, 0, direction), biases[0]));
    results[1] = r.h, results[2] = r.c;
}

static tn_tensor layer(const tn__call *c) {
    enum { FORWARD, REVERSE, BOTH };
    int way = tn__op_choice(c, "direction", "forward reverse bidirectional"),
        layout = tn__op_integer(c, "layout", 0) != 0;
    tn_tensor x = tn__op_input(c, X), each[2][3];
    if (tn_shape_of(x).rank != 3 || tn__op_shape(c, W).rank != 3 || tn__op_shape(c, R).rank != 3)
        return tn__fail(TN_ERR_SHAPE, "its input and its weights need 3 axes");
    if (tn__op_integer(c, "input_forget", 0))
        return tn__fail(TN_ERR_UNSUPPORTED, "input_forget must be 0");
    int count = way == BOTH ? 2 : 1;
    for (int d = 0; d < count; d++)
        run_direction(c, tn__wide(tn_swapaxes(x, 0, layout)), d, way == REVERSE || d == 1, each[d]);
    for (int i = 0; i < (c->step->op->with.detail == LSTM ? 3 : 2); i++) {
        tn_tensor all = tn_stack((size_t)count, (tn_tensor[]){each[0][i], each[count - 1][i]}, i == 0 ? 1 : 0);
        c->results[i] = tn__as(layout ? tn_moveaxis(all, -2, 0) : all, tn_dtype_of(x));
    }
    return c->results[0];
}

#define COMMON "activations clip direction hidden_size layout output_sequence"

static const tn__operator operators[] = {
    {"RNN", COMMON, layer, 0, {RNN}},
    {"GRU", COMMON " linear_before_reset", layer, 0, {GRU}},
    {"LSTM", COMMON " input_forget", layer, 0, {LSTM}},
};

const tn__operator_topic tn__recurrent_operators = {"recurrent layers", operators, TN__COUNT(operators)};
