/* Reductions of several passes. */
#include "backend/opencl/array/teams.h"
#include "backend/opencl/build.h"
#include "backend/opencl/joint.h"
#include "base/function.h"

extern const char tn__source_rowwise[];

static int reducing_passes(const tn__kernel *kernel) {
    int64_t passes = 0;
    for (int k = 0; k < kernel->instruction_count; k++)
        if (kernel->program[k].opcode == TN__OP_REDUCE)
            passes = tn__max(passes, kernel->program[k].stage);
    return (int)passes;
}

static bool takes_indices(const tn__kernel *kernel) {
    bool takes = false;
    for (int k = 0; k < kernel->instruction_count; k++)
        takes |= kernel->program[k].opcode == TN__OP_CHECK || kernel->program[k].opcode == TN__OP_GATHER;
    return takes;
}

static bool stores_elements(const tn__kernel *kernel) {
    bool stores = false;
    for (int k = 0; k < kernel->instruction_count; k++)
        stores |= kernel->program[k].opcode == TN__OP_STORE && tn__is_per_element(kernel, &kernel->program[k]);
    return stores;
}

/* What becomes of a program's values between its passes. */
typedef struct keeping {
    int last_use[TN__MAX_INSTRUCTIONS];
    bool is_reloaded[TN__MAX_INSTRUCTIONS];
} keeping;

static bool is_same_in_all_rows(const tn__kernel *kernel, int slot) {
    bool same = true;
    for (int d = 0; d < kernel->first_axis[TN__COLUMNS]; d++)
        same &= kernel->operands[slot].layout.stride[d] == 0;
    return same;
}

/* With `reloads`, what all rows share, such as a norm's weights, comes from the cache in each pass that uses it. */
static keeping keeping_of(const tn__kernel *kernel, bool reloads) {
    keeping kept = {{0}, {0}};
    for (int k = 0; k < kernel->instruction_count; k++) {
        const tn__instruction *user = &kernel->program[k];
        int pass = user->opcode == TN__OP_STORE ? kernel->passes - 1 : user->stage - (user->opcode == TN__OP_REDUCE);
        bool is_shared =
            user->opcode == TN__OP_LOAD ? is_same_in_all_rows(kernel, user->slot) : user->opcode == TN__OP_CAST;
        for (int i = 0; i < user->argument_count; i++) {
            kept.last_use[user->argument[i]] = (int)tn__max(kept.last_use[user->argument[i]], pass);
            is_shared &= kept.is_reloaded[user->argument[i]];
        }
        kept.is_reloaded[k] = reloads && is_shared && tn__is_per_element(kernel, user) && user->stage == 0;
    }
    return kept;
}

/* The most 32-bit registers that one point takes from one pass to the next. */
static int64_t words_held(const tn__kernel *kernel, const keeping *kept) {
    int64_t most = 1;
    for (int pass = 0; pass + 1 < kernel->passes; pass++) {
        int64_t words = 0;
        for (int k = 0; k < kernel->instruction_count; k++) {
            const tn__instruction *value = &kernel->program[k];
            if (tn__is_per_element(kernel, value) && value->stage <= pass && kept->last_use[k] > pass &&
                !kept->is_reloaded[k])
                words += (int64_t)tn__value_bytes(value->type) / 4;
        }
        most = tn__max(most, words);
    }
    return most;
}

static void emit_reloading(tn__emitter *emitter, const keeping *kept) {
    bool any = false;
    tn__emit_source(emitter, "#define RELOAD(point, fresh)");
    for (int k = 0; k < emitter->kernel->instruction_count; k++) {
        if (!kept->is_reloaded[k] || kept->last_use[k] == 0)
            continue;
        tn__emit_format(emitter, " (point).v%d = (fresh).v%d;", k, k);
        any = true;
    }
    tn__emit_source(emitter, "\n");
    tn__emit_define(emitter, "RELOADS", any);
}

/* The next of 1, 2, 3, 4, 6, 8, 12, ...: few variants, and little waste. */
static int64_t rounded_count(int64_t count) {
    int64_t power = tn__power_above(count);
    return power >= 4 && count <= power / 4 * 3 ? power / 4 * 3 : power;
}

