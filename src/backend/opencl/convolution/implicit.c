/* A convolution as an implicit GEMM, with a batch for each group. No matrix of patches is made: the hooks in
 * convolution_implicit.cl find each of its elements in the image.
 *
 *     result   rows            columns           K
 *     y        pixels of y     filters           taps, channels
 *     x        pixels of x     channels          taps, filters
 *     weight   filters         taps, channels    pixels of y
 *
 * At a stride above 1, a pixel of x meets only the taps of its own phase, so there each phase is a batch too. */
#include "backend/opencl/convolution/convolution.h"

#include "backend/opencl/emitter.h"
#include "backend/opencl/gemm/gemm.h"
#include <stdio.h>

extern const char tn__source_convolution_implicit[];

/* As in convolution_implicit.cl. */
typedef struct geometry {
    tn__cl_divisor pixels[2], tap_columns, inner, stride[2], phases[2];
    int64_t source[2], image[2], taps[2], padding[2], dilation[2];
    int64_t source_channels, group_channels, group_filters, filters;
} geometry;

/* Phases must be equally large, because batches are. A smaller one computes its last pixel twice, which a kernel that
 * works in place cannot afford. */
static int64_t phases_along(const tn__kernel *kernel, const tn__cl_convolution *c, int d) {
    bool may_repeat = c->image[d] > c->with.stride[d];
    for (int slot = 0; slot < kernel->operand_count; slot++)
        may_repeat &= !kernel->operands[slot].aliased;
    bool splits = c->with.result == TN__CONVOLUTION_INPUT && c->with.dilation[d] == 1 &&
                  (may_repeat || c->image[d] % c->with.stride[d] == 0);
    return splits ? c->with.stride[d] : 1;
}

/* Whether the matrix of patches is the image itself. */
static bool is_pointwise(const tn__cl_convolution *c) {
    bool same = true;
    for (int d = 0; d < 2; d++)
        same &=
            c->with.taps[d] == 1 && c->with.stride[d] == 1 && c->with.padding[d] == 0 && c->image[d] == c->result[d];
    return same;
}

static tn__cl_factor factor_of(const tn__kernel *kernel, int slot, int64_t adjacent, bool k_major, bool regular) {
    return (tn__cl_factor){.slot = slot,
                           .offset = kernel->operands[slot].layout.offset,
                           .k_major = k_major,
                           .run = tn__cl_convolution_run(&kernel->operands[slot], adjacent),
                           .copyable = regular,
                           .regular = regular};
}

tn_status tn__cl_prepare_implicit(tn__cl *cl, const tn__kernel *kernel, const tn__cl_convolution *c,
                                  tn__cl_routine *routine) {
    const tn__convolution *with = &c->with;
    bool backward = with->result == TN__CONVOLUTION_INPUT, pointwise = is_pointwise(c), skips = false;
    int64_t channels = c->channels / with->groups, filters = c->filters / with->groups;
    int64_t pixels = c->batch, taps = 1, phases = 1;
    geometry g = {.inner = tn__cl_divisor_of(backward ? filters : channels),
                  .source_channels = backward ? c->filters : c->channels,
                  .group_channels = channels,
                  .group_filters = filters,
                  .filters = c->filters};
    for (int d = 0; d < 2; d++) {
        int64_t own_phases = phases_along(kernel, c, d), own_taps = (c->with.taps[d] + own_phases - 1) / own_phases;
        g.pixels[d] = tn__cl_divisor_of(backward ? tn__ceil_div(c->image[d], own_phases) : c->result[d]);
        g.tap_columns = tn__cl_divisor_of(own_taps);
        g.stride[d] = tn__cl_divisor_of(with->stride[d] / own_phases);
        g.phases[d] = tn__cl_divisor_of(own_phases);
        g.source[d] = backward ? c->result[d] : c->image[d];
        g.image[d] = c->image[d];
        g.taps[d] = c->with.taps[d];
        g.padding[d] = with->padding[d];
        g.dilation[d] = with->dilation[d];
        pixels *= (int64_t)g.pixels[d].value;
        taps *= own_taps;
        phases *= own_phases;
        skips |= backward && g.stride[d].value > 1;
    }

    tn__cl_gemm gemm = {.type = kernel->operands[0].type,
                        .precision = (tn_precision)with->precision,
                        .batches = with->groups * phases,
                        .geometry = &g,
                        .geometry_bytes = sizeof g};
    tn__cl_factor *factors = gemm.factors;
    if (with->result == TN__CONVOLUTION_WEIGHT) {
        gemm.name = "convolution weight";
        gemm.mn[0] = filters, gemm.mn[1] = taps * channels, gemm.k = pixels;
        factors[0] = factor_of(kernel, 1, filters, false, true);
        factors[1] = factor_of(kernel, 0, channels, false, pointwise);
    } else if (backward) {
        gemm.name = "convolution input";
        gemm.mn[0] = pixels, gemm.mn[1] = channels, gemm.k = taps * filters;
        factors[0] = factor_of(kernel, 0, filters, true, pointwise);
        factors[1] = factor_of(kernel, 1, channels, false, pointwise);
        factors[1].copyable = true;
    } else {
        gemm.name = "convolution";
        gemm.mn[0] = pixels, gemm.mn[1] = filters, gemm.k = taps * channels;
        factors[0] = factor_of(kernel, 0, channels, true, pointwise);
        factors[1] = factor_of(kernel, 1, gemm.k, true, true);
    }
    gemm.adjacent_columns = (with->result == TN__CONVOLUTION_OUTPUT ? filters : channels) % 4 == 0;

    gemm.hooks = tn__source_convolution_implicit;
    snprintf(gemm.macros, sizeof gemm.macros,
             "#define MAKES_INPUT %d\n#define MAKES_WEIGHT %d\n#define POINTWISE %d\n#define HAS_GROUPS %d\n"
             "#define PHASED %d\n#define SKIPS %d\n",
             backward, with->result == TN__CONVOLUTION_WEIGHT, pointwise, with->groups > 1, phases > 1, skips);
    return tn__cl_prepare_gemm(cl, kernel, &gemm, routine);
}
