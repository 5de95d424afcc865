/* All that tenon-mpi asks of the operating system. */
#ifndef TN_DIST_CORES_H
#define TN_DIST_CORES_H

#include <mpi.h>

/* Limits this thread's parallel loops to its rank's part of the cores that the ranks of `machine` may run on. */
void tn__divide_cores(MPI_Comm machine);

#endif
