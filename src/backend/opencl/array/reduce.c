/* Reductions of one pass. */
#include "backend/opencl/array/teams.h"

extern const char tn__source_reduce[];

/* The groups that keep the device busy. */
static int64_t wanted_groups(const tn__cl *cl, const tn__teams *teams) {
    int64_t each = cl->tuning.reduce_groups * tn__max(cl->tuning.reduce_group / teams->group, 1);
    return tn__min(each * tn__max(cl->base.info.compute_units, 1), TN__CL_COUNTERS);
}

/* A team is as large as its row can feed, and then shrinks while there are rows enough to fill the device: the more
 * each member takes, the less the team's total weighs. Long runs of few rows would leave one small team many splits to
 * join. */
static void size_team(const tn__emitter *emitter, tn__teams *teams, int64_t wanted) {
    enum { SHORT_RUN = 128, LONG_RUN = 512, WAVES = 4, JOINED_EACH = 8 }; /* runs in bytes */
    const tn__kernel *kernel = emitter->kernel;
    int64_t fed = tn__power_above(tn__ceil_div(teams->vectors, teams->depth));
    int64_t smallest = teams->across ? tn__largest_team(kernel, teams, LONG_RUN) : 32;
    teams->team = tn__min(fed, tn__largest_team(kernel, teams, SHORT_RUN));
    bool ample = teams->across && teams->rows * teams->vectors >= wanted * teams->group * teams->depth;
    while (teams->team > smallest && ((ample && 4 * wanted <= JOINED_EACH * teams->team * tn__team_groups(teams)) ||
                                      tn__team_groups(teams) >= 2 * WAVES * wanted))
        teams->team /= 2;
}

/* How many groups share a row. A second launch is worth it only for rows of some length. */
static int64_t splits_for(tn__cl *cl, const tn__teams *teams, int64_t wanted) {
    int64_t steps = tn__ceil_div(teams->vectors, teams->team * teams->depth);
    if (steps <= (tn__cl_path_on(cl, TN__CL_WARP) ? 2 : 8))
        return 1;
    int64_t splits = tn__max(tn__min(wanted / tn__team_groups(teams), steps), 1);
    return tn__ceil_div(steps, tn__ceil_div(steps, splits));
}

/* Whether a cheap program streams nothing but one operand of f64. Larger ones lose by a set number of registers. */
static bool only_reads_f64(const tn__kernel *kernel) {
    int streams = 0;
    bool reads_f64 = false;
    for (const tn__instruction *at = kernel->program; at < kernel->program + kernel->instruction_count; at++) {
        streams += tn__is_streamed(kernel, at);
        reads_f64 |= tn__is_streamed(kernel, at) && at->opcode == TN__OP_LOAD && at->type == TN_F64;
    }
    return streams == 1 && reads_f64 && tn__is_cheap(kernel);
}

static tn_status one_pass(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    enum { UNIT_ITEMS = 1024 }; /* of long sums across, which leaves each 64 registers */
    const tn__product_hook *hook = context;
    const tn__kernel *kernel = emitter->kernel;
    tn__cl *cl = emitter->cl;
    bool walks = hook && hook->tiles;
    tn__teams teams = tn__teams_for(emitter, walks ? 1 : hook ? hook->width : 8, *group);
    if (hook)
        teams.depth = tn__min(teams.depth, hook->depth);
    else if (teams.rows > teams.group) /* short rows would only load their first vector again */
        teams.depth = tn__min(teams.depth, tn__power_above(teams.vectors));
    int64_t wanted = wanted_groups(cl, &teams);
    size_team(emitter, &teams, wanted);
    if (walks)
        teams.team = teams.group;
    int64_t splits = walks ? tn__min(hook->tiles, wanted) : splits_for(cl, &teams, wanted);
    bool joins = splits > 1 && !tn__cl_path_on(cl, TN__CL_WARP);

    if (teams.across && splits > 1 && !hook && only_reads_f64(kernel))
        tn__allow_registers(emitter, tn__max(UNIT_ITEMS / teams.group, 1));
    tn__emit_define(emitter, "SPLIT", splits > 1);
    tn__emit_number(emitter, "splits", splits);
    tn__emit_product_hook(emitter, hook);
    tn__emit_teams(emitter, &teams);
    tn__cl_function reduce, join;
    TN__TRY(tn__emit_compile(emitter, tn__source_reduce, "reduce", TN__CL_PLAIN, &reduce));
    if (joins)
        TN__TRY(tn__emit_compile(emitter, tn__source_reduce, "join", TN__CL_PLAIN, &join));
    if (!tn__group_fits(cl, &reduce, teams.group, group) || (joins && !tn__group_fits(cl, &join, teams.group, group)))
        return TN_OK;

    tn__cl_describe(routine, "%s%sreduce %s vec%d x%d team %d", hook ? hook->name : "", hook ? " " : "",
                    teams.across ? "across" : "along", (int)teams.width, (int)teams.depth, (int)teams.team);
    size_t groups = (size_t)tn__team_groups(&teams), size = (size_t)teams.group;
    tn__cl_range range = {2, {groups, (size_t)splits}, {size, 1}};
    tn__emit_step(emitter, routine, &reduce, walks ? tn__cl_line((size_t)splits, size) : range);
    if (splits == 1)
        return TN_OK;
    size_t bytes = (size_t)(splits * tn__section_size(kernel, TN__ROWS)) * tn__partial_bytes(kernel);
    tn__place partials = tn__scratch_place(routine, (int64_t)bytes, 1);
    partials.arena_relative = emitter->arena_relative;
    tn__pass_place(routine, partials);
    tn__pass_place(routine, (tn__place){TN__COUNTERS, 0, sizeof(cl_uint), emitter->arena_relative});
    if (joins) {
        tn__emit_step(emitter, routine, &join, tn__cl_line(groups, size));
        tn__pass_place(routine, partials);
    }
    return TN_OK;
}

tn_status tn__cl_prepare_reduce(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__kernel merged = *kernel;
    merged.first_axis[TN__ROWS] = 0;
    if (kernel->passes > 1)
        return tn__prepare_rowwise(cl, &merged, routine);
    return tn__prepare_variant(cl, &merged, one_pass, NULL, cl->tuning.reduce_group, routine);
}

tn_status tn__cl_prepare_with_product(tn__cl *cl, const tn__kernel *kernel, const tn__product_hook *hook,
                                      tn__cl_routine *routine) {
    if (tn__partial_bytes(kernel) > 0)
        return tn__prepare_variant(cl, kernel, one_pass, hook, hook->tiles ? hook->group : cl->tuning.reduce_group,
                                   routine);
    tn__kernel map = *kernel;
    map.family = TN__MAP;
    return tn__prepare_plain_map(cl, &map, hook, routine);
}
