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

/* The registers that so many are worth. */
static int64_t ample_words(const tn__cl_tuning *tuning) { return 3 * tuning->rowwise_most_words / 2; }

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
    int64_t ample = tn__min(tn__min(ample_words(tuning) / words, affordable), AMPLE);
    bool is_only_read = !teams->across && teams->width > 1 && !stores_elements(emitter->kernel);
    ample *= is_only_read && teams->vectors >= LONG && ample == AMPLE ? 2 : 1;
    if (!has_many_rows || teams->vectors > ample * tuning->rowwise_group * (is_only_read ? 2 : 1))
        return (holding){usual, most};
    return (holding){tn__max(usual, ample), tn__max(most, ample)};
}

/* What a point loads that no other row does. */
static int64_t own_bytes(const tn__kernel *kernel) {
    int64_t bytes = 0;
    for (const tn__instruction *at = kernel->program; at < kernel->program + kernel->instruction_count; at++)
        if (at->opcode == TN__OP_LOAD && tn__is_streamed(kernel, at) && !is_same_in_all_rows(kernel, at->slot) &&
            tn__spacing(kernel, at->slot, TN__COLUMNS))
            bytes += (int64_t)tn__types[at->type].size;
    return bytes;
}

static int64_t row_bytes(const tn__kernel *kernel) { return own_bytes(kernel) * tn__section_size(kernel, TN__COLUMNS); }

enum { VECTOR = 16, HUGE_ROW = 128 << 10 }; /* bytes */

/* Loading shared values again frees registers, but a team then waits for them between its passes. That gains nothing
 * where a usual group has the registers anyway, or where one row fills a compute unit either way. */
static bool repays_reloading(const tn__emitter *emitter, const tn__teams *teams) {
    enum { LONGEST = 4096 }; /* vectors */
    const tn__kernel *kernel = emitter->kernel;
    const tn__cl_tuning *tuning = &emitter->cl->tuning;
    keeping all = keeping_of(kernel, false);
    bool fits = teams->width * words_held(kernel, &all) * AMPLE <= ample_words(tuning) &&
                teams->vectors <= AMPLE * tuning->rowwise_group;
    bool is_huge = teams->vectors > LONGEST || (row_bytes(kernel) >= HUGE_ROW && teams->width < 8);
    return !fits && !is_huge && !takes_indices(kernel);
}

/* A team that fills a compute unit leaves memory idle while it adds up. Smaller ones overlap, and that repays loading a
 * cheap program's row again, as long as the second cache holds the rows of all that run at once. */
static void share_unit(const tn__emitter *emitter, tn__teams *teams, holding *holds) {
    enum { TEAM = 512, CACHED = 64 << 10, HELD = 4 };
    if (teams->team < TEAM || teams->across || row_bytes(emitter->kernel) > CACHED || !tn__is_cheap(emitter->kernel) ||
        !stores_elements(emitter->kernel) || teams->rows < 2 * (int64_t)emitter->cl->base.info.compute_units)
        return;
    teams->team = holds->most < HELD ? TEAM / 2 : TEAM;
    holds->most = tn__min(2 * holds->most, HELD);
}

/* The groups that a compute unit has registers for, if a work-item holds so many words. */
static int64_t groups_holding(int64_t group, int64_t words) {
    enum { REGISTERS = 1 << 16, OTHERS = 32, WARP_REGISTERS = 8 };
    int64_t each = tn__ceil_div(words + OTHERS, WARP_REGISTERS) * WARP_REGISTERS;
    return tn__max(REGISTERS / (group * each), 1);
}

/* A team asks for no memory while it computes and stores, so it first has the second cache fetch the row that is about
 * to start. That only disturbs a kernel that is bound by its loads: one that stores nothing and reads more than 16
 * bits for a point, or whose rows are huge and have several operands. */
static void emit_prefetching(tn__emitter *emitter, const tn__teams *teams, bool fills) {
    enum { LINE = 128, UNIT_AHEAD = 48 << 10 }; /* bytes */
    const tn__kernel *kernel = emitter->kernel;
    int64_t bytes = row_bytes(kernel), lanes = tn__natural_width(kernel, TN__COLUMNS);
    bool has_hook = emitter->cl->capability >= 90 && tn__cl_path_on(emitter->cl, TN__CL_WARP);
    bool has_one_operand = own_bytes(kernel) * lanes <= VECTOR;
    bool prefetches = fills && has_hook && !teams->across && teams->width == lanes && bytes > 0 &&
                      (stores_elements(kernel) || own_bytes(kernel) <= 2) &&
                      (has_one_operand ? bytes <= HUGE_ROW : bytes < HUGE_ROW);
    tn__emit_define(emitter, "PREFETCHES", prefetches);
    if (!prefetches)
        return;
    tn__emit_define(emitter, "LINE_COLUMNS", LINE / VECTOR * lanes);
    tn__emit_number(emitter, "rows_ahead", UNIT_AHEAD * (int64_t)emitter->cl->base.info.compute_units / bytes);
    tn__emit_prefetch(emitter);
}

/* A row goes to a team that holds it with the usual number of registers each. A longer row takes more registers, then
 * a larger group, and what is left of it then is loaded in each pass. */
static tn_status rowwise(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    enum { RUN = 128 }; /* bytes */
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    const tn__cl *cl = emitter->cl;
    tn__teams teams = tn__teams_for(emitter, 8, *group);
    bool fills = teams.rows * teams.vectors > cl->tuning.rowwise_group * (int64_t)cl->base.info.compute_units;
    bool has_many_rows = teams.rows > (int64_t)cl->base.info.compute_units;
    keeping kept = keeping_of(kernel, has_many_rows && repays_reloading(emitter, &teams));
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

    if (fills && !teams.across && held > AMPLE && teams.team > usual_group && !stores_elements(kernel))
        tn__allow_registers(emitter, groups_holding(teams.group, held * words));
    tn__emit_define(emitter, "HELD", held);
    tn__emit_define(emitter, "FILLED", filled_count(&teams, held, is_widest && held > AMPLE));
    teams.is_fixed |= teams.team > usual_group; /* it is the whole group, whose size is fixed */
    tn__emit_define(emitter, "LONG_ROWS", needed > held);
    tn__emit_define(emitter, "REDUCING_PASSES", reducing_passes(kernel));
    tn__emit_define(emitter, "TAKES_INDICES", takes_indices(kernel));
    emit_reloading(emitter, &kept);
    tn__emit_teams(emitter, &teams);
    emit_prefetching(emitter, &teams, fills);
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
