/* Making an optimiser: its options and its state. */
#include "nn/optimizer.h"

#include "base/text.h"
#include <math.h>
#include <tenon/create.h>

static const struct {
    const char *name;
    double eps, weight_decay;
} kinds[] = {[TN_SGD] = {"sgd", 0, 0},
             [TN_ADAGRAD] = {"adagrad", 1e-10, 0},
             [TN_RMSPROP] = {"rmsprop", 1e-8, 0},
             [TN_ADAM] = {"adam", 1e-8, 0},
             [TN_ADAMW] = {"adamw", 1e-8, 0.01}};

static const tn_optimizer_options defaults = {.size = sizeof defaults,
                                              .alpha = 0.99,
                                              .beta1 = 0.9,
                                              .beta2 = 0.999,
                                              .eps = NAN,
                                              .weight_decay = NAN,
                                              .max_norm = INFINITY};

const char *tn__optimizer_name(tn_optimizer_kind kind) { return kinds[kind].name; }

void tn_optimizer_defaults(tn_optimizer_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static tn_status take_options(tn_optimizer_options *o, tn_optimizer_kind kind, const tn_optimizer_options *given) {
    if ((size_t)kind >= TN__COUNT(kinds))
        return tn__raise(TN_ERR_ARGUMENT, "there is no optimiser of kind %d", (int)kind);
    *o = defaults;
    TN__TRY(tn__take_options(o, sizeof *o, given));
    if (isnan(o->eps))
        o->eps = kinds[kind].eps;
    if (isnan(o->weight_decay))
        o->weight_decay = kinds[kind].weight_decay;
    const struct {
        const char *name;
        double value, usual, below;
        bool used;
    } members[] = {{"momentum", o->momentum, 0, INFINITY, kind == TN_SGD || kind == TN_RMSPROP},
                   {"alpha", o->alpha, defaults.alpha, 1, kind == TN_RMSPROP},
                   {"beta1", o->beta1, defaults.beta1, 1, tn__is_adam(kind)},
                   {"beta2", o->beta2, defaults.beta2, 1, tn__is_adam(kind)},
                   {"eps", o->eps, kinds[kind].eps, INFINITY, kind != TN_SGD},
                   {"weight_decay", o->weight_decay, 0, INFINITY, true},
                   {"max_norm", o->max_norm, INFINITY, INFINITY, true},
                   {"loss_scale", o->loss_scale, 0, INFINITY, true}};
    for (size_t i = 0; i < TN__COUNT(members); i++) {
        if (members[i].value == members[i].usual)
            continue;
        if (!members[i].used)
            return tn__raise(TN_ERR_ARGUMENT, "%s has no meaning for %s", members[i].name, kinds[kind].name);
        if (!(members[i].value >= 0 && members[i].value < members[i].below))
            return tn__raise(TN_ERR_ARGUMENT, "%s must be in [0, %g), but is %g", members[i].name, members[i].below,
                             members[i].value);
    }
    if (o->nesterov && (kind != TN_SGD || o->momentum == 0))
        return tn__raise(TN_ERR_ARGUMENT, "nesterov needs sgd with momentum");
    return TN_OK;
}

/* Adds "optimizer/<role><name>" to the state. */
static tn_tensor add_state(tn_optimizer *optimizer, const char *role, const char *name, tn_tensor value) {
    tn__text key = {0};
    tn__text_format(&key, TN__STATE_PREFIX "%s%s", role, name);
    tn_tensor handle =
        tn__passes(tn__text_check(&key)) ? tn__parameters_add(&optimizer->state, key.data, value, false) : TN_NONE;
    tn__text_free(&key);
    return handle;
}

static void add_moments(tn_optimizer *optimizer, const tn__parameter *entry) {
    tn__moments *moments = &optimizer->moments[optimizer->count];
    optimizer->weights[optimizer->count++] = entry->tensor;
    tn_tensor wide = tn__wide(entry->tensor);
    if (tn__is_adam(optimizer->kind) || optimizer->options.momentum > 0)
        moments->first = add_state(optimizer, "first/", entry->name, tn_zeros_like(wide));
    if (optimizer->kind != TN_SGD)
        moments->second = add_state(optimizer, "second/", entry->name, tn_zeros_like(wide));
    if (tn__is_half(tn_dtype_of(entry->tensor)))
        moments->master = add_state(optimizer, "master/", entry->name, wide);
}

static tn_status build(tn_optimizer *optimizer, const tn_optimizer_options *options) {
    const tn_parameters *parameters = optimizer->parameters;
    if (!parameters || parameters->trained_count == 0)
        return tn__raise(TN_ERR_ARGUMENT, "there are no parameters to train");
    TN__TRY(take_options(&optimizer->options, optimizer->kind, options));
    optimizer->weights = tn__allocate(parameters->trained_count, sizeof *optimizer->weights);
    optimizer->moments = tn__allocate_zeroed(parameters->trained_count, sizeof *optimizer->moments);
    if (!optimizer->weights || !optimizer->moments)
        return tn__out_of_memory();
    for (size_t i = 0; i < parameters->count; i++)
        if (parameters->entries[i].trained)
            add_moments(optimizer, &parameters->entries[i]);
    if (optimizer->options.loss_scale > 0) {
        tn_device *device = tn_device_of(parameters->entries[0].tensor);
        tn_tensor scale = tn_full(device, TN_F32, TN_SCALAR, optimizer->options.loss_scale);
        optimizer->scaling.scale = add_state(optimizer, "scaling/", "scale", scale);
        optimizer->scaling.taken = add_state(optimizer, "scaling/", "taken", tn_zeros(device, TN_I64, TN_SCALAR));
        optimizer->scaling.streak = add_state(optimizer, "scaling/", "streak", tn_zeros(device, TN_I64, TN_SCALAR));
    }
    return tn__frame_status();
}

tn_status tn_optimizer_create(tn_parameters *parameters, tn_optimizer_kind kind, double rate,
                              tn_optimizer **optimizer) {
    return tn_optimizer_create_with(parameters, kind, rate, optimizer, NULL);
}

tn_status tn_optimizer_create_with(tn_parameters *parameters, tn_optimizer_kind kind, double rate,
                                   tn_optimizer **optimizer, const tn_optimizer_options *options) {
    tn__enter("tn_optimizer_create");
    if (!optimizer)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the place for the optimiser is NULL"));
    tn_optimizer *made = *optimizer = tn__allocate(1, sizeof *made);
    if (!made)
        return tn__leave_status(tn__out_of_memory());
    *made = (tn_optimizer){.parameters = parameters, .kind = kind};
    tn_status status = tn_optimizer_set_rate(made, rate);
    status = tn__leave_status(status == TN_OK ? build(made, options) : status);
    if (status != TN_OK) {
        tn_optimizer_free(made);
        *optimizer = NULL;
    }
    return status;
}

void tn_optimizer_free(tn_optimizer *optimizer) {
    if (!optimizer)
        return;
    tn__parameters_clear(&optimizer->state);
    tn__free(optimizer->weights);
    tn__free(optimizer->moments);
    tn__free(optimizer);
}

tn_status tn_optimizer_set_rate(tn_optimizer *optimizer, double rate) {
    tn__enter(__func__);
    if (!optimizer)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the optimiser is NULL"));
    if (!(rate >= 0 && isfinite(rate)))
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the learning rate must be 0 or more, but is %g", rate));
    optimizer->rate = rate;
    return tn__leave_status(TN_OK);
}

double tn_optimizer_rate(const tn_optimizer *optimizer) { return optimizer ? optimizer->rate : NAN; }

int64_t tn_optimizer_steps(const tn_optimizer *optimizer) { return optimizer ? optimizer->steps : -1; }

tn_tensor tn_optimizer_loss_scale(const tn_optimizer *optimizer) {
    tn__enter(__func__);
    if (!optimizer)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the optimiser is NULL"));
    return tn__leave(tn__is_none(optimizer->scaling.scale) ? tn_num(1) : optimizer->scaling.scale);
}
