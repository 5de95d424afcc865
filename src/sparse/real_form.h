/* A complex matrix does its work through its real form, in which a + ib is the block [a, -b; b, a]. That multiplies
 * vectors whose real and imaginary parts take turns, and its transpose is the real form of the conjugate transpose. So
 * formats, kernels, residuals and gradients serve complex matrices as they are. Call these inside a frame. */
#ifndef TN_SPARSE_REAL_FORM_H
#define TN_SPARSE_REAL_FORM_H

#include "sparse/matrix.h"

/* Gives a complex matrix that has its pattern and its values the real form. `like`, unless NULL, shares that pattern.
 */
tn_status tn__make_real_form(tn_sparse *a, const tn_sparse *like);

/* The matrix that does a's work: its real form, or else itself. */
static inline const tn_sparse *tn__working_form(const tn_sparse *a) { return a && a->real_form ? a->real_form : a; }

/* Between a complex vector or block, and the real one with twice its rows. The first leaves TN_NONE as it is. */
tn_tensor tn__to_real_form(tn_tensor z);
tn_tensor tn__from_real_form(tn_tensor v);

/* For vectors in real form: i v, and the conjugate. */
tn_tensor tn__times_i(tn_tensor v);
tn_tensor tn__conjugate(tn_tensor v);

#endif
