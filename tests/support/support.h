/* What every test program shares. Each runs once for each back end, on the device that TENON_DEVICE names, with
 * fresh buffers full of garbage.
 *
 *     static void sums_a_view(void **state) { ... assert_values(tn_sum(v, TN_ALL), 30); }
 *     TEST_MAIN(TEST(sums_a_view), ...)
 *
 * A program's argument, if any, is a pattern for the names of the tests to run. It exits with 77 if it skipped
 * them all. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <tenon/tenon.h>

/* Open for the whole program. Each test runs inside a scope of its own. */
extern tn_device *dev;

bool on_host(void);

/* Whether to run every case: on `host`, where nothing is compiled, or with TENON_TEST_FULL=1. */
bool thorough(void);

/* Whether to store more than 2^31 bytes in a tensor: with TENON_TEST_FULL=1, if the device's buffers are that large. */
bool holds_two_to_the_31(tn_device *device);

/* cmocka's skip(), counted. A test that leaves out its rest calls it too, and does not return as if it had passed. */
void skip_test(const char *file, int line);
#undef skip
#define skip() skip_test(__FILE__, __LINE__)

/* The device's figures now, and the kernels that it takes to evaluate `t`. */
tn_stats stats(void);
uint64_t kernels_for(tn_tensor t);

/* A stored tensor of `values`, rounded to `type`. */
tn_tensor tensor_from(tn_dtype type, tn_shape shape, size_t count, const double *values);
#define DOUBLES(...) sizeof((double[]){__VA_ARGS__}) / sizeof(double), ((const double[]){__VA_ARGS__})
#define tensor_of(type, shape, ...) tensor_from(type, shape, DOUBLES(__VA_ARGS__))
#define vector_of(type, ...) tensor_of(type, TN_SHAPE(sizeof((double[]){__VA_ARGS__}) / sizeof(double)), __VA_ARGS__)

/* Stored tensors of 0, 1, 2, ... and of seeded values in [low, high). */
tn_tensor counting(tn_dtype type, tn_shape shape);
tn_tensor seeded(tn_dtype type, tn_shape shape, uint64_t seed, double low, double high);

/* The elements as doubles, converted on the host. Fails the test on an error. Valid until the test ends. */
double *values_of(tn_tensor t);

/* Memory, and the path of a file in a private folder, that are both removed when the test ends. */
void *scratch_memory(size_t bytes);
const char *scratch_path(const char *name);

/* The path of a file of the public test data. Skips the test, saying so, if that folder is absent. */
const char *data_path(const char *name);

/* Elements must be within `tolerance * max(1, |expected|)`. NaN matches NaN. assert_same also compares the type
 * and the shape. */
void check_values(tn_tensor t, double tolerance, size_t count, const double *expected, const char *file, int line);
void check_same(tn_tensor t, tn_tensor expected, double tolerance, const char *file, int line);
void check_shape(tn_tensor t, tn_dtype type, tn_shape shape, const char *file, int line);
void check_status(tn_status status, tn_status expected, const char *words, const char *file, int line);
#define assert_values(t, ...) check_values(t, 0, DOUBLES(__VA_ARGS__), __FILE__, __LINE__)
#define assert_near(t, tolerance, ...) check_values(t, tolerance, DOUBLES(__VA_ARGS__), __FILE__, __LINE__)
#define assert_array(t, tolerance, count, expected) check_values(t, tolerance, count, expected, __FILE__, __LINE__)
#define assert_same(t, expected, tolerance) check_same(t, expected, tolerance, __FILE__, __LINE__)
#define assert_shape(t, type, shape) check_shape(t, type, shape, __FILE__, __LINE__)

/* A status or an error tensor must have this code, and `words` in its message. */
#define assert_ok(call) check_status(call, TN_OK, "", __FILE__, __LINE__)
#define assert_status(call, expected, words) check_status(call, expected, words, __FILE__, __LINE__)
#define assert_fails(t, expected, words) check_status(tn_check(t), expected, words, __FILE__, __LINE__)

int begin_test(void **state);
int end_test(void **state);
int run_tests_on_device(const struct CMUnitTest *tests, size_t count, int argc, char **argv);

#define TEST(function) cmocka_unit_test_setup_teardown(function, begin_test, end_test)
#define TEST_MAIN(...)                                                                                                 \
    int main(int argc, char **argv) {                                                                                  \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                                               \
        return run_tests_on_device(tests, sizeof tests / sizeof *tests, argc, argv);                                   \
    }

#endif
