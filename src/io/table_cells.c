/* From the text of a table to lines, cells and numbers. */
#include "io/table.h"

#include "base/memory.h"
#include <string.h>

static bool is_blank(char byte) { return byte == ' ' || byte == '\t'; }

static bool ends_cell(char byte) { return strchr(",;|\t\" \r\n", byte); }

/* A spreadsheet's failed cell starts as a comment does, and dropping its row would hide it. In any language it is
 * capitals and then '!' or '?', but for those that say "not available". */
static bool is_failed_cell(const char *text) {
    static const char *const unavailable[] = {"#N/A", "#NV", "#N/D", "#N/B", "#GETTING_DATA"};
    for (size_t i = 0; i < TN__COUNT(unavailable); i++)
        if (strncmp(text, unavailable[i], strlen(unavailable[i])) == 0 && ends_cell(text[strlen(unavailable[i])]))
            return true;
    const char *end = text + 1;
    while ((*end >= 'A' && *end <= 'Z') || *end == '/' || *end == '0' || (unsigned char)*end > '~')
        end++;
    return end > text + 1 && (*end == '!' || *end == '?') && ends_cell(end[1]);
}

/* Whether `text` starts with a cell of nothing but '#'. Before a tab it takes three, and before a space also that no
 * word follows but one for NaN. */
static bool is_hashes(const char *text) {
    size_t count = strspn(text, "#");
    const char *after = text + count;
    if (count > 0 && *after && strchr(count >= 3 ? ",;|\t\"" : ",;|", *after))
        return true;
    after += strspn(after, " \t");
    return count >= 3 && ends_cell(text[count]) &&
           (strchr(",;|#+-.0123456789<\\\r\n", *after) || ends_cell(after[strspn(after, "NAULna")]));
}

bool tn__starts_with_hashes(tn__text_range line) {
    const char *first = line.start + strspn(line.start, "\" \t");
    return first < line.end && is_hashes(first);
}

/* The first comment from `from` on. One starts the line, maybe as a quoted cell, or follows a blank. */
static const char *comment_in(tn__text_range line, const char *from) {
    for (const char *mark = from; (mark = memchr(mark, '#', (size_t)(line.end - mark))); mark++) {
        const char *start = mark - (mark == line.start + 1 && *line.start == '"');
        if ((start == line.start || is_blank(start[-1])) && !is_failed_cell(mark) && !is_hashes(mark)) {
            while (start > line.start && is_blank(start[-1]))
                start--;
            return start;
        }
    }
    return line.end;
}

/* The text ends in a NUL and holds no other, and a span of it ends with a line. */
bool tn__next_line(tn__text_range *text, tn__text_range *line) {
    if (text->start >= text->end)
        return false;
    *line = (tn__text_range){text->start, text->start + strcspn(text->start, "\r\n")};
    text->start = line->end + (line->end[0] != '\0') + (line->end[0] == '\r' && line->end[1] == '\n');
    line->end = comment_in(*line, line->start);
    return true;
}

tn__text_range tn__with_comment(tn__text_range line) {
    return (tn__text_range){line.start, line.end + strcspn(line.end, "\r\n")};
}

bool tn__has_quotes(tn__text_range line) { return memchr(line.start, '"', (size_t)(line.end - line.start)); }

int64_t tn__line_number(tn__text_range text, const char *place) {
    int64_t number = 0;
    for (tn__text_range line; text.start <= place && tn__next_line(&text, &line);)
        number++;
    return number;
}

static tn_status split_at_blanks(tn__text *copy, tn__text_range line, tn__cell_visitor *visit, void *user) {
    copy->length = 0;
    tn__text_add(copy, line.start, (size_t)(line.end - line.start));
    tn__text_put(copy, " ");
    TN__TRY(tn__text_check(copy));
    for (char *cell = copy->data, *end; *(cell += strspn(cell, " \t")); cell = end + 1) {
        char *closing = *cell == '"' ? strchr(cell + 1, '"') : NULL;
        end = closing && is_blank(closing[1]) ? closing + 1 : cell + strcspn(cell, " \t");
        size_t quotes = end - cell >= 2 && cell[0] == '"' && end[-1] == '"';
        *(end - quotes) = '\0';
        visit(cell + quotes, (size_t)(end - cell) - 2 * quotes, user);
    }
    return TN_OK;
}

