/* The passes of an FFT, each a launch of fourier.cl. A kernel is compiled for its number of points, but serves any
 * batch, padding and direction. */
#include "backend/fourier.h"

#include "backend/opencl/array/lines.h"
#include "base/memory.h"
#include <math.h>

extern const char tn__source_fourier[], tn__source_fourier_stage[];

enum {
    LARGEST_GROUP = 512,
    USUAL_GROUP = 128,
    MOST_BITS = 4, /* of a radix, which is also about how many points a work-item has registers for */
    SECTOR = 32,   /* bytes: a GPU moves no fewer, so lines that lie across memory go at least that many abreast */
    BANKS = 32
};

typedef struct pass {
    int64_t points, done, spacing;
    bool is_first, is_last, loads_across, stores_across;
    tn__factors stages;
    int64_t team, lines, pitch; /* of a group */
    tn__place in[2], out[2];
} pass;

static void choose_group(pass *p, int64_t group, int64_t room, int64_t size) {
    int64_t radix = 1;
    p->stages = tn__fourier_stages(p->points, MOST_BITS);
    for (int s = 0; s < p->stages.count; s++)
        radix = tn__max(radix, p->stages.of[s]);
    p->team = tn__min(tn__ceil_div(p->points, radix > 5 ? radix : 10 / radix * radix), group);
    p->lines = tn__max(tn__power_above(USUAL_GROUP / p->team), p->loads_across ? 2 * (int64_t)SECTOR / size : 1);
    for (;; p->lines /= 2) {
        /* The work-items that run in lockstep then meet different banks. */
        int64_t skew = p->loads_across ? tn__ceil_div(BANKS, p->lines) : p->team;
        p->pitch = tn__round_up(p->points + p->points / BANKS, BANKS) + skew % BANKS;
        if (p->lines == 1 || (p->lines * p->team <= group && p->lines * p->pitch <= room))
            return;
    }
}

/* As a hexadecimal literal, which is exact and has no decimal point for a locale to change. */
static void emit_constant(tn__emitter *emitter, double value, const char *after) {
    tn__emit_format(emitter, "%s0x%llxp-62%s%s", value < 0 ? "-" : "", (unsigned long long)ldexp(fabs(value), 62),
                    emitter->kernel->operands[TN__SIGNAL].type == TN_F32 ? "f" : "", after);
}

static void define_stage(tn__emitter *emitter, const tn__factors *stages, int s, int64_t done) {
    int64_t radix = stages->of[s];
    tn__emit_format(emitter, "#define STAGE %d\n#define RADIX %d\n#define DONE %d\n", s, (int)radix, (int)done);
    tn__emit_format(emitter, "#define EARLIER_RADIX %d\n#define ROOTS ", s ? (int)stages->of[s - 1] : 1);
    for (int64_t r = 0; r < radix; r++) {
        tn__root root = tn__root_of_unity(r, radix);
        tn__emit_text(emitter, "(Complex)(");
        emit_constant(emitter, root.real, ", ");
        emit_constant(emitter, root.imaginary, r + 1 < radix ? "), " : ")\n");
    }
}

static tn_status compile(tn__emitter *emitter, const pass *p, const tn__fourier_sizes *sizes,
                         tn__cl_function *function) {
    const tn__kernel *kernel = emitter->kernel;
    int64_t held = 0, done = 1;
    for (int s = 0; s < p->stages.count; s++)
        held = tn__max(held, tn__ceil_div(p->points / p->stages.of[s], p->team) * p->stages.of[s]);
    tn__emit_define(emitter, "POINTS", p->points);
    tn__emit_define(emitter, "TEAM", p->team);
    tn__emit_define(emitter, "LINES", p->lines);
    tn__emit_define(emitter, "GROUP", p->lines * p->team);
    tn__emit_define(emitter, "PITCH", p->pitch);
    tn__emit_define(emitter, "HELD", held);
    tn__emit_define(emitter, "LAST_STAGE", p->stages.count - 1);
    tn__emit_define(emitter, "LOADS_ACROSS", p->loads_across);
    tn__emit_define(emitter, "STORES_ACROSS", p->stores_across);
    tn__emit_define(emitter, "FOLLOWS_A_PASS", !p->is_first);
    tn__emit_define(emitter, "COMPLEX", !p->is_first || sizes->is_complex);
    tn__emit_define(emitter, "HERMITIAN", p->is_first && kernel->parameters.fourier.hermitian);
    tn__emit_define(emitter, "WEIGHS_BEFORE", p->is_first && sizes->weighs_before);
    tn__emit_define(emitter, "WEIGHS_AFTER", p->is_last && sizes->weighs_after);
    tn__emit_define(emitter, "STORES_REAL", !p->is_last || kernel->operands[TN__SPECTRUM].stored);
    tn__emit_define(emitter, "STORES_IMAGINARY", !p->is_last || kernel->operands[TN__IMAGINARY_SPECTRUM].stored);
    tn__emit_format(emitter, "#define T %s\n", tn__types[kernel->operands[TN__SIGNAL].type].opencl_name);
    tn__emit_source(emitter, tn__source_fourier);
    for (int s = 0; s < p->stages.count; done *= p->stages.of[s++]) {
        define_stage(emitter, &p->stages, s, done);
        tn__emit_source(emitter, tn__source_fourier_stage);
    }
    return tn__emit_compile(emitter, "}\n", "fourier", TN__CL_PLAIN, function);
}

