/* The header of NumPy's .npy format, which the members of an .npz have too. */
#ifndef TN_IO_NPY_H
#define TN_IO_NPY_H

#include "io/elements.h"

typedef struct tn__npy_header {
    tn__stored stored; /* without a type, for strings */
    char string_kind;  /* 'S' for bytes, 'U' for UTF-32, or 0 for numbers */
    size_t string_bytes;
} tn__npy_header;

/* Reads up to the first element. A type that Tenon lacks is TN_ERR_UNSUPPORTED. One string passes, if `allow_string`.
 */
tn_status tn__npy_read_header(tn__source *source, bool allow_string, tn__npy_header *header);

/* Appends the header of row-major elements in the machine's byte order, or raises that NumPy has no such type. */
tn_status tn__npy_add_header(tn__text *text, tn_dtype type, const tn_shape *shape);

/* Appends the header of one string of this many UTF-32LE characters. */
void tn__npy_add_string_header(tn__text *text, size_t characters);

#endif
