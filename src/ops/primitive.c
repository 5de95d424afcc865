#include "ops/primitive.h"

#include "ops/complex.h"
#include "runtime/device.h"
#include <string.h>
#include <tenon/elementwise.h>

/* A primitive in the making. Members that are left out are zero. */
typedef struct recipe {
    tn__primitive primitive;
    tn_dtype type;
    const tn_shape *shape;
    int detail;
    const void *with;
    size_t with_bytes;
    int output;
} recipe;

static tn_tensor make(tn_device *device, const recipe *r, size_t n, const tn_tensor *inputs);

/* Whether a primitive only moves and adds elements, so that it can treat the parts of complex ones separately. */
static bool is_linear(const recipe *r) {
    switch (r->primitive) {
    case TN__NODE_CONSTANT:
    case TN__NODE_UNINITIALISED:
    case TN__NODE_VIEW:
    case TN__NODE_UPDATE:
    case TN__NODE_OVERLAY:
    case TN__NODE_GATHER:
        return true;
    case TN__NODE_SCATTER: {
        tn__scattering scattering = ((const tn__parameters *)r->with)->scatter.scattering;
        return scattering == TN__PUT_LAST || scattering == TN__ADD_ALL;
    }
    case TN__NODE_REDUCE:
        return r->detail == TN__SUM;
    case TN__NODE_SCAN:
        return ((const tn__parameters *)r->with)->scan == TN__SUM;
    default:
        return false;
    }
}

static tn_tensor make_by_parts(tn_device *device, recipe r, size_t n, const tn_tensor *inputs) {
    tn_tensor reals[TN__MAX_DIRECT] = {0}, imaginaries[TN__MAX_DIRECT] = {0};
    for (size_t i = 0; i < n; i++) {
        tn__complex parts = tn__unpair(inputs[i]);
        reals[i] = parts.real;
        imaginaries[i] = tn__is_none(parts.imaginary) ? inputs[i] : parts.imaginary; /* indices serve both */
    }
    r.type = tn__part_type(r.type);
    tn_tensor real = make(device, &r, n, reals);
    if (r.primitive == TN__NODE_CONSTANT)
        r.with = NULL;
    return tn__pair(real, make(device, &r, n, imaginaries));
}

static tn_tensor make(tn_device *device, const recipe *r, size_t n, const tn_tensor *inputs) {
    tn__node *nodes[TN__MAX_DIRECT];
    tn__backend *backend;
    tn_tensor result = TN_NONE;
    tn__lock();
    tn_status status = tn__is_type(r->type) ? tn__shape_check(r->shape)
                                            : tn__raise(TN_ERR_TYPE, "%d is no element type", (int)r->type);
    if (status == TN_OK && n == 0)
        status = tn__device_backend(device, &backend);
    for (size_t i = 0; status == TN_OK && i < n; i++) {
        nodes[i] = tn__tensor_node_of(inputs[i]);
        if (!nodes[i])
            status = tn__frame_status();
        else if (i == 0)
            device = nodes[0]->device;
        else if (nodes[i]->device != device)
            status = tn__raise(TN_ERR_DEVICE, "the operands are on different devices; tn_to copies one");
    }
    tn_dtype met = r->type;
    for (size_t i = 0; status == TN_OK && i < n; i++)
        met = nodes[i] && tn__is_pair(nodes[i]) ? nodes[i]->type : met;
    if (status == TN_OK && tn__is_complex(met)) {
        result = is_linear(r) && met == r->type ? make_by_parts(device, *r, n, inputs) : tn__refuse_complex(met);
    } else if (status == TN_OK) {
        tn__node *node = tn__node_new(r->primitive, device, r->type, r->shape, n, nodes);
        if (node) {
            node->detail = (uint8_t)r->detail;
            node->output = (uint8_t)r->output;
            if (r->with)
                memcpy(&node->with, r->with, r->with_bytes);
        }
        result = tn__publish_new(node);
    }
    tn__unlock();
    return status == TN_OK ? result : tn__failed(status);
}

