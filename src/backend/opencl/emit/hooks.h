/* The parts of the emitter, for itself and for the templates of maps and reductions.
 *
 * Instruction k's value is called vk. It is a member of Row, a member of Point, or local to the hook that finds it. */
#ifndef TN_BACKEND_OPENCL_EMIT_HOOKS_H
#define TN_BACKEND_OPENCL_EMIT_HOOKS_H

#include "backend/opencl/emitter.h"

/* emitter.c and parameters.c */

typedef enum tn__binding_source {
    TN__BIND_FIXED,
    TN__BIND_POINTER,
    TN__BIND_OFFSET,
    TN__BIND_SCALAR
} tn__binding_source;

/* A piece of source that is short enough to pass by value. */
typedef struct tn__phrase {
    char text[256];
} tn__phrase;
tn__phrase tn__phrase_of(const char *format, ...) TN__PRINTF(1, 2);

#define tn__emit_format(emitter, ...) tn__text_format(&(emitter)->code, __VA_ARGS__)

/* Adds one parameter to PROGRAM. All but pointers have 4 or 8 bytes. */
void tn__emit_parameter(tn__emitter *emitter, const char *type, const char *name, tn__binding binding);

/* Adds a pointer of `type` and an index_t, which are `offset` elements into a place's `slot`. */
void tn__emit_pointer(tn__emitter *emitter, const char *type, const char *name, const char *offset_name, int slot,
                      int64_t offset);

/* Appends the macros by which a template takes and hands on the parameters. */
tn_status tn__define_parameters(const tn__emitter *emitter, tn__text *source);

/* values.c */

/* The type that holds a value of `type` in registers, and its size. */
const char *tn__value_type(tn_dtype type);
static inline size_t tn__value_bytes(tn_dtype type) { return tn__lane_size(type); }

/* Whether an instruction runs at each point, rather than once for a row. */
bool tn__is_per_element(const tn__kernel *kernel, const tn__instruction *instruction);

/* Whether a per-element value of f16 or bf16 is left in f32, because nothing takes it but stores, which round it. */
bool tn__is_unrounded(const tn__kernel *kernel, int index);

/* How hooks with `shared` and `point` pointers name a value that a store or a reduction takes. */
tn__phrase tn__value_name(const tn__kernel *kernel, int index);

/* Row, Point, row_at, and these two, which find the values of one stage:
 *
 *     void compute_row(PROGRAM, Row *shared, outer, row, int stage)
 *     void compute(PROGRAM, const Row *shared, outer, row, column, Point *point, int stage) */
void tn__emit_values(tn__emitter *emitter);

/* access.c */

/* Makes an operand's pointer, offset and strides parameters, and defines `index_t atS(PROGRAM, outer, row, column)`. */
void tn__emit_place(tn__emitter *emitter, int slot);

/* The value of an element in memory, and the reverse. */
tn__phrase tn__from_memory(tn_dtype type, const char *element);
tn__phrase tn__to_memory(tn_dtype type, const char *value);

/* Whether `width` neighbours in a section, from a multiple of `width`, are one aligned vector of an operand. */
bool tn__is_vector(const tn__kernel *kernel, int slot, tn__section section, int width);

/* Whether an operand's element numbers rise from each column to the next. */
bool tn__is_rising(const tn__kernel *kernel, int slot);

/* Hooks for N = `width` neighbours in a section. Where those are rows, `shared` has N elements too.
 *
 *     void loadN(PROGRAM, outer, row, column, Point *points)
 *     void writeN(PROGRAM, const Row *shared, outer, row, column, const Point *points)
 *
 * The first passes over the operands whose bits are set in `skipped`. */
void tn__emit_access(tn__emitter *emitter, tn__section section, int width, unsigned skipped);

/* reductions.c */

/* At least sizeof(Partial). */
size_t tn__partial_bytes(const tn__kernel *kernel);

/* Partial, the state of all reductions over some columns, and hooks that each touch those of one pass:
 *
 *     Partial no_partial(void)
 *     Partial partial_of(const Row *shared, const Point *point, int pass)
 *     Partial combined(Partial a, Partial b, int pass)
 *     Partial appended(Partial a, Partial b, int pass)           the same, where a has columns, all before b's
 *     Partial shuffled(Partial a, uint mask, int pass)           with WARP: that of lane `own ^ mask`
 *     void end_pass(PROGRAM, Row *shared, row, Partial total, int pass)
 *     void write_row(PROGRAM, const Row *shared, row) */
void tn__emit_reductions(tn__emitter *emitter);

#endif
