/* The table of element types, promotion between them, and single values of any type. */
#ifndef TN_BASE_DTYPE_H
#define TN_BASE_DTYPE_H

#include <tenon/base.h>

typedef enum tn__kind { TN__BOOLEAN, TN__SIGNED, TN__UNSIGNED, TN__FLOAT } tn__kind;

/* X(enumerator, short name, NumPy's name, kind, C type in memory, OpenCL C type in memory) */
#define TN__TYPES(X)                                                                                                   \
    X(TN_BOOL, bool, bool, TN__BOOLEAN, uint8_t, uchar)                                                                \
    X(TN_I8, i8, int8, TN__SIGNED, int8_t, char)                                                                       \
    X(TN_I16, i16, int16, TN__SIGNED, int16_t, short)                                                                  \
    X(TN_I32, i32, int32, TN__SIGNED, int32_t, int)                                                                    \
    X(TN_I64, i64, int64, TN__SIGNED, int64_t, long)                                                                   \
    X(TN_U8, u8, uint8, TN__UNSIGNED, uint8_t, uchar)                                                                  \
    X(TN_U16, u16, uint16, TN__UNSIGNED, uint16_t, ushort)                                                             \
    X(TN_U32, u32, uint32, TN__UNSIGNED, uint32_t, uint)                                                               \
    X(TN_U64, u64, uint64, TN__UNSIGNED, uint64_t, ulong)                                                              \
    X(TN_F16, f16, float16, TN__FLOAT, uint16_t, ushort)                                                               \
    X(TN_BF16, bf16, bfloat16, TN__FLOAT, uint16_t, ushort)                                                            \
    X(TN_F32, f32, float32, TN__FLOAT, float, float)                                                                   \
    X(TN_F64, f64, float64, TN__FLOAT, double, double)

enum { TN__TYPE_COUNT = TN_F64 + 1 };

typedef struct tn__type {
    const char *name, *numpy_name, *opencl_name;
    tn__kind kind;
    size_t size;
} tn__type;

extern const tn__type tn__types[TN__TYPE_COUNT];

static inline bool tn__is_type(tn_dtype type) { return (unsigned)type < TN__TYPE_COUNT; }
static inline bool tn__is_float(tn_dtype type) { return tn__types[type].kind == TN__FLOAT; }
static inline bool tn__is_signed(tn_dtype type) { return tn__types[type].kind == TN__SIGNED; }
static inline bool tn__is_integer(tn_dtype type) { return type != TN_BOOL && !tn__is_float(type); }
static inline bool tn__is_half(tn_dtype type) { return type == TN_F16 || type == TN_BF16; }

/* The type that `type` computes in: f32 for f16 and bf16, else itself. */
static inline tn_dtype tn__widened(tn_dtype type) { return tn__is_half(type) ? TN_F32 : type; }

/* The type of an operation on both. NumPy's rule, except that an integer with a float gives that float. */
tn_dtype tn__promote(tn_dtype a, tn_dtype b);

/* One value, already rounded to its type: `f32` for f16, bf16 and f32, `i64` for the signed integers, and `u64` for
 * the unsigned ones and bool. */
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
