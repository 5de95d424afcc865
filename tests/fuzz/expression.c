/* Expressions over tensors of several types and ranks. A result must have the same elements when it is computed twice,
 * the second time in memory that the first has dirtied. */
#include "fuzz/fuzz.h"

#include "base/memory.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RESULTS = 8 };

static tn_tensor counting(tn_dtype type, tn_shape shape) {
    static const uint8_t bytes[32] = {1, 0, 1, 2, 3, 5, 4, 7, 6, 9, 8, 3, 3, 1, 2, 200, 7};
    return tn_cast(tn_from(fuzz_device, TN_U8, shape, bytes), type);
}

static bool evaluate(const char *text, size_t *count, tn_tensor *results) {
    const tn_tensor tensors[] = {counting(TN_F32, TN_SHAPE(2, 3)),       counting(TN_F64, TN_SHAPE(3, 3)),
                                 counting(TN_I64, TN_SHAPE(2)),          counting(TN_BOOL, TN_SHAPE(3)),
                                 counting(TN_F16, TN_SHAPE(1, 2, 4, 4)), counting(TN_F32, TN_SHAPE(2, 2, 2, 2)),
                                 counting(TN_U8, TN_SHAPE(0, 3)),        counting(TN_I8, TN_SCALAR)};
    *count = MOST_RESULTS;
    return accepted(tn_expr_many(NULL, text, "x, y, i, b, m, w, e, s", TN__COUNT(tensors), tensors, count, results));
}

static void run(const char *bytes, size_t count) {
    static char elements[2][FUZZ_ELEMENTS * sizeof(double)];
    tn_tensor first[MOST_RESULTS], second[MOST_RESULTS];
    size_t results, again;
    char *text = calloc(count + 1, 1);
    REQUIRE(text);
    if (evaluate(memcpy(text, bytes, count), &results, first) && results && fuzz_is_quick(first[0]) &&
        evaluate(text, &again, second))
        for (size_t i = 0; i < results && fuzz_is_quick(first[i]); i++) {
            size_t size = (size_t)tn_count(first[i]) * tn_dtype_size(tn_dtype_of(first[i]));
            if (accepted(tn_read(first[i], elements[0], size)) && accepted(tn_read(second[i], elements[1], size)))
                REQUIRE(memcmp(elements[0], elements[1], size) == 0);
        }
    free(text);
}

/* Passes a function's parameters by name: those with a default as they are, and the others as `operand`. */
static void seed_call(fuzz_input *take, const char *name, const char *parameters, const char *operand) {
    char text[512];
    int length = snprintf(text, sizeof text, "%s(", name);
    for (const char *at = parameters; *at; at += strspn(at, ", ")) {
        int whole = (int)strcspn(at, ","), to_default = (int)strcspn(at, "=,"), to_alias = (int)strcspn(at, "|=,");
        if (to_default < whole)
            length += snprintf(text + length, sizeof text - (size_t)length, "%.*s%.*s, ", to_alias, at,
                               whole - to_default, at + to_default);
        else if (whole > 1 || *at != '*')
            length += snprintf(text + length, sizeof text - (size_t)length, "%s, ", operand);
        at += whole;
    }
    text[length++] = ')';
    take(text, (size_t)length);
}

static void seed(fuzz_input *take) {
    static const char *const texts[] = {"-x ** 2 + y[1] * 0.5e1 // 3 % 2 - ~i[0] << 1",
                                        "where((x > 0) & b | (s != 0x7f), x @ y, -inf)",
                                        "x[::-1, 1:], m[..., None, 0], x[i], y[b], e.T, x.shape[0]",
                                        "np.array([[1, 2.5], [True, 9223372036854775807]]).sum(axis=(0, -1))",
                                        "grad(sum(tanh(x) * x), x)",
                                        "einsum('ij,jk->ik', x, y)",
                                        "concatenate([x, y], 0).reshape(-1, 5)",
                                        "conv2d(m, w, stride=2, padding=(1, 0))",
                                        "max_pool2d(m, 2)",
                                        "cross_entropy(x, i)",
                                        "pad(x, ((1, 0), (0, 2)))"};
    for (size_t i = 0; i < TN__COUNT(texts); i++)
        take(texts[i], strlen(texts[i]));
    const char *topic, *name, *parameters;
    for (size_t i = 0; tn_expr_function_at(i, &topic, &name, &parameters); i++)
        seed_call(take, name, parameters, "y");
}

const fuzz_target fuzz_expression = {"expression", run, seed};
