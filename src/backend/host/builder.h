/* A program in the making: program.c goes through its phases, and steps.c writes the steps of each instruction. */
#ifndef TN_BACKEND_HOST_BUILDER_H
#define TN_BACKEND_HOST_BUILDER_H

#include "backend/host/program.h"

/* An instruction takes at most this many steps in a phase: two of its own, a conversion, and a spread for each packing.
 */
enum { TN__HOST_STEPS_EACH = 5 };

/* The elements of a narrow type are either widened to lanes, or packed as they are in memory. */
typedef enum tn__host_packing { TN__IN_LANES, TN__PACKED } tn__host_packing;

typedef struct tn__host_builder {
    const tn__kernel *kernel;
    tn__host_program *program;
    int phase;
    /* For each instruction: the steps that have its value, and those that have it repeated for a higher level. */
    int32_t value[TN__MAX_INSTRUCTIONS][2], spread[TN__MAX_INSTRUCTIONS][2];
    uint8_t packing[TN__MAX_INSTRUCTIONS]; /* in which it is computed */
    uint8_t accumulator[TN__MAX_INSTRUCTIONS];
    int readers[TN__MAX_INSTRUCTIONS];
    int32_t last_aliased_load;
} tn__host_builder;

/* The step with an instruction's value. This emits what is missing, depth first, so that a chain can hold on to it. */
int32_t tn__host_value_of(tn__host_builder *build, int index, tn__host_packing wanted);

/* The same for an argument, which is spread to the level of its reader. */
int32_t tn__host_argument_of(tn__host_builder *build, int index, int which);

/* Emits an instruction after its arguments, and returns its value. A reduction that gives a link still needs its fold.
 */
int32_t tn__host_emit_instruction(tn__host_builder *build, int index);

/* Adds the step's argument to the accumulator of reduction `index`. */
int32_t tn__host_emit_fold(tn__host_builder *build, tn__host_step step, int index);

/* The instruction whose arguments an instruction's step reads. The sign of a position and a sum of products do their
 * own argument's work too. */
const tn__instruction *tn__host_reader_of(const tn__host_builder *build, int index);

/* Elements stay packed through steps that only move them or change their bits. */
tn__host_packing tn__host_packing_of(const tn__host_builder *build, const tn__instruction *instruction);

/* The packing in which an instruction takes an argument. */
tn__host_packing tn__host_packing_read(const tn__host_builder *build, int index, int which);

/* The level at which an instruction reads its arguments. */
tn__level tn__host_reading_level(const tn__instruction *instruction);

/* Appends a step, and returns its number. `name` is for the listing. */
int32_t tn__host_emit(tn__host_builder *build, tn__host_step step, tn__host_action action, const char *name);

#endif
