/* Tells GCC which functions of <math.h> have vector forms, under the names of the vector function ABI, so that it
 * vectorises the loops that call them. glibc's own header says so only to code that is compiled with -ffast-math.
 * Clang is told by -fveclib instead. */
#ifndef TN_BACKEND_HOST_VECTOR_MATH_H
#define TN_BACKEND_HOST_VECTOR_MATH_H

#include <math.h>

#define TN__VECTOR_FORM(name) __attribute__((simd("notinbranch"))) __typeof__(name) name;
#define TN__VECTOR_FORMS(name) TN__VECTOR_FORM(name) TN__VECTOR_FORM(name##f)

/* clang-format off */
#define TN__FIRST_FUNCTIONS(X) X(cos) X(exp) X(log) X(pow) X(sin)
#define TN__LATER_FUNCTIONS(X) \
    X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atan2) X(atanh) X(cbrt) X(cosh) X(erf) X(erfc) X(exp2) X(expm1) \
    X(hypot) X(log10) X(log1p) X(log2) X(sinh) X(tan) X(tanh)
/* clang-format on */

/* They come from glibc's libmvec, or from vector_math.c. */
#if defined(__GLIBC__) && !defined(__clang__)
#if defined(TN__HAVE_SLEEF) || (defined(__x86_64__) && __GLIBC_PREREQ(2, 35)) ||                                       \
    (defined(__aarch64__) && __GLIBC_PREREQ(2, 40))
TN__FIRST_FUNCTIONS(TN__VECTOR_FORMS)
TN__LATER_FUNCTIONS(TN__VECTOR_FORMS)
#elif defined(__x86_64__)
TN__FIRST_FUNCTIONS(TN__VECTOR_FORMS)
#endif
#endif

#endif
