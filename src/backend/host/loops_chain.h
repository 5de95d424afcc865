/* Chains of cheap operations on floats, for loops_lane.h. A loop for each operation would store every intermediate
 * value and load it again, and leave memory idle meanwhile. Here each link is a function that gets a block in vector
 * registers, and ends with a jump to the next. */

typedef T NAME(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));
typedef U NAME(mask) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(U)), may_alias));

/* Calling conventions pass eight vectors in registers. */
#if VECTOR_BYTES == 64
#define VECTORS 4
#define EACH_VECTOR(X) X(0), X(1), X(2), X(3)
#else
#define VECTORS 8
#define EACH_VECTOR(X) X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7)
#endif
#define LANES (VECTOR_BYTES / sizeof(T))
#define BLOCK (VECTORS * LANES)

typedef union NAME(block) {
    NAME(vector) vectors[VECTORS];
    T values[BLOCK];
    U bits[BLOCK]; /* a truth value is 1 or 0 here */
} NAME(block);

/* The block starts at element `at` of its line, and the one before had its first `seen` elements too. Unless it is
 * `fresh`, reductions add to what their operands hold. */
#define PARAMETER(k) NAME(vector) x##k
#define PARAMETERS const tn__host_link *link, int64_t at, int64_t seen, bool fresh, EACH_VECTOR(PARAMETER)
typedef void NAME(code)(PARAMETERS);

#define OPERAND(type, link) ((type *)((link)->start + at * (link)->across))
#define RECEIVED(k) x##k
#define PASSED(k) held.vectors[k]
/* A link is a body, which idioms use too, and an entry that runs it and jumps on. The body returns the next link. */
#define BODY_OF(name, repeating, ...)                                                                                  \
    INLINE const tn__host_link *NAME(do_##name)(NAME(block) * given, const tn__host_link *link, int64_t at,            \
                                                int64_t seen, bool fresh) {                                            \
        __attribute__((unused)) const bool repeats = repeating;                                                        \
        NAME(block) held = *given;                                                                                     \
        (void)at, (void)seen, (void)fresh;                                                                             \
        __VA_ARGS__;                                                                                                   \
        *given = held;                                                                                                 \
        return link + 1;                                                                                               \
    }
