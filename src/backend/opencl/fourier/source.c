/* The macros that make the templates of this folder into the source of one pass. */
#include "backend/opencl/fourier/pass.h"

#include "base/memory.h"
#include <math.h>

extern const char tn__source_fourier[], tn__source_fourier_fold[], tn__source_fourier_pass[],
    tn__source_fourier_fetch[], tn__source_fourier_butterfly[], tn__source_fourier_finish[];

static tn_dtype type_of(const tn__emitter *emitter) { return emitter->kernel->operands[TN__SIGNAL].type; }

/* As a hexadecimal literal, which is exact and has no decimal point for a locale to change. */
static void emit_constant(tn__emitter *emitter, double value, const char *after) {
    int exponent;
    double digits = ldexp(frexp(fabs(value), &exponent), 53);
    tn__emit_format(emitter, "%s0x%llxp%d%s%s", value < 0 ? "-" : "", (unsigned long long)digits, exponent - 53,
                    type_of(emitter) == TN_F32 ? "f" : "", after);
}

static void emit_complex(tn__emitter *emitter, double real, double imaginary, bool is_last) {
    tn__emit_text(emitter, "(Complex)(");
    emit_constant(emitter, real, ", ");
    emit_constant(emitter, imaginary, is_last ? ")\n" : "), ");
}

/* As many terms as reach the type's precision at an eighth of a turn. */
static void define_series(tn__emitter *emitter) {
    tn__emit_text(emitter, "#define HALF_PI ");
    emit_constant(emitter, 1.5707963267948966, "\n#define TERMS ");
    for (int k = type_of(emitter) == TN_F32 ? 5 : 8; k >= 0; k--) {
        double term = 1;
        for (int i = 1; i <= k; i++)
            term *= -2 * i * (2 * i - 1);
        emit_complex(emitter, 1 / term, 1 / (term * (2 * k + 1)), k == 0);
    }
}

typedef struct macro {
    const char *name;
    int64_t value;
} macro;

static void define_all(tn__emitter *emitter, size_t count, const macro *macros) {
    for (size_t i = 0; i < count; i++)
        tn__emit_format(emitter, "#undef %s\n#define %s %lld\n", macros[i].name, macros[i].name,
                        (long long)macros[i].value);
}

static void define_ends(tn__emitter *emitter, const tn__fourier_pass *p) {
    const tn__kernel *kernel = emitter->kernel;
    int64_t length = p->points * p->spacing;
    bool folds_before = p->is_first && p->pairing == TN__PAIRED_RESULT;
    bool folds_after = p->is_last && p->pairing == TN__PAIRED_SIGNAL;
    const macro macros[] = {{"POINTS", p->points},
                            {"GROUP", p->lines * p->team},
                            {"HAS_INNER", p->sizes.inner > 1},
                            {"IS_ONLY_PASS", p->spacing == 1},
                            {"FOLLOWS_A_PASS", !p->is_first},
                            {"COMPLEX", !p->is_first || p->sizes.is_complex},
                            {"HERMITIAN", p->is_first && kernel->parameters.fourier.hermitian},
                            {"PADS", p->is_first && p->sizes.given < length + folds_before},
                            {"WEIGHS_BEFORE", p->is_first && p->sizes.weighs_before},
                            {"LOADS_PAIRS", p->is_first && p->pairing == TN__PAIRED_SIGNAL},
                            {"FOLDS_BEFORE", folds_before},
                            {"FOLDS_AFTER", folds_after},
                            {"SCALES", p->is_last},
                            {"CUTS", p->is_last && p->sizes.wanted < length + folds_after},
                            {"WEIGHS_AFTER", p->is_last && p->sizes.weighs_after},
                            {"STORES_PAIRS", p->is_last && p->pairing == TN__PAIRED_RESULT},
                            {"STORES_REAL", !p->is_last || kernel->operands[TN__SPECTRUM].stored},
                            {"STORES_IMAGINARY", !p->is_last || kernel->operands[TN__IMAGINARY_SPECTRUM].stored}};
    define_all(emitter, TN__COUNT(macros), macros);
}

static void define_group(tn__emitter *emitter, const tn__fourier_pass *p) {
    int64_t held = 0, radix = 0;
    for (int s = 0; s < p->stages.count; s++) {
        held = tn__max(held, tn__ceil_div(p->points / p->stages.of[s], p->team) * p->stages.of[s]);
        radix = tn__max(radix, p->stages.of[s]);
    }
    const macro macros[] = {{"TEAM", p->team},
                            {"LINES", p->lines},
                            {"PITCH", p->pitch},
                            {"PARTS", p->parts},
                            {"HELD", held},
                            {"LARGEST_RADIX", radix},
                            {"LAST_STAGE", p->stages.count - 1},
                            {"LOADS_ACROSS", p->loads_across},
                            {"STORES_ACROSS", p->stores_across}};
    define_all(emitter, TN__COUNT(macros), macros);
}

static void define_stage(tn__emitter *emitter, const tn__fourier_pass *p, int s, int64_t done) {
    int64_t radix = p->stages.of[s], even = radix & -radix;
    const macro macros[] = {{"STAGE", s},   {"RADIX", radix},           {"EARLIER_RADIX", s ? p->stages.of[s - 1] : 1},
                            {"EVEN", even}, {"LEVELS", tn__log2(even)}, {"ODD", radix / even},
                            {"DONE", done}, {"BLOCK", p->blocks[s]}};
    define_all(emitter, TN__COUNT(macros), macros);
    tn__emit_text(emitter, "#undef ROOTS\n#define ROOTS ");
    for (int64_t r = 0; r < 2 * radix; r++) {
        tn__root root = tn__root_of_unity(r, 2 * radix);
        emit_complex(emitter, root.real, root.imaginary, r + 1 == 2 * radix);
    }
}

tn_status tn__compile_fourier_pass(tn__emitter *emitter, const tn__fourier_pass *pass, tn__cl_function *function) {
    tn__emit_format(emitter, "#define T %s\n", tn__types[type_of(emitter)].opencl_name);
    define_series(emitter);
    define_ends(emitter, pass);
    tn__emit_source(emitter, tn__source_fourier);
    if (pass->points == 1)
        return tn__emit_compile(emitter, tn__source_fourier_fold, "fourier", TN__CL_PLAIN, function);
    define_group(emitter, pass);
    tn__emit_source(emitter, tn__source_fourier_pass);
    int64_t done = 1;
    for (int s = 0; s < pass->stages.count; done *= pass->stages.of[s++]) {
        define_stage(emitter, pass, s, done);
        tn__emit_source(emitter, tn__source_fourier_fetch);
        tn__emit_source(emitter, tn__source_fourier_butterfly);
    }
    tn__emit_source(emitter, tn__source_fourier_finish);
    return tn__emit_compile(emitter, "}\n", "fourier", TN__CL_PLAIN, function);
}
