#include "backend/opencl/convolution/convolution.h"

#include "backend/convolution.h"

int tn__cl_convolution_run(const tn__operand *operand, int64_t count) {
    uint64_t distances = TN__SHIFT_MULTIPLE | (uint64_t)operand->layout.offset | (uint64_t)count;
    return operand->unaligned ? 1 : (int)(distances & -distances);
}

static tn__cl_convolution geometry_of(const tn__kernel *kernel) {
    const tn__convolution *with = &kernel->parameters.convolution;
    const int64_t *a = kernel->operands[0].layout.shape.size, *b = kernel->operands[1].layout.shape.size;
    const int64_t *made = kernel->result.size;
    const int64_t *x = with->result == TN__CONVOLUTION_INPUT ? made : a;
    const int64_t *y = with->result == TN__CONVOLUTION_INPUT ? a : with->result == TN__CONVOLUTION_WEIGHT ? b : made;
    return (tn__cl_convolution){*with, x[0], {x[1], x[2]}, x[3], {y[1], y[2]}, y[3]};
}

tn_status tn__cl_prepare_convolution(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__cl_convolution c = geometry_of(kernel);
    bool is_one_filter = c.channels == 1 && c.filters == 1 && c.with.result != TN__CONVOLUTION_WEIGHT;
    bool depthwise = tn__is_depthwise(&c.with, c.channels) || is_one_filter;
    return (depthwise ? tn__cl_prepare_depthwise : tn__cl_prepare_implicit)(cl, kernel, &c, routine);
}

tn_status tn__cl_prepare_max_pool(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__cl_convolution c = geometry_of(kernel);
    return tn__cl_prepare_depthwise(cl, kernel, &c, routine);
}
