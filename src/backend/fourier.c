#include "backend/fourier.h"

#include <math.h>

static bool has_elements(const tn__kernel *kernel, int slot) {
    return tn__shape_count(&kernel->operands[slot].layout.shape) > 0;
}

tn__fourier_sizes tn__fourier_sizes_of(const tn__kernel *kernel) {
    const int64_t *size = kernel->operands[TN__SIGNAL].layout.shape.size;
    return (tn__fourier_sizes){.outer = size[0],
                               .inner = size[2],
                               .given = size[1],
                               .wanted = kernel->operands[TN__SPECTRUM].layout.shape.size[1],
                               .is_complex = has_elements(kernel, TN__IMAGINARY_SIGNAL),
                               .weighs_before = has_elements(kernel, TN__WEIGHTS_BEFORE),
                               .weighs_after = has_elements(kernel, TN__WEIGHTS_AFTER)};
}

tn__pairing tn__pairing_of(const tn__kernel *kernel) {
    tn__fourier_sizes sizes = tn__fourier_sizes_of(kernel);
    int64_t length = kernel->parameters.fourier.length;
    if (length % 2 || length < 4 || sizes.weighs_before || sizes.weighs_after)
        return TN__UNPAIRED;
    if (!sizes.is_complex && !kernel->parameters.fourier.hermitian && sizes.wanted <= length / 2 + 1)
        return TN__PAIRED_SIGNAL;
    bool ends_real = !kernel->operands[TN__IMAGINARY_SPECTRUM].stored && sizes.given <= length / 2 + 1;
    return ends_real ? TN__PAIRED_RESULT : TN__UNPAIRED;
}

/* The prime factors that are radices, rising. Returns what is left of `length`. */
static int64_t find_primes(int64_t length, tn__factors *primes) {
    primes->count = 0;
    for (int64_t prime = 2; prime <= TN__LARGEST_RADIX; prime++)
        for (; length % prime == 0; length /= prime)
            primes->of[primes->count++] = prime;
    return length;
}

bool tn__is_fast_length(int64_t length) { return find_primes(length, &(tn__factors){0}) == 1; }

/* Deals out the primes, each to the pass that is shortest so far, and returns the longest. */
static int64_t deal(const tn__factors *primes, tn__factors *passes) {
    int64_t longest = 1;
    for (int p = 0; p < passes->count; p++)
        passes->of[p] = 1;
    for (int i = primes->count; i-- > 0;) {
        int64_t *shortest = passes->of;
        for (int p = 1; p < passes->count; p++)
            shortest = passes->of[p] < *shortest ? &passes->of[p] : shortest;
        longest = tn__max(longest, *shortest *= primes->of[i]);
    }
    return longest;
}

tn__factors tn__fourier_passes(int64_t length, int64_t most) {
    tn__factors primes, passes = {.count = 1};
    find_primes(length, &primes);
    while (deal(&primes, &passes) > most && passes.count < primes.count)
        passes.count++;
    return passes;
}

tn__factors tn__fourier_stages(int64_t points, int most_bits) {
    tn__factors primes, stages = {0};
    find_primes(points, &primes);
    int twos = 0;
    while (twos < primes.count && primes.of[twos] == 2)
        twos++;
    for (int64_t left = twos, steps = tn__ceil_div(twos, most_bits); steps > 0; steps--) {
        stages.of[stages.count++] = INT64_C(1) << tn__ceil_div(left, steps);
        left -= tn__ceil_div(left, steps);
    }
    for (int i = twos; i < primes.count; i++)
        stages.of[stages.count++] = primes.of[i];
    return stages;
}

/* From the nearest quarter turn, so that the angle is small and those four roots are exact. */
tn__root tn__root_of_unity(int64_t turns, int64_t whole) {
    int64_t quarters = (8 * turns + whole) / (2 * whole);
    double angle = 1.5707963267948966 * ((double)(4 * turns - quarters * whole) / (double)whole);
    tn__root root = {cos(angle), -sin(angle)};
    for (quarters %= 4; quarters > 0; quarters--)
        root = (tn__root){root.imaginary, -root.real};
    return root;
}
