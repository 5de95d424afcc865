/* Functions that must take many whole periods from their arguments, against the C library's. */
#include "support/support.h"

/* A quotient just below a whole number rounds up to it. */
static void remainders_are_exact(void **state) {
    (void)state;
    if (!thorough())
        skip();
    enum { COUNT = 20000 };
    for (tn_dtype type = TN_F32; type <= TN_F64; type++) {
        tn_tensor b = seeded(type, TN_SHAPE(COUNT), 1, -3, 3);
        tn_tensor a = tn_expr(dev, "x * round(2 ** linspace(0, 60, len(x), dtype=x.dtype))", "x", 1, &b);
        double *expected = values_of(a);
        const double *divisors = values_of(b);
        for (int i = 0; i < COUNT; i++)
            expected[i] = fmod(expected[i], divisors[i]);
        assert_array(tn_fmod(a, b), 0, COUNT, expected);
    }
}

/* Angles of every size, and the numbers nearest to multiples of a right angle. */
static void angles_keep_their_digits(void **state) {
    (void)state;
    if (!thorough())
        skip();
    enum { EXPONENTS = 1040, COUNT = 2 * EXPONENTS };
    for (tn_dtype type = TN_F32; type <= TN_F64; type++) {
        double *given = scratch_memory(COUNT * sizeof *given);
        for (int i = 0; i < EXPONENTS; i++) {
            given[i] = ldexp(sin(i + 1.0), i % (type == TN_F64 ? EXPONENTS : 144) - 16);
            given[EXPONENTS + i] = (i + 1) * acos(0);
        }
        tn_tensor x = tensor_from(type, TN_SHAPE(COUNT), COUNT, given);
        const double *angles = values_of(x), unit = type == TN_F64 ? 0x1p-52 : 0x1p-23;
        const double *found[] = {values_of(tn_sin(x)), values_of(tn_cos(x)), values_of(tn_tan(x))};
        for (int i = 0; i < COUNT; i++) {
            const double expected[] = {sin(angles[i]), cos(angles[i]), tan(angles[i])};
            for (int f = 0; f < 3; f++)
                if (!(fabs(found[f][i] - expected[f]) <= 5 * unit * fabs(expected[f])))
                    fail_msg("function %d of %a is %a, not %a", f, angles[i], found[f][i], expected[f]);
        }
    }
}

TEST_MAIN(TEST(remainders_are_exact), TEST(angles_keep_their_digits))
