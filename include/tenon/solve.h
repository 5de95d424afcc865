/* Direct and iterative solution of A x = b, for a sparse matrix or for an operator given by callbacks.
 *
 * A system may be complex. "Symmetric" then means Hermitian, and a transpose is conjugated, unless it says otherwise.
 */
#ifndef TENON_SOLVE_H
#define TENON_SOLVE_H

#include <tenon/sparse.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum tn_method {
    TN_METHOD_AUTO = 0,
    TN_METHOD_CG = 1, /* symmetric and definite */
    TN_METHOD_CR = 2, /* symmetric */
    TN_METHOD_BICGSTAB = 3,
    TN_METHOD_GMRES = 4,
    TN_METHOD_FGMRES = 5, /* GMRES for a preconditioner that varies */
    TN_METHOD_IDR = 6,
    TN_METHOD_CHEBYSHEV = 7,  /* symmetric and definite */
    TN_METHOD_DIRECT = 8,     /* a sparse factorisation on the host, with iterative refinement */
    TN_METHOD_MINRES = 9,     /* symmetric, with a definite preconditioner */
    TN_METHOD_BICGSTABL = 10, /* BiCGStab(l) */
    TN_METHOD_FCG = 11,       /* flexible CG, for a preconditioner that varies */
    TN_METHOD_LSMR = 12,      /* least squares, for a matrix of any shape */
    TN_METHOD_COCG = 13       /* conjugate orthogonal CG, for a complex matrix that equals its unconjugated transpose */
} tn_method;

typedef enum tn_preconditioner_kind {
    TN_PRECOND_AUTO = 0,
    TN_PRECOND_NONE = 1,
    TN_PRECOND_JACOBI = 2,
    TN_PRECOND_SGS = 3,  /* multicolour symmetric Gauss-Seidel */
    TN_PRECOND_ILU = 4,  /* incomplete LU */
    TN_PRECOND_IC = 5,   /* incomplete Cholesky; symmetric and definite */
    TN_PRECOND_FSAI = 6, /* factorised sparse approximate inverse; symmetric and definite */
    TN_PRECOND_AMG = 7,  /* algebraic multigrid */
    TN_PRECOND_CALLBACK = 8,
    TN_PRECOND_DIRECT = 9, /* the complete LU or LDL^T factorisation, which is applied on the host */
    TN_PRECOND_ILUT = 10,  /* incomplete LU by a threshold, after a matching has moved large entries to the diagonal */
    TN_PRECOND_SPAI = 11,  /* sparse approximate inverse */
    TN_PRECOND_SCHWARZ = 12, /* additive Schwarz */
    TN_PRECOND_SCHUR = 13    /* block diagonal, with an approximate Schur complement; for saddle points */
} tn_preconditioner_kind;

/* How AMG makes its coarse grids. */
typedef enum tn_coarsening {
    TN_COARSENING_AUTO = 0,     /* classical for an unsymmetric matrix without blocks, else smoothed */
    TN_COARSENING_SMOOTHED = 1, /* smoothed aggregation */
    TN_COARSENING_PLAIN = 2,    /* aggregation without smoothing: the cheapest setup, and more iterations */
    TN_COARSENING_CLASSICAL = 3 /* Ruge-Stuben; it takes no blocks and no near-null space */
} tn_coarsening;

/* What AMG does on each grid, before and after the coarser one. */
typedef enum tn_smoother {
    TN_SMOOTHER_AUTO = 0,      /* Chebyshev for a symmetric matrix, else ILU, or on a GPU Gauss-Seidel */
    TN_SMOOTHER_CHEBYSHEV = 1, /* of degree 2 */
    TN_SMOOTHER_JACOBI = 2,    /* one damped step */
    TN_SMOOTHER_SGS = 3,       /* multicolour symmetric Gauss-Seidel */
    TN_SMOOTHER_ILU = 4
} tn_smoother;

/* Why a solve ended. */
typedef enum tn_outcome {
    TN_OUTCOME_CONVERGED = 0,
    TN_OUTCOME_ITERATION_LIMIT = 1,
    TN_OUTCOME_STOPPED = 2,   /* by the monitor */
    TN_OUTCOME_STAGNATED = 3, /* restarts no longer lower the true residual */
    TN_OUTCOME_BREAKDOWN = 4, /* the method met a division by zero, and restarts did not help */
    TN_OUTCOME_NOT_FINITE = 5,
    TN_OUTCOME_INDEFINITE = 6, /* the method needs a definite matrix */
    TN_OUTCOME_REFUSED = 7     /* no iteration ran; see the message */
} tn_outcome;

/* Names such as "bicgstab", "ilu" and "stagnated"; "?" for any other value. */
TN_API const char *tn_method_name(tn_method method);
TN_API const char *tn_preconditioner_kind_name(tn_preconditioner_kind kind);
TN_API const char *tn_outcome_name(tn_outcome outcome);

/* Returns a tensor of the shape, type and device of `v`, or an error tensor. It runs inside a scope of the library's
 * and may call any operation. */