typedef struct visitor {
    tn__cell_visitor *visit;
    void *user;
} visitor;

/* libcsv leaves the blanks inside quotes. */
static void pass_on(void *bytes, size_t length, void *user) {
    const visitor *to = user;
    char *cell = bytes, *end = cell + length;
    while (cell < end && is_blank(*cell))
        cell++;
    while (cell < end && is_blank(end[-1]))
        *--end = '\0';
    to->visit(cell, (size_t)(end - cell), to->user);
}

tn_status tn__split_line(tn__splitter *splitter, tn__text_range line, tn__cell_visitor *visit, void *user) {
    enum { GROWTH_BYTES = 1 << 16 };
    if (splitter->separator == ' ')
        return split_at_blanks(&splitter->copy, line, visit, user);
    struct csv_parser *parser = &splitter->parser;
    if (!splitter->is_started) {
        csv_init(parser, CSV_STRICT | CSV_STRICT_FINI | CSV_APPEND_NULL);
        csv_set_delim(parser, (unsigned char)splitter->separator);
        csv_set_blk_size(parser, GROWTH_BYTES);
        splitter->is_started = true;
    }
    visitor to = {visit, user};
    size_t length = (size_t)(line.end - line.start);
    if (csv_parse(parser, line.start, length, pass_on, NULL, &to) == length &&
        csv_fini(parser, pass_on, NULL, &to) == 0)
        return TN_OK;
    bool is_malformed = csv_error(parser) == CSV_EPARSE;
    tn__splitter_free(splitter);
    return is_malformed ? tn__raise(TN_ERR_FORMAT, "a quote is out of place, or a cell holds a line break")
                        : tn__out_of_memory();
}

void tn__splitter_free(tn__splitter *splitter) {
    if (splitter->is_started)
        csv_free(&splitter->parser);
    splitter->is_started = false;
    tn__text_free(&splitter->copy);
}

static void count_cell(char *cell, size_t length, void *count) {
    (void)cell, (void)length;
    ++*(size_t *)count;
}

bool tn__has_cells(tn__splitter *splitter, tn__text_range line, size_t cells) {
    size_t count = 0;
    return tn__split_line(splitter, line, count_cell, &count) == TN_OK && count == cells;
}

tn__text_range tn__labelled_row(tn__splitter *splitter, tn__text_range line, size_t cells) {
    tn__text_range all = tn__with_comment(line);
    if (line.start == line.end || line.end == all.end || tn__has_cells(splitter, line, cells) ||
        !tn__has_cells(splitter, all, cells))
        return line;
    /* The row ends at a comment in its last cell. */
    const char *last = all.end;
    while (last > line.end && *last != splitter->separator)
        last--;
    tn__text_range row = {line.start, comment_in(all, last)};
    return tn__has_cells(splitter, row, cells) ? row : all;
}

bool tn__is_missing_value(const char *cell) {
    return strcmp(cell, "NA") == 0 || strcmp(cell, "<NA>") == 0 || strcmp(cell, "NULL") == 0 ||
           strcmp(cell, "\\N") == 0;
}

tn__reading tn__parse_cell(char *cell, size_t length, tn_dtype type, tn__scalar *value, const char **mark) {
    char *found = cell; /* the mark comes so early that strpbrk would take longer to start */
    while (*found && *found != '.' && *found != ',')
        found++;
    bool is_comma = found[0] == ',' && found[1] >= '0' && found[1] <= '9';
    const char *end;
    if (is_comma)
        *found = '.';
    tn__reading reading = tn__parse_number(cell, &end, type, value);
    if (is_comma)
        *found = ',';
    *mark = *found ? found : NULL;
    return end == cell + length ? reading : TN__NO_NUMBER;
}
