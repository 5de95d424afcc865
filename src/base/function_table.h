/* The table of scalar functions. Both back ends, the public operations and the folding of weak scalars are made
 * from it.
 *
 *   X(ID, name, arity, rule, traits, float body, signed body, unsigned body)
 *
 * The traits are TN__CHEAP or TN__COSTLY, and TN__FLAT for a function whose derivative is zero wherever it has one.
 * Any other function that gives floats needs a rule in autograd/function_rules.c.
 *
 * A body is a function of `a` and `b`, written in what C and OpenCL C share. `T` is the type that it computes in:
 * float or double, or an integer of 32 or 64 bits that holds the tensor's type. `U` is the unsigned integer as wide
 * as T, and K(0.5) is a literal of type T. Maths functions take and give T. Booleans use the unsigned body. The result
 * is then cast to the node's type, which rounds a float, wraps an integer and tests a bool against zero. TN__NO_BODY
 * stands where the rule lets no such type through. */
#ifndef TN_BASE_FUNCTION_TABLE_H
#define TN_BASE_FUNCTION_TABLE_H

#include "base/function_random.h"

#define TN__NO_BODY return 0;

/* Shorthands for rows whose bodies repeat. */
#define TN__REAL_ROW(X, ID, name, arity, traits, body)                                                                 \
    X(ID, name, arity, TN__REAL, traits, body, TN__NO_BODY, TN__NO_BODY)
#define TN__SAME_ROW(X, ID, name, arity, rule, body) X(ID, name, arity, rule, TN__CHEAP, body, body, body)
#define TN__BITS_ROW(X, ID, name, arity, rule, body) X(ID, name, arity, rule, TN__CHEAP, TN__NO_BODY, body, body)
#define TN__FLAT_ROW(X, ID, name, rule, body, exact) X(ID, name, 1, rule, TN__CHEAP | TN__FLAT, body, exact, exact)

/* clang-format off */

