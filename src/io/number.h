/* Numbers as text. Call these between tn__os_c_locale_begin and tn__os_c_locale_end, on the same thread. */
#ifndef TN_IO_NUMBER_H
#define TN_IO_NUMBER_H

#include "base/dtype.h"
#include "base/text.h"

typedef enum tn__reading { TN__GOOD_NUMBER, TN__NO_NUMBER, TN__UNFIT_NUMBER } tn__reading;

/* Reads the number that `text` starts with, and points `end` past it. It is unfit if `type` cannot hold it: too
 * large, or a fraction for an integer. */
tn__reading tn__parse_number(const char *text, const char **end, tn_dtype type, tn__scalar *value);

/* Appends the fewest digits that read back as the very value, be it as `type` or as f64. */
void tn__add_number(tn__text *text, tn_dtype type, tn__scalar value);

/* Negation and addition in `type`. False if an integer result does not fit. */
bool tn__negate_number(tn_dtype type, tn__scalar *value);
bool tn__sum_numbers(tn_dtype type, tn__scalar *sum, tn__scalar term);

/* The start of a piece of a file, made safe to show in a message. */
typedef struct tn__excerpt {
    char text[48];
} tn__excerpt;
tn__excerpt tn__excerpt_of(const char *bytes, size_t length);

/* Raises what was wrong with a piece of text. */
tn_status tn__refuse_number(tn__reading reading, const tn__excerpt *excerpt, tn_dtype type);

#endif
