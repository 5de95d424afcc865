/* Tenon: tensors on any OpenCL device. This header gathers all that need no other library's headers. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/activation.h>
#include <tenon/base.h>
#include <tenon/create.h>
#include <tenon/device.h>
#include <tenon/dlpack.h>
#include <tenon/elementwise.h>
#include <tenon/expr.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/io.h>
#include <tenon/kernel.h>
#include <tenon/layers.h>
#include <tenon/linalg.h>
#include <tenon/loss.h>
#include <tenon/matrix.h>
#include <tenon/print.h>
#include <tenon/product.h>
#include <tenon/random.h>
#include <tenon/reduce.h>
#include <tenon/shape.h>
#include <tenon/solve.h>
#include <tenon/sparse.h>
#include <tenon/tensor.h>
#include <tenon/train.h>
#include <tenon/transfer.h>
#include <tenon/tuning.h>

#endif
