/* A first program on tenon-mpi: rank 0 prints the sum of rank + 1 over all ranks. */
#include <stdio.h>
#include <tenon/mpi.h>
#include <tenon/tenon.h>

int main(int argc, char **argv) {
    tn_mpi *group;
    double sum = 0;
    MPI_Init(&argc, &argv);
    tn_status status = tn_mpi_open(MPI_COMM_WORLD, "host", &group);
    if (status == TN_OK) {
        tn_tensor own = tn_full(tn_mpi_device(group), TN_F32, TN_SCALAR, tn_mpi_rank(group) + 1);
        status = tn_item(tn_mpi_all_reduce(group, own, TN_MPI_SUM), &sum);
    }
    if (status != TN_OK)
        fprintf(stderr, "%s\n", tn_error());
    else if (tn_mpi_rank(group) == 0)
        printf("%g\n", sum);
    tn_mpi_close(group);
    MPI_Finalize();
    return status != TN_OK;
}
