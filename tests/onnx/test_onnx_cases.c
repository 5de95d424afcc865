/* ONNX's own tests of its operators: those of libonnx-testdata, or those in the folder that TENON_ONNX_CASES names. A
 * case may be refused as unsupported, but never give a wrong result or fail in another way. */
#define _POSIX_C_SOURCE 200809L
#include "onnx/model.h"
#include "support/support.h"
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TENSORS = 16, PATH_BYTES = 1024 };
typedef enum outcome { PASSED, NOT_NUMERIC, RANDOM, REFUSED, WRONG, OUTCOMES } outcome;

static bool contains_any(const char *text, const char *const *words) {
    while (*words && !strstr(text, *words))
        words++;
    return *words != NULL;
}

static tn_tensor load_case_tensor(const char *folder, const char *kind, size_t index, const tn_onnx_info *declared) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/test_data_set_0/%s_%zu.pb", folder, kind, index);
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    fseek(file, 0, SEEK_END);
    size_t size = (size_t)ftell(file);
    uint8_t *bytes = malloc(size);
    rewind(file);
    assert_int_equal(fread(bytes, 1, size, file), size);
    fclose(file);
    tn__tensor_proto *stored = tn_onnx__tensor_proto__unpack(NULL, size, bytes);
    assert_non_null(stored);
    if (declared->type == TN_BF16) /* NumPy has none, so these files say uint16 */
        stored->data_type = TN_ONNX__TENSOR_PROTO__DATA_TYPE__BFLOAT16;
    tn__enter(__func__);
    tn_tensor t = tn__leave(tn__onnx_load(dev, stored, NULL));
    tn_onnx__tensor_proto__free_unpacked(stored, NULL);
    free(bytes);
    return t;
}

/* Within the tolerances of ONNX's own runner, which for bf16 are two units in the last place. The
 * error of a Fourier transform goes with its largest element, and the expected ones were computed in f64. */
static bool agrees(const char *name, tn_tensor t, tn_tensor expected, bool is_random) {
    tn_shape shape = tn_shape_of(t), wanted = tn_shape_of(expected);
    tn_dtype type = tn_dtype_of(expected);
    if (tn_dtype_of(t) != type || !tn__shape_equal(&shape, &wanted)) {
        print_error("%s: %s, not %s\n", name, tn__label_of(tn_dtype_of(t), &shape).text,
                    tn__label_of(type, &wanted).text);
        return false;
    }
    const double *got = values_of(t), *want = values_of(expected);
    double relative = type == TN_BF16 ? 0x1p-6 : tn_dtype_is_float(type) ? 1e-3 : 0, absolute = 1e-7;
    for (int64_t i = 0; i < tn_count(t) && (strstr(name, "_dft") || strstr(name, "_stft")); i++)
        absolute = fmax(absolute, 1e-7 * fabs(want[i]));
    for (int64_t i = 0; i < tn_count(t) && !is_random; i++) {
        if (!(got[i] == want[i] || (isnan(got[i]) && isnan(want[i])) ||
              (isfinite(want[i]) && fabs(got[i] - want[i]) <= absolute + relative * fabs(want[i])))) {
            print_error("%s: element %lld is %.9g, not %.9g\n", name, (long long)i, got[i], want[i]);
            return false;
        }
    }
    return true;
}

static outcome refusal(const char *name, tn_status status) {
    static const char *const other_values[] = {"sequence", "Sequence", "Optional", "string",
                                               "String",   "TfIdf",    "Regex",    NULL};
    if (status == TN_ERR_UNSUPPORTED && contains_any(tn_error(), other_values))
        return NOT_NUMERIC;
    print_message("%s: %s\n", name, tn__cause());
    return status == TN_ERR_UNSUPPORTED ? REFUSED : WRONG;
}

