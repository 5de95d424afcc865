/* What a value holds, and its way between the model's `host` and its device. */
#include "onnx/model.h"

#include <tenon/shape.h>

enum { MOST_NUMBERS = 1 << 20 }; /* that an operator reads on the host */

void tn__onnx_clear(tn__onnx_value *value) {
    if (value->is_parameter || tn__is_none(value->tensor))
        return;
    tn_free(value->tensor);
    tn_free(value->placed);
    tn__free(value->integers);
    tn__free(value->reals);
    value->tensor = value->placed = TN_NONE;
    value->integers = NULL, value->reals = NULL;
    value->stamp = 0;
    value->on_host = value->is_channels_last = false;
}

void tn__onnx_set(tn_onnx *model, tn__onnx_value *value, tn_tensor t, bool known) {
    t = tn_keep(t);
    tn__onnx_clear(value);
    value->tensor = t;
    value->on_host = known && tn_device_of(t) == model->host;
    value->stamp = known ? ++model->clock : 0;
}

void tn__onnx_copy(tn_onnx *model, tn__onnx_value *value, const tn__onnx_value *from) {
    tn__onnx_set(model, value, from->tensor, from->stamp != 0);
}

static bool narrows(const tn_onnx *model, tn_tensor t) {
    return model->float_type != TN_F32 && tn_dtype_of(t) == TN_F32;
}

tn_tensor tn__onnx_narrowed(const tn_onnx *model, tn_tensor t) {
    return narrows(model, t) ? tn_cast(t, model->float_type) : t;
}

tn_tensor tn__onnx_narrowed_constant(const tn_onnx *model, tn_tensor t) {
    if (!narrows(model, t))
        return t;
    double largest = model->float_type == TN_F16 ? 0x1.ffcp15 : 0x1.fep127;
    return tn_cast(tn_where(tn_isinf(t), t, tn_clip(t, tn_num(-largest), tn_num(largest))), model->float_type);
}

tn_tensor tn__onnx_filled(tn_device *device, tn_tensor element, tn_shape shape) {
    uint64_t bytes;
    tn_dtype type = tn_dtype_of(element);
    if (!tn__check_new(type, &shape) || !tn__passes(tn_read(element, &bytes, tn_dtype_size(type))))
        return TN_NONE;
    return tn__constant(device, type, shape, tn__scalar_load(&bytes, type));
}

tn_tensor tn__onnx_stored(tn_tensor t) {
    t = tn_detach(t);
    tn__passes(tn_eval(1, &t));
    return t;
}

/* Makes `t` the form that the device uses. A value that is on the device needs no other. */
static tn_tensor place(tn__onnx_value *value, tn_tensor t) {
    if (tn__frame_status() != TN_OK)
        return t;
    tn_tensor placed = tn_keep(t), own = value->on_host ? value->tensor : tn_keep(t);
    if (tn__frame_status() != TN_OK) {
        tn_free(placed);
        return t;
    }
    if (!value->on_host)
        tn_free(value->tensor);
    tn_free(value->placed);
    value->tensor = own;
    return value->placed = placed;
}

tn_tensor tn__onnx_placed(tn_onnx *model, tn__onnx_value *value) {
    if (!value->stamp)
        return value->tensor;
    if (!tn__is_none(value->placed))
        return value->placed;
    if (!value->on_host)
        return place(value, tn__onnx_stored(value->tensor));
    tn_tensor t = tn__onnx_narrowed_constant(model, value->tensor);
    return place(value, tn_count(t) == 1 ? tn__onnx_filled(model->device, t, tn_shape_of(t)) : tn_to(t, model->device));
}

tn_tensor tn__onnx_placed_filters(tn_onnx *model, tn__onnx_value *value) {
    tn_tensor t = tn__onnx_placed(model, value);
    if (!value->stamp || value->is_channels_last)
        return t;
    value->is_channels_last = true;
    return place(value, tn_moveaxis(tn__onnx_stored(tn_copy(tn_moveaxis(t, 1, -1))), -1, 1));
}

void tn__onnx_settle(tn_onnx *model) {
    model->has_read_input = true;
    tn_tensor *live = NULL;
    size_t count = 0, capacity = 0;
    tn_status status = TN_OK;
    for (const tn__onnx_value *value = model->values; value && status == TN_OK; value = value->next)
        if (!value->stamp && !value->is_parameter && !tn__is_none(value->tensor) &&
            (status = tn__reserve(&live, &capacity, count + 1, sizeof *live)) == TN_OK)
            live[count++] = value->tensor;
    tn__passes(status == TN_OK ? tn_eval(count, live) : status);
    tn__free(live);
}

/* The elements as i64 or f64, in new memory. */
static void *elements(tn_onnx *model, const tn__onnx_value *value, tn_dtype type) {
    int64_t count = tn_count(value->tensor);
    if (count > MOST_NUMBERS || (type == TN_I64 && tn__is_float(tn_dtype_of(value->tensor)))) {
        tn_shape shape = tn_shape_of(value->tensor);
        tn__fail(TN_ERR_TYPE, "\"%s\" must be a few %s, but is %s", value->name,
                 type == TN_I64 ? "integers" : "numbers", tn__label_of(tn_dtype_of(value->tensor), &shape).text);
        return NULL;
    }
    if (!value->stamp)
        tn__onnx_settle(model);
    size_t bytes = (size_t)tn__max(count, 0) * tn_dtype_size(type);
    void *numbers = tn__allocate(bytes, 1);
    if (tn__passes(numbers ? tn_read(tn__as(tn_to(value->tensor, model->host), type), numbers, bytes)
                           : tn__out_of_memory()))
        return numbers;
    tn__free(numbers);
    return NULL;
}

const int64_t *tn__onnx_integers(tn_onnx *model, tn__onnx_value *value) {
    if (!value->integers)
        value->integers = elements(model, value, TN_I64);
    return value->integers;
}

const double *tn__onnx_reals(tn_onnx *model, tn__onnx_value *value) {
    if (!value->reals || value->is_parameter) {
        tn__free(value->reals);
        value->reals = elements(model, value, TN_F64);
    }
    return value->reals;
}
