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

INLINE index_t element_at(index_t line, index_t position, index_t length, index_t inner) {
    return inner == 1 ? line * length + position : (line / inner * length + position) * inner + line % inner;
}
