/* How an FFT is cut into passes, each a launch, and those among work-groups. */
#include "backend/opencl/fourier/pass.h"

#include "base/memory.h"

enum {
    LARGEST_GROUP = 512,
    USUAL_GROUP = 128,
    RADIX = 16,      /* at most, which is also about how many points a work-item has registers for */
    SECTOR = 32,     /* bytes: a GPU moves no fewer, so lines that lie across memory go at least that many abreast */
    BANK_BYTES = 128 /* over all banks of local memory */
};

/* What a group may take. */
typedef struct limits {
    int64_t group, bytes, size; /* the last of one real number */
} limits;

/* A work-item with a short line to itself would not read and write next to its neighbours, so such lines are shared. */
static void choose_stages(tn__fourier_pass *p, const limits *most) {
    enum { SHORT_RADIX = 4, FEWEST_HELD = 6 };
    bool is_short = p->points <= RADIX && !p->loads_across;
    int64_t radix = 1;
    p->stages = tn__fourier_passes(p->points, is_short ? SHORT_RADIX : RADIX);
    for (int s = 0; s < p->stages.count; s++)
        radix = tn__max(radix, p->stages.of[s]);
    p->team = tn__min(tn__ceil_div(p->points, is_short ? radix : tn__round_up(FEWEST_HELD, radix)), most->group);
}

/* Lays out the group's local memory so that work-items in lockstep meet different banks, and returns its bytes. */
static int64_t lay_out(tn__fourier_pass *p, const limits *most) {
    int64_t cell = 2 * most->size / p->parts, banks = BANK_BYTES / cell, longest = p->points + 1, done = 1;
    for (int s = 1; s < p->stages.count; s++) {
        int64_t radix = p->stages.of[s - 1], gap = done < banks && radix % 2 == 0 ? done : 0;
        done *= radix;
        p->blocks[s] = done + gap;
        longest = tn__max(longest, p->points / done * p->blocks[s]);
    }
    int64_t skew = (p->loads_across ? tn__ceil_div(banks, p->lines) : p->team) % banks;
    p->pitch = tn__round_up(longest + banks - skew, banks) - banks + skew;
    return p->lines * p->pitch * cell;
}

static void choose_group(tn__fourier_pass *p, const limits *most) {
    choose_stages(p, most);
    p->lines = tn__max(tn__power_above(USUAL_GROUP / p->team), p->loads_across ? 2 * (int64_t)SECTOR / most->size : 1);
    for (;; p->lines /= 2) {
        p->parts = 1;
        bool fits = lay_out(p, most) <= most->bytes;
        if (!fits) {
            p->parts = 2;
            fits = lay_out(p, most) <= most->bytes;
        }
        if (p->lines == 1 || (fits && p->lines * p->team <= most->group))
            return;
    }
}

