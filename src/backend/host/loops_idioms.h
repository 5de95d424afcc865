/* The commonest chains as single loops, for loops_chain.h. A jump takes about as long as a link's arithmetic, so these
 * run up to twice as fast. They are made of the links' own bodies, and give the same bits. */

#define IDIOM_BLOCKS 8 /* fewer do not repay the search */

/* `ahead` asks for the memory past the next link's operand. Like `none`, it stands for no link. */
BODY_OF(ahead, false, FETCH(T); link--)
BODY_OF(none, false, link--)
static tn__host_link_entry *const NAME(ahead) = NULL, *const NAME(none) = NULL;

#define SCALE link_MUL_repeated
#define SHIFT link_SUB_repeated
#define STANDARDISE SCALE, SHIFT, SHIFT, SCALE

/* Each row has a name, whether it is for these lanes, and links. Those of the norms follow the formulas in
 * ops/moments.c and nn/normalisation.c. A row that no chain matches any longer costs speed, and nothing else. */
#define IN_F32 (sizeof(T) == 4)
#define IN_F64 (sizeof(T) == 8)
#define MAP(X, name, ...) X(name, true, ahead, take, __VA_ARGS__, keep)
#define NORM(X, name, ...)                                                                                             \
    X(name, IN_F32, ahead, take, __VA_ARGS__, ahead, keep)                                                             \
    X(name##_bf16, IN_F32, take_bf16, __VA_ARGS__, round_bf16, keep_bf16)                                              \
    X(name##_f16, IN_F32, take_f16, __VA_ARGS__, round_f16, keep_f16)
#define WIDE_SUM(X, name, ...) X(name, IN_F64, take_f32, __VA_ARGS__) X(name##_bf16, IN_F64, take_bf16, __VA_ARGS__)
#define IDIOMS(X)                                                                                                      \
    MAP(X, add, ahead, link_ADD)                                                                                       \
    MAP(X, subtract, ahead, link_SUB)                                                                                  \
    MAP(X, multiply, ahead, link_MUL)                                                                                  \
    MAP(X, scale, SCALE)                                                                                               \
    MAP(X, divide, ahead, link_DIV)                                                                                    \
    MAP(X, leaky_relu, link_LEAKY_RELU_repeated)                                                                       \
    MAP(X, finite, link_FINITE_repeated)                                                                               \
    MAP(X, relu, link_RELU)                                                                                            \
    MAP(X, clip, link_AT_LEAST_repeated, link_AT_MOST_repeated)                                                        \
    X(outer, true, take_repeated, link_MUL, keep)                                                                      \
    X(indicator, true, take, link_EQUAL_repeated, from_bool, keep)                                                     \
    X(dot, true, ahead, take, ahead, sum_products_across)                                                              \
    X(column_sum, true, ahead, take, sum_down)                                                                         \
    X(nansum, true, ahead, take, link_UNLESS_NAN_repeated, sum_across)                                                 \
    X(sum_bf16, IN_F32, take_bf16, sum_across)                                                                         \
    WIDE_SUM(X, squares, sum_squares_across)                                                                           \
    WIDE_SUM(X, moments, SHIFT, sum_across, sum_squares_across)                                                        \
    WIDE_SUM(X, variance, SHIFT, sum_squares_across, sum_across)                                                       \
    WIDE_SUM(X, column_moments, link_SUB, sum_down, sum_squares_down)                                                  \
    NORM(X, rms_norm, SCALE, link_MUL)                                                                                 \
    NORM(X, standardise, STANDARDISE)                                                                                  \
    NORM(X, layer_norm, STANDARDISE, link_MUL, link_ADD)                                                               \
    NORM(X, group_norm, STANDARDISE, SCALE, link_ADD_repeated)                                                         \
    X(batch_norm, IN_F32, ahead, take, SCALE, link_SUB, link_SUB, link_MUL, link_MUL, link_ADD, keep)                  \
    X(survey, IN_F64, ahead, take, link_ABS, sum_products_across_repeated, take, sum_products_across_repeated)         \
    X(scaled_moments, IN_F64, take, SCALE, SHIFT, keep, sum_across, sum_squares_across)                                \
    X(scaled_variance, IN_F64, take, SCALE, SHIFT, sum_squares_across, sum_across)                                     \
    X(scaled_layer_norm, IN_F64, take, SHIFT, SCALE, link_MUL, link_ADD, ahead, keep)                                  \
    X(column_survey, IN_F64, ahead, take, link_ABS, sum_products_down_repeated, take, sum_products_down_repeated)      \
    X(scaled_column_moments, IN_F64, ahead, take, link_MUL, link_SUB, sum_down, sum_squares_down)                      \
    X(scaled_batch_norm, IN_F64, ahead, take, link_MUL, link_SUB, link_SUB, link_MUL, link_MUL, link_ADD, keep)        \
    X(three_scales, IN_F64, ahead, take, sum_squares_across, link_SCALED_SQUARE_repeated, sum_across, take, SCALE,     \
      sum_squares_across)

#define TWELVE(X, a, b, c, d, e, f, g, h, i, j, k, l, ...) X(a) X(b) X(c) X(d) X(e) X(f) X(g) X(h) X(i) X(j) X(k) X(l)
#define EACH_LINK(X, ...) TWELVE(X, __VA_ARGS__, none, none, none, none, none, none, none, none, none, none, none)

/* Runs the first `end` elements of a line, which are whole blocks. */
typedef void NAME(idiom)(const tn__host_link *links, int64_t end, bool starts_fresh, bool fresh);

#define RUN_BODY(name) link = NAME(do_##name)(&held, link, at, 0, starts_fresh);
#define IDIOM_LOOP(name, serves, ...)                                                                                  \
    static TARGET void NAME(idiom_##name)(const tn__host_link *restrict links, int64_t end, bool starts_fresh,         \
                                          bool fresh) {                                                                \
        for (int64_t at = 0; at < end; at += (int64_t)BLOCK, starts_fresh = fresh) {                                   \
            const tn__host_link *link = links;                                                                         \
            NAME(block) held = {0};                                                                                    \
            EACH_LINK(RUN_BODY, __VA_ARGS__)                                                                           \
        }                                                                                                              \
    }
IDIOMS(IDIOM_LOOP)

#define ENTRY_NAMED(name) ((tn__host_link_entry *)NAME(name))

INLINE bool NAME(comes_next)(tn__host_link_entry *const **next, tn__host_link_entry *entry) {
    return !entry || *(*next)++ == entry;
}

/* `entries` ends with NULL. */
static TARGET NAME(idiom) * NAME(idiom_of)(tn__host_link_entry *const *entries) {
    tn__host_link_entry *const *next = NULL;
#define THEN(name) &&NAME(comes_next)(&next, ENTRY_NAMED(name))
#define TRY_IDIOM(name, serves, ...)                                                                                   \
    next = entries;                                                                                                    \
    if ((serves)EACH_LINK(THEN, __VA_ARGS__) && !*next)                                                                \
        return NAME(idiom_##name);
    IDIOMS(TRY_IDIOM)
    return NULL;
}

/* Idioms fetch as they see fit. So if the chain is one, this also takes its fetches out. */
static TARGET NAME(idiom) * NAME(find_idiom)(tn__host_link *links, size_t *count) {
    tn__host_link_entry *entries[16];
    if (*count >= TN__COUNT(entries))
        return NULL;
    size_t found = 0;
    for (size_t i = 0; i < *count; i++)
        if (links[i].entry && links[i].entry != ENTRY_NAMED(fetch))
            entries[found++] = links[i].entry == ENTRY_NAMED(fetch_and_take)            ? ENTRY_NAMED(take)
                               : links[i].entry == ENTRY_NAMED(fetch_and_take_repeated) ? ENTRY_NAMED(take_repeated)
                                                                                        : links[i].entry;
    entries[found] = NULL;
    NAME(idiom) *idiom = NAME(idiom_of)(entries);
    if (!idiom)
        return NULL;
    size_t left = 0;
    for (size_t i = 0; i < *count; i++)
        if (links[i].entry != ENTRY_NAMED(fetch))
            links[left++] = links[i];
    *count = left;
    return idiom;
}
