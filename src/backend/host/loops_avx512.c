/* The loops for x86 processors with 512-bit vectors. */
#include "backend/host/loops.h"

#if defined(__x86_64__)
#define LOOPS tn__host_avx512_loops
#define LOOPS_NAME "AVX-512"
#define FLOPS_PER_CYCLE 64
#define TARGET __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,fma")))
#include "backend/host/loops_template.h"
#endif
