/* Scalar functions of single values, for weak scalars. */
#include "base/function.h"

#include <tgmath.h>

#define K(literal) literal
#define FLOAT_CASE(ID, name, arity, rule, cost, float_body, signed_body, unsigned_body)                                \
    case TN__FN_##ID: {                                                                                                \
        float_body                                                                                                     \
    }
#define SIGNED_CASE(ID, name, arity, rule, cost, float_body, signed_body, unsigned_body)                               \
    case TN__FN_##ID: {                                                                                                \
        signed_body                                                                                                    \
    }
#define UNSIGNED_CASE(ID, name, arity, rule, cost, float_body, signed_body, unsigned_body)                             \
    case TN__FN_##ID: {                                                                                                \
        unsigned_body                                                                                                  \
    }

typedef uint64_t U;

static double float_value(tn__function function, double a, double b) {
    typedef double T;
    switch (function) {
        TN__FUNCTIONS(FLOAT_CASE) /* NOLINT(bugprone-branch-clone) */
    default:
        return 0;
    }
}

static int64_t signed_value(tn__function function, int64_t a, int64_t b) {
    typedef int64_t T;
    switch (function) {
        TN__FUNCTIONS(SIGNED_CASE) /* NOLINT(bugprone-branch-clone) */
    default:
        return 0;
    }
}

static uint64_t unsigned_value(tn__function function, uint64_t a, uint64_t b) {
    typedef uint64_t T;
    switch (function) {
        TN__FUNCTIONS(UNSIGNED_CASE) /* NOLINT(bugprone-branch-clone) */
    default:
        return 0;
    }
}

tn__scalar tn__function_value(tn__function function, tn_dtype type, tn__scalar a, tn__scalar b) {
    tn_dtype result = tn__functions[function].rule == TN__TEST ? TN_BOOL : type;
    if (tn__is_float(type)) {
        double value =
            float_value(function, tn__scalar_cast(a, type, TN_F64).f64, tn__scalar_cast(b, type, TN_F64).f64);
        return tn__scalar_cast((tn__scalar){.f64 = value}, TN_F64, result);
    }
    if (tn__is_signed(type))
        return tn__scalar_cast((tn__scalar){.i64 = signed_value(function, a.i64, b.i64)}, TN_I64, result);
    return tn__scalar_cast((tn__scalar){.u64 = unsigned_value(function, a.u64, b.u64)}, TN_U64, result);
}
