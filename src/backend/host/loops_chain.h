/* Chains of arithmetic on floats, for loops_lane.h. A loop for each operation would store every intermediate value and
 * load it again; here a few vectors go through all the links in the processor's registers. */

typedef T NAME(vector) __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));

#define LANES (VECTOR_BYTES / (int64_t)sizeof(T))
#define EACH_VECTOR _Pragma("GCC unroll 8") for (int64_t k = 0; k < vectors; k++)

/* The cases of a link that runs a statement with its operand y: for a dense operand, and for a repeated one. */
#define LINK(kind, statement)                                                                                          \
    case 2 * (kind) + 1:                                                                                               \
        EACH_VECTOR {                                                                                                  \
            NAME(vector) y = ((const NAME(vector) *)(line + at))[k];                                                   \
            statement;                                                                                                 \
        }                                                                                                              \
        continue;                                                                                                      \
    case 2 * (kind):                                                                                                   \
        EACH_VECTOR {                                                                                                  \
            NAME(vector) y = *line - (NAME(vector)){0};                                                                \
            statement;                                                                                                 \
        }                                                                                                              \
        continue

/* Where the terms of some vectors go in a line of sums. Unless they are `fresh`, they add to what is there. */
typedef struct NAME(sink) {
    int64_t at;
    bool fresh, wraps; /* around TN__HOST_SUMS */
} NAME(sink);

INLINE void NAME(add_terms)(const tn__host_link *sums, NAME(sink) sink, const NAME(vector) * terms, int64_t vectors) {
    NAME(vector) *to = (NAME(vector) *)((T *)sums->operand.start + sink.at);
    if (sink.wraps)
        EACH_VECTOR { to[k % (TN__HOST_SUMS / LANES)] += terms[k]; }
    else if (sink.fresh)
        EACH_VECTOR { to[k] = terms[k]; }
    else
        EACH_VECTOR { to[k] += terms[k]; }
}

/* Runs the links for at most 8 vectors, from element `at` of a line. */
INLINE void NAME(follow)(const tn__host_link *link, const tn__host_link *end, int64_t at, int64_t vectors,
                         NAME(sink) sink) {
    NAME(vector) x[8] = {0}, terms[8];
    for (; link < end; link++) {
        T *line = (T *)link->operand.start;
        switch (2 * link->kind + link->operand.across) {
            LINK(TN__LINK_TAKE, x[k] = y);
            LINK(TN__LINK_ADD, x[k] += y);
            LINK(TN__LINK_SUB, x[k] -= y);
            LINK(TN__LINK_SUB_FROM, x[k] = y - x[k]);
            LINK(TN__LINK_MUL, x[k] *= y);
            LINK(TN__LINK_DIV, x[k] /= y);
            LINK(TN__LINK_DIV_INTO, x[k] = y / x[k]);
        case 2 * TN__LINK_TAKE_F16 + 1:
            fetch_next((const uint16_t *)line + at, vectors * VECTOR_BYTES / 2);
            if (sizeof(T) == 4)
                EACH_VECTOR { x[k] = (NAME(vector))widen_halves((const uint16_t *)line + at + k * LANES); }
            continue;
        case 2 * TN__LINK_TAKE_F16:
            EACH_VECTOR { x[k] = (T)tn__f16_widen(*(const uint16_t *)line) - (NAME(vector)){0}; }
            continue;
        case 2 * TN__LINK_FETCH + 1:
            fetch_next(line + at, vectors * VECTOR_BYTES);
            continue;
        case 2 * TN__LINK_SQUARE:
            EACH_VECTOR { x[k] *= x[k]; }
            continue;
        case 2 * TN__LINK_KEEP + 1:
            EACH_VECTOR { ((NAME(vector) *)(line + at))[k] = x[k]; }
            continue;
        case 2 * TN__LINK_SUM + 1:
            NAME(add_terms)(link, sink, x, vectors);
            continue;
        case 2 * TN__LINK_WEIGH + 1:
            EACH_VECTOR { terms[k] = x[k] * ((const NAME(vector) *)(line + at))[k]; }
            break;
        case 2 * TN__LINK_WEIGH:
            EACH_VECTOR { terms[k] = x[k] * *line; }
            break;
        default:
            __builtin_unreachable();
        }
        NAME(add_terms)(++link, sink, terms, vectors);
    }
}

/* Moves the operands on to a line, and clears the partial sums there. */
INLINE void NAME(begin_line)(tn__host_link *link, const tn__host_link *end, int64_t line, bool clears) {
    for (; link < end; link++) {
        int64_t size = link->kind == TN__LINK_TAKE_F16 ? sizeof(uint16_t) : sizeof(T);
        if (line && link->operand.down)
            link->operand.start += link->operand.down * size;
        for (int i = 0; clears && link->kind == TN__LINK_SUM && i < TN__HOST_SUMS; i++)
            ((T *)link->operand.start)[i] = K(-0.0);
    }
}

static TARGET void NAME(chain)(tn__host_link *links, size_t count, int64_t height, int64_t width,
                               tn__host_summing summing) {
    tn__host_link *end = links + count;
    bool across = summing == TN__SUM_ACROSS;
    int64_t whole = width / TN__HOST_SUMS * TN__HOST_SUMS, saved = across ? whole - TN__HOST_SUMS : 0;
    for (int64_t line = 0; line < height; line++) {
        NAME(begin_line)(links, end, line, across);
        bool fresh = summing != TN__SUM_DOWN || line == 0;
        int64_t at = 0, mask = across ? TN__HOST_SUMS - 1 : -1;
        for (; at + 8 * LANES <= whole; at += 8 * LANES)
            NAME(follow)(links, end, at, 8, (NAME(sink)){at & mask, fresh, across});
        for (; 8 * LANES > TN__HOST_SUMS && at < whole; at += 4 * LANES)
            NAME(follow)(links, end, at, 4, (NAME(sink)){at & mask, fresh, across});
        for (; at < width; at += TN__HOST_GROUP)
            NAME(follow)(links, end, at, TN__HOST_GROUP / LANES, (NAME(sink)){at - saved, fresh, false});
    }
}

#undef LANES
#undef EACH_VECTOR
#undef LINK
