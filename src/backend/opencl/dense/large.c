/* The launches for the panels and reductions of large matrices. Groups share a matrix, and meet between launches. */
#include "backend/opencl/dense/launches.h"

extern const char tn__source_dense_triangles[], tn__source_dense_lu[], tn__source_dense_qr[],
    tn__source_dense_tridiagonal[], tn__source_dense_bisect[];

enum { LEAST_WIDTH = 8, SMALL_GROUP = 64 };

static int64_t width_for(int64_t count) { return tn__max(tn__power_above(count), LEAST_WIDTH); }

void tn__list_triangles(tn__dense_launches *l) {
    enum { WIDEST_TILE = 64, HELD = 16 };
    tn__dense_sizes *s = &l->sizes;
    int64_t tile = tn__min(width_for(s->rows), WIDEST_TILE);
    while (tile > LEAST_WIDTH && tile * tile / HELD > l->limit)
        tile /= 2;
    tn__emit_define(l->emitter, "TILE", tile);
    tn__emit_define(l->emitter, "FACTORS", l->emitter->kernel->parameters.dense == TN__CHOLESKY_PANEL);
    if (!tn__dense_compile(l, tn__source_dense_triangles, "triangles", tile * tile / HELD))
        return;
    int64_t down = tn__ceil_div(s->rows, tile), across = tn__ceil_div(s->result_columns, tile);
    l->other = TN__DENSE_B;
    s->scratch = down > 2 ? s->rows * s->result_columns : 0;
    for (; s->step < down; s->step++)
        tn__dense_launch_teams(l, (s->step ? down - s->step : 1) * across);
}

void tn__list_lu_panel(tn__dense_launches *l) {
    tn__dense_sizes *s = &l->sizes;
    int64_t group = s->batch > 1 ? tn__min(tn__power_above(s->rows), l->limit) : l->limit;
    group = tn__max(group, SMALL_GROUP);
    tn__emit_define(l->emitter, "WIDTH", TN__LU_WIDTH);
    tn__emit_define(l->emitter, "DIVIDERS", SMALL_GROUP);
    if (!tn__dense_compile(l, tn__source_dense_lu, "choose_pivots", group))
        return;
    l->other = TN__DENSE_ORDER;
    s->scratch = 2 * tn__ceil_div(s->rows, group) * TN__LU_WIDTH;
    for (s->end = s->rows;; s->end = s->team * TN__LU_WIDTH, s->step++) {
        tn__dense_launch_teams(l, tn__ceil_div(s->end, group));
        if (s->team == 1)
            break;
    }
    if (tn__dense_compile(l, tn__source_dense_lu, "divide_lines", SMALL_GROUP))
        tn__dense_launch_teams(l, tn__ceil_div(s->columns, SMALL_GROUP) + tn__ceil_div(s->rows, SMALL_GROUP));
}

void tn__list_qr_panel(tn__dense_launches *l) {
    enum { ROWS_IN_FLIGHT = 8, MOST_ALONE = 32 }; /* a work-item's; past the second, more groups repay the launches */
    tn__dense_sizes *s = &l->sizes;
    int64_t width = width_for(s->columns);
    int64_t group = tn__max(s->rows * width <= (int64_t)SMALL_GROUP * MOST_ALONE ? SMALL_GROUP : l->limit, width);
    int64_t rows_of_item = tn__ceil_div(s->rows, group / width), team = 1;
    if (rows_of_item > MOST_ALONE)
        team = tn__min(tn__ceil_div(rows_of_item, ROWS_IN_FLIGHT),
                       tn__ceil_div(l->emitter->cl->base.info.compute_units, s->batch));
    tn__emit_define(l->emitter, "WIDTH", width);
    if (!tn__dense_compile(l, tn__source_dense_qr, "reflect_panel", group))
        return;
    s->scratch = s->rows * (s->columns + 2) + 2 * team * width;
    for (; s->step <= s->columns; s->step = s->end) {
        s->end = team > 1 ? s->step + 1 : s->columns + 1;
        tn__dense_launch_teams(l, team);
    }
}

void tn__list_tridiagonal(tn__dense_launches *l) {
    enum { ROWS = 4, GROUP = 256 };
    tn__dense_sizes *s = &l->sizes;
    int64_t stride = s->rows / s->columns;
    tn__emit_define(l->emitter, "STRIDE", stride);
    tn__emit_define(l->emitter, "ROWS", ROWS);
    tn__emit_define(l->emitter, "BAND_COLUMNS", TN__BAND_COLUMNS);
    if (!tn__dense_compile(l, tn__source_dense_tridiagonal, "tridiagonalise", tn__max(tn__min(GROUP, l->limit), ROWS)))
        return;
    s->scratch = s->rows * (s->columns + 2);
    for (; s->step < s->rows; s->step++)
        tn__dense_launch_teams(l, stride * tn__ceil_div(s->rows - s->step, stride * ROWS));
}

/* More points shorten the wait for a few eigenvalues, and fewer lessen the work for many. */
void tn__list_bisection(tn__dense_launches *l) {
    enum { MANY = 1 << 14 };
    int64_t group = tn__min(SMALL_GROUP, l->limit);
    int64_t points = tn__min(l->sizes.batch * l->sizes.result_rows < MANY ? 16 : 2, group);
    tn__emit_define(l->emitter, "POINTS", points);
    if (tn__dense_compile(l, tn__source_dense_bisect, "bisect", group))
        tn__dense_launch_teams(l, tn__ceil_div(l->sizes.result_rows, group / points));
}
