/* One phase of a program on one tile: what evaluate.c shares with the files that run its kinds of steps. */
#ifndef TN_BACKEND_HOST_VISIT_H
#define TN_BACKEND_HOST_VISIT_H

#include "backend/host/program.h"
#include <string.h>

typedef struct tn__host_visit {
    const tn__host_run *run;
    const tn__host_program *program;
    tn__host_value *values;
    tn__host_tile tile;
    int64_t count;
    bool lined; /* its lines are long, so values lie in the forms of their steps */
    /* The lines that chains take: the tile's own, or else its dense values cut another way. Where rows run down the
     * grid, such a line is several whole ones of the tile's. A width of 0 means that links run as loops. */
    int64_t chain_height, chain_width;
    tn__host_folding folding;
} tn__host_visit;

static inline const tn__host_plane *tn__host_argument(const tn__host_visit *visit, const tn__host_step *step,
                                                      int which) {
    return &visit->values[step->argument[which]].plane;
}

static inline char *tn__host_register(const tn__host_visit *visit, const tn__host_step *step) {
    return visit->run->workspace + step->place;
}

static inline tn__host_plane tn__host_dense(const tn__host_visit *visit, char *start) {
    return (tn__host_plane){start, visit->tile.width, 1};
}

/* Whether a loop can read a value as one line. To a loop, only a uniform value repeats, and that fills its register. */
static inline bool tn__host_is_one_line(const tn__host_visit *visit, const tn__host_plane *plane) {
    return plane->down == visit->tile.width || plane->across == 0 || visit->tile.height == 1;
}

static inline void tn__host_repeat(const tn__host_visit *visit, char *restrict to, const void *element, int64_t count,
                                   size_t size) {
    if (size == 4 && count <= TN__HOST_GROUP)
        for (int64_t i = 0; i < count; i++)
            memcpy(to + 4 * i, element, 4);
    else if (size == 8 && count <= TN__HOST_GROUP)
        for (int64_t i = 0; i < count; i++)
            memcpy(to + 8 * i, element, 8);
    else
        visit->program->loops->copy(&(tn__host_plane){to, 0, 1}, &(tn__host_plane){(char *)element, 0, 0}, 1, count,
                                    size);
}

/* Fills a lone group with copies of a real value. Garbage there could send a whole vector down a slow path. */
static inline char *tn__host_padded(const tn__host_visit *visit, char *values, int64_t count, size_t size) {
    if (count < TN__HOST_GROUP)
        tn__host_repeat(visit, values + (size_t)count * size, values, TN__HOST_GROUP - count, size);
    return values;
}

static inline char *tn__host_origin(const tn__host_visit *visit, int slot) {
    const tn__host_access *access = &visit->program->operands[slot].access;
    return tn__host_address(visit->run->launch, slot, access->offset, access->size);
}

/* The element number of an operand's origin. */
static inline int64_t tn__host_first_number(const tn__host_run *run, int slot) {
    return run->program->operands[slot].access.offset + run->launch->shift[slot];
}

/* operands.c. A step that has a value returns where that lies. */

/* Where a step should write: to its target if it can, or to its register. */
tn__host_plane tn__host_room(const tn__host_visit *visit, const tn__host_step *step, bool in_lines);

/* A load, a position, its sign, or the spread of a per-row value. */
tn__host_plane tn__host_bring_in(const tn__host_visit *visit, const tn__host_step *step);
void tn__host_store(const tn__host_visit *visit, const tn__host_step *step);

/* gather.c */
tn__host_plane tn__host_check(const tn__host_visit *visit, const tn__host_step *step);
tn__host_plane tn__host_gather(const tn__host_visit *visit, const tn__host_step *step);

/* fold.c */
void tn__host_fold(const tn__host_visit *visit, const tn__host_step *step);
tn__host_plane tn__host_reduced(const tn__host_visit *visit, const tn__host_step *step);

/* chain.c: the links that were put off. A step takes up to seven, and the chain needs one to end. */
typedef struct tn__host_chain {
    size_t count;
    const tn__host_links *loops;
    tn__host_link links[7 * TN__HOST_LONGEST_CHAIN + 1];
} tn__host_chain;

/* Fills in what a visit to a tile of a pass says about chains. */
void tn__host_shape_chains(tn__host_visit *visit);

tn__host_plane tn__host_put_off(const tn__host_visit *visit, tn__host_chain *chain, const tn__host_step *step);

static inline void tn__host_run_chain(const tn__host_visit *visit, tn__host_chain *chain) {
    if (chain->count)
        chain->loops->run(chain->links, chain->count, visit->chain_height, visit->chain_width, visit->folding);
    chain->count = 0;
}

#endif
