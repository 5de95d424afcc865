/* Turns a GEMM's schedule into steps: a copy of each factor that needs one, the GEMM, and the sum of its parts.
 */
#include "backend/opencl/gemm/tile.h"

#include "backend/gemv.h"
#include "backend/opencl/emit/hooks.h"
#include "base/dtype.h"

extern const char tn__source_gemm_types[], tn__source_gemm_frame[], tn__source_gemm_result[], tn__source_gemm_tiles[],
    tn__source_gemm_vector[], tn__source_gemm_combine[], tn__source_gemm_pack[], tn__source_nvidia_mma[],
    tn__source_nvidia_meet[], tn__source_nvidia_wgmma[], tn__source_quantized[];

static const struct method {
    const char *name, *source;
    tn__cl_target target;
} methods[] = {
    [TN__CL_BY_TILES] = {"tiles", tn__source_gemm_tiles, TN__CL_PLAIN},
    [TN__CL_BY_GEMV_K_MAJOR] = {"gemv k-major", tn__source_gemm_vector, TN__CL_PLAIN},
    [TN__CL_BY_GEMV_MN_MAJOR] = {"gemv mn-major", tn__source_gemm_vector, TN__CL_PLAIN},
    [TN__CL_BY_MMA] = {"mma", tn__source_nvidia_mma, TN__CL_PLAIN},
    [TN__CL_BY_WGMMA] = {"wgmma", tn__source_nvidia_wgmma, TN__CL_SM_90A},
};

enum { BAND_HEIGHT = 16 }; /* in tiles; see job_numbered */

/* As in gemm_frame.cl. */
typedef struct gemm_extent {
    int64_t batches, mn[2], k, jobs, part_k, packed_mn[2], packed_k;
    tn__cl_divisor parts, tiles, band, last_band;
} gemm_extent;

typedef struct builder {
    tn__cl *cl;
    const tn__kernel *kernel;
    const tn__cl_gemm *gemm;
    tn__cl_routine *routine;
    tn__cl_schedule schedule;
    tn__place packed[2], partials;
    tn__cl_gemm_limits limits;
    bool is_general;     /* see generalise */
    tn__emitter emitter; /* of the current step */
} builder;

/* How one step's kernel reads the factors, and where its sums go. */
typedef struct step_form {
    int mn[2], run[2];
    bool k_major[2], packed[2];
    bool runs_program;
    int met_fours; /* 0 unless the parts meet */
} step_form;

tn__cl_divisor tn__cl_divisor_of(int64_t value) {
    int shift;
    uint64_t wide_magic = tn__divisor_magic(value, 64, &shift), magic = tn__divisor_magic(value, 32, &shift);
    return (tn__cl_divisor){(uint64_t)value, wide_magic, (uint32_t)magic, (uint32_t)shift};
}

static size_t element_bytes(const builder *b) { return tn__types[b->gemm->type].size; }
static size_t index_bytes(const builder *b) { return b->emitter.wide ? 8 : 4; }

static int64_t largest_index(const builder *b) {
    const tn__cl_gemm *gemm = b->gemm;
    const tn__cl_schedule *schedule = &b->schedule;
    int64_t scratch = tn__cl_packed_bytes(gemm, schedule, 0) + tn__cl_packed_bytes(gemm, schedule, 1) +
                      tn__cl_partial_bytes(gemm, schedule);
    int64_t sums = gemm->batches * gemm->mn[0] * gemm->mn[1];
    int64_t largest = scratch > sums ? scratch : sums;
    return tn__max(largest, gemm->format ? gemm->mn[1] * gemm->k : schedule->k);
}