/* Two runs on other elements, which may fail, leave the model with its trace if it can have one. */
static void run_before(tn_onnx *model, size_t n, const tn_tensor *inputs, size_t count) {
    tn_scope scope = tn_scope_begin_no_grad();
    tn_tensor others[MOST_TENSORS], outputs[MOST_TENSORS];
    for (size_t i = 0; i < n; i++)
        others[i] = tn_dtype_is_float(tn_dtype_of(inputs[i])) ? tn_ones_like(inputs[i]) : tn_flip(inputs[i], TN_ALL);
    for (int i = 0; i < 2; i++)
        tn_onnx_run(model, NULL, n, others, count, outputs);
    tn_scope_clear(scope);
    tn_scope_end(scope);
}

static outcome run_case(const char *folder, tn_onnx *model) {
    static const char *const random_cases[] = {"bernoulli", "training_dropout", NULL};
    const char *name = strrchr(folder, '/') + 1;
    tn_tensor inputs[MOST_TENSORS], outputs[MOST_TENSORS];
    size_t n = tn_onnx_input_count(model), count = tn_onnx_output_count(model);
    tn_onnx_info info;
    assert_true(n <= MOST_TENSORS && count <= MOST_TENSORS);
    for (size_t i = 0; i < n; i++) {
        assert_ok(tn_onnx_describe_input(model, i, &info, sizeof info));
        inputs[i] = load_case_tensor(folder, "input", i, &info);
    }
    run_before(model, n, inputs, count);
    tn_status status = tn_onnx_run(model, NULL, n, inputs, count, outputs);
    if (status == TN_ERR_SHAPE && strstr(tn_error(), "the input \"like\" must have shape"))
        return refusal(name, TN_ERR_UNSUPPORTED); /* four cases of CastLike contradict their own models */
    if (status != TN_OK || (status = tn_eval(count, outputs)) != TN_OK)
        return refusal(name, status);
    bool is_random = contains_any(name, random_cases) && !strstr(name, "zero_ratio");
    for (size_t i = 0; i < count; i++) {
        assert_ok(tn_onnx_describe_output(model, i, &info, sizeof info));
        if (!agrees(name, outputs[i], load_case_tensor(folder, "output", i, &info), is_random))
            return WRONG;
    }
    return is_random ? RANDOM : PASSED;
}

static outcome try_case(const char *folder) {
    char path[PATH_BYTES];
    snprintf(path, sizeof path, "%s/model.onnx", folder);
    tn_scope scope = tn_scope_begin_no_grad();
    tn_onnx *model;
    tn_status status = tn_onnx_open(dev, path, &model);
    outcome result = status == TN_OK ? run_case(folder, model) : refusal(strrchr(folder, '/') + 1, status);
    tn_onnx_close(model);
    tn_scope_clear(scope);
    assert_ok(tn_scope_end(scope));
    return result;
}

/* On OpenCL, the short suite takes one in a hundred. */
static void run_folder(const char *kind, double least_share) {
    const char *root = getenv("TENON_ONNX_CASES");
    char pattern[PATH_BYTES];
    snprintf(pattern, sizeof pattern, "%s/%s/test_*", root ? root : "/usr/share/libonnx-testdata/data", kind);
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0)
        skip();
    int counts[OUTCOMES] = {0};
    for (size_t i = thorough() ? 0 : 70; i < found.gl_pathc; i += thorough() ? 1 : 100)
        counts[try_case(found.gl_pathv[i])]++;
    globfree(&found);
    int numeric = counts[PASSED] + counts[RANDOM] + counts[REFUSED] + counts[WRONG];
    print_message("%s: %d of %d passed; %d are random, %d refused and %d wrong; %d more are not on numeric tensors\n",
                  kind, counts[PASSED], numeric, counts[RANDOM], counts[REFUSED], counts[WRONG], counts[NOT_NUMERIC]);
    assert_int_equal(counts[WRONG], 0);
    assert_true(counts[PASSED] > 0);
    if (thorough() && !root)
        assert_true(counts[PASSED] >= least_share * numeric);
}

static void single_operators(void **state) { (void)state, run_folder("node", 0.95); }

static void exports_of_old_opsets(void **state) {
    (void)state;
    if (!thorough())
        skip();
    run_folder("pytorch-converted", 1);
    run_folder("pytorch-operator", 1);
}

TEST_MAIN(TEST(single_operators), TEST(exports_of_old_opsets))
