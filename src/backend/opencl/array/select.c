/* A few places of each sorted line, without sorting it; see select.cl. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_select[];

enum { DIGITS = 256, ITEMS = 8, KINDS = 3 };
enum { COLLECT, CLEAR_COUNTS, COUNT_DIGITS, COUNT_KINDS, STAGES };

typedef struct selector {
    const tn__emitter *emitter;
    const tn__sort *sort;
    tn__cl_routine *routine;
    int64_t group, segment_length;
    tn__place counts, tallies;
    tn__cl_function functions[STAGES];
} selector;

/* Lines are cut when they are too few to fill the device, and long enough to repay a launch for each byte. */
static int64_t segment_length_for(const tn__cl *cl, const tn__lines *x, int64_t group) {
    enum { GROUPS = 8, SHORT = 8 }; /* for each compute unit; in tiles */
    int64_t tiles = tn__ceil_div(x->length, group * ITEMS);
    int64_t segments = GROUPS * tn__max(cl->base.info.compute_units, 1) / x->count;
    return tiles <= SHORT || segments < GROUPS / 2 ? x->length : tn__ceil_div(tiles, segments) * group * ITEMS;
}

static void add_step(const selector *s, int stage) {
    const tn__lines *x = &s->sort->x;
    size_t segments = stage == CLEAR_COUNTS ? 1 : (size_t)tn__ceil_div(x->length, s->segment_length);
    tn__cl_step(s->routine, &s->functions[stage],
                (tn__cl_range){2, {(size_t)x->count, segments}, {(size_t)s->group, 1}});
    tn__cl_pass_int(s->routine, x->length, sizeof(cl_uint));
    tn__pass_index(s->emitter, s->routine, x->inner);
    tn__cl_pass_int(s->routine, s->segment_length, sizeof(cl_uint));
    tn__cl_pass_int(s->routine, s->sort->wanted.first, sizeof(cl_uint));
    tn__cl_pass_int(s->routine, s->sort->wanted.count, sizeof(cl_uint));
    tn__cl_pass_int(s->routine, s->sort->wanted.descending, sizeof(cl_uint));
    tn__pass_place(s->routine, x->place);
    tn__pass_place(s->routine, s->counts);
    tn__pass_place(s->routine, s->tallies);
}

static tn_status select_places(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    static const char *const names[STAGES] = {"collect", "clear_counts", "count_digits", "count_kinds"};
    tn__sort *sort = *(tn__sort *const *)context;
    const tn__lines *x = &sort->x;
    selector s = {emitter,  sort,     routine, *group, segment_length_for(emitter->cl, x, *group),
                  x->place, x->place, {{0}}};
    int64_t segments = tn__ceil_div(x->length, s.segment_length), ends = sort->wanted.first ? 2 : 1;
    tn__emit_keys(emitter, x->type);
    tn__emit_prefix(emitter, s.group, "ulong");
    tn__emit_define(emitter, "ENDS", ends);
    tn__emit_define(emitter, "SPLIT", segments > 1);
    for (int stage = 0; stage < (segments > 1 ? STAGES : 1); stage++) {
        TN__TRY(tn__emit_compile(emitter, tn__source_select, names[stage], TN__CL_PLAIN, &s.functions[stage]));
        if (!tn__group_fits(emitter->cl, &s.functions[stage], s.group, group))
            return TN_OK;
    }

    if (segments > 1) {
        int64_t passes = (int64_t)x->place.size;
        s.counts = tn__scratch_place(routine, x->count * passes * ends * DIGITS, sizeof(cl_uint));
        s.tallies = tn__scratch_place(routine, x->count * segments * KINDS, sizeof(cl_uint));
        add_step(&s, CLEAR_COUNTS);
        for (int64_t pass = 0; pass < passes; pass++) {
            add_step(&s, COUNT_DIGITS);
            tn__cl_pass_int(routine, pass, sizeof(cl_uint));
        }
        add_step(&s, COUNT_KINDS);
    }
    add_step(&s, COLLECT);
    sort->x.length = sort->wanted.count;
    sort->x.place = tn__scratch_place(routine, x->count * x->length, x->place.size);
    sort->labels = tn__scratch_place(routine, x->count * x->length, tn__index_bytes(emitter));
    sort->is_labelled = true;
    sort->wanted.first = 0;
    tn__pass_place(routine, x->place);
    tn__pass_place(routine, sort->labels);
    return TN_OK;
}

tn_status tn__prepare_selection(tn__cl *cl, const tn__kernel *kernel, tn__sort *sort, tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, select_places, &sort, tn__line_group(cl), routine);
}
