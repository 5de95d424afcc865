/* Tenon: tensors on any OpenCL device. This header gathers all that need no other library's headers.
 *
 * What holds for every call:
 *
 * - It never aborts, exits or prints unasked, and may come from any thread. If it fails it returns a status or an error
 *   tensor, and tn_error() says why.
 * - It borrows its arguments. A tensor that it gives belongs to the thread's innermost scope; any other object lives
 *   until its own `_free` or `_close`.
 * - A list is a count and a pointer, which TN_TENSORS, TN_INDEX and TN_ARGS write for you. Negative axes count from the
 *   end.
 * - A `_with` form is the call of that name, followed by options, or NULL for the defaults. Fill the options with their
 *   `_defaults` call first, since later versions add members. A default that is not stated is zero, false, NULL or
 *   TN_NONE. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/activation.h>
#include <tenon/base.h>
#include <tenon/complex.h>
#include <tenon/create.h>
#include <tenon/device.h>
#include <tenon/dlpack.h>
#include <tenon/eigen.h>
#include <tenon/elementwise.h>
#include <tenon/expr.h>
#include <tenon/fft.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/io.h>
#include <tenon/kernel.h>
#include <tenon/layers.h>
#include <tenon/linalg.h>
#include <tenon/loss.h>
#include <tenon/matrix.h>
#include <tenon/onnx.h>
#include <tenon/print.h>
#include <tenon/product.h>
#include <tenon/quantize.h>
#include <tenon/random.h>
#include <tenon/recurrent.h>
#include <tenon/reduce.h>
#include <tenon/search.h>
#include <tenon/shape.h>
#include <tenon/solve.h>
#include <tenon/sparse.h>
#include <tenon/statistics.h>
#include <tenon/tensor.h>
#include <tenon/train.h>
#include <tenon/transfer.h>
#include <tenon/transformer.h>
#include <tenon/tuning.h>
#include <tenon/vision.h>

#endif
