/* Scatters into lines that local memory holds, whole or in a few ranges; see scatter_staged.cl. */
#include "backend/opencl/array/scatter.h"

extern const char tn__source_scatter_staged[];

enum {
    TEAM = 32,
    ITEMS = 8,
    STRIDE = TEAM * ITEMS,
    BUCKETS = 256,
    MOST_TEAMS = 8,
    MOST_RANGES = 8,
    LONGEST_SPAN = 1 << 13,
    BANKS = 32,
    LARGE_ROOM = 96 * 1024 /* bytes: two such groups share a compute unit, and leave it some cache */
};

static int64_t value_bytes(const tn__kernel *kernel) {
    return (int64_t)tn__value_bytes(kernel->operands[TN__SCATTER_VALUES].type);
}

/* The cells that a team needs, and enough more that the teams' first lie in different banks of local memory. */
static int64_t pitch_of(const tn__kernel *kernel, int64_t span, int64_t teams) {
    int64_t bytes = STRIDE * (int64_t)sizeof(cl_ushort) + BUCKETS * (int64_t)sizeof(cl_uint);
    return tn__round_up(span + 1 + STRIDE + tn__ceil_div(bytes, value_bytes(kernel)), BANKS) + BANKS / teams;
}

/* In cells. The driver may want a little for itself. */
static int64_t room_of(const tn__cl *cl, const tn__kernel *kernel) {
    return ((int64_t)cl->base.info.local_bytes - 256) / value_bytes(kernel);
}

static int64_t ranges_of(const tn__cl *cl, const tn__kernel *kernel) {
    int64_t longest = tn__min(room_of(cl, kernel) - pitch_of(kernel, 0, 1) - BANKS, LONGEST_SPAN);
    return longest > 0 ? tn__ceil_div(tn__lines_of(kernel, TN__SCATTER_TARGET).length, longest) : INT64_MAX;
}

/* A team's time grows with the length of its line, and a sort's with the number of all indices. */
bool tn__suits_staged_scatter(const tn__cl *cl, const tn__kernel *kernel) {
    enum { SPARSEST = 16, LENGTH_OF_A_SORT = 1 << 13, LINES_TO_A_SORT = 128, WIDE = 32, FEW = 1 << 19 };
    tn__lines values = tn__lines_of(kernel, TN__SCATTER_VALUES);
    bool moves_rows = values.inner >= WIDE && tn__lines_of(kernel, TN__SCATTER_INDEX).inner == 1;
    return ranges_of(cl, kernel) <= MOST_RANGES &&
           tn__lines_of(kernel, TN__SCATTER_TARGET).length / SPARSEST <= values.length &&
           values.length <= LENGTH_OF_A_SORT + values.count * values.length / LINES_TO_A_SORT &&
           (!moves_rows || values.count * values.length <= FEW);
}

static tn_status staged(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    (void)context;
    const tn__kernel *kernel = emitter->kernel;
    tn__lines target = tn__lines_of(kernel, TN__SCATTER_TARGET);
    const tn__cl *cl = emitter->cl;
    int64_t length = tn__lines_of(kernel, TN__SCATTER_VALUES).length, ranges = ranges_of(cl, kernel);
    int64_t merged = target.inner == 1 && ranges == 1 ? STRIDE / tn__max(tn__max(length, target.length), 1) : 1;
    merged = tn__max(merged, 1);
    int64_t span = tn__ceil_div(merged * target.length, ranges), team = tn__min(*group, TEAM);
    int64_t teams = tn__min(tn__power_above(target.inner), *group / team);
    /* Few teams move pieces that are smaller than memory gives out. Only a declared array gets a large room. */
    bool is_large = teams * pitch_of(kernel, span, teams) > room_of(cl, kernel) &&
                    target.count / teams >= cl->base.info.compute_units && tn__local_room(emitter->cl) >= LARGE_ROOM;
    int64_t room = is_large ? LARGE_ROOM / value_bytes(kernel) : room_of(cl, kernel);
    while (teams > 1 && teams * pitch_of(kernel, span, teams) > room)
        teams /= 2;
    int64_t pitch = pitch_of(kernel, span, teams), bundles = tn__ceil_div(target.inner, teams);

    tn__emit_define(emitter, "GROUP", team); /* for peers.cl, to which any larger one is the same */
    tn__emit_define(emitter, "LARGE_ROOM", is_large ? room : 0);
    tn__emit_define(emitter, "MERGES", merged > 1);
    tn__emit_define(emitter, "ITEMS", ITEMS);
    tn__emit_define(emitter, "PLACE_BITS", span < 1 << 9 ? 9 : span < 1 << 12 ? 12 : 14);
    tn__emit_number(emitter, "teams_shift", tn__log2(teams));
    tn__emit_number(emitter, "span", span);
    tn__emit_number(emitter, "pitch", pitch);
    tn__emit_number(emitter, "merged", merged);
    tn__emit_divisor(emitter, "bundles", bundles);
    tn__emit_scatter(emitter);
    tn__emit_peers(emitter);
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_scatter_staged, "scatter_staged", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, team * teams, group))
        return TN_OK;
    tn__cl_describe(routine, "scatter staged");
    size_t groups = (size_t)(tn__ceil_div(target.count / target.inner, merged) * bundles);
    tn__emit_step(emitter, routine, &function,
                  (tn__cl_range){2, {groups, (size_t)tn__ceil_div(target.length, span)}, {(size_t)(team * teams), 1}});
    tn__pass_faults(emitter, routine);
    if (!is_large)
        tn__cl_pass_bytes(routine, NULL, (size_t)(teams * pitch * value_bytes(kernel)));
    return TN_OK;
}

tn_status tn__prepare_staged_scatter(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, staged, NULL, (int64_t)TEAM * MOST_TEAMS, routine);
}
