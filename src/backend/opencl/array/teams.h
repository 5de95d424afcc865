/* How the work-items of a kernel with reductions are laid over its rows; see teams.cl. */
#ifndef TN_BACKEND_OPENCL_ARRAY_TEAMS_H
#define TN_BACKEND_OPENCL_ARRAY_TEAMS_H

#include "backend/opencl/array/geometry.h"

typedef struct tn__teams {
    bool across;           /* the rows run along memory */
    int64_t width, depth;  /* lanes of a vector, and vectors that a work-item has in flight */
    int64_t rows, vectors; /* teams that are needed, and vectors that each must take */
    int64_t group, team;   /* work-items in each, both powers of two */
    bool is_fixed;         /* the program is for this size of team alone, which spares it branches */
} tn__teams;

/* Chooses all but `team`, for vectors of up to `width` lanes and groups of up to `group` work-items. */
tn__teams tn__teams_for(const tn__emitter *emitter, int64_t width, int64_t group);

/* The largest team that leaves a group enough neighbouring rows to read `bytes` in a run, when they run along
 * memory. */
int64_t tn__largest_team(const tn__kernel *kernel, const tn__teams *teams, int64_t bytes);

/* The groups that hold all the teams once. */
static inline int64_t tn__team_groups(const tn__teams *teams) {
    return tn__ceil_div(teams->rows, teams->group / teams->team);
}

/* Left to itself, NVIDIA's compiler saves registers by putting off some of a work-item's loads. It issues them all at
 * once if it is told how many it may use, which it is as a number of groups on a compute unit. */
void tn__allow_registers(tn__emitter *emitter, int64_t groups);

/* Emits the program's hooks, and teams.cl. */
void tn__emit_teams(tn__emitter *emitter, const tn__teams *teams);

/* A kernel of more than one pass, whose outer section is empty. */
tn_status tn__prepare_rowwise(tn__cl *cl, const tn__kernel *kernel, tn__cl_routine *routine);

#endif
