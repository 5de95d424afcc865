/* An operator is a row of a topic's table in operators/, and a function.
 *
 *     static tn_tensor elu(const tn__call *c) { return tn_elu(tn__op_input(c, 0), tn__op_real(c, "alpha", 1)); }
 *     ... {"Elu", "alpha", elu, 0, {0}} ...
 *
 * The function runs inside a frame, where the first failure sticks. So a reader of an input or an attribute that does
 * not fit records that, returns something harmless, and needs no check. */
#ifndef TN_ONNX_OPERATOR_H
#define TN_ONNX_OPERATOR_H

#include "onnx/model.h"
#include <tenon/tenon.h>

enum { TN__MOST_RESULTS = 4 }; /* that a function may give without asking how many are wanted */

typedef struct tn__call {
    tn_onnx *model;
    const tn__onnx_step *step;
    tn_device *device;  /* of its inputs and results */
    tn_tensor *results; /* the first is what the function returns */
} tn__call;

enum {
    TN__OF_SHAPE = 1 << 0,       /* it reads only the shape of its input */
    TN__RANDOM = 1 << 1,         /* its result is never known */
    TN__EVALUATES = 1 << 2,      /* the shape of its result depends on its inputs' elements */
    TN__CONTROLS = 1 << 3,       /* it runs bodies, and sets its output values itself */
    TN__QUANTISES = 1 << 4,      /* it needs its scales in full precision, and may take integers of 4 bits */
    TN__HAS_SETTINGS = 1 << 5,   /* no input after the first is a weight to train */
    TN__HAS_STATISTICS = 1 << 6, /* nor after the third */
    TN__PREPARES = 1 << 7,       /* its step has the values `prepared` */
    TN__KEEPS_F32 = 1 << 8,      /* its result is not narrowed to the model's float type */
};

typedef struct tn__operator {
    const char *name;
    const char *attributes; /* all that it knows, separated by spaces; a node with another is refused */
    tn_tensor (*run)(const tn__call *call);
    unsigned traits;
    union { /* for a function that serves several rows */
        int detail;
        tn_tensor (*unary)(tn_tensor);
        tn_tensor (*binary)(tn_tensor, tn_tensor);
        tn_tensor (*reduction)(tn_tensor, tn_axes);
        tn_tensor (*along_axis)(tn_tensor, int);
    } with;
} tn__operator;

typedef struct tn__operator_topic {
    const char *title;
    const tn__operator *operators;
    size_t count;
} tn__operator_topic;

const tn__operator *tn__operator_named(const char *name);
bool tn__operator_knows(const tn__operator *op, const char *attribute);

/* The position of a word in a list such as "constant reflect edge", or -1. */
int tn__word_in(const char *word, size_t length, const char *list);

/* Inputs on the call's device. The optional one gives TN_NONE if it is absent. A shape or a type costs no transfer. */
bool tn__op_has_input(const tn__call *c, size_t index);
tn_tensor tn__op_input(const tn__call *c, size_t index);
tn_tensor tn__op_optional(const tn__call *c, size_t index);
tn_tensor tn__op_filters(const tn__call *c, size_t index);
tn_shape tn__op_shape(const tn__call *c, size_t index);
tn_dtype tn__op_type(const tn__call *c, size_t index);

/* Attributes. One that is absent is NULL, or `otherwise`. */
const tn__attribute_proto *tn__attribute_among(size_t count, tn__attribute_proto *const *attributes, const char *name);
const tn__attribute_proto *tn__op_attribute(const tn__call *c, const char *name);
int64_t tn__op_integer(const tn__call *c, const char *name, int64_t otherwise);
double tn__op_real(const tn__call *c, const char *name, double otherwise);
tn_dtype tn__op_dtype(const tn__call *c, const char *name, tn_dtype otherwise);

/* Which of `choices`, such as "constant reflect edge", a string is. The first is the default. */
int tn__op_choice(const tn__call *c, const char *name, const char *choices);

/* An axis among `rank`, counted from the start; and the attribute "axis" as one of the first input's. */
int tn__op_axis_among(int64_t axis, int rank);
int tn__op_axis(const tn__call *c, int64_t otherwise);

/* Numbers that older opsets give as an attribute, and newer ones as an input. Where there is just one way, pass "" or
 * TN__NO_INPUT. */
#define TN__NO_INPUT SIZE_MAX

typedef struct tn__integers {
    const int64_t *at;
    size_t count;
    bool given;
} tn__integers;

tn__integers tn__op_integers(const tn__call *c, const char *name, size_t index);
int64_t tn__op_one_integer(const tn__call *c, const char *name, size_t index, int64_t otherwise);
tn_shape tn__op_sizes(const tn__call *c, const char *name, size_t index);
tn_axes tn__op_axes(const tn__call *c, const char *name, size_t index); /* TN_ALL if there are none */

/* An input of exactly `count` numbers, or NULL if it is absent or empty. */
const double *tn__op_reals(const tn__call *c, size_t index, size_t count);
double tn__op_one_real(const tn__call *c, size_t index, double otherwise);

static inline bool tn__op_failed(void) { return tn__frame_status() != TN_OK; }

/* a / b, which for integers is truncated. */
tn_tensor tn__op_divide(tn_tensor a, tn_tensor b);

/* Softmax and its like along an axis. Before opset 13 they take in all later axes too. */
tn_tensor tn__op_along_axis(tn_tensor (*function)(tn_tensor, int), tn_tensor x, int axis, int64_t opset);

/* The call's convolution of these operands. */
tn_tensor tn__op_convolve(const tn__call *c, tn_tensor x, tn_tensor weight, tn_tensor bias);

#endif
