#include "support/onnx/model_text.h"

#include <onnx.pb-c.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static _Alignas(max_align_t) char memory[1 << 22];
static size_t used;
static char *word, *rest;

static void *allocate(size_t bytes) {
    bytes = (bytes + 15) / 16 * 16;
    if ((used += bytes) > sizeof memory)
        abort();
    return memset(memory + used - bytes, 0, bytes);
}

static void *message(const ProtobufCMessageDescriptor *descriptor) {
    void *made = allocate(descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, made);
    return made;
}

/* Lists grow to each power of two. */
static void *grown(const void *items, size_t count, size_t size) {
    if (count & (count - 1))
        return (void *)items;
    void *larger = allocate((count ? 2 * count : 1) * size);
    return count ? memcpy(larger, items, count * size) : larger;
}

#define NEW(type) message(&tn_onnx__##type##__descriptor)
#define APPEND(owner, list, item)                                                                                      \
    ((owner)->list = grown((owner)->list, (owner)->n_##list, sizeof *(owner)->list),                                   \
     (owner)->list[(owner)->n_##list] = (item), (owner)->n_##list++)

static char *next(void) {
    char *taken = word;
    word = rest + strspn(rest, " \n");
    rest = word + strcspn(word, " \n");
    if (*rest)
        *rest++ = '\0';
    return taken;
}

static bool take(const char *wanted) { return strcmp(word, wanted) == 0 && next(); }
static bool until(const char *end) { return *word && !take(end); }
static bool at_size(void) { return *word && !strchr(";=@", *word); }
static int64_t integer(void) { return strtoll(next(), NULL, 10); }

static int32_t type(void) {
    static const char *const names[] = {
        [1] = "f32", [2] = "u8", [3] = "i8", [6] = "i32", [7] = "i64", [8] = "string", [9] = "bool", [22] = "i4"};
    for (int32_t i = 0; i < (int32_t)(sizeof names / sizeof *names); i++)
        if (names[i] && take(names[i]))
            return i;
    abort();
}

static TnOnnx__ValueInfoProto *declaration(void) {
    TnOnnx__ValueInfoProto *info = NEW(value_info_proto);
    info->name = next();
    if (take(";"))
        return info;
    info->type = NEW(type_proto);
    info->type->value_case = TN_ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    TnOnnx__TypeProto__Tensor *tensor = info->type->tensor_type = NEW(type_proto__tensor);
    tensor->has_elem_type = true, tensor->elem_type = type(), tensor->shape = NEW(tensor_shape_proto);
    while (until(";")) {
        TnOnnx__TensorShapeProto__Dimension *size = NEW(tensor_shape_proto__dimension);
        if (*word > '9')
            size->value_case = TN_ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM, size->dim_param = next();
        else
            size->value_case = TN_ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE, size->dim_value = integer();
        APPEND(tensor->shape, dim, size);
    }
    return info;
}

static TnOnnx__TensorProto *weight(void) {
    TnOnnx__TensorProto *t = NEW(tensor_proto);
    t->name = next(), t->has_data_type = true, t->data_type = type();
    while (at_size())
        APPEND(t, dims, integer());
    if (take("@")) {
        t->has_data_location = true, t->data_location = TN_ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
        while (until(";")) {
            TnOnnx__StringStringEntryProto *entry = NEW(string_string_entry_proto);
            entry->key = next(), entry->value = next();
            APPEND(t, external_data, entry);
        }
    } else if (take("=")) {
        while (until(";"))
            t->data_type == 1   ? APPEND(t, float_data, strtof(next(), NULL))
            : t->data_type == 7 ? APPEND(t, int64_data, integer())
                                : APPEND(t, int32_data, (int32_t)integer());
    } else if (take(";")) {
        int64_t count = 1;
        for (size_t d = 0; d < t->n_dims; d++)
            count *= t->dims[d];
        for (int64_t i = 0; i < count; i++)
            APPEND(t, float_data, (float)((i * i * 31 + *t->name) % 61 - 30) / 64);
    }
    return t;
}

static TnOnnx__GraphProto *graph(TnOnnx__ModelProto *model);

#define KIND(name) TN_ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

static TnOnnx__AttributeProto *attribute(void) {
    TnOnnx__AttributeProto *a = NEW(attribute_proto);
    a->name = next(), a->has_type = true;
    if (take("{")) {
        a->type = KIND(GRAPH), a->g = graph(NULL);
    } else if (take("[")) {
        for (a->type = KIND(INTS); until("]");)
            APPEND(a, ints, integer());
    } else if (*word == '&') {
        a->has_type = false, a->ref_attr_name = next() + 1;
    } else if (*word == '\'') {
        a->type = KIND(STRING), a->has_s = true, a->s.len = strlen(word) - 1, a->s.data = (uint8_t *)next() + 1;
    } else if (strchr(word, '.')) {
        a->type = KIND(FLOAT), a->has_f = true, a->f = strtof(next(), NULL);
    } else {
        a->type = KIND(INT), a->has_i = true, a->i = integer();
    }
    return a;
}

static TnOnnx__NodeProto *node(void) {
    TnOnnx__NodeProto *n = NEW(node_proto);
    while (until("="))
        APPEND(n, output, next());
    n->op_type = next();
    if (strncmp(n->op_type, "my.", 3) == 0)
        n->domain = "my", n->op_type += 3;
    while (strcmp(word, ";") != 0 && until(":"))
        APPEND(n, input, take("_") ? "" : next());
    while (until(";"))
        APPEND(n, attribute, attribute());
    return n;
}

static TnOnnx__FunctionProto *function(void) {
    TnOnnx__FunctionProto *f = NEW(function_proto);
    f->domain = "my", f->name = next();
    while (until("->"))
        APPEND(f, input, next());
    while (strcmp(word, "{") != 0 && until(":"))
        APPEND(f, output, next());
    while (until("{"))
        APPEND(f, attribute_proto, attribute());
    while (until("}"))
        APPEND(f, node, node());
    return f;
}

static TnOnnx__GraphProto *graph(TnOnnx__ModelProto *model) {
    TnOnnx__GraphProto *g = NEW(graph_proto);
    while (until("}")) {
        if (model && take("opset"))
            model->opset_import[0]->version = integer(), take(";");
        else if (model && take("function"))
            APPEND(model, functions, function());
        else if (take("input"))
            APPEND(g, input, declaration());
        else if (take("output"))
            APPEND(g, output, declaration());
        else if (take("weight"))
            APPEND(g, initializer, weight());
        else
            APPEND(g, node, node());
    }
    return g;
}

const char *model_from_text(const char *text, size_t *count) {
    used = 0;
    rest = memcpy(allocate(strlen(text) + 1), text, strlen(text) + 1);
    next();
    TnOnnx__ModelProto *model = NEW(model_proto);
    APPEND(model, opset_import, NEW(operator_set_id_proto));
    model->opset_import[0]->has_version = true, model->opset_import[0]->version = 17;
    model->graph = graph(model);
    uint8_t *bytes = allocate(tn_onnx__model_proto__get_packed_size(model));
    *count = tn_onnx__model_proto__pack(model, bytes);
    return (const char *)bytes;
}
