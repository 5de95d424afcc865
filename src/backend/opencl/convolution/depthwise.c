/* Depthwise convolutions and sliding maxima; see windows.cl. */
#include "backend/opencl/convolution/convolution.h"

#include "backend/convolution.h"
#include "backend/opencl/array/geometry.h"

extern const char tn__source_windows[], tn__source_convolution_depthwise[], tn__source_convolution_columns[],
    tn__source_max_pool[];

enum {
    GROUP = 128,
    SHORTEST_PART = 16,  /* pixels */
    LONGEST_PART = 1024, /* bounds the error of a sum, until there are MOST_PARTS */
    MOST_PARTS = 1024,
    ITEMS_PER_UNIT = 2048 /* that keep a compute unit busy */
};

static int width_of(const tn__kernel *kernel, const tn__cl_convolution *c) {
    bool fours = c->filters == c->channels;
    for (int slot = 0; slot < kernel->direct_count; slot++)
        fours &= tn__cl_convolution_run(&kernel->operands[slot], c->channels) >= 4;
    return fours ? 4 : 1;
}

static void emit_geometry(tn__emitter *emitter, const tn__cl_convolution *c, const int64_t padding[2], int width) {
    static const char *const names[2][6] = {
        {"image_height", "result_height", "stride_down", "tap_rows", "padding_top", "dilation_down"},
        {"image_width", "result_width", "stride_across", "tap_columns", "padding_left", "dilation_across"}};
    tn_dtype type = emitter->kernel->operands[0].type;
    for (int d = 0; d < 2; d++) {
        int64_t values[] = {c->image[d],     c->result[d], c->with.stride[d],
                            c->with.taps[d], padding[d],   c->with.dilation[d]};
        for (int i = 0; i < 6; i++)
            (i != 4 ? tn__emit_divisor : tn__emit_number)(emitter, names[d][i], values[i]);
    }
    tn__emit_number(emitter, "channels", c->channels);
    tn__emit_number(emitter, "filters", c->filters);
    tn__emit_divisor(emitter, "multiplier", c->filters / c->channels);
    for (int slot = 0; slot < emitter->kernel->direct_count; slot++)
        tn__emit_operand(emitter, slot);
    tn__emit_define(emitter, "WIDTH", width);
    tn__emit_define(emitter, "MAKES_INPUT", c->with.result == TN__CONVOLUTION_INPUT);
    tn__emit_define(emitter, "MAKES_WEIGHT", c->with.result == TN__CONVOLUTION_WEIGHT);
    tn__emit_define(emitter, "MAKES_WINNERS", c->with.result == TN__POOL_WINNERS);
    tn__emit_define(emitter, "IS_F16", type == TN_F16);
    tn__emit_define(emitter, "IS_BF16", type == TN_BF16);
}

/* The weight's gradient sums over every pixel, in as many parts as it takes to fill the device. */
static int64_t parts_for(const tn__cl *cl, int64_t pixels, int64_t items) {
    int64_t filling = tn__ceil_div(ITEMS_PER_UNIT * (int64_t)cl->base.info.compute_units, tn__max(items, 1));
    int64_t parts = tn__max(tn__min(filling, pixels / SHORTEST_PART), tn__ceil_div(pixels, LONGEST_PART));
    return tn__max(tn__min(parts, MOST_PARTS), 1);
}

/* The loops of a work-item are over its window's taps, or in a pool's gradient over the windows that hold its pixel. */
static void emit_short_loops(tn__emitter *emitter, const tn__convolution *with) {
    enum { FEW = 3 };
    bool over_windows = emitter->kernel->family == TN__MAX_POOL && with->result == TN__CONVOLUTION_INPUT;
    for (int d = 0; d < 2; d++) {
        int64_t count =
            over_windows ? (with->taps[d] - 1) * (int64_t)with->dilation[d] / with->stride[d] + 1 : with->taps[d];
        tn__emit_define(emitter, d ? "FEW_COLUMNS" : "FEW_ROWS", count <= FEW ? count : 0);
    }
}

