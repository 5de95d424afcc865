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
    X(acos) X(asin) X(atan) X(atan2) X(atanh) X(cbrt) X(erf) X(erfc) X(expm1) X(hypot) X(log10) X(log2) X(tan) X(tanh)
/* SLEEF's forms of these overflow before the function does. */
#define TN__WIDE_FUNCTIONS(X) X(acosh) X(asinh) X(cosh) X(log1p) X(sinh)
/* clang-format on */

#if defined(__GLIBC__) && !defined(__clang__)
#if (defined(__x86_64__) && __GLIBC_PREREQ(2, 35)) || (defined(__aarch64__) && __GLIBC_PREREQ(2, 40))
TN__FIRST_FUNCTIONS(TN__VECTOR_FORMS) /* from libmvec */
TN__LATER_FUNCTIONS(TN__VECTOR_FORMS)
TN__WIDE_FUNCTIONS(TN__VECTOR_FORMS)
#elif defined(__x86_64__)
TN__FIRST_FUNCTIONS(TN__VECTOR_FORMS)
#elif defined(TN__HAVE_SLEEF)
TN__FIRST_FUNCTIONS(TN__VECTOR_FORMS)
TN__LATER_FUNCTIONS(TN__VECTOR_FORMS)
#endif
#endif

#endif
