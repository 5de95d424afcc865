/* The table of element types, promotion between them, and single values of any type. */
#ifndef TN_BASE_DTYPE_H
#define TN_BASE_DTYPE_H

#include <tenon/base.h>

typedef enum tn__kind { TN__BOOLEAN, TN__SIGNED, TN__UNSIGNED, TN__FLOAT, TN__COMPLEX } tn__kind;

/* The planner and the back ends meet only the real types, which come first. */
enum { TN__REAL_TYPE_COUNT = TN_F64 + 1, TN__TYPE_COUNT = TN_C128 + 1 };

/* A type's traits. Code asks for these, and reads nothing into a type's size or its place in tn_dtype. */
typedef struct tn__type {
    const char *name, *numpy_name;
    const char *opencl_name; /* of an element in memory */
    size_t size;
    tn__kind kind;
    tn_dtype compute;     /* what a composite works in, and rounds from once */
    tn_dtype lane;        /* what holds a value in a register: f32, f64, or an integer of 32 or 64 bits */
    tn_dtype accumulator; /* of sums and products */
    tn_dtype with_signed; /* what it counts as beside a signed integer */
    int rank;             /* in a promotion, the higher one wins */
} tn__type;

extern const tn__type tn__types[TN__TYPE_COUNT];

static inline bool tn__is_type(tn_dtype type) { return (unsigned)type < TN__TYPE_COUNT; }
static inline bool tn__is_float(tn_dtype type) { return tn__types[type].kind == TN__FLOAT; }
static inline bool tn__is_signed(tn_dtype type) { return tn__types[type].kind == TN__SIGNED; }
static inline bool tn__is_unsigned(tn_dtype type) { return tn__types[type].kind == TN__UNSIGNED; }
static inline bool tn__is_integer(tn_dtype type) { return tn__is_signed(type) || tn__is_unsigned(type); }
static inline bool tn__is_complex(tn_dtype type) { return tn__types[type].kind == TN__COMPLEX; }
static inline bool tn__is_inexact(tn_dtype type) { return tn__is_float(type) || tn__is_complex(type); }

/* The type of a complex type's two parts; any other type is its own. */
static inline tn_dtype tn__part_type(tn_dtype type) { return tn__is_complex(type) ? tn__types[type].lane : type; }

/* The complex type that a value of `type` becomes. */
static inline tn_dtype tn__complex_type(tn_dtype type) { return tn__part_type(type) == TN_F64 ? TN_C128 : TN_C64; }

/* The type that `type` computes in: f32 for f16 and bf16, else itself. */
static inline tn_dtype tn__widened(tn_dtype type) { return tn__types[type].compute; }
static inline bool tn__is_half(tn_dtype type) { return tn__is_float(type) && tn__widened(type) != type; }

static inline size_t tn__lane_size(tn_dtype type) { return tn__types[tn__types[type].lane].size; }

/* Whether elements are widened as they are loaded, and rounded or wrapped after each operation. */
static inline bool tn__is_narrow(tn_dtype type) { return tn__types[type].lane != type; }

/* The type of an operation on both. NumPy's rule, except that an integer with a float gives that float. */
tn_dtype tn__promote(tn_dtype a, tn_dtype b);

/* One value, already rounded to its type: `f32` for f16, bf16 and f32, `i64` for the signed integers, and `u64` for
 * the unsigned ones and bool. One of a complex type is a real number, in the type of the parts. */
typedef union tn__scalar {
    uint64_t u64;
    int64_t i64;
    double f64;
    float f32;
} tn__scalar;

/* The cast that both back ends must match: one rounding to nearest even into a float; truncation and saturation from
 * a float into an integer, with NaN giving 0; wrapping between integers; and "is nonzero" into bool. */
tn__scalar tn__scalar_cast(tn__scalar value, tn_dtype from, tn_dtype to);

/* Between a scalar and one element in memory, which need not be aligned. */
tn__scalar tn__scalar_load(const void *element, tn_dtype type);
void tn__scalar_store(void *element, tn_dtype type, tn__scalar value);

#endif
