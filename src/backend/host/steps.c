/* Turns one instruction of a kernel into steps. */
#include "backend/host/builder.h"

enum { COSTLY_STEP = 5 }; /* see tn__host_parallel */

/* Whether a step of a pass reads only what is the same on every line. */
static bool reads_kept(const tn__host_builder *build, const tn__host_step *step) {
    bool some = false, all = tn__host_is_pass(build->phase);
    for (int a = 0; a < step->argument_count; a++) {
        some |= build->program->steps[step->argument[a]].kept;
        all &= build->program->steps[step->argument[a]].kept || step->argument[a] < build->program->phase_start[1];
    }
    return some && all;
}

static int32_t emit(tn__host_builder *build, tn__host_step step, const char *name) {
    tn__host_program *program = build->program;
    step.kept |= step.action == TN__STEP_LOOP && reads_kept(build, &step);
    step.target = TN__HOST_NONE;
    program->steps[program->step_count] = step;
    program->cost += tn__host_is_pass(build->phase) ? 1 : 0;
    if (program->listing.data) {
        tn__text_format(&program->listing, "  %%%d = %s", program->step_count, name);
        for (int i = 0; i < step.argument_count; i++)
            tn__text_format(&program->listing, " %%%d", step.argument[i]);
        tn__text_put(&program->listing, "\n");
    }
    return program->step_count++;
}

int32_t tn__host_emit(tn__host_builder *build, tn__host_step step, tn__host_action action, const char *name) {
    step.action = (uint8_t)action;
    return emit(build, step, name);
}

static const tn__host_lane_loops *loops_for(const tn__host_builder *build, tn_dtype type) {
    return build->program->loops->lanes[tn__host_lane_of(type)];
}

/* The links for a step in the lanes of `type`, or NULL. */
static const tn__host_links *links_for(const tn__host_builder *build, tn_dtype type) {
    return tn__host_is_pass(build->phase) ? loops_for(build, type)->links : NULL;
}

/* What the linkage leaves out of `take` and `keep` is that of the lanes themselves. */
static int32_t emit_link(tn__host_builder *build, tn__host_step step, tn__host_linkage link, tn_dtype lanes,
                         const char *name) {
    const tn__host_links *links = links_for(build, lanes);
    if (!link.folds && reads_kept(build, &step))
        return emit(build, step, name);
    step.link = link;
    step.link.take = link.take ? link.take : links->take[tn__widened(lanes)];
    step.link.keep = link.keep ? link.keep : links->keep[tn__widened(lanes)];
    step.slot = (uint8_t)tn__host_lane_of(lanes);
    return tn__host_emit(build, step, TN__STEP_LINK, name);
}

/* The links for a step that reads truth values, if a chain in the lanes of f32 makes one of those. Otherwise NULL. */
static const tn__host_links *links_for_truths(const tn__host_builder *build, const tn__host_step *step, tn_dtype type) {
    for (int a = 0; type == TN_BOOL && a < step->argument_count; a++) {
        const tn__host_step *source = &build->program->steps[step->argument[a]];
        if (source->action == TN__STEP_LINK && source->slot == TN__LANE_F32)
            return links_for(build, TN_F32);
    }
    return NULL;
}

/* Conversions. */

static tn__host_step conversion(int32_t value, tn__host_loop *loop, size_t size) {
    return (tn__host_step){.loop = loop, .argument = {value}, .argument_count = 1, .size = (uint8_t)size};
}

/* From f32, or from packed f16 or bf16. */
static int32_t emit_to_f64(tn__host_builder *build, int32_t value, tn_dtype from) {
    tn__host_loop *loop = from == TN_F32 ? loops_for(build, from)->cast[TN_F64] : build->program->loops->to_f64[from];
    tn__host_step step = conversion(value, loop, sizeof(double));
    const tn__host_links *links = links_for(build, TN_F64);
    return links ? emit_link(build, step, (tn__host_linkage){.take = links->take[from]}, TN_F64, "f64")
                 : emit(build, step, "f64");
}

