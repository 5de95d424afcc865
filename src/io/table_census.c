#include "io/table_census.h"

#include "base/memory.h"
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void tn__search_begin(tn__form_search *search, const tn_load_options *options) {
    *search = (tn__form_search){.status = TN_OK};
    /* Commas and blanks come last, since they also stand inside and around cells. */
    for (const char *separator = ";\t|, "; *separator; separator++)
        if (options->separator ? *separator == options->separator : *separator != options->decimal_mark)
            search->splitters[search->count++].separator = *separator;
}

tn_status tn__search_end(tn__form_search *search, tn_status status) {
    for (size_t i = 0; i < search->count; i++)
        tn__splitter_free(&search->splitters[i]);
    return search->status == TN_OK ? status : tn__out_of_memory();
}

static bool is_among(const char *cell, const char *const *words) {
    while (*words && strcmp(cell, *words) != 0)
        words++;
    return *words;
}

static bool is_placeholder(const char *cell) {
    static const char *const words[] = {"N/A",     "n/a",     "n.a.",    "na",        "null", "Null", "(null)",
                                        "<null>",  "[NULL]",  "None",    "none",      "nil",  "NaT",  "missing",
                                        "Missing", "MISSING", "unknown", "undefined", NULL};
    return is_among(cell, words);
}

static bool is_oddity(const char *cell) {
    if (is_placeholder(cell) ||
        is_among(cell, (const char *const[]){"TRUE", "FALSE", "True", "False", "true", "false", NULL}))
        return true;
    if (strncmp(cell, "\xef\xbc", 2) == 0 && (unsigned char)cell[2] >= 0x90 && (unsigned char)cell[2] <= 0x99)
        return true; /* a full-width digit */
    /* Past signs, currencies and whatever is not ASCII, it has a digit first, or nothing. */
    while (*cell && (strchr("+-.,($<>~?'= ", *cell) || (unsigned char)*cell > '~'))
        cell++;
    return (*cell >= '0' && *cell <= '9') || *cell == '#' || (!*cell && (unsigned char)cell[-1] <= '~');
}

typedef struct counting {
    tn__census line;
    const tn__table_form *form; /* NULL to count every cell */
} counting;

static void count_cell(char *cell, size_t length, void *user) {
    const tn__table_form *form = ((counting *)user)->form;
    tn__census *line = &((counting *)user)->line;
    const char *mark;
    bool is_number = tn__parse_cell(cell, length, TN_F64, &(tn__scalar){0}, &mark) != TN__NO_NUMBER;
    if (line->cells++ == 0)
        line->starts_with_number = is_number, line->starts_empty = length == 0;
    if (length == 0 || (form && tn__place_of(form, line->cells - 1) < 0))
        return;
    bool is_missing = tn__is_missing_value(cell);
    ++*(is_number ? &line->numbers : is_missing ? &line->missing : is_oddity(cell) ? &line->oddities : &line->words);
    line->placeholders += is_missing || is_placeholder(cell);
    line->width = line->cells;
}

tn__census tn__picked_census_of(tn__form_search *search, size_t splitter, tn__text_range line,
                                const tn__table_form *form) {
    counting found = {.form = form};
    tn_status status = tn__split_line(&search->splitters[splitter], line, count_cell, &found);
    if (status == TN_ERR_MEMORY)
        search->status = status;
    if (status != TN_OK) { /* the cell with the stray quote */
        found.line.cells++;
        found.line.words += line.start[strcspn(line.start, "0123456789\r\n")] < '0';
        found.line.oddities++;
    }
    return found.line;
}

tn__census tn__census_of(tn__form_search *search, size_t splitter, tn__text_range line) {
    return tn__picked_census_of(search, splitter, line, NULL);
}

size_t tn__filled_width(tn__form_search *search, size_t splitter, tn__text_range rows, size_t cells) {
    size_t width = 0;
    for (tn__text_range line; width < cells && tn__next_line(&rows, &line);) {
        tn__census found = tn__census_of(search, splitter, tn__labelled_row(&search->splitters[splitter], line, cells));
        width = found.width > width ? found.width : width;
    }
    return width;
}

tn_status tn__refuse_wordy_table(tn__text_range text) {
    int64_t lines = tn__line_number(text, text.end);
    return lines > TN__MAX_TITLE_LINES
               ? tn__raise(TN_ERR_FORMAT, "there is no row of numbers in its first %d lines", TN__MAX_TITLE_LINES)
               : tn__raise(TN_ERR_FORMAT, "there is no row of numbers in its %" PRId64 " lines", lines);
}

/* Whether the cells after a line's first count up from 0 or from a year. */
typedef struct sequence {
    size_t cells;
    long first;
    bool is_broken;
} sequence;

static void follow_sequence(char *cell, size_t length, void *user) {
    sequence *s = user;
    char *end;
    long value = strtol(cell, &end, 10);
    if (++s->cells == 2) {
        s->first = value;
        s->is_broken = value != 0 && (value < 1800 || value > 2200);
    }
    if (s->cells >= 2 && !s->is_broken)
        s->is_broken = length == 0 || *end || value != s->first + (long)s->cells - 2;
}

tn_status tn__check_first_row(tn__form_search *search, size_t splitter, tn__text_range text,
                              const tn__table_form *form) {
    tn__text_range rows = {form->data, text.end}, line;
    if (!tn__next_line(&rows, &line))
        return TN_OK;
    tn__census first = tn__census_of(search, splitter, line);
    if (first.starts_with_number || first.numbers == 0 || first.numbers + 1 != first.width ||
        (first.width < form->cells && first.width < tn__filled_width(search, splitter, rows, form->cells)))
        return TN_OK;
    bool is_doubtful = false;
    if (first.starts_empty) { /* the corner over an index, if every other row has a label */
        while (tn__next_line(&rows, &line)) {
            tn__census next = tn__census_of(search, splitter, line);
            if (next.starts_empty && !tn__is_empty_line(next))
                return TN_OK;
            is_doubtful |= !tn__is_empty_line(next);
        }
    } else if (form->places && first.words && first.numbers > 1) {
        sequence s = {0};
        TN__TRY(tn__split_line(&search->splitters[splitter], line, follow_sequence, &s));
        is_doubtful = !s.is_broken;
    }
    int64_t number = tn__line_number(text, form->data);
    return is_doubtful ? tn__raise(TN_ERR_FORMAT,
                                   "line %" PRId64 ", column 1: this could be a header of numbers, or a row; set the "
                                   "number of rows to skip, to %" PRId64 " or to %" PRId64,
                                   number, number, number - 1)
                       : TN_OK;
}
