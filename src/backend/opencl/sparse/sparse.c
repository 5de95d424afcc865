/* Sparse products and triangular solves; see backend/sparse.h. */
#include "backend/sparse.h"

#include "backend/opencl/array/geometry.h"

extern const char tn__source_nvidia_sparse[], tn__source_sparse[], tn__source_sparse_diagonals[],
    tn__source_sparse_slices[], tn__source_sparse_ranges[], tn__source_sparse_tiles[], tn__source_sparse_triangle[];

enum { DIAGONAL_BATCH = 8, SLICE_BATCH = 4, ITEM_ENTRIES = 4, RUN = 16, TRIANGLE_GROUP = 256 };

/* Defines `name` as an operand's type, and `size_name` as its bytes. */
static void emit_type(tn__emitter *emitter, const char *name, const char *size_name, int slot) {
    tn_dtype type = emitter->kernel->operands[slot].type;
    tn__emit_format(emitter, "#define %s %s\n", name, tn__types[type].opencl_name);
    tn__emit_define(emitter, size_name, (int64_t)tn__types[type].size);
}

/* The operands, and their types. */
static void emit_matrix(tn__emitter *emitter, const tn__sparse_parameters *p) {
    const tn__kernel *kernel = emitter->kernel;
    for (int slot = 0; slot < kernel->direct_count; slot++)
        tn__emit_operand(emitter, slot);
    tn__emit_number(emitter, "parts", p->parts);
    if (p->width > 1)
        tn__emit_divisor(emitter, "width", p->width);
    tn__emit_define(emitter, "BLOCK", p->width > 1);
    tn__emit_define(emitter, "PIECES", p->kind != TN__TRIANGLE && kernel->direct_count > TN__SPARSE_PIECES);
    emit_type(emitter, "VALUE", "VALUE_BYTES", TN__SPARSE_VALUES);
    if (kernel->direct_count > TN__SPARSE_COLUMNS)
        emit_type(emitter, "COLUMN", "COLUMN_BYTES", TN__SPARSE_COLUMNS);
}

static void emit_template(tn__emitter *emitter, const char *source) {
    tn__emit_source(emitter, tn__source_nvidia_sparse);
    tn__emit_source(emitter, tn__source_sparse);
    tn__emit_source(emitter, source);
}

static void emit_diagonals(tn__emitter *emitter, const void *context) {
    const tn__sparse_parameters *p = context;
    emit_matrix(emitter, p);
    tn__emit_number(emitter, "pitch", p->pitch);
    tn__emit_number(emitter, "last_column", p->columns - 1);
    tn__emit_define(emitter, "BATCH", DIAGONAL_BATCH);
    tn__emit_define(emitter, "ONE_BATCH", p->parts <= DIAGONAL_BATCH);
    emit_template(emitter, tn__source_sparse_diagonals);
}

static void emit_slices(tn__emitter *emitter, const void *context) {
    emit_matrix(emitter, context);
    tn__emit_define(emitter, "SLICE_ROWS", TN__SLICE_ROWS);
    tn__emit_define(emitter, "BATCH", SLICE_BATCH);
    emit_template(emitter, tn__source_sparse_slices);
}

static void emit_tiles(tn__emitter *emitter, const void *context) {
    const tn__sparse_parameters *p = context;
    emit_matrix(emitter, p);
    tn__emit_define(emitter, "TRIPLETS", p->kind == TN__TRIPLET_TILES);
    tn__emit_define(emitter, "TILE", p->tile_entries);
    tn__emit_define(emitter, "RUN", RUN);
    tn__emit_define(emitter, "LONG_ROWS", p->longest > 3 * (int64_t)RUN);
    emit_template(emitter, tn__source_sparse_tiles);
}

/* How groups take ranges. */
typedef struct range_plan {
    const tn__sparse_parameters *parameters;
    int64_t item_bytes;
    int64_t hub_items, team_items; /* of local memory */
} range_plan;

static void emit_ranges(tn__emitter *emitter, const void *context) {
    const range_plan *plan = context;
    emit_matrix(emitter, plan->parameters);
    tn__emit_number(emitter, "hubs", tn__min(plan->parameters->hubs, plan->hub_items));
    tn__emit_define(emitter, "HUBS", plan->hub_items);
    tn__emit_define(emitter, "TEAM_ITEMS", plan->team_items);
    tn__emit_define(emitter, "LANES", TN__LANES);
    tn__emit_define(emitter, "LANE_BITS", tn__log2(TN__LANES));
    tn__emit_define(emitter, "LANE_ENTRIES", TN__LANE_ENTRIES);
    tn__emit_define(emitter, "PRODUCT_BYTES", plan->item_bytes);
    emit_template(emitter, tn__source_sparse_ranges);
}

