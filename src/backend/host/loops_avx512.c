/* The loops for x86 processors with 512-bit vectors. */
#include "backend/host/loops.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define LOOPS tn__host_avx512_loops
#define LOOPS_NAME "AVX-512"
#define FLOPS_PER_CYCLE 64
#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512dq,avx512bw,avx512vl,fma")))
#define WIDEN_F16(address) _mm512_cvtph_ps(_mm256_loadu_si256(address))
#define NARROW_F16(address, vector) _mm256_storeu_si256(address, _mm512_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT))
#define WIDEN_F32(address) _mm512_cvtps_pd(_mm256_loadu_ps(address))
#define WIDEN_U16(address) _mm512_cvtepu16_epi32(_mm256_loadu_si256(address))
#define MULTIPLY_ADD(a, b, c) _mm512_fmadd_ps(a, b, c)
#define MULTIPLY_WORDS(a, b) _mm512_mul_epu32((__m512i)(a), (__m512i)(b))
#include "backend/host/loops_template.h"
#endif
