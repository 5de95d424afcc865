/* The loops of one lane type, for loops_template.h, which defines T, U, KIND and NAME before each inclusion. */

/* Scalar functions. */

#if KIND == KIND_FLOAT
#define BODY(float_body, signed_body, unsigned_body) float_body
#define TAKES(rule) ((rule) != TN__INTEGER && (rule) != TN__BITS && (rule) != TN__LOGIC)
#elif KIND == KIND_SIGNED
#define BODY(float_body, signed_body, unsigned_body) signed_body
#define TAKES(rule) ((rule) != TN__REAL && (rule) != TN__LOGIC)
#else
#define BODY(float_body, signed_body, unsigned_body) unsigned_body
#define TAKES(rule) ((rule) != TN__REAL)
#endif

#if KIND == KIND_FLOAT
/* The C library's fmod is a call that takes a step for each bit of the quotient. Where a T holds that exactly, a
 * division finds it, or one more, and a fused multiply-add leaves the exact rest. */
INLINE bool NAME(divides_shortly)(const T *a, const T *b, size_t count) {
    U longer = 0;
    for (size_t i = 0; i < grouped(count); i++)
        longer |=
            (U) !((int)(fabs(a[i]) < fabs(b[i]) * (T)(sizeof(T) == 4 ? 0x1p22 : 0x1p51)) & (fabs(b[i]) < (T)INFINITY));
    return !longer;
}

INLINE T NAME(rest)(T a, T b, bool is_short) {
    if (!is_short)
        return sizeof(T) == 4 ? (T)fmodf((float)a, (float)b) : (T)(fmod)((double)a, (double)b);
    T rest = fma(-trunc(fabs(a / b)), fabs(b), fabs(a));
    return copysign(rest < 0 ? rest + fabs(b) : rest, a);
}
#define HAS_SHORT_FORM(function, a, b, count)                                                                          \
    (((function) == TN__FN_FMOD || (function) == TN__FN_REMAINDER || (function) == TN__FN_FLOOR_DIVIDE) &&             \
     NAME(divides_shortly)(a, b, count))
#else
#define HAS_SHORT_FORM(function, a, b, count) false
#endif

