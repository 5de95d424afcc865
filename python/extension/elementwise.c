/* The operators, and the standard's element-wise functions. They call the library directly, since a program's time on
 * small arrays is spent here. Every other operation goes through the expression table. */
#include "core.h"
#include <math.h>

/* What a function computes on. Where C would turn integers into f32, NumPy's programs expect f64. */
typedef enum domain { ANY, FLOATS } domain;

#define UNARY_FUNCTIONS(X)                                                                                             \
    X(abs, tn_abs, ANY)                                                                                                \
    X(acos, tn_acos, FLOATS)                                                                                           \
    X(acosh, tn_acosh, FLOATS)                                                                                         \
    X(asin, tn_asin, FLOATS)                                                                                           \
    X(asinh, tn_asinh, FLOATS)                                                                                         \
    X(atan, tn_atan, FLOATS)                                                                                           \
    X(atanh, tn_atanh, FLOATS)                                                                                         \
    X(bitwise_invert, tn_bitwise_invert, ANY)                                                                          \
    X(ceil, tn_ceil, ANY)                                                                                              \
    X(conj, tn_conj, ANY)                                                                                              \
    X(cos, tn_cos, FLOATS)                                                                                             \
    X(cosh, tn_cosh, FLOATS)                                                                                           \
    X(exp, tn_exp, FLOATS)                                                                                             \
    X(expm1, tn_expm1, FLOATS)                                                                                         \
    X(floor, tn_floor, ANY)                                                                                            \
    X(isfinite, tn_isfinite, ANY)                                                                                      \
    X(isinf, tn_isinf, ANY)                                                                                            \
    X(isnan, tn_isnan, ANY)                                                                                            \
    X(log, tn_log, FLOATS)                                                                                             \
    X(log10, tn_log10, FLOATS)                                                                                         \
    X(log1p, tn_log1p, FLOATS)                                                                                         \
    X(log2, tn_log2, FLOATS)                                                                                           \
    X(logical_not, tn_logical_not, ANY)                                                                                \
    X(negative, tn_negative, ANY)                                                                                      \
    X(positive, tn_positive, ANY)                                                                                      \
    X(reciprocal, tn_reciprocal, FLOATS)                                                                               \
    X(sign, tn_sign, ANY)                                                                                              \
    X(signbit, tn_signbit, ANY)                                                                                        \
    X(sin, tn_sin, FLOATS)                                                                                             \
    X(sinh, tn_sinh, FLOATS)                                                                                           \
    X(sqrt, tn_sqrt, FLOATS)                                                                                           \
    X(square, tn_square, ANY)                                                                                          \
    X(tan, tn_tan, FLOATS)                                                                                             \
    X(tanh, tn_tanh, FLOATS)                                                                                           \
    X(trunc, tn_trunc, ANY)

#define BINARY_FUNCTIONS(X)                                                                                            \
    X(add, tn_add, ANY)                                                                                                \
    X(atan2, tn_atan2, FLOATS)                                                                                         \
    X(bitwise_and, tn_bitwise_and, ANY)                                                                                \
    X(bitwise_left_shift, tn_bitwise_left_shift, ANY)                                                                  \
    X(bitwise_or, tn_bitwise_or, ANY)                                                                                  \
    X(bitwise_right_shift, tn_bitwise_right_shift, ANY)                                                                \
    X(bitwise_xor, tn_bitwise_xor, ANY)                                                                                \
    X(copysign, tn_copysign, FLOATS)                                                                                   \
    X(divide, tn_div, FLOATS)                                                                                          \
    X(equal, tn_equal, ANY)                                                                                            \
    X(floor_divide, tn_floor_divide, ANY)                                                                              \
    X(greater, tn_greater, ANY)                                                                                        \
    X(greater_equal, tn_greater_equal, ANY)                                                                            \
    X(hypot, tn_hypot, FLOATS)                                                                                         \
    X(less, tn_less, ANY)                                                                                              \
    X(less_equal, tn_less_equal, ANY)                                                                                  \
    X(logaddexp, tn_logaddexp, FLOATS)                                                                                 \
    X(logical_and, tn_logical_and, ANY)                                                                                \
    X(logical_or, tn_logical_or, ANY)                                                                                  \
    X(logical_xor, tn_logical_xor, ANY)                                                                                \
    X(maximum, tn_maximum, ANY)                                                                                        \
    X(minimum, tn_minimum, ANY)                                                                                        \
    X(multiply, tn_mul, ANY)                                                                                           \
    X(nextafter, tn_nextafter, FLOATS)                                                                                 \
    X(not_equal, tn_not_equal, ANY)                                                                                    \
    X(pow, tn_pow, ANY)                                                                                                \
    X(remainder, tn_remainder, ANY)                                                                                    \
    X(subtract, tn_sub, ANY)

