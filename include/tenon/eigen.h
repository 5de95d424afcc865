/* A few eigenvalues of a large symmetric matrix, by preconditioned LOBPCG. */
#ifndef TENON_EIGEN_H
#define TENON_EIGEN_H

#include <tenon/solve.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a search did; filled on failure too. Start with `tn_eigen_report report = {.size = sizeof report}`. */
typedef struct tn_eigen_report {
    size_t size;
    bool converged;
    tn_preconditioner_kind precond;
    int64_t iterations;
    double residual; /* the largest of the pairs', as `rtol` measures it */
    double setup_seconds, solve_seconds, compile_seconds;
} tn_eigen_report;

typedef struct tn_eigen_options {
    size_t size;
    bool highest; /* in place of the lowest */
    /* An approximate inverse of K, which must be positive definite. For the lowest, AUTO takes the direct solver or AMG
     * by their cost. For the highest it takes none, or Jacobi of M. */
    tn_preconditioner_kind precond;
    const tn_preconditioner_options *precond_options; /* may be NULL */
    const tn_preconditioner *preconditioner;          /* unless NULL, used in place of `precond` */
    /* A pair has converged when |K x - value M x| <= rtol |value| |M x|, or is as small as rounding in K x allows. A
     * value near zero counts as a thousandth of the largest that is found. The default, -1, stands for 1e-8 in f64 and
     * 1e-5 in f32. */
    double rtol;
    int64_t max_iterations; /* default 2000 */
    tn_tensor guess;        /* [rows, k]: vectors to start from; default TN_NONE */
    bool allow_unconverged; /* return the last pairs in place of an error */
    tn_eigen_report *report;
} tn_eigen_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_eigen_defaults(tn_eigen_options *options, size_t size);

/* The `count` lowest eigenvalues of K x = value M x, ascending, and their vectors [rows, count], with X^T M X = I. K is
 * symmetric, and M symmetric and positive definite, or NULL for the identity. Either result may be NULL. It runs at the
 * call, and has no gradient. */
TN_API tn_status tn_sparse_eigh(const tn_sparse *k, const tn_sparse *m, int64_t count, tn_tensor *values,
                                tn_tensor *vectors);
TN_API tn_status tn_sparse_eigh_with(const tn_sparse *k, const tn_sparse *m, int64_t count, tn_tensor *values,
                                     tn_tensor *vectors, const tn_eigen_options *options);

#ifdef __cplusplus
}
#endif

#endif
