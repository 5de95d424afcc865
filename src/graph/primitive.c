#include "graph/primitive.h"

#define CORE_ROW(NAME, role, ...) [TN__NODE_##NAME] = {role, __VA_ARGS__},
#define FAMILY_ROW(NAME, name, member, output_count, own_traits)                                                       \
    [TN__NODE_##NAME] = {TN__HEAVY,                                                                                    \
                         .family = TN__##NAME,                                                                         \
                         .opcode = TN__OP_PRODUCT,                                                                     \
                         .traits = (own_traits),                                                                       \
                         .direct = TN__MAX_DIRECT,                                                                     \
                         .outputs = (output_count),                                                                    \
                         .parameter_bytes = sizeof(((tn__parameters *)0)->member)},

const tn__primitive_row tn__primitives[TN__PRIMITIVE_COUNT] = {TN__CORE_PRIMITIVES(CORE_ROW) TN__FAMILIES(FAMILY_ROW)};
