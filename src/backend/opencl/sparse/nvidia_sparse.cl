/* NVIDIA's forms of the helpers that sparse.cl and sparse_ranges.cl define where WARP is off. */
#if WARP && defined(COLUMN)

/* Entries are read once, so streaming loads leave the caches to x. Narrow ones take little room anyway. */
INLINE COLUMN column_once(global const COLUMN *place) {
#if COLUMN_BYTES == 4
    COLUMN column;
    asm("ld.global.cs.b32 %0, [%1];" : "=r"(column) : "l"(place));
    return column;
#else
    return *place;
#endif
}

INLINE VALUE value_once(global const VALUE *place) {
#if VALUE_BYTES == 8
    VALUE value;
    asm("ld.global.cs.f64 %0, [%1];" : "=d"(value) : "l"(place));
    return value;
#else
    return *place;
#endif
}

#ifdef LANES
/* A team is a warp, so it needs no barrier and no local memory to exchange values. */
INLINE void join_team(void) { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

INLINE product_t partner(product_t value, uint lane, int level, local product_t *exchange) {
#if PRODUCT_BYTES == 4
    return as_float(shuffle_uint(as_uint(value), 1 << level));
#else
    return as_double(shuffle_ulong(as_ulong(value), 1 << level));
#endif
}
#endif
#endif
