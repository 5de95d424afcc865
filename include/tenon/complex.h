/* Complex numbers. Arithmetic, the elementary functions, views, indexing, sums, means, norms and products take them,
 * with the special values of the array API standard. What needs an order, such as tn_less or tn_sort, is TN_ERR_TYPE,
 * and so is a cast to a real type other than bool.
 *
 * The gradient of a real result by z = x + iy is its gradient by x, plus i times that by y, as in PyTorch. */
#ifndef TENON_COMPLEX_H
#define TENON_COMPLEX_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* real + i imaginary, and magnitude e^(i angle), from real operands that broadcast. f64 gives c128, and the rest c64.
 */
TN_API tn_tensor tn_complex(tn_tensor real, tn_tensor imaginary);
TN_API tn_tensor tn_polar(tn_tensor magnitude, tn_tensor angle);

/* These take real tensors too. The parts of a complex tensor are no copies. */
TN_API tn_tensor tn_real(tn_tensor t);
TN_API tn_tensor tn_imag(tn_tensor t);
TN_API tn_tensor tn_conj(tn_tensor t);
TN_API tn_tensor tn_angle(tn_tensor t); /* from -pi to pi */

#ifdef __cplusplus
}
#endif

#endif
