/* An element arrives as its bits, and becomes an unsigned key of as many bits that sorts the same way. SIGN is its sign
 * bit or 0, and INFINITE the bits of infinity or 0. */
INLINE sort_key key_of(sort_key bits, bool descending) {
    sort_key key = bits ^ SIGN;
    if (INFINITE) {
        const sort_key magnitude = bits & (SIGN - 1);
        key = magnitude > INFINITE ? ~(sort_key)0 : bits & SIGN ? SIGN - magnitude : SIGN + magnitude;
    }
    return (bits_t)(descending ? ~key : key);
}

/* The reverse. A key does not tell which zero or NaN it came from, so those are read again. */
INLINE sort_key bits_of(sort_key key, bool descending, global const bits_t *element) {
    key = (bits_t)(descending ? ~key : key);
    if (!INFINITE)
        return key ^ SIGN;
    return key == SIGN || key > SIGN + INFINITE ? *element : key > SIGN ? key - SIGN : SIGN | (SIGN - key);
}

INLINE index_t element_at(index_t line, index_t position, index_t length, index_t inner) {
    return inner == 1 ? line * length + position : (line / inner * length + position) * inner + line % inner;
}

/* See `limit` in tn__sort. */
INLINE sort_key element_of(global const bits_t *x, ulong element, ulong limit, ulong lift) {
    if (sizeof(bits_t) < 4 || SIGN || !limit)
        return x[element];
    const long index = ((global const long *)x)[element];
    return min(index + (index < 0 ? lift : 0), limit);
}
