/* The inside of a tn_preconditioner. Call these inside a frame. */
#ifndef TN_SOLVE_PRECONDITIONERS_PRECONDITIONER_H
#define TN_SOLVE_PRECONDITIONERS_PRECONDITIONER_H

#include "solve/direct.h"
#include "sparse/matrix.h"
#include <tenon/solve.h>

/* A diagonal matrix: a vector on the device, or one number if all its elements are equal. */
typedef struct tn__diagonal {
    tn_tensor vector;
    double number;
} tn__diagonal;

/* A term R^T M^-1 R, for a preconditioner of a part of the unknowns. */
typedef struct tn__part {
    tn__packed restriction, prolongation;
    tn_preconditioner *inner;
} tn__part;

struct tn_preconditioner {
    atomic_size_t references;
    tn_preconditioner_info info;

    tn_linear_callback callback; /* and then nothing below is used */
    void *user;

    tn_device *device;
    tn_dtype type;
    tn_sparse *matrix;                 /* NULL inside another preconditioner */
    tn_preconditioner_options options; /* with handles of its own */
    bool reads_operand;                /* applying it waits for the device */
    bool was_made_on_device;
    bool is_complex;           /* its matrix is a real form, whose rows its options count */
    tn_preconditioner *lender; /* an earlier one, from which it borrows memory on the host */

    /* Most kinds are second(middle(first(permutation(r)))), without the factors that are empty. */
    tn__packed permutation, first, second;
    tn__diagonal middle;
    tn__part parts[2];      /* Schwarz and Schur: the sum of those that have an `inner` */
    struct tn__grid *grids; /* AMG: `info.levels` of them */
    tn__direct *direct;     /* the lender's, if there is one */
    bool is_transposed;     /* it solves with the transpose of what `direct` has factored */
};

/* Work that a setup need not do again. */
typedef struct tn__reuse {
    const tn_preconditioner *old; /* of the same kind and options, for a matrix of the same pattern */
    tn__direct **analysis;        /* of this matrix; the setup takes it, and leaves NULL */
} tn__reuse;

/* Copies a caller's options, which may be NULL, and checks them for a matrix. For a real form they then count its rows.
 */
tn_status tn__take_preconditioner_options(const tn_preconditioner_options *given, tn_preconditioner_kind kind,
                                          const tn_sparse *a, tn_preconditioner_options *out);

/* Whether what a kind makes of a real form is the real form of a complex preconditioner. */
bool tn__is_complex_linear(tn_preconditioner_kind kind);

/* For messages: the number by which the user knows a row. */
static inline int64_t tn__row_named(const tn_preconditioner *m, int64_t row) { return m->is_complex ? row / 2 : row; }

/* Whether a value is a kind that can be set up from a matrix. */
bool tn__can_set_up(tn_preconditioner_kind kind);

/* Whether the matrix allows a setup by passes. The options may still forbid it. */
bool tn__may_set_up_on_device(const tn_sparse *a, tn_preconditioner_kind kind);

/* Sets up, for a square and finite matrix and options that have been checked. */
tn_status tn__preconditioner_make(const tn_sparse *a, tn_preconditioner_kind kind,
                                  const tn_preconditioner_options *options, tn__reuse reuse, tn_preconditioner **out);

/* The same for a part of `outer`, to whose bytes it adds. */
tn_status tn__preconditioner_make_inner(tn_preconditioner *outer, const tn__csr *a, tn_preconditioner_kind kind,
                                        const tn_preconditioner_options *options, tn_preconditioner **out);

/* Another reference. NULL stays NULL. */
tn_preconditioner *tn__preconditioner_retain(const tn_preconditioner *m);

/* A reference to the like of `m`, which is no callback, for the transpose of its matrix. */
tn_status tn__preconditioner_transposed(const tn_preconditioner *m, tn_preconditioner **out);

/* For one that is no callback, and a vector or a block that fits its matrix. */
tn_tensor tn__preconditioner_apply(const tn_preconditioner *m, tn_tensor r);

/* Each kind has a setup, which finds its options in `m`, and a way to be applied. */
typedef struct tn__setup_input {
    const tn__csr *a;
    const tn__survey *survey;
    const double *diagonal;
    tn__reuse reuse;
} tn__setup_input;
typedef tn_status tn__setup(tn_preconditioner *m, const tn__setup_input *in);
tn__setup tn__set_up_jacobi, tn__set_up_incomplete, tn__set_up_fsai, tn__set_up_amg, tn__set_up_direct, tn__set_up_ilut,
    tn__set_up_spai, tn__set_up_schwarz, tn__set_up_schur;

/* Some kinds can be set up by passes, for a `matrix` whose diagonal has one sign and no zero. One that returns
 * TN_ERR_UNSUPPORTED, or runs out of memory, leaves the work to the host. `old` is that of tn__reuse. */
typedef tn_status tn__device_setup(tn_preconditioner *m, const tn_preconditioner *old);
tn__device_setup tn__set_up_jacobi_on_device, tn__set_up_amg_on_device;

typedef tn_tensor tn__application(const tn_preconditioner *m, tn_tensor r);
tn__application tn__apply_products, tn__apply_triangles, tn__apply_parts, tn__apply_direct, tn__multigrid_cycle;

void tn__multigrid_free(tn_preconditioner *m);

/* These put a matrix on the device of `m`, and count its bytes. */
tn_status tn__preconditioner_pack(tn_preconditioner *m, const tn__csr *a, tn__packed *out);
tn_status tn__diagonal_make(tn_preconditioner *m, const double *elements, int64_t count, tn__diagonal *out);
tn_status tn__diagonal_take(tn_preconditioner *m, tn_tensor elements, tn__diagonal *out);

/* factor * D v. */
tn_tensor tn__diagonal_apply(const tn__diagonal *d, double factor, tn_tensor v);

/* Makes `first` and `second` the inverses of the lower triangle of `lower` and the upper one of `upper`, both with the
 * diagonal of `upper`, and `middle` that diagonal times `factor`. Row i stands for row order[i], unless that is NULL.
 */
tn_status tn__set_triangles(tn_preconditioner *m, const tn__csr *lower, const tn__csr *upper, double factor,
                            const int64_t *order);

/* Makes a part of the unknowns that `picked` lists, whose matrix is `a`. */
tn_status tn__set_part(tn_preconditioner *m, const int64_t *picked, int64_t unknowns, const tn__csr *a,
                       tn_preconditioner_kind kind, const tn_preconditioner_options *options, tn__part *part);

/* These raise TN_ERR_NUMERIC, with the row at fault. `who` is the method or preconditioner that needs it. */
tn_status tn__require_finite(const tn_sparse *a);
tn_status tn__require_symmetry(const tn__survey *survey, const char *who);
tn_status tn__require_complex_symmetry(const tn__survey *survey, const char *who);
tn_status tn__require_one_sign(const tn__csr *a, const tn__survey *survey, const char *who);

#endif
