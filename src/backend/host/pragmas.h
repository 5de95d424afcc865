/* What to tell GCC and Clang about an inner loop. They read the same pragmas differently. */
#ifndef TN_BACKEND_HOST_PRAGMAS_H
#define TN_BACKEND_HOST_PRAGMAS_H

#define TN__PRAGMA(text) _Pragma(#text)

/* TN__UNROLL is for a loop whose count is at most `most`, and a constant once its function is inlined. Given a number,
 * Clang would unroll it by that before it knows the count, and keep its arrays in memory.
 *
 * TN__SIMD is `omp simd` for a loop over a group of elements, inside one over the groups. Clang would unroll the first,
 * and then vectorise the second with gathers. */
#ifdef __clang__
#define TN__UNROLL(most) TN__PRAGMA(clang loop unroll(full))
#define TN__SIMD TN__PRAGMA(clang loop vectorize(assume_safety) unroll(disable))
#else
#define TN__UNROLL(most) TN__PRAGMA(GCC unroll most)
#define TN__SIMD TN__PRAGMA(omp simd)
#endif

#endif