#define K(literal) ((T)(literal))
#define APPLY(ID, arity, rule, is_short)                                                                               \
    EACH_ELEMENT(T result = NAME(body_##ID)(((const T *)a)[i], (arity) == 2 ? ((const T *)b)[i] : 0, is_short);        \
                 if ((rule) == TN__TEST)((uint32_t *)out)[i] = result != 0; else((T *)out)[i] = result)
#define FUNCTION(ID, name, arity, rule, cost, float_body, signed_body, unsigned_body)                                  \
    INLINE T NAME(body_##ID)(T a, T b, bool is_short) {                                                                \
        (void)a, (void)b, (void)is_short;                                                                              \
        BODY(float_body, signed_body, unsigned_body)                                                                   \
    }                                                                                                                  \
    INLINE T NAME(value_##ID)(T a, T b) { return NAME(body_##ID)(a, b, false); }                                       \
    static TARGET void NAME(apply_##ID)(void *out, const void *a, const void *b, const void *c, size_t count) {        \
        (void)c;                                                                                                       \
        if (HAS_SHORT_FORM(TN__FN_##ID, a, b, count))                                                                  \
            APPLY(ID, arity, rule, true)                                                                               \
        else                                                                                                           \
            APPLY(ID, arity, rule, false)                                                                              \
    }
#define ENTRY(ID, name, arity, rule, ...) TAKES(rule) ? LOOP_FOR(ID) : NULL,

/* A body may return a truth value, which is exact in any T. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
TN__FUNCTIONS(FUNCTION)
#pragma GCC diagnostic pop

LOOP(NAME(select), T yes = ((const T *)b)[i], no = ((const T *)c)[i];
     ((T *)out)[i] = ((const uint32_t *)a)[i] ? yes : no)

/* Casts. */

#if KIND == KIND_FLOAT
INLINE void NAME(saturate)(T *out, const T *x, T least, T most) {
    TN__SIMD
    for (size_t i = 0; i < TN__HOST_GROUP; i++) {
        T below = most < x[i] ? most : x[i];
        out[i] = least > below ? least : below;
    }
    TN__SIMD
    for (size_t i = 0; i < TN__HOST_GROUP; i++)
        out[i] = x[i] != x[i] ? 0 : out[i];
}

/* Values saturate first, at bounds that the compiler cannot see, or it would branch on them. Where `high` rounds up as
 * a T, they stop at the T before it, and the rest is added after the cast. */
#define TO_INTEGER(name, type, lane, low, high)                                                                        \
    static TARGET void NAME(name)(void *out, const void *a, const void *b, const void *c, size_t count) {              \
        (void)b, (void)c;                                                                                              \
        const bool exact = sizeof(type) < sizeof(T);                                                                   \
        volatile T bounds[] = {(T)(low), (T)(high) * (1 - (T)(exact ? 0 : sizeof(T) == 4 ? 0x1p-24 : 0x1p-53))};       \
        T least = bounds[0], most = bounds[1];                                                                         \
        lane rest = (lane)(high) - (lane)most;                                                                         \
        for (size_t group = 0; group < count; group += TN__HOST_GROUP) {                                               \
            const T *x = (const T *)a + group;                                                                         \
            T inside[TN__HOST_GROUP];                                                                                  \
            NAME(saturate)(inside, x, least, most);                                                                    \
            TN__SIMD                                                                                                   \
            for (size_t i = 0; i < TN__HOST_GROUP; i++)                                                                \
                ((lane *)out)[group + i] = (lane)inside[i] + (!exact && x[i] > most ? rest : 0);                       \
        }                                                                                                              \
    }
#define TO_ODD (sizeof(T) == 4 ? (float)x : tn__round_to_odd((double)x))
#else
#define TO_INTEGER(name, type, lane, low, high) CONVERSION(NAME(name), T, lane, (type)x)
#define TO_ODD                                                                                                         \
    tn__round_to_odd(sizeof(T) == 4 ? (double)x : (double)(T)tn__integer_to_odd((uint64_t)x, fabs((double)x) >= 0x1p52))
#endif

CONVERSION(NAME(to_bool), T, uint32_t, x != 0)
TO_INTEGER(to_i8, int8_t, int32_t, INT8_MIN, INT8_MAX)
TO_INTEGER(to_i16, int16_t, int32_t, INT16_MIN, INT16_MAX)
TO_INTEGER(to_i32, int32_t, int32_t, INT32_MIN, INT32_MAX)
TO_INTEGER(to_any_i64, int64_t, int64_t, INT64_MIN, INT64_MAX)
TO_INTEGER(to_u8, uint8_t, int32_t, 0, UINT8_MAX)
TO_INTEGER(to_u16, uint16_t, int32_t, 0, UINT16_MAX)
TO_INTEGER(to_u32, uint32_t, uint32_t, 0, UINT32_MAX)
TO_INTEGER(to_u64, uint64_t, uint64_t, 0, UINT64_MAX)
CONVERSION(NAME(to_f16), T, float, tn__f16_round(TO_ODD))
CONVERSION(NAME(to_bf16), T, float, tn__bf16_round(TO_ODD))

/* Few vector units convert integers of 64 bits, but most such integers are counts and positions that fit in 32. */
INLINE bool NAME(fit_in_a_word)(const T *x, size_t count) {
    uint64_t bits = 0;
    for (size_t i = 0; i < grouped(count); i++)
        bits |= (uint64_t)x[i] + (KIND == KIND_SIGNED ? UINT64_C(1) << 31 : 0);
    return bits >> (KIND == KIND_SIGNED ? 32 : 31) == 0;
}

static TARGET void NAME(to_i64)(void *out, const void *a, const void *b, const void *c, size_t count) {
    U is_large = KIND != KIND_FLOAT;
    for (size_t i = 0; KIND == KIND_FLOAT && i < grouped(count); i++)
        is_large |= (U) !((int)(((const T *)a)[i] < (T)0x1p30) & (-((const T *)a)[i] < (T)0x1p30));
    if (is_large)
        NAME(to_any_i64)(out, a, b, c, count);
    else
        EACH_ELEMENT(((int64_t *)out)[i] = (int32_t)((const T *)a)[i])
}

#define TO_FLOAT(name, to)                                                                                             \
    static TARGET void NAME(name)(void *out, const void *a, const void *b, const void *c, size_t count) {              \
        (void)b, (void)c;                                                                                              \
        if (KIND != KIND_FLOAT && sizeof(T) == 8 && NAME(fit_in_a_word)(a, count))                                     \
            EACH_ELEMENT(((to *)out)[i] = (to)(int32_t)((const T *)a)[i])                                              \
        else                                                                                                           \
            EACH_ELEMENT(((to *)out)[i] = (to)((const T *)a)[i])                                                       \
    }
TO_FLOAT(to_f32, float)
TO_FLOAT(to_f64, double)

#if KIND == KIND_SIGNED
/* Vector units divide no integers, but f64 finds the quotients of those that fit in a word. */
INLINE void NAME(divide)(T *out, const T *a, const T *b, size_t count, bool gives_rest) {
    EACH_ELEMENT(int32_t x = (int32_t)a[i], y = (int32_t)b[i]; bool is_special = (uint32_t)y + 1 < 2; /* 0 or -1 */
                 T quotient = (int32_t)floor((double)x / (double)(is_special ? 1 : y));
                 out[i] = gives_rest ? (is_special ? 0 : (T)((U)a[i] - (U)quotient * (U)b[i]))
                                     : (is_special ? (T)((U)a[i] * (U)b[i]) : quotient))
}

#define DIVISION(ID, gives_rest)                                                                                       \
    static TARGET void NAME(quick_##ID)(void *out, const void *a, const void *b, const void *c, size_t count) {        \
        if (sizeof(T) == 4 || (NAME(fit_in_a_word)(a, count) && NAME(fit_in_a_word)(b, count)))                        \
            NAME(divide)(out, a, b, count, gives_rest);                                                                \
        else                                                                                                           \
            NAME(apply_##ID)(out, a, b, c, count);                                                                     \
    }
DIVISION(FLOOR_DIVIDE, false)
DIVISION(REMAINDER, true)
#define LOOP_FOR(ID)                                                                                                   \
    (TN__FN_##ID == TN__FN_FLOOR_DIVIDE ? NAME(quick_FLOOR_DIVIDE)                                                     \
     : TN__FN_##ID == TN__FN_REMAINDER  ? NAME(quick_REMAINDER)                                                        \
                                        : NAME(apply_##ID))
#elif KIND == KIND_UNSIGNED && defined(MULTIPLY_WORDS)
#define LOOP_FOR(ID) (TN__FN_##ID == TN__FN_RANDOM_BITS && sizeof(T) == 8 ? philox : NAME(apply_##ID))
#else
#define LOOP_FOR(ID) NAME(apply_##ID)
#endif

/* Reductions. */

/* The test for NaN stands apart so that, in scalar code, the only branch is one that is easy to predict. */
INLINE T NAME(combine)(tn__reduction reduction, T a, T b) {
    if (reduction == TN__SUM || reduction == TN__PRODUCT)
        return reduction == TN__SUM ? NAME(value_ADD)(a, b) : NAME(value_MUL)(a, b);
    T extreme = reduction == TN__MAX ? (a > b ? a : b) : (a < b ? a : b);
    return NAME(value_ISNAN)(a, 0) != 0 ? a : extreme;
}

/* Bits that put a position behind all others, unless `x` is the extreme `best`, which is NaN if any candidate was. */
INLINE int64_t NAME(penalty)(T x, T best) {
    return (NAME(value_ISNAN)(x, 0) != 0 ? 0 : INT64_MAX) & (x == best ? 0 : INT64_MAX);
}

INLINE void NAME(merge)(tn__reduction reduction, bool locate, tn__host_partial out, tn__host_partial a,
                        tn__host_partial b, size_t count) {
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
        T x = ((const T *)a.value)[i], y = ((const T *)b.value)[i], best = NAME(combine)(reduction, x, y);
        if (locate) {
            int64_t first = a.position[i] | NAME(penalty)(x, best), second = b.position[i] | NAME(penalty)(y, best);
            out.position[i] = first < second ? first : second;
        }
        ((T *)out.value)[i] = best;
    }
}

/* Combines the halves of each of `lines` runs of 2 * `half` elements. */
INLINE void NAME(halve)(tn__reduction reduction, T *out, const T *in, size_t lines, size_t half) {
    for (size_t line = 0; line < lines; line++)
        for (size_t i = 0; i < half; i++)
            out[line * half + i] = NAME(combine)(reduction, in[2 * line * half + i], in[(2 * line + 1) * half + i]);
}

/* As many as registers hold. Sums take a block all the same, since their error grows with the length of a lane. */
INLINE size_t NAME(lanes_for)(tn__reduction reduction) {
    return reduction == TN__SUM ? TN__HOST_BLOCK : TN__HOST_BLOCK * sizeof(float) / sizeof(T);
}

/* Reduces the whole groups of `lanes` elements in a run: lane by lane, and then as a tree, down to `left` values. */
INLINE void NAME(fold_lanes)(tn__reduction reduction, T *out, const T *x, size_t count, size_t lanes, size_t left) {
    T partial[TN__HOST_BLOCK];
    move_lanes(partial, x, lanes * sizeof(T));
    for (size_t group = lanes; group + lanes <= count; group += lanes) {
#pragma omp simd
        for (size_t i = 0; i < lanes; i++)
            partial[i] = NAME(combine)(reduction, partial[i], x[group + i]);
    }
    TN__UNROLL(6)
    for (size_t half = lanes / 2; half >= left; half /= 2) {
#pragma omp simd
        for (size_t i = 0; i < half; i++)
            partial[i] = NAME(combine)(reduction, partial[i], partial[half + i]);
    }
    move_lanes(out, partial, left * sizeof(T));
}

INLINE T NAME(fold_groups)(tn__reduction reduction, const T *x, size_t count, size_t lanes) {
    T result;
    NAME(fold_lanes)(reduction, &result, x, count, lanes, 1);
    return result;
}

/* The same for a group of lines. Their trees end side by side, where one alone would leave most of a vector idle. */
INLINE void NAME(fold_lines)(tn__reduction reduction, T *out, const T *in, size_t width) {
    enum { GROUP = TN__HOST_GROUP };
    T wide[GROUP * GROUP], narrow[GROUP * GROUP / 2];
    for (size_t line = 0; line < GROUP; line++)
        NAME(fold_lanes)(reduction, wide + line * GROUP, in + line * width, width, NAME(lanes_for)(reduction), GROUP);
    NAME(halve)(reduction, narrow, wide, GROUP, 8);
    NAME(halve)(reduction, wide, narrow, GROUP, 4);
    NAME(halve)(reduction, narrow, wide, GROUP, 2);
    NAME(halve)(reduction, out, narrow, GROUP, 1);
}

INLINE T NAME(fold_run)(tn__reduction reduction, const T *x, size_t count) {
    enum { FEW = TN__HOST_GROUP / 2 };
    const size_t many = NAME(lanes_for)(reduction);
    size_t done = count / FEW * FEW;
    T result = x[0], few[FEW];
    if (done) {
        if (count >= many)
            NAME(fold_lanes)(reduction, few, x, count, many, FEW);
        else
            NAME(fold_lanes)(reduction, few, x, FEW, FEW, FEW);
#pragma GCC unroll 1
        for (size_t group = count >= many ? count / many * many : FEW; group < done; group += FEW) {
#pragma omp simd
            for (size_t i = 0; i < FEW; i++)
                few[i] = NAME(combine)(reduction, few[i], x[group + i]);
        }
        result = NAME(fold_groups)(reduction, few, FEW, FEW);
    }
    for (size_t i = done ? done : 1; i < count; i++)
        result = NAME(combine)(reduction, result, x[i]);
    return result;
}

INLINE void NAME(fold)(tn__reduction reduction, T *out, const T *in, size_t height, size_t width) {
    const size_t partial = TN__HOST_CACHE_LINE / sizeof(T); /* what a chain leaves of a line */
    size_t line = 0;
    for (; KIND == KIND_FLOAT && width == partial && line < height; line++)
        out[line] = NAME(fold_groups)(reduction, in + line * partial, partial, partial);
    for (; KIND == KIND_FLOAT && width % TN__HOST_BLOCK == 0 && line + TN__HOST_GROUP <= height; line += TN__HOST_GROUP)
        NAME(fold_lines)(reduction, out + line, in + line * width, width);
    for (; line < height; line++)
        out[line] = NAME(fold_run)(reduction, in + line * width, width);
}

INLINE bool NAME(holds)(const T *x, size_t count, T best) {
    U found = 0;
    for (size_t i = 0; i < count; i++)
        found |= (U)(NAME(value_ISNAN)(x[i], 0) != 0) | (U)(x[i] == best);
    return found;
}

/* Finds the lowest position of each run's extreme, which `out` already holds. Most stretches do not have it. */
static TARGET void NAME(locate)(tn__host_partial out, tn__host_partial in, size_t height, size_t width) {
    const size_t stretch = 8 * (size_t)TN__HOST_GROUP;
    for (size_t line = 0; line < height; line++) {
        const T *x = (const T *)in.value + line * width, best = ((const T *)out.value)[line];
        const int64_t *position = in.position + line * width;
        int64_t lowest = INT64_MAX;
        for (size_t start = 0; start < width; start += stretch) {
            size_t end = start + stretch < width ? start + stretch : width;
            if (end - start == stretch && !NAME(holds)(x + start, stretch, best))
                continue;
            for (size_t i = start; i < end; i++) {
                int64_t candidate = position[i] | NAME(penalty)(x[i], best);
                lowest = candidate < lowest ? candidate : lowest;
            }
        }
        out.position[line] = lowest;
    }
}

#define REDUCER(name, reduction)                                                                                       \
    static TARGET void NAME(merge_##name)(tn__host_partial out, tn__host_partial a, tn__host_partial b, size_t n) {    \
        NAME(merge)(reduction, false, out, a, b, n);                                                                   \
    }                                                                                                                  \
    static TARGET __attribute__((noinline)) void NAME(fold_##name)(tn__host_partial out, tn__host_partial in,          \
                                                                   size_t height, size_t width) {                      \
        NAME(fold)(reduction, out.value, in.value, height, width);                                                     \
    }
#define LOCATOR(name, reduction)                                                                                       \
    static TARGET void NAME(merge_arg##name)(tn__host_partial out, tn__host_partial a, tn__host_partial b, size_t n) { \
        NAME(merge)(reduction, true, out, a, b, n);                                                                    \
    }                                                                                                                  \
    static TARGET void NAME(fold_arg##name)(tn__host_partial out, tn__host_partial in, size_t height, size_t width) {  \
        NAME(fold_##name)(out, in, height, width);                                                                     \
        NAME(locate)(out, in, height, width);                                                                          \
    }
REDUCER(sum, TN__SUM)
REDUCER(product, TN__PRODUCT)
REDUCER(max, TN__MAX)
REDUCER(min, TN__MIN)
LOCATOR(max, TN__MAX)
LOCATOR(min, TN__MIN)

static TARGET void NAME(multiply_add)(const tn__host_plane *sums, const tn__host_plane *a, const tn__host_plane *b,
                                      int64_t height, int64_t width) {
    for (int64_t line = 0; line < height; line++) {
        T *restrict out = (T *)sums->start + line * sums->down;
        const T *x = (const T *)a->start + line * a->down, *y = (const T *)b->start + line * b->down;
        if (b->across == 0) {
            for (int64_t i = 0; i < width; i++)
                out[i] = NAME(value_ADD)(out[i], NAME(value_MUL)(x[i], y[0]));
        } else {
            for (int64_t i = 0; i < width; i++)
                out[i] = NAME(value_ADD)(out[i], NAME(value_MUL)(x[i], y[i]));
        }
    }
}

#if KIND == KIND_FLOAT
#include "backend/host/loops_chain.h"
#include "backend/host/loops_filter.h"
#endif

/* Integers are summed and multiplied in 64 bits only. */
#define IF_SUMMED(loop) (KIND == KIND_FLOAT || sizeof(T) == 8 ? NAME(loop) : NULL)

static const tn__host_lane_loops NAME(loops) = {
    .apply = {TN__FUNCTIONS(ENTRY)},
    .cast = {NAME(to_bool), NAME(to_i8), NAME(to_i16), NAME(to_i32), NAME(to_i64), NAME(to_u8), NAME(to_u16),
             NAME(to_u32), NAME(to_u64), NAME(to_f16), NAME(to_bf16), NAME(to_f32), NAME(to_f64)},
    .select = NAME(select),
#if KIND == KIND_FLOAT
    .links = &NAME(links),
    .filter = NAME(filter),
#endif
    .reduce = {[TN__SUM] = {IF_SUMMED(merge_sum), IF_SUMMED(fold_sum)},
               [TN__PRODUCT] = {IF_SUMMED(merge_product), IF_SUMMED(fold_product)},
               [TN__MAX] = {NAME(merge_max), NAME(fold_max)},
               [TN__MIN] = {NAME(merge_min), NAME(fold_min)},
               [TN__ARGMAX] = {NAME(merge_argmax), NAME(fold_argmax)},
               [TN__ARGMIN] = {NAME(merge_argmin), NAME(fold_argmin)}},
    .multiply_add = NAME(multiply_add),
};

#undef LOOP_FOR
#undef BODY
#undef TAKES
#undef HAS_SHORT_FORM
#undef TO_INTEGER
#undef TO_ODD
#undef T
#undef U
#undef KIND
#undef NAME
