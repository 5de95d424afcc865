#include "expr/value.h"

#include "base/memory.h"
#include <inttypes.h>
#include <tenon/shape.h>

static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; }

static void trim(tn__substring *span) {
    for (; span->length && is_blank(span->text[0]); span->length--)
        span->text++;
    while (span->length && is_blank(span->text[span->length - 1]))
        span->length--;
}

bool tn__substring_next(tn__substring *list, char separator, tn__substring *item) {
    trim(list);
    if (list->length == 0)
        return false;
    size_t end = 0;
    for (int depth = 0; end < list->length && (list->text[end] != separator || depth); end++)
        if (list->text[end] == '(' || list->text[end] == ')')
            depth += list->text[end] == '(' ? 1 : -1;
    *item = (tn__substring){list->text, end};
    trim(item);
    end += end < list->length;
    *list = (tn__substring){list->text + end, list->length - end};
    return true;
}

const char *tn__expr_label(const tn__expr_value *value) {
    static const char *const labels[] = {
        [TN__VALUE_NONE] = "None",        [TN__VALUE_BOOL] = "a bool",     [TN__VALUE_INTEGER] = "an integer",
        [TN__VALUE_REAL] = "a float",     [TN__VALUE_STRING] = "a string", [TN__VALUE_TYPE] = "a type",
        [TN__VALUE_SEQUENCE] = "a tuple", [TN__VALUE_SLICE] = "a slice",   [TN__VALUE_ELLIPSIS] = "an ellipsis",
        [TN__VALUE_SUBSCRIPTER] = "s_",   [TN__VALUE_TENSOR] = "a tensor", [TN__VALUE_COMPLEX] = "a complex number"};
    return value->is_list ? "a list" : labels[value->kind];
}

bool tn__type_named(tn__substring name, tn_dtype *type) {
    static const struct {
        const char *name;
        tn_dtype type;
    } others[] = {{"int", TN_I64},  {"float", TN_F64},    {"bool_", TN_BOOL},   {"double", TN_F64}, {"single", TN_F32},
                  {"half", TN_F16}, {"complex", TN_C128}, {"cdouble", TN_C128}, {"csingle", TN_C64}};
    for (int i = 0; i < TN__TYPE_COUNT; i++) {
        *type = (tn_dtype)i;
        if (tn__substring_is(name, tn__types[i].name) || tn__substring_is(name, tn__types[i].numpy_name))
            return true;
    }
    for (size_t i = 0; i < TN__COUNT(others); i++) {
        *type = others[i].type;
        if (tn__substring_is(name, others[i].name))
            return true;
    }
    return false;
}

tn__expr_value tn__tensor_value(tn_tensor t) {
    tn__tensor_info info;
    double element[2];
    if (!tn__inspect(t, &info) || info.device || !tn__passes(tn_read(t, element, tn_dtype_size(info.type))))
        return (tn__expr_value){.kind = TN__VALUE_TENSOR, .tensor = t};
    if (tn__is_complex(info.type))
        return (tn__expr_value){.kind = TN__VALUE_COMPLEX, .real = element[0], .imaginary = element[1]};
    tn__scalar scalar = tn__scalar_load(element, info.type);
    if (tn__is_float(info.type))
        return tn__real_value(scalar.f64);
    return (tn__expr_value){.kind = info.type == TN_BOOL ? TN__VALUE_BOOL : TN__VALUE_INTEGER, .integer = scalar.i64};
}

/* The parser's limit on nesting bounds the recursion of all that walks sequences. */
static bool has(const tn__expr_value *value, bool (*test)(const tn__expr_value *)) {
    for (size_t i = 0; value->kind == TN__VALUE_SEQUENCE && i < value->count; i++)
        if (has(&value->items[i], test))
            return true;
    return test(value);
}

static bool is_tensor(const tn__expr_value *value) { return value->kind == TN__VALUE_TENSOR; }
static bool is_real(const tn__expr_value *value) { return value->kind == TN__VALUE_REAL; }
static bool is_complex(const tn__expr_value *value) { return value->kind == TN__VALUE_COMPLEX; }
static bool is_integer(const tn__expr_value *value) { return value->kind == TN__VALUE_INTEGER; }
static bool is_bool(const tn__expr_value *value) { return value->kind == TN__VALUE_BOOL; }
static bool is_f64(const tn__expr_value *value) {
    return is_tensor(value) ? tn__part_type(tn_dtype_of(value->tensor)) == TN_F64
                            : value->kind == TN__VALUE_TYPE && tn__part_type(value->type) == TN_F64;
}

bool tn__has_tensor(const tn__expr_value *value) { return has(value, is_tensor); }
bool tn__has_f64(const tn__expr_value *value) { return has(value, is_f64); }

