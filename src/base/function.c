/* The bodies are quoted for OpenCL, which promises this for f64 alone. */
#define TN__ROUNDS_EXACTLY (sizeof(T) == 8)

#include "base/function.h"

/* No maths header may be included here: its macros would expand inside the quoted bodies. */

#define SOURCE(...) #__VA_ARGS__
#define ROW(ID, name, arity, rule, traits, float_body, signed_body, unsigned_body)                                     \
    {#name,                                                                                                            \
     arity,                                                                                                            \
     rule,                                                                                                             \
     (tn__cost)((traits)&TN__COSTLY),                                                                                  \
     ((traits)&TN__FLAT) != 0,                                                                                         \
     SOURCE(float_body),                                                                                               \
     SOURCE(signed_body),                                                                                              \
     SOURCE(unsigned_body)},
const tn__function_row tn__functions[TN__FUNCTION_COUNT] = {TN__FUNCTIONS(ROW)};
