/* Running sums and products. */
#include "backend/opencl/array/lines.h"

extern const char tn__source_scan[];

enum {
    ITEMS = 9,          /* odd, so that neighbouring work-items start in different banks of local memory */
    CHAINED_BYTES = 60, /* an odd number of elements too, or else ITEMS */
    NEIGHBOURS = 32     /* lines of a group, where they lie side by side */
};

/* One launch of scan.cl. */
typedef struct scan_step {
    tn__place x, result, totals;
    int64_t lines, length, inner, segment_length;
    bool totals_only, is_chained;
} scan_step;

static int64_t team_for(const scan_step *step, int64_t group) {
    int64_t largest = tn__max(group / tn__min(tn__power_above(step->inner), NEIGHBOURS), 1);
    return tn__min(tn__power_above(tn__ceil_div(step->length, ITEMS)), largest);
}

static void add_step(const tn__emitter *emitter, tn__cl_routine *routine, const tn__cl_function *function,
                     int64_t group, const scan_step *step) {
    int64_t team = team_for(step, group), segments = tn__ceil_div(step->length, step->segment_length);
    tn__cl_range range = {2, {(size_t)tn__ceil_div(step->lines, group / team), (size_t)segments}, {(size_t)group, 1}};
    if (step->is_chained)
        range = (tn__cl_range){2, {(size_t)segments, (size_t)step->lines}, {(size_t)group, 1}};
    tn__cl_step(routine, function, range);
    tn__pass_place(routine, step->x);
    tn__pass_place(routine, step->result);
    tn__pass_place(routine, step->totals);
    tn__pass_index(emitter, routine, step->lines);
    tn__pass_index(emitter, routine, step->length);
    tn__pass_index(emitter, routine, step->inner);
    tn__pass_index(emitter, routine, step->segment_length);
    tn__cl_pass_int(routine, team, sizeof(cl_uint));
    tn__cl_pass_int(routine, step->totals_only, sizeof(cl_uint));
}

/* Lines are cut when they are too few to fill the device, and long enough to repay two more launches. */
static int64_t segment_length_for(const tn__cl *cl, const scan_step *step, int64_t group) {
    enum { GROUPS = 16, SHORT = 8 }; /* for each compute unit; in strides */
    int64_t team = team_for(step, group), strides = tn__ceil_div(step->length, team * ITEMS);
    int64_t segments = GROUPS * tn__max(cl->base.info.compute_units, 1) / tn__ceil_div(step->lines, group / team);
    if (strides <= SHORT || segments < GROUPS / 2)
        return step->length;
    return tn__ceil_div(strides, segments) * team * ITEMS;
}

typedef struct scan_job {
    const tn__lines *x;
    tn__place result;
    tn__reduction reduction;
} scan_job;

static tn_status add_chain(tn__emitter *emitter, tn__cl_routine *routine, const tn__cl_function *function,
                           int64_t group, scan_step step, size_t total_bytes) {
    tn__cl_function clear;
    TN__TRY(tn__emit_compile(emitter, tn__source_scan, "clear_board", TN__CL_PLAIN, &clear));
    int64_t segments = tn__ceil_div(step.length, step.segment_length),
            posts = step.lines * (segments + segments / group);
    step.totals = tn__scratch_place(routine, 2 * posts, total_bytes);
    int64_t words = posts * (int64_t)total_bytes / 4;
    tn__cl_step(routine, &clear, tn__range_of(words, group));
    tn__pass_place(routine, (tn__place){TN__SCRATCH, step.totals.offset * (int64_t)total_bytes / 8, 8, false});
    tn__pass_index(emitter, routine, words);
    add_step(emitter, routine, function, group, &step);
    return TN_OK;
}

static tn_status scan(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const scan_job *job = context;
    const tn__lines *x = job->x;
    /* Signed overflow is undefined, and unsigned arithmetic gives the same bits. */
    const tn__type *type = &tn__types[x->type == TN_I64 ? TN_U64 : x->type];
    /* In f32 a part's product can overflow where no running one does, and those of factors near 1 round downwards. */
    bool widens = job->reduction == TN__PRODUCT && x->type == TN_F32 && emitter->cl->base.info.has_f64;
    const tn__type *wide = widens ? &tn__types[TN_F64] : type;
    scan_step step = {.x = x->place,
                      .result = job->result,
                      .totals = job->result, /* unused with one segment */
                      .lines = x->count,
                      .length = x->length,
                      .inner = x->inner};
    step.segment_length = segment_length_for(emitter->cl, &step, *group);
    step.is_chained =
        step.segment_length < step.length && step.inner == 1 && tn__cl_path_on(emitter->cl, TN__CL_CHAINED_SCAN);
    int64_t items = step.is_chained ? tn__max(CHAINED_BYTES / (int64_t)wide->size, ITEMS) : ITEMS;
    if (step.is_chained)
        step.segment_length = *group * items;

    tn__emit_define(emitter, "GROUP", *group);
    tn__emit_define(emitter, "ITEMS", items);
    tn__emit_define(emitter, "CHAINED", step.is_chained);
    tn__emit_define(emitter, "PRODUCT", job->reduction == TN__PRODUCT);
    tn__emit_format(emitter, "typedef %s element_t;\n#define T %s\n#define BITS %s\n", type->opencl_name,
                    wide->opencl_name, wide->size == 8 ? "ulong" : "uint");
    tn__cl_function function;
    TN__TRY(tn__emit_compile(emitter, tn__source_scan, "scan", TN__CL_PLAIN, &function));
    if (!tn__group_fits(emitter->cl, &function, *group, group))
        return TN_OK;
    if (step.is_chained)
        return add_chain(emitter, routine, &function, *group, step, wide->size);
    int64_t segments = tn__ceil_div(step.length, step.segment_length);
    if (segments > 1) {
        step.totals = tn__scratch_place(routine, step.lines * segments, wide->size);
        scan_step first = step;
        first.totals_only = true;
        add_step(emitter, routine, &function, *group, &first);
        tn__lines totals = {step.totals, widens ? TN_F64 : x->type, step.lines, segments, 1};
        TN__TRY(tn__prepare_scan(emitter->cl, emitter->kernel, &totals, totals.place, job->reduction, routine));
    }
    add_step(emitter, routine, &function, *group, &step);
    return TN_OK;
}

tn_status tn__prepare_scan(tn__cl *cl, const tn__kernel *kernel, const tn__lines *x, tn__place result,
                           tn__reduction reduction, tn__cl_routine *routine) {
    return tn__prepare_variant(cl, kernel, scan, &(scan_job){x, result, reduction}, cl->tuning.reduce_group, routine);
}

tn_status tn__cl_prepare_scan(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__lines x = tn__lines_of(kernel, 0);
    tn__cl_describe(routine, "scan");
    return tn__prepare_scan(cl, kernel, &x, tn__operand_place(kernel, 1), kernel->parameters.scan, routine);
}
