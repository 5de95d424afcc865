/* The loops for x86 processors with 256-bit vectors. */
#include "backend/host/loops.h"

#if defined(__x86_64__)
#define LOOPS tn__host_avx2_loops
#define LOOPS_NAME "AVX2"
#define FLOPS_PER_CYCLE 32
#define TARGET __attribute__((target("avx2,fma")))
#include "backend/host/loops_template.h"
#endif