/* By the name of their slot, less pow, whose slot takes a modulus. */
#define OPERATORS(X)                                                                                                   \
    X(add, tn_add, ANY)                                                                                                \
    X(subtract, tn_sub, ANY)                                                                                           \
    X(multiply, tn_mul, ANY)                                                                                           \
    X(true_divide, tn_div, FLOATS)                                                                                     \
    X(floor_divide, tn_floor_divide, ANY)                                                                              \
    X(remainder, tn_remainder, ANY)                                                                                    \
    X(matrix_multiply, matmul, ANY)                                                                                    \
    X(and, tn_bitwise_and, ANY)                                                                                        \
    X(or, tn_bitwise_or, ANY)                                                                                          \
    X(xor, tn_bitwise_xor, ANY)                                                                                        \
    X(lshift, tn_bitwise_left_shift, ANY)                                                                              \
    X(rshift, tn_bitwise_right_shift, ANY)

typedef tn_tensor (*binary_function)(tn_tensor a, tn_tensor b);

static bool holds_integers(tn_tensor t) { return !is_inexact(tn_dtype_of(t)); }

static tn_tensor matmul(tn_tensor a, tn_tensor b) {
    enum { PRODUCTS_FOR_AN_ELEMENT = 16 }; /* that take as long as it does to move one */
    tn_tensor product = tn_matmul(a, b);
    double work = (double)tn_count(product) * (double)tn_size(a, -1) / PRODUCTS_FOR_AN_ELEMENT;
    backlog_add((int64_t)fmin(fmax(work, 0), INT32_MAX));
    return product;
}

static PyObject *unary(tn_tensor (*function)(tn_tensor), domain wanted, PyObject *x) {
    tn_scope scope = begin();
    tn_tensor t = operand(x, Py_None);
    return finish(scope, function(wanted == FLOATS ? as_floats(t) : t));
}

static bool is_fraction(PyObject *object) {
    return !is_array(object) && (PyFloat_Check(object) || PyComplex_Check(object));
}

/* The tensors of two operands. A float among them makes floats of integers. */
static void pair_up(domain wanted, PyObject *x1, PyObject *x2, tn_tensor pair[2]) {
    pair[0] = operand(x1, x2), pair[1] = operand(x2, x1);
    if (is_fraction(x1) || is_fraction(x2) || (wanted == FLOATS && holds_integers(pair[0]) && holds_integers(pair[1])))
        pair[0] = as_floats(pair[0]), pair[1] = as_floats(pair[1]);
}

static tn_tensor combine(binary_function function, domain wanted, PyObject *x1, PyObject *x2) {
    tn_tensor pair[2];
    pair_up(wanted, x1, x2, pair);
    return function(pair[0], pair[1]);
}

static PyObject *binary(binary_function function, domain wanted, PyObject *x1, PyObject *x2) {
    tn_scope scope = begin();
    return finish(scope, combine(function, wanted, x1, x2));
}

/* An operator leaves an operand of an unknown type to that type's own method. */
static bool is_known(PyObject *other) {
    return is_array(other) || PyNumber_Check(other) || PyList_Check(other) || PyTuple_Check(other);
}

static PyObject *operate(binary_function function, domain wanted, PyObject *x1, PyObject *x2) {
    return is_known(is_array(x1) ? x2 : x1) ? binary(function, wanted, x1, x2) : Py_NewRef(Py_NotImplemented);
}

/* `self op= other` keeps the shape, and the kind of the type. */
static PyObject *operate_in_place(binary_function function, domain wanted, PyObject *self, PyObject *other) {
    if (!is_known(other))
        Py_RETURN_NOTIMPLEMENTED;
    tn_scope scope = begin();
    tn_tensor value = combine(function, wanted, self, other);
    tn_dtype type = type_of(as_array(self));
    if (tn_check(value) != TN_OK)
        fail(tn_check(value), tn_message(value));
    else if (tn_shape_of(value).rank != as_array(self)->layout.shape.rank ||
             tn_count(value) != count_of(as_array(self)))
        PyErr_SetString(PyExc_ValueError, "an in-place operator cannot change the shape of an array");
    else if (tn_dtype_of(value) != type && (type == TN_BOOL || is_inexact(type) == holds_integers(value)))
        PyErr_Format(PyExc_TypeError, "an in-place operator cannot store %s in an array of %s",
                     tn_dtype_name(tn_dtype_of(value)), tn_dtype_name(type));
    value = tn_cast(tn_broadcast_to(value, as_array(self)->layout.shape), type);
    return replace_and_end(scope, as_array(self), value) < 0 ? NULL : Py_NewRef(self);
}

