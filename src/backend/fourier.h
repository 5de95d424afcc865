/* TN__FOURIER: discrete Fourier transforms along the middle axis of [outer, given, inner], in f32 or f64.
 *
 *     y[k] = scale after[k] sum over j of before[j] x[j] e^(-2 pi i j k / length),    or e^(+...) if `inverse`
 *
 * The result is [outer, wanted, inner], with `wanted` at most `length`. x is cut or padded with zeros to `length`,
 * which is above 1 and has no prime factor above TN__LARGEST_RADIX. With `hermitian`, x[0] and x[length / 2] count
 * half, so that half a spectrum gives half its real signal. A table of weights holds all its real parts, and then the
 * imaginary ones. An operand without elements stands for imaginary parts of 0, or for weights of 1.
 *
 * Both back ends use Stockham's form of the FFT, at two levels: in passes through memory, and within a pass, in stages
 * through a cache or local memory. A step of `radix`, after steps whose radices multiply to `done`, is for each j below
 * length / radix, with k = j % done:
 *
 *     v[r] = in[j + r length / radix] e^(-2 pi i k r / (done radix))
 *     out[(j - k) radix + k + r done] = (the transform of v)[r] */
#ifndef TN_BACKEND_FOURIER_H
#define TN_BACKEND_FOURIER_H

#include "backend/kernel.h"

enum { TN__LARGEST_RADIX = 13, TN__MOST_FACTORS = 60 };

/* The operands, of which the last two are outputs. Each imaginary part follows its real one. */
enum { TN__SIGNAL, TN__IMAGINARY_SIGNAL, TN__WEIGHTS_BEFORE, TN__WEIGHTS_AFTER, TN__SPECTRUM, TN__IMAGINARY_SPECTRUM };

typedef struct tn__fourier_sizes {
    int64_t outer, inner, given, wanted;
    bool is_complex, weighs_before, weighs_after;
} tn__fourier_sizes;

tn__fourier_sizes tn__fourier_sizes_of(const tn__kernel *kernel);

/* A real signal x of even length may be paired, as z[j] = x[2 j] + i x[2 j + 1], whose transform has half the length.
 * Folding that with its mirror image gives x's spectrum, or the reverse. This tells which side may be such a signal. */
typedef enum tn__pairing { TN__UNPAIRED, TN__PAIRED_SIGNAL, TN__PAIRED_RESULT } tn__pairing;
tn__pairing tn__pairing_of(const tn__kernel *kernel);

bool tn__is_fast_length(int64_t length);

typedef struct tn__factors {
    int count;
    int64_t of[TN__MOST_FACTORS];
} tn__factors;

/* The lengths of as few passes as have at most `most` points each, and about equal. A prime is never split. */
tn__factors tn__fourier_passes(int64_t length, int64_t most);

/* The radices of a pass: powers of two up to 2^`most_bits`, the larger first, and then odd primes. */
tn__factors tn__fourier_stages(int64_t points, int most_bits);

/* e^(-2 pi i turns / whole). */
typedef struct tn__root {
    double real, imaginary;
} tn__root;
tn__root tn__root_of_unity(int64_t turns, int64_t whole);

#endif