/* Each of these is also the public operation tn_<name>. */
#define TN__PUBLIC_FUNCTIONS(X) \
    X(ADD, add, 2, TN__ANY, TN__CHEAP, return a + b;, return (T)((U)a + (U)b);, return a + b;) \
    X(SUB, sub, 2, TN__NUMBER, TN__CHEAP, return a - b;, return (T)((U)a - (U)b);, return a - b;) \
    X(MUL, mul, 2, TN__ANY, TN__CHEAP, return a * b;, return (T)((U)a * (U)b);, return a * b;) \
    TN__REAL_ROW(X, DIV, div, 2, TN__COSTLY, return a / b;) \
    X(FLOOR_DIVIDE, floor_divide, 2, TN__NUMBER, TN__COSTLY | TN__FLAT, \
      if (b == 0) return a / b; \
      T rest = fmod(a, b); T quotient = (a - rest) / b - (T)(rest != 0 && (b < 0) != (rest < 0)); \
      if (quotient == 0) return copysign(K(0.0), a / b); \
      T whole = floor(quotient); return quotient - whole > K(0.5) ? whole + 1 : whole;, \
      if (b == 0 || b == -1) return (T)((U)a * (U)b); \
      return a / b - (T)(a % b != 0 && (a < 0) != (b < 0));, \
      return b == 0 ? 0 : a / b;) \
    X(REMAINDER, remainder, 2, TN__NUMBER, TN__COSTLY, \
      T rest = fmod(a, b); return rest == 0 ? copysign(K(0.0), b) : (b < 0) != (rest < 0) ? rest + b : rest;, \
      T rest = b == 0 || b == -1 ? 0 : a % b; return rest != 0 && (b < 0) != (rest < 0) ? rest + b : rest;, \
      return b == 0 ? 0 : a % b;) \
    X(FMOD, fmod, 2, TN__NUMBER, TN__COSTLY, \
      return fmod(a, b);, return b == 0 || b == -1 ? 0 : a % b;, return b == 0 ? 0 : a % b;) \
    X(POW, pow, 2, TN__NUMBER, TN__COSTLY, return pow(a, b);, \
      if (b < 0) return a == 1 || a == -1 ? (b & 1 ? a : 1) : 0; \
      U power = 1; for (U base = (U)a; b != 0; b >>= 1) { power *= b & 1 ? base : 1; base *= base; } return (T)power;, \
      T power = 1; for (; b != 0; b >>= 1) { power *= b & 1 ? a : 1; a *= a; } return power;) \
    X(MAXIMUM, maximum, 2, TN__ANY, TN__CHEAP, \
      return a > b || a != a ? a : b;, return a > b ? a : b;, return a > b ? a : b;) \
    X(MINIMUM, minimum, 2, TN__ANY, TN__CHEAP, \
      return a < b || a != a ? a : b;, return a < b ? a : b;, return a < b ? a : b;) \
    X(NEGATIVE, negative, 1, TN__NUMBER, TN__CHEAP, return -a;, return (T)(0 - (U)a);, return 0 - a;) \
    TN__SAME_ROW(X, POSITIVE, positive, 1, TN__NUMBER, return a;) \
    X(ABS, abs, 1, TN__ANY, TN__CHEAP, return fabs(a);, return a < 0 ? (T)(0 - (U)a) : a;, return a;) \
    X(SIGN, sign, 1, TN__NUMBER, TN__CHEAP | TN__FLAT, \
      T one = copysign(K(1.0), a); T size = fabs(a); return size > 0 ? one : size;, \
      return (a > 0) - (a < 0);, return a != 0;) \
    X(SQUARE, square, 1, TN__NUMBER, TN__CHEAP, return a * a;, return (T)((U)a * (U)a);, return a * a;) \
    X(RELU, relu, 1, TN__NUMBER, TN__CHEAP, return a <= 0 ? 0 : a;, return a < 0 ? 0 : a;, return a;) \
    TN__FLAT_ROW(X, FLOOR, floor, TN__ANY, return floor(a);, return a;) \
    TN__FLAT_ROW(X, CEIL, ceil, TN__ANY, return ceil(a);, return a;) \
    TN__FLAT_ROW(X, TRUNC, trunc, TN__ANY, return trunc(a);, return a;) \
    TN__FLAT_ROW(X, ROUND, round, TN__ANY, return rint(a);, return a;) \
    TN__REAL_ROW(X, RECIPROCAL, reciprocal, 1, TN__COSTLY, return 1 / a;) \
    TN__REAL_ROW(X, SQRT, sqrt, 1, TN__COSTLY, return sqrt(a);) \
    TN__REAL_ROW(X, RSQRT, rsqrt, 1, TN__COSTLY, return 1 / sqrt(a);) \
    TN__REAL_ROW(X, CBRT, cbrt, 1, TN__COSTLY, return cbrt(a);) \
    TN__REAL_ROW(X, EXP2, exp2, 1, TN__COSTLY, return exp2(a);) \
    TN__REAL_ROW(X, EXP, exp, 1, TN__COSTLY, return exp(a);) \
    TN__REAL_ROW(X, EXPM1, expm1, 1, TN__COSTLY, return expm1(a);) \
    TN__REAL_ROW(X, LOG, log, 1, TN__COSTLY, return log(a);) \
    TN__REAL_ROW(X, LOG1P, log1p, 1, TN__COSTLY, return log1p(a);) \
    TN__REAL_ROW(X, LOG2, log2, 1, TN__COSTLY, return log2(a);) \
    TN__REAL_ROW(X, LOG10, log10, 1, TN__COSTLY, return log10(a);) \
    TN__REAL_ROW(X, SIN, sin, 1, TN__COSTLY, return sin(a);) \
    TN__REAL_ROW(X, COS, cos, 1, TN__COSTLY, return cos(a);) \
    TN__REAL_ROW(X, TAN, tan, 1, TN__COSTLY, return tan(a);) \
    TN__REAL_ROW(X, ASIN, asin, 1, TN__COSTLY, return asin(a);) \
    TN__REAL_ROW(X, ACOS, acos, 1, TN__COSTLY, return acos(a);) \
    TN__REAL_ROW(X, ATAN, atan, 1, TN__COSTLY, return atan(a);) \
    TN__REAL_ROW(X, SINH, sinh, 1, TN__COSTLY, return sinh(a);) \
    TN__REAL_ROW(X, COSH, cosh, 1, TN__COSTLY, return cosh(a);) \
    TN__REAL_ROW(X, TANH, tanh, 1, TN__COSTLY, return tanh(a);) \
    TN__REAL_ROW(X, ASINH, asinh, 1, TN__COSTLY, return asinh(a);) \
    TN__REAL_ROW(X, ACOSH, acosh, 1, TN__COSTLY, return acosh(a);) \
    TN__REAL_ROW(X, ATANH, atanh, 1, TN__COSTLY, return atanh(a);) \
    TN__REAL_ROW(X, ERF, erf, 1, TN__COSTLY, return erf(a);) \
    TN__REAL_ROW(X, ERFC, erfc, 1, TN__COSTLY, return erfc(a);) \
    TN__REAL_ROW(X, SIGMOID, sigmoid, 1, TN__COSTLY, return 1 / (1 + exp(-a));) \
    TN__REAL_ROW(X, ATAN2, atan2, 2, TN__COSTLY, return atan2(a, b);) \
    TN__REAL_ROW(X, HYPOT, hypot, 2, TN__COSTLY, return hypot(a, b);) \
    TN__REAL_ROW(X, LOGADDEXP, logaddexp, 2, TN__COSTLY, \
      return (a > b ? a : b) + log1p(exp(a == b ? K(0.0) : -fabs(a - b)));) \
    TN__REAL_ROW(X, COPYSIGN, copysign, 2, TN__CHEAP, return copysign(a, b);) \
    /* By the bits, because a driver's own may step over the subnormal numbers. */ \
    TN__REAL_ROW(X, NEXTAFTER, nextafter, 2, TN__COSTLY, \
      union { T value; U bits; } next = {a == 0 ? copysign(K(0.0), b) : a}; \
      next.bits += a == 0 || (a < b) == (a > 0) ? 1 : ~(U)0; \
      return a != a || b != b ? a + b : a == b ? b : next.value;) \
    TN__SAME_ROW(X, EQUAL, equal, 2, TN__TEST, return a == b;) \
    TN__SAME_ROW(X, NOT_EQUAL, not_equal, 2, TN__TEST, return a != b;) \
    TN__SAME_ROW(X, LESS, less, 2, TN__TEST, return a < b;) \
    TN__SAME_ROW(X, LESS_EQUAL, less_equal, 2, TN__TEST, return a <= b;) \
    TN__SAME_ROW(X, GREATER, greater, 2, TN__TEST, return a > b;) \
    TN__SAME_ROW(X, GREATER_EQUAL, greater_equal, 2, TN__TEST, return a >= b;) \
    TN__FLAT_ROW(X, ISNAN, isnan, TN__TEST, return a != a;, return 0;) \
    TN__FLAT_ROW(X, ISINF, isinf, TN__TEST, return fabs(a) == (T)INFINITY;, return 0;) \
    TN__FLAT_ROW(X, ISFINITE, isfinite, TN__TEST, return fabs(a) < (T)INFINITY;, return 1;) \
    X(SIGNBIT, signbit, 1, TN__TEST, TN__CHEAP, return copysign(K(1.0), a) < 0;, return a < 0;, return 0;) \
    TN__BITS_ROW(X, LOGICAL_AND, logical_and, 2, TN__LOGIC, return a & b;) \
    TN__BITS_ROW(X, LOGICAL_OR, logical_or, 2, TN__LOGIC, return a | b;) \
    TN__BITS_ROW(X, LOGICAL_XOR, logical_xor, 2, TN__LOGIC, return a ^ b;) \
    TN__BITS_ROW(X, LOGICAL_NOT, logical_not, 1, TN__LOGIC, return a ^ 1;) \
    TN__BITS_ROW(X, BITWISE_AND, bitwise_and, 2, TN__BITS, return a & b;) \
    TN__BITS_ROW(X, BITWISE_OR, bitwise_or, 2, TN__BITS, return a | b;) \
    TN__BITS_ROW(X, BITWISE_XOR, bitwise_xor, 2, TN__BITS, return a ^ b;) \
    TN__BITS_ROW(X, BITWISE_INVERT, bitwise_invert, 1, TN__BITS, return ~a;) \
    TN__BITS_ROW(X, BITWISE_LEFT_SHIFT, bitwise_left_shift, 2, TN__INTEGER, \
      return (U)b < 8 * sizeof(T) ? (T)((U)a << b) : 0;) \
    X(BITWISE_RIGHT_SHIFT, bitwise_right_shift, 2, TN__INTEGER, TN__CHEAP, TN__NO_BODY, \
      return (U)b < 8 * sizeof(T) ? a >> b : -(T)(a < 0);, return b < 8 * sizeof(T) ? a >> b : 0;)

