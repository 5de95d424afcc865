/* From the text of a table to lines, cells and numbers. */
#include "io/table.h"

#include "base/memory.h"
#include <string.h>

static bool is_blank(char byte) { return byte == ' ' || byte == '\t'; }

/* A spreadsheet's failed cell starts as a comment does, and dropping its row would hide it. */
static bool is_failed_cell(const char *text) {
    static const char *const failures[] = {"#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"};
    for (size_t i = 0; i < TN__COUNT(failures); i++)
        if (strncmp(text, failures[i], strlen(failures[i])) == 0)
            return true;
    return false;
}

/* A comment starts the line, maybe as a quoted cell, or follows a blank. */
static const char *comment_in(tn__span line) {
    for (const char *mark = line.start; (mark = memchr(mark, '#', (size_t)(line.end - mark))); mark++) {
        const char *start = mark - (mark == line.start + 1 && *line.start == '"');
        if ((start == line.start || is_blank(start[-1])) && !is_failed_cell(mark)) {
            while (start > line.start && is_blank(start[-1]))
                start--;
            return start;
        }
    }
    return line.end;
}

/* The text ends in a NUL and holds no other, and a span of it ends with a line. */
bool tn__next_line(tn__span *text, tn__span *line) {
    if (text->start >= text->end)
        return false;
    *line = (tn__span){text->start, text->start + strcspn(text->start, "\r\n")};
    text->start = line->end + (line->end[0] != '\0') + (line->end[0] == '\r' && line->end[1] == '\n');
    line->end = comment_in(*line);
    return true;
}

int64_t tn__line_number(tn__span text, const char *place) {
    int64_t number = 0;
    for (tn__span line; text.start <= place && tn__next_line(&text, &line);)
        number++;
    return number;
}

static tn_status split_at_blanks(tn__text *copy, tn__span line, tn__cell_visitor *visit, void *user) {
    copy->length = 0;
    tn__text_add(copy, line.start, (size_t)(line.end - line.start));
    tn__text_put(copy, " ");
    TN__TRY(tn__text_check(copy));
    for (char *cell = copy->data, *end; *(cell += strspn(cell, " \t")); cell = end + 1) {
        end = cell + strcspn(cell, " \t");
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

tn_status tn__split_line(tn__splitter *splitter, tn__span line, tn__cell_visitor *visit, void *user) {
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
    return is_malformed ? tn__raise(TN_ERR_FORMAT, "a quote is out of place") : tn__out_of_memory();
}

void tn__splitter_free(tn__splitter *splitter) {
    if (splitter->is_started)
        csv_free(&splitter->parser);
    splitter->is_started = false;
    tn__text_free(&splitter->copy);
}

tn__reading tn__parse_cell(char *cell, size_t length, tn_dtype type, tn__scalar *value, const char **mark) {
    char *found = strpbrk(cell, ".,");
    bool is_comma = found && found[0] == ',' && found[1] >= '0' && found[1] <= '9';
    const char *end;
    if (is_comma)
        *found = '.';
    tn__reading reading = tn__parse_number(cell, &end, type, value);
    if (is_comma)
        *found = ',';
    *mark = found;
    return end == cell + length ? reading : TN__NO_NUMBER;
}
