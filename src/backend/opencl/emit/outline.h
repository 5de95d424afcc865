/* An outline is all that a generated source depends on, in a few hundred bytes: a list of notes, each a header and then
 * the bytes of its kind's struct, or of a string. The emitter only takes notes. Source is written from an outline
 * alone, and only for one that has not been seen, so equal outlines cannot stand for different sources. No struct here
 * has padding. */
#ifndef TN_BACKEND_OPENCL_EMIT_OUTLINE_H
#define TN_BACKEND_OPENCL_EMIT_OUTLINE_H

#include "backend/opencl/emit/hooks.h"

typedef enum tn__note_kind {
    TN__NOTE_KERNEL,     /* tn__kernel_note; always the first */
    TN__NOTE_PROGRAM,    /* its instructions */
    TN__NOTE_OPERANDS,   /* a tn__operand_note for each */
    TN__NOTE_DEFINE,     /* a name; `value` is the macro's */
    TN__NOTE_SOURCE,     /* the address of text that never changes */
    TN__NOTE_TEXT,       /* a string */
    TN__NOTE_NUMBER,     /* a name; `value` is its index among the emitter's numbers */
    TN__NOTE_DIVISOR,    /* likewise */
    TN__NOTE_OPERAND,    /* `value` is the slot */
    TN__NOTE_SCRATCH,    /* a name */
    TN__NOTE_VALUES,     /* nothing */
    TN__NOTE_ACCESS,     /* tn__access_note */
    TN__NOTE_EPILOGUE,   /* likewise */
    TN__NOTE_PREFETCH,   /* nothing */
    TN__NOTE_REDUCTIONS, /* nothing; `value` has a bit for each operand whose element numbers rise with the column */
    TN__NOTE_TARGET      /* nothing; `value` is a tn__cl_target. Always the last */
} tn__note_kind;

typedef struct tn__note {
    int64_t value;
    uint32_t kind, bytes;
} tn__note;

/* Whether nvidia_functions.cl has the function of an instruction. */
bool tn__has_own_form(const tn__kernel *kernel, const tn__instruction *instruction);

typedef struct tn__kernel_note {
    int family, first_axis[4];
    int warp, wide, arena_relative, own_functions;
    unsigned quirks;
} tn__kernel_note;

/* The last three are 0 for an operand that only a template reads. */
typedef struct tn__operand_note {
    uint8_t type, stored, clamped;
    uint8_t flat;       /* a bit for each section that one stride, its last axis's, takes the operand through */
    uint8_t zero, unit; /* a bit for each axis with a stride of 0, and of 1 */
} tn__operand_note;

/* The masks have a bit for each operand. */
typedef struct tn__access_note {
    int section, width, has_product_hook;
    unsigned skipped;
    unsigned runs;    /* `width` neighbours in the section are evenly spaced, by the stride of its last axis */
    unsigned vectors; /* see tn__is_vector */
} tn__access_note;

/* layouts.c: what the notes say of a kernel's operands. */
void tn__note_operands(const tn__kernel *kernel, tn__operand_note *notes);
tn__access_note tn__note_access(const tn__kernel *kernel, tn__section section, int width);
unsigned tn__rising_operands(const tn__kernel *kernel);

/* Where the value of one of the program's parameters comes from. */
typedef enum tn__binding_source {
    TN__BIND_NUMBER, /* the emitter's number `index` */
    TN__BIND_SIZE,   /* of the axis `index` */
    TN__BIND_STRIDE, /* of operand `slot` along the axis `index` */
    TN__BIND_STEP,   /* of operand `slot` */
    TN__BIND_LEAD,   /* of a clamped one: from its lowest element to its offset */
    TN__BIND_SPAN,   /* and to its highest */
    TN__BIND_POINTER,
    TN__BIND_OFFSET,
    TN__BIND_SCALAR
} tn__binding_source;

typedef enum tn__binding_form { TN__AS_IT_IS, TN__AS_MAGIC, TN__AS_SHIFT } tn__binding_form;

typedef struct tn__binding {
    uint8_t source, index;
    int8_t slot;
    uint8_t bytes;
    uint8_t form; /* a divisor is passed in all three */
} tn__binding;

/* What an outline comes to: a program, and how to fill its parameters. */
typedef struct tn__recipe {
    tn__cl_program *program;
    size_t struct_bytes, binding_count;
    const tn__binding *bindings; /* in the order of the struct's members, and then of the pointers */
} tn__recipe;

/* recipes.c, under the back end's lock. A recipe lasts until the next trim. */
tn_status tn__recipe_of(tn__cl *cl, const tn__text *outline, const tn__recipe **recipe);

#endif
