/* The types, shapes and tensors that a model's file declares. */
#include "onnx/model.h"

#include "base/os.h"
#include "io/source.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/index.h>
#include <tenon/shape.h>
#include <tenon/transfer.h>

bool tn__onnx_type(int64_t data_type, tn_dtype *type) {
    /* In the order of TensorProto.DataType. Those that Tenon lacks have a name. */
    static const struct {
        tn_dtype type;
        const char *name;
    } types[] = {{.name = "undefined"},
                 {.type = TN_F32},
                 {.type = TN_U8},
                 {.type = TN_I8},
                 {.type = TN_U16},
                 {.type = TN_I16},
                 {.type = TN_I32},
                 {.type = TN_I64},
                 {.name = "string"},
                 {.type = TN_BOOL},
                 {.type = TN_F16},
                 {.type = TN_F64},
                 {.type = TN_U32},
                 {.type = TN_U64},
                 {.name = "complex64"},
                 {.name = "complex128"},
                 {.type = TN_BF16},
                 {.name = "float8e4m3fn"},
                 {.name = "float8e4m3fnuz"},
                 {.name = "float8e5m2"},
                 {.name = "float8e5m2fnuz"},
                 {.name = "uint4"},
                 {.name = "int4"}};
    *type = TN_F32;
    if ((uint64_t)data_type >= TN__COUNT(types))
        return tn__refuse(TN_ERR_UNSUPPORTED, "the type number %" PRId64 " is not supported", data_type);
    if (types[data_type].name)
        return tn__refuse(TN_ERR_UNSUPPORTED, "the type %s is not supported", types[data_type].name);
    *type = types[data_type].type;
    return true;
}

static bool check_rank(size_t rank) {
    return rank <= TN_MAX_RANK ||
           tn__refuse(TN_ERR_UNSUPPORTED, "it has %zu axes, and the limit is %d", rank, TN_MAX_RANK);
}