static void add_step(const tn__emitter *emitter, tn__cl_routine *routine, const tn__cl_function *function,
                     const tn__fourier_pass *p) {
    const tn__kernel *kernel = emitter->kernel;
    const tn__fourier_parameters *transform = &kernel->parameters.fourier;
    int64_t lines = p->sizes.outer * p->spacing * p->sizes.inner, length = p->spacing * p->points;
    const tn__place places[] = {p->in[0],
                                p->in[1],
                                tn__operand_place(kernel, TN__WEIGHTS_BEFORE),
                                tn__operand_place(kernel, TN__WEIGHTS_AFTER),
                                p->out[0],
                                p->out[1]};
    const int64_t numbers[] = {lines,
                               p->sizes.inner,
                               p->spacing,
                               p->done,
                               p->is_first ? p->sizes.given : length,
                               p->is_last ? p->sizes.wanted : length};
    /* The inverse is the conjugate of the conjugate's transform. */
    double sign = transform->inverse ? -1 : 1;
    const double factors[] = {sign, transform->scale, sign * transform->scale};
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
static tn_status add_pass(const tn__emitter *outer, const tn__fourier_pass *p, int64_t *group,
                          tn__cl_routine *routine) {
    tn__emitter emitter;
    tn__cl_function function;
    tn__emit_begin(&emitter, outer->cl, outer->kernel, p->sizes.outer * p->spacing * p->points * p->sizes.inner);
    tn_status status = tn__compile_fourier_pass(&emitter, p, &function);
    if (status == TN_OK && tn__group_fits(outer->cl, &function, p->lines * p->team, group))
        add_step(&emitter, routine, &function, p);
    tn__emit_end(&emitter);
    return status;
}

/* A pair is read or written as one aligned vector. */
static tn__pairing pairing_of(const tn__kernel *kernel) {
    tn__pairing pairing = tn__pairing_of(kernel);
    const tn__operand *real = &kernel->operands[pairing == TN__PAIRED_SIGNAL ? TN__SIGNAL : TN__SPECTRUM];
    const int64_t *size = real->layout.shape.size;
    return size[2] == 1 && size[1] % 2 == 0 && real->layout.offset % 2 == 0 && !real->unaligned ? pairing
                                                                                                : TN__UNPAIRED;
}

/* A pass has at most the points that a group's registers and local memory hold. */
static tn__factors choose_passes(int64_t length, int64_t inner, const limits *most) {
    int64_t points = tn__min(most->group * RADIX, most->bytes / most->size * 3 / 4);
    return tn__fourier_passes(length, inner == 1 && length <= points ? points : points * most->size / SECTOR);
}

static tn_status fourier(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine) {
    const tn__kernel *kernel = emitter->kernel;
    tn__fourier_pass p = *(const tn__fourier_pass *)context;
    int64_t length = kernel->parameters.fourier.length / (p.pairing ? 2 : 1);
    const limits most = {*group, (int64_t)emitter->cl->base.info.local_bytes, (int64_t)p.out[0].size};
    tn__factors passes = choose_passes(length, p.sizes.inner, &most);

    tn__place scratch[2][2];
    tn__cl_describe(routine, "fft of %lld", (long long)kernel->parameters.fourier.length);
    for (int index = 0; !p.is_last && *group == most.group; index++, p.done *= p.points) {
        p.points = index < passes.count ? passes.of[index] : 1, p.spacing = length / p.points;
        p.loads_across = p.spacing * p.sizes.inner > 1, p.stores_across = p.done * p.sizes.inner > 1;
        if (p.points > 1)
            choose_group(&p, &most);
        else
            p.team = 1, p.lines = tn__min(USUAL_GROUP, most.group);
        bool can_finish = p.pairing != TN__PAIRED_SIGNAL || p.points == 1 || (p.spacing == 1 && p.parts == 1);
        p.is_first = index == 0, p.is_last = index >= passes.count - 1 && can_finish;
        for (int part = 0; part < 2; part++) {
            if (index < 2 && !p.is_last)
                scratch[index][part] =
                    tn__scratch_place(routine, p.sizes.outer * length * p.sizes.inner, p.out[0].size);
            p.in[part] = p.out[part];
            p.out[part] = p.is_last ? tn__operand_place(kernel, TN__SPECTRUM + part) : scratch[index % 2][part];
        }
        TN__TRY(add_pass(emitter, &p, group, routine));
    }
    if (*group != most.group)
        tn__cl_routine_clear(routine);
    return TN_OK;
}

tn_status tn__cl_prepare_fourier(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine) {
    tn__fourier_pass start = {
        tn__fourier_sizes_of(kernel), .done = 1,
        .out = {tn__operand_place(kernel, TN__SIGNAL), tn__operand_place(kernel, TN__IMAGINARY_SIGNAL)}};
    start.pairing = pairing_of(kernel);
    start.sizes.given /= start.pairing == TN__PAIRED_SIGNAL ? 2 : 1;
    start.sizes.wanted /= start.pairing == TN__PAIRED_RESULT ? 2 : 1;
    return tn__prepare_variant(cl, kernel, fourier, &start, LARGEST_GROUP, routine);
}
