/* TN__GEMV for x86 processors with vectors of 256 bits or more. */
#include "backend/host/gemv.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define LOOPS tn__host_avx2_gemv
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,fma,f16c")))
#include "backend/host/gemv_template.h"
#endif
