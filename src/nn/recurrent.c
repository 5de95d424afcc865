/* LSTM and GRU. The inputs of all steps go through one matmul, so a step has only that of its state. */
#include "nn/recurrent.h"

#include <tenon/create.h>
#include <tenon/index.h>
#include <tenon/layers.h>
#include <tenon/recurrent.h>

/* One step, in a frame of its own so that a long sequence holds few handles. */
static tn_tensor step(tn__recurrence *r, tn_tensor inputs, int64_t t) {
    tn__enter(__func__);
    enum { H, C, OUTPUT, COUNT };
    tn_tensor next[COUNT] = {r->h, r->c};
    r->cell(r->user, tn_slice(inputs, TN_INDEX(tn_at(t))), &next[H], &next[C]);
    next[OUTPUT] = next[H];
    if (!tn__is_none(r->lengths)) {
        tn_tensor running = tn_greater(tn_expand_dims(r->lengths, TN_AXES(1)), tn_int(t));
        next[OUTPUT] = tn_where(running, next[H], tn_num(0));
        next[H] = tn_where(running, next[H], r->h);
        next[C] = tn__is_none(r->c) ? r->c : tn_where(running, next[C], r->c);
    }
    tn__leave_many(TN_OK, COUNT, next);
    r->h = next[H], r->c = next[C];
    return next[OUTPUT];
}

tn_tensor tn__recur(tn__recurrence *r, tn_tensor inputs) {
    tn__tensor_info info, lengths;
    if (!tn__inspect_tensor(inputs, &info) || tn__frame_status() != TN_OK)
        return TN_NONE;
    int64_t steps = info.shape.size[0], batch = info.shape.size[1];
    if (!tn__is_none(r->lengths) && tn__inspect_tensor(r->lengths, &lengths) &&
        (!tn__is_integer(lengths.type) || lengths.shape.rank != 1 || lengths.count != batch))
        return tn__fail(TN_ERR_SHAPE, "the lengths must be one integer for each sequence, but are %s",
                        tn__tensor_label(&lengths).text);
    if (steps == 0 || batch == 0)
        return tn_zeros(info.device, info.type, TN_SHAPE(steps, batch, tn_size(r->h, 1)));
    tn_tensor *outputs = tn__allocate_zeroed((size_t)steps, sizeof *outputs);
    if (!outputs)
        return tn__failed(tn__out_of_memory());
    for (int64_t i = 0; i < steps && tn__frame_status() == TN_OK; i++) {
        int64_t t = r->reverse ? steps - 1 - i : i;
        outputs[t] = step(r, inputs, t);
    }
    tn_tensor all = tn_stack((size_t)steps, outputs, 0);
    tn__free(outputs);
    return all;
}

typedef struct weights {
    tn_tensor ih, hh, bias_ih, bias_hh;
} weights;

static void lstm_cell(const void *user, tn_tensor input, tn_tensor *h, tn_tensor *c) {
    enum { INPUT, FORGET, CELL, OUTPUT, GATES };
    const weights *w = user;
    tn_tensor gate[GATES];
    tn_split(tn_add(input, tn_linear(*h, w->hh, w->bias_hh)), GATES, 1, gate);
    *c = tn_add(tn_mul(tn_sigmoid(gate[FORGET]), *c), tn_mul(tn_sigmoid(gate[INPUT]), tn_tanh(gate[CELL])));
    *h = tn_mul(tn_sigmoid(gate[OUTPUT]), tn_tanh(*c));
}

static void gru_cell(const void *user, tn_tensor input, tn_tensor *h, tn_tensor *c) {
    (void)c;
    enum { RESET, UPDATE, NEW, GATES };
    const weights *w = user;
    tn_tensor own[GATES], past[GATES];
    tn_split(input, GATES, 1, own);
    tn_split(tn_linear(*h, w->hh, w->bias_hh), GATES, 1, past);
    tn_tensor fresh = tn_tanh(tn_add(own[NEW], tn_mul(tn_sigmoid(tn_add(own[RESET], past[RESET])), past[NEW])));
    *h = tn_add(fresh, tn_mul(tn_sigmoid(tn_add(own[UPDATE], past[UPDATE])), tn_sub(*h, fresh)));
}

static const tn_recurrent_options defaults = {.size = sizeof defaults};