/* Warps need no barriers, so one large group can fill a compute unit, and share as many hubs as fit beside its sums and
 * the reductions that follow. Elsewhere a group is one team, and keeps few. */
static void plan_ranges(tn__cl *cl, range_plan *plan, tn__product_hook *hook) {
    const tn__sparse_parameters *p = plan->parameters;
    hook->context = plan;
    hook->tiles = tn__ceil_div(p->parts * p->width, TN__LANES);
    hook->group = TN__LANES;
    if (p->width > 1)
        return;
    int64_t teams = 1, hub_items = TN__STEP;
    plan->team_items = TN__STEP + tn__log2(TN__LANES) * (int64_t)TN__LANES;
    if (tn__cl_path_on(cl, TN__CL_WARP)) {
        int64_t room = (int64_t)tn__local_room(cl) / plan->item_bytes;
        teams = tn__power_below(tn__min(cl->base.info.max_group_size / TN__LANES, room / 2 / TN__STEP));
        hub_items = tn__min(tn__power_below((room - teams * TN__STEP) / 4 * 3), TN__MOST_HUBS);
        plan->team_items = TN__STEP;
    }
    plan->hub_items = p->hubs ? hub_items : 0;
    hook->tiles = tn__ceil_div(p->parts, teams);
    hook->group = teams * TN__LANES;
    hook->shared_items = (size_t)(plan->hub_items + teams * plan->team_items);
}

static void emit_solution(tn__emitter *emitter, const void *context) {
    (void)context;
    tn__emit_scratch(emitter, "solution");
    tn__emit_source(emitter, "INLINE product_t product_at(PROGRAM_PARAMETERS, index_t i) { return solution[i]; }\n");
}

/* A launch for each stage, which together leave the solution at the start of the scratch memory. */
static tn_status prepare_stages(tn__cl *cl, const tn__kernel *kernel, const tn__sparse_parameters *p,
                                tn__cl_routine *routine) {
    tn__emitter emitter;
    tn__cl_function function;
    tn__scratch_place(routine, p->rows, tn__types[kernel->operands[TN__SPARSE_X].type].size);
    tn__emit_begin(&emitter, cl, kernel, 0);
    emit_matrix(&emitter, p);
    tn__emit_scratch(&emitter, "solution");
    tn__emit_source(&emitter, tn__source_sparse);
    tn_status status = tn__emit_compile(&emitter, tn__source_sparse_triangle, "substitute", TN__CL_PLAIN, &function);
    for (int64_t stage = 0; status == TN_OK && stage < p->parts; stage++) {
        size_t group = function.group_limit < TRIANGLE_GROUP ? function.group_limit : TRIANGLE_GROUP;
        size_t groups = p->longest < TN__WIDE_LEVEL ? 1 : ((size_t)p->longest + group - 1) / group;
        tn__emit_step(&emitter, routine, &function, tn__cl_line(groups, group));
        tn__cl_pass_int(routine, stage, sizeof(cl_ulong));
    }
    tn__emit_end(&emitter);
    return status;
}

tn_status tn__cl_prepare_sparse(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    static const tn__product_hook hooks[] = {
        [TN__DIAGONALS] = {.name = "sparse diagonals", .emit = emit_diagonals, .width = 1, .depth = 2},
        [TN__SLICES] = {.name = "sparse slices", .emit = emit_slices, .width = 1, .depth = 1},
        [TN__TILES] = {.name = "sparse tiles", .emit = emit_tiles, .width = 1, .depth = 1},
        [TN__TRIPLET_TILES] = {.name = "sparse triplets", .emit = emit_tiles, .width = 1, .depth = 1},
        [TN__RANGES] = {.name = "sparse ranges", .emit = emit_ranges, .width = 1, .depth = 1},
    };
    const tn__sparse_parameters p = kernel->parameters.sparse;
    tn__product_hook hook = hooks[p.kind];
    hook.context = &p;
    if (hook.emit == emit_tiles) {
        hook.tiles = p.parts;
        hook.group = p.tile_entries / ITEM_ENTRIES;
        hook.shared_items = (size_t)(p.tile_entries + p.tile_entries / RUN);
    }
    range_plan plan = {&p, .item_bytes = (int64_t)tn__types[kernel->operands[TN__SPARSE_X].type].size};
    if (p.kind == TN__RANGES)
        plan_ranges(cl, &plan, &hook);
    return tn__cl_prepare_with_product(cl, kernel, &hook, routine);
}

tn_status tn__cl_prepare_substitution(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    static const tn__product_hook hook = {.name = "sparse triangle", .emit = emit_solution, .width = 2, .depth = 1};
    TN__TRY(prepare_stages(cl, kernel, &kernel->parameters.sparse, routine));
    return tn__cl_prepare_with_product(cl, kernel, &hook, routine);
}
