/* Taking a family's calls down as an outline; see outline.h. */
#include "backend/opencl/emit/outline.h"

#include "backend/opencl/memory.h"
#include "base/memory.h"
#include <stdio.h>
#include <string.h>

tn__phrase tn__phrase_of(const char *format, ...) {
    tn__phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

static bool needs_wide_index(const tn__kernel *kernel, int64_t largest) {
    bool wide = largest > INT32_MAX;
    for (tn__section section = TN__OUTER; section <= TN__COLUMNS; section++)
        wide |= tn__section_size(kernel, section) > INT32_MAX;
    for (int slot = 0; slot < kernel->operand_count; slot++)
        wide |= kernel->operands[slot].extent > INT32_MAX;
    return wide;
}

static bool takes_own_functions(tn__cl *cl, const tn__kernel *kernel) {
    for (int k = 0; k < kernel->instruction_count; k++)
        if (tn__has_own_form(kernel, &kernel->program[k]))
            return tn__cl_path_on(cl, TN__CL_FUNCTIONS);
    return false;
}

static void note(tn__emitter *emitter, tn__note_kind kind, int64_t value, const void *body, size_t bytes) {
    tn__note header = {value, kind, (uint32_t)bytes};
    char *place = tn__text_extend(&emitter->outline, sizeof header + bytes);
    if (!place)
        return;
    memcpy(place, &header, sizeof header);
    memcpy(place + sizeof header, body, bytes);
}

static void note_string(tn__emitter *emitter, tn__note_kind kind, int64_t value, const char *string) {
    note(emitter, kind, value, string, strlen(string) + 1);
}

static void note_value(tn__emitter *emitter, tn__note_kind kind, int64_t value) { note(emitter, kind, value, "", 0); }

void tn__emit_begin(tn__emitter *emitter, tn__cl *cl, const tn__kernel *kernel, int64_t largest) {
    enum { USUAL_BYTES = 1000 };
    *emitter = (tn__emitter){.cl = cl, .kernel = kernel, .wide = needs_wide_index(kernel, largest)};
    emitter->arena_relative =
        cl->quirks & TN__CL_SLOW_BUFFER_ARGUMENTS && tn__shape_count(&kernel->space) <= TN__CL_SMALL_POINTS;
    tn__text *outline = &emitter->outline;
    outline->failed = tn__reserve(&outline->data, &outline->capacity, USUAL_BYTES, 1) != TN_OK;

    tn__kernel_note form = {.family = (int)kernel->family,
                            .warp = tn__cl_path_on(cl, TN__CL_WARP) ? cl->capability : 0,
                            .wide = emitter->wide,
                            .arena_relative = emitter->arena_relative,
                            .own_functions = takes_own_functions(cl, kernel),
                            .quirks = cl->quirks};
    memcpy(form.first_axis, kernel->first_axis, sizeof form.first_axis);
    tn__operand_note operands[TN__MAX_OPERANDS];
    tn__note_operands(kernel, operands);
    note(emitter, TN__NOTE_KERNEL, 0, &form, sizeof form);
    note(emitter, TN__NOTE_PROGRAM, 0, kernel->program, (size_t)kernel->instruction_count * sizeof *kernel->program);
    note(emitter, TN__NOTE_OPERANDS, 0, operands, (size_t)kernel->operand_count * sizeof *operands);
}

void tn__emit_end(tn__emitter *emitter) { tn__text_free(&emitter->outline); }

void tn__emit_define(tn__emitter *emitter, const char *name, int64_t value) {
    note_string(emitter, TN__NOTE_DEFINE, value, name);
}

void tn__emit_source(tn__emitter *emitter, const char *source) {
    note(emitter, TN__NOTE_SOURCE, 0, &source, sizeof source);
}

void tn__emit_text(tn__emitter *emitter, const char *text) { note_string(emitter, TN__NOTE_TEXT, 0, text); }

void tn__emit_format(tn__emitter *emitter, const char *format, ...) {
    tn__text text = {0};
    va_list arguments;
    va_start(arguments, format);
    tn__text_format_list(&text, format, arguments);
    va_end(arguments);
    emitter->outline.failed |= text.failed;
    if (!text.failed)
        tn__emit_text(emitter, text.data);
    tn__text_free(&text);
}

static void note_number(tn__emitter *emitter, tn__note_kind kind, const char *name, int64_t value) {
    if (emitter->number_count < TN__MAX_NUMBERS)
        emitter->numbers[emitter->number_count] = value;
    note_string(emitter, kind, emitter->number_count++, name);
}

void tn__emit_number(tn__emitter *emitter, const char *name, int64_t value) {
    note_number(emitter, TN__NOTE_NUMBER, name, value);
}

void tn__emit_divisor(tn__emitter *emitter, const char *name, int64_t value) {
    note_number(emitter, TN__NOTE_DIVISOR, name, value);
}

void tn__emit_operand(tn__emitter *emitter, int slot) { note_value(emitter, TN__NOTE_OPERAND, slot); }

void tn__emit_scratch(tn__emitter *emitter, const char *name) { note_string(emitter, TN__NOTE_SCRATCH, 0, name); }

void tn__emit_values(tn__emitter *emitter) { note_value(emitter, TN__NOTE_VALUES, 0); }

static void note_access(tn__emitter *emitter, tn__note_kind kind, tn__section section, int width, unsigned skipped) {
    tn__access_note access = tn__note_access(emitter->kernel, section, width);
    access.has_product_hook = emitter->has_product_hook;
    access.skipped = skipped;
    note(emitter, kind, 0, &access, sizeof access);
}

void tn__emit_access(tn__emitter *emitter, tn__section section, int width, unsigned skipped) {
    note_access(emitter, TN__NOTE_ACCESS, section, width, skipped);
}

void tn__emit_prefetch(tn__emitter *emitter) { note_value(emitter, TN__NOTE_PREFETCH, 0); }

void tn__emit_reductions(tn__emitter *emitter) {
    note_value(emitter, TN__NOTE_REDUCTIONS, tn__rising_operands(emitter->kernel));
}

void tn__emit_epilogue(tn__emitter *emitter, unsigned widths) {
    tn__emit_values(emitter);
    for (int width = 1; width <= 8; width *= 2)
        if (widths & (unsigned)width)
            note_access(emitter, TN__NOTE_EPILOGUE, TN__COLUMNS, width, 0);
}

tn_status tn__emit_compile(tn__emitter *emitter, const char *source, const char *name, tn__cl_target target,
                           tn__cl_function *function) {
    if (emitter->number_count > TN__MAX_NUMBERS)
        return tn__raise(TN_ERR_UNSUPPORTED, "a kernel's template takes more than %d numbers", TN__MAX_NUMBERS);
    size_t length = emitter->outline.length;
    tn__emit_source(emitter, source);
    note_value(emitter, TN__NOTE_TARGET, target);
    TN__TRY(tn__text_check(&emitter->outline));
    tn_status status = tn__recipe_of(emitter->cl, &emitter->outline, &emitter->recipe);
    emitter->outline.length = length;
    TN__TRY(status);
    return tn__cl_function_of(emitter->cl, emitter->recipe->program, name, function);
}