void tn_recurrent_defaults(tn_recurrent_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_tensor first_state(tn_tensor given, const char *role, const tn__tensor_info *like) {
    if (!tn__check_optional(given, role, &like->shape))
        return TN_NONE;
    return tn__is_none(given) ? tn_zeros(like->device, like->type, like->shape) : tn__as(given, like->type);
}

/* Gives the output, and puts the last h and c in `last`. */
static tn_tensor run_layer(bool has_c, tn_tensor x, weights w, const tn_recurrent_options *given, tn_tensor last[2]) {
    tn__tensor_info input, matrix;
    tn_recurrent_options o = defaults;
    if (!tn__inspect_floats(x, "the input", &input) || !tn__inspect_floats(w.hh, "weight_hh", &matrix) ||
        !tn__passes(tn__take_options(&o, sizeof o, given)))
        return TN_NONE;
    if (input.shape.rank != 3 || matrix.shape.rank != 2)
        return tn__fail(TN_ERR_SHAPE, "the input needs 3 axes, and weight_hh 2, but they are %s and %s",
                        tn__tensor_label(&input).text, tn__tensor_label(&matrix).text);
    if (!has_c && !tn__is_none(o.c_0))
        return tn__fail(TN_ERR_ARGUMENT, "c_0 is for an LSTM");
    int64_t hidden = matrix.shape.size[1], rows = (has_c ? 4 : 3) * hidden;
    tn_shape ih = TN_SHAPE(rows, input.shape.size[2]), hh = TN_SHAPE(rows, hidden), bias = TN_SHAPE(rows);
    if (!tn__check_optional(w.ih, "weight_ih", &ih) || !tn__check_optional(w.hh, "weight_hh", &hh) ||
        !tn__check_optional(w.bias_ih, "bias_ih", &bias) || !tn__check_optional(w.bias_hh, "bias_hh", &bias))
        return TN_NONE;

    tn_dtype type = tn__promote(tn__promote(input.type, matrix.type), tn_dtype_of(w.ih));
    tn__tensor_info state = {input.device, tn__widened(type), TN_SHAPE(input.shape.size[!o.batch_first], hidden), 0};
    w.hh = tn__as(w.hh, state.type), w.bias_hh = tn__as(w.bias_hh, state.type);
    tn__recurrence r = {has_c ? lstm_cell : gru_cell,
                        &w,
                        first_state(o.h_0, "h_0", &state),
                        has_c ? first_state(o.c_0, "c_0", &state) : TN_NONE,
                        o.lengths,
                        o.reverse};
    x = tn__as(o.batch_first ? tn_swapaxes(x, 0, 1) : x, state.type);
    tn_tensor y = tn__as(tn__recur(&r, tn_linear(x, w.ih, w.bias_ih)), type);
    last[0] = tn__as(r.h, type), last[1] = tn__as(r.c, type);
    return o.batch_first ? tn_swapaxes(y, 0, 1) : y;
}

static tn_tensor layer(const char *name, bool has_c, tn_tensor x, weights w, tn_tensor *h_n, tn_tensor *c_n,
                       const tn_recurrent_options *options) {
    tn__enter(name);
    tn_tensor results[3] = {0}, y;
    results[0] = run_layer(has_c, x, w, options, results + 1);
    tn__leave_into(TN_OK, 3, results, (tn_tensor *[]){&y, h_n, c_n});
    return y;
}

tn_tensor tn_lstm(tn_tensor x, tn_tensor weight_ih, tn_tensor weight_hh, tn_tensor bias_ih, tn_tensor bias_hh,
                  tn_tensor *h_n, tn_tensor *c_n) {
    return tn_lstm_with(x, weight_ih, weight_hh, bias_ih, bias_hh, h_n, c_n, NULL);
}

tn_tensor tn_lstm_with(tn_tensor x, tn_tensor weight_ih, tn_tensor weight_hh, tn_tensor bias_ih, tn_tensor bias_hh,
                       tn_tensor *h_n, tn_tensor *c_n, const tn_recurrent_options *options) {
    return layer("tn_lstm", true, x, (weights){weight_ih, weight_hh, bias_ih, bias_hh}, h_n, c_n, options);
}

tn_tensor tn_gru(tn_tensor x, tn_tensor weight_ih, tn_tensor weight_hh, tn_tensor bias_ih, tn_tensor bias_hh,
                 tn_tensor *h_n) {
    return tn_gru_with(x, weight_ih, weight_hh, bias_ih, bias_hh, h_n, NULL);
}

tn_tensor tn_gru_with(tn_tensor x, tn_tensor weight_ih, tn_tensor weight_hh, tn_tensor bias_ih, tn_tensor bias_hh,
                      tn_tensor *h_n, const tn_recurrent_options *options) {
    return layer("tn_gru", false, x, (weights){weight_ih, weight_hh, bias_ih, bias_hh}, h_n, NULL, options);
}
