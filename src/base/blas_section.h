/* Every call of BLAS or LAPACK stands in a section, which does two things.
 *
 * It holds OpenBLAS to the calling thread, since its own threads would divide sums by their number. And it makes sure
 * that OpenBLAS has a buffer for each thread that calls it, since OpenBLAS tries for ever to map one that it lacks. */
#ifndef TN_BASE_BLAS_SECTION_H
#define TN_BASE_BLAS_SECTION_H

#include "base/error.h"

/* Fails if there is no address space for even one buffer. After it has succeeded once, sections may begin. */
tn_status tn__blas_reserve(void);

typedef struct tn__blas_section {
    int threads;        /* that may call at once: this one and workers of tn__parallel. From 1 to as many as wanted */
    int openmp_threads; /* this thread's setting, to be restored */
} tn__blas_section;

/* Sections do not nest, and take none of the runtime's locks while they last. */
tn__blas_section tn__blas_begin(int threads);
void tn__blas_end(tn__blas_section section);

#endif
