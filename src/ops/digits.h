/* One element as text, as NumPy writes it. Call these in the "C" locale. */
#ifndef TN_OPS_DIGITS_H
#define TN_OPS_DIGITS_H

#include "base/dtype.h"

enum { TN__MAX_PRECISION = 32 };

typedef struct tn__word {
    char text[2 * (32 + TN__MAX_PRECISION)];
} tn__word;

/* How all the elements of an array are written, so that they line up. */
typedef struct tn__style {
    tn_dtype type;
    int precision;
    bool scientific;
    int before, after, exponent; /* characters before the point, and digits after it and in the exponent */
    int width;
} tn__style;

tn__style tn__style_for(tn_dtype type, const void *elements, size_t count, int precision);
tn__word tn__styled_word(const tn__style *style, const void *element);

/* Complex elements have a style for each part. Finding them takes `room` for one part of all the elements. */
void tn__complex_styles_for(tn_dtype type, const void *elements, size_t count, int precision, void *room,
                            tn__style styles[2]);
tn__word tn__complex_word(const tn__style styles[2], const void *element);

/* A scalar alone, with the fewest digits that identify it. */
tn__word tn__scalar_word(tn_dtype type, const void *element);

#endif
