/* Finding patterns among ordered steps, and rewriting them. A pattern's last step is changed where it stands, and the
 * others stay if something else reads them. Those that are no longer needed go when the graph is ordered again. */
#ifndef TN_ONNX_MATCH_H
#define TN_ONNX_MATCH_H

#include "onnx/operator.h"

typedef struct tn__matcher {
    tn_onnx *model;
    tn__onnx_step *last;
} tn__matcher;

/* The step of this graph that makes `v`, if it is `name` and has all of `count` inputs. */
tn__onnx_step *tn__made_by(const tn__matcher *m, const tn__onnx_value *v, const char *name, size_t count);

/* The value of a float constant of rank 0, or NaN. */
double tn__constant_number(const tn__matcher *m, tn__onnx_value *v);

/* If `v` is an Add or a Mul of something and such a constant, gives that something and the constant. */
tn__onnx_value *tn__beside_constant(const tn__matcher *m, tn__onnx_value *v, const char *name, double *constant);

/* `v` without the constant that it was multiplied or divided by, which goes into `*factor`. */
tn__onnx_value *tn__beside_factor(const tn__matcher *m, tn__onnx_value *v, double *factor);

/* Turns the last step into `op` of these inputs. */
void tn__replace_step(const tn__matcher *m, const tn__operator *op, size_t count, tn__onnx_value *const *inputs);

/* A new value of the last step's graph, and a new step there that gives one. NULL without memory. */
tn__onnx_value *tn__add_value(const tn__matcher *m);
tn__onnx_value *tn__add_step(const tn__matcher *m, const tn__operator *op, size_t count, tn__onnx_value *const *inputs);

#endif