#define DEFINE_OPERATOR(name, function, wanted)                                                                        \
    static PyObject *operator_##name(PyObject *x1, PyObject *x2) { return operate(function, wanted, x1, x2); }         \
    static PyObject *in_place_##name(PyObject *x1, PyObject *x2) { return operate_in_place(function, wanted, x1, x2); }
OPERATORS(DEFINE_OPERATOR)

static PyObject *power(PyObject *x1, PyObject *x2, PyObject *modulus) {
    return modulus == Py_None ? operate(tn_pow, ANY, x1, x2) : Py_NewRef(Py_NotImplemented);
}

static PyObject *in_place_power(PyObject *x1, PyObject *x2, PyObject *modulus) {
    return modulus == Py_None ? operate_in_place(tn_pow, ANY, x1, x2) : Py_NewRef(Py_NotImplemented);
}

static PyObject *compare(PyObject *x1, PyObject *x2, int relation) {
    static const binary_function relations[] = {
        [Py_LT] = tn_less,      [Py_LE] = tn_less_equal, [Py_EQ] = tn_equal,
        [Py_NE] = tn_not_equal, [Py_GT] = tn_greater,    [Py_GE] = tn_greater_equal,
    };
    return operate(relations[relation], ANY, x1, x2);
}

static PyObject *negative(PyObject *x) { return unary(tn_negative, ANY, x); }
static PyObject *positive(PyObject *x) { return unary(tn_positive, ANY, x); }
static PyObject *absolute(PyObject *x) { return unary(tn_abs, ANY, x); }
static PyObject *invert(PyObject *x) { return unary(tn_bitwise_invert, ANY, x); }

#define OPERATOR_SLOTS(name, function, wanted) {Py_nb_##name, operator_##name}, {Py_nb_inplace_##name, in_place_##name},
const PyType_Slot operator_slots[] = {
    {Py_nb_power, power},         {Py_nb_inplace_power, in_place_power},
    {Py_nb_negative, negative},   {Py_nb_positive, positive},
    {Py_nb_absolute, absolute},   {Py_nb_invert, invert},
    {Py_tp_richcompare, compare}, OPERATORS(OPERATOR_SLOTS){0},
};

#define DEFINE_UNARY(name, function, wanted)                                                                           \
    static PyObject *call_##name(PyObject *Py_UNUSED(module), PyObject *x) { return unary(function, wanted, x); }
UNARY_FUNCTIONS(DEFINE_UNARY)

#define DEFINE_BINARY(name, function, wanted)                                                                          \
    static PyObject *call_##name(PyObject *Py_UNUSED(module), PyObject *args) {                                        \
        PyObject *x1, *x2;                                                                                             \
        return PyArg_UnpackTuple(args, #name, 2, 2, &x1, &x2) ? binary(function, wanted, x1, x2) : NULL;               \
    }
BINARY_FUNCTIONS(DEFINE_BINARY)
DEFINE_BINARY(matmul, matmul, ANY)

static PyObject *where(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *condition, *x1, *x2;
    if (!PyArg_UnpackTuple(args, "where", 3, 3, &condition, &x1, &x2))
        return NULL;
    tn_scope scope = begin();
    tn_tensor chosen = operand(condition, is_array(x1) ? x1 : x2), pair[2];
    if (is_array(x1) || is_array(x2) || !is_array(condition)) {
        pair_up(ANY, x1, x2, pair);
    } else {
        pair[0] = operand(x1, condition), pair[1] = operand(x2, condition);
        if (is_fraction(x1) || is_fraction(x2)) /* two weak scalars would give f32 */
            pair[0] = tn_where(chosen, pair[0], as_floats(tn_zeros(tn_device_of(chosen), TN_BOOL, TN_SCALAR)));
    }
    return finish(scope, tn_where(chosen, pair[0], pair[1]));
}

#define UNARY_ROW(name, function, wanted)                                                                              \
    {#name, call_##name, METH_O, #name "(x, /)\n--\n\nThe standard's " #name " of each element."},
#define BINARY_ROW(name, function, wanted)                                                                             \
    {#name, call_##name, METH_VARARGS, #name "(x1, x2, /)\n--\n\nThe standard's " #name " of each pair of elements."},
PyMethodDef elementwise_functions[] = {
    {"where", where, METH_VARARGS, "where(condition, x1, x2, /)\n--\n\n`x1` where the condition holds, and else `x2`."},
    {"matmul", call_matmul, METH_VARARGS, "matmul(x1, x2, /)\n--\n\nThe matrix product, `x1 @ x2`."},
    UNARY_FUNCTIONS(UNARY_ROW) BINARY_FUNCTIONS(BINARY_ROW){0},
};
