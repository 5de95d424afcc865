/* Expressions, formulas and printing; and through expressions, the message of every check that operations make. */
#include "base/memory.h"
#include "support/support.h"
#include <locale.h>
#include <string.h>
#include <tenon/expr.h>
#include <tenon/print.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

static tn_tensor evaluate(const char *text) {
    return tn_expr(dev, text, "x, i", TN_TENSORS(counting(TN_F32, TN_SHAPE(2, 3)), vector_of(TN_I32, 1, 0)));
}

static const char *text_of(tn_tensor t) {
    char *text = scratch_memory(4096);
    assert_ok(tn_to_text(t, text, 4096, NULL));
    return text;
}

static void syntax_is_pythons(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"1 + 2 * 3 - 4", "3"},
        {"-2 ** 2", "-4"},
        {"2 ** -1", "0.5"},
        {"--3, -(2) ** 2, (-2) ** 2", "[ 3 -4  4]"},
        {"signbit(-0.0), signbit(-0), signbit(--0.0)", "[ True False False]"},
        {"2 ** 3 ** 2", "512"},
        {"7 - 2 - 1", "4"},
        {"-7 // 2, -7 % 5, 7 // -2", "[-4  3 -4]"},
        {"1 | 6 ^ 3 & 5 << 1 + 0", "5"},
        {"1 + 2 < 2 | 4", "True"},
        {"~5 + -+-1", "-5"},
        {"True + True", "2"},
        {"1 / 3", "0.3333333333333333"},
        {"0x1e+1, 0b11, 0o17, 1_000", "[  31    3   15 1000]"},
        {"1e3 + .5 + 2. + 1E-1", "1002.6"},
        {"9007199254740993 + 0", "9007199254740993"},
        {"-9223372036854775808", "-9223372036854775808"},
        {"(-2) ** 63", "-9223372036854775808"},
        {"18446744073709551615", "18446744073709551615"},
        {"sqrt(2) * cos(pi)", "-1.4142135623730951"},
        {"-inf", "-inf"},
        {"x.shape + (1,) * 2", "[2 3 1 1]"},
        {"x.shape[::-1], (x.ndim, x.size)", "[[3 2]\n [2 6]]"},
        {"np.linalg.norm(array([3, 4]))", "5.0"},
        {"x.reshape(3, 2).T.sum(axis=-1,)[len(x) - 1]", "9.0"},
        {"(x * 0.1).astype('float64')[0, 1]", "0.10000000149011612"},
        {"float64(x)[0] + [0.1, 0, 0]", "[0.1 1.  2. ]"},
        {"(float64(x)[0] + [0.1, 0, 0])[0]", "0.1"},
        {"full(2, 9007199254740993)", "[9007199254740993 9007199254740993]"},
        {"x[i[0], :i[0] + 1]", "[3. 4.]"},
        {"fabs(int8(-128))", "128.0"},
        {"quantile([1, nan, 3], 0.25)", "nan"},
        {"quantile([-inf, 1, inf, inf], [0.25, 0.75])", "[-inf  inf]"},
        {"percentile(arange(5), 30)", "1.2"},
        {"nan_to_num(float16([inf, -inf])) / 16", "[ 4094. -4094.]"},
        {"append(float64(x[0]), 0.1)[-1]", "0.1"},
        {"one_hot(i)", "[[0 1]\n [1 0]]"},
        {"grad(sum(x ** 2), x)[1]", "[ 6.  8. 10.]"},
        {"vjp(2 * x, (x,), x)[0][1]", "[ 6.  8. 10.]"},
        {"all(rand(9) != random(9)) & all(randn(2, 3, seed=4) == normal(size=(2, 3), seed=4))", "True"},
        {"sum(permutation(5)) * sum(permutation(i)) + integers(5, 6) + randint(1) + uniform(2, 3) // 1", "17.0"},
    };
    if (!thorough())
        skip();
    for (size_t k = 0; k < COUNT(cases); k++)
        assert_string_equal(text_of(evaluate(cases[k][0])), cases[k][1]);
}

static void results_have_the_default_types(void **state) {
    (void)state;
    assert_shape(evaluate("zeros(3)"), TN_F32, TN_SHAPE(3));
    assert_shape(evaluate("i / i"), TN_F32, TN_SHAPE(2));
    assert_shape(evaluate("i * 2 + True"), TN_I32, TN_SHAPE(2));
    assert_shape(evaluate("array([1, 2.5])"), TN_F32, TN_SHAPE(2));
    assert_shape(evaluate("arange(4)"), TN_I64, TN_SHAPE(4));
    assert_shape(evaluate("sum(x, dtype=int8)"), TN_I8, TN_SCALAR);
    assert_shape(tn_expr(NULL, "e * größe", "größe, e", TN_TENSORS(counting(TN_I8, TN_SHAPE(2)), tn_int(2))), TN_I8,
                 TN_SHAPE(2));
}