bool tn__onnx_describe(const TnOnnx__ValueInfoProto *declared, tn_onnx_info *info) {
    *info = (tn_onnx_info){.name = tn__or_empty(declared->name), .type = TN_F32};
    if (!declared->type || declared->type->value_case == TN_ONNX__TYPE_PROTO__VALUE__NOT_SET)
        return true;
    if (declared->type->value_case != TN_ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
        return tn__refuse(TN_ERR_UNSUPPORTED, "it is a sequence, a map, optional or sparse, and not a plain tensor");
    const TnOnnx__TypeProto__Tensor *tensor = declared->type->tensor_type;
    info->has_type = tensor->elem_type != 0, info->has_shape = tensor->shape != NULL;
    if ((info->has_type && !tn__onnx_type(tensor->elem_type, &info->type)) ||
        (tensor->shape && !check_rank(tensor->shape->n_dim)))
        return false;
    for (size_t d = 0; tensor->shape && d < tensor->shape->n_dim; d++) {
        const TnOnnx__TensorShapeProto__Dimension *size = tensor->shape->dim[d];
        bool fixed = size->value_case == TN_ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        info->shape.size[info->shape.rank++] = fixed ? tn__max(size->dim_value, -1) : -1;
        if (size->value_case == TN_ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM)
            info->size_names[d] = size->dim_param;
    }
    return true;
}

static bool has_four_bits(const tn__tensor_proto *stored) {
    return stored->data_type == TN__ONNX_UINT4 || stored->data_type == TN__ONNX_INT4;
}

bool tn__onnx_describe_stored(const tn__tensor_proto *stored, tn__tensor_info *info) {
    *info = (tn__tensor_info){.type = stored->data_type == TN__ONNX_INT4 ? TN_I8 : TN_U8};
    if (!check_rank(stored->n_dims) || !(has_four_bits(stored) || tn__onnx_type(stored->data_type, &info->type)))
        return false;
    info->shape = tn_make_shape(stored->n_dims, stored->dims);
    if (!tn__passes(tn__shape_check(&info->shape)))
        return false;
    info->count = tn__shape_count(&info->shape);
    return true;
}

static tn_tensor misfit(const tn__tensor_info *info, uint64_t count, const char *unit) {
    return tn__fail(TN_ERR_FORMAT, "it is declared as %s, but has %" PRIu64 " %s", tn__tensor_label(info).text, count,
                    unit);
}

static uint64_t bytes_of(const tn__tensor_info *info) { return (uint64_t)info->count * tn_dtype_size(info->type); }

static const char *external_entry(const tn__tensor_proto *stored, const char *key) {
    for (size_t i = 0; i < stored->n_external_data; i++)
        if (strcmp(tn__or_empty(stored->external_data[i]->key), key) == 0)
            return stored->external_data[i]->value;
    return NULL;
}

/* Leaves `*number` alone if there is no such entry. */
static bool external_number(const tn__tensor_proto *stored, const char *key, uint64_t *number) {
    const char *text = external_entry(stored, key);
    char *end = NULL;
    if (text)
        *number = strtoull(text, &end, 10);
    return !text || (end != text && !*end && *number <= INT64_MAX) ||
           tn__refuse(TN_ERR_FORMAT, "the %s of its external data is \"%s\"", key, text);
}

static bool read_source(void *data, size_t bytes, void *source) {
    return tn__source_read(source, data, bytes) == TN_OK;
}

static tn_tensor from_file(const tn__tensor_info *info, const tn__tensor_proto *stored, const char *folder) {
    const char *location = external_entry(stored, "location");
    uint64_t offset = 0, length = bytes_of(info);
    if (!location)
        return tn__fail(TN_ERR_FORMAT, "its external data has no location");
    if (!folder)
        return tn__fail(TN_ERR_IO, "its data is in the file %s, and no folder was given to look in", location);
    if (!external_number(stored, "offset", &offset) || !external_number(stored, "length", &length))
        return TN_NONE;
    if (length != bytes_of(info))
        return misfit(info, length, "bytes");
    tn__text path = {0};
    tn__source source;
    tn_tensor t = TN_NONE;
    if (tn__passes(tn__os_file_inside(folder, location, &path)) && tn__passes(tn__source_open(path.data, &source))) {
        if (offset + length > source.limit)
            tn__fail(TN_ERR_FORMAT, "its data ends at byte %" PRIu64 " of %s, which has %" PRIu64, offset + length,
                     location, source.limit);
        else if (tn__passes(tn__source_seek(&source, offset)))
            t = tn_from_mapped(info->device, info->type, info->shape, read_source, &source);
        tn__source_close(&source);
    }
    tn__text_free(&path);
    return t;
}

/* The list of numbers that holds a type. Its items may be wider than the type, which is then their low bits. */
typedef struct list {
    const void *items;
    size_t count, item_size, size;
} list;

static bool narrow_items(void *data, size_t bytes, void *user) {
    const list *l = user;
    for (size_t i = 0; i < bytes / l->size; i++)
        memcpy((char *)data + i * l->size, (const char *)l->items + i * l->item_size, l->size);
    return true;
}

static tn_tensor from_list(const tn__tensor_info *info, const tn__tensor_proto *s) {
    tn_dtype type = info->type;
    size_t size = tn_dtype_size(type);
    list l = type == TN_F32                     ? (list){s->float_data, s->n_float_data, 4, size}
             : type == TN_F64                   ? (list){s->double_data, s->n_double_data, 8, size}
             : type == TN_I64                   ? (list){s->int64_data, s->n_int64_data, 8, size}
             : type == TN_U32 || type == TN_U64 ? (list){s->uint64_data, s->n_uint64_data, 8, size}
                                                : (list){s->int32_data, s->n_int32_data, 4, size};
    if (l.count != (uint64_t)info->count)
        return misfit(info, l.count, "elements");
    return tn_from_mapped(info->device, type, info->shape, narrow_items, &l);
}

static tn_tensor elements(const tn__tensor_info *info, const tn__tensor_proto *stored, const char *folder) {
    if (stored->data_location == TN_ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return from_file(info, stored, folder);
    if (stored->raw_data.len == 0)
        return from_list(info, stored);
    if (stored->raw_data.len != bytes_of(info))
        return misfit(info, stored->raw_data.len, "bytes");
    return tn_from(info->device, info->type, info->shape, stored->raw_data.data);
}

tn_tensor tn__onnx_load(tn_device *device, const tn__tensor_proto *stored, const char *folder) {
    tn__tensor_info info;
    if (!tn__onnx_describe_stored(stored, &info))
        return TN_NONE;
    info.device = device;
    if (!has_four_bits(stored))
        return elements(&info, stored, folder);
    int64_t pairs = (info.count + 1) / 2;
    tn_tensor bytes = elements(&(tn__tensor_info){device, info.type, TN_SHAPE(pairs), pairs}, stored, folder);
    tn_tensor both = tn_stack(TN_TENSORS(tn_bitwise_left_shift(bytes, tn_int(4)), bytes), 1);
    return tn_reshape(tn_slice_axis(tn_ravel(tn_bitwise_right_shift(both, tn_int(4))), 0, info.count, 0), info.shape);
}
