#include "nn/layer.h"

#include "autograd/history.h"
#include "base/memory.h"
#include "runtime/preferences.h"
#include <math.h>
#include <tenon/activation.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/layers.h>
#include <tenon/product.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>

static const tn_attention_options defaults = {.size = sizeof defaults, .scale = NAN};

void tn_attention_defaults(tn_attention_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

static int64_t from_end(const tn__tensor_info *info, int place) { return info->shape.size[info->shape.rank - place]; }

static bool check_shapes(const tn__tensor_info *q, const tn__tensor_info *k, const tn__tensor_info *v, bool grouped) {
    int least = grouped ? 3 : 2;
    const char *cause = NULL;
    if (q->shape.rank < least || k->shape.rank < least || v->shape.rank < least)
        cause = "there are too few axes";
    else if (from_end(q, 1) != from_end(k, 1))
        cause = "queries and keys differ in width";
    else if (from_end(k, 2) != from_end(v, 2))
        cause = "keys and values differ in number";
    else if (grouped && (from_end(k, 3) == 0 || from_end(v, 3) == 0 || from_end(q, 3) % from_end(k, 3) != 0 ||
                         from_end(q, 3) % from_end(v, 3) != 0))
        cause = "the heads of keys and values do not divide those of the queries";
    return !cause || tn__refuse(TN_ERR_SHAPE, "%s: query %s, key %s, value %s", cause, tn__tensor_label(q).text,
                                tn__tensor_label(k).text, tn__tensor_label(v).text);
}

static bool check_options(const tn_attention_options *o) {
    if (o->is_causal && !tn__is_none(o->attn_mask))
        return tn__refuse(TN_ERR_ARGUMENT, "is_causal and attn_mask exclude each other");
    return o->window >= 0 || tn__refuse(TN_ERR_ARGUMENT, "the window is %lld", (long long)o->window);
}

/* In ordinary operations, which store the scores. */

static tn_tensor masked(tn_tensor scores, tn_tensor mask) {
    tn__tensor_info all, given;
    if (!tn__inspect_tensor(scores, &all) || !tn__inspect_tensor(mask, &given))
        return TN_NONE;
    if (tn__is_integer(given.type))
        return tn__fail(TN_ERR_TYPE, "attn_mask must be bool or floats, but is %s", tn__tensor_label(&given).text);
    if (!tn__broadcasts_to(&given.shape, &all.shape))
        return tn__fail(TN_ERR_SHAPE, "attn_mask %s does not broadcast to the scores, %s",
                        tn__tensor_label(&given).text, tn__tensor_label(&all).text);
    return given.type == TN_BOOL ? tn_where(mask, scores, tn_num(-INFINITY)) : tn_add(scores, tn__as(mask, all.type));
}

static tn_tensor within_band(tn_tensor scores, const tn_attention_options *o) {
    if (!o->is_causal && !o->window)
        return scores;
    tn_device *device = tn_device_of(scores);
    int64_t queries = tn_size(scores, -2), keys = tn_size(scores, -1);
    tn_tensor own = tn_add(tn__iota(device, TN_SHAPE(queries, 1)), tn_int(o->align_to_end ? keys - queries : 0));
    tn_tensor behind = tn_sub(own, tn__iota(device, TN_SHAPE(keys)));
    if (o->is_causal)
        scores = masked(scores, tn_greater_equal(behind, tn_int(0)));
    return o->window ? masked(scores, tn_less(tn_abs(behind), tn_int(o->window))) : scores;
}

static tn_tensor transposed(tn_tensor t) { return tn_swapaxes(t, -1, -2); }

static tn_tensor shares_of(tn_tensor query, tn_tensor key, const tn_attention_options *o) {
    tn_tensor scores = tn_mul(tn_matmul(query, transposed(key)), tn_num(o->scale));
    return tn_softmax(within_band(tn__is_none(o->attn_mask) ? scores : masked(scores, o->attn_mask), o), -1);
}

static tn_tensor widened(tn_tensor t) { return tn__as(t, tn__widened(tn_dtype_of(t))); }

static tn_tensor for_each_head(tn_tensor t, tn_tensor query) {
    return tn_repeat(t, tn_size(query, -3) / tn__max(tn_size(t, -3), 1), -3);
}

static tn_tensor plain(tn_tensor query, tn_tensor key, tn_tensor value, const tn_attention_options *o) {
    key = widened(key), value = widened(value);
    if (o->enable_gqa)
        key = for_each_head(key, query), value = for_each_head(value, query);
    tn_tensor shares = shares_of(widened(query), key, o);
    return tn__as(tn_matmul(tn_dropout(shares, o->dropout_p, true, o->rng), value), tn_dtype_of(query));
}

/* The fused kernel. Its custom gradient has these inputs, and then the mask and the stream where there are any. */
enum { QUERY, KEY, VALUE, STATISTICS, MASK };

typedef struct call {
    tn_attention_options options; /* whose mask and stream are the caller's, and do not last */
    tn_rng rng;                   /* as it was before the call */
    tn__attention_parameters parameters;
} call;

static tn_tensor dropped(tn_tensor shares, const call *c) {
    tn_rng rng = c->rng;
    return tn_dropout(shares, c->options.dropout_p, true, &rng);
}

static tn_tensor plain_gradient(size_t which, tn_tensor cotangent, const tn_tensor *inputs, const call *c) {
    tn_tensor query = widened(inputs[QUERY]), key = for_each_head(widened(inputs[KEY]), query);
    tn_attention_options options = c->options;
    options.attn_mask = c->parameters.masked ? inputs[MASK] : TN_NONE;
    tn_tensor shares = shares_of(query, key, &options), weights = dropped(shares, c);
    cotangent = widened(cotangent);
    if (which != VALUE) {
        tn_tensor slopes = dropped(tn_matmul(cotangent, transposed(for_each_head(widened(inputs[VALUE]), query))), c);
        weights = tn_mul(shares, tn_sub(slopes, tn_sum(tn_mul(shares, slopes), TN_KEEP_AXES(-1))));
        weights = which == MASK ? weights : tn_mul(weights, tn_num(c->options.scale));
    }
    tn_shape shape = tn_shape_of(inputs[which]);
    if (which == QUERY || which == MASK)
        return which == QUERY ? tn_matmul(weights, key) : tn__sum_to(weights, shape);
    tn_tensor each = tn_matmul(transposed(weights), which == KEY ? query : cotangent);
    return tn_sum(tn_reshape(each, TN_SHAPE(shape.size[0], shape.size[1], -1, shape.size[2], shape.size[3])),
                  TN_AXES(2));
}

/* The plain gradient is only the fused one's history, so it runs only for a second derivative. */
static tn_tensor fused_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                void *user) {
    const call *c = user;
    tn__preferences preferences;
    if (which == STATISTICS || !tn__passes(tn__device_preferences(tn_device_of(output), &preferences)))
        return TN_NONE;
    tn_dtype type = tn_dtype_of(inputs[which]);
    tn_tensor formula = tn__as(plain_gradient(which, cotangent, inputs, c), type);
    if (which == MASK)
        return formula;
    tn_tensor operands[TN__MAX_DIRECT] = {inputs[QUERY], inputs[KEY],        inputs[VALUE],
                                          output,        inputs[STATISTICS], cotangent};
    for (size_t i = MASK; i < n; i++)
        operands[i + 2] = inputs[i];
    tn_dtype stored = preferences.half_units ? type : TN_F32;
    return tn__with_history_of(tn__as(tn__attend_gradient(which, stored, n + 2, operands, &c->parameters), type),
                               formula);
}

