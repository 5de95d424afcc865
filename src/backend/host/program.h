/* A kernel's program as a list of steps, each of which runs one loop over a whole tile.
 *
 * The steps fall into phases. Phase 0 holds what is uniform, and runs once on each thread. Then, for each pass p, phase
 * 1 + 2p holds the per-row values that the pass needs and phase 2 + 2p is the pass itself, over one tile. The last
 * phase holds the remaining per-row values, and their stores.
 *
 * Within a pass, cheap operations on floats are put off until another step needs them, and then run as one chain; see
 * loops_chain.h. A select by the sign of a position, as in a concatenation, is settled for a whole tile where it can
 * be, and the steps of the other side are skipped. Narrow elements are widened only for a step that needs that.
 *
 * program.c and steps.c write the steps, schedule.c and registers.c complete them, and evaluate.c runs them. */
#ifndef TN_BACKEND_HOST_PROGRAM_H
#define TN_BACKEND_HOST_PROGRAM_H

#include "backend/host/host.h"
#include "backend/host/tile.h"
#include "base/text.h"

typedef enum tn__host_action {
    TN__STEP_LOOP,
    TN__STEP_LINK, /* of a chain in the lanes `slot`. In a tile below a block it is a loop */
    TN__STEP_LOAD,
    TN__STEP_STORE,
    TN__STEP_POSITION,
    TN__STEP_SIGN,   /* whether the position in operand `slot` is negative */
    TN__STEP_CHOOSE, /* a select by such a sign. Its value may lie where the chosen argument does */
    TN__STEP_SCALAR,
    TN__STEP_PRODUCT,
    TN__STEP_CHECK, /* `slot` tells whether it wraps */
    TN__STEP_GATHER,
    TN__STEP_SPREAD,  /* repeats a uniform value for the largest tile, or a per-row value along its row */
    TN__STEP_FOLD,    /* adds a tile to reduction `slot` */
    TN__STEP_REDUCED, /* the result of reduction `slot` */
} tn__host_action;

enum { TN__HOST_NONE = -1, TN__HOST_LONGEST_CHAIN = 32 };

/* From this width on, a tile's lines repay being taken one by one, wherever they lie. */
enum { TN__HOST_LONG_LINE = 2 * TN__HOST_BLOCK };

enum { TN__HOST_WIDEST_FOLD = 1024 }; /* rows that share a tile, if they run down the grid and are not short */

static inline bool tn__host_is_pass(int phase) { return phase > 0 && phase % 2 == 0; }
static inline int64_t tn__host_whole_groups(int64_t count) { return tn__round_up(tn__max(count, 1), TN__HOST_GROUP); }

/* In a set of sides, the points where the position in operand `slot` is negative, or those where it is not. */
static inline uint64_t tn__host_side(int slot, bool negative) { return UINT64_C(1) << (2 * slot + negative); }
_Static_assert(2 * TN__MAX_OPERANDS <= 64, "a set of sides is one word");

/* How a value's readers need it to lie in a tile of long lines. In any other tile it is dense, or uniform. */
typedef enum tn__host_form {
    TN__ANY_FORM,    /* a line may also repeat one element */
    TN__DENSE_LINES, /* at any distance from each other */
    TN__DENSE_TILE
} tn__host_form;

/* What a step has as a link. It takes argument `first` unless it continues, runs its code with the other arguments, and
 * keeps the result unless that is unstored. */
typedef struct tn__host_linkage {
    tn__host_link_code *take, *keep;
    tn__host_link_code *code[2]; /* by `first`, or as in tn__host_links if it folds; NULL for a mere conversion */
    uint8_t first;
    bool folds;      /* its value is partial results, for a TN__STEP_FOLD */
    bool passes_on;  /* the chain still holds the argument afterwards */
    bool continues;  /* the chain holds its first argument already */
    bool local;      /* its readers are in the same chain, so its register is one block */
    bool unstored;   /* and they all continue from it */
    bool fetches[3]; /* it is the first to read these arguments from memory */
} tn__host_linkage;

/* A step's value has the step's number. It lies in the step's register, or else in a tensor's own memory. */
typedef struct tn__host_step {
    tn__host_loop *loop;
    uint64_t needs;      /* it is skipped in a tile that lacks any of these sides */
    size_t place;        /* of its register in the workspace */
    int32_t argument[3]; /* earlier steps; 0 for those that it does not have */
    int32_t target;      /* an operand that a later step stores this value to, so that it may be made there */
    int32_t last_read;   /* the last step that needs its value */
    uint8_t action;      /* tn__host_action */
    uint8_t form;        /* tn__host_form */
    uint8_t argument_count;
    uint8_t slot;
    uint8_t size; /* of an element of its value */
    bool kept;    /* it has the same values on every line, and a register to itself, which it fills only if it must */
    bool linked;  /* only links read it */
    bool waits;   /* for the links that were put off */
    bool fetched; /* a load that a link fetches ahead for */
    bool overwritten; /* a load whose memory changes before its last reader has run */
    bool picks_lines; /* a value that is one for each line, or a check, that only gathers read: it need not be dense */
    tn__host_linkage link;
} tn__host_step;

