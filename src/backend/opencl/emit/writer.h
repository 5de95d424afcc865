/* Writing the source that an outline stands for.
 *
 * Instruction k's value is called vk. It is a member of Row, a member of Point, or local to the hook that finds it. */
#ifndef TN_BACKEND_OPENCL_EMIT_WRITER_H
#define TN_BACKEND_OPENCL_EMIT_WRITER_H

#include "backend/opencl/emit/outline.h"

enum { TN__MAX_BINDINGS = TN__MAX_OPERANDS * (5 + TN_MAX_RANK) + TN__MAX_SCALARS + 96 };

/* Starts as {0}. Running out of memory sticks. */
typedef struct tn__writer {
    tn__kernel_note form;
    tn__kernel kernel; /* its family, sections, program and operands' types, and no size */
    tn__operand_note operands[TN__MAX_OPERANDS];
    unsigned rising;     /* see TN__NOTE_REDUCTIONS */
    unsigned placed;     /* the operands whose pointer and offset are parameters */
    unsigned split_axes; /* the axes whose divisors are parameters */
    tn__cl_target target;
    bool has_prefetch;
    tn__text definitions; /* come before the prelude */
    tn__text parameters, arguments, code;
    tn__text pointers, members[2], unpacking; /* of the kernel itself. Members of 8 bytes come first */
    size_t binding_count;
    tn__binding bindings[TN__MAX_BINDINGS];
} tn__writer;

#define tn__write(writer, ...) tn__text_format(&(writer)->code, __VA_ARGS__)

/* source.c. It leaves the target and the bindings in `writer`. A kernel may take at most `argument_bytes`. */
tn_status tn__write_source(tn__writer *writer, const tn__text *outline, size_t argument_bytes, tn__text *source);

/* parameters.c */

/* Each adds to PROGRAM: one parameter, which unless it is a pointer has 4 or 8 bytes; an index_t; that with what DIVIDE
 * needs; a pointer of `type` and an index_t for a place's `slot`; those for an operand. */
void tn__write_parameter(tn__writer *writer, const char *type, const char *name, tn__binding binding);
void tn__write_number(tn__writer *writer, const char *name, tn__binding binding);
void tn__write_divisor(tn__writer *writer, const char *name, tn__binding binding);
void tn__write_pointer(tn__writer *writer, const char *type, const char *name, const char *offset_name, int slot);
void tn__write_operand(tn__writer *writer, int slot);

/* Appends the macros by which a template takes and hands on the parameters. */
tn_status tn__define_parameters(const tn__writer *writer, size_t argument_bytes, tn__text *source);

/* Copies the bindings in a recipe's order, and returns the bytes of the struct. */
size_t tn__order_bindings(const tn__writer *writer, tn__binding *bindings);

/* values.c */

void tn__write_values(tn__writer *writer);

/* Whether a per-element value of f16 or bf16 is left in f32, because nothing takes it but stores, which round it. */
bool tn__is_unrounded(const tn__kernel *kernel, int index);

/* The TN__FN_TERM that a sum or a difference takes unrounded, or NULL. */
const tn__instruction *tn__fused_term(const tn__kernel *kernel, const tn__instruction *user);

/* How hooks with `shared` and `point` pointers name a value that a store or a reduction takes. */
tn__phrase tn__value_name(const tn__kernel *kernel, int index);

/* access.c */

/* Makes an operand's pointer, offset and strides parameters, and defines `index_t atS(PROGRAM, outer, row, column)`. */
void tn__write_place(tn__writer *writer, int slot);
void tn__write_access(tn__writer *writer, const tn__access_note *note);

/* reductions.c */

void tn__write_reductions(tn__writer *writer);

#endif