/* Leading axes that are missing get size 1, and those before the last three become one. */
static tn_tensor on_four_axes(tn_tensor t) {
    tn_shape own = tn_shape_of(t), shape = TN_SHAPE(1, 1, 1, 1);
    for (int d = 0; d < own.rank; d++)
        shape.size[tn__max(d + 4 - own.rank, 0)] *= own.size[d];
    return tn__reshaped(t, shape);
}

static tn_tensor additive(tn_tensor mask) {
    return on_four_axes(
        tn__as(tn_dtype_of(mask) == TN_BOOL ? tn_where(mask, tn_num(0), tn_num(-INFINITY)) : mask, TN_F32));
}

static tn_tensor fused(tn_tensor query, tn_tensor key, tn_tensor value, const tn_attention_options *o) {
    call *c = tn__allocate(1, sizeof *c);
    if (!c)
        return tn__failed(tn__out_of_memory());
    bool has_mask = !tn__is_none(o->attn_mask);
    *c = (call){.options = *o,
                .parameters = {o->window, o->dropout_p, (float)o->scale, o->is_causal, o->align_to_end, has_mask}};
    tn_tensor operands[MASK + 1] = {on_four_axes(query), on_four_axes(key), on_four_axes(value)}, statistics;
    size_t n = 3;
    if (has_mask)
        operands[n++] = additive(o->attn_mask);
    if (o->dropout_p > 0) {
        c->rng = *o->rng;
        operands[n++] = tn_from(tn_device_of(query), TN_U64, TN_SHAPE(2), &c->rng);
    }
    tn_tensor output = tn__attend(n, operands, &c->parameters, &statistics);
    tn_tensor inputs[] = {operands[QUERY], operands[KEY], operands[VALUE], statistics, operands[3], operands[4]};
    output = tn_custom_gradient(output, n + 1, inputs, fused_gradient, c, tn__free);

    tn_shape shape = tn_shape_of(query);
    if (o->dropout_p > 0 && tn_check(output) == TN_OK)
        o->rng->counter += (uint64_t)tn__shape_span(&shape, 0, shape.rank - 1) * (uint64_t)tn_size(key, -2);
    shape.size[shape.rank - 1] = tn_size(value, -1);
    return tn__reshaped(output, shape);
}

static tn_tensor in_whole_runs(tn_tensor t) {
    tn_shape before = {.rank = tn_shape_of(t).rank}, after = before;
    after.size[after.rank - 1] = -tn_size(t, -1) & (TN__HALF_RUN - 1);
    return after.size[after.rank - 1] ? tn_pad(t, before, after) : t;
}