/* What composites need beside those:
 *
 * MASKED is `a`, but 0 where `a` is not finite and its weight `b` is 0.
 * UNIT_SCALE is the power of two that brings a normal number into [1, 2).
 * TERM is a b, which a back end need not round before a sum takes it, or a SUB takes it first.
 * SCALED_SQUARE is (a b)^2 for a huge `a`. It leaves out the others, which would become subnormal and slow.
 * AT_LEAST and AT_MOST are the halves of a clip. A bound `b` that is NaN always applies.
 * UNLESS_NAN is `a`, or `b` in place of a NaN. FINITE is 0 there, and otherwise `a` kept between -`b` and `b`.
 * LEAKY_RELU has the slope `b`, and HUBER, the loss of a difference, becomes straight at `b`.
 * GATED_SLOPE is the slope of x sigmoid(a), where `b` is x times the slope of `a`. */
#define TN__PRIVATE_FUNCTIONS(X) \
    TN__REAL_ROW(X, MASKED, masked, 2, TN__CHEAP, return ((b != 0) | (fabs(a) < (T)INFINITY)) ? a : 0;) \
    TN__REAL_ROW(X, UNIT_SCALE, unit_scale, 1, TN__CHEAP | TN__FLAT, \
      union { T real; U bits; } power; union { T real; U bits; } infinity; \
      power.real = a; infinity.real = (T)INFINITY; \
      power.bits = (infinity.bits << 1 & infinity.bits) - (power.bits & infinity.bits); \
      return power.real;) \
    TN__REAL_ROW(X, TERM, term, 2, TN__CHEAP, return a * b;) \
    TN__REAL_ROW(X, SCALED_SQUARE, scaled_square, 2, TN__CHEAP, \
      T scaled = (fabs(a) < K(0x1p32) ? 0 : a) * b; return scaled * scaled;) \
    X(AT_LEAST, at_least, 2, TN__ANY, TN__CHEAP, \
      T bounded = b > a ? b : a; return b != b ? b : bounded;, return a < b ? b : a;, return a < b ? b : a;) \
    X(AT_MOST, at_most, 2, TN__ANY, TN__CHEAP, \
      T bounded = b < a ? b : a; return b != b ? b : bounded;, return a > b ? b : a;, return a > b ? b : a;) \
    TN__REAL_ROW(X, UNLESS_NAN, unless_nan, 2, TN__CHEAP, return a != a ? b : a;) \
    TN__REAL_ROW(X, FINITE, finite, 2, TN__CHEAP, \
      T below = b < a ? b : a; T within = -b > below ? -b : below; return a != a ? 0 : within;) \
    TN__REAL_ROW(X, LEAKY_RELU, leaky_relu, 2, TN__CHEAP, T scaled = a * b; return a > 0 ? a : scaled;) \
    TN__REAL_ROW(X, HUBER, huber, 2, TN__CHEAP, \
      T size = fabs(a); T slope = size < b ? size : b; return slope * (size - K(0.5) * slope);) \
    TN__REAL_ROW(X, GATED_SLOPE, gated_slope, 2, TN__COSTLY, \
      T gate = 1 / (1 + exp(-a)); return gate + gate * (1 - gate) * b;) \
    X(RANDOM_BITS, random_bits, 2, TN__INTEGER, TN__COSTLY, TN__NO_BODY, TN__NO_BODY, TN__PHILOX_BODY) \
    TN__REAL_ROW(X, LOG_RATIO, log_ratio, 1, TN__COSTLY, TN__LOG_RATIO_BODY) \
    TN__REAL_ROW(X, SQUARED_RADIUS, squared_radius, 2, TN__COSTLY, TN__SQUARED_RADIUS_BODY) \
    TN__REAL_ROW(X, EXACT_SQRT, exact_sqrt, 1, TN__COSTLY, TN__EXACT_SQRT_BODY) \
    TN__REAL_ROW(X, HALF_TURN_SINE, half_turn_sine, 1, TN__COSTLY, TN__HALF_TURN_SINE_BODY)

/* clang-format on */

#define TN__FUNCTIONS(X) TN__PUBLIC_FUNCTIONS(X) TN__PRIVATE_FUNCTIONS(X)

#endif
