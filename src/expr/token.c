#include "expr/token.h"

#include "base/memory.h"
#include "base/os.h"
#include <errno.h>
#include <stdlib.h>

/* Not ctype.h, which follows the locale. Bytes past ASCII count as letters, so names may be any UTF-8. */
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_letter(char c) { return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || (unsigned char)c > 127; }

static int base_of(const char *digits) {
    static const char marks[] = "xXoObB";
    static const int bases[] = {16, 8, 2};
    const char *mark = digits[0] == '0' && digits[1] ? strchr(marks, digits[1]) : NULL;
    return mark ? bases[(mark - marks) / 2] : 10;
}

/* Converts a literal without its underscores. */
static tn_status convert_number(const char *digits, tn__token *token) {
    int base = base_of(digits);
    const char *first = base == 10 ? digits : digits + 2;
    char *stop;
    bool overflows = false;
    if (base == 10 && strpbrk(digits, ".eEjJ")) {
        void *locale = tn__os_c_locale_begin();
        token->value = tn__real_value(strtod(first, &stop));
        tn__os_c_locale_end(locale);
        if (*stop == 'j' || *stop == 'J') {
            token->value = (tn__expr_value){.kind = TN__VALUE_COMPLEX, .real = 0, .imaginary = token->value.real};
            stop++;
        }
    } else {
        errno = 0;
        uint64_t whole = strtoull(first, &stop, base);
        overflows = errno == ERANGE;
        token->kind = whole > INT64_MAX ? TN__TOKEN_LARGE : TN__TOKEN_LITERAL;
        token->value = tn__integer_value((int64_t)whole);
        if (base == 10 && whole && digits[0] == '0')
            return tn__raise(TN_ERR_FORMAT, "an integer cannot start with 0");
    }
    if (*stop || stop == first)
        return tn__raise(TN_ERR_FORMAT, "'%.*s' is not a number", TN__SUBSTRING(token->source));
    return overflows ? tn__raise(TN_ERR_FORMAT, "this integer does not fit in 64 bits; write it as a float") : TN_OK;
}

/* Most numbers are a few digits, which need no copy. */
static bool read_small_integer(const char *start, const char *end, tn__token *token) {
    enum { MOST_DIGITS = 9 };
    const char *c = start;
    int64_t value = 0;
    for (; c < end && is_digit(*c) && c - start < MOST_DIGITS; c++)
        value = 10 * value + (*c - '0');
    *token = (tn__token){TN__TOKEN_LITERAL, {start, (size_t)(c - start)}, tn__integer_value(value)};
    return (c == end || !(is_digit(*c) || is_letter(*c) || *c == '.')) && (*start != '0' || c - start == 1);
}

static tn_status read_number(const char *start, const char *end, tn__token *token) {
    if (read_small_integer(start, end, token))
        return TN_OK;
    tn__text digits = {0};
    const char *c = start;
    for (; c < end; c++) {
        bool exponent_sign = (*c == '+' || *c == '-') && (c[-1] | 32) == 'e' && base_of(start) == 10;
        if (!is_digit(*c) && !is_letter(*c) && *c != '.' && !exponent_sign)
            break;
        if (*c != '_')
            tn__text_add(&digits, c, 1);
    }
    token->kind = TN__TOKEN_LITERAL;
    token->source.length = (size_t)(c - start);
    tn_status status = digits.data && !digits.failed ? convert_number(digits.data, token) : tn__out_of_memory();
    tn__text_free(&digits);
    return status;
}

static tn_status read_string(const char *start, const char *end, tn__token *token) {
    const char *close = memchr(start + 1, *start, (size_t)(end - start - 1));
    if (!close)
        return tn__raise(TN_ERR_FORMAT, "this string has no closing quote");
    token->kind = TN__TOKEN_LITERAL;
    token->source.length = (size_t)(close + 1 - start);
    token->value = (tn__expr_value){.kind = TN__VALUE_STRING, .string = {start + 1, token->source.length - 2}};
    return TN_OK;
}

static tn_status read_symbol(const char *start, const char *end, tn__token *token) {
    static const char *const longer[] = {"...", "**", "//", "<<", ">>", "<=", ">=", "==", "!="};
    token->kind = TN__TOKEN_SYMBOL;
    for (size_t i = 0; i < TN__COUNT(longer); i++) {
        if (longer[i][0] != *start)
            continue;
        token->source.length = strlen(longer[i]);
        if (token->source.length <= (size_t)(end - start) && tn__substring_is(token->source, longer[i]))
            return TN_OK;
    }
    token->source.length = 1;
    if (strchr("+-*/%@&|^~<>()[],:.=", *start))
        return TN_OK;
    return *start > ' ' && *start <= '~' ? tn__raise(TN_ERR_FORMAT, "unexpected '%c'", *start)
                                         : tn__raise(TN_ERR_FORMAT, "unexpected control character %d", *start);
}

tn_status tn__read_token(const char *next, const char *end, tn__token *token) {
    while (next < end && *next <= ' ' && strchr(" \t\r\n", *next))
        next++;
    *token = (tn__token){.kind = TN__TOKEN_END, .source = {next, 0}};
    if (next == end)
        return TN_OK;
    if (is_digit(*next) || (*next == '.' && next + 1 < end && is_digit(next[1])))
        return read_number(next, end, token);
    if (*next == '\'' || *next == '"')
        return read_string(next, end, token);
    if (!is_letter(*next))
        return read_symbol(next, end, token);
    token->kind = TN__TOKEN_NAME;
    for (; next < end && (is_letter(*next) || is_digit(*next)); next++)
        token->source.length++;
    return TN_OK;
}

bool tn__negate_literal(tn__expr_value *value) {
    if (value->kind == TN__VALUE_REAL)
        value->real = -value->real;
    else if (value->kind == TN__VALUE_INTEGER && value->integer != INT64_MIN)
        value->integer = -value->integer;
    else
        return false;
    return true;
}