#define RUN_AND_JUMP(name)                                                                                             \
    NAME(block) held = {{EACH_VECTOR(RECEIVED)}};                                                                      \
    link = NAME(do_##name)(&held, link, at, seen, fresh);                                                              \
    ((NAME(code) *)link->entry)(link, at, seen, fresh, EACH_VECTOR(PASSED))
#define ENTRY_OF(name, ...)                                                                                            \
    BODY_OF(name, __VA_ARGS__) static TARGET void NAME(name)(PARAMETERS) { RUN_AND_JUMP(name); }
#define ENTRIES(name, second)                                                                                          \
    __attribute__((unused)) static tn__host_link_code NAME(code_of_##name) = {                                         \
        {(tn__host_link_entry *)NAME(name), (tn__host_link_entry *)NAME(second)}};
#define CODE(name) (&NAME(code_of_##name))

/* A link whose operand may repeat is written twice, rather than test for that in every block. */
#define LINK(name, ...) ENTRY_OF(name, false, __VA_ARGS__) ENTRIES(name, name)
#define OPERAND_LINK(name, ...)                                                                                        \
    ENTRY_OF(name, false, __VA_ARGS__) ENTRY_OF(name##_repeated, true, __VA_ARGS__) ENTRIES(name, name##_repeated)

/* The compiler keeps a block in registers only if it unrolls the vector loop. */
#define FOR_LANES(count) _Pragma("omp simd") for (size_t i = 0; i < (count); i++)
#define FOR_VECTORS                                                                                                    \
    TN__UNROLL(8)                                                                                                      \
    for (size_t k = 0; k < VECTORS; k++)

/* Runs a statement for each vector k of the block, with that vector of an operand as `y`. */
#define WITH_OPERAND(y, ...) WITH_OPERAND_OF(link, repeats, y, __VA_ARGS__)
#define WITH_OPERAND_OF(link, repeats, y, ...)                                                                         \
    if (repeats) {                                                                                                     \
        NAME(vector) y = (NAME(vector))(*(const U *)(link)->start + (NAME(mask)){0});                                  \
        FOR_VECTORS { __VA_ARGS__; }                                                                                   \
    } else {                                                                                                           \
        const NAME(vector) *vectors = OPERAND(NAME(vector), link);                                                     \
        FOR_VECTORS {                                                                                                  \
            NAME(vector) y = vectors[k];                                                                               \
            __VA_ARGS__;                                                                                               \
        }                                                                                                              \
    }

/* Memory. */

#define FETCH(type) fetch_next(OPERAND(type, link), BLOCK * sizeof(type))
OPERAND_LINK(take, WITH_OPERAND(y, held.vectors[k] = y))
OPERAND_LINK(fetch_and_take, FETCH(T); WITH_OPERAND(y, held.vectors[k] = y))
LINK(fetch, FETCH(T))
LINK(keep, NAME(vector) *y = OPERAND(NAME(vector), link); FOR_VECTORS y[k] = held.vectors[k])

#define KEEP_AS(type, value)                                                                                           \
    type *y = OPERAND(type, link);                                                                                     \
    FOR_LANES(BLOCK) y[i] = (type)(value)
LINK(take_bool, const uint32_t *y = OPERAND(uint32_t, link); FOR_LANES(BLOCK) held.bits[i] = y[i])

INLINE NAME(block) NAME(block_of)(const float *values) {
    NAME(block) block;
#ifdef WIDEN_F32
    if (sizeof(T) == 8) {
        FOR_VECTORS block.vectors[k] = (NAME(vector))WIDEN_F32(values + k * LANES);
        return block;
    }
#endif
    FOR_LANES(BLOCK) block.values[i] = values[i];
    return block;
}

INLINE NAME(block) NAME(block_of_halves)(const uint16_t *halves, tn_dtype type) {
    float wide[BLOCK];
    TN__UNROLL(8)
    for (size_t i = 0; i < BLOCK; i += VECTOR_BYTES / sizeof(float))
        *(vector_f32 *)(wide + i) = type == TN_F16 ? widen_halves(halves + i) : widen_bfloats(halves + i);
    return NAME(block_of)(wide);
}

LINK(take_f32, FETCH(float); held = NAME(block_of)(OPERAND(float, link)))
LINK(take_bf16, FETCH(uint16_t); held = NAME(block_of_halves)(OPERAND(uint16_t, link), TN_BF16))
LINK(take_f16, FETCH(uint16_t); held = NAME(block_of_halves)(OPERAND(uint16_t, link), TN_F16))
LINK(keep_bool, KEEP_AS(uint32_t, held.bits[i]))
LINK(keep_bytes, KEEP_AS(uint8_t, held.bits[i]))
LINK(keep_f32, KEEP_AS(float, held.values[i]))
LINK(keep_bf16, KEEP_AS(uint16_t, held.bits[i] >> 16))
LINK(keep_f16, uint16_t *y = OPERAND(uint16_t, link);
     FOR_VECTORS narrow_to_halves(y + k * LANES, (floats)held.vectors[k]))

/* Arithmetic. */

/* Defines a function of two vectors, whose lanes are `a` and `b` in an expression that gives a T or a U. */
#define LANEWISE(name, result, ...)                                                                                    \
    INLINE NAME(vector) NAME(name)(NAME(vector) x, NAME(vector) y) {                                                   \
        T left[LANES], right[LANES];                                                                                   \
        result out[LANES];                                                                                             \
        memcpy(left, &x, sizeof x);                                                                                    \
        memcpy(right, &y, sizeof y);                                                                                   \
        FOR_LANES(LANES) {                                                                                             \
            T a = left[i], b = right[i];                                                                               \
            (void)b;                                                                                                   \
            out[i] = (result)(__VA_ARGS__);                                                                            \
        }                                                                                                              \
        memcpy(&x, out, sizeof x);                                                                                     \
        SETTLE(x);                                                                                                     \
        return x;                                                                                                      \
    }
#define UNARY_LINK(name, function)                                                                                     \
    LINK(name, FOR_VECTORS held.vectors[k] = NAME(function)(held.vectors[k], held.vectors[k]))

#define FUNCTION_LINKS(ID, name, arity, rule, ...)                                                                     \
    LANEWISE(values_##ID, T, NAME(value_##ID)(a, b))                                                                   \
    LANEWISE(truths_##ID, U, NAME(value_##ID)(a, b) != 0)                                                              \
    INLINE NAME(vector) NAME(vectors_##ID)(NAME(vector) x, NAME(vector) y) {                                           \
        return (rule) == TN__TEST ? NAME(truths_##ID)(x, y) : NAME(values_##ID)(x, y);                                 \
    }                                                                                                                  \
    LINKS_OF_##arity(ID)
#define LINKS_OF_1(ID) UNARY_LINK(link_##ID, vectors_##ID)
#define LINKS_OF_2(ID)                                                                                                 \
    OPERAND_LINK(link_##ID, WITH_OPERAND(y, held.vectors[k] = NAME(vectors_##ID)(held.vectors[k], y)))                 \
    OPERAND_LINK(reversed_##ID, WITH_OPERAND(y, held.vectors[k] = NAME(vectors_##ID)(y, held.vectors[k])))
TN__FUNCTIONS(FUNCTION_LINKS)

LANEWISE(truths, U, a != 0)
LANEWISE(rounded_to_bf16, T, tn__bf16_round((float)a))
UNARY_LINK(test, truths)
UNARY_LINK(round_bf16, rounded_to_bf16)
LINK(round_f16, FOR_VECTORS held.vectors[k] = (NAME(vector))round_to_halves((floats)held.vectors[k]))
LINK(from_bool, FOR_LANES(BLOCK) held.values[i] = held.bits[i] ? 1 : 0)

#define LOGIC_LINK(name, operator)                                                                                     \
    OPERAND_LINK(                                                                                                      \
        name, WITH_OPERAND(y, held.vectors[k] = (NAME(vector))((NAME(mask))held.vectors[k] operator(NAME(mask)) y)))
LOGIC_LINK(both, &)
LOGIC_LINK(either, |)
LOGIC_LINK(just_one, ^)
LINK(opposite, FOR_VECTORS held.vectors[k] = (NAME(vector))((NAME(mask))held.vectors[k] ^ 1))

INLINE NAME(vector) NAME(chosen)(NAME(vector) truths, NAME(vector) yes, NAME(vector) no) {
    NAME(mask) refused = (NAME(mask))((NAME(mask))truths == 0);
    yes = (NAME(vector))((refused & (NAME(mask))no) | (~refused & (NAME(mask))yes));
    SETTLE(yes);
    return yes;
}

#define CHOOSE(yes)                                                                                                    \
    WITH_OPERAND_OF(link + 1, link[1].repeats, no, held.vectors[k] = NAME(chosen)(held.vectors[k], yes, no))
OPERAND_LINK(
    choose, const NAME(vector) *yes = OPERAND(NAME(vector), link); if (repeats) {
        NAME(vector) always = (NAME(vector))(*(const U *)link->start + (NAME(mask)){0});
        CHOOSE(always)
    } else {CHOOSE(yes[k])} link++)

/* Reductions. */

LANEWISE(larger, T, NAME(combine)(TN__MAX, a, b))
LANEWISE(smaller, T, NAME(combine)(TN__MIN, a, b))

INLINE NAME(vector) NAME(combine_vectors)(tn__reduction reduction, NAME(vector) a, NAME(vector) b) {
    if (reduction == TN__SUM)
        return a + b;
    return reduction == TN__MAX ? NAME(larger)(a, b) : NAME(smaller)(a, b);
}

/* Vector k of a block's terms. Those that a sum has seen become zero. */
INLINE NAME(vector) NAME(unseen)(NAME(vector) terms, size_t k, int64_t seen) {
#define EIGHT(x) x, x, x, x, x, x, x, x
    static const U masks[2 * TN__HOST_BLOCK] = {[TN__HOST_BLOCK] = EIGHT(EIGHT(~(U)0))};
    return seen ? (NAME(vector))((NAME(mask))terms & ((const NAME(mask) *)(masks + TN__HOST_BLOCK - seen))[k]) : terms;
}

INLINE void NAME(fold_terms)(tn__reduction reduction, NAME(vector) * out, const NAME(vector) * terms, bool across,
                             int64_t seen, bool fresh) {
#define TERMS(k) NAME(unseen)(terms[k], k, seen)
#define PAIR(k) NAME(combine_vectors)(reduction, TERMS(k), TERMS((k) + line))
    const size_t line = TN__HOST_CACHE_LINE / VECTOR_BYTES, count = across ? line : VECTORS;
    NAME(vector) totals[VECTORS];
    TN__UNROLL(8)
    for (size_t k = 0; k < count; k++)
        totals[k] = !across               ? TERMS(k)
                    : 2 * line == VECTORS ? PAIR(k)
                                          : NAME(combine_vectors)(reduction, PAIR(k), PAIR(k + 2 * line));
    if (__builtin_expect(!fresh, 1)) {
        TN__UNROLL(8)
        for (size_t k = 0; k < count; k++)
            totals[k] = NAME(combine_vectors)(reduction, out[k], totals[k]);
    }
    TN__UNROLL(8)
    for (size_t k = 0; k < count; k++)
        out[k] = totals[k];
}

/* A block that overlaps has code of its own, which leaves the registers to the usual case. */
#define FOLD(reduction, operands, term, across, seen)                                                                  \
    NAME(vector) terms[VECTORS];                                                                                       \
    if (operands) {                                                                                                    \
        WITH_OPERAND(y, terms[k] = held.vectors[k] * y)                                                                \
    } else {                                                                                                           \
        FOR_VECTORS terms[k] = (term);                                                                                 \
    }                                                                                                                  \
    link += (operands);                                                                                                \
    NAME(fold_terms)                                                                                                   \
    (reduction, (across) ? (NAME(vector) *)link->start : OPERAND(NAME(vector), link), terms, across, seen, fresh)
#define FOLD_ENTRY(name, repeating, reduction, operands, term, across)                                                 \
    BODY_OF(name, repeating, FOLD(reduction, operands, term, across, (reduction) != TN__SUM || fresh ? 0 : seen))      \
    static TARGET __attribute__((noinline)) void NAME(name##_again)(PARAMETERS) { RUN_AND_JUMP(name); }                \
    static TARGET void NAME(name)(PARAMETERS) {                                                                        \
        if ((reduction) == TN__SUM && __builtin_expect(seen != 0, 0)) {                                                \
            NAME(name##_again)(link, at, seen, fresh, EACH_VECTOR(RECEIVED));                                          \
            return;                                                                                                    \
        }                                                                                                              \
        RUN_AND_JUMP(name);                                                                                            \
    }
#define FOLD_OF_0(name, ...) FOLD_ENTRY(name, false, __VA_ARGS__) ENTRIES(name, name)
#define FOLD_OF_1(name, ...)                                                                                           \
    FOLD_ENTRY(name, false, __VA_ARGS__) FOLD_ENTRY(name##_repeated, true, __VA_ARGS__) ENTRIES(name, name##_repeated)
#define FOLD_LINK(name, reduction, operands, term)                                                                     \
    FOLD_OF_##operands(name##_down, reduction, operands, term, false)                                                  \
        FOLD_OF_##operands(name##_across, reduction, operands, term, true)
FOLD_LINK(sum, TN__SUM, 0, held.vectors[k])
FOLD_LINK(sum_squares, TN__SUM, 0, held.vectors[k] * held.vectors[k])
FOLD_LINK(sum_products, TN__SUM, 1, held.vectors[k])
FOLD_LINK(largest, TN__MAX, 0, held.vectors[k])
FOLD_LINK(least, TN__MIN, 0, held.vectors[k])

/* Running. */

#define UNUSED(k) (void)x##k
static TARGET void NAME(end)(PARAMETERS) { (void)link, (void)at, (void)seen, (void)fresh, EACH_VECTOR(UNUSED); }

#include "backend/host/loops_idioms.h"

#define NOTHING(k) ((NAME(vector)){0})
static TARGET void NAME(run_links)(tn__host_link *links, size_t count, int64_t height, int64_t width,
                                   tn__host_folding folding) {
    const int64_t block = BLOCK, whole = width / block * block;
    NAME(idiom) *idiom = height * whole >= IDIOM_BLOCKS * block ? NAME(find_idiom)(links, &count) : NULL;
    NAME(code) *first = (NAME(code) *)links->entry;
    links[count].entry = (tn__host_link_entry *)NAME(end);
    for (int64_t line = 0; line < height; line++) {
        for (size_t i = 0; line && i < count; i++)
            links[i].start += links[i].down;
        bool fresh = folding == TN__FOLD_NOTHING || (folding == TN__FOLD_DOWN && line == 0);
        bool starts_fresh = fresh || folding == TN__FOLD_ACROSS;
        if (idiom) {
            idiom(links, whole, starts_fresh, fresh);
        } else {
            first(links, 0, 0, starts_fresh, EACH_VECTOR(NOTHING));
            for (int64_t at = block; at < whole; at += block)
                first(links, at, 0, fresh, EACH_VECTOR(NOTHING));
        }
        if (whole < width)
            first(links, width - block, whole + block - width, fresh, EACH_VECTOR(NOTHING));
    }
}

/* Those that the compiler writes as a few instructions, without a call. */
#define IS_SHORT(ID, rule, traits)                                                                                     \
    (TAKES(rule) && (!((traits)&TN__COSTLY) || TN__FN_##ID == TN__FN_DIV || TN__FN_##ID == TN__FN_RECIPROCAL ||        \
                     TN__FN_##ID == TN__FN_SQRT || TN__FN_##ID == TN__FN_RSQRT))
#define APPLY_ENTRY(ID, name, arity, rule, traits, ...) IS_SHORT(ID, rule, traits) ? CODE(link_##ID) : NULL,
#define REVERSED_OF_1(ID, rule, traits) NULL
#define REVERSED_OF_2(ID, rule, traits) (IS_SHORT(ID, rule, traits) ? CODE(reversed_##ID) : NULL)
#define REVERSED_ENTRY(ID, name, arity, rule, traits, ...) REVERSED_OF_##arity(ID, rule, traits),
#define FOLDS(name)                                                                                                    \
    { CODE(name##_down), CODE(name##_across) }
#define BY_SIZE(for_f32, for_f64) (sizeof(T) == 4 ? (for_f32) : (for_f64))

static const tn__host_links NAME(links) = {
    .run = NAME(run_links),
    .take = {[TN_BOOL] = BY_SIZE(CODE(take), CODE(take_bool)),
             [TN_F16] = CODE(take_f16),
             [TN_BF16] = CODE(take_bf16),
             [TN_F32] = BY_SIZE(CODE(take), CODE(take_f32)),
             [TN_F64] = BY_SIZE(NULL, CODE(take))},
    .keep = {[TN_BOOL] = BY_SIZE(CODE(keep), CODE(keep_bool)),
             [TN_F16] = BY_SIZE(CODE(keep_f16), NULL),
             [TN_BF16] = BY_SIZE(CODE(keep_bf16), NULL),
             [TN_F32] = BY_SIZE(CODE(keep), CODE(keep_f32)),
             [TN_F64] = BY_SIZE(NULL, CODE(keep))},
    .fetch = CODE(fetch),
    .fetch_and_take = CODE(fetch_and_take),
    .apply = {TN__FUNCTIONS(APPLY_ENTRY)},
    .reversed = {TN__FUNCTIONS(REVERSED_ENTRY)},
    .cast = {[TN_BOOL] = CODE(test),
             [TN_F16] = BY_SIZE(CODE(round_f16), NULL),
             [TN_BF16] = BY_SIZE(CODE(round_bf16), NULL)},
    .logic = {[TN__FN_LOGICAL_AND] = BY_SIZE(CODE(both), NULL),
              [TN__FN_BITWISE_AND] = BY_SIZE(CODE(both), NULL),
              [TN__FN_LOGICAL_OR] = BY_SIZE(CODE(either), NULL),
              [TN__FN_BITWISE_OR] = BY_SIZE(CODE(either), NULL),
              [TN__FN_LOGICAL_XOR] = BY_SIZE(CODE(just_one), NULL),
              [TN__FN_BITWISE_XOR] = BY_SIZE(CODE(just_one), NULL),
              [TN__FN_LOGICAL_NOT] = BY_SIZE(CODE(opposite), NULL)},
    .keep_bytes = BY_SIZE(CODE(keep_bytes), NULL),
    .from_bool = CODE(from_bool),
    .select = CODE(choose),
    .fold = {[TN__SUM] = FOLDS(sum), [TN__MAX] = FOLDS(largest), [TN__MIN] = FOLDS(least)},
    .sum_squares = FOLDS(sum_squares),
    .sum_products = FOLDS(sum_products),
};

#undef LANES
#undef EACH_VECTOR