tn_tensor tn__weak_scalar(const tn__expr_value *number) {
    if (is_complex(number))
        return tn_complex_num(number->real, number->imaginary);
    if (is_real(number))
        return tn_num(number->real);
    tn_tensor whole = tn_int(number->integer);
    return is_bool(number) ? tn_not_equal(whole, tn_int(0)) : whole;
}

/* The shape that nested sequences have if all are like their first. */
static bool measure(const tn__expr_value *value, tn_shape *shape) {
    for (*shape = (tn_shape){0}; value->kind == TN__VALUE_SEQUENCE; value = value->items) {
        if (!tn__append_axis(shape, (int64_t)value->count))
            return false;
        if (value->count == 0)
            break;
    }
    return tn__passes(tn__shape_check(shape));
}

static bool store_number(const tn__expr_value *value, tn_dtype type, unsigned char *element) {
    if (value->kind == TN__VALUE_TYPE)
        return tn__refuse(TN_ERR_TYPE, "the type %s cannot be made a tensor", tn__types[value->type].numpy_name);
    if (is_complex(value) && tn__is_complex(type)) {
        tn_dtype part = tn__part_type(type);
        tn__expr_value real = tn__real_value(value->real), imaginary = tn__real_value(value->imaginary);
        return store_number(&real, part, element) && store_number(&imaginary, part, element + tn_dtype_size(part));
    }
    if (is_complex(value))
        return tn__refuse(TN_ERR_TYPE, "a complex number does not fit in %s", tn_dtype_name(type));
    if (!tn__is_number(value))
        return tn__refuse(TN_ERR_TYPE, "%s cannot be made a tensor", tn__expr_label(value));
    if (is_integer(value) && tn__is_integer(type) && !tn__holds(type, value->integer))
        return tn__refuse(TN_ERR_ARGUMENT, "%" PRId64 " does not fit in %s", value->integer, tn_dtype_name(type));
    tn__scalar scalar = is_real(value) ? (tn__scalar){.f64 = value->real} : (tn__scalar){.i64 = value->integer};
    tn__scalar_store(element, type, tn__scalar_cast(scalar, is_real(value) ? TN_F64 : TN_I64, type));
    return true;
}

/* Writes the numbers of `value`, which must have the axes of `shape` from `axis` on, and moves `*next` past them. */
static bool store_numbers(const tn__expr_value *value, const tn_shape *shape, int axis, tn_dtype type,
                          unsigned char **next) {
    bool is_sequence = value->kind == TN__VALUE_SEQUENCE;
    if (is_sequence != (axis < shape->rank) || (is_sequence && (int64_t)value->count != shape->size[axis]))
        return tn__refuse(TN_ERR_SHAPE, "the rows of a tensor must have equal lengths");
    if (!is_sequence) {
        *next += tn_dtype_size(type);
        return store_number(value, type, *next - tn_dtype_size(type));
    }
    for (size_t i = 0; i < value->count; i++)
        if (!store_numbers(&value->items[i], shape, axis + 1, type, next))
            return false;
    return true;
}

static tn_tensor array_of_numbers(const tn__expr_value *value, tn_device *device, tn_dtype type) {
    tn_shape shape;
    if (!measure(value, &shape))
        return TN_NONE;
    unsigned char *data = tn__allocate((size_t)tn__shape_count(&shape), tn_dtype_size(type)), *next = data;
    if (!data)
        return tn__failed(tn__out_of_memory());
    tn_tensor t = TN_NONE;
    if (store_numbers(value, &shape, 0, type, &next))
        t = shape.rank || is_complex(value) ? tn_from(device, type, shape, data)
                                            : tn__constant(device, type, shape, tn__scalar_load(data, type));
    tn__free(data);
    return t;
}

static tn_tensor stack_items(const tn__expr_value *value, tn_device *device, const tn_dtype *type, tn_dtype real_type) {
    tn_tensor *rows = tn__allocate(value->count, sizeof *rows);
    if (!rows)
        return tn__failed(tn__out_of_memory());
    for (size_t i = 0; i < value->count; i++)
        rows[i] = tn__array_of(&value->items[i], device, type, real_type);
    tn_tensor t = tn_stack(value->count, rows, 0);
    tn__free(rows);
    return t;
}

tn_tensor tn__array_of(const tn__expr_value *value, tn_device *device, const tn_dtype *type, tn_dtype real_type) {
    if (is_tensor(value))
        return type ? tn_cast(value->tensor, *type) : value->tensor;
    if (tn__has_tensor(value))
        return stack_items(value, device, type, real_type);
    tn_dtype natural = real_type;
    if (has(value, is_complex))
        natural = tn__complex_type(real_type);
    else if (!has(value, is_real) && has(value, tn__is_exact))
        natural = has(value, is_integer) ? TN_I64 : TN_BOOL;
    return array_of_numbers(value, device, type ? *type : natural);
}