static tn_tensor passed_on(void) { return tn__failed(tn__frame_status()); }

tn_tensor tn__constant(tn_device *device, tn_dtype type, tn_shape shape, tn__scalar value) {
    return make(device, &(recipe){TN__NODE_CONSTANT, type, &shape, 0, &value, sizeof value, 0}, 0, NULL);
}

tn_tensor tn__iota(tn_device *device, tn_shape shape) {
    return make(device, &(recipe){TN__NODE_IOTA, TN_I64, .shape = &shape}, 0, NULL);
}

tn_tensor tn__uninitialised(tn_device *device, tn_dtype type, tn_shape shape) {
    return make(device, &(recipe){TN__NODE_UNINITIALISED, type, .shape = &shape}, 0, NULL);
}

/* Strides that cannot matter are zeroed, so that equal layouts have equal keys. */
static tn_tensor with_layout(recipe r, const tn__layout *layout, size_t n, const tn_tensor *inputs) {
    int64_t words[1 + TN_MAX_RANK] = {layout->offset};
    for (int d = 0; d < layout->shape.rank && d < TN_MAX_RANK; d++)
        words[1 + d] = layout->shape.size[d] == 1 ? 0 : layout->stride[d];
    r.with = words;
    r.with_bytes = sizeof words;
    return make(NULL, &r, n, inputs);
}

tn_tensor tn__view(tn_tensor t, const tn__layout *layout) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return passed_on();
    if (tn__shape_equal(&layout->shape, &info.shape) && tn__layout_is_dense(layout))
        return t;
    return with_layout((recipe){TN__NODE_VIEW, info.type, .shape = &layout->shape}, layout, 1, &t);
}

tn_tensor tn__reshaped(tn_tensor t, tn_shape shape) {
    tn_status status = tn__shape_check(&shape);
    if (status != TN_OK)
        return tn__failed(status);
    tn__layout layout = tn__layout_dense(&shape);
    return tn__view(t, &layout);
}

tn_tensor tn__broadcast(tn_tensor t, tn_shape shape) {
    tn__tensor_info info;
    tn_shape common;
    tn_status status = tn__inspect_tensor(t, &info) ? tn__shape_check(&shape) : tn__frame_status();
    if (status != TN_OK)
        return tn__failed(status);
    if (!tn__shape_broadcast(&info.shape, &shape, &common) || !tn__shape_equal(&common, &shape))
        return tn__fail(TN_ERR_SHAPE, "%s does not broadcast to %s", tn__tensor_label(&info).text,
                        tn__shape_label(&shape).text);
    tn__layout own = tn__layout_dense(&info.shape), layout = {.shape = shape};
    for (int d = 0; d < info.shape.rank; d++)
        layout.stride[shape.rank - info.shape.rank + d] = info.shape.size[d] == 1 ? 0 : own.stride[d];
    return tn__view(t, &layout);
}

static tn_tensor place(tn__primitive primitive, tn__placement placement, tn_tensor base, const tn__layout *region,
                       tn_tensor value) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(base, &info))
        return passed_on();
    return with_layout((recipe){primitive, info.type, &info.shape, .detail = (int)placement}, region, 2,
                       (tn_tensor[]){base, value});
}

tn_tensor tn__update(tn_tensor base, const tn__layout *region, tn_tensor value) {
    return place(TN__NODE_UPDATE, TN__REPLACE, base, region, value);
}

tn_tensor tn__overlay(tn_tensor base, const tn__layout *box, tn_tensor value) {
    return place(TN__NODE_OVERLAY, TN__REPLACE, base, box, value);
}

tn_tensor tn__join(size_t n, const tn_tensor *parts, tn_shape shape, int axis) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(parts[0], &info))
        return passed_on();
    tn_tensor whole = tn__uninitialised(info.device, info.type, shape);
    tn__layout box = tn__layout_dense(&shape);
    for (size_t i = 0; i < n && tn__inspect_tensor(parts[i], &info); i++) {
        box.shape = info.shape;
        whole = place(n <= TN__MOST_OVERLAYS ? TN__NODE_OVERLAY : TN__NODE_UPDATE, TN__APPEND, whole, &box, parts[i]);
        box.offset += info.shape.size[axis] * box.stride[axis];
    }
    return whole;
}