static const struct mistake {
    const char *text;
    tn_status status;
    const char *message;
} mistakes[] = {
    {"", TN_ERR_FORMAT, "tn_expr: column 1: expected a value, but the expression ends"},
    {"x +", TN_ERR_FORMAT, "column 4: expected a value"},
    {"(x", TN_ERR_FORMAT, "column 3: expected ',' or ')'"},
    {"x x", TN_ERR_FORMAT, "column 3: expected an operator, not 'x'"},
    {"x[]", TN_ERR_FORMAT, "column 3: expected an index"},
    {"x $ 1", TN_ERR_FORMAT, "column 3: unexpected '$'"},
    {"'é' 'a", TN_ERR_FORMAT, "column 5: this string has no closing quote"},
    {"1.2.3", TN_ERR_FORMAT, "'1.2.3' is not a number"},
    {"2x", TN_ERR_FORMAT, "'2x' is not a number"},
    {"010", TN_ERR_FORMAT, "cannot start with 0"},
    {"18446744073709551616", TN_ERR_FORMAT, "does not fit in 64 bits"},
    {"-9223372036854775809", TN_ERR_FORMAT, "does not fit in 64 bits"},
    {"0 < x < 1", TN_ERR_FORMAT, "column 7: comparisons cannot be chained"},
    {"x and x", TN_ERR_FORMAT, "use &, |, ~ or where()"},
    {"1 + sofmax(x)", TN_ERR_FORMAT, "column 5: unknown function 'sofmax'; did you mean 'softmax'?"},
    {"X", TN_ERR_FORMAT, "unknown name 'X'; did you mean 'x'?"},
    {"astype(x, flaot32)", TN_ERR_FORMAT, "column 11: unknown name 'flaot32'; did you mean 'float32'?"},
    {"sum", TN_ERR_FORMAT, "'sum' is a function"},
    {"x.t", TN_ERR_FORMAT, "but not 't'"},
    {"sum(x, axes=1)", TN_ERR_ARGUMENT, "sum: there is no parameter 'axes' in (a|x, axis|dim=None"},
    {"sum(x, 0, axis=1)", TN_ERR_ARGUMENT, "'axis' is given twice"},
    {"sum(axis=1, x)", TN_ERR_FORMAT, "without a keyword follows"},
    {"exp(x, x)", TN_ERR_ARGUMENT, "too many arguments"},
    {"reshape(x)", TN_ERR_ARGUMENT, "'shape' is missing"},
    {"softmax(x, axis=1.5)", TN_ERR_TYPE, "'axis' must be an integer, not a float"},
    {"sum(x, 2 ** 32)", TN_ERR_SHAPE, "axis 4294967296 is out of range"},
    {"gelu(x, 'fast')", TN_ERR_ARGUMENT, "none, tanh"},
    {"2 ** 64", TN_ERR_ARGUMENT, "does not fit in i64"},
    {"3037000500 * 3037000500", TN_ERR_ARGUMENT, "does not fit in i64"},
    {"1 << 63", TN_ERR_ARGUMENT, "does not fit in i64"},
    {"1 % 0", TN_ERR_ARGUMENT, "column 3: %: division by zero"},
    {"[1, 2] / 2", TN_ERR_TYPE, "make it a tensor with array()"},
    {"[0] * 10 ** 9", TN_ERR_ARGUMENT, "at most"},
    {"array([[1], [2, 3]])", TN_ERR_SHAPE, "equal lengths"},
    {"array([300], uint8)", TN_ERR_ARGUMENT, "300 does not fit in u8"},
    {"'text'", TN_ERR_TYPE, "a string cannot be made a tensor"},
    {"x.shape[2]", TN_ERR_INDEX, "a tuple of 2 items"},
    {"x.dtype", TN_ERR_TYPE, "the type float32"},
    {"1 + ptp(x, 2)", TN_ERR_SHAPE, "tn_expr: column 5: ptp: axis 2 is out of range"},
    {"where(x, 1)", TN_ERR_TYPE, "'y' must be a tensor, not None"},
    {"percentile(x, 101)", TN_ERR_ARGUMENT, "from 0 to 100"},
    {"topk(x, 1)", TN_ERR_ARGUMENT, "gives 2 tensors"},

    {"zeros((2, -1))", TN_ERR_SHAPE, "negative"},
    {"zeros((1,) * 9)", TN_ERR_SHAPE, "8 axes"},
    {"arange(0, 1, 0)", TN_ERR_ARGUMENT, "in steps of 0"},
    {"arange(300, dtype=uint8)", TN_ERR_ARGUMENT, "299 does not fit in u8"},
    {"arange(2 ** 53 + 1, 2 ** 53 + 3)", TN_ERR_ARGUMENT, "below 2^53"},
    {"linspace(0, 1, 3, dtype=int32)", TN_ERR_TYPE, "must be a float"},
    {"one_hot(x, 3)", TN_ERR_TYPE, "indices must be integers, not f32[2,3]"},
    {"reshape(x, (4, -1))", TN_ERR_SHAPE, "f32[2,3] has 6 elements, which do not make [4,-1]"},
    {"reshape(x, (-1, -1))", TN_ERR_SHAPE, "only one size"},
    {"transpose(x, (0,))", TN_ERR_SHAPE, "each of the 2 axes"},
    {"transpose(x, (0, -2))", TN_ERR_SHAPE, "named twice"},
    {"squeeze(x, 0)", TN_ERR_SHAPE, "does not have size 1"},
    {"broadcast_to(x, (3, 3))", TN_ERR_SHAPE, "f32[2,3] does not broadcast to [3,3]"},
    {"repeat(x, -1)", TN_ERR_ARGUMENT, "-1 times"},
    {"repeat(x, 2 ** 62)", TN_ERR_SHAPE, "2^59"},
    {"repeat(x, i, 1)", TN_ERR_SHAPE, "needs 3 integer counts"},
    {"concat((x, x.T))", TN_ERR_SHAPE, "tensor 1, f32[3,2], does not fit f32[2,3] along axis 0"},
    {"stack(())", TN_ERR_ARGUMENT, "no tensors"},
    {"split(x, 2, 1)", TN_ERR_SHAPE, "does not divide into 2 equal parts"},
    {"pad(x, -1)", TN_ERR_SHAPE, "negative"},
    {"pad(x[:0], 1, 'edge')", TN_ERR_SHAPE, "no elements to pad with"},
    {"tril(i)", TN_ERR_SHAPE, "two axes"},
    {"diag(i, 2 ** 62)", TN_ERR_SHAPE, "2^59"},
    {"symmetric(x, 'upper')", TN_ERR_SHAPE, "not square"},
    {"x[2]", TN_ERR_INDEX, "column 2: index 2 is out of range for axis 0 of f32[2,3]"},
    {"x[0, 0, 0]", TN_ERR_SHAPE, "too many indices"},
    {"x[::0]", TN_ERR_ARGUMENT, "cannot be 0"},
    {"x[..., ...]", TN_ERR_ARGUMENT, "one ellipsis"},
    {"x[1.0]", TN_ERR_TYPE, "not a float"},
    {"x[x]", TN_ERR_TYPE, "must be integers"},
    {"x[:, i > 0]", TN_ERR_SHAPE, "the mask bool[2] does not match f32[2,3] from axis 1"},
    {"x[i, [0, 1, 2]]", TN_ERR_SHAPE, "broadcast"},
    {"update_slice(x, 0, i)", TN_ERR_SHAPE, "i32[2] does not broadcast to the part [3] of f32[2,3]"},
    {"update_slice(i, 0, 0.5)", TN_ERR_TYPE, "floats cannot be written into i32[2]"},
    {"take_along_axis(x, i, 0)", TN_ERR_SHAPE, "do not fit"},
    {"apply_permutation(x, i, 1)", TN_ERR_SHAPE, "do not fit"},
    {"as_strided(x, 2, 1, -1)", TN_ERR_INDEX, "reach outside"},
    {"as_strided(x, 2, x.size)", TN_ERR_INDEX, "reach outside"},
    {"as_strided(x, 3, 2 ** 62)", TN_ERR_SHAPE, "past any memory"},
    {"as_strided_scatter(x, 0, (2, 2), (1, 1))", TN_ERR_ARGUMENT, "step past"},
    {"vector_norm(x, ord=nan)", TN_ERR_ARGUMENT, "the order is NaN"},
    {"norm(x, 3)", TN_ERR_UNSUPPORTED, "a matrix has the norms"},
    {"topk(x, 4)", TN_ERR_ARGUMENT, "cannot take 4 elements"},
    {"x @ x", TN_ERR_SHAPE, "column 3: @: inner sizes differ: f32[2,3] @ f32[2,3]"},
    {"x @ 2", TN_ERR_SHAPE, "a scalar is not a matrix"},
    {"ones((2, 1, 1)) @ ones((3, 1, 1))", TN_ERR_SHAPE, "batch sizes differ"},
    {"gemm(1, x, x.T, 1, x)", TN_ERR_SHAPE, "the product's shape [2,2]"},
    {"tensordot(x, x, 1)", TN_ERR_SHAPE, "sizes to sum over differ"},
    {"einsum('ij,jk', x, x)", TN_ERR_SHAPE, "'j' has the sizes 3 and 2"},
    {"einsum('i', x)", TN_ERR_SHAPE, "does not name the axes"},
    {"einsum('ii', x)", TN_ERR_SHAPE, "unequal axes"},
    {"einsum('ij->k', x)", TN_ERR_FORMAT, "'k'"},
    {"einsum('...j->j', x)", TN_ERR_FORMAT, "needs the ellipsis"},
    {"einsum('i1', x)", TN_ERR_FORMAT, "column 2 of \"i1\""},
    {"einsum('ij,ij', x)", TN_ERR_ARGUMENT, "for 2 operands, not 1"},
    {"grad(x, x)", TN_ERR_SHAPE, "grad"},
};