/* Tensor cores read other widths slowly, and once for each tile of queries. So many queries repay a padded copy. */
static tn_tensor fused_at_any_width(tn_tensor query, tn_tensor key, tn_tensor value, const tn_attention_options *o) {
    enum { MANY_QUERIES = 64 };
    int64_t width = tn_size(value, -1);
    tn__preferences preferences;
    if ((tn_size(query, -1) | width) % TN__HALF_RUN == 0 || tn_dtype_of(query) == TN_F32 ||
        tn_size(query, -2) <= MANY_QUERIES || !tn__passes(tn__device_preferences(tn_device_of(query), &preferences)) ||
        !preferences.half_units)
        return fused(query, key, value, o);
    return tn_slice_axis(fused(in_whole_runs(query), in_whole_runs(key), in_whole_runs(value), o), 0, width, -1);
}

/* Whether a mask fits the scores, and stays in step with them on four axes. */
static bool mask_suits_kernel(tn_tensor mask, tn_shape scores) {
    tn_shape shape = tn_shape_of(mask);
    int64_t batch = tn__shape_span(&shape, 0, shape.rank - 3);
    return tn_device_of(mask) && !tn__is_integer(tn_dtype_of(mask)) && tn__broadcasts_to(&shape, &scores) &&
           (batch == 1 || batch == tn__shape_span(&scores, 0, scores.rank - 3));
}

/* Few scores are better stored, except while decoding, where the number of launches counts. Where there are tensor
 * cores, the portable kernel was measured to pay early too, unless a gradient may follow and compute them twice. */
static bool kernel_pays(tn_device *device, tn_dtype type, int64_t queries, int64_t keys) {
    enum { FEW_QUERIES = 16, KEYS_FOR_FEW_QUERIES = 128, KEYS_FOR_HALF_UNITS = 32, KEYS_FOR_INFERENCE = 128 };
    tn__preferences preferences;
    if (tn__device_preferences(device, &preferences) != TN_OK)
        return false;
    if (queries < FEW_QUERIES)
        return queries == 1 || keys >= KEYS_FOR_FEW_QUERIES;
    if (preferences.half_units && (type != TN_F32 || !tn__may_differentiate()))
        return keys >= (type != TN_F32 ? KEYS_FOR_HALF_UNITS : KEYS_FOR_INFERENCE);
    return keys >= preferences.fused_attention_keys;
}

/* Options that are in error go the plain way too, which names the fault. */
static bool suits_kernel(const tn__tensor_info *q, const tn__tensor_info *k, const tn__tensor_info *v, tn_dtype type,
                         const tn_attention_options *o) {
    enum { WIDEST_HEAD = 256 };
    int rank = q->shape.rank;
    bool drops_soundly = o->dropout_p == 0 || (o->dropout_p > 0 && o->dropout_p <= 1 && o->rng);
    if (tn__widened(type) != TN_F32 || !drops_soundly || !q->count || !k->count || !v->count || k->shape.rank != rank ||
        v->shape.rank != rank || tn__max(from_end(q, 1), from_end(v, 1)) > WIDEST_HEAD ||
        !kernel_pays(q->device, type, from_end(q, 2), from_end(k, 2)))
        return false;
    for (int d = 0; d < rank - 2; d++)
        if (k->shape.size[d] != v->shape.size[d] ||
            (k->shape.size[d] != q->shape.size[d] && !(d == rank - 3 && (o->enable_gqa || k->shape.size[d] == 1))))
            return false;
    tn_shape scores = q->shape;
    scores.size[rank - 1] = from_end(k, 2);
    return tn__is_none(o->attn_mask) || mask_suits_kernel(o->attn_mask, scores);
}

tn_tensor tn_scaled_dot_product_attention(tn_tensor query, tn_tensor key, tn_tensor value) {
    return tn_scaled_dot_product_attention_with(query, key, value, NULL);
}

tn_tensor tn_scaled_dot_product_attention_with(tn_tensor query, tn_tensor key, tn_tensor value,
                                               const tn_attention_options *options) {
    tn__enter_locked("tn_scaled_dot_product_attention");
    tn__tensor_info q, k, v;
    tn_attention_options o = defaults;
    if (!tn__inspect_floats(query, "the query", &q) || !tn__inspect_floats(key, "the key", &k) ||
        !tn__inspect_floats(value, "the value", &v) || !tn__passes(tn__take_options(&o, sizeof o, options)) ||
        !check_shapes(&q, &k, &v, o.enable_gqa) || !check_options(&o))
        return tn__leave(TN_NONE);
    if (isnan(o.scale))
        o.scale = 1 / sqrt(fmax((double)from_end(&q, 1), 1));
    tn_dtype type = tn__promote(tn__promote(q.type, k.type), v.type);
    query = tn__as(query, type), key = tn__as(key, type), value = tn__as(value, type);
    return tn__leave(suits_kernel(&q, &k, &v, type, &o) ? fused_at_any_width(query, key, value, &o)
                                                        : plain(query, key, value, &o));
}
