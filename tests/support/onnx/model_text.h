/* ONNX files from a short text, whose words stand between spaces.
 *
 *     opset 17 ;
 *     input x f32 batch 3 ;                     a type and sizes; or neither
 *     weight w f32 3 2 = 1 2 3 4 5 6 ;          without values it gets a pattern
 *     weight v f32 2 @ location v.bin offset 8 ;
 *     y z = Split x : axis 1 split [ 1 2 ] mode 'edge alpha 0.5 beta &outer body { ... } ;
 *     function Twice x -> y : scale 2.0 { ... }
 *     output y ;
 *
 * An input called _ is absent. A node whose operator starts with "my." calls a local function. */
#ifndef TESTS_MODEL_TEXT_H
#define TESTS_MODEL_TEXT_H

#include <stddef.h>

/* The bytes last until the next call. */
const char *model_from_text(const char *text, size_t *count);

#endif
