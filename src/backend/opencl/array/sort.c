/* Stable sorts: the choice of a method, and the merge sort of short lines. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_sort[];

enum { ITEMS = 9 }; /* odd, so that neighbouring work-items start in different banks of local memory */

/* Keys and positions between two passes. */
typedef struct runs {
    tn__place keys, positions;
} runs;

typedef struct sorter {
    const tn__emitter *emitter;
    const tn__sort *sort;
    tn__cl_routine *routine;
    int64_t group, lines, length, inner, tiles;
    size_t key_bytes, index_bytes;
    tn__cl_function sort_tiles, find_paths, merge_runs;
} sorter;

static void begin_step(const sorter *s, const tn__cl_function *function, int64_t groups) {
    tn__cl_step(s->routine, function, tn__cl_line((size_t)groups, (size_t)s->group));
    tn__pass_index(s->emitter, s->routine, s->lines);
    tn__pass_index(s->emitter, s->routine, s->length);
    tn__pass_index(s->emitter, s->routine, s->inner);
    tn__pass_index(s->emitter, s->routine, s->tiles);
}

static void pass_outputs(const sorter *s, runs out, bool is_last) {
    tn__pass_place(s->routine, out.keys);
    tn__pass_place(s->routine, out.positions);
    tn__pass_place(s->routine, s->sort->positions);
    tn__pass_place(s->routine, s->sort->values);
    tn__pass_place(s->routine, s->sort->x.place);
    tn__pass_place(s->routine, s->sort->is_labelled ? s->sort->labels : s->sort->x.place);
    tn__cl_pass_int(s->routine, s->sort->is_labelled, sizeof(cl_uint));
    tn__pass_index(s->emitter, s->routine, s->sort->wanted.first);
    tn__pass_index(s->emitter, s->routine, s->sort->wanted.count);
    tn__cl_pass_int(s->routine, is_last, sizeof(cl_uint));
    tn__cl_pass_int(s->routine, s->sort->wanted.descending, sizeof(cl_uint));
}

/* Scratch memory for a pass that leaves runs of `run` keys. The last pass needs none. */
static runs runs_for(const sorter *s, int64_t run) {
    if (run >= s->length)
        return (runs){s->sort->positions, s->sort->positions};
    tn__place keys = tn__scratch_place(s->routine, s->lines * s->length, s->key_bytes);
    return (runs){keys, tn__scratch_place(s->routine, s->lines * s->length, s->index_bytes)};
}

static void add_steps(const sorter *s) {
    int64_t tile = s->group * ITEMS;
    int span_shift = tn__log2(tn__min(tn__power_above(tn__ceil_div(s->length, ITEMS)), s->group));
    runs sides[2] = {runs_for(s, tile), runs_for(s, 2 * tile)};
    begin_step(s, &s->sort_tiles, tn__ceil_div(s->lines, s->group >> span_shift) * s->tiles);
    pass_outputs(s, sides[0], s->tiles == 1);
    tn__cl_pass_int(s->routine, span_shift, sizeof(cl_uint));
    tn__cl_pass_int(s->routine, s->sort->limit, sizeof(cl_ulong));
    tn__cl_pass_int(s->routine, s->sort->lift, sizeof(cl_ulong));
    if (s->tiles == 1)
        return;

    tn__place paths = tn__scratch_place(s->routine, s->lines * s->tiles, s->index_bytes);
    for (int64_t run = tile, side = 0; run < s->length; run *= 2, side ^= 1) {
        begin_step(s, &s->find_paths, tn__ceil_div(s->lines * s->tiles, s->group));
        tn__pass_index(s->emitter, s->routine, run);
        tn__pass_place(s->routine, sides[side].keys);
        tn__pass_place(s->routine, paths);

        begin_step(s, &s->merge_runs, s->lines * s->tiles);
        pass_outputs(s, sides[side ^ 1], 2 * run >= s->length);
        tn__pass_index(s->emitter, s->routine, run);
        tn__pass_place(s->routine, sides[side].keys);
        tn__pass_place(s->routine, paths);
        tn__pass_place(s->routine, sides[side].positions);
    }
}

