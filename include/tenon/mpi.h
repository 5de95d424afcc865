/* Several processes on MPI: collectives on tensors, data-parallel training, and sparse systems split by rows. This is
 * the library tenon-mpi, and tenon.h does not include it.
 *
 * Every rank of a group makes the same calls in the same order, one thread at a time; only those marked "local" are
 * exempt. A call fails on all ranks or on none, with one status and one message. So a rank that has an error tensor
 * passes it in, and does not skip the call. Results have no history. */
#ifndef TENON_MPI_H
#define TENON_MPI_H

#include <mpi.h>
#include <tenon/solve.h>
#include <tenon/train.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The ranks of a communicator, each with a device. */
typedef struct tn_mpi tn_mpi;

/* Opens a device on each rank, as tn_open does. Where `spec` leaves the choice among GPUs open ("auto", "gpu",
 * "opencl"), the ranks of a machine take its like GPUs in turn. Unless OMP_NUM_THREADS is set they also divide its
 * cores. The group talks on a duplicate of `communicator`. Starting and ending MPI is the caller's task. */
TN_API tn_status tn_mpi_open(MPI_Comm communicator, const char *spec, tn_mpi **group);
TN_API tn_status tn_mpi_open_with(MPI_Comm communicator, const char *spec, tn_mpi **group,
                                  const tn_open_options *options);

/* Closes the device too. Call it before MPI_Finalize. NULL is harmless. */
TN_API void tn_mpi_close(tn_mpi *group);

/* Local. This rank's device, its number, and the number of ranks. For NULL they are NULL, -1 and 0. */
TN_API tn_device *tn_mpi_device(const tn_mpi *group);
TN_API int tn_mpi_rank(const tn_mpi *group);
TN_API int tn_mpi_size(const tn_mpi *group);

/* Makes a failure on any rank, with the message that tn_error has there, a failure on all. */
TN_API tn_status tn_mpi_agree(tn_mpi *group, tn_status status);

/* Local. This rank's share of the n rows of `t`: from n * rank / ranks up to n * (rank + 1) / ranks. */
TN_API tn_tensor tn_mpi_share(const tn_mpi *group, tn_tensor t);

/* Combine tensors of one type and shape element by element, and keep both. Integers wrap, NaN spreads, and on TN_BOOL
 * a sum is "or" and a product "and". */
typedef enum tn_mpi_reduction { TN_MPI_SUM = 0, TN_MPI_PRODUCT = 1, TN_MPI_MIN = 2, TN_MPI_MAX = 3 } tn_mpi_reduction;
TN_API tn_tensor tn_mpi_all_reduce(tn_mpi *group, tn_tensor t, tn_mpi_reduction reduction);

/* The root's tensor, or each rank's share of its rows. The other ranks may pass TN_NONE. */
TN_API tn_tensor tn_mpi_broadcast(tn_mpi *group, tn_tensor t, int root);
TN_API tn_tensor tn_mpi_scatter(tn_mpi *group, tn_tensor t, int root);

/* All ranks' rows, of which each may have any number, in the order of the ranks. After a gather only the root has
 * them, and the others get a tensor of no rows. */
TN_API tn_tensor tn_mpi_all_gather(tn_mpi *group, tn_tensor t);
TN_API tn_tensor tn_mpi_gather(tn_mpi *group, tn_tensor t, int root);

/* Weighted means over the ranks of `n` float tensors, which travel together in a few large buckets. The values of a
 * rank whose weight is 0 are ignored, even NaN. `means` may be `tensors`. */
TN_API tn_status tn_mpi_average(tn_mpi *group, size_t n, const tn_tensor *tensors, double weight, tn_tensor *means);

/* tn_minimize for the joined batch. `loss` is the mean over this rank's `examples`, which may be none. `parameters`
 * are the optimiser's, and must start equal on all ranks. */
TN_API tn_status tn_mpi_minimize(tn_mpi *group, tn_optimizer *optimizer, const tn_parameters *parameters,
                                 tn_tensor loss, int64_t examples);

/* A square matrix of which each rank holds some consecutive rows. Vectors are split in the same way. It must not be
 * used once its group is closed, but may still be freed. */
typedef struct tn_mpi_sparse tn_mpi_sparse;

/* From each rank's rows, with all the columns, in the order of the ranks. They may be on any device. */
TN_API tn_status tn_mpi_sparse_from_rows(tn_mpi *group, const tn_sparse *rows, tn_mpi_sparse **out);

/* From a file that every rank can read, in f64. Each keeps the rows that tn_mpi_share would give it. */
TN_API tn_status tn_mpi_sparse_load(tn_mpi *group, const char *path, tn_mpi_sparse **out);

/* Local. NULL is harmless. */
TN_API void tn_mpi_sparse_free(tn_mpi_sparse *a);

typedef struct tn_mpi_sparse_info {
    int64_t rows, entries;         /* of the whole matrix */
    int64_t first_row, local_rows; /* this rank's */
    int64_t sent, received;        /* elements in one product, by this rank */
    int32_t messages;              /* that it sends in one product */
    bool is_symmetric;
    const tn_sparse *block; /* where this rank's rows meet the same columns; it belongs to the matrix */
} tn_mpi_sparse_info;

/* Local. Describes a matrix. Pass `sizeof *info` as `size`. */
TN_API tn_status tn_mpi_sparse_describe(const tn_mpi_sparse *a, tn_mpi_sparse_info *info, size_t size);

/* This rank's share of A x, from its share of the vector x. */
TN_API tn_tensor tn_mpi_sparse_matmul(tn_mpi_sparse *a, tn_tensor x);

/* tn_sparse_solve on shares of b and x. AMG's grids span the ranks. Any other preconditioner acts on each rank's block,
 * as block Jacobi, and AUTO means Jacobi, or none if the diagonal has a zero. A null space and a near-null space are
 * given by shares too. All ranks give the same options: a monitor or a history goes to all of them or to none. */
TN_API tn_tensor tn_mpi_sparse_solve(tn_mpi_sparse *a, tn_tensor b);
TN_API tn_tensor tn_mpi_sparse_solve_with(tn_mpi_sparse *a, tn_tensor b, const tn_solve_options *options);

#ifdef __cplusplus
}
#endif

#endif
