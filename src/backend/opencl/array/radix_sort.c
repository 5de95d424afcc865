/* Long lines are sorted a byte at a time; see radix_sort.cl. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_radix_sort[];

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

typedef struct sorter {
    const tn__sort *sort;
    int64_t group, tiles;
    size_t index_bytes;
    tn__cl_function count_digits, deal_digits;
} sorter;

/* The elements and their positions before or after a pass. */
typedef struct side {
    tn__place values, positions;
    int64_t inner;
} side;

static tn_status compile(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    (void)routine;
    sorter *s = *(sorter *const *)context;
    const tn__sort *sort = s->sort;
    s->group = *group;
    s->index_bytes = tn__index_bytes(emitter);
    tn__emit_keys(emitter, sort->x.type);
    tn__emit_text(emitter, "typedef index_t payload_t;\n");
    tn__emit_define(emitter, "CARRIES", sort->gives_positions);
    tn__emit_define(emitter, "GIVES_VALUES", sort->gives_values);
    size_t cell_bytes = tn__value_bytes(sort->x.type) + (sort->gives_positions ? s->index_bytes : 0);
    s->tiles = tn__ceil_div(sort->x.length, tn__emit_digits(emitter, s->group, cell_bytes));
    TN__TRY(tn__emit_compile(emitter, tn__source_radix_sort, "count_digits", TN__CL_PLAIN, &s->count_digits));
    TN__TRY(tn__emit_compile(emitter, tn__source_radix_sort, "deal_digits", TN__CL_PLAIN, &s->deal_digits));
    if (tn__group_fits(emitter->cl, &s->count_digits, s->group, group))
        tn__group_fits(emitter->cl, &s->deal_digits, s->group, group);
    return TN_OK;
}

static void begin_step(const sorter *s, tn__cl_routine *routine, const tn__cl_function *function, int shift,
                       const side *from, tn__place ends) {
    tn__cl_step(routine, function, tn__cl_line((size_t)(s->sort->x.count * s->tiles), (size_t)s->group));
    tn__cl_pass_int(routine, s->sort->x.length, s->index_bytes);
    tn__cl_pass_int(routine, from->inner, s->index_bytes);
    tn__cl_pass_int(routine, s->tiles, s->index_bytes);
    tn__cl_pass_int(routine, shift, sizeof(cl_uint));
    tn__cl_pass_int(routine, s->sort->wanted.descending, sizeof(cl_uint));
    tn__pass_place(routine, from->values);
    tn__pass_place(routine, ends);
}

static side scratch_side(const sorter *s, tn__cl_routine *routine) {
    const tn__lines *x = &s->sort->x;
    tn__place values = tn__scratch_place(routine, x->count * x->length, x->place.size);
    return (side){values,
                  s->sort->gives_positions ? tn__scratch_place(routine, x->count * x->length, s->index_bytes) : values,
                  1};
}

tn_status tn__prepare_radix_sort(tn__cl *cl, const tn__kernel *kernel, const tn__sort *sort, tn__cl_routine *routine) {
    sorter s = {.sort = sort};
    TN__TRY(tn__prepare_variant(cl, kernel, compile, &(sorter *){&s}, tn__line_group(cl), routine));
    const tn__lines *x = &sort->x;
    tn__lines ends = {tn__scratch_place(routine, x->count * DIGITS * s.tiles, s.index_bytes),
                      s.index_bytes == sizeof(cl_uint) ? TN_U32 : TN_U64, x->count, DIGITS * s.tiles, 1};
    side from = {x->place, sort->is_labelled ? sort->labels : x->place, x->inner}, spares[2];
    for (int pass = 0, shift = 0; shift < sort->bits; pass++, shift += DIGIT_BITS) {
        bool is_last = shift + DIGIT_BITS >= sort->bits;
        if (pass < 2 && !is_last)
            spares[pass] = scratch_side(&s, routine);
        side to = is_last ? (side){sort->values, sort->positions, x->inner} : spares[pass % 2];

        begin_step(&s, routine, &s.count_digits, shift, &from, ends.place);
        TN__TRY(tn__prepare_scan(cl, kernel, &ends, ends.place, TN__SUM, routine));
        begin_step(&s, routine, &s.deal_digits, shift, &from, ends.place);
        tn__cl_pass_int(routine, tn__min(sort->bits - shift, DIGIT_BITS), sizeof(cl_uint));
        tn__cl_pass_int(routine, pass > 0 || sort->is_labelled, sizeof(cl_uint));
        tn__pass_place(routine, from.positions);
        tn__pass_place(routine, to.values);
        tn__pass_place(routine, to.positions);
        tn__cl_pass_int(routine, is_last ? sort->wanted.first : 0, s.index_bytes);
        tn__cl_pass_int(routine, is_last ? sort->wanted.count : x->length, s.index_bytes);
        tn__cl_pass_int(routine, to.inner, s.index_bytes);
        tn__cl_pass_int(routine, is_last, sizeof(cl_uint));
        from = to;
    }
    return TN_OK;
}