static tn_status merge_sort(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__lines *x = &((const tn__sort *)context)->x;
    tn__cl *cl = emitter->cl;
    sorter s = {emitter, context, routine, .lines = x->count, .length = x->length, .inner = x->inner};
    s.key_bytes = tn__value_bytes(x->type);
    s.index_bytes = tn__index_bytes(emitter);
    int64_t room = (int64_t)(cl->base.info.local_bytes / (ITEMS * (s.key_bytes + s.index_bytes)));
    s.group = tn__power_below(tn__min(*group, room));
    s.tiles = tn__ceil_div(s.length, s.group * ITEMS);

    tn__emit_define(emitter, "GROUP", s.group);
    tn__emit_define(emitter, "ITEMS", ITEMS);
    tn__emit_define(emitter, "GIVES_POSITIONS", s.sort->gives_positions);
    tn__emit_define(emitter, "GIVES_VALUES", s.sort->gives_values);
    tn__emit_keys(emitter, x->type);
    TN__TRY(tn__emit_compile(emitter, tn__source_sort, "sort_tiles", TN__CL_PLAIN, &s.sort_tiles));
    TN__TRY(tn__emit_compile(emitter, tn__source_sort, "find_paths", TN__CL_PLAIN, &s.find_paths));
    TN__TRY(tn__emit_compile(emitter, tn__source_sort, "merge_runs", TN__CL_PLAIN, &s.merge_runs));
    if (tn__group_fits(cl, &s.sort_tiles, s.group, group) && tn__group_fits(cl, &s.find_paths, s.group, group) &&
        tn__group_fits(cl, &s.merge_runs, s.group, group))
        add_steps(&s);
    return TN_OK;
}

/* A merge sort passes over memory for each doubling of its tile, and a radix sort for each byte. The second also needs
 * tiles that are much larger than their counts of digits, or else few of them. */
static bool suits_radix(const tn__cl *cl, const tn__sort *sort) {
    enum { FULL_GROUP = 128, FEW = 1 << 20 };
    int64_t group = tn__line_group(cl), tiles = tn__ceil_div(sort->x.length, 2 * group * ITEMS);
    return tn__log2(tn__power_above(tiles)) > tn__ceil_div(sort->bits, 8) &&
           (group >= FULL_GROUP || sort->x.count * sort->x.length <= FEW);
}

tn_status tn__prepare_sort(tn__cl *cl, const tn__kernel *kernel, const tn__sort *sort, tn__cl_routine *routine) {
    if (suits_radix(cl, sort))
        return tn__prepare_radix_sort(cl, kernel, sort, routine);
    /* A larger group is slower, but not by as much as a further pass. */
    int64_t group = cl->tuning.reduce_group;
    return tn__prepare_variant(cl, kernel, merge_sort, sort, sort->x.length > group * ITEMS ? 2 * group : group,
                               routine);
}

tn_status tn__cl_prepare_sort(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__sort sort = {.x = tn__lines_of(kernel, 0),
                     .bits = 8 * (int)tn__types[kernel->operands[0].type].size,
                     .wanted = kernel->parameters.sorting,
                     .positions = tn__operand_place(kernel, 1),
                     .values = tn__operand_place(kernel, 2),
                     .gives_positions = kernel->operands[1].stored,
                     .gives_values = kernel->operands[2].stored};
    int64_t length = sort.x.length;
    sort.wanted.count = sort.wanted.count ? sort.wanted.count : length;
    bool selects = length > 4 * tn__line_group(cl) && length <= INT32_MAX && 4 * sort.wanted.count <= length;
    if (selects)
        TN__TRY(tn__prepare_selection(cl, kernel, &sort, routine));
    tn__cl_describe(routine, "%s%s sort", selects ? "select, " : "", suits_radix(cl, &sort) ? "radix" : "merge");
    return tn__prepare_sort(cl, kernel, &sort, routine);
}
