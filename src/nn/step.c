/* One step of an optimiser, as assignments. Whatever depends on the step's number or the rate is a weak scalar, and
 * so a kernel's argument: every step has the same plan. */
#include "nn/optimizer.h"

#include "runtime/storage.h"
#include <math.h>
#include <tenon/create.h>
#include <tenon/grad.h>
#include <tenon/reduce.h>

enum { GROWTH_INTERVAL = 2000, CHANGES_PER_WEIGHT = 4, SCALING_CHANGES = 3 };

typedef struct step {
    const tn_optimizer *optimizer;
    tn_tensor rate;       /* for Adam, with the first moment's bias corrected */
    tn_tensor correction; /* of the bias in the root of Adam's second moment, or TN_NONE */
    tn_tensor finite;     /* whether the step counts, or TN_NONE if it always does */
    tn_tensor *targets, *values;
    size_t change_count;
} step;

static tn_tensor scaled(tn_tensor t, double factor) { return tn_mul(t, tn_num(factor)); }

/* A running mean that keeps the share `kept` of its past. */
static tn_tensor blend(tn_tensor mean, double kept, tn_tensor t) {
    return tn_add(scaled(mean, kept), scaled(t, 1 - kept));
}

static void change_always(step *s, tn_tensor target, tn_tensor value) {
    s->targets[s->change_count] = target;
    s->values[s->change_count++] = value;
}

/* Notes a new value for `target`, unless the step is skipped, and passes it on. */
static tn_tensor change(step *s, tn_tensor target, tn_tensor value) {
    change_always(s, target, tn__is_none(s->finite) ? value : tn_where(s->finite, value, target));
    return value;
}

static tn_tensor with_momentum(step *s, tn_tensor velocity, tn_tensor push) {
    const tn_optimizer_options *o = &s->optimizer->options;
    if (tn__is_none(velocity))
        return push;
    velocity = change(s, velocity, tn_add(scaled(velocity, o->momentum), push));
    return o->nesterov ? tn_add(push, scaled(velocity, o->momentum)) : velocity;
}

/* t / (sqrt(squares) + eps), where `squares` is the new second moment. */
static tn_tensor over_root(step *s, tn_tensor t, tn_tensor second, tn_tensor squares) {
    tn_tensor root = tn__mul_optional(tn_sqrt(change(s, second, squares)), s->correction);
    return tn_div(t, tn_add(root, tn_num(s->optimizer->options.eps)));
}

/* What the weight loses for each unit of the rate. */
static tn_tensor direction(step *s, const tn__moments *m, tn_tensor g) {
    const tn_optimizer_options *o = &s->optimizer->options;
    switch (s->optimizer->kind) {
    case TN_SGD:
        return with_momentum(s, m->first, g);
    case TN_ADAGRAD:
        return over_root(s, g, m->second, tn_add(m->second, tn_square(g)));
    case TN_RMSPROP:
        return with_momentum(s, m->first, over_root(s, g, m->second, blend(m->second, o->alpha, tn_square(g))));
    default:
        return over_root(s, change(s, m->first, blend(m->first, o->beta1, g)), m->second,
                         blend(m->second, o->beta2, tn_square(g)));
    }
}

static void update(step *s, tn_tensor weight, const tn__moments *m, tn_tensor g) {
    const tn_optimizer *optimizer = s->optimizer;
    tn_dtype type = tn_dtype_of(weight);
    tn_tensor w = weight;
    if (!tn__is_none(m->master)) /* a weight that no longer rounds from its master was assigned to, or loaded */
        w = tn_where(tn_equal(tn_cast(m->master, type), weight), m->master, tn_cast(weight, TN_F32));
    double decay = optimizer->options.weight_decay;
    if (decay > 0 && optimizer->kind == TN_ADAMW)
        w = scaled(w, 1 - optimizer->rate * decay);
    else if (decay > 0)
        g = tn_add(g, scaled(w, decay));
    w = tn_sub(w, tn_mul(direction(s, m, g), s->rate));
    if (!tn__is_none(m->master))
        change(s, m->master, tn__as(w, TN_F32));
    change(s, weight, tn__as(w, type));
}

static tn_tensor total_norm(size_t n, const tn_tensor *gradients) {
    tn_tensor squares = TN_NONE;
    for (size_t i = 0; i < n; i++)
        squares = tn__add_optional(tn_sum(tn_square(gradients[i]), TN_ALL), squares);
    return tn_sqrt(squares);
}

static void scale_all(size_t n, tn_tensor *gradients, tn_tensor factor) {
    for (size_t i = 0; i < n; i++)
        gradients[i] = tn_mul(gradients[i], tn__as(factor, tn_dtype_of(gradients[i])));
}

/* Adapts the loss scale to whether the gradients are finite. Returns the number of this step among those taken. */
static tn_tensor adapt_scale(step *s) {
    tn_tensor scale = s->optimizer->scaling.scale, taken = s->optimizer->scaling.taken;
    tn_tensor streak = tn_where(s->finite, tn_add(s->optimizer->scaling.streak, tn_int(1)), tn_int(0));
    tn_tensor due = tn_equal(streak, tn_int(GROWTH_INTERVAL)), doubled = scaled(scale, 2);
    tn_tensor grown = tn_where(tn_logical_and(due, tn_isfinite(doubled)), doubled, scale);
    change_always(s, scale, tn_where(s->finite, grown, scaled(scale, 0.5)));
    change_always(s, s->optimizer->scaling.streak, tn_where(due, tn_int(0), streak));
    return change(s, taken, tn_add(taken, tn_int(1)));
}