static int32_t emit_cast(tn__host_builder *build, int32_t value, tn_dtype from, tn_dtype to) {
    tn__host_step step = conversion(value, loops_for(build, from)->cast[to], tn__host_lane_size(to));
    const tn__host_links *links = links_for(build, from);
    const char *name = tn__types[to].name;
    if (links && links->cast[to])
        return emit_link(build, step,
                         (tn__host_linkage){.code = {links->cast[to]}, .keep = to == TN_BOOL ? links->keep[to] : NULL},
                         from, name);
    if (links && to == TN_F32)
        return emit_link(build, step, (tn__host_linkage){.keep = links->keep[to], .passes_on = true}, from, name);
    if (from == TN_BOOL && tn__is_float(to) && links_for(build, to))
        return emit_link(
            build, step,
            (tn__host_linkage){.take = links_for(build, to)->take[from], .code = {links_for(build, to)->from_bool}}, to,
            name);
    if (links && to == TN_F64)
        return emit_to_f64(build, value, TN_F32);
    return emit(build, step, name);
}

/* Rounds or wraps a value to a type that is narrower than its lanes. */
static int32_t fit(tn__host_builder *build, int32_t value, tn_dtype type) {
    return tn__is_narrow(type) ? emit_cast(build, value, type, type) : value;
}

static int32_t repack(tn__host_builder *build, int32_t value, tn_dtype type, tn__host_packing wanted) {
    const tn__host_loops *loops = build->program->loops;
    const tn__host_links *links = links_for(build, type);
    const char *name = wanted == TN__PACKED ? "narrow" : "widen";
    tn__host_step step = wanted == TN__PACKED ? conversion(value, loops->narrow[type], tn__types[type].size)
                                              : conversion(value, loops->widen[type], tn__host_lane_size(type));
    const tn__host_links *truths = wanted == TN__PACKED ? links_for_truths(build, &step, type) : NULL;
    if (truths)
        return emit_link(build, step, (tn__host_linkage){.keep = truths->keep_bytes, .passes_on = true}, TN_F32, name);
    if (!links)
        return emit(build, step, name);
    return emit_link(build, step,
                     wanted == TN__PACKED ? (tn__host_linkage){.keep = links->keep[type], .passes_on = true}
                                          : (tn__host_linkage){.take = links->take[type]},
                     type, name);
}

/* What an instruction reads. */

tn__level tn__host_reading_level(const tn__instruction *instruction) {
    bool everywhere = instruction->opcode == TN__OP_REDUCE ||
                      (instruction->opcode == TN__OP_STORE && instruction->level != TN__PER_ROW);
    return everywhere ? TN__PER_ELEMENT : (tn__level)instruction->level;
}

static bool applies(const tn__instruction *instruction, tn__function function) {
    return instruction->opcode == TN__OP_APPLY && instruction->detail == function &&
           instruction->level == TN__PER_ELEMENT;
}

static bool is_sign_of_position(const tn__instruction *all, const tn__instruction *instruction) {
    return applies(instruction, TN__FN_SIGNBIT) && all[instruction->argument[0]].opcode == TN__OP_POSITION;
}

const tn__instruction *tn__host_reader_of(const tn__host_builder *build, int index) {
    const tn__instruction *all = build->kernel->program, *instruction = &all[index];
    if (instruction->argument_count != 1)
        return instruction;
    const tn__instruction *inner = &all[instruction->argument[0]];
    bool sums_products = instruction->opcode == TN__OP_REDUCE && instruction->detail == TN__SUM &&
                         (applies(inner, TN__FN_MUL) || applies(inner, TN__FN_SQUARE)) &&
                         (inner->type == TN_F32 || inner->type == TN_F64) &&
                         build->readers[instruction->argument[0]] == 1;
    return sums_products || is_sign_of_position(all, instruction) ? inner : instruction;
}

tn__host_packing tn__host_packing_of(const tn__host_builder *build, const tn__instruction *instruction) {
    const tn__instruction *all = build->kernel->program;
    tn_dtype type = (tn_dtype)instruction->type;
    if (!tn__is_narrow(type))
        return TN__IN_LANES;
    if (instruction->opcode == TN__OP_LOAD || instruction->opcode == TN__OP_GATHER ||
        instruction->opcode == TN__OP_STORE)
        return TN__PACKED;
    bool chooses = instruction->opcode == TN__OP_SELECT && instruction->level == TN__PER_ELEMENT;
    bool stays = chooses || (instruction->opcode == TN__OP_APPLY && instruction->level == TN__PER_ELEMENT &&
                             build->program->loops->packed((tn__function)instruction->detail, type));
    for (int a = chooses; stays && a < instruction->argument_count; a++) {
        int argument = instruction->argument[a];
        stays = all[argument].level == TN__UNIFORM ||
                (all[argument].level == TN__PER_ELEMENT && build->packing[argument] == TN__PACKED);
    }
    return stays ? TN__PACKED : TN__IN_LANES;
}

