#include "base/function.h"

/* No maths header may be included here: its macros would expand inside the quoted bodies. */

#define SOURCE(...) #__VA_ARGS__
#define ROW(ID, name, arity, rule, cost, float_body, signed_body, unsigned_body)                                       \
    {#name, arity, rule, cost, SOURCE(float_body), SOURCE(signed_body), SOURCE(unsigned_body)},
const tn__function_row tn__functions[TN__FUNCTION_COUNT] = {TN__FUNCTIONS(ROW)};
