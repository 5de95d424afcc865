/* Recurrent layers, with the weights and results of one layer and direction of torch.nn.LSTM and torch.nn.GRU. */
#ifndef TENON_RECURRENT_H
#define TENON_RECURRENT_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_recurrent_options {
    size_t size;
    tn_tensor h_0, c_0; /* the first state, each [batch, hidden]; default TN_NONE, for zeros. A GRU has no c_0 */
    tn_tensor lengths;  /* integers [batch]: past its length a sequence keeps its state, and gives zeros */
    bool reverse;       /* from the last step to the first, as the second half of a bidirectional layer */
    bool batch_first;   /* the input and the result are [batch, steps, ...] */
} tn_recurrent_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_recurrent_defaults(tn_recurrent_options *options, size_t size);

/* Runs over x[steps, batch, in], and gives each step's h as [steps, batch, hidden]. The weights are [4 hidden, in] and
 * [4 hidden, hidden], in the order input, forget, cell, output. Either bias may be TN_NONE. The last state goes to
 * `h_n` and `c_n`, unless they are NULL. */
TN_API tn_tensor tn_lstm(tn_tensor x, tn_tensor weight_ih, tn_tensor weight_hh, tn_tensor bias_ih, tn_tensor bias_hh,
                         tn_tensor *h_n, tn_tensor *c_n);
TN_API tn_tensor tn_lstm_with(tn_tensor x, tn_tensor weight_ih, tn_tensor weight_hh, tn_tensor bias_ih,
                              tn_tensor bias_hh, tn_tensor *h_n, tn_tensor *c_n, const tn_recurrent_options *options);

/* Likewise with 3 hidden rows, in the order reset, update, new. */
TN_API tn_tensor tn_gru(tn_tensor x, tn_tensor weight_ih, tn_tensor weight_hh, tn_tensor bias_ih, tn_tensor bias_hh,
                        tn_tensor *h_n);
TN_API tn_tensor tn_gru_with(tn_tensor x, tn_tensor weight_ih, tn_tensor weight_hh, tn_tensor bias_ih,
                             tn_tensor bias_hh, tn_tensor *h_n, const tn_recurrent_options *options);

#ifdef __cplusplus
}
#endif

#endif
