/* The vocabulary of every other header: statuses, element types, shapes and axes. */
#ifndef TENON_BASE_H
#define TENON_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define TN_API __attribute__((visibility("default")))
#else
#define TN_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define TN_VERSION_MAJOR 0
#define TN_VERSION_MINOR 1
#define TN_VERSION_PATCH 0

/* The version of the library that is running, as "major.minor.patch". */
TN_API const char *tn_version(void);

typedef enum tn_status {
    TN_OK = 0,
    TN_ERR_ARGUMENT = 1,       /* a value that the call does not accept */
    TN_ERR_SHAPE = 2,          /* shapes or axes that do not fit */
    TN_ERR_TYPE = 3,           /* an element type that does not fit */
    TN_ERR_HANDLE = 4,         /* a freed tensor, an ended scope, a closed device */
    TN_ERR_DEVICE = 5,         /* no such device, mixed devices, or a driver failure */
    TN_ERR_MEMORY = 6,         /* host or device memory ran out */
    TN_ERR_INDEX = 7,          /* an index out of range */
    TN_ERR_IO = 8,             /* a file could not be opened, read or written */
    TN_ERR_FORMAT = 9,         /* a malformed file or expression */
    TN_ERR_UNSUPPORTED = 10,   /* well formed, but beyond this device or build */
    TN_ERR_BUILD = 11,         /* a kernel did not compile */
    TN_ERR_NUMERIC = 12,       /* a singular matrix, a zero pivot, a breakdown */
    TN_ERR_NOT_CONVERGED = 13, /* a solve stopped short of its tolerance */
    TN_ERR_INTERRUPTED = 14    /* by the callback of tn_set_interrupt */
} tn_status;

/* A word or two for a status, such as "out of memory". */
TN_API const char *tn_status_name(tn_status status);

/* This thread's latest failure, naming the operation and the cause. Valid until the thread's next call. */
TN_API const char *tn_error(void);

typedef enum tn_dtype {
    TN_BOOL = 0, /* one byte, 0 or 1 */
    TN_I8 = 1,
    TN_I16 = 2,
    TN_I32 = 3,
    TN_I64 = 4,
    TN_U8 = 5,
    TN_U16 = 6,
    TN_U32 = 7,
    TN_U64 = 8,
    TN_F16 = 9,
    TN_BF16 = 10,
    TN_F32 = 11,
    TN_F64 = 12,
    TN_C64 = 13, /* complex64: two f32, the real part first, like C's float complex */
    TN_C128 = 14 /* complex128: two f64 */
} tn_dtype;

/* The short name of a type, such as "f32"; "?" for a value that is no type. */
TN_API const char *tn_dtype_name(tn_dtype type);

/* Bytes in one element; 0 for a value that is no type. */
TN_API size_t tn_dtype_size(tn_dtype type);

/* Whether `type` is one of the real floating-point types. Ask this rather than compare types by their order. */
TN_API bool tn_dtype_is_float(tn_dtype type);
TN_API bool tn_dtype_is_complex(tn_dtype type);

#define TN_MAX_RANK 8

/* Sizes from the slowest axis to the fastest. Entries past `rank` mean nothing. */
typedef struct tn_shape {
    int32_t rank;
    int64_t size[TN_MAX_RANK];
} tn_shape;

/* A list of axes. Negative ones count from the end. */
typedef struct tn_axes {
    int32_t count; /* -1 for every axis */
    int32_t keep;  /* nonzero: reduced axes stay, with size 1 */
    int32_t axis[TN_MAX_RANK];
} tn_axes;

/* The functions behind the macros below. More than TN_MAX_RANK entries make a value that operations refuse. */
TN_API tn_shape tn_make_shape(size_t rank, const int64_t *sizes);
TN_API tn_axes tn_make_axes(size_t count, const int32_t *axes, bool keep);
TN_API tn_axes tn_all_axes(bool keep);

#define TN_SCALAR tn_make_shape(0, NULL)
#define TN_ALL tn_all_axes(false)
#define TN_KEEP_ALL tn_all_axes(true)

#ifndef __cplusplus
#define TN_LIST_(type, ...) sizeof((type[]){__VA_ARGS__}) / sizeof(type), ((const type[]){__VA_ARGS__})
#else
}
template <typename Item, typename... Values>
struct tn_list_ {
    explicit tn_list_(Values... values) : items{static_cast<Item>(values)...} {}
    static constexpr size_t count = sizeof...(Values);
    Item items[sizeof...(Values)];
};
template <typename Item, typename... Values>
tn_list_<Item, Values...> tn_make_list_(Values... values) {
    return tn_list_<Item, Values...>(values...);
}
#define TN_LIST_(type, ...) decltype(tn_make_list_<type>(__VA_ARGS__))::count, tn_make_list_<type>(__VA_ARGS__).items
#endif

#define TN_SHAPE(...) tn_make_shape(TN_LIST_(int64_t, __VA_ARGS__))
#define TN_AXES(...) tn_make_axes(TN_LIST_(int32_t, __VA_ARGS__), false)
#define TN_KEEP_AXES(...) tn_make_axes(TN_LIST_(int32_t, __VA_ARGS__), true)

#endif