enum { AMPLE = 4 }; /* vectors in flight */

/* How many of its `held` vectors a work-item need not test for the row's end. A program for many lengths counts only
 * those that all of them have, and only where it `is_close`: no length has a count far below `held`. */
static int64_t filled_count(const tn__teams *teams, int64_t held, bool is_close) {
    int64_t filled = tn__min(teams->vectors / teams->team, held);
    if (teams->is_fixed || teams->vectors > held * teams->team)
        return filled;
    int64_t surely = held == tn__power_above(held) ? held / 4 * 3 : held / 3 * 2;
    return is_close && filled >= surely ? surely : 0;
}

/* How many vectors a work-item holds as a rule, and at most. */
typedef struct holding {
    int64_t usual, most;
} holding;

/* Four vectors in flight hide a row's own arithmetic, and are worth further registers in a group of the usual size. A
 * long row that is only read has registers for eight. */
static holding holding_of(const tn__emitter *emitter, const tn__teams *teams, int64_t words, bool has_many_rows) {
    enum { LONG = 512 };
    const tn__cl_tuning *tuning = &emitter->cl->tuning;
    int64_t affordable = 4 * (int64_t)tn__affordable_copies(emitter->kernel) / teams->width;
    int64_t most = tn__max(tn__min(tuning->rowwise_most_words / words, affordable), 1);
    int64_t usual = tn__min(tn__max(tuning->rowwise_words / words, 1), most);
    int64_t ample = tn__min(tn__min(3 * tuning->rowwise_most_words / 2 / words, affordable), AMPLE);
    bool is_only_read = !teams->across && teams->width > 1 && !stores_elements(emitter->kernel);
    ample *= is_only_read && teams->vectors >= LONG && ample == AMPLE ? 2 : 1;
    if (!has_many_rows || teams->vectors > ample * tuning->rowwise_group * (is_only_read ? 2 : 1))
        return (holding){usual, most};
    return (holding){tn__max(usual, ample), tn__max(most, ample)};
}

/* What a row loads that no other does. */
static int64_t row_bytes(const tn__kernel *kernel) {
    int64_t bytes = 0;
    for (const tn__instruction *at = kernel->program; at < kernel->program + kernel->instruction_count; at++)
        if (at->opcode == TN__OP_LOAD && tn__is_streamed(kernel, at) && !is_same_in_all_rows(kernel, at->slot) &&
            tn__spacing(kernel, at->slot, TN__COLUMNS))
            bytes += (int64_t)tn__types[at->type].size;
    return bytes * tn__section_size(kernel, TN__COLUMNS);
}

static bool is_cheap(const tn__kernel *kernel) {
    bool cheap = true;
    for (const tn__instruction *at = kernel->program; at < kernel->program + kernel->instruction_count; at++)
        cheap &= at->opcode != TN__OP_APPLY || tn__functions[at->detail].cost != TN__COSTLY ||
                 !tn__is_per_element(kernel, at);
    return cheap;
}

/* A team that fills a compute unit leaves memory idle while it adds up. Smaller ones overlap, and that repays loading a
 * cheap program's row again, as long as the second cache holds the rows of all that run at once. */
static void share_unit(const tn__emitter *emitter, tn__teams *teams, holding *holds) {
    enum { TEAM = 512, CACHED = 100 << 10, CACHED_BY_HALVES = 64 << 10, HELD = 4 };
    int64_t bytes = row_bytes(emitter->kernel);
    if (teams->team < TEAM || teams->across || bytes > CACHED || !is_cheap(emitter->kernel) ||
        !stores_elements(emitter->kernel) || teams->rows < 2 * (int64_t)emitter->cl->base.info.compute_units)
        return;
    teams->team = holds->most < HELD && bytes <= CACHED_BY_HALVES ? TEAM / 2 : TEAM;
    holds->most = tn__min(2 * holds->most, HELD);
}

/* Left to itself, NVIDIA's compiler saves registers by putting off some of a work-item's loads. It issues them all at
 * once if it is told how many it may use, which it is as a number of groups on a compute unit. */