tn_tensor tn__reduce(tn_tensor t, tn__reduction reduction, unsigned mask) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return passed_on();
    int64_t axes = 0;
    for (int d = 0; d < info.shape.rank; d++) {
        if (mask >> d & 1 && info.shape.size[d] != 1) {
            axes |= 1 << d;
            info.shape.size[d] = 1;
        }
    }
    if (tn__is_complex(info.type) && reduction != TN__SUM) {
        for (int d = 0; reduction == TN__PRODUCT && d < info.shape.rank; d++)
            t = axes >> d & 1 ? tn__complex_total_product(t, d) : t;
        return reduction == TN__PRODUCT ? t : tn__refuse_complex(info.type);
    }
    bool gives_position = reduction == TN__ARGMAX || reduction == TN__ARGMIN;
    if (!axes) /* the zeros go through `t`, so that they have it in their history */
        return gives_position ? tn_mul(tn_cast(tn_isnan(t), TN_I64), tn_int(0)) : t;
    tn_dtype type = gives_position ? TN_I64 : info.type;
    return make(NULL, &(recipe){TN__NODE_REDUCE, type, &info.shape, (int)reduction, &axes, sizeof axes, 0}, 1, &t);
}

tn_tensor tn__sum_to(tn_tensor t, tn_shape shape) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return passed_on();
    if (info.count == tn__shape_count(&shape))
        return tn__reshaped(t, shape);
    unsigned mask = 0;
    for (int d = 0, extra = info.shape.rank - shape.rank; d < info.shape.rank; d++)
        mask |= (unsigned)(d < extra || shape.size[d - extra] == 1) << d;
    tn_dtype wide = tn__types[info.type].accumulator;
    tn_tensor sum = tn__reduce(tn__materialise(t, info.device, wide), TN__SUM, mask);
    return tn__reshaped(tn__materialise(sum, info.device, info.type), shape);
}

tn_tensor tn__checked_index(tn_tensor index, int64_t size, bool wrap) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(index, &info))
        return passed_on();
    if (!tn__is_integer(info.type))
        return tn__fail(TN_ERR_TYPE, "indices must be integers, not %s", tn__tensor_label(&info).text);
    tn_tensor limit = tn__constant(info.device, TN_I64, TN_SCALAR, (tn__scalar){.i64 = size});
    index = tn__materialise(index, info.device, TN_I64);
    return make(NULL, &(recipe){TN__NODE_CHECK, TN_I64, &info.shape, .detail = wrap && tn__is_signed(info.type)}, 2,
                (tn_tensor[]){index, limit});
}

tn_tensor tn__stored_gather(tn_tensor t, tn_tensor index, int axis) {
    tn__tensor_info source, picks;
    if (!tn__inspect_tensor(t, &source) || !tn__inspect_tensor(index, &picks))
        return passed_on();
    tn_shape shape = source.shape;
    shape.size[axis] = 1;
    if (picks.shape.rank != shape.rank || !tn__shape_broadcast(&shape, &picks.shape, &shape))
        return tn__fail(TN_ERR_SHAPE, "indices %s do not fit %s along axis %d", tn__tensor_label(&picks).text,
                        tn__tensor_label(&source).text, axis);
    return make(NULL, &(recipe){TN__NODE_GATHER, source.type, &shape, .detail = axis}, 2, (tn_tensor[]){t, index});
}

/* A primitive that is a kernel family; `axis` is 0 for those that have none. */
static tn_tensor family(tn__primitive primitive, tn_dtype type, const tn_shape *shape, int axis,
                        const tn__parameters *parameters, size_t n, const tn_tensor *inputs) {
    return make(NULL, &(recipe){primitive, type, shape, axis, parameters, sizeof *parameters, 0}, n, inputs);
}

