/* What the tests that run under mpiexec share. */
#ifndef TESTS_DIST_RANKS_H
#define TESTS_DIST_RANKS_H

#include "support/support.h"
#include <stdio.h>
#include <stdlib.h>
#include <tenon/mpi.h>

/* run_tests_on_device, between the start and the end of MPI. Rank 0 alone reports. */
static inline int run_tests_on_ranks(const struct CMUnitTest *tests, size_t count, int argc, char **argv) {
    int own_rank;
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* a failed assertion would leave the other ranks waiting */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
    if (own_rank > 0 && !freopen("/dev/null", "w", stdout))
        return 1;
    int failures = run_tests_on_device(tests, count, argc, argv);
    MPI_Finalize();
    return failures;
}

#endif
