/* Turns a product's schedule into steps: a copy of each factor that needs one, the product, and the sum of its parts.
 */
#include "backend/opencl/product/schedule.h"

#include "backend/opencl/emitter.h"
#include "base/dtype.h"

extern const char tn__source_product_types[], tn__source_product_frame[], tn__source_product_result[],
    tn__source_product_tiles[], tn__source_product_vector[], tn__source_product_combine[], tn__source_product_pack[],
    tn__source_nvidia_stage[], tn__source_nvidia_mma[], tn__source_nvidia_bulk[], tn__source_nvidia_wgmma[];

static const struct method {
    const char *name, *source;
    tn__cl_target target;
} methods[] = {
    [TN__CL_BY_TILES] = {"tiles", tn__source_product_tiles, TN__CL_PLAIN},
    [TN__CL_BY_DOTS] = {"dots", tn__source_product_vector, TN__CL_PLAIN},
    [TN__CL_BY_SWEEPS] = {"sweeps", tn__source_product_vector, TN__CL_PLAIN},
    [TN__CL_BY_MMA] = {"mma", tn__source_nvidia_mma, TN__CL_PLAIN},
    [TN__CL_BY_WGMMA] = {"wgmma", tn__source_nvidia_wgmma, TN__CL_SM_90A},
};

enum { MAP_BYTES = 128 }; /* of what describes a factor to the copy engine */

/* As in product_frame.cl. */
typedef struct product_extent {
    int64_t batches, lines[2], depth, tiles[2], parts, part_depth, packed_lines[2], packed_depth;
} product_extent;

typedef struct builder {
    tn__cl *cl;
    const tn__kernel *kernel;
    const tn__cl_product *product;
    tn__cl_routine *routine;
    tn__cl_schedule schedule;
    tn__place packed[2], partials;
    tn__cl_allowance allowance;
    tn__emitter emitter; /* of the current step */
} builder;

/* How one step's kernel reads the factors, and where its sums go. */
typedef struct step_form {
    int lines[2], run[2];
    bool along_depth[2], packed[2];
    bool runs_program;
} step_form;

static size_t element_bytes(const builder *b) { return tn__types[b->product->type].size; }
static size_t index_bytes(const builder *b) { return b->emitter.wide ? 8 : 4; }

static int64_t largest_index(const builder *b) {
    const tn__cl_product *product = b->product;
    const tn__cl_schedule *schedule = &b->schedule;
    int64_t scratch = tn__cl_packed_bytes(product, schedule, 0) + tn__cl_packed_bytes(product, schedule, 1) +
                      tn__cl_partial_bytes(product, schedule);
    int64_t sums = product->batches * product->lines[0] * product->lines[1];
    int64_t largest = scratch > sums ? scratch : sums;
    return largest > schedule->depth ? largest : schedule->depth;
}

