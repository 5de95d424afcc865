#include "ops/digits.h"

#include "base/integer.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The number digits[0].digits[1...] times 10^exponent. There are no zeros at the end, unless it is zero. */
typedef struct decimal {
    bool negative;
    char digits[TN__MAX_PRECISION + 2];
    int exponent;
} decimal;

static double real_at(const void *element, tn_dtype type) {
    return tn__scalar_cast(tn__scalar_load(element, type), type, TN_F64).f64;
}

static double rounded(double value, tn_dtype type) {
    return tn__scalar_cast(tn__scalar_cast((tn__scalar){.f64 = value}, TN_F64, type), type, TN_F64).f64;
}

/* Reads the "[-]d[.ddd]e±dd" that printf writes. */
static decimal decimal_in(const char *text) {
    decimal d = {.negative = *text == '-'};
    size_t count = 0;
    for (text += d.negative; *text != 'e'; text++)
        if (*text != '.')
            d.digits[count++] = *text;
    while (count > 1 && d.digits[count - 1] == '0')
        d.digits[--count] = '\0';
    d.exponent = (int)strtol(text + 1, NULL, 10);
    return d;
}

static tn__word scientific_text(double value, int digits_after) {
    tn__word word;
    snprintf(word.text, sizeof word.text, "%.*e", digits_after, value);
    return word;
}

/* The fewest digits that read back as `value` in `type`. */
static decimal shortest(double value, tn_dtype type) {
    for (int after = 0;; after++) {
        tn__word word = scientific_text(value, after);
        if (after == DBL_DECIMAL_DIG - 1 || rounded(strtod(word.text, NULL), type) == value)
            return decimal_in(word.text);
        /* A power of two has more room above than below, so the next decimal up may do where the nearest does not. */
        char *last = strchr(word.text, 'e') - 1;
        if (*last != '9' && (++*last, rounded(strtod(word.text, NULL), type) == value))
            return decimal_in(word.text);
    }
}

static int digit_count(const decimal *d) { return (int)strlen(d->digits); }

/* Such as "12.", "0.003" or "-1.5". */
static tn__word positional_text(const decimal *d) {
    tn__word word = {{0}};
    size_t length = 0;
    if (d->negative)
        word.text[length++] = '-';
    for (int power = (int)tn__max(d->exponent, 0); power >= 0 || d->exponent - power < digit_count(d); power--) {
        int place = d->exponent - power;
        word.text[length++] = (char)(place >= 0 && place < digit_count(d) ? d->digits[place] : '0');
        if (power == 0)
            word.text[length++] = '.';
    }
    return word;
}

/* The digits before the point are always the true ones, where the shortest form would fill up with zeros. */
static tn__word limited_positional(const tn__style *style, double value) {
    decimal d = shortest(value, style->type);
    int digits_after = digit_count(&d) - 1 - d.exponent;
    if (digits_after >= 0 && digits_after <= style->precision)
        return positional_text(&d);
    tn__word word;
    size_t length = (size_t)snprintf(word.text, sizeof word.text, "%#.*f", style->precision, value);
    while (word.text[length - 1] == '0')
        word.text[--length] = '\0';
    return word;
}

static decimal limited_scientific(const tn__style *style, double value) {
    decimal d = shortest(value, style->type);
    return digit_count(&d) - 1 <= style->precision ? d : decimal_in(scientific_text(value, style->precision).text);
}

/* An element that is not a finite float. */
static tn__word plain_word(tn_dtype type, const void *element) {
    tn__word word;
    tn__scalar value = tn__scalar_load(element, type);
    if (type == TN_BOOL)
        snprintf(word.text, sizeof word.text, "%s", value.u64 ? "True" : "False");
    else if (tn__is_signed(type))
        snprintf(word.text, sizeof word.text, "%" PRId64, value.i64);
    else if (tn__is_integer(type))
        snprintf(word.text, sizeof word.text, "%" PRIu64, value.u64);
    else if (isnan(real_at(element, type)))
        snprintf(word.text, sizeof word.text, "nan");
    else
        snprintf(word.text, sizeof word.text, "%sinf", real_at(element, type) < 0 ? "-" : "");
    return word;
}

static bool is_finite_float(tn_dtype type, const void *element) {
    return tn__is_float(type) && isfinite(real_at(element, type));
}

static bool needs_exponents(tn_dtype type, const unsigned char *elements, size_t count) {
    double least = (double)INFINITY, most = 0;
    for (size_t i = 0; i < count; i++) {
        double size = fabs(real_at(elements + i * tn_dtype_size(type), type));
        if (size > 0 && isfinite(size)) {
            least = fmin(least, size);
            most = fmax(most, size);
        }
    }
    return most >= 1e8 || least < rounded(1e-4, type) || rounded(most / least, type) > 1000;
}

static void make_room(tn__style *style, double value) {
    if (style->scientific) {
        decimal d = limited_scientific(style, value);
        style->before = (int)tn__max(style->before, 1 + d.negative);
        style->after = (int)tn__max(style->after, digit_count(&d) - 1);
        style->exponent = (int)tn__max(style->exponent, abs(d.exponent) >= 100 ? 3 : 2);
    } else {
        tn__word word = limited_positional(style, value);
        int point = (int)strcspn(word.text, ".");
        style->before = (int)tn__max(style->before, point);
        style->after = (int)tn__max(style->after, (int)strlen(word.text) - point - 1);
    }
    style->width =
        (int)tn__max(style->width, style->before + 1 + style->after + (style->scientific ? 2 + style->exponent : 0));
}

