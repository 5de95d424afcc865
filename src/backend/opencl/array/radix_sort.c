/* Long lines are sorted a byte at a time; see radix_sort.cl. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_radix_sort[];

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, FEW_TILES = 192 };

typedef struct sorter {
    const tn__sort *sort;
    int64_t group, tiles, last_pass;
    size_t index_bytes;
    tn__place counts, needed;
    tn__cl_function count_digits, deal_digits;
} sorter;

/* The elements and their positions before or after a pass. */
typedef struct side {
    tn__place values, positions;
    int64_t inner;
} side;

/* Without a scan, each group reads the counts of all its line's tiles. */
static bool is_scanned(const sorter *s) {
    return s->tiles > FEW_TILES || s->sort->x.count * s->tiles * s->tiles > (int64_t)FEW_TILES * FEW_TILES;
}

static tn_status compile(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    (void)routine;
    sorter *s = *(sorter *const *)context;
    const tn__sort *sort = s->sort;
    s->group = *group;
    s->index_bytes = tn__index_bytes(emitter);
    size_t cell_bytes = tn__value_bytes(sort->x.type) + (sort->gives_positions ? s->index_bytes : 0);
    int64_t items = cell_bytes <= 8 ? 16 : cell_bytes <= 12 ? 12 : 8;
    s->tiles = tn__ceil_div(sort->x.length, s->group * items);
    tn__emit_define(emitter, "CARRIES", sort->gives_positions);
    tn__emit_define(emitter, "GIVES_VALUES", sort->gives_values);
    tn__emit_define(emitter, "ITEMS", items);
    tn__emit_define(emitter, "STRIDED", sort->x.inner > 1);
    tn__emit_define(emitter, "SCANNED", is_scanned(s));
    tn__emit_keys(emitter, sort->x.type);
    tn__emit_prefix(emitter, s->group, "index_t");
    tn__emit_peers(emitter);
    TN__TRY(tn__emit_compile(emitter, tn__source_radix_sort, "count_digits", TN__CL_PLAIN, &s->count_digits));
    TN__TRY(tn__emit_compile(emitter, tn__source_radix_sort, "deal_digits", TN__CL_PLAIN, &s->deal_digits));
    if (tn__group_fits(emitter->cl, &s->count_digits, s->group, group))
        tn__group_fits(emitter->cl, &s->deal_digits, s->group, group);
    return TN_OK;
}

static void begin_step(const sorter *s, tn__cl_routine *routine, const tn__cl_function *function, int pass,
                       const side *from) {
    const tn__lines *x = &s->sort->x;
    tn__cl_step(routine, function, tn__cl_line((size_t)(x->count * s->tiles), (size_t)s->group));
    tn__cl_pass_int(routine, x->length, s->index_bytes);
    tn__cl_pass_int(routine, from->inner, s->index_bytes);
    tn__cl_pass_int(routine, s->tiles, s->index_bytes);
    tn__cl_pass_int(routine, pass, sizeof(cl_uint));
    tn__cl_pass_int(routine, s->last_pass, sizeof(cl_uint));
    tn__cl_pass_int(routine, s->sort->wanted.descending, sizeof(cl_uint));
    tn__cl_pass_int(routine, pass ? 0 : s->sort->limit, sizeof(cl_ulong));
    tn__cl_pass_int(routine, s->sort->lift, sizeof(cl_ulong));
    tn__cl_pass_int(routine, x->count * x->length, sizeof(cl_ulong));
    tn__pass_place(routine, from->values);
    tn__pass_place(routine, s->counts);
    tn__pass_place(routine, s->needed);
}

/* Two passes need only one half, and one needs none. */
static side spare_side(const sorter *s, tn__cl_routine *routine) {
    const tn__lines *x = &s->sort->x;
    int64_t count = tn__min(s->last_pass, 2) * x->count * x->length;
    tn__place values = tn__scratch_place(routine, count, tn__types[x->type].size);
    return (side){values, s->sort->gives_positions ? tn__scratch_place(routine, count, s->index_bytes) : values, 1};
}

tn_status tn__prepare_radix_sort(tn__cl *cl, const tn__kernel *kernel, const tn__sort *sort, tn__cl_routine *routine) {
    sorter s = {.sort = sort, .last_pass = (sort->bits - 1) / DIGIT_BITS};
    TN__TRY(tn__prepare_variant(cl, kernel, compile, &(sorter *){&s}, tn__line_group(cl), routine));
    const tn__lines *x = &sort->x;
    s.counts = tn__scratch_place(routine, x->count * DIGITS * s.tiles, s.index_bytes);
    s.needed = tn__scratch_place(routine, 1 + x->count * s.tiles, sizeof(cl_uint));
    tn__lines counts = {s.counts, s.index_bytes == sizeof(cl_uint) ? TN_U32 : TN_U64, x->count * DIGITS, s.tiles, 1};
    side spare = spare_side(&s, routine), from = {x->place, sort->is_labelled ? sort->labels : x->place, x->inner};
    for (int pass = 0; pass <= s.last_pass; pass++, from = spare) {
        bool is_last = pass == s.last_pass;
        side to = is_last ? (side){sort->values, sort->positions, x->inner} : spare;
        begin_step(&s, routine, &s.count_digits, pass, &from);
        if (is_scanned(&s))
            TN__TRY(tn__prepare_scan(cl, kernel, &counts, counts.place, TN__SUM, routine));
        begin_step(&s, routine, &s.deal_digits, pass, &from);
        tn__cl_pass_int(routine, pass > 0 || sort->is_labelled, sizeof(cl_uint));
        tn__pass_place(routine, from.positions);
        tn__pass_place(routine, to.values);
        tn__pass_place(routine, to.positions);
        tn__cl_pass_int(routine, is_last ? sort->wanted.first : 0, s.index_bytes);
        tn__cl_pass_int(routine, is_last ? sort->wanted.count : x->length, s.index_bytes);
        tn__cl_pass_int(routine, to.inner, s.index_bytes);
    }
    return TN_OK;
}