/* 1 - beta^number, without the cancellation. */
static tn_tensor bias(double beta, tn_tensor number) { return tn_negative(tn_expm1(scaled(number, log(beta)))); }

static void plan_step(step *s, tn_tensor *gradients) {
    const tn_optimizer *optimizer = s->optimizer;
    const tn_optimizer_options *o = &optimizer->options;
    size_t n = optimizer->count;
    bool scaling = o->loss_scale > 0, clipping = isfinite(o->max_norm);
    tn_tensor number = tn_num((double)optimizer->steps + 1);
    if (scaling)
        scale_all(n, gradients, tn_reciprocal(optimizer->scaling.scale));
    tn_tensor norm = scaling || clipping ? total_norm(n, gradients) : TN_NONE;
    if (scaling) {
        s->finite = tn_isfinite(norm);
        number = tn_cast(adapt_scale(s), tn_dtype_of(norm));
    }
    if (clipping)
        scale_all(n, gradients, tn_minimum(tn_div(tn_num(o->max_norm), tn_add(norm, tn_num(1e-6))), tn_num(1)));

    s->rate = tn_num(optimizer->rate);
    if (tn__is_adam(optimizer->kind)) {
        s->rate = tn_div(s->rate, bias(o->beta1, number));
        s->correction = tn_rsqrt(bias(o->beta2, number));
    }
    for (size_t i = 0; i < n; i++)
        update(s, optimizer->weights[i], &optimizer->moments[i], gradients[i]);
}

/* Takes a step with `gradients`, which it overwrites. */
static tn_status take_step(tn_optimizer *optimizer, tn_tensor *gradients) {
    for (size_t i = 0; i < optimizer->count; i++)
        gradients[i] = tn__as(gradients[i], tn__widened(tn_dtype_of(optimizer->weights[i])));
    size_t room = CHANGES_PER_WEIGHT * optimizer->count + SCALING_CHANGES;
    step s = {.optimizer = optimizer, .targets = tn__allocate(2 * room, sizeof(tn_tensor))};
    if (!s.targets)
        return tn__out_of_memory();
    s.values = s.targets + room;
    tn__lock(); /* once, and not for each of these many operations */
    plan_step(&s, gradients);
    tn__unlock();
    tn_status status = tn__frame_status();
    if (status == TN_OK)
        status = tn_assign_many(s.change_count, s.targets, s.values);
    optimizer->steps += status == TN_OK;
    tn__free(s.targets);
    return status;
}

/* Checks the optimiser, and allocates room for its gradients. */
static tn_status begin_step(const tn_optimizer *optimizer, tn_tensor **gradients) {
    if (!optimizer)
        return tn__raise(TN_ERR_ARGUMENT, "the optimiser is NULL");
    if (optimizer->parameters->trained_count != optimizer->count)
        return tn__raise(TN_ERR_ARGUMENT, "parameters were added to the set after the optimiser was made");
    *gradients = tn__allocate_zeroed(optimizer->count, sizeof **gradients);
    return *gradients ? TN_OK : tn__out_of_memory();
}

tn_status tn_minimize(tn_optimizer *optimizer, tn_tensor loss) {
    tn__enter(__func__);
    tn_tensor *gradients = NULL;
    tn_status status = begin_step(optimizer, &gradients);
    if (status == TN_OK)
        status =
            tn_grad(tn__mul_optional(loss, optimizer->scaling.scale), optimizer->count, optimizer->weights, gradients);
    if (status == TN_OK)
        status = take_step(optimizer, gradients);
    tn__free(gradients);
    return tn__leave_status(status);
}

static tn_status copy_gradients(const tn_optimizer *optimizer, size_t n, const tn_tensor *given, tn_tensor *gradients) {
    if (!given || n != optimizer->count)
        return tn__raise(TN_ERR_ARGUMENT, "%zu parameters are trained, but there are %zu gradients", optimizer->count,
                         given ? n : 0);
    for (size_t i = 0; i < n; i++) {
        tn__tensor_info weight, gradient;
        if (!tn__inspect_tensor(optimizer->weights[i], &weight) ||
            !tn__inspect_floats(given[i], "a gradient", &gradient))
            return tn__frame_status();
        if (!tn__shape_equal(&weight.shape, &gradient.shape))
            return tn__raise(TN_ERR_SHAPE, "gradient %zu is %s, but its parameter is %s", i,
                             tn__tensor_label(&gradient).text, tn__tensor_label(&weight).text);
        gradients[i] = given[i];
    }
    return TN_OK;
}

tn_status tn_optimizer_step(tn_optimizer *optimizer, size_t n, const tn_tensor *gradients) {
    tn__enter(__func__);
    tn_tensor *copies = NULL;
    tn_status status = begin_step(optimizer, &copies);
    if (status == TN_OK)
        status = copy_gradients(optimizer, n, gradients, copies);
    if (status == TN_OK)
        status = take_step(optimizer, copies);
    tn__free(copies);
    return tn__leave_status(status);
}
