/* All that tenon-mpi asks of the operating system. */
#ifndef TN_DIST_CORES_H
#define TN_DIST_CORES_H

#include <mpi.h>

/* Limits this thread's OpenMP teams to its rank's part of the cores that the ranks of `machine` may run on. Threads
 * that spin while they wait for a core would otherwise slow every rank many times over. */
void tn__divide_cores(MPI_Comm machine);

#endif