tn__style tn__style_for(tn_dtype type, const void *elements, size_t count, int precision) {
    tn__style style = {.type = type, .precision = precision, .width = type == TN_BOOL ? (int)strlen("False") : 0};
    style.scientific = tn__is_float(type) && needs_exponents(type, elements, count);
    for (size_t i = 0; i < count; i++) {
        const unsigned char *element = (const unsigned char *)elements + i * tn_dtype_size(type);
        if (is_finite_float(type, element))
            make_room(&style, real_at(element, type));
        else
            style.width = (int)tn__max(style.width, (int)strlen(plain_word(type, element).text));
    }
    return style;
}

/* `text` at the right of `width` characters, which end in `blanks` spaces. */
static tn__word aligned(const char *text, int width, int blanks) {
    tn__word word = {{0}};
    size_t length = strlen(text);
    memset(word.text, ' ', (size_t)width);
    memcpy(word.text + (int)tn__max(width - blanks - (int)length, 0), text, length);
    return word;
}

tn__word tn__styled_word(const tn__style *style, const void *element) {
    if (!is_finite_float(style->type, element))
        return aligned(plain_word(style->type, element).text, style->width, 0);
    double value = real_at(element, style->type);
    tn__word word;
    if (!style->scientific) {
        word = limited_positional(style, value);
        return aligned(word.text, style->width, style->after - (int)strlen(strchr(word.text, '.') + 1));
    }
    decimal d = limited_scientific(style, value);
    if (digit_count(&d) - 1 < style->after)
        d = decimal_in(scientific_text(value, style->after).text);
    for (int i = digit_count(&d); i <= style->after; i++)
        d.digits[i] = '0';
    snprintf(word.text, sizeof word.text, "%s%c.%se%+0*d", d.negative ? "-" : "", d.digits[0], d.digits + 1,
             style->exponent == 3 ? 4 : 3, d.exponent);
    return aligned(word.text, style->width, 0);
}

/* An imaginary part always shows its sign, so it is laid out as a negative number, and NaN as "-inf". */
static void store_negative(void *to, const void *part, tn_dtype type) {
    double value = real_at(part, type);
    tn__scalar negative = {.f64 = isnan(value) ? -(double)INFINITY : -fabs(value)};
    tn__scalar_store(to, type, tn__scalar_cast(negative, TN_F64, type));
}

/* Turns the word of such a number into that of `value`, and ends its digits with a j. */
static tn__word imaginary_word(tn__word word, double value) {
    char *sign = strchr(word.text, '-'), *end = sign + strcspn(sign, " ");
    if (isnan(value))
        memcpy(sign + 1, (const char[]){'n', 'a', 'n'}, 3);
    *sign = signbit(value) && !isnan(value) ? '-' : '+';
    memmove(end + 1, end, strlen(end) + 1);
    *end = 'j';
    return word;
}

static tn__word joined(const char *before, tn__word first, tn__word second, const char *after) {
    tn__word word;
    int most = (int)sizeof word.text / 2 - 2;
    snprintf(word.text, sizeof word.text, "%.1s%.*s%.*s%.1s", before, most, first.text, most, second.text, after);
    return word;
}

void tn__complex_styles_for(tn_dtype type, const void *elements, size_t count, int precision, void *room,
                            tn__style styles[2]) {
    tn_dtype part = tn__part_type(type);
    size_t size = tn_dtype_size(part);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)room + i * size, (const char *)elements + 2 * i * size, size);
    styles[0] = tn__style_for(part, room, count, precision);
    for (size_t i = 0; i < count; i++)
        store_negative((char *)room + i * size, (const char *)elements + (2 * i + 1) * size, part);
    styles[1] = tn__style_for(part, room, count, precision);
}

tn__word tn__complex_word(const tn__style styles[2], const void *element) {
    tn_dtype type = styles[1].type;
    const char *imaginary = (const char *)element + tn_dtype_size(type);
    tn__scalar negative;
    store_negative(&negative, imaginary, type);
    return joined("", tn__styled_word(&styles[0], element),
                  imaginary_word(tn__styled_word(&styles[1], &negative), real_at(imaginary, type)), "");
}

static tn__word without_point(tn__word word) {
    size_t length = strlen(word.text);
    if (length > 2 && strcmp(word.text + length - 2, ".0") == 0)
        word.text[length - 2] = '\0';
    return word;
}

/* As Python writes it: "(1+2j)", or "2j" if the real part is a positive zero. */
static tn__word complex_scalar_word(tn_dtype part, const void *element) {
    const char *imaginary = (const char *)element + tn_dtype_size(part);
    double real = real_at(element, part);
    if (real == 0 && !signbit(real))
        return joined("", without_point(tn__scalar_word(part, imaginary)), (tn__word){"j"}, "");
    tn__scalar negative;
    store_negative(&negative, imaginary, part);
    return joined("(", without_point(tn__scalar_word(part, element)),
                  imaginary_word(without_point(tn__scalar_word(part, &negative)), real_at(imaginary, part)), ")");
}

tn__word tn__scalar_word(tn_dtype type, const void *element) {
    if (tn__is_complex(type))
        return complex_scalar_word(tn__part_type(type), element);
    if (!is_finite_float(type, element))
        return plain_word(type, element);
    double value = real_at(element, type);
    decimal d = shortest(value, type);
    tn__word word;
    if (value == 0 || (fabs(value) >= 1e-4 && fabs(value) < 1e16)) {
        word = positional_text(&d);
        size_t length = strlen(word.text);
        if (word.text[length - 1] == '.')
            word.text[length] = '0';
    } else {
        snprintf(word.text, sizeof word.text, "%s%c%s%se%+03d", d.negative ? "-" : "", d.digits[0],
                 d.digits[1] ? "." : "", d.digits + 1, d.exponent);
    }
    return word;
}
