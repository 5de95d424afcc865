/* Tenon: tensors on any OpenCL device. This header gathers all that need no other library's headers. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/base.h>
#include <tenon/device.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/tensor.h>

#endif