static void define_types(builder *b) {
    static const char *const unsigned_names[] = {[1] = "uchar", [2] = "ushort", [4] = "uint", [8] = "ulong"};
    tn__emitter *emitter = &b->emitter;
    tn_dtype type = b->gemm->type;
    bool is_float = tn__is_float(type);
    tn__emit_source(emitter, "#define STORED ");
    tn__emit_source(emitter,
                    is_float || type == TN_I8 ? tn__types[type].opencl_name : unsigned_names[element_bytes(b)]);
    tn__emit_source(emitter, "\n#define WIDE ");
    tn__emit_source(emitter,
                    is_float ? tn__types[tn__widened(type)].opencl_name : unsigned_names[tn__cl_sum_bytes(type)]);
    tn__emit_source(emitter, "\n");
    tn__emit_define(emitter, "IS_BOOL", type == TN_BOOL);
    tn__emit_define(emitter, "IS_I8", type == TN_I8);
    tn__emit_define(emitter, "IS_U8", type == TN_U8);
    tn__emit_define(emitter, "IS_F16", type == TN_F16);
    tn__emit_define(emitter, "IS_BF16", type == TN_BF16);
    tn__emit_define(emitter, "IS_F64", type == TN_F64);
    tn__emit_define(emitter, "IS_TF32", b->schedule.precision != TN_PRECISION_F32);
    tn__emit_define(emitter, "IS_SPLIT", b->schedule.precision == TN_PRECISION_SPLIT);
    tn__emit_define(emitter, "USE_FMA", is_float && !(b->cl->quirks & TN__CL_SLOW_FMA));
}

static void define_planes(builder *b) {
    tn__emitter *emitter = &b->emitter;
    tn__packing p = tn__packing_of(b->gemm->format);
    tn__emit_format(emitter, "#define W_WIDTH %d\n#define W_SPAN %d\n#define W_HIGH_WIDTH %d\n#define W_HIGH_SPAN %d\n",
                    p.codes.width, p.codes.span, p.high.width, p.high.span);
    tn__emit_format(emitter, "#define W_BIAS %d\n#define W_BLOCK %d\n#define W_RUN %d\n#define W_SIGN %d\n", p.bias,
                    p.block, p.run, p.sign);
    tn__emit_source(emitter, "#define B_PARAMETERS ");
    for (int slot = 1; slot < b->kernel->direct_count; slot++)
        tn__emit_format(emitter, "%sglobal const uchar *restrict plane%d, index_t start%d", slot > 1 ? ", " : "", slot,
                        slot);
    tn__emit_source(emitter, "\n#define PLANES ");
    for (tn__plane plane = 0; plane < TN__PLANE_COUNT; plane++) {
        int slot = (int)tn__max(tn__plane_slot(&p, 0, plane), 1); /* one that is missing is never read */
        tn__emit_format(emitter, "plane%d + start%d, ", slot, slot);
    }
    tn__emit_source(emitter, "\n");
    tn__emit_source(emitter, tn__source_quantized);
}

/* Starts a step's source with all that comes before its template. */
static void begin_step(builder *b, const step_form *form) {
    static const char *const names[2][5] = {{"ROWS", "A_RUN", "A_K_MAJOR", "A_PACKED", "A_SHARED"},
                                            {"COLUMNS", "B_RUN", "B_K_MAJOR", "B_PACKED", "B_SHARED"}};
    const tn__cl_gemm *gemm = b->gemm;
    tn__emitter *emitter = &b->emitter;
    tn__emit_begin(emitter, b->cl, b->kernel, largest_index(b));
    tn__emit_define(emitter, "PARTIAL", !form->runs_program);
    tn__emit_define(emitter, "MET_FOURS", form->met_fours);
    tn__emit_define(emitter, "BAND_HEIGHT", BAND_HEIGHT);
    if (form->runs_program) {
        unsigned run = gemm->adjacent_columns && gemm->mn[1] % 4 == 0 && !b->is_general ? 4 : 1;
        tn__emit_define(emitter, "RESULT_RUN", run);
        tn__emit_epilogue(emitter, run);
    }
    for (int operand = 0; operand < 2; operand++) {
        int values[] = {form->mn[operand], form->run[operand], form->k_major[operand], form->packed[operand],
                        (b->schedule.packed[operand] || b->schedule.bulk[operand]) && gemm->factors[operand].shared};
        for (int i = 0; i < 5; i++)
            tn__emit_define(emitter, names[operand][i], values[i]);
    }
    define_types(b);
    tn__emit_source(emitter, tn__source_gemm_types);
    tn__emit_define(emitter, "QUANTIZED", gemm->format != TN_QUANT_NONE);
    if (gemm->format)
        define_planes(b);
    tn__emit_text(emitter, gemm->macros);
    tn__emit_source(emitter, gemm->hooks);
    tn__emit_source(emitter, tn__source_gemm_frame);
    tn__emit_source(emitter, tn__source_gemm_result);
    if (form->met_fours)
        tn__emit_source(emitter, tn__source_nvidia_meet);
}

