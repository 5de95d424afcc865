/* The list of operators, and how they read their inputs and attributes. */
#include "onnx/operator.h"

#include <inttypes.h>
#include <string.h>

/* X(name) for each `const tn__operator_topic tn__NAME_operators`. */
/* clang-format off */
#define TOPICS(X) \
    X(elementwise) X(create) X(shape) X(index) X(reduce) X(layer) X(transformer) X(window) X(vision) X(recurrent) \
    X(signal) X(quantised) X(control)
/* clang-format on */

#define DECLARE(name) extern const tn__operator_topic tn__##name##_operators;
#define ADDRESS(name) &tn__##name##_operators,
TOPICS(DECLARE)
static const tn__operator_topic *const topics[] = {TOPICS(ADDRESS)};

bool tn_onnx_operator_at(size_t index, const char **topic, const char **name, const char **attributes) {
    for (size_t t = 0; t < TN__COUNT(topics); index -= topics[t++]->count) {
        if (index < topics[t]->count) {
            const char *unwanted;
            *(topic ? topic : &unwanted) = topics[t]->title;
            *(name ? name : &unwanted) = topics[t]->operators[index].name;
            *(attributes ? attributes : &unwanted) = topics[t]->operators[index].attributes;
            return true;
        }
    }
    return false;
}

const tn__operator *tn__operator_named(const char *name) {
    for (size_t t = 0; t < TN__COUNT(topics); t++)
        for (size_t i = 0; i < topics[t]->count; i++)
            if (strcmp(topics[t]->operators[i].name, name) == 0)
                return &topics[t]->operators[i];
    return NULL;
}

int tn__word_in(const char *word, size_t length, const char *list) {
    for (int position = 0; *list; position++) {
        size_t own = strcspn(list, " ");
        if (own == length && memcmp(list, word, length) == 0)
            return position;
        list += own + (list[own] == ' ');
    }
    return -1;
}

/* The first opsets gave many operators a hint on memory. */
bool tn__operator_knows(const tn__operator *op, const char *attribute) {
    return tn__word_in(attribute, strlen(attribute), op->attributes) >= 0 ||
           (op->run && strcmp(attribute, "consumed_inputs") == 0);
}

bool tn__op_has_input(const tn__call *c, size_t index) {
    return index < c->step->input_count && c->step->inputs[index];
}

static tn__onnx_value *required(const tn__call *c, size_t index) {
    if (tn__op_has_input(c, index))
        return c->step->inputs[index];
    tn__fail(TN_ERR_FORMAT, "its input number %zu is missing", index);
    return NULL;
}

static tn_tensor as_it_is(const tn__call *c, size_t index) {
    const tn__onnx_value *value = required(c, index);
    return value ? value->tensor : TN_NONE;
}

tn_tensor tn__op_input(const tn__call *c, size_t index) {
    if (c->device == c->model->host || !tn__op_has_input(c, index))
        return as_it_is(c, index);
    return tn__onnx_placed(c->model, c->step->inputs[index]);
}

tn_tensor tn__op_optional(const tn__call *c, size_t index) {
    return tn__op_has_input(c, index) ? tn__op_input(c, index) : TN_NONE;
}

tn_tensor tn__op_filters(const tn__call *c, size_t index) {
    if (c->device == c->model->host || tn__op_shape(c, index).rank < 3)
        return tn__op_input(c, index);
    return tn__onnx_placed_filters(c->model, c->step->inputs[index]);
}

tn_shape tn__op_shape(const tn__call *c, size_t index) { return tn_shape_of(as_it_is(c, index)); }
tn_dtype tn__op_type(const tn__call *c, size_t index) { return tn_dtype_of(as_it_is(c, index)); }

const tn__attribute_proto *tn__attribute_among(size_t count, tn__attribute_proto *const *attributes, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(tn__or_empty(attributes[i]->name), name) == 0)
            return attributes[i];
    return NULL;
}

const tn__attribute_proto *tn__op_attribute(const tn__call *c, const char *name) {
    return tn__attribute_among(c->step->attribute_count, c->step->attributes, name);
}

#define OF_TYPE(c, name, type) of_type(c, name, TN_ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##type, #type)

static const tn__attribute_proto *of_type(const tn__call *c, const char *name,
                                          TnOnnx__AttributeProto__AttributeType type, const char *type_name) {
    const tn__attribute_proto *a = tn__op_attribute(c, name);
    if (!a || !a->has_type || a->type == type)
        return a;
    tn__fail(TN_ERR_FORMAT, "its attribute %s must be of the type %s", name, type_name);
    return NULL;
}