static void add_step(const tn__emitter *emitter, tn__cl_routine *routine, const tn__cl_function *function,
                     const pass *p, const tn__fourier_sizes *sizes) {
    const tn__kernel *kernel = emitter->kernel;
    const tn__fourier_parameters *transform = &kernel->parameters.fourier;
    int64_t lines = sizes->outer * p->spacing * sizes->inner;
    const tn__place places[] = {p->in[0],
                                p->in[1],
                                tn__operand_place(kernel, TN__WEIGHTS_BEFORE),
                                tn__operand_place(kernel, TN__WEIGHTS_AFTER),
                                p->out[0],
                                p->out[1]};
    const int64_t numbers[] = {lines,
                               sizes->inner,
                               p->spacing,
                               p->done,
                               p->is_first ? sizes->given : transform->length,
                               p->is_last ? sizes->wanted : transform->length};
    /* The inverse is the conjugate of the conjugate's transform. */
    double sign = transform->inverse ? -1 : 1;
    const double factors[] = {p->is_first ? sign : 1, p->is_last ? transform->scale : 1,
                              p->is_last ? sign * transform->scale : 1};
    tn__cl_step(routine, function, tn__cl_line((size_t)tn__ceil_div(lines, p->lines), (size_t)(p->lines * p->team)));
    for (size_t i = 0; i < TN__COUNT(places); i++)
        tn__pass_place(routine, places[i]);
    for (size_t i = 0; i < TN__COUNT(numbers); i++)
        tn__pass_index(emitter, routine, numbers[i]);
    for (size_t i = 0; i < TN__COUNT(factors); i++) {
        tn__scalar factor = tn__scalar_cast((tn__scalar){.f64 = factors[i]}, TN_F64, kernel->operands[TN__SIGNAL].type);
        tn__cl_pass_bytes(routine, &factor, places[0].size);
    }
}

/* Each pass has an emitter of its own, since each has its own source. */
static tn_status add_pass(const tn__emitter *outer, const pass *p, const tn__fourier_sizes *sizes, int64_t *group,
                          tn__cl_routine *routine) {
    tn__emitter emitter;
    tn__cl_function function;
    tn__emit_begin(&emitter, outer->cl, outer->kernel, sizes->outer * p->spacing * p->points * sizes->inner);
    tn_status status = compile(&emitter, p, sizes, &function);
    if (status == TN_OK && tn__group_fits(outer->cl, &function, p->lines * p->team, group))
        add_step(&emitter, routine, &function, p, sizes);
    tn__emit_end(&emitter);
    return status;
}

static tn_status fourier(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__kernel *kernel = emitter->kernel;
    const tn__fourier_sizes *sizes = context;
    int64_t length = kernel->parameters.fourier.length, tried = *group;
    int64_t size = (int64_t)tn__types[kernel->operands[TN__SIGNAL].type].size;
    int64_t room = (int64_t)emitter->cl->base.info.local_bytes / size, most = tn__min(tried << MOST_BITS, room * 3 / 4);
    tn__factors passes = tn__fourier_passes(length, sizes->inner == 1 && length <= most ? most : most * size / SECTOR);

    tn__place scratch[2][2];
    for (int i = 0; i < 2 * tn__min(passes.count - 1, 2); i++)
        scratch[i / 2][i % 2] = tn__scratch_place(routine, sizes->outer * length * sizes->inner, (size_t)size);
    tn__cl_describe(routine, "fft of %lld", (long long)length);
    pass p = {.done = 1,
              .out = {tn__operand_place(kernel, TN__SIGNAL), tn__operand_place(kernel, TN__IMAGINARY_SIGNAL)}};
    for (int index = 0; index < passes.count && *group == tried; index++, p.done *= p.points) {
        p.points = passes.of[index], p.spacing = length / p.points;
        p.is_first = index == 0, p.is_last = index == passes.count - 1;
        p.loads_across = p.spacing * sizes->inner > 1, p.stores_across = p.done * sizes->inner > 1;
        for (int part = 0; part < 2; part++) {
            p.in[part] = p.out[part];
            p.out[part] = p.is_last ? tn__operand_place(kernel, TN__SPECTRUM + part) : scratch[index % 2][part];
        }
        choose_group(&p, tried, room, size);
        TN__TRY(add_pass(emitter, &p, sizes, group, routine));
    }
    if (*group != tried)
        tn__cl_routine_clear(routine);
    return TN_OK;
}

tn_status tn__cl_prepare_fourier(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__fourier_sizes sizes = tn__fourier_sizes_of(kernel);
    return tn__prepare_variant(cl, kernel, fourier, &sizes, LARGEST_GROUP, routine);
}
