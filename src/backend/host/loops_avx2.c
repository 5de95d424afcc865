/* The loops for x86 processors with 256-bit vectors. */
#include "backend/host/gemm.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define LOOPS tn__host_avx2_loops
#define LOOPS_NAME "AVX2"
#define FLOPS_PER_CYCLE 32
#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2,fma,f16c"))) /* F16C is older than the other two */
#define WIDEN_F16(address) _mm256_cvtph_ps(_mm_loadu_si128(address))
#define NARROW_F16(address, vector) _mm_storeu_si128(address, _mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT))
#define WIDEN_F32(address) _mm256_cvtps_pd(_mm_loadu_ps(address))
#define WIDEN_U16(address) _mm256_cvtepu16_epi32(_mm_loadu_si128(address))
#define WIDEN_BYTES(address) _mm256_cvtepu8_epi32(_mm_loadl_epi64(address))
#define MULTIPLY_ADD(a, b, c) _mm256_fmadd_ps(a, b, c)
#define MULTIPLY_WORDS(a, b) _mm256_mul_epu32((__m256i)(a), (__m256i)(b))
#define GEMM tn__host_gemm_avx2
#include "backend/host/loops_template.h"
#endif
