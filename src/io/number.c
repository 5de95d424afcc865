#include "io/number.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double as_double(tn_dtype type, tn__scalar value) { return tn__scalar_cast(value, type, TN_F64).f64; }

static tn__scalar from_double(tn_dtype type, double value) {
    return tn__scalar_cast((tn__scalar){.f64 = value}, TN_F64, type);
}

/* Whether an integer, held in 64 bits with the signedness of `type`, is in its range. */
static bool fits(tn_dtype type, tn__scalar value) {
    return tn__scalar_cast(value, tn__is_signed(type) ? TN_I64 : TN_U64, type).u64 == value.u64;
}

static tn__reading parse_float(const char *text, char **end, tn_dtype type, tn__scalar *value) {
    double wide = type == TN_F32 ? strtof(text, end) : strtod(text, end);
    *value = type == TN_F64 ? (tn__scalar){.f64 = wide} : from_double(type, wide);
    bool is_infinite = type == TN_F64 ? isinf(value->f64) : isinf(value->f32);
    return is_infinite && (errno == ERANGE || !isinf(wide)) ? TN__UNFIT_NUMBER : TN__GOOD_NUMBER;
}

static tn__reading parse_integer(const char *text, char **end, tn_dtype type, tn__scalar *value) {
    bool is_negative = *text == '-';
    if (tn__is_signed(type))
        value->i64 = strtoll(text, end, 10);
    else
        value->u64 = strtoull(text, end, 10);
    if (*end == text || **end == '.' || **end == 'e' || **end == 'E') { /* 3.0 and 1e6 are whole too */
        double wide = strtod(text, end);
        if (!(fabs(wide) < 0x1p53) || wide != trunc(wide))
            return TN__UNFIT_NUMBER;
        value->i64 = (int64_t)wide;
    }
    bool wraps = is_negative && value->u64 != 0 && !tn__is_signed(type);
    return errno == ERANGE || wraps || !fits(type, *value) ? TN__UNFIT_NUMBER : TN__GOOD_NUMBER;
}

static tn__reading parse_plain(const char *text, const char **end, tn_dtype type, tn__scalar *value) {
    char *stop;
    errno = 0;
    tn__reading reading = (tn__is_float(type) ? parse_float : parse_integer)(text, &stop, type, value);
    *end = stop;
    return stop == text ? TN__NO_NUMBER : reading;
}

tn__reading tn__parse_number(const char *text, const char **end, tn_dtype type, tn__scalar *value) {
    *end = text;
    if ((unsigned char)*text <= ' ') /* the C library would skip it, into the next line even */
        return TN__NO_NUMBER;
    tn__reading reading = parse_plain(text, end, type, value);
    if (reading == TN__NO_NUMBER || (**end != 'D' && **end != 'd'))
        return reading;
    /* Fortran writes a double's exponent with D. */
    char copy[128];
    size_t mantissa = (size_t)(*end - text), length = mantissa + 1 + strspn(*end + 1, "+-0123456789");
    if (length >= sizeof copy)
        return reading;
    memcpy(copy, text, length);
    copy[mantissa] = 'e', copy[length] = '\0';
    reading = parse_plain(copy, end, type, value);
    *end = text + (*end - copy);
    return reading;
}

void tn__add_number(tn__text *text, tn_dtype type, tn__scalar value) {
    char digits[32] = "nan";
    double wide = as_double(type, value);
    if (tn__is_signed(type))
        snprintf(digits, sizeof digits, "%" PRId64, value.i64);
    else if (!tn__is_float(type))
        snprintf(digits, sizeof digits, "%" PRIu64, value.u64);
    else
        for (int precision = DBL_DIG; !isnan(wide) && strtod(digits, NULL) != wide; precision++)
            snprintf(digits, sizeof digits, "%.*g", precision, wide);
    tn__text_put(text, digits);
}

bool tn__negate_number(tn_dtype type, tn__scalar *value) {
    if (tn__is_float(type)) {
        *value = from_double(type, -as_double(type, *value));
        return true;
    }
    if (tn__is_signed(type) ? value->i64 == INT64_MIN : value->u64 != 0)
        return false;
    value->i64 = -value->i64;
    return fits(type, *value);
}

bool tn__sum_numbers(tn_dtype type, tn__scalar *sum, tn__scalar term) {
    if (tn__is_float(type)) {
        *sum = from_double(type, as_double(type, *sum) + as_double(type, term));
        return true;
    }
    tn__scalar before = *sum;
    sum->u64 += term.u64;
    bool wrapped = tn__is_signed(type) ? (sum->i64 < before.i64) != (term.i64 < 0) : sum->u64 < before.u64;
    return !wrapped && fits(type, *sum);
}

tn__excerpt tn__excerpt_of(const char *bytes, size_t length) {
    static const char widest[] = "\\xff...";
    tn__excerpt excerpt = {""};
    size_t taken = 0, used = 0;
    for (; taken < length && used + sizeof widest <= sizeof excerpt.text; taken++) {
        unsigned char byte = (unsigned char)bytes[taken];
        used += (size_t)snprintf(excerpt.text + used, sizeof widest, byte < ' ' || byte > '~' ? "\\x%02x" : "%c", byte);
    }
    if (taken < length)
        memcpy(excerpt.text + used, "...", sizeof "...");
    return excerpt;
}

tn_status tn__refuse_number(tn__reading reading, const tn__excerpt *excerpt, tn_dtype type) {
    if (reading == TN__UNFIT_NUMBER)
        return tn__raise(TN_ERR_FORMAT, "\"%s\" does not fit %s", excerpt->text, tn_dtype_name(type));
    return tn__raise(TN_ERR_FORMAT, "\"%s\" is not a number", excerpt->text);
}
