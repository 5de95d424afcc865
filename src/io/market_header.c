#include "io/market_header.h"

#include "base/memory.h"
#include "base/shape.h"
#include "io/number.h"
#include <inttypes.h>
#include <string.h>

/* The next word of a line, in lower case; empty at its end. */
static tn__excerpt next_word(const char **cursor) {
    *cursor += strspn(*cursor, TN__MARKET_BLANKS);
    size_t length = strcspn(*cursor, TN__MARKET_BLANKS "\n");
    tn__excerpt word = tn__excerpt_of(*cursor, length);
    *cursor += length;
    for (char *letter = word.text; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter = (char)(*letter - 'A' + 'a');
    return word;
}

/* Finds the next word among `choices`, which end in NULL. */
static tn_status choose(const char **cursor, const char *what, const char *const *choices, int *choice) {
    tn__excerpt word = next_word(cursor);
    for (*choice = 0; choices[*choice]; ++*choice)
        if (strcmp(choices[*choice], word.text) == 0)
            return TN_OK;
    return tn__raise(TN_ERR_FORMAT, "the banner has \"%s\" for its %s, such as \"%s\"", word.text, what, choices[0]);
}

tn_status tn__market_parse_banner(const char *line, tn__market_header *header) {
    enum { REAL, DOUBLE, INTEGER, UNSIGNED, PATTERN, COMPLEX };
    static const char *const objects[] = {"matrix", "vector", NULL};
    static const char *const layouts[] = {"coordinate", "array", NULL};
    static const char *const fields[] = {"real", "double", "integer", "unsigned-integer", "pattern", "complex", NULL};
    static const char *const symmetries[] = {"general", "symmetric", "skew-symmetric", "hermitian", NULL};
    int object, layout, field, symmetry;
    tn__excerpt mark = next_word(&line);
    if (strcmp(mark.text, "%%matrixmarket") != 0 && strcmp(mark.text, "%matrixmarket") != 0)
        return tn__raise(TN_ERR_FORMAT, "not Matrix Market: it does not start with %%%%MatrixMarket");
    TN__TRY(choose(&line, "object", objects, &object));
    TN__TRY(choose(&line, "format", layouts, &layout));
    TN__TRY(choose(&line, "field", fields, &field));
    TN__TRY(choose(&line, "symmetry", symmetries, &symmetry));
    *header = (tn__market_header){.is_vector = object == 1,
                                  .is_array = layout == 1,
                                  .is_pattern = field == PATTERN,
                                  .is_hermitian = field == COMPLEX && symmetry > TN__MARKET_SKEW_SYMMETRIC,
                                  .type = field == INTEGER    ? TN_I64
                                          : field == UNSIGNED ? TN_U64
                                          : field == COMPLEX  ? TN_C128
                                                              : TN_F64,
                                  /* A real Hermitian matrix is symmetric. */
                                  .symmetry = symmetry > TN__MARKET_SKEW_SYMMETRIC ? TN__MARKET_SYMMETRIC
                                                                                   : (tn__market_symmetry)symmetry};
    if (header->is_array && header->is_pattern)
        return tn__raise(TN_ERR_FORMAT, "an array cannot be a pattern");
    return TN_OK;
}

static tn_status parse_size(const char **cursor, const char *what, int64_t *size) {
    tn__excerpt word = next_word(cursor);
    const char *end;
    tn__scalar value;
    if (tn__parse_number(word.text, &end, TN_I64, &value) != TN__GOOD_NUMBER || *end || value.i64 < 0 ||
        value.i64 > TN__MAX_COUNT)
        return tn__raise(TN_ERR_FORMAT, "\"%s\" is no count of %s", word.text, what);
    *size = value.i64;
    return TN_OK;
}

tn_status tn__market_parse_sizes(const char *line, tn__market_header *header) {
    header->columns = 1;
    TN__TRY(parse_size(&line, "rows", &header->rows));
    if (!header->is_vector)
        TN__TRY(parse_size(&line, "columns", &header->columns));
    if (!header->is_array)
        TN__TRY(parse_size(&line, "entries", &header->entries));
    tn__excerpt extra = next_word(&line);
    if (extra.text[0] && extra.text[0] != '%')
        return tn__raise(TN_ERR_FORMAT, "\"%s\" follows the sizes", extra.text);
    if (header->symmetry != TN__MARKET_GENERAL && header->rows != header->columns)
        return tn__raise(TN_ERR_FORMAT, "a symmetric matrix is square, not %" PRId64 " by %" PRId64, header->rows,
                         header->columns);
    if (!header->is_array)
        return TN_OK;
    TN__TRY(tn__shape_check(&(tn_shape){2, {header->rows, header->columns}}));
    int64_t all = header->rows * header->columns;
    header->entries = header->symmetry == TN__MARKET_GENERAL     ? all
                      : header->symmetry == TN__MARKET_SYMMETRIC ? (all + header->rows) / 2
                                                                 : (all - header->rows) / 2;
    return TN_OK;
}