static void define_types(builder *b) {
    static const char *const unsigned_names[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
    tn__emitter *emitter = &b->emitter;
    tn_dtype type = b->product->type;
    bool is_float = tn__is_float(type);
    tn__emit_source(emitter, "#define STORED ");
    tn__emit_source(emitter, is_float ? tn__types[type].opencl_name : unsigned_names[element_bytes(b)]);
    tn__emit_source(emitter, "\n#define WIDE ");
    tn__emit_source(emitter,
                    is_float ? tn__types[tn__widened(type)].opencl_name : unsigned_names[tn__cl_sum_bytes(type)]);
    tn__emit_source(emitter, "\n");
    tn__emit_define(emitter, "IS_BOOL", type == TN_BOOL);
    tn__emit_define(emitter, "IS_F16", type == TN_F16);
    tn__emit_define(emitter, "IS_BF16", type == TN_BF16);
    tn__emit_define(emitter, "IS_F64", type == TN_F64);
    tn__emit_define(emitter, "IS_TF32", b->schedule.precision != TN_PRECISION_F32);
    tn__emit_define(emitter, "IS_SPLIT", b->schedule.precision == TN_PRECISION_SPLIT);
    tn__emit_define(emitter, "USE_FMA", is_float && !(b->cl->quirks & TN__CL_SLOW_FMA));
}

/* Starts a step's source with all that comes before its template. */
static void begin_step(builder *b, const step_form *form) {
    static const char *const names[2][5] = {{"ROWS", "A_RUN", "A_ALONG_DEPTH", "A_PACKED", "A_SHARED"},
                                            {"COLUMNS", "B_RUN", "B_ALONG_DEPTH", "B_PACKED", "B_SHARED"}};
    const tn__cl_product *product = b->product;
    tn__emitter *emitter = &b->emitter;
    tn__emit_begin(emitter, b->cl, b->kernel, largest_index(b));
    tn__emit_define(emitter, "PARTIAL", !form->runs_program);
    if (form->runs_program) {
        unsigned run = product->adjacent_columns && product->lines[1] % 4 == 0 ? 4 : 1;
        tn__emit_define(emitter, "RESULT_RUN", run);
        tn__emit_epilogue(emitter, run);
    }
    for (int side = 0; side < 2; side++) {
        int values[] = {form->lines[side], form->run[side], form->along_depth[side], form->packed[side],
                        (b->schedule.packed[side] || b->schedule.bulk[side]) && product->factors[side].shared};
        for (int i = 0; i < 5; i++)
            tn__emit_define(emitter, names[side][i], values[i]);
    }
    define_types(b);
    tn__emit_source(emitter, tn__source_product_types);
    tn__emit_source(emitter, product->hooks);
    tn__emit_source(emitter, tn__source_product_frame);
    tn__emit_source(emitter, tn__source_product_result);
}

/* Compiles the step, and starts it with the program's arguments if it has any. A kernel whose own limit is below its
 * group lowers the allowance. */
static tn_status end_step(builder *b, const char *source, const char *name, tn__cl_target target, int64_t groups,
                          int group) {
    tn__cl_function function;
    tn__emit_define(&b->emitter, "GROUP", group);
    tn_status status = tn__emit_compile(&b->emitter, source, name, target, &function);
    if (status == TN_OK && function.group_limit < (size_t)group) {
        b->allowance.group = function.group_limit;
        status = tn__raise(TN_ERR_UNSUPPORTED, "a product's kernel allows groups of only %zu", function.group_limit);
    }
    if (status == TN_OK)
        tn__emit_step(&b->emitter, b->routine, &function, tn__cl_line((size_t)groups, (size_t)group));
    tn__emit_end(&b->emitter);
    return status;
}

static void pass_place(builder *b, tn__place place) { tn__cl_pass_place(b->routine, place, index_bytes(b)); }

static tn__place scratch_of(builder *b, int64_t bytes, size_t unit_bytes) {
    return tn__scratch_place(b->routine, bytes / (int64_t)unit_bytes, unit_bytes);
}

static void pass_extent(builder *b, int64_t depth) {
    const tn__cl_product *product = b->product;
    const tn__cl_schedule *s = &b->schedule;
    product_extent extent = {product->batches,
                             {product->lines[0], product->lines[1]},
                             depth,
                             {s->tiles[0], s->tiles[1]},
                             s->parts,
                             s->part_depth,
                             {s->packed_lines[0], s->packed_lines[1]},
                             s->packed_depth};
    tn__cl_pass_bytes(b->routine, &extent, sizeof extent);
    tn__cl_pass_bytes(b->routine, product->geometry, product->geometry_bytes);
}

static void pass_factors(builder *b, const step_form *form) {
    for (int side = 0; side < 2; side++) {
        const tn__cl_factor *factor = &b->product->factors[side];
        tn__place in_operand = {factor->operand, factor->offset, element_bytes(b), false};
        pass_place(b, form->packed[side] ? b->packed[side] : in_operand);
    }
}

static tn_status add_packing(builder *b, int side) {
    const tn__cl_product *product = b->product;
    const tn__cl_factor *factor = &product->factors[side];
    step_form form = {.lines = {1, 1}, .run = {1, 1}, .along_depth = {factor->along_depth, factor->along_depth}};
    int64_t depth = b->schedule.packed_depth / (b->schedule.precision == TN_PRECISION_SPLIT ? 2 : 1);
    int64_t squares = (factor->shared ? 1 : product->batches) *
                      tn__ceil_div(b->schedule.packed_lines[side], TN__CL_PACK_SQUARE) *
                      tn__ceil_div(depth, TN__CL_PACK_SQUARE);
    b->packed[side] = scratch_of(b, tn__cl_packed_bytes(product, &b->schedule, side), element_bytes(b));
    begin_step(b, &form);
    tn__emit_define(&b->emitter, "SIDE", side);
    tn__emit_define(&b->emitter, "TO_DEPTH", tn__cl_uses_matrix_units(&b->schedule.tile));
    tn__emit_define(&b->emitter, "SQUARE", TN__CL_PACK_SQUARE);
    TN__TRY(end_step(b, tn__source_product_pack, "pack", TN__CL_PLAIN, squares, TN__CL_PACK_GROUP));
    pass_place(b, b->packed[side]);
    pass_extent(b, product->depth);
    pass_factors(b, &form);
    return TN_OK;
}

static step_form form_of_product(const builder *b) {
    const tn__cl_tile *tile = &b->schedule.tile;
    step_form form = {.runs_program = b->schedule.parts == 1};
    for (int side = 0; side < 2; side++) {
        const tn__cl_factor *factor = &b->product->factors[side];
        form.lines[side] = tile->lines[side];
        form.packed[side] = b->schedule.packed[side];
        form.along_depth[side] = form.packed[side] ? tn__cl_uses_matrix_units(tile) : factor->along_depth;
        form.run[side] = tn__cl_uses_matrix_units(tile)          ? 16 / (int)element_bytes(b)
                         : form.packed[side] || factor->run >= 4 ? 4
                                                                 : 1;
    }
    /* A vector is loaded in runs only to meet the runs of its matrix along the depth. */
    for (int side = 0; side < 2; side++)
        if (tile->lines[side] == 1 && (tile->method != TN__CL_BY_DOTS || form.run[1 - side] == 1))
            form.run[side] = 1;
    return form;
}

static void define_tile(builder *b) {
    const tn__cl_tile *tile = &b->schedule.tile;
    tn__emitter *emitter = &b->emitter;
    bool units = tn__cl_uses_matrix_units(tile);
    tn__emit_define(emitter, "DEPTH", tile->depth);
    tn__emit_define(emitter, units ? "WARP_ROWS" : "ITEM_ROWS", tile->share[0]);
    tn__emit_define(emitter, units ? "WARP_COLUMNS" : "ITEM_COLUMNS", tile->share[1]);
    tn__emit_define(emitter, units ? "STAGES" : "SLICES", tile->slices);
    if (!units)
        return;
    tn__emit_define(emitter, "COPIERS", tile->method == TN__CL_BY_WGMMA ? TN__CL_COPIERS : tn__cl_tile_group(tile));
    tn__emit_source(emitter, tn__source_nvidia_stage);
    if (tile->method != TN__CL_BY_WGMMA)
        return;
    tn__emit_define(emitter, "A_BULK", b->schedule.bulk[0]);
    tn__emit_define(emitter, "B_BULK", b->schedule.bulk[1]);
    tn__emit_define(emitter, "MAP_BYTES", MAP_BYTES);
    tn__emit_source(emitter, tn__source_nvidia_bulk);
}

static tn_status add_product(builder *b) {
    const tn__cl_schedule *schedule = &b->schedule;
    const tn__cl_tile *tile = &schedule->tile;
    const struct method *method = &methods[tile->method];
    step_form form = form_of_product(b);
    int64_t groups = b->product->batches * schedule->tiles[0] * schedule->tiles[1] * schedule->parts;
    int64_t resident = (int64_t)b->cl->base.info.compute_units * tile->resident;
    if (tile->method == TN__CL_BY_WGMMA && groups > resident)
        groups = resident;

    begin_step(b, &form);
    define_tile(b);
    TN__TRY(end_step(b, method->source, "product", method->target, groups, tn__cl_tile_group(tile)));
    if (!form.runs_program) {
        b->partials = scratch_of(b, tn__cl_partial_bytes(b->product, schedule), 4 * tn__cl_sum_bytes(b->product->type));
        pass_place(b, b->partials);
    }
    pass_extent(b, schedule->depth);
    pass_factors(b, &form);
    if (tile->method == TN__CL_BY_WGMMA)
        pass_place(b, scratch_of(b, groups * 2 * MAP_BYTES, 1));
    return TN_OK;
}

static tn_status add_combining(builder *b) {
    const tn__cl_product *product = b->product;
    const tn_device_info *info = &b->cl->base.info;
    int64_t fours = product->batches * product->lines[0] * tn__ceil_div(product->lines[1], 4);
    int group = 128, sharers = 1;
    while (group > 1 && ((size_t)group > b->allowance.group || (uint64_t)group * 64 > info->local_bytes))
        group /= 2;
    /* Few results with many parts would leave most of the device idle. */
    while (sharers < group && sharers < 32 && sharers * 8 <= b->schedule.parts &&
           fours * sharers < 512 * (int64_t)info->compute_units)
        sharers *= 2;

    begin_step(b, &(step_form){.lines = {1, 1}, .run = {1, 1}, .runs_program = true});
    TN__TRY(
        end_step(b, tn__source_product_combine, "combine", TN__CL_PLAIN, tn__ceil_div(fours, group / sharers), group));
    pass_extent(b, b->schedule.depth);
    pass_place(b, b->partials);
    tn__cl_pass_int(b->routine, sharers, sizeof(cl_int));
    return TN_OK;
}

static tn_status add_steps(builder *b) {
    static const char *const precisions[] = {
        [TN_PRECISION_F32] = "", [TN_PRECISION_SPLIT] = " split", [TN_PRECISION_TF32] = " tf32"};
    const tn__cl_schedule *schedule = &b->schedule;
    const tn__cl_tile *tile = &schedule->tile;
    for (int side = 0; side < 2; side++)
        if (schedule->packed[side])
            TN__TRY(add_packing(b, side));
    TN__TRY(add_product(b));
    if (schedule->parts > 1)
        TN__TRY(add_combining(b));
    tn__cl_describe(b->routine, "%s %s%s %s %dx%dx%d parts %lld", b->product->name, tn__types[b->product->type].name,
                    precisions[schedule->precision], methods[tile->method].name, tile->lines[0], tile->lines[1],
                    tile->depth, (long long)schedule->parts);
    return TN_OK;
}

tn_status tn__cl_prepare_product_as(tn__cl *cl, const tn__kernel *kernel, const tn__cl_product *product,
                                    tn__cl_wish wish, tn__cl_routine *routine) {
    builder b = {.cl = cl, .kernel = kernel, .product = product, .routine = routine};
    b.allowance = (tn__cl_allowance){cl->base.info.max_group_size, cl->capability > 0 && cl->use_vendor_paths};
    for (;;) {
        size_t group = b.allowance.group;
        TN__TRY(tn__cl_schedule_product(cl, product, wish, b.allowance, &b.schedule));
        tn_status status = add_steps(&b);
        bool refused = status == TN_ERR_BUILD && tn__cl_uses_matrix_units(&b.schedule.tile) && !wish.tile;
        if (!refused && b.allowance.group == group)
            return status;
        b.allowance.matrix_units &= !refused;
        tn__cl_routine_clear(routine);
    }
}

tn_status tn__cl_prepare_product(tn__cl *cl, const tn__kernel *kernel, const tn__cl_product *product,
                                 tn__cl_routine *routine) {
    return tn__cl_prepare_product_as(cl, kernel, product, (tn__cl_wish){0}, routine);
}
