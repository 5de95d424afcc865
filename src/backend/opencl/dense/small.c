/* The launches for batches of small matrices, of which a group takes several. */
#include "backend/opencl/dense/launches.h"

extern const char tn__source_dense_solve[], tn__source_dense_jacobi[];

enum { LU_GROUP = 64, LEAST_ORDER = 4, JACOBI_GROUP = 128, LEAST_ROOM = 1024 };

void tn__list_small_lu(tn__dense_launches *l) {
    const tn__dense_sizes *s = &l->sizes;
    bool solves = l->emitter->kernel->parameters.dense == TN__SMALL_SOLVE;
    int64_t order = tn__max(tn__power_above(s->rows), LEAST_ORDER), group = tn__max(tn__min(LU_GROUP, l->limit), order);
    l->wide = l->emitter->cl->base.info.has_f64 ? TN_F64 : l->wide;
    l->other = TN__DENSE_B;
    tn__emit_define(l->emitter, "SOLVES", solves);
    tn__emit_define(l->emitter, "ORDER", order);
    tn__emit_define(l->emitter, "WIDTH", tn__round_up(s->columns + (solves ? s->sides + 1 : 0), LEAST_ORDER));
    tn__emit_define(l->emitter, "TRUSTED_THOUSANDTHS", (int64_t)(1000 * TN__TRUSTED_ERROR));
    if (tn__dense_compile(l, tn__source_dense_solve, "small_lu", group))
        tn__dense_launch(l, tn__ceil_div(s->batch, group / order));
}

void tn__list_jacobi(tn__dense_launches *l) {
    tn__dense_sizes *s = &l->sizes;
    int64_t room = (int64_t)(l->emitter->cl->base.info.local_bytes / tn__types[l->wide].size) - 1;
    int64_t table = s->rows * ((s->rows + s->columns) | 1);
    s->team = tn__ceil_div(s->rows, 2);
    int64_t group = tn__max(tn__min(JACOBI_GROUP, l->limit), s->team);
    while (group / 2 >= s->team && group / s->team * table > room)
        group /= 2;
    int64_t needed = group / s->team * table;
    tn__emit_define(l->emitter, "ROOM", tn__max(tn__min(tn__round_up(needed, LEAST_ROOM), room), needed));
    tn__emit_define(l->emitter, "BOTH_SIDES", l->emitter->kernel->parameters.dense == TN__DIAGONALISE);
    tn__emit_define(l->emitter, "MOST_SWEEPS", TN__MOST_SWEEPS);
    if (tn__dense_compile(l, tn__source_dense_jacobi, "jacobi", group))
        tn__dense_launch(l, tn__ceil_div(s->batch, group / s->team));
}
