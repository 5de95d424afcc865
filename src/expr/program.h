/* An expression in postfix form, and the machine that runs it. Only parsing recurses, and its depth is limited. */
#ifndef TN_EXPR_PROGRAM_H
#define TN_EXPR_PROGRAM_H

#include "expr/value.h"
#include <tenon/random.h>

enum { TN__MAX_NESTING = 256, TN__FEW_TERMS = 16 };

/* Each term takes `count` values off the stack and puts one back. */
typedef enum tn__term_kind {
    TN__TERM_LITERAL,
    TN__TERM_LARGE, /* an integer literal that only u64 holds */
    TN__TERM_NAME,
    TN__TERM_KEYWORD, /* marks a value as the argument `name` */
    TN__TERM_OPERATOR,
    TN__TERM_CALL,
    TN__TERM_METHOD, /* a call whose first argument stood before a dot */
    TN__TERM_ATTRIBUTE,
    TN__TERM_TUPLE,
    TN__TERM_LIST,
    TN__TERM_SLICE,
    TN__TERM_SUBSCRIPT
} tn__term_kind;

typedef struct tn__term {
    tn__term_kind kind;
    size_t count;
    tn__substring source; /* what a failure points at: the name or the symbol */
    tn__substring name;   /* of the variable, keyword, attribute or function */
    tn__expr_value literal;
} tn__term;

/* It points into its text, which must outlive it, and into itself, so it must not move. */
typedef struct tn__program {
    tn__substring text;
    tn__term *terms;
    size_t count, capacity;
    tn__term few[TN__FEW_TERMS]; /* which spare most programs an allocation */
} tn__program;

/* Raises a message that gives the column. The program must be freed either way. */
tn_status tn__program_parse(tn__substring text, tn__program *program);
void tn__program_free(tn__program *program);

/* Puts the column of `place`, and `context` unless it is empty, before the cause that has just been raised. */
tn_status tn__program_blame(const tn__program *program, const char *place, tn__substring context, tn_status status);

typedef struct tn__variable {
    tn__substring name;
    size_t index; /* in the list as it was given */
} tn__variable;

/* The names of an evaluation's tensors, sorted, since a join may have thousands. */
typedef struct tn__variables {
    tn__variable *sorted;
    size_t count, capacity;
} tn__variables;

/* Reads distinct identifiers that are separated by commas. Either way, `sorted` must be freed. */
tn_status tn__variables_parse(tn__substring names, tn__variables *variables);
bool tn__variables_find(const tn__variables *variables, tn__substring name, size_t *index);

/* What one evaluation works with. Set the first members and zero the rest; run it inside a frame. */
typedef struct tn__evaluation {
    tn_device *device;
    tn__variables variables;
    const tn_tensor *tensors;
    tn_rng rng;
    /* While the library's own text runs, a default or a definition: the call that it serves. The names are then that
     * call's parameters, and a failure gets no column. */
    const struct tn__arguments *call;
    void **blocks;
    size_t block_count, block_capacity;
    double copied_items; /* of lists, so far */
} tn__evaluation;

/* Where `name` is in a short list with commas. */
bool tn__names_find(tn__substring names, tn__substring name, size_t *index);

/* The value of a name that no variable hides, such as pi or int32. */
bool tn__constant_named(tn__substring name, tn__expr_value *value);

/* Records that `name` is unknown, suggesting the nearest function or, if `variables` is not NULL, variable. */
void tn__refuse_name(tn__substring name, const tn__variables *variables);

/* On failure the frame's own is forgotten, in favour of the returned one, whose message gives the column. */
tn_status tn__program_run(const tn__program *program, tn__evaluation *evaluation, tn__expr_value *result);

/* Zeroed memory that lasts until the evaluation ends, or NULL after recording the failure. */
void *tn__evaluation_allocate(tn__evaluation *evaluation, size_t count, size_t size);
void tn__evaluation_end(tn__evaluation *evaluation);

/* Counts items that are about to be copied from lists, with all the items inside them, or records that there are too
 * many. Without a limit a few characters could stand for a list that takes years to walk. */
bool tn__evaluation_may_copy(tn__evaluation *evaluation, double items);

/* The terms that have files of their own. They record failures in the frame. */
tn__expr_value tn__run_call(tn__evaluation *evaluation, tn__substring name, size_t count,
                            const tn__expr_value *arguments);
tn__expr_value tn__run_operator(tn__evaluation *evaluation, tn__substring name, size_t count,
                                const tn__expr_value *operands);
tn__expr_value tn__run_subscript(tn__evaluation *evaluation, const tn__expr_value *base,
                                 const tn__expr_value *subscript);
tn__expr_value tn__run_attribute(tn__evaluation *evaluation, const tn__expr_value *base, tn__substring name);

#endif
