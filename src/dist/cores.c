#define _GNU_SOURCE
#include "dist/cores.h"

#include <omp.h>
#include <sched.h>
#include <stdlib.h>

void tn__divide_cores(MPI_Comm machine) {
    cpu_set_t cores;
    int ranks = 1;
    CPU_ZERO(&cores);
    sched_getaffinity(0, sizeof cores, &cores);
    MPI_Allreduce(MPI_IN_PLACE, &cores, sizeof cores, MPI_BYTE, MPI_BOR, machine);
    MPI_Comm_size(machine, &ranks);
    int part = CPU_COUNT(&cores) > ranks ? CPU_COUNT(&cores) / ranks : 1;
    if (!getenv("OMP_NUM_THREADS") && part < omp_get_max_threads())
        omp_set_num_threads(part);
}
