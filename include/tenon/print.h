/* Tensors as text for people, laid out as NumPy's print does it, in every locale. */
#ifndef TENON_PRINT_H
#define TENON_PRINT_H

#include <stdio.h>
#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tn_print_options {
    size_t size;
    int32_t precision;  /* most digits after the point in an array; default 8 */
    int32_t line_width; /* default 75 */
    int64_t threshold;  /* a tensor with more elements is abridged; default 1000 */
    int64_t edge_items; /* shown at each end of an abridged axis; default 3 */
} tn_print_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_print_defaults(tn_print_options *options, size_t size);

/* Evaluates `t` and writes it to `stream`, with a newline at the end. */
TN_API tn_status tn_print(tn_tensor t, FILE *stream);
TN_API tn_status tn_print_with(tn_tensor t, FILE *stream, const tn_print_options *options);

/* The same without the newline, into `text`, cut to fit `size` as by snprintf. `length`, unless NULL, receives the
 * length of the whole. */
TN_API tn_status tn_to_text(tn_tensor t, char *text, size_t size, size_t *length);
TN_API tn_status tn_to_text_with(tn_tensor t, char *text, size_t size, size_t *length, const tn_print_options *options);

#ifdef __cplusplus
}
#endif

#endif