typedef tn_tensor (*tn_linear_callback)(tn_tensor v, void *user);

/* An approximate inverse, set up once for many solves. Like a matrix, it never changes and no scope owns it. */
typedef struct tn_preconditioner tn_preconditioner;

typedef struct tn_preconditioner_options {
    size_t size;
    double relaxation; /* SGS, and the damping of Jacobi: between 0 and 2; default 1 */
    int32_t fill;      /* the level p of ILU(p) and IC(p); FSAI and SPAI have the pattern of A^(p + 1). Default 0 */
    /* ILU and IC: factor in the order of a colouring. That takes more iterations, but far fewer launches in each. */
    bool multicolor;
    double strength;           /* AMG: a coupling below this share of its rows' strongest is weak; default 0.1 */
    int64_t coarse_rows;       /* AMG: a level this small is solved directly; default 400 */
    tn_tensor near_null_space; /* AMG: [rows] or [rows, k], such as rigid motions; default TN_NONE, for all ones */
    int32_t block_size;        /* so many consecutive unknowns are one node, which gives the block form; default 1 */

    /* AMG: [nodes, 2] or [nodes, 3], the places of an elastic body's nodes. They give the block size, and the
     * rigid-body modes as the near-null space. Default TN_NONE. */
    tn_tensor coordinates;
    tn_coarsening coarsening;
    tn_smoother smoother;
    double drop_tolerance;  /* ILUT: entries below this, in rows scaled to a largest entry of 1, go; default 1e-4 */
    double fill_factor;     /* ILUT: a row of L, and one of U, holds at most so many mean rows of A; default 5 */
    int64_t subdomain_rows; /* Schwarz: before the overlap; default 2000 */
    int32_t overlap;        /* Schwarz: in layers of neighbours; default 1 */
    /* Schwarz: for the subdomains, by default ILU. Schur: for the first field, by default AMG. It gets these options.
     */
    tn_preconditioner_kind inner;
    tn_preconditioner_kind complement; /* Schur: for the complement; by default Jacobi */
    /* Schur: the first row of the second field. By default, 0, that field is the rows whose diagonal is zero or has
     * another sign than the first. */
    int64_t split;
} tn_preconditioner_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_preconditioner_defaults(tn_preconditioner_options *options, size_t size);

/* Sets up for use on the matrix's device: there, for Jacobi and AMG of a large matrix on a GPU, and else on host
 * threads. TN_ERR_NUMERIC names a row that makes it impossible. */
TN_API tn_status tn_preconditioner_create(const tn_sparse *a, tn_preconditioner_kind kind, tn_preconditioner **out);
TN_API tn_status tn_preconditioner_create_with(const tn_sparse *a, tn_preconditioner_kind kind, tn_preconditioner **out,
                                               const tn_preconditioner_options *options);

/* The like of `m` for a matrix with the same pattern and other values, at less cost than a fresh setup. The direct
 * solver keeps its ordering. AMG keeps its transfers, and its coarse matrices too while the values stay near those that
 * they were made of. `m` is unchanged. */
TN_API tn_status tn_preconditioner_refresh(const tn_preconditioner *m, const tn_sparse *a, tn_preconditioner **out);

/* One step of AMG's aggregation, for a multigrid of one's own. `*tentative` has orthonormal columns, a few for each
 * aggregate, and takes `*coarse_modes`, [columns, k], to the near-null space on every row that is in an aggregate. Of
 * the options, which may be NULL, it reads the strength, the block size, and the near-null space or the coordinates. */
TN_API tn_status tn_sparse_aggregate(const tn_sparse *a, tn_sparse **tentative, tn_tensor *coarse_modes,
                                     const tn_preconditioner_options *options);

/* One that is applied by `apply`. `user` must last as long as it does. */
TN_API tn_status tn_preconditioner_from_callback(tn_linear_callback apply, void *user, tn_preconditioner **out);

/* The approximation to A^-1 r, for a vector or a block r. */
TN_API tn_tensor tn_preconditioner_apply(const tn_preconditioner *m, tn_tensor r);

typedef struct tn_preconditioner_info {
    tn_preconditioner_kind kind;
    int32_t levels; /* AMG: grids. SGS, ILU and IC: steps of a substitution that must follow each other */
    uint64_t bytes; /* on the device, and in the direct solver's factors */
    double shift;   /* IC: the share by which the diagonal had to grow */
    double setup_seconds;
} tn_preconditioner_info;

/* Describes a preconditioner. Pass `sizeof *info` as `size`. */
TN_API tn_status tn_preconditioner_describe(const tn_preconditioner *m, tn_preconditioner_info *info, size_t size);

/* Call it before or after the device closes. NULL is harmless. */
TN_API void tn_preconditioner_free(tn_preconditioner *m);

/* What a solve did; filled on failure too. Start with `tn_solve_report report = {.size = sizeof report}`. Of several
 * right-hand sides it describes the first that failed, or else gives the most iterations and the largest residual. */