tn_tensor tn__plain_scatter(tn_tensor base, tn_tensor index, tn_tensor values, int axis, tn__scatter_parameters how) {
    tn__tensor_info target, picks, given;
    if (!tn__inspect_tensor(base, &target) || !tn__inspect_tensor(index, &picks) || !tn__inspect_tensor(values, &given))
        return passed_on();
    /* The kernel lets an index stand for all outer positions, or all inner ones, but not for some. */
    bool varies[3] = {false, true, false};
    for (int d = 0; d < picks.shape.rank; d++)
        varies[(d >= axis) + (d > axis)] |= picks.shape.size[d] != 1;
    for (int d = 0; d < picks.shape.rank; d++)
        picks.shape.size[d] = varies[(d >= axis) + (d > axis)] ? given.shape.size[d] : 1;
    tn__parameters parameters = {0};
    parameters.scatter = how;
    return family(TN__NODE_SCATTER, target.type, &target.shape, axis, &parameters, 3,
                  (tn_tensor[]){base, tn__broadcast(index, picks.shape), values});
}

tn_tensor tn__scan(tn_tensor t, tn__reduction reduction, int axis) {
    tn__tensor_info info;
    tn__parameters parameters = {0};
    parameters.scan = reduction;
    if (reduction == TN__PRODUCT && tn__holds_complex(t))
        return tn__complex_running_product(t, axis);
    return tn__inspect_tensor(t, &info) ? family(TN__NODE_SCAN, info.type, &info.shape, axis, &parameters, 1, &t)
                                        : passed_on();
}

static tn_tensor sort(tn_tensor t, int axis, tn__sorting sorting, bool gives_values) {
    tn__tensor_info info;
    if (!tn__inspect_tensor(t, &info))
        return passed_on();
    if (sorting.count == 0 || sorting.count == info.shape.size[axis])
        sorting.count = 0;
    else
        info.shape.size[axis] = sorting.count;
    tn_dtype type = gives_values ? info.type : TN_I64;
    return make(NULL, &(recipe){TN__NODE_SORT, type, &info.shape, axis, &sorting, sizeof sorting, gives_values}, 1, &t);
}

tn_tensor tn__argsort(tn_tensor t, int axis, tn__sorting sorting) { return sort(t, axis, sorting, false); }

tn_tensor tn__sorted(tn_tensor t, int axis, tn__sorting sorting) { return sort(t, axis, sorting, true); }

tn_tensor tn__search(tn_tensor sorted, tn_tensor values, tn__searching searching) {
    tn_shape shape = tn_shape_of(values);
    tn__parameters parameters = {0};
    parameters.searching = searching;
    return family(TN__NODE_SEARCH, TN_I64, &shape, 0, &parameters, 2, (tn_tensor[]){sorted, values});
}

tn_tensor tn__nonzero(tn_tensor chosen, int64_t count) {
    return family(TN__NODE_NONZERO, TN_I64, &(tn_shape){1, {count}}, 0, &(tn__parameters){0}, 1, &chosen);
}

tn_tensor tn__fourier(const tn_tensor *inputs, int axis, const tn__fourier_parameters *transform, tn_shape shape) {
    tn__parameters parameters = {0};
    parameters.fourier = *transform;
    recipe r = {TN__NODE_FOURIER, tn_dtype_of(inputs[0]), &shape, axis, &parameters, sizeof parameters, 0};
    tn_tensor real = make(NULL, &r, 4, inputs);
    r.output = 1;
    return tn__pair(real, make(NULL, &r, 4, inputs));
}

static tn_tensor attention_output(recipe r, size_t n, const tn_tensor *inputs, const tn__attention_parameters *given) {
    tn__parameters parameters = {0};
    parameters.attention = *given;
    r.with = &parameters;
    r.with_bytes = sizeof parameters;
    return make(NULL, &r, n, inputs);
}