static void mistakes_name_their_cause(void **state) {
    (void)state;
    for (size_t k = 0; k < COUNT(mistakes); k++)
        assert_fails(evaluate(mistakes[k].text), mistakes[k].status, mistakes[k].message);
    tn_tensor x = counting(TN_F32, TN_SHAPE(2));
    assert_fails(tn_expr(dev, "x", "x, y", 1, &x), TN_ERR_ARGUMENT, "2 names are given for 1 tensors");
    assert_fails(tn_expr(dev, "x", "x, x", TN_TENSORS(x, x)), TN_ERR_ARGUMENT, "given twice");
    assert_fails(tn_expr(dev, "x", "2x", 1, &x), TN_ERR_ARGUMENT, "'2x' cannot be a name");
    assert_fails(tn_expr(dev, NULL, NULL, 0, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_fails(tn_expr(NULL, "1", NULL, 0, NULL), TN_ERR_DEVICE, "neither a device");
    assert_fails(tn_full(dev, TN_I32, TN_SCALAR, 0.5), TN_ERR_ARGUMENT, "whole number");
    assert_fails(tn_zeros(dev, (tn_dtype)99, TN_SCALAR), TN_ERR_TYPE, "99");
}

/* Whatever a function is given, it returns a tensor or a message; the sanitizers watch the rest. */
static void every_function_survives_any_arguments(void **state) {
    (void)state;
    static const char *const arguments[] = {"x",    "i",     "0",       "-1",   "2",       "1.5",
                                            "nan",  "None",  "'a'",     "()",   "(0, 1)",  "[x, i]",
                                            "int8", "x[:0]", "x[0, 0]", "True", "2 ** 62", "-9223372036854775808"};
    if (!on_host())
        skip();
    const char *topic, *name, *parameters;
    uint32_t seed = 1;
    size_t succeeded = 0, count = 0;
    for (size_t f = 0; tn_expr_function_at(f, &topic, &name, &parameters); f++) {
        for (int turn = 0; turn < 120; turn++, count++) {
            char text[256];
            int length = snprintf(text, sizeof text, "%s(", name);
            for (int a = 0; a <= turn % 4; a++) {
                seed = seed * 1664525 + 1013904223;
                const char *argument = arguments[(seed >> 8) % (a == 0 && turn % 3 ? 2 : COUNT(arguments))];
                length += snprintf(text + length, sizeof text - (size_t)length, "%s,", argument);
            }
            snprintf(text + length, sizeof text - (size_t)length, ")");
            tn_scope scope = tn_scope_begin();
            tn_tensor result = evaluate(text);
            assert_true(tn_check(result) == TN_OK || strstr(tn_message(result), "tn_expr: "));
            assert_null(strstr(tn_message(result), "its handler reads"));
            succeeded += tn_check(result) == TN_OK && tn_count(result) < 10000 && tn_eval(1, &result) == TN_OK;
            tn_scope_end(scope);
        }
    }
    tn_sync(dev);
    assert_in_range(succeeded, count / 20, count / 2);
}

static char *nested(const char *open, const char *close, size_t depth) {
    char *text = scratch_memory(depth * (strlen(open) + strlen(close)) + 2), *end = text;
    for (size_t k = 0; k < 2 * depth + 1; k++)
        end += sprintf(end, "%s", k < depth ? open : k == depth ? "1" : close);
    return text;
}

static void nesting_is_limited_and_length_is_not(void **state) {
    (void)state;
    static const char *const forms[][2] = {{"(", ")"}, {"-", ""}, {"1**", ""}, {"abs(", ")"}, {"(1, 1)[", "]"}};
    for (size_t k = 0; k < COUNT(forms); k++) {
        assert_ok(tn_check(evaluate(nested(forms[k][0], forms[k][1], 256))));
        assert_fails(evaluate(nested(forms[k][0], forms[k][1], 257)), TN_ERR_FORMAT, "more than 256 deep");
        assert_fails(evaluate(nested(forms[k][0], forms[k][1], 100000)), TN_ERR_FORMAT, "more than 256 deep");
    }
    assert_values(evaluate(nested("1+", "", 20000)), 20001);
}

static void tuples_give_several_tensors(void **state) {
    (void)state;
    tn_tensor x = counting(TN_F32, TN_SHAPE(4)), results[3];
    size_t count = 3;
    assert_ok(tn_expr_many(dev, "split(x, 2)", "x", 1, &x, &count, results));
    assert_int_equal(count, 2);
    assert_values(results[1], 2, 3);
    assert_status(tn_expr_many(dev, "split(x, 4)", "x", 1, &x, &count, results), TN_ERR_ARGUMENT, "room for 2");
    assert_int_equal(count, 4);
    assert_fails(results[1], TN_ERR_ARGUMENT, "room for 2");
}

static tn_formula *formula_of(const char *parameters, const char *text, const char *const *derivatives) {
    tn_formula *formula;
    assert_ok(tn_formula_create(parameters, text, derivatives, &formula));
    return formula;
}

static tn_tensor slope(tn_tensor y, tn_tensor x) {
    tn_tensor gradient;
    assert_ok(tn_grad(tn_sum(y, TN_ALL), 1, &x, &gradient));
    return gradient;
}

static void formulas_fuse_and_differentiate(void **state) {
    (void)state;
    tn_formula *squash = formula_of("x", "x**3 / (1 + abs(x**3))", NULL);
    tn_tensor x = vector_of(TN_F32, -2, 0, 1), y = tn_mul(tn_formula_apply(squash, 1, &x), tn_num(9));
    assert_int_equal(kernels_for(y), 1);
    assert_near(y, 1e-6, -8, 0, 4.5);
    assert_near(slope(y, x), 1e-6, 4.0 / 3, 0, 6.75);
    assert_shape(tn_formula_apply(squash, TN_TENSORS(vector_of(TN_I8, 1))), TN_F32, TN_SHAPE(1));
    if (thorough()) { /* 50^3 overflows f16, so this needs the work to be in f32 */
        tn_tensor half = tn_formula_apply(squash, TN_TENSORS(vector_of(TN_F16, 50)));
        assert_shape(half, TN_F16, TN_SHAPE(1));
        assert_values(half, 1);
    }
    assert_fails(tn_formula_apply(squash, TN_TENSORS(x, x)), TN_ERR_ARGUMENT, "cannot take 2 arguments");
    tn_formula_free(squash);
}

static void formulas_use_the_derivatives_they_are_given(void **state) {
    (void)state;
    tn_formula *stepped = formula_of("x, scale", "round(x) * scale**2", (const char *[]){"scale**2", NULL});
    tn_tensor x = vector_of(TN_F32, 0.7, 2.2), scale = tensor_of(TN_F32, TN_SCALAR, 3);
    tn_tensor y = tn_formula_apply(stepped, TN_TENSORS(x, scale)),
              weak = tn_formula_apply(stepped, TN_TENSORS(x, tn_int(2)));
    tn_tensor twice = tn_formula_apply(stepped, TN_TENSORS(x, x));
    tn_formula_free(stepped); /* the results keep it alive */
    assert_values(slope(y, x), 9, 9);
    if (!thorough())
        skip();
    assert_values(y, 9, 18);
    assert_values(slope(y, scale), 18);
    assert_values(slope(weak, x), 4, 4);
    assert_near(slope(twice, x), 1e-6, 0.49 + 1.4, 4.84 + 8.8);
    assert_values(slope(slope(y, x), scale), 12);
}

static void formulas_are_checked_when_defined(void **state) {
    (void)state;
    tn_formula *formula;
    assert_status(tn_formula_create("x", "x +", NULL, &formula), TN_ERR_FORMAT, "column 4");
    assert_null(formula);
    assert_status(tn_formula_create("x", "x - mean(x)", NULL, &formula), TN_ERR_FORMAT, "'mean' is not element-wise");
    assert_status(tn_formula_create("x", "where(x)", NULL, &formula), TN_ERR_FORMAT, "'where' is not element-wise");
    assert_status(tn_formula_create("x", "x[0]", NULL, &formula), TN_ERR_FORMAT, "cannot have indices");
    assert_status(tn_formula_create("", "1", NULL, &formula), TN_ERR_ARGUMENT, "1 to 8 parameters");
    assert_status(tn_formula_create("x, rate", "x", (const char *[]){NULL, "rat"}, &formula), TN_ERR_FORMAT,
                  "the derivative by rate: column 1: unknown name 'rat'; did you mean 'rate'?");
}

static void printing_takes_options(void **state) {
    (void)state;
    tn_print_options options;
    tn_print_defaults(&options, sizeof options);
    options.precision = 2;
    options.line_width = 16;
    char text[64];
    size_t length;
    tn_tensor t = vector_of(TN_F32, 0.125, -1.0 / 3, NAN, 10);
    assert_ok(tn_to_text_with(t, text, sizeof text, &length, &options));
    assert_string_equal(text, "[ 0.12 -0.33\n   nan 10.  ]");
    assert_ok(tn_to_text(t, text, 4, &length));
    assert_string_equal(text, "[ 0");
    assert_int_equal(length, strlen("[ 0.125      -0.33333334         nan 10.        ]"));
    assert_string_equal(text_of(counting(TN_I32, TN_SHAPE(1001))), "[   0    1    2 ...  998  999 1000]");
    assert_string_equal(text_of(vector_of(TN_BF16, 0.1, 3)), "[0.1 3. ]");
    assert_string_equal(text_of(vector_of(TN_F32, 99999992, 1e7)), "[99999992. 10000000.]");
    assert_string_equal(text_of(tn_num(1e16)), "1e+16");
    options.precision = 33;
    assert_status(tn_print_with(t, stdout, &options), TN_ERR_ARGUMENT, "0 to 32");
}

static void a_decimal_comma_changes_nothing(void **state) {
    (void)state;
    if (!setlocale(LC_ALL, "de_DE"))
        skip();
    const char *text = text_of(tn_expr(dev, "x * 0.25", "x", TN_TENSORS(vector_of(TN_F32, 2, 4))));
    setlocale(LC_ALL, "C");
    assert_string_equal(text, "[0.5 1. ]");
}

static tn_status work_with_text(tn_tensor x) {
    tn_scope scope = tn_scope_begin();
    tn_formula *formula;
    char text[64] = "";
    tn_formula_create("x", "round(x)", (const char *[]){"1"}, &formula);
    tn_tensor y = tn_formula_apply(formula, 1, &x);
    tn_formula_free(formula);
    y = tn_expr(dev, "einsum('i,i', grad(sum(y * [1, 2]), x), concat(split(x[::-1], 2)), ) * 1.5", "x, y",
                TN_TENSORS(x, y));
    tn_status status = tn_to_text(y, text, sizeof text, NULL), first = tn_scope_end(scope);
    assert_true(status != TN_OK || strcmp(text, "15.0") == 0);
    return first == TN_OK ? status : first;
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    if (!on_host())
        skip();
    tn_tensor x = vector_of(TN_F32, 3, 4);
    assert_ok(work_with_text(x));
    int64_t calls = 0;
    for (bool failed = true; failed; calls++) {
        tn__fail_allocation_after(calls);
        tn_status status = work_with_text(x);
        failed = tn__fail_allocation_after(-1) < 0;
        assert_true(status == TN_OK || (failed && status == TN_ERR_MEMORY));
    }
    assert_true(calls > 20);
}

TEST_MAIN(TEST(syntax_is_pythons), TEST(results_have_the_default_types), TEST(mistakes_name_their_cause),
          TEST(every_function_survives_any_arguments), TEST(nesting_is_limited_and_length_is_not),
          TEST(tuples_give_several_tensors), TEST(formulas_fuse_and_differentiate),
          TEST(formulas_use_the_derivatives_they_are_given), TEST(formulas_are_checked_when_defined),
          TEST(printing_takes_options), TEST(a_decimal_comma_changes_nothing), TEST(every_allocation_may_fail))
