/* Follows the prelude with TN__CL_SKIPS_ROUNDING.
 *
 * Mesa takes a conversion to a narrower float type and back for no conversion at all. It cannot see through a bit that
 * is known to be zero only at run time. */
INLINE uint hidden_zero(void) { return (uint)get_group_id(0) == UINT_MAX; }

INLINE float keep_rounded(float value) { return as_float(as_uint(value) | hidden_zero()); }

INLINE float from_kept_f16(ushort bits) { return from_f16(bits | hidden_zero()); }

#undef from_f16 /* a unit renames its functions by macros */
#define from_f16(bits) from_kept_f16(bits)
