/* Training: named parameters, their first values, optimisers, shuffled batches and checkpoints.
 *
 * One thread at a time may use each object. A `create` that fails gives NULL, which the other calls refuse and the
 * `free` calls ignore. Objects belong to no scope, and may be freed after their device has closed. */
#ifndef TENON_TRAIN_H
#define TENON_TRAIN_H

#include <tenon/random.h>

#ifdef __cplusplus
extern "C" {
#endif

/* First values for a weight[out, in, ...], as in torch.nn.init. Kaiming's scale by the fan-in. `gain` is 1 before a
 * linear layer and sqrt(2) before a ReLU. */
TN_API tn_tensor tn_xavier_uniform(tn_device *dev, tn_dtype type, tn_shape shape, double gain, tn_rng *rng);
TN_API tn_tensor tn_xavier_normal(tn_device *dev, tn_dtype type, tn_shape shape, double gain, tn_rng *rng);
TN_API tn_tensor tn_kaiming_uniform(tn_device *dev, tn_dtype type, tn_shape shape, double gain, tn_rng *rng);
TN_API tn_tensor tn_kaiming_normal(tn_device *dev, tn_dtype type, tn_shape shape, double gain, tn_rng *rng);

/* A model's tensors by name, all on one device. */
typedef struct tn_parameters tn_parameters;

/* Make an empty set, and free one with all its handles. */
TN_API tn_status tn_parameters_create(tn_parameters **parameters);
TN_API void tn_parameters_free(tn_parameters *parameters);

/* Add a float tensor that optimisers train, or any tensor that they leave alone, such as running statistics or a
 * frozen weight. The name is new, and does not start with "optimizer/". The handle that comes back belongs to the set,
 * and follows every step, load and tn_assign. */
TN_API tn_tensor tn_parameters_add(tn_parameters *parameters, const char *name, tn_tensor value);
TN_API tn_tensor tn_parameters_add_frozen(tn_parameters *parameters, const char *name, tn_tensor value);

/* The set's own handles, by name or in the order that they were added. Past the end a name is NULL. */
TN_API tn_tensor tn_parameters_find(const tn_parameters *parameters, const char *name);
TN_API tn_tensor tn_parameters_at(const tn_parameters *parameters, size_t index);
TN_API const char *tn_parameters_name(const tn_parameters *parameters, size_t index);
TN_API bool tn_parameters_is_trained(const tn_parameters *parameters, size_t index);
TN_API size_t tn_parameters_count(const tn_parameters *parameters);

/* The updates of torch.optim. */
typedef enum tn_optimizer_kind {
    TN_SGD = 0,
    TN_ADAGRAD = 1,
    TN_RMSPROP = 2,
    TN_ADAM = 3,
    TN_ADAMW = 4
} tn_optimizer_kind;

/* Setting a member that the kind does not read is an error. */
typedef struct tn_optimizer_options {
    size_t size;
    double momentum;     /* SGD and RMSProp; default 0 */
    double alpha;        /* RMSProp; default 0.99 */
    double beta1, beta2; /* Adam and AdamW; default 0.9 and 0.999 */
    double eps;          /* all but SGD; default NaN, for the kind's own: 1e-10 for AdaGrad, else 1e-8 */
    double weight_decay; /* default NaN, for the kind's own: 0.01 for AdamW, else 0 */
    double max_norm;     /* all gradients together are first scaled down to this 2-norm; default INFINITY */
    /* Keeps small f16 gradients from vanishing: the loss is multiplied by a scale that starts here, say at 65536. A
     * step whose gradients are not finite is skipped and halves the scale, and 2000 good ones double it. Default 0,
     * for no scaling. */
    double loss_scale;
    bool nesterov; /* SGD with momentum; default false */
} tn_optimizer_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_optimizer_defaults(tn_optimizer_options *options, size_t size);

/* Trains the parameters of a set, which must outlive it and gain no trained parameter meanwhile. For one in f16 or bf16
 * it updates an f32 master copy, and rounds that. */
typedef struct tn_optimizer tn_optimizer;

/* Make an optimiser with the learning rate `rate`, and free one. The set stays as it is. */
TN_API tn_status tn_optimizer_create(tn_parameters *parameters, tn_optimizer_kind kind, double rate,
                                     tn_optimizer **optimizer);
TN_API tn_status tn_optimizer_create_with(tn_parameters *parameters, tn_optimizer_kind kind, double rate,
                                          tn_optimizer **optimizer, const tn_optimizer_options *options);
TN_API void tn_optimizer_free(tn_optimizer *optimizer);

/* One step down the gradient of `loss`, which every trained parameter must have a part in. Like any assignment it
 * runs at the end of the scope. A call that fails changes nothing. */
TN_API tn_status tn_minimize(tn_optimizer *optimizer, tn_tensor loss);

/* The same with the caller's gradients, one for each trained parameter in order. They are those of the loss times
 * tn_optimizer_loss_scale, which is a scalar, and 1 without scaling. */
TN_API tn_status tn_optimizer_step(tn_optimizer *optimizer, size_t n, const tn_tensor *gradients);
TN_API tn_tensor tn_optimizer_loss_scale(const tn_optimizer *optimizer);

/* The learning rate. Changing it compiles nothing. */
TN_API tn_status tn_optimizer_set_rate(tn_optimizer *optimizer, double rate);
TN_API double tn_optimizer_rate(const tn_optimizer *optimizer);

/* The steps so far, skipped ones included; -1 for NULL. */
TN_API int64_t tn_optimizer_steps(const tn_optimizer *optimizer);

/* Shuffled batches of the rows of `n` tensors that are equally long and on one device. Each epoch has its own order,
 * which depends only on the seed. */
typedef struct tn_batches tn_batches;

typedef struct tn_batches_options {
    size_t size;
    bool shuffle;   /* default true */
    bool drop_last; /* leave out an epoch's last batch if it is short; default true */
} tn_batches_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_batches_defaults(tn_batches_options *options, size_t size);

/* Make batches of `batch_size` rows, and free them. They keep the tensors' present values. */
TN_API tn_status tn_batches_create(size_t n, const tn_tensor *tensors, int64_t batch_size, uint64_t seed,
                                   tn_batches **batches);
TN_API tn_status tn_batches_create_with(size_t n, const tn_tensor *tensors, int64_t batch_size, uint64_t seed,
                                        tn_batches **batches, const tn_batches_options *options);
TN_API void tn_batches_free(tn_batches *batches);

/* How many batches make an epoch; 0 for NULL. */
TN_API int64_t tn_batches_per_epoch(const tn_batches *batches);

/* Fills `parts` with each tensor's rows of batch `number`, which counts on from one epoch to the next. So a run
 * resumes by asking for batch tn_optimizer_steps. */
TN_API tn_status tn_batches_get(tn_batches *batches, int64_t number, size_t n, tn_tensor *parts);

/* Writes one safetensors file, whatever its name, whole or not at all: the parameters under their names, the
 * optimiser's state, steps and rate, and the random stream. `optimizer` and `rng` may be NULL. */
TN_API tn_status tn_checkpoint_save(const tn_parameters *parameters, const tn_optimizer *optimizer, const tn_rng *rng,
                                    const char *path);

/* Reads back what is asked for, and passes over the rest. With NULL for `optimizer` and `rng`, any safetensors file
 * will do, such as a PyTorch state_dict. Floats are converted to each parameter's type. On failure nothing changes,
 * and the message lists every name that is missing or does not fit. */
TN_API tn_status tn_checkpoint_load(tn_parameters *parameters, tn_optimizer *optimizer, tn_rng *rng, const char *path);

#ifdef __cplusplus
}
#endif

#endif
