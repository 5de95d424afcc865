/* The parts of the emitter that the templates of maps and reductions use. A hook calls instruction k's value vk. */
#ifndef TN_BACKEND_OPENCL_EMIT_HOOKS_H
#define TN_BACKEND_OPENCL_EMIT_HOOKS_H

#include "backend/opencl/emitter.h"

/* A piece of source that is short enough to pass by value. */
typedef struct tn__phrase {
    char text[256];
} tn__phrase;
tn__phrase tn__phrase_of(const char *format, ...) TN__PRINTF(1, 2);

/* As tn__emit_text. */
void tn__emit_format(tn__emitter *emitter, const char *format, ...) TN__PRINTF(2, 3);

/* The type that holds a value of `type` in registers, and its size. */
const char *tn__value_type(tn_dtype type);
static inline size_t tn__value_bytes(tn_dtype type) { return tn__lane_size(type); }

/* Whether an instruction runs at each point, rather than once for a row. */
bool tn__is_per_element(const tn__kernel *kernel, const tn__instruction *instruction);

/* Row, Point, row_at, `index_t atS(PROGRAM, outer, row, column)` for each operand S of the program, and these two,
 * which find the values of one stage:
 *
 *     void compute_row(PROGRAM, Row *shared, outer, row, int stage)
 *     void compute(PROGRAM, const Row *shared, outer, row, column, Point *point, int stage) */
void tn__emit_values(tn__emitter *emitter);

/* The value of an element in memory, and the reverse. */
tn__phrase tn__from_memory(tn_dtype type, const char *element);
tn__phrase tn__to_memory(tn_dtype type, const char *value);

/* Whether `width` neighbours in a section, from a multiple of `width`, are one aligned vector of an operand. A width
 * is a power of two. */
bool tn__is_vector(const tn__kernel *kernel, int slot, tn__section section, int width);

/* Hooks for N = `width` neighbours in a section. Where those are rows, `shared` has N elements too.
 *
 *     void loadN(PROGRAM, outer, row, column, Point *points)
 *     void writeN(PROGRAM, const Row *shared, outer, row, column, const Point *points)
 *
 * The first passes over the operands whose bits are set in `skipped`. */
void tn__emit_access(tn__emitter *emitter, tn__section section, int width, unsigned skipped);

/* With WARP >= 90, a hook that asks the second cache for what a point will load. An epilogue has it too.
 *
 *     void prefetch_point(PROGRAM, outer, row, column) */
void tn__emit_prefetch(tn__emitter *emitter);

/* At least sizeof(Partial). */
size_t tn__partial_bytes(const tn__kernel *kernel);

/* Partial, the state of all reductions over some columns, and hooks that each touch those of one pass:
 *
 *     Partial no_partial(void)
 *     Partial partial_of(const Row *shared, const Point *point, int pass)
 *     Partial combined(Partial a, Partial b, int pass)
 *     Partial appended(Partial a, Partial b, int pass)           the same, where a has columns, all before b's
 *     Partial extended(Partial a, const Row *shared, const Point *point, int pass)   and where b is that point's
 *     Partial shuffled(Partial a, uint mask, int pass)           with WARP: that of lane `own ^ mask`
 *     void end_pass(PROGRAM, Row *shared, row, Partial total, int pass)
 *     void write_row(PROGRAM, const Row *shared, row) */
void tn__emit_reductions(tn__emitter *emitter);

#endif
