/* The values of expressions: tensors, and as much of Python as it takes to write their arguments. */
#ifndef TN_EXPR_VALUE_H
#define TN_EXPR_VALUE_H

#include "ops/composite.h"
#include <string.h>

/* A piece of a string that outlives it. */
typedef struct tn__substring {
    const char *text;
    size_t length;
} tn__substring;

#define TN__SUBSTRING(span) (int)(span).length, (span).text /* for "%.*s" */

static inline tn__substring tn__substring_of(const char *text) { return (tn__substring){text, strlen(text)}; }
static inline bool tn__substring_equal(tn__substring a, tn__substring b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.text, b.text, a.length) == 0);
}
static inline bool tn__substring_is(tn__substring span, const char *text) {
    size_t same = 0;
    while (same < span.length && text[same] && span.text[same] == text[same])
        same++;
    return same == span.length && !text[same];
}

/* Cuts the next item, without blanks around it, off a list such as "a, b=(1, 2)". False when none is left. */
bool tn__substring_next(tn__substring *list, char separator, tn__substring *item);

typedef enum tn__expr_kind {
    TN__VALUE_NONE,
    TN__VALUE_BOOL,
    TN__VALUE_INTEGER,
    TN__VALUE_REAL,
    TN__VALUE_COMPLEX,
    TN__VALUE_STRING,
    TN__VALUE_TYPE,
    TN__VALUE_SEQUENCE, /* a tuple or a list */
    TN__VALUE_SLICE,    /* three items, each an integer or None */
    TN__VALUE_ELLIPSIS,
    TN__VALUE_SUBSCRIPTER, /* NumPy's s_, whose subscript is its value */
    TN__VALUE_TENSOR       /* never a weak scalar */
} tn__expr_kind;

typedef struct tn__expr_value {
    tn__expr_kind kind;
    bool is_list; /* a list picks elements where a tuple would index several axes */
    union {
        int64_t integer; /* of a bool too */
        struct {
            double real, imaginary;
        };
        tn__substring string;
        tn_dtype type;
        tn_tensor tensor;
        struct {
            const struct tn__expr_value *items;
            size_t count;
        };
    };
    tn__substring keyword; /* of an argument that is passed by name */
} tn__expr_value;

static inline tn__expr_value tn__integer_value(int64_t n) {
    return (tn__expr_value){.kind = TN__VALUE_INTEGER, .integer = n};
}
static inline tn__expr_value tn__real_value(double x) { return (tn__expr_value){.kind = TN__VALUE_REAL, .real = x}; }
static inline tn__expr_value tn__sequence_value(size_t count, const tn__expr_value *items) {
    return (tn__expr_value){.kind = TN__VALUE_SEQUENCE, .items = items, .count = count};
}

static inline bool tn__is_exact(const tn__expr_value *v) {
    return v->kind == TN__VALUE_BOOL || v->kind == TN__VALUE_INTEGER;
}
static inline bool tn__is_number(const tn__expr_value *v) { return tn__is_exact(v) || v->kind == TN__VALUE_REAL; }
static inline bool tn__is_scalar(const tn__expr_value *v) { return tn__is_number(v) || v->kind == TN__VALUE_COMPLEX; }
static inline double tn__real_of(const tn__expr_value *v) { return tn__is_exact(v) ? (double)v->integer : v->real; }

/* "a string", for messages. */
const char *tn__expr_label(const tn__expr_value *value);

/* Finds a type by its short name, NumPy's, or Python's. */
bool tn__type_named(tn__substring name, tn_dtype *type);

/* A tensor's value; a weak scalar becomes a number. */
tn__expr_value tn__tensor_value(tn_tensor t);

/* Whether a value is, or has among its items, a tensor; and one of f64, or that type itself. */
bool tn__has_tensor(const tn__expr_value *value);
bool tn__has_f64(const tn__expr_value *value);

/* The weak scalar of a number, which may be complex. */
tn_tensor tn__weak_scalar(const tn__expr_value *number);

/* A tensor of a number or of nested sequences. It has `*type`, or else the type of its contents, in which floats count
 * as `real_type`. */
tn_tensor tn__array_of(const tn__expr_value *value, tn_device *device, const tn_dtype *type, tn_dtype real_type);

#endif
