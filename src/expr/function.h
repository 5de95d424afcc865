/* The functions of expressions. A topic is a file in topics/ with a table of them, listed in names.c.
 *
 *     static tn_tensor tril(tn__arguments *a) { return tn_tril(tn__arg_tensor(a, "m"), tn__arg_integer(a, "k")); }
 *     ... {"tril", "m|x, k=0", tril, {0}} ...
 *
 * A handler runs inside a frame, where the first failure sticks. So a reader of an argument that does not fit records
 * that, returns something harmless, and needs no check. */
#ifndef TN_EXPR_FUNCTION_H
#define TN_EXPR_FUNCTION_H

#include "base/memory.h"
#include "expr/program.h"
#include "expr/signature.h"
#include <tenon/loss.h>

typedef struct tn__arguments tn__arguments;

typedef struct tn__builtin {
    const char *name;
    /* As in Python, with other spellings after a bar: "x|input, axis|dim=-1, *, keepdims=False". A default is any
     * expression. "*rest" gathers a tuple. */
    const char *parameters;
    tn_tensor (*handler)(tn__arguments *arguments);
    union { /* for a handler that serves several rows */
        int detail;
        const char *definition;
        tn_tensor (*unary)(tn_tensor);
        tn_tensor (*binary)(tn_tensor, tn_tensor);
        tn_tensor (*reduction)(tn_tensor, tn_axes);
        tn_tensor (*along_axis)(tn_tensor, int);
        tn_tensor (*with_integer)(tn_tensor, int64_t);
        tn_tensor (*with_real)(tn_tensor, double);
        tn_tensor (*of_list)(size_t, const tn_tensor *);
        tn_tensor (*loss)(tn_tensor, tn_tensor, const tn_loss_options *);
    } with;
} tn__builtin;

typedef struct tn__topic {
    const char *title;
    const tn__builtin *builtins;
    size_t count;
    bool elementwise; /* formulas may call its functions */
} tn__topic;

typedef struct tn__listing {
    const tn__builtin *builtin;
    const tn__topic *topic;
    tn__signature signature;
} tn__listing;

/* The first function of a name, or NULL. */
const tn__listing *tn__function_named(tn__substring name);

struct tn__arguments {
    tn__evaluation *evaluation;
    const tn__builtin *builtin;
    const tn__signature *signature;
    tn__expr_value *values; /* one for each parameter, with its name as `keyword` */
    tn_dtype real_type;     /* of lists of floats: f64 if another argument is, else f32 */
    tn__expr_value tuple;   /* set by tn__return_tuple */
    tn_rng seeded;          /* for tn__arg_stream */
};

static inline tn_device *tn__arg_device(const tn__arguments *a) { return a->evaluation->device; }

/* An argument, by any spelling of its parameter's name. A handler whose rows share no spelling says TN__FIRST or
 * TN__SECOND. Asking for a parameter that the row lacks is a failure. */
const tn__expr_value *tn__arg(const tn__arguments *a, const char *name);
bool tn__has_parameter(const tn__arguments *a, const char *name);
#define TN__FIRST "1"
#define TN__SECOND "2"

static inline bool tn__arg_is_none(const tn__arguments *a, const char *name) {
    return tn__arg(a, name)->kind == TN__VALUE_NONE;
}

/* Handlers that pass the first one or two arguments, as tensors, to `with.unary` or `with.binary`. */
tn_tensor tn__call_unary(tn__arguments *a);
tn_tensor tn__call_binary(tn__arguments *a);

/* The handler of a function that is an expression, `with.definition`, of its parameters, which have one spelling each.
 * It rounds as each of its operations does. */
tn_tensor tn__call_definition(tn__arguments *a);

/* A tensor, made of numbers if need be. An operand is the same, but a single number stays a weak scalar. The optional
 * one gives TN_NONE for None. */
tn_tensor tn__arg_tensor(const tn__arguments *a, const char *name);
tn_tensor tn__arg_operand(const tn__arguments *a, const char *name);
tn_tensor tn__arg_optional(const tn__arguments *a, const char *name);

/* The items of a tuple or list as tensors, or NULL with a count of 0. */
tn_tensor *tn__arg_tensors(const tn__arguments *a, const char *name, size_t *count);

/* Numbers. A tensor of rank 0 is read. */
bool tn__arg_flag(const tn__arguments *a, const char *name);
int64_t tn__arg_integer(const tn__arguments *a, const char *name);
int tn__arg_axis(const tn__arguments *a, const char *name);
double tn__arg_real(const tn__arguments *a, const char *name);
double tn__arg_real_or(const tn__arguments *a, const char *name, double for_none);

/* A type or its name, or `otherwise` for None. */
tn_dtype tn__arg_type(const tn__arguments *a, const char *name, tn_dtype otherwise);

/* One integer or a sequence of them. None is no sizes, or all axes. */
tn_shape tn__arg_shape(const tn__arguments *a, const char *name);
tn_axes tn__arg_axes(const tn__arguments *a, const char *name, bool keep);

/* Which of `choices`, such as "none, mean, sum", a string is. */
size_t tn__arg_choice(const tn__arguments *a, const char *name, const char *choices);

/* The tensor of one argument and the axis of another, where None means its elements in one row. */
tn_tensor tn__arg_along(const tn__arguments *a, const char *name, const char *axis_name, int *axis);

/* The evaluation's stream of random numbers, or with a `seed` a fresh one. */
tn_rng *tn__arg_stream(tn__arguments *a);

/* Records that a value is not `wanted`, such as "an integer". */
void tn__refuse_value(const tn__expr_value *value, const char *wanted);

/* The readers of numbers, for a value that is part of an argument. */
int64_t tn__integer_of(const tn__expr_value *value);
double tn__real_in(const tn__expr_value *value);
tn_shape tn__shape_in(const tn__expr_value *value);
tn_axes tn__axes_in(const tn__expr_value *value, bool keep);

/* Makes a tuple the function's result. Return what it returns. */
tn_tensor tn__return_tuple(tn__arguments *a, size_t count, const tn_tensor *tensors);

/* What stands between brackets, as the subscripts of index.h; or NULL with a count of 0. */
struct tn_subscript *tn__subscripts_of(tn__evaluation *evaluation, const tn__expr_value *value, size_t *count);

#endif