tn_tensor tn__attend(size_t n, const tn_tensor *inputs, const tn__attention_parameters *parameters,
                     tn_tensor *statistics) {
    tn_shape shape = tn_shape_of(inputs[0]);
    shape.size[3] = 2;
    *statistics = attention_output((recipe){TN__NODE_ATTENTION, TN_F32, &shape, .output = 1}, n, inputs, parameters);
    shape.size[3] = tn_size(inputs[2], -1);
    return attention_output((recipe){TN__NODE_ATTENTION, tn_dtype_of(inputs[0]), &shape, .output = 0}, n, inputs,
                            parameters);
}

tn_tensor tn__attend_gradient(size_t which, tn_dtype type, size_t n, const tn_tensor *inputs,
                              const tn__attention_parameters *parameters) {
    tn_shape shape = tn_shape_of(inputs[which]);
    return attention_output((recipe){TN__NODE_ATTENTION_GRADIENT, type, &shape, .output = (int)which}, n, inputs,
                            parameters);
}

static tn_precision precision_of(tn_tensor t) {
    tn__lock();
    const tn__node *node = tn__handle_node(t);
    tn_precision precision = node && node->device && node->type == TN_F32 ? node->device->precision : TN_PRECISION_F32;
    tn__unlock();
    return precision;
}

bool tn__has_exact_matmuls(tn_tensor t) { return precision_of(t) == TN_PRECISION_F32; }

tn_tensor tn__dense_kernel(tn__dense_step step, tn_tensor a, tn_tensor b, tn_shape shape, tn_tensor *order) {
    tn__parameters parameters = {0};
    parameters.dense = step;
    const tn_tensor inputs[] = {a, b};
    tn_shape rows = {3, {shape.size[0], 1, tn_size(a, 1) + 1}};
    if (order)
        *order = make(NULL, &(recipe){TN__NODE_DENSE, TN_I64, &rows, 0, &parameters, sizeof parameters, 1}, 2, inputs);
    return family(TN__NODE_DENSE, tn_dtype_of(a), &shape, 0, &parameters, 2, inputs);
}

tn_tensor tn__stored_matmul(tn_tensor a, tn_tensor b, tn_dtype type) {
    tn__tensor_info left, right;
    if (!tn__inspect_tensor(a, &left) || !tn__inspect_tensor(b, &right))
        return passed_on();
    left.shape.size[left.shape.rank - 1] = right.shape.size[right.shape.rank - 1];
    tn__parameters parameters = {0};
    parameters.precision = precision_of(a);
    return family(TN__NODE_MATMUL, type, &left.shape, 0, &parameters, 2, (tn_tensor[]){a, b});
}

tn_tensor tn__unpacking(tn_tensor formula, tn_quantization format, size_t n, const tn_tensor *planes) {
    tn_tensor inputs[TN__MAX_DIRECT] = {formula};
    tn_shape shape = tn_shape_of(formula);
    memcpy(inputs + 1, planes, n * sizeof *planes);
    return make(NULL, &(recipe){TN__NODE_UNPACKED, TN_F32, &shape, .detail = (int)format}, 1 + n, inputs);
}

tn_tensor tn__plain_convolve(tn_tensor a, tn_tensor b, const tn__convolution *convolution, tn_shape shape,
                             tn_dtype type) {
    tn__parameters parameters = {0};
    parameters.convolution = *convolution;
    parameters.convolution.precision = (int32_t)precision_of(a);
    return family(TN__NODE_CONVOLUTION, type, &shape, 0, &parameters, 2, (tn_tensor[]){a, b});
}

tn_tensor tn__max_pool(size_t n, const tn_tensor *operands, const tn__convolution *windows, tn_shape shape) {
    tn__parameters parameters = {0};
    parameters.convolution = *windows;
    return family(TN__NODE_MAX_POOL, tn_dtype_of(operands[0]), &shape, 0, &parameters, n, operands);
}

tn_tensor tn__sparse_product(size_t n, const tn_tensor *operands, const tn__sparse_parameters *matrix, tn_shape shape) {
    tn__primitive primitive = matrix->kind == TN__TRIANGLE ? TN__NODE_SUBSTITUTION : TN__NODE_SPARSE;
    return family(primitive, tn_dtype_of(operands[0]), &shape, 0, &(tn__parameters){.sparse = *matrix}, n, operands);
}