/* Whether an instruction takes packed f16 or bf16 straight to f64. */
static bool skips_lanes(const tn__host_builder *build, int index) {
    const tn__instruction *all = build->kernel->program, *cast = &all[index];
    return cast->opcode == TN__OP_CAST && cast->type == TN_F64 && tn__is_half((tn_dtype)all[cast->argument[0]].type) &&
           build->packing[cast->argument[0]] == TN__PACKED;
}

tn__host_packing tn__host_packing_read(const tn__host_builder *build, int index, int which) {
    if (skips_lanes(build, index))
        return TN__PACKED;
    tn__opcode opcode = (tn__opcode)build->kernel->program[index].opcode;
    return which == 0 && (opcode == TN__OP_SELECT || opcode == TN__OP_GATHER) ? TN__IN_LANES
                                                                              : (tn__host_packing)build->packing[index];
}

int32_t tn__host_value_of(tn__host_builder *build, int index, tn__host_packing wanted) {
    int32_t *known = build->value[index];
    tn__host_packing own = (tn__host_packing)build->packing[index];
    if (known[wanted] == TN__HOST_NONE && known[own] == TN__HOST_NONE)
        known[own] = tn__host_emit_instruction(build, index);
    if (known[wanted] == TN__HOST_NONE)
        known[wanted] = repack(build, known[own], (tn_dtype)build->kernel->program[index].type, wanted);
    return known[wanted];
}

int32_t tn__host_argument_of(tn__host_builder *build, int index, int which) {
    const tn__instruction *reader = tn__host_reader_of(build, index);
    int argument = reader->argument[which];
    tn__host_packing wanted = tn__host_packing_read(build, index, which);
    int32_t value = tn__host_value_of(build, argument, wanted), *spread = &build->spread[argument][wanted];
    tn__level level = (tn__level)build->kernel->program[argument].level;
    if (level >= tn__host_reading_level(reader))
        return value;
    tn__host_step step = conversion(value, NULL, build->program->steps[value].size);
    step.kept = level == TN__PER_ROW && build->program->tiling.rows_across;
    if (*spread == TN__HOST_NONE)
        *spread = tn__host_emit(build, step, TN__STEP_SPREAD, "spread");
    return *spread;
}

/* Instructions. */

static int32_t emit_store(tn__host_builder *build, tn__host_step step) {
    tn__host_program *program = build->program;
    tn__host_step *source = &program->steps[step.argument[0]];
    bool early = program->operands[step.slot].aliased && step.argument[0] <= build->last_aliased_load;
    if (source->target == TN__HOST_NONE && step.argument[0] >= program->phase_start[build->phase] && !early &&
        !source->kept)
        source->target = step.slot;
    step.size = 0;
    return tn__host_emit(build, step, TN__STEP_STORE, "store");
}

static bool repeats_down(const tn__host_builder *build, int slot) {
    const tn__layout *down = &build->program->operands[slot].access.down;
    return tn__host_is_pass(build->phase) && down->shape.rank == 1 && down->stride[0] == 0 && down->shape.size[0] > 1;
}

static int32_t emit_read(tn__host_builder *build, tn__host_step step, tn__host_action action) {
    step.kept = action == TN__STEP_LOAD && repeats_down(build, step.slot);
    int32_t value = tn__host_emit(build, step, action, action == TN__STEP_LOAD ? "load" : "gather");
    if (build->program->operands[step.slot].aliased)
        build->last_aliased_load = value;
    build->program->cost += !tn__host_is_pass(build->phase) ? 0 : action == TN__STEP_LOAD ? 1 : COSTLY_STEP;
    return value;
}