int64_t tn__op_integer(const tn__call *c, const char *name, int64_t otherwise) {
    const tn__attribute_proto *a = OF_TYPE(c, name, INT);
    return a ? a->i : otherwise;
}

double tn__op_real(const tn__call *c, const char *name, double otherwise) {
    const tn__attribute_proto *a = OF_TYPE(c, name, FLOAT);
    return a ? a->f : otherwise;
}

tn_dtype tn__op_dtype(const tn__call *c, const char *name, tn_dtype otherwise) {
    const tn__attribute_proto *a = OF_TYPE(c, name, INT);
    if (a)
        tn__onnx_type(a->i, &otherwise);
    return otherwise;
}

int tn__op_choice(const tn__call *c, const char *name, const char *choices) {
    const tn__attribute_proto *a = OF_TYPE(c, name, STRING);
    int choice = a && a->s.len ? tn__word_in((const char *)a->s.data, a->s.len, choices) : 0;
    if (choice >= 0)
        return choice;
    tn__fail(TN_ERR_UNSUPPORTED, "its %s is \"%.*s\", and not one of: %s", name, (int)tn__min_size(a->s.len, 80),
             a->s.data, choices);
    return 0;
}

int tn__op_axis_among(int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    tn__fail(TN_ERR_SHAPE, "there is no axis %" PRId64 " among %d", axis, rank);
    return 0;
}

int tn__op_axis(const tn__call *c, int64_t otherwise) {
    return tn__op_axis_among(tn__op_integer(c, "axis", otherwise), tn__op_shape(c, 0).rank);
}

tn__integers tn__op_integers(const tn__call *c, const char *name, size_t index) {
    if (tn__op_has_input(c, index)) {
        tn__onnx_value *value = c->step->inputs[index];
        const int64_t *numbers = tn__onnx_integers(c->model, value);
        return (tn__integers){numbers, numbers ? (size_t)tn_count(value->tensor) : 0, numbers != NULL};
    }
    const tn__attribute_proto *a = OF_TYPE(c, name, INTS);
    return a ? (tn__integers){a->ints, a->n_ints, true} : (tn__integers){0};
}

int64_t tn__op_one_integer(const tn__call *c, const char *name, size_t index, int64_t otherwise) {
    if (!tn__op_has_input(c, index))
        return tn__op_integer(c, name, otherwise);
    tn__integers list = tn__op_integers(c, "", index);
    if (list.count != 1)
        tn__fail(TN_ERR_SHAPE, "its input number %zu must be one integer, but is %zu", index, list.count);
    return list.count == 1 ? list.at[0] : otherwise;
}

tn_shape tn__op_sizes(const tn__call *c, const char *name, size_t index) {
    tn__integers list = tn__op_integers(c, name, index);
    if (!list.given)
        tn__fail(TN_ERR_FORMAT, "its list of sizes is missing");
    else if (list.count > TN_MAX_RANK)
        tn__fail(TN_ERR_UNSUPPORTED, "it needs %zu axes, and the limit is %d", list.count, TN_MAX_RANK);
    return list.count > TN_MAX_RANK ? TN_SCALAR : tn_make_shape(list.count, list.at);
}

tn_axes tn__op_axes(const tn__call *c, const char *name, size_t index) {
    if (tn__op_integers(c, name, index).count == 0)
        return TN_ALL;
    tn_shape list = tn__op_sizes(c, name, index);
    tn_axes axes = {.count = list.rank};
    for (int i = 0; i < list.rank; i++)
        axes.axis[i] = (int32_t)tn__max(tn__min(list.size[i], INT16_MAX), INT16_MIN);
    return axes;
}

const double *tn__op_reals(const tn__call *c, size_t index, size_t count) {
    int64_t own = tn__op_has_input(c, index) ? tn_count(as_it_is(c, index)) : 0;
    if (own != 0 && own != (int64_t)count)
        tn__fail(TN_ERR_SHAPE, "its input number %zu must have %zu elements, but has %" PRId64, index, count, own);
    return own != 0 && own == (int64_t)count ? tn__onnx_reals(c->model, c->step->inputs[index]) : NULL;
}

double tn__op_one_real(const tn__call *c, size_t index, double otherwise) {
    const double *number = tn__op_reals(c, index, 1);
    return number ? *number : otherwise;
}