static tn_status depthwise(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__cl_convolution *c = context;
    const tn__kernel *kernel = emitter->kernel;
    bool makes_weight = c->with.result == TN__CONVOLUTION_WEIGHT;
    int width = width_of(kernel, c);
    int64_t count = tn__shape_count(&kernel->result), pixels = c->batch * c->result[0] * c->result[1];
    int64_t items = count / width, parts = makes_weight ? parts_for(emitter->cl, pixels, items) : 1;

    emit_geometry(emitter, c, (int64_t[]){c->with.padding[0], c->with.padding[1]}, width);
    emit_short_loops(emitter, &c->with);
    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_number(emitter, "items", items);
    tn__emit_divisor(emitter, "runs", (c->with.result == TN__CONVOLUTION_INPUT ? c->channels : c->filters) / width);
    if (makes_weight) {
        tn__emit_number(emitter, "pixels", pixels);
        tn__emit_number(emitter, "parts", parts);
        tn__emit_scratch(emitter, "partials");
    }
    tn__emit_epilogue(emitter, makes_weight ? 1 : (unsigned)width);
    tn__emit_source(emitter, tn__source_windows);

    tn__cl_function sums, total;
    const char *source = kernel->family == TN__MAX_POOL ? tn__source_max_pool : tn__source_convolution_depthwise;
    TN__TRY(tn__emit_compile(emitter, source, "depthwise", TN__CL_PLAIN, &sums));
    if (makes_weight)
        TN__TRY(tn__emit_compile(emitter, tn__source_convolution_depthwise, "add_parts", TN__CL_PLAIN, &total));
    if (!tn__group_fits(emitter->cl, &sums, *group, group) ||
        (makes_weight && !tn__group_fits(emitter->cl, &total, *group, group)))
        return TN_OK;
    tn__cl_describe(routine, "depthwise vec%d parts %d", width, (int)parts);
    size_t local = (size_t)*group;
    tn__emit_step(emitter, routine, &sums,
                  (tn__cl_range){2, {(size_t)tn__ceil_div(items, *group), (size_t)parts}, {local, 1}});
    if (makes_weight) {
        tn__scratch_place(routine, parts * count, tn__types[tn__widened(kernel->operands[0].type)].size);
        tn__emit_step(emitter, routine, &total, tn__cl_line((size_t)tn__ceil_div(count, *group), local));
    }
    return TN_OK;
}

static tn_status columns(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    static const char *const names[] = {"arrange_weight", "filter_columns"};
    tn__cl_convolution c = *(const tn__cl_convolution *)context;
    for (int d = 0; d < 2 && c.with.result == TN__CONVOLUTION_INPUT; d++) {
        int64_t x = c.image[d];
        c.image[d] = c.result[d], c.result[d] = x;
    }
    tn_dtype type = tn__widened(emitter->kernel->operands[0].type);
    int width = width_of(emitter->kernel, &c);
    int64_t pixels = tn__types[type].size * (size_t)width > 16 ? 4 : 8, bands = tn__ceil_div(c.result[0], pixels);
    int64_t items[] = {c.channels * c.with.taps[0] * c.with.taps[1],
                       c.batch * bands * c.result[1] * c.channels / width};

    emit_geometry(emitter, &c, (int64_t[]){tn__forward_padding(&c.with, 0), tn__forward_padding(&c.with, 1)}, width);
    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "PIXELS", pixels);
    tn__emit_define(emitter, "TAP_ROWS", c.with.taps[0]);
    tn__emit_number(emitter, "items", items[1]);
    tn__emit_divisor(emitter, "runs", c.channels / width);
    tn__emit_divisor(emitter, "bands", bands);
    bool has_table = c.channels > 1;
    tn__emit_define(emitter, "HAS_TABLE", has_table);
    if (has_table)
        tn__emit_scratch(emitter, "table");
    tn__emit_epilogue(emitter, (unsigned)width);
    tn__emit_source(emitter, tn__source_windows);
    tn__cl_function functions[2];
    for (int i = !has_table; i < 2; i++) {
        TN__TRY(tn__emit_compile(emitter, tn__source_convolution_columns, names[i], TN__CL_PLAIN, &functions[i]));
        if (!tn__group_fits(emitter->cl, &functions[i], *group, group))
            return TN_OK;
    }
    tn__cl_describe(routine, "depthwise columns vec%d", width);
    if (has_table)
        tn__scratch_place(routine, items[0], tn__types[type].size);
    for (int i = !has_table; i < 2; i++)
        tn__emit_step(emitter, routine, &functions[i],
                      tn__cl_line((size_t)tn__ceil_div(items[i], *group), (size_t)*group));
    return TN_OK;
}

/* The columns' kernel is unrolled for its rows of taps, and needs enough work to repay a second launch. */
static bool suits_columns(const tn__kernel *kernel, const tn__cl_convolution *c) {
    enum { LEAST_ROWS = 3, MOST_ROWS = 32, LEAST_TAPS = 25 };
    const tn__convolution *with = &c->with;
    bool is_forward =
        with->result == TN__CONVOLUTION_OUTPUT || (with->result == TN__CONVOLUTION_INPUT && with->stride[1] == 1);
    return kernel->family == TN__CONVOLUTION && is_forward && c->filters == c->channels && with->stride[0] == 1 &&
           with->dilation[0] == 1 && with->taps[0] >= LEAST_ROWS && with->taps[0] <= MOST_ROWS &&
           (c->channels == 1 || (int64_t)with->taps[0] * with->taps[1] >= LEAST_TAPS);
}

tn_status tn__cl_prepare_depthwise(tn__cl *cl, const tn__kernel *kernel, const tn__cl_convolution *c,
                                   tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, suits_columns(kernel, c) ? columns : depthwise, c, GROUP, routine);
}
