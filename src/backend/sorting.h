/* What every back end's sorts share. */
#ifndef TN_BACKEND_SORTING_H
#define TN_BACKEND_SORTING_H

#include "base/dtype.h"

/* The bits of a type's infinity, and its sign bit. Each is 0 if the type has none. */
static inline uint64_t tn__infinity_bits(tn_dtype type) {
    static const uint64_t infinities[TN__TYPE_COUNT] = {
        [TN_F16] = 0x7c00, [TN_BF16] = 0x7f80, [TN_F32] = 0x7f800000, [TN_F64] = UINT64_C(0x7ff0000000000000)};
    return infinities[type];
}

static inline uint64_t tn__sign_bit(tn_dtype type) {
    return tn__is_float(type) || tn__is_signed(type) ? UINT64_C(1) << (8 * tn__types[type].size - 1) : 0;
}

#endif
