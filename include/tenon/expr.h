/* Operations written as text, in Python's syntax with NumPy's names. */
#ifndef TENON_EXPR_H
#define TENON_EXPR_H

#include <tenon/shape.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Evaluates `text` over `n` tensors, whose names are separated by commas:
 *
 *     tn_expr(dev, "softmax(x @ w + b, axis=-1)", "x, w, b", TN_TENSORS(x, w, b))
 *
 * It makes the calls that the text stands for, so the result is lazy, fuses and has gradients. New tensors go to
 * `dev`, or if that is NULL to the device of those that are named. A failure gives the column of its cause. */
TN_API tn_tensor tn_expr(tn_device *dev, const char *text, const char *names, size_t n, const tn_tensor *tensors);

/* The same for a text that may give a tuple of tensors, as "topk(x, 3)" does. `*count` is the room in `results` on
 * entry, and the number of tensors on return, also if they did not fit, which is an error. */
TN_API tn_status tn_expr_many(tn_device *dev, const char *text, const char *names, size_t n, const tn_tensor *tensors,
                              size_t *count, tn_tensor *results);

/* Describes one of the functions that expressions can call, or returns false past the last. The strings are static,
 * and the parameters are written as in Python, with other spellings after a bar: "x, axis|dim=-1". */
TN_API bool tn_expr_function_at(size_t index, const char **topic, const char **name, const char **parameters);

/* An element-wise function of the user's, for every type and device. It fuses and differentiates like a built-in. */
typedef struct tn_formula tn_formula;

/* Defines a function of up to 8 `parameters`, such as "x, y", by an expression of element-wise operations.
 * `derivatives` is NULL, or has for each parameter the expression of a partial derivative, or NULL to have that one
 * worked out. On failure `*formula` is NULL. */
TN_API tn_status tn_formula_create(const char *parameters, const char *text, const char *const *derivatives,
                                   tn_formula **formula);

/* Applies it to one argument for each parameter. They broadcast, and may be weak scalars. f16 and bf16 are widened
 * once, and the result is rounded once. */
TN_API tn_tensor tn_formula_apply(tn_formula *formula, size_t n, const tn_tensor *arguments);

/* Releases a formula. Results keep what they need for their gradients. NULL is harmless. */
TN_API void tn_formula_free(tn_formula *formula);

#ifdef __cplusplus
}
#endif

#endif
