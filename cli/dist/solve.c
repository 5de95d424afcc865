/* tenon solve --distributed. Every rank reads its rows of the matrix; rank 0 reads the vectors, prints and writes. */
#include "../solve.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/mpi.h>

static bool is_root(void) {
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == 0;
}

static int worst_of_all(int status) {
    MPI_Allreduce(MPI_IN_PLACE, &status, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    return status;
}

/* As cli_open does, but all ranks move to the host if any must. */
static tn_status open_group(const char *given, tn_mpi **group) {
    const char *spec = given ? given : getenv("TENON_DEVICE");
    tn_device_info info;
    tn_status status = tn_mpi_open(MPI_COMM_WORLD, given, group);
    if (status != TN_OK || (spec && *spec && strcmp(spec, "auto") != 0))
        return status;
    if (!worst_of_all(tn_device_describe(tn_mpi_device(*group), &info, sizeof info) != TN_OK || !info.has_f64))
        return TN_OK;
    if (is_root())
        fputs("tenon: a GPU has no f64, so this runs on host\n", stderr);
    tn_mpi_close(*group);
    return tn_mpi_open(MPI_COMM_WORLD, "host", group);
}

/* This rank's rows of the vectors in a file, or TN_NONE without one. */
static tn_tensor share_of(const job *j, tn_mpi *group, const char *path) {
    return path ? tn_mpi_scatter(group, is_root() ? cli_load_vectors(j->dev, path, j->info.rows) : TN_NONE, 0)
                : TN_NONE;
}

static int solve(job *j, tn_mpi *group, tn_mpi_sparse *matrix) {
    const cli_arguments *arguments = j->arguments;
    tn_mpi_sparse_info split;
    tn_mpi_sparse_describe(matrix, &split, sizeof split);
    tn_sparse_describe(split.block, &j->info, sizeof j->info);
    j->info.rows = j->info.columns = split.rows;
    j->info.entries = split.entries;
    j->dev = tn_mpi_device(group);
    j->ranks = tn_mpi_size(group);

    tn_tensor b = arguments->operand_count > 1
                      ? share_of(j, group, arguments->operands[1])
                      : tn_mpi_sparse_matmul(matrix, tn_ones(j->dev, TN_F64, TN_SHAPE(split.local_rows)));
    if (arguments->flags[GUESS])
        j->options.guess = tn_mpi_scatter(group, is_root() ? solve_load_guess(j, b) : TN_NONE, 0);
    j->options.null_space = share_of(j, group, arguments->flags[NULL_SPACE]);
    j->precond_options.near_null_space = share_of(j, group, arguments->flags[FIRST_PRECOND_FLAG + NEAR_NULL_SPACE]);
    tn_tensor x = tn_check(b) == TN_OK ? tn_mpi_sparse_solve_with(matrix, b, &j->options) : b;
    if (arguments->flags[OUTPUT] && tn_check(x) == TN_OK)
        x = tn_mpi_gather(group, x, 0);
    if (!is_root())
        return STATUS_DONE;
    return tn_check(x) == TN_OK ? solve_tell(j, x) : cli_library_failure();
}

static int run(job *j) {
    /* Rank 0 goes first, so that wrong flags are reported once. */
    int status = worst_of_all(is_root() ? solve_prepare(j) : STATUS_DONE);
    if (status == STATUS_DONE)
        status = worst_of_all(is_root() ? STATUS_DONE : solve_prepare(j));
    if (status != STATUS_DONE)
        return status;
    tn_mpi *group;
    tn_mpi_sparse *matrix = NULL;
    if (open_group(j->arguments->device, &group) == TN_OK &&
        tn_mpi_sparse_load(group, j->arguments->operands[0], &matrix) == TN_OK)
        status = solve(j, group, matrix);
    else if (is_root())
        status = cli_library_failure();
    fflush(stdout); /* mpirun ends all ranks as soon as one exits with a failure */
    tn_mpi_sparse_free(matrix);
    tn_mpi_close(group);
    return worst_of_all(status);
}

int solve_distributed(job *j) {
    int granted;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &granted);
    int status = run(j);
    MPI_Finalize();
    return status;
}