/* Whether a result can be a value that its type does not have. */
static bool needs_fitting(tn__function function, tn_dtype type) {
    enum { NEVER = 1, NOT_FOR_FLOATS };
    static const uint8_t exact[TN__FUNCTION_COUNT] = {[TN__FN_BITWISE_AND] = NEVER,
                                                      [TN__FN_BITWISE_OR] = NEVER,
                                                      [TN__FN_BITWISE_XOR] = NEVER,
                                                      [TN__FN_BITWISE_RIGHT_SHIFT] = NEVER,
                                                      [TN__FN_MAXIMUM] = NEVER,
                                                      [TN__FN_MINIMUM] = NEVER,
                                                      [TN__FN_AT_LEAST] = NEVER,
                                                      [TN__FN_AT_MOST] = NEVER,
                                                      [TN__FN_UNLESS_NAN] = NEVER,
                                                      [TN__FN_FINITE] = NEVER,
                                                      [TN__FN_POSITIVE] = NEVER,
                                                      [TN__FN_SIGN] = NEVER,
                                                      [TN__FN_RELU] = NEVER,
                                                      [TN__FN_FLOOR] = NEVER,
                                                      [TN__FN_CEIL] = NEVER,
                                                      [TN__FN_TRUNC] = NEVER,
                                                      [TN__FN_ROUND] = NEVER,
                                                      [TN__FN_COPYSIGN] = NEVER,
                                                      [TN__FN_NEGATIVE] = NOT_FOR_FLOATS,
                                                      [TN__FN_ABS] = NOT_FOR_FLOATS};
    tn__type_rule rule = tn__functions[function].rule;
    return rule != TN__TEST && rule != TN__LOGIC && exact[function] != NEVER &&
           !(exact[function] && tn__is_float(type));
}

/* Whether a kernel does nothing at each point but apply one cheap function to dense loads. Its loop needs no jumps.
 * Beyond the cache, a chain gains more by fetching ahead. */
static bool is_lone(const tn__host_builder *build, int index) {
    enum { CACHED_POINTS = 1 << 21 };
    const tn__instruction *all = build->kernel->program;
    if (tn__shape_count(&build->kernel->space) > CACHED_POINTS || tn__functions[all[index].detail].cost == TN__COSTLY ||
        tn__is_narrow((tn_dtype)all[index].type))
        return false;
    for (int i = 0; i < build->kernel->instruction_count; i++) {
        bool streams = all[i].opcode == TN__OP_LOAD && all[i].level == TN__PER_ELEMENT &&
                       build->program->operands[all[i].slot].access.across.stride[0] != 0;
        if (i != index && !streams && all[i].opcode != TN__OP_STORE)
            return false;
    }
    return true;
}

static int32_t emit_apply(tn__host_builder *build, tn__host_step step, int index, tn_dtype from) {
    tn__function function = (tn__function)build->kernel->program[index].detail;
    const tn__function_row *row = &tn__functions[function];
    if (build->packing[index] == TN__PACKED) {
        step.loop = build->program->loops->packed(function, from);
        return emit(build, step, row->name);
    }
    build->program->cost += tn__host_is_pass(build->phase) && row->cost == TN__COSTLY ? COSTLY_STEP : 0;
    step.loop = loops_for(build, from)->apply[function];
    const tn__host_links *links = links_for(build, from), *truths = links_for_truths(build, &step, from);
    if (truths && truths->logic[function])
        return emit_link(build, step, (tn__host_linkage){.code = {truths->logic[function], truths->logic[function]}},
                         TN_F32, row->name);
    int32_t value = links && links->apply[function] && !is_lone(build, index)
                        ? emit_link(build, step,
                                    (tn__host_linkage){.code = {links->apply[function], links->reversed[function]},
                                                       .keep = row->rule == TN__TEST ? links->keep[TN_BOOL] : NULL},
                                    from, row->name)
                        : emit(build, step, row->name);
    return needs_fitting(function, from) ? fit(build, value, from) : value;
}

static int32_t emit_select(tn__host_builder *build, tn__host_step step, tn_dtype type) {
    const tn__host_step *condition = &build->program->steps[step.argument[0]];
    const tn__host_links *links = links_for(build, type);
    step.loop = step.size < 4 ? build->program->loops->select_packed[step.size] : loops_for(build, type)->select;
    if (condition->action == TN__STEP_SIGN) {
        step.slot = condition->slot;
        build->program->tested |= UINT32_C(1) << step.slot;
        return tn__host_emit(build, step, TN__STEP_CHOOSE, "choose");
    }
    if (!links || step.size < 4)
        return emit(build, step, "select");
    return emit_link(build, step, (tn__host_linkage){.take = links->take[TN_BOOL], .code = {links->select}}, type,
                     "select");
}

int32_t tn__host_emit_fold(tn__host_builder *build, tn__host_step step, int index) {
    step.slot = build->accumulator[index];
    step.size = 0;
    return tn__host_emit(build, step, TN__STEP_FOLD, "fold");
}

