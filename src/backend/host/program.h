/* A kernel's program as a list of steps, each of which runs one loop over a whole tile.
 *
 * The steps fall into phases. Phase 0 holds what is uniform, and runs once on each thread. Then, for each pass p, phase
 * 1 + 2p holds the per-row values that the pass needs and phase 2 + 2p is the pass itself, over one tile. The last
 * phase holds the remaining per-row values, and their stores. */
#ifndef TN_BACKEND_HOST_PROGRAM_H
#define TN_BACKEND_HOST_PROGRAM_H

#include "backend/host/host.h"
#include "backend/host/tile.h"
#include "base/text.h"

typedef enum tn__host_action {
    TN__STEP_LOOP,
    TN__STEP_LOAD,
    TN__STEP_STORE,
    TN__STEP_POSITION,
    TN__STEP_SCALAR,
    TN__STEP_PRODUCT,
    TN__STEP_CHECK,
    TN__STEP_GATHER,
    TN__STEP_SPREAD,  /* repeats a uniform value for the largest tile, or a per-row value along its row */
    TN__STEP_FOLD,    /* adds a tile to reduction `slot` */
    TN__STEP_REDUCED, /* the result of reduction `slot` */
} tn__host_action;

enum { TN__HOST_NONE = -1 };

/* A step's value has the step's number. It lies in the step's register, or else in a tensor's own memory. */
typedef struct tn__host_step {
    tn__host_loop *loop;
    size_t place;        /* of its register in the workspace */
    int32_t argument[3]; /* earlier steps; 0 for those that it does not have */
    int32_t target;      /* an operand that a later step stores this value to, so that it may be made there */
    uint8_t action;      /* tn__host_action */
    uint8_t argument_count;
    uint8_t slot;
    uint8_t size; /* of an element of its value */
    bool kept; /* a load of the same values on every line: it has a register to itself, and fills it only if it must */
} tn__host_step;

/* Tiles are added up as a binary tree, on a stack of partial results. The first entry ends as the result. */
typedef struct tn__host_accumulator {
    tn__host_reducer reducer;
    tn__reduction reduction;
    tn_dtype type;
    bool locates; /* it gives a position */
    int pass;
    size_t stack, spare; /* places in the workspace; `spare` is as large as a tile */
} tn__host_accumulator;

typedef struct tn__host_operand {
    tn__host_access access;
    int64_t step;
    bool aliased, clamped;
    int64_t lowest, highest; /* if it is clamped, from its offset */
} tn__host_operand;

/* How a family will walk the space. */
typedef struct tn__host_tiling {
    tn__host_grid grid;
    int64_t points;    /* in a tile at most */
    int64_t rows;      /* that a tile touches at most, if the program reduces */
    int64_t row_tiles; /* that a row has */
    bool rows_across;  /* rows run down the grid, so that per-row values lie across it */
} tn__host_tiling;

typedef struct tn__host_program {
    const tn__host_loops *loops;
    tn__host_tiling tiling;
    int passes, accumulator_count;
    int32_t step_count, phase_start[2 * TN__MAX_REDUCTIONS + 5];
    tn__host_step *steps;
    size_t workspace_bytes;
    size_t entry_bytes; /* of the values in one entry of a stack; its positions follow, and take as much */
    double cost;        /* of one point; see tn__host_parallel */
    tn__text listing;
    tn__host_accumulator accumulators[TN__MAX_REDUCTIONS];
    tn__host_operand operands[];
} tn__host_program;

/* Gives the routine its program, and claims the start of its workspace. */
tn_status tn__host_program_make(const tn__host *host, const tn__kernel *kernel, const tn__host_tiling *tiling,
                                tn__host_routine *routine);
void tn__host_program_free(tn__host_program *program); /* NULL is harmless */

/* How a family supplies TN__OP_PRODUCT. It returns the tile's values, line after line and in the lanes of their type:
 * in `room`, which holds just enough, or in memory of its own. Many threads call it at once. */
typedef const void *tn__host_supply(const void *context, const tn__host_tile *tile, void *room);

/* One thread's run of a program. */
typedef struct tn__host_run {
    const tn__host_program *program;
    const tn__launch *launch;
    char *workspace;
    tn__host_supply *supply;
    const void *context; /* of `supply` */
    int64_t folded;      /* how many tiles or partial results this pass has taken in */
    tn__host_tile kept;  /* the tile that the kept loads were last made for */
    bool keeping;        /* whether that serves for the present tile */
} tn__host_run;

/* Computes the uniform values. */
void tn__host_run_begin(tn__host_run *run);

/* Starts a pass over the rows that `tile` touches. The pass after the last one stores the per-row results. */
void tn__host_run_rows(tn__host_run *run, int pass, const tn__host_tile *tile);
void tn__host_run_tile(tn__host_run *run, int pass, const tn__host_tile *tile);

/* For rows that are split among threads: writes what the first pass has gathered for `rows` rows, and adds such a
 * record to another run. A record takes `2 * entry_bytes` for each accumulator. */
void tn__host_run_export(tn__host_run *run, int64_t rows, char *record);
void tn__host_run_import(tn__host_run *run, int64_t rows, char *record);

#endif