/* What a run knows of a step. These are at the start of its workspace. */
typedef struct tn__host_value {
    tn__host_plane plane; /* the tile's values, in the step's form */
    tn__host_tile kept;   /* what the register of a kept step was last filled for */
} tn__host_value;

/* Tiles are added up as a binary tree, on a stack of partial results. The first entry ends as the result. */
typedef struct tn__host_accumulator {
    tn__host_reducer reducer;
    tn__reduction reduction;
    tn_dtype type;
    bool locates;        /* it gives a position */
    size_t stack, spare; /* places in the workspace; `spare` is as large as a tile */
} tn__host_accumulator;

typedef struct tn__host_operand {
    tn__host_access access;
    int64_t step;
    int64_t period; /* after this many points, a line repeats or ends */
    bool aliased, clamped;
    int64_t lowest, highest; /* if it is clamped, from its offset */
} tn__host_operand;

/* How a family will walk the space. */
typedef struct tn__host_tiling {
    tn__host_grid grid;
    int64_t points;              /* in a tile at most */
    int64_t rows;                /* that a tile touches at most, if the program has per-row values */
    int64_t row_tiles;           /* that a row has */
    bool rows_across;            /* rows run down the grid, so that per-row values lie across it */
    bool cuts_down, cuts_across; /* it cuts a tile between two lines, or two columns, where a select changes sides */
} tn__host_tiling;

typedef struct tn__host_program {
    const tn__host_loops *loops;
    tn__host_tiling tiling;
    int passes, accumulator_count;
    int32_t step_count, phase_start[2 * TN__MAX_REDUCTIONS + 5];
    tn__host_step *steps;
    uint32_t tested;    /* a bit for each operand that a select tests the sign of */
    size_t entry_bytes; /* of the values in one entry of a stack; its positions follow, and take as much */
    double cost;        /* of one point; see tn__host_parallel */
    tn__text listing;
    tn__host_accumulator accumulators[TN__MAX_REDUCTIONS];
    tn__host_operand operands[];
} tn__host_program;

/* For how many elements a step repeats a uniform value. */
static inline int64_t tn__host_uniform_length(const tn__host_program *program, const tn__host_step *spread) {
    int64_t points = program->tiling.points;
    return tn__host_whole_groups(
        tn__max(spread->form == TN__ANY_FORM ? tn__min(points, TN__HOST_BLOCK) : points, program->tiling.rows));
}

/* Gives the routine its program, and claims the start of its workspace. */
tn_status tn__host_program_make(const tn__host *host, const tn__kernel *kernel, const tn__host_tiling *tiling,
                                tn__host_routine *routine);
void tn__host_program_free(tn__host_program *program); /* NULL is harmless */

/* Its two halves, for a family that fits its tiles to the program. Between them, a tiling of one pass may change its
 * sizes. */
tn_status tn__host_program_write(const tn__host *host, const tn__kernel *kernel, const tn__host_tiling *tiling,
                                 tn__host_routine *routine);
void tn__host_program_place(tn__host_routine *routine);

/* How many bytes of registers a point of a tile keeps busy, if its lines are long, or if not. */
int64_t tn__host_register_bytes(const tn__host_program *program, bool long_lines);

/* Whether tiles are cut where the position in operand `slot` changes its sign. That must be a straight line. */
static inline bool tn__host_is_cut(const tn__host_program *program, int slot) {
    const tn__host_access *position = &program->operands[slot].access;
    return position->down.shape.rank == 1 && position->across.shape.rank == 1 &&
           ((program->tiling.cuts_down && position->across.stride[0] == 0) ||
            (program->tiling.cuts_across && position->down.stride[0] == 0));
}

/* The end of writing a program: it completes the steps. */
tn_status tn__host_schedule(tn__host_program *program);

/* How a family supplies TN__OP_PRODUCT. It returns the tile's values, line after line and in the lanes of their type:
 * in `room`, which holds just enough, or in memory of its own. Many threads call it at once. */
typedef const void *tn__host_supply(const void *context, const tn__host_tile *tile, void *room);

/* One thread's run of a program. */
typedef struct tn__host_run {
    const tn__host_program *program;
    const tn__launch *launch;
    char *workspace;
    tn__host_supply *supply;
    const void *context;        /* of `supply` */
    const void *second_context; /* the same for the second of a pair of products */
    int64_t folded;             /* how many tiles or partial results this pass has taken in */
    uint64_t absent;            /* the sides that the present tile lacks */
} tn__host_run;

/* Computes the uniform values. */
void tn__host_run_begin(tn__host_run *run);

/* Starts a pass over the rows that `tile` touches. The pass after the last one stores the per-row results. */
void tn__host_run_rows(tn__host_run *run, int pass, const tn__host_tile *tile);
void tn__host_run_tile(tn__host_run *run, int pass, const tn__host_tile *tile);

/* For rows that are split among threads: writes what the first pass has gathered for `rows` rows, and adds such a
 * record to another run. */
static inline size_t tn__host_record_bytes(const tn__host_program *program) {
    return 2 * program->entry_bytes * (size_t)program->accumulator_count;
}
void tn__host_run_export(tn__host_run *run, int64_t rows, char *record);
void tn__host_run_import(tn__host_run *run, int64_t rows, char *record);

#endif