/* Whether a step loads lines that are too long to share a dense tile. */
static bool loads_long_lines(const tn__host_builder *build, const tn__host_step *step) {
    const tn__layout *line = &build->program->operands[step->slot].access.across;
    return step->action == TN__STEP_LOAD && line->stride[line->shape.rank - 1] == 1 &&
           tn__shape_count(&line->shape) > TN__HOST_WIDEST_FOLD;
}

/* Whether a sum is taken in the same pass as another reduction. */
static bool shares_pass(const tn__host_builder *build, int index) {
    const tn__instruction *all = build->kernel->program;
    for (int i = 0; i < build->kernel->instruction_count; i++)
        if (all[i].opcode == TN__OP_REDUCE && all[i].detail == TN__SUM && all[i].stage == all[index].stage)
            return true;
    return false;
}

/* A reduction of products, of what a chain computes, or down lines that would have to be copied starts within a chain.
 * Then its fold is left to the end of the pass. */
static int32_t emit_reduce(tn__host_builder *build, tn__host_step step, int index, tn_dtype from) {
    const tn__instruction *instruction = &build->kernel->program[index], *reader = tn__host_reader_of(build, index);
    const tn__host_step *source = &build->program->steps[step.argument[0]];
    const tn__host_links *links = links_for(build, from);
    bool gains = reader != instruction || source->action == TN__STEP_LINK ||
                 (instruction->detail != TN__SUM && shares_pass(build, index)) ||
                 (build->program->tiling.rows_across && loads_long_lines(build, source));
    if (!links || !links->fold[instruction->detail][0] || !gains)
        return tn__host_emit_fold(build, step, index);
    tn__function terms = reader == instruction ? TN__FN_POSITIVE : (tn__function)reader->detail;
    tn__host_link_code *const *code = terms == TN__FN_MUL      ? links->sum_products
                                      : terms == TN__FN_SQUARE ? links->sum_squares
                                                               : links->fold[instruction->detail];
    step.loop = loops_for(build, from)->apply[terms];
    return emit_link(build, step, (tn__host_linkage){.code = {code[0], code[1]}, .folds = true, .passes_on = true},
                     from, "partial results");
}

int32_t tn__host_emit_instruction(tn__host_builder *build, int index) {
    const tn__instruction *all = build->kernel->program, *instruction = &all[index],
                          *reader = tn__host_reader_of(build, index);
    tn_dtype type = (tn_dtype)instruction->type;
    tn_dtype from = instruction->argument_count ? (tn_dtype)all[instruction->argument[0]].type : type;
    tn__host_step step = {.argument_count = reader->argument_count, .slot = reader->slot};
    step.size = (uint8_t)(build->packing[index] == TN__PACKED ? tn__types[type].size : tn__host_lane_size(type));
    /* A select's condition comes last, since a chain must hold it. */
    for (int i = 0, skipped = instruction->opcode == TN__OP_SELECT; i < reader->argument_count; i++)
        step.argument[(i + skipped) % 3] = tn__host_argument_of(build, index, (i + skipped) % 3);
    if (is_sign_of_position(all, instruction)) {
        step.kept = repeats_down(build, step.slot);
        return tn__host_emit(build, step, TN__STEP_SIGN, "sign");
    }
    switch ((tn__opcode)instruction->opcode) {
    case TN__OP_LOAD:
        return emit_read(build, step, TN__STEP_LOAD);
    case TN__OP_GATHER:
        return emit_read(build, step, TN__STEP_GATHER);
    case TN__OP_POSITION:
        step.kept = repeats_down(build, step.slot);
        return tn__host_emit(build, step, TN__STEP_POSITION, "position");
    case TN__OP_SCALAR:
        return tn__host_emit(build, step, TN__STEP_SCALAR, "scalar");
    case TN__OP_CHECK:
        step.slot = instruction->detail;
        return tn__host_emit(build, step, TN__STEP_CHECK, "check");
    case TN__OP_PRODUCT:
        return fit(build, tn__host_emit(build, step, TN__STEP_PRODUCT, "product"), type);
    case TN__OP_APPLY:
        return emit_apply(build, step, index, from);
    case TN__OP_CAST:
        if (skips_lanes(build, index))
            return emit_to_f64(build, step.argument[0], from);
        return type == from || type == tn__widened(from) ? step.argument[0]
                                                         : emit_cast(build, step.argument[0], from, type);
    case TN__OP_SELECT:
        return emit_select(build, step, type);
    case TN__OP_REDUCE:
        return emit_reduce(build, step, index, from);
    case TN__OP_STORE:
        break;
    }
    return emit_store(build, step);
}
