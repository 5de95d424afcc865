#include "backend/opencl/array/teams.h"

#include "backend/opencl/build.h"

extern const char tn__source_teams[];

/* Whether more of the bytes run along the rows than along the columns. */
static bool runs_across(const tn__kernel *kernel) {
    int64_t lead = 0;
    for (int k = 0; k < kernel->instruction_count; k++) {
        if (!tn__is_streamed(kernel, &kernel->program[k]))
            continue;
        int slot = kernel->program[k].slot;
        int64_t rows = tn__spacing(kernel, slot, TN__ROWS), columns = tn__spacing(kernel, slot, TN__COLUMNS);
        if (rows && columns)
            lead += (rows < columns ? 1 : -1) * (int64_t)tn__types[kernel->operands[slot].type].size;
    }
    return lead > 0;
}

/* Whether vectors pay: some operand must take them whole. Only the kernel of one pass can finish an odd row. */
static bool suits(const tn__kernel *kernel, tn__section section, int64_t width) {
    if (tn__section_size(kernel, section) % width != 0 && (section == TN__ROWS || kernel->passes > 1))
        return false;
    for (int k = 0; k < kernel->instruction_count; k++)
        if (tn__is_streamed(kernel, &kernel->program[k]) &&
            tn__is_vector(kernel, kernel->program[k].slot, section, (int)width))
            return true;
    return false;
}

static int64_t loaded_bytes(const tn__kernel *kernel) {
    int64_t bytes = 0;
    for (const tn__instruction *at = kernel->program; at < kernel->program + kernel->instruction_count; at++)
        bytes += at->opcode == TN__OP_LOAD && tn__is_per_element(kernel, at) ? (int64_t)tn__types[at->type].size : 0;
    return bytes;
}

/* Across, each lane has sums of its own. Where those are large, more vectors in flight serve long sums better than
 * wider ones, unless the lanes share a load. */
static int64_t width_across(const tn__kernel *kernel) {
    enum { MOST_SUMS = 32 /* bytes */, LONG = 64, WIDEST = 8 };
    bool keeps = kernel->family != TN__REDUCE || kernel->passes > 1 || tn__section_size(kernel, TN__COLUMNS) < LONG;
    for (const tn__instruction *at = kernel->program; at < kernel->program + kernel->instruction_count; at++)
        keeps |=
            at->opcode == TN__OP_LOAD && tn__is_per_element(kernel, at) && !tn__spacing(kernel, at->slot, TN__ROWS);
    return keeps ? WIDEST : tn__power_below(tn__max(MOST_SUMS / (int64_t)tn__partial_bytes(kernel), 2));
}

tn__teams tn__teams_for(const tn__emitter *emitter, int64_t width, int64_t group) {
    enum { MOST_IN_FLIGHT = 96 }; /* bytes, whose registers would else keep other groups off a compute unit */
    const tn__kernel *kernel = emitter->kernel;
    int64_t copies = tn__affordable_copies(kernel), partial_bytes = (int64_t)tn__partial_bytes(kernel);
    tn__teams teams = {.across = runs_across(kernel)};
    tn__section section = teams.across ? TN__ROWS : TN__COLUMNS;
    teams.width = tn__min(tn__min(width, copies), tn__natural_width(kernel, section));
    while (teams.width > 1 && !suits(kernel, section, teams.width))
        teams.width /= 2;
    bool is_narrowed = teams.across && teams.width > width_across(kernel);
    if (is_narrowed)
        teams.width = width_across(kernel);
    teams.depth =
        tn__min(emitter->cl->tuning.reduce_depth * (teams.width == 1 || is_narrowed ? 2 : 1), copies / teams.width);
    while (teams.depth > 1 && teams.depth * teams.width * loaded_bytes(kernel) > MOST_IN_FLIGHT)
        teams.depth /= 2;

    int64_t rows_each = teams.across ? teams.width : 1;
    teams.rows = tn__section_size(kernel, TN__ROWS) / rows_each;
    teams.vectors = tn__section_size(kernel, TN__COLUMNS) / (teams.width / rows_each);
    int64_t room = (int64_t)emitter->cl->base.info.local_bytes / (rows_each * partial_bytes);
    teams.group = tn__power_below(tn__min(group, room - 1));
    return teams;
}

int64_t tn__largest_team(const tn__kernel *kernel, const tn__teams *teams, int64_t bytes) {
    if (!teams->across)
        return teams->group;
    int64_t run = kernel->space.size[kernel->first_axis[TN__COLUMNS] - 1];
    int64_t lanes = tn__min(run, bytes / 16 * tn__natural_width(kernel, TN__ROWS));
    return tn__max(teams->group / tn__power_above(tn__ceil_div(lanes, teams->width)), 1);
}

void tn__allow_registers(tn__emitter *emitter, int64_t groups) {
    if (emitter->cl->capability > 0 && emitter->cl->use_vendor_paths)
        tn__emit_format(emitter, TN__CL_DIRECTIVE ".minnctapersm %d\n", (int)groups);
}

void tn__emit_teams(tn__emitter *emitter, const tn__teams *teams) {
    const tn__kernel *kernel = emitter->kernel;
    tn__emit_define(emitter, "GROUP", teams->group);
    tn__emit_define(emitter, "GROUP_SHIFT", tn__log2(teams->group));
    tn__emit_define(emitter, "ACROSS", teams->across);
    tn__emit_define(emitter, "WIDTH", teams->width);
    tn__emit_define(emitter, "DEPTH", teams->depth);
    tn__emit_define(emitter, "PASSES", tn__max(kernel->passes, 1));
    tn__emit_number(emitter, "rows", tn__section_size(kernel, TN__ROWS));
    tn__emit_number(emitter, "columns", tn__section_size(kernel, TN__COLUMNS));
    (teams->is_fixed ? tn__emit_define : tn__emit_number)(emitter, "team_shift", tn__log2(teams->team));
    tn__emit_values(emitter);
    tn__emit_access(emitter, teams->across ? TN__ROWS : TN__COLUMNS, (int)teams->width, 0);
    if (teams->width > 1 && !teams->across)
        tn__emit_access(emitter, TN__COLUMNS, 1, 0);
    tn__emit_reductions(emitter);
    tn__emit_source(emitter, tn__source_teams);
}