static void allow_registers(tn__emitter *emitter, int64_t group, int64_t words) {
    enum { REGISTERS = 1 << 16, OTHERS = 32, WARP_REGISTERS = 8 };
    int64_t each = tn__ceil_div(words + OTHERS, WARP_REGISTERS) * WARP_REGISTERS;
    tn__emit_format(emitter, TN__CL_DIRECTIVE ".minnctapersm %d\n", (int)tn__max(REGISTERS / (group * each), 1));
}

/* A row goes to a team that holds it with the usual number of registers each. A longer row takes more registers, then
 * a larger group, and what is left of it then is loaded in each pass. */
static tn_status rowwise(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    enum { RUN = 128 /* bytes */, MOST_RELOADED = 4096 /* vectors */ };
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    const tn__cl *cl = emitter->cl;
    tn__teams teams = tn__teams_for(emitter, 8, *group);
    bool fills = teams.rows * teams.vectors > cl->tuning.rowwise_group * (int64_t)cl->base.info.compute_units;
    bool has_many_rows = teams.rows > (int64_t)cl->base.info.compute_units;
    keeping kept = keeping_of(kernel, has_many_rows && teams.vectors <= MOST_RELOADED && !takes_indices(kernel));
    int64_t words = teams.width * words_held(kernel, &kept);
    holding holds = holding_of(emitter, &teams, words, has_many_rows);
    /* Where sizes change, short rows leave registers unused rather than take a program of their own. Rows of the widest
     * vectors keep one smaller count, for the lengths of 3 times a power of two that are usual in networks. */
    bool is_widest = teams.width == tn__natural_width(kernel, teams.across ? TN__ROWS : TN__COLUMNS);
    int64_t least_held = is_widest ? tn__ceil_div(3 * holds.usual, 4) : holds.usual;
    bool shuffles = !teams.across && cl->capability > 0 && cl->use_vendor_paths;
    /* Work that cannot fill the device is spread as thinly as a warp allows, and where a team shuffles, that of a
     * short row is large enough to store whole lines of memory. */
    if (teams.vectors <= 32 && !fills)
        holds.usual = 1;
    else if (teams.vectors <= 32 && shuffles && is_widest && stores_elements(kernel))
        least_held = holds.usual = tn__min(holds.usual, 2);

    int64_t largest = tn__largest_team(kernel, &teams, RUN), fewest_teams = teams.group / largest;
    int64_t usual_group = tn__min(cl->tuning.rowwise_group, teams.group);
    int64_t usual_team = tn__min(tn__power_above(tn__ceil_div(teams.vectors, holds.usual)), usual_group / fewest_teams);
    teams.team = tn__min(tn__max(usual_team, tn__power_above(tn__ceil_div(teams.vectors, holds.most))), largest);
    share_unit(emitter, &teams, &holds);
    teams.is_fixed = fills && !teams.across && cl->capability > 0 && !kernel->columns_resized;
    /* Teams in one group wait for each other before they store. */
    teams.group =
        tn__max(teams.team * fewest_teams, teams.is_fixed && stores_elements(kernel) ? usual_group / 2 : usual_group);
    int64_t needed = tn__ceil_div(teams.vectors, teams.team);
    int64_t held = tn__min(kernel->columns_resized ? rounded_count(tn__max(needed, least_held)) : needed, holds.most);
    teams.depth = tn__min(teams.depth, 2); /* the registers are spoken for */

    if (fills && shuffles && held > AMPLE && teams.team > usual_group && !stores_elements(kernel))
        allow_registers(emitter, teams.group, held * words);
    tn__emit_define(emitter, "HELD", held);
    tn__emit_define(emitter, "FILLED", filled_count(&teams, held, is_widest && held > AMPLE));
    teams.is_fixed |= teams.team > usual_group; /* it is the whole group, whose size is fixed */
    tn__emit_define(emitter, "LONG_ROWS", needed > held);
    tn__emit_define(emitter, "REDUCING_PASSES", reducing_passes(kernel));
    tn__emit_define(emitter, "TAKES_INDICES", takes_indices(kernel));
    emit_reloading(emitter, &kept);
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
