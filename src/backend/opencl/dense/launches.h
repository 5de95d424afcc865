/* What the steps of backend/dense.h share in listing their launches. Sizes are arguments, and a kernel is compiled for
 * a few classes of them. */
#ifndef TN_BACKEND_OPENCL_DENSE_LAUNCHES_H
#define TN_BACKEND_OPENCL_DENSE_LAUNCHES_H

#include "backend/dense.h"
#include "backend/opencl/array/geometry.h"

/* The kernels' first parameter, up to its offsets. */
typedef struct tn__dense_sizes {
    int64_t batch, rows, columns, sides; /* of a, and the columns of b */
    int64_t a[3], b[3];                  /* strides */
    int64_t result_rows, result_columns;
    int64_t scratch;   /* elements for each matrix; set it before the first launch */
    int64_t team;      /* the groups for each matrix, or in dense_jacobi.cl the work-items */
    int64_t step, end; /* see each kernel */
} tn__dense_sizes;

typedef struct tn__dense_launches {
    tn__emitter *emitter;
    tn__cl_routine *routine;
    tn__dense_sizes sizes;
    tn_dtype wide;    /* the type to compute in */
    int64_t limit;    /* of a group. A kernel that does not fit lowers it, and all is tried again */
    int other;        /* the slot of the operand that the kernels take last, or 0 for none */
    tn_status status; /* a failure sticks */

    tn__cl_function function;
    int64_t group;
    bool is_placed;
    tn__place places[4];
} tn__dense_launches;

/* Compiles the kernel that the next launches run. Returns false if there are to be none. The first call for a source
 * sets its GROUP, and must follow its other macros. */
bool tn__dense_compile(tn__dense_launches *l, const char *source, const char *name, int64_t group);

void tn__dense_launch(tn__dense_launches *l, int64_t groups);

static inline void tn__dense_launch_teams(tn__dense_launches *l, int64_t team) {
    l->sizes.team = team;
    tn__dense_launch(l, l->sizes.batch * team);
}

/* Each lists the launches of one or two steps. */
typedef void tn__dense_lister(tn__dense_launches *l);
tn__dense_lister tn__list_small_lu, tn__list_jacobi, tn__list_triangles, tn__list_lu_panel, tn__list_qr_panel,
    tn__list_tridiagonal, tn__list_bisection;

#endif