/* Compiles the step, and starts it with the program's arguments if it has any. A kernel whose own limit is below its
 * group lowers `limits`. */
static tn_status end_step(builder *b, const char *source, const char *name, tn__cl_target target, int64_t groups,
                          int group) {
    tn__cl_function function;
    tn__emit_define(&b->emitter, "GROUP", group);
    tn_status status = tn__emit_compile(&b->emitter, source, name, target, &function);
    if (status == TN_OK && function.group_limit < (size_t)group) {
        b->limits.group = function.group_limit;
        status = tn__raise(TN_ERR_UNSUPPORTED, "a GEMM's kernel allows groups of only %zu", function.group_limit);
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

static void pass_extent(builder *b, int64_t k_size) {
    const tn__cl_gemm *gemm = b->gemm;
    const tn__cl_schedule *s = &b->schedule;
    gemm_extent extent = {.batches = gemm->batches,
                          .mn = {gemm->mn[0], gemm->mn[1]},
                          .k = k_size,
                          .jobs = tn__cl_job_count(b->gemm, &b->schedule),
                          .part_k = s->part_k,
                          .packed_mn = {s->packed_mn[0], s->packed_mn[1]},
                          .packed_k = s->packed_k,
                          .parts = tn__cl_divisor_of(s->parts),
                          .tiles = tn__cl_divisor_of(s->tiles[0] * s->tiles[1]),
                          .band = tn__cl_divisor_of(tn__min(BAND_HEIGHT, s->tiles[0] + 1) * s->tiles[1]),
                          .last_band = tn__cl_divisor_of(tn__max(s->tiles[0] % BAND_HEIGHT, 1))};
    tn__cl_pass_bytes(b->routine, &extent, sizeof extent);
    tn__cl_pass_bytes(b->routine, gemm->geometry, gemm->geometry_bytes);
}

static void pass_factors(builder *b, const step_form *form) {
    for (int operand = 0; operand < (b->gemm->format ? 1 : 2); operand++) {
        const tn__cl_factor *factor = &b->gemm->factors[operand];
        tn__place in_operand = {factor->slot, factor->offset, element_bytes(b), false};
        pass_place(b, form->packed[operand] ? b->packed[operand] : in_operand);
    }
    for (int slot = 1; b->gemm->format && slot < b->kernel->direct_count; slot++) {
        const tn__operand *plane = &b->kernel->operands[slot];
        pass_place(b, (tn__place){slot, plane->layout.offset * (int64_t)tn__types[plane->type].size, 1, false});
    }
}

static tn_status add_packing(builder *b, int operand) {
    const tn__cl_gemm *gemm = b->gemm;
    const tn__cl_factor *factor = &gemm->factors[operand];
    step_form form = {.mn = {1, 1}, .run = {1, 1}, .k_major = {factor->k_major, factor->k_major}};
    int64_t k_size = b->schedule.packed_k / (b->schedule.precision == TN_PRECISION_SPLIT ? 2 : 1);
    int64_t squares = (factor->shared ? 1 : gemm->batches) *
                      tn__ceil_div(b->schedule.packed_mn[operand], TN__CL_PACK_SQUARE) *
                      tn__ceil_div(k_size, TN__CL_PACK_SQUARE);
    b->packed[operand] = scratch_of(b, tn__cl_packed_bytes(gemm, &b->schedule, operand), element_bytes(b));
    begin_step(b, &form);
    tn__emit_define(&b->emitter, "OPERAND", operand);
    tn__emit_define(&b->emitter, "TO_K_MAJOR", tn__cl_uses_tensor_cores(&b->schedule.tile));
    tn__emit_define(&b->emitter, "SQUARE", TN__CL_PACK_SQUARE);
    TN__TRY(end_step(b, tn__source_gemm_pack, "pack", TN__CL_PLAIN, squares, TN__CL_PACK_GROUP));
    pass_place(b, b->packed[operand]);
    pass_extent(b, gemm->k);
    pass_factors(b, &form);
    return TN_OK;
}

static step_form form_of_gemm(const builder *b) {
    const tn__cl_tile *tile = &b->schedule.tile;
    step_form form = {.runs_program = b->schedule.parts == 1 || b->schedule.meets};
    form.met_fours = b->schedule.meets ? tn__cl_met_fours(tile) : 0;
    for (int operand = 0; operand < 2; operand++) {
        const tn__cl_factor *factor = &b->gemm->factors[operand];
        form.mn[operand] = tile->mn[operand];
        form.packed[operand] = b->schedule.packed[operand];
        form.k_major[operand] = form.packed[operand] ? tn__cl_uses_tensor_cores(tile) : factor->k_major;
        form.run[operand] = tn__cl_uses_tensor_cores(tile)             ? 16 / (int)element_bytes(b)
                            : form.packed[operand] || factor->run >= 4 ? 4
                                                                       : 1;
    }
    if (b->is_general && tile->method == TN__CL_BY_TILES)
        form.run[0] = form.run[1] = 1;
    /* A vector is loaded in runs only to meet the runs of its matrix along K. */
    for (int operand = 0; operand < 2; operand++)
        if (tile->mn[operand] == 1 && (tile->method != TN__CL_BY_GEMV_K_MAJOR || form.run[1 - operand] == 1))
            form.run[operand] = 1;
    return form;
}

static tn_status add_gemm(builder *b) {
    const tn__cl_schedule *schedule = &b->schedule;
    const tn__cl_tile *tile = &schedule->tile;
    const struct method *method = &methods[tile->method];
    step_form form = form_of_gemm(b);
    int64_t groups = tn__cl_job_count(b->gemm, &b->schedule);
    int64_t resident = (int64_t)b->cl->base.info.compute_units * tile->resident;
    if (tile->method == TN__CL_BY_WGMMA && groups > resident)
        groups = resident;

    begin_step(b, &form);
    tn__cl_define_tile(&b->emitter, b->gemm, schedule);
    TN__TRY(end_step(b, method->source, "gemm", method->target, groups, tn__cl_tile_group(tile)));
    if (schedule->parts > 1)
        b->partials = scratch_of(b, tn__cl_partial_bytes(b->gemm, schedule), 4 * tn__cl_sum_bytes(b->gemm->type));
    if (!form.runs_program)
        pass_place(b, b->partials);
    pass_extent(b, schedule->k);
    pass_factors(b, &form);
    if (schedule->meets) {
        pass_place(b, b->partials);
        pass_place(b, (tn__place){TN__COUNTERS, 0, sizeof(cl_uint), false});
    }
    if (tile->method == TN__CL_BY_WGMMA)
        pass_place(b, scratch_of(b, groups * 2 * TN__CL_MAP_BYTES, 1));
    return TN_OK;
}

static tn_status add_combining(builder *b) {
    const tn__cl_gemm *gemm = b->gemm;
    const tn_device_info *info = &b->cl->base.info;
    int64_t fours = gemm->batches * gemm->mn[0] * tn__ceil_div(gemm->mn[1], 4);
    int group = 128, sharers = 1;
    while (group > 1 && ((size_t)group > b->limits.group || (uint64_t)group * 64 > info->local_bytes))
        group /= 2;
    /* Few results with many parts would leave most of the device idle. */
    while (sharers < group && sharers < 32 && sharers * 8 <= b->schedule.parts &&
           fours * sharers < 512 * (int64_t)info->compute_units)
        sharers *= 2;

    begin_step(b, &(step_form){.mn = {1, 1}, .run = {1, 1}, .runs_program = true});
    TN__TRY(end_step(b, tn__source_gemm_combine, "combine", TN__CL_PLAIN, tn__ceil_div(fours, group / sharers), group));
    pass_extent(b, b->schedule.k);
    pass_place(b, b->partials);
    tn__cl_pass_int(b->routine, sharers, sizeof(cl_int));
    return TN_OK;
}

static tn_status add_steps(builder *b) {
    static const char *const precisions[] = {
        [TN_PRECISION_F32] = "", [TN_PRECISION_SPLIT] = " split", [TN_PRECISION_TF32] = " tf32"};
    const tn__cl_schedule *schedule = &b->schedule;
    const tn__cl_tile *tile = &schedule->tile;
    for (int operand = 0; operand < 2; operand++)
        if (schedule->packed[operand])
            TN__TRY(add_packing(b, operand));
    TN__TRY(add_gemm(b));
    if (schedule->parts > 1 && !schedule->meets)
        TN__TRY(add_combining(b));
    tn__cl_describe(b->routine, "%s %s%s %s %dx%dx%d parts %lld", b->gemm->name, tn__types[b->gemm->type].name,
                    precisions[schedule->precision], methods[tile->method].name, tile->mn[0], tile->mn[1], tile->k,
                    (long long)schedule->parts);
    return TN_OK;
}

/* One row times a matrix whose size changes is a decoder's step over its cache. It gains too little from aligned runs
 * to have programs for them, and since every tile without slices adds in the order of K, one serves for all those. */
static void generalise(builder *b) {
    const tn__cl_tile *chosen = &b->schedule.tile;
    bool is_tiled = chosen->method == TN__CL_BY_TILES && tn__cl_is_brief(b->cl, &b->schedule);
    b->is_general = is_tiled || b->gemm->factors[1].k_major;
    if (!is_tiled || chosen->slices > 1)
        return;
    tn__cl_tile tiles[TN__CL_MAX_TILES];
    tn__cl_schedule other;
    for (size_t i = tn__cl_tiles(b->cl, tiles); i-- > 0;)
        if (tiles[i].method == TN__CL_BY_TILES && tiles[i].slices == 1 && tiles[i].mn[0] == 32 &&
            tn__cl_schedule_gemm(b->cl, b->gemm, (tn__cl_override){&tiles[i], 1, false}, b->limits, &other) == TN_OK &&
            tn__cl_is_brief(b->cl, &other))
            b->schedule = other;
}

tn_status tn__cl_prepare_gemm_as(tn__cl *cl, const tn__kernel *kernel, const tn__cl_gemm *gemm,
                                 tn__cl_override override, tn__cl_routine *routine) {
    builder b = {.cl = cl, .kernel = kernel, .gemm = gemm, .routine = routine};
    b.limits = tn__cl_gemm_limits_of(cl);
    for (;;) {
        size_t group = b.limits.group;
        TN__TRY(tn__cl_schedule_gemm(cl, gemm, override, b.limits, &b.schedule));
        if (kernel->resized && gemm->mn[0] == 1)
            generalise(&b);
        tn_status status = add_steps(&b);
        bool refused = status == TN_ERR_BUILD && tn__cl_uses_tensor_cores(&b.schedule.tile) && !override.tile;
        if (!refused && b.limits.group == group)
            return status;
        if (refused)
            b.limits.stage_bytes = tn__cl_stage_bytes_below(&b.schedule.tile);
        tn__cl_routine_clear(routine);
    }
}

tn_status tn__cl_prepare_gemm(tn__cl *cl, const tn__kernel *kernel, const tn__cl_gemm *gemm, tn__cl_routine *routine) {
    return tn__cl_prepare_gemm_as(cl, kernel, gemm, (tn__cl_override){0}, routine);
}