typedef struct tn_solve_report {
    size_t size;
    bool converged;
    tn_outcome outcome;
    tn_method method; /* the pair that ran last */
    tn_preconditioner_kind precond;
    int64_t iterations; /* of all pairs together */
    double residual;    /* |b - A x| / |b|, recomputed from the x that is returned; |b - A x| if b is zero */
    double setup_seconds, solve_seconds;
    size_t history_count;
    char message[256];  /* why it did not converge, or "" */
    char earlier[1024]; /* a line for each pair that was tried before, and why it was given up */
    /* `residual` with each row of the system divided by the sum of its entries' magnitudes. */
    double scaled_residual;
    double error_estimate;  /* of |x - exact| / |x|; NaN unless it was estimated */
    double null_space_part; /* the part of b that was projected out, relative to b. `residual` is that of the rest */
    double normal_residual; /* LSMR: |A^T (b - A x)| / |A^T b|, which is what meets the tolerance; else NaN */
    double compile_seconds; /* spent on building kernels, and left out of the other two times */
} tn_solve_report;

/* Told of the method's own estimate of the relative residual after each iteration. Returns false to stop. */
typedef bool (*tn_monitor_callback)(int64_t iteration, double residual, void *user);

typedef struct tn_solve_options {
    size_t size;
    /* What is left at AUTO is picked from the matrix, and replaced by something sturdier if it fails. */
    tn_method method;
    tn_preconditioner_kind precond;
    const tn_preconditioner *preconditioner; /* unless NULL, used in place of `precond`. A real one suits any system */

    /* Converged means |b - A x| <= max(rtol |b|, atol). The default rtol, -1, stands for 1e-8 in f64 and 1e-5 in f32.
     * If the row-scaled residual is then above the square root of that relative tolerance, as when a few huge rows
     * fill the norm, the solve goes on until it meets the tolerance too. */
    double rtol, atol;
    int64_t max_iterations; /* for each right-hand side; default 20000 */
    tn_tensor guess;        /* of b's shape and type; default TN_NONE, for zero */
    bool allow_unconverged; /* return the best x, which is finite, in place of an error */
    bool mixed_precision;   /* iterate in f32, if the matrix is within its range, and refine in f64 */

    int32_t restart;       /* GMRES and FGMRES; default 30 */
    int32_t shadows;       /* the s of IDR(s), up to 32; default 4 */
    double eigenvalues[2]; /* Chebyshev: bounds on those of the preconditioned matrix; by default estimated */

    /* A monitor or a history makes the host wait for the device in every iteration. */
    tn_monitor_callback monitor;
    void *monitor_user;
    double *history; /* relative residuals: at the start, and after each iteration; one right-hand side after another */
    size_t history_capacity;
    tn_solve_report *report;

    const tn_preconditioner_options *precond_options; /* for those that the solve sets up; may be NULL */
    /* [rows] or [rows, k]: a basis of the null space of A and of its transpose. The part of b in it is projected out,
     * and x has none. Default TN_NONE. */
    tn_tensor null_space;
    int32_t degree; /* the l of BiCGStab(l), up to 8; default 2 */
    /* Estimate the error of x by solving for a correction, which takes about a quarter more iterations. A matrix with
     * both the method and the preconditioner at AUTO always gets this. */
    bool estimate_error;
} tn_solve_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_solve_defaults(tn_solve_options *options, size_t size);

/* Solves at the call for b[rows] or b[rows, k] of the matrix's type. The gradient, by b and by the matrix's values,
 * takes one solve with the transpose. LSMR takes a matrix of any shape, and has no gradient. */
TN_API tn_tensor tn_sparse_solve(const tn_sparse *a, tn_tensor b);
TN_API tn_tensor tn_sparse_solve_with(const tn_sparse *a, tn_tensor b, const tn_solve_options *options);

/* A square matrix that is known by its product. Start with `tn_operator a = {.size = sizeof a}`. */
typedef struct tn_operator {
    size_t size;
    tn_linear_callback apply;
    /* Optional, for the gradient by b; `user` must then last as long as the solution's history. Setting it to `apply`
     * says that the matrix is symmetric. */
    tn_linear_callback apply_transposed;
    /* Optional, for vectors that are split among processes: given a vector of inner products over this process's
     * share, returns their sums over all shares. Every process must get the same bits. */
    tn_linear_callback total;
    void *user;
    /* Optional: a vector with the sum of the magnitudes in each row. Without it, all rows count as equally large. */
    tn_tensor row_sizes;
} tn_operator;

/* The same for an operator and an f32, f64 or complex b. With no matrix to look at, the only preconditioner is
 * `options->preconditioner`, and the method that AUTO starts with is CG if the operator is symmetric. */
TN_API tn_tensor tn_operator_solve(const tn_operator *a, tn_tensor b);
TN_API tn_tensor tn_operator_solve_with(const tn_operator *a, tn_tensor b, const tn_solve_options *options);

#ifdef __cplusplus
}
#endif

#endif
