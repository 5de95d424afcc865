/* Reductions of several passes. */
#include "backend/opencl/array/teams.h"
#include "backend/opencl/joint.h"

extern const char tn__source_rowwise[];

static int reducing_passes(const tn__kernel *kernel) {
    int64_t passes = 0;
    for (int k = 0; k < kernel->instruction_count; k++)
        if (kernel->program[k].opcode == TN__OP_REDUCE)
            passes = tn__max(passes, kernel->program[k].stage);
    return (int)passes;
}

/* Every member of a team repeats a row's own arithmetic. With more of that than a softmax has, small teams pay. */
static bool has_long_row_work(const tn__kernel *kernel) {
    int reductions = 0;
    for (int k = 0; k < kernel->instruction_count; k++)
        reductions += kernel->program[k].opcode == TN__OP_REDUCE;
    return reductions > 2;
}

static bool takes_indices(const tn__kernel *kernel) {
    bool takes = false;
    for (int k = 0; k < kernel->instruction_count; k++)
        takes |= kernel->program[k].opcode == TN__OP_CHECK || kernel->program[k].opcode == TN__OP_GATHER;
    return takes;
}

/* The most 32-bit registers that one point takes from one pass to the next. */
static int64_t words_held(const tn__kernel *kernel) {
    int last_use[TN__MAX_INSTRUCTIONS] = {0};
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *user = &kernel->program[k];
        int pass = user->opcode == TN__OP_STORE ? kernel->passes - 1 : user->stage - (user->opcode == TN__OP_REDUCE);
        for (int i = 0; i < user->argument_count; i++)
            last_use[user->argument[i]] = (int)tn__max(last_use[user->argument[i]], pass);
    }
    int64_t most = 1;
    for (int pass = 0; pass + 1 < kernel->passes; pass++) {
        int64_t words = 0;
        for (int k = 0; k < kernel->instruction_count; k++) {
            const tn__instruction *value = &kernel->program[k];
            if (tn__is_per_element(kernel, value) && value->stage <= pass && last_use[k] > pass)
                words += (int64_t)tn__value_bytes(value->type) / 4;
        }
        most = tn__max(most, words);
    }
    return most;
}

/* The next of 1, 2, 3, 4, 6, 8, 12, ...: few variants, and little waste. */
static int64_t rounded_count(int64_t count) {
    int64_t power = tn__power_above(count);
    return power >= 4 && count <= power / 4 * 3 ? power / 4 * 3 : power;
}

/* A row goes to a team that holds it with the usual number of registers each. A longer row takes more registers, then
 * a larger group, and what is left of it then is loaded in each pass. */
static tn_status rowwise(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    enum { RUN = 128 }; /* bytes */
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    const tn__cl_tuning *tuning = &emitter->cl->tuning;
    tn__teams teams = tn__teams_for(emitter, 8, *group);
    int64_t words = teams.width * words_held(kernel), copies = 4 * (int64_t)tn__affordable_copies(kernel);
    int64_t most_held = tn__max(tn__min(tuning->rowwise_most_words / words, copies / teams.width), 1);
    int64_t usual_held =
        has_long_row_work(kernel) ? most_held : tn__min(tn__max(tuning->rowwise_words / words, 1), most_held);
    /* Where sizes change, short rows leave registers unused rather than take a program of their own. Rows of the widest
     * vectors keep one smaller count, for the lengths of 3 times a power of two that are usual in networks. */
    bool is_widest = teams.width == tn__natural_width(kernel, teams.across ? TN__ROWS : TN__COLUMNS);
    int64_t least_held = is_widest ? tn__ceil_div(3 * usual_held, 4) : usual_held;
    /* Work that cannot fill the device is spread as thinly as a warp allows. */
    if (teams.vectors <= 32 &&
        teams.rows * teams.vectors <= tuning->rowwise_group * (int64_t)emitter->cl->base.info.compute_units)
        usual_held = 1;

    int64_t largest = tn__largest_team(kernel, &teams, RUN), fewest_teams = teams.group / largest;
    int64_t usual_group = tn__min(tuning->rowwise_group, teams.group);
    int64_t usual_team = tn__min(tn__power_above(tn__ceil_div(teams.vectors, usual_held)), usual_group / fewest_teams);
    teams.team = tn__min(tn__max(usual_team, tn__power_above(tn__ceil_div(teams.vectors, most_held))), largest);
    teams.group = tn__max(teams.team * fewest_teams, usual_group);
    int64_t needed = tn__ceil_div(teams.vectors, teams.team);
    int64_t held = tn__min(kernel->resized ? rounded_count(tn__max(needed, least_held)) : needed, most_held);
    teams.depth = tn__min(teams.depth, 2); /* the registers are spoken for */

    tn__emit_define(emitter, "HELD", held);
    tn__emit_define(emitter, "LONG_ROWS", needed > held);
    tn__emit_define(emitter, "REDUCING_PASSES", reducing_passes(kernel));
    tn__emit_define(emitter, "TAKES_INDICES", takes_indices(kernel));
    tn__emit_teams(emitter, &teams);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_rowwise, "rowwise", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, teams.group, group))
        return TN_OK;
    tn__cl_describe(routine, "rowwise %s vec%d x%d%s team %d", teams.across ? "across" : "along", (int)teams.width,
                    (int)held, needed > held ? "+" : "", (int)teams.team);
    tn__emit_step(emitter, routine, &function, tn__cl_line((size_t)tn__team_groups(&teams), (size_t)teams.group));
    tn__cl_allow_joint(routine);
    return TN_OK;
}

tn_status tn__prepare_rowwise(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, rowwise, NULL, cl->tuning.rowwise_largest_group, routine);
}
