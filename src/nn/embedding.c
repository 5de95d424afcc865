#include "nn/layer.h"

#include <inttypes.h>
#include <math.h>
#include <tenon/create.h>
#include <tenon/grad.h>
#include <tenon/layers.h>

static const tn_embedding_options defaults = {
    .size = sizeof defaults, .padding_idx = INT64_MIN, .max_norm = INFINITY, .norm_type = 2};

void tn_embedding_defaults(tn_embedding_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

/* How often each row is looked up, as a column. */
static tn_tensor frequencies(tn_tensor column, const tn__tensor_info *table) {
    tn_tensor none = tn_zeros(table->device, TN_I64, TN_SHAPE(table->shape.size[0], 1));
    return tn__scatter(none, column, tn_ones_like(column), 0, true);
}

static tn_tensor renormalised(tn_tensor weight, tn_tensor used, const tn_embedding_options *o) {
    tn_tensor wide = tn__wide(weight), size = tn_abs(wide), limit = tn_num(o->max_norm);
    tn_tensor norm = isinf(o->norm_type)
                         ? tn__reduce(size, TN__MAX, 2)
                         : tn_pow(tn__reduce(tn_pow(size, tn_num(o->norm_type)), TN__SUM, 2), tn_num(1 / o->norm_type));
    tn_tensor shrunk = tn_mul(wide, tn_div(limit, tn_add(norm, tn_num(1e-7))));
    return tn_where(tn_logical_and(used, tn_greater(norm, limit)), tn__as(shrunk, tn_dtype_of(weight)), weight);
}

/* The inputs are the rows, and what to divide each one's gradient by, with 0 for no gradient. */
static tn_tensor shared_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                 void *user) {
    (void)which, (void)output, (void)n, (void)user;
    tn_tensor share = tn_div(tn__wide(cotangent), tn_maximum(inputs[1], tn_int(1)));
    return tn__as(tn_where(inputs[1], share, tn_int(0)), tn_dtype_of(cotangent));
}

static bool check(const tn__tensor_info *table, const tn_embedding_options *o) {
    if (table->shape.rank != 2)
        return tn__refuse(TN_ERR_SHAPE, "the weight must be [rows, width], but is %s", tn__tensor_label(table).text);
    int64_t rows = table->shape.size[0];
    if (o->padding_idx != INT64_MIN && (o->padding_idx < -rows || o->padding_idx >= rows))
        return tn__refuse(TN_ERR_INDEX, "padding_idx %" PRId64 " is none of %" PRId64 " rows", o->padding_idx, rows);
    return (o->max_norm > 0 && o->norm_type > 0) ||
           tn__refuse(TN_ERR_ARGUMENT, "max_norm and norm_type must be positive");
}

tn_tensor tn_embedding(tn_tensor indices, tn_tensor weight) { return tn_embedding_with(indices, weight, NULL); }

tn_tensor tn_embedding_with(tn_tensor indices, tn_tensor weight, const tn_embedding_options *options) {
    tn__enter_locked("tn_embedding");
    tn__tensor_info picks, table;
    tn_embedding_options o = defaults;
    if (!tn__inspect_indices(indices, &picks) || !tn__inspect_floats(weight, "the weight", &table) ||
        !tn__passes(tn__take_options(&o, sizeof o, options)) || !check(&table, &o) ||
        !tn__append_axis(&picks.shape, table.shape.size[1]))
        return tn__leave(TN_NONE);
    int64_t row_count = table.shape.size[0];
    tn_tensor column = tn__checked_index(tn__reshaped(indices, TN_SHAPE(picks.count, 1)), row_count, false);
    if (isfinite(o.max_norm)) {
        /* Not through `column`, whose fault would ruin the weight for good. */
        tn_tensor given = tn__reshaped(tn__as(indices, TN_I64), TN_SHAPE(picks.count, 1));
        given = tn_where(tn_less(given, tn_int(row_count)), given, tn_int(-1));
        tn_assign(weight, renormalised(weight, frequencies(given, &table), &o));
    }

    tn_tensor rows = tn__gather(weight, column, 0), divisor = TN_NONE;
    if (o.scale_grad_by_freq)
        divisor = tn__gather(frequencies(column, &table), column, 0);
    if (o.padding_idx != INT64_MIN) {
        tn_tensor counts = tn_not_equal(column, tn_int(o.padding_idx + (o.padding_idx < 0 ? row_count : 0)));
        divisor = tn__mul_optional(tn_cast(counts, TN_I64), divisor);
    }
    if (!tn__is_none(divisor))
        rows = tn_custom_gradient(rows, 2, (tn_tensor[]){rows, divisor}, shared_gradient, NULL, NULL);
    return tn__leave(tn__reshaped(rows, picks.shape));
}
