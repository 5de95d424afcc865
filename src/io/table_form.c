/* Finds a table's separator and its first row. A line is passed over only if it cannot be a damaged row. */
#include "io/table_census.h"

#include <inttypes.h>
#include <string.h>

/* A line and the splitter that reads it best: the first that makes it a row of several cells, else one that makes it
 * a row at all, else the one that finds most numbers in it. */
typedef struct candidate {
    tn__text_range line;
    size_t splitter;
    tn__census cells;
} candidate;

static size_t values(tn__census line) { return line.numbers + line.missing; }

static candidate best_reading(tn__form_search *search, tn__text_range line) {
    candidate best = {line, 0, {0}};
    for (size_t i = 0; i < search->count; i++) {
        tn__census cells = tn__census_of(search, i, line);
        if (tn__is_row(cells) && cells.cells > 1)
            return (candidate){line, i, cells};
        if (i == 0 || (!tn__is_row(best.cells) && (tn__is_row(cells) || values(cells) > values(best.cells))))
            best = (candidate){line, i, cells};
    }
    return best;
}

/* The first line of nothing but numbers. Failing that the one with most, whose faults are then reported. */
static candidate first_row(tn__form_search *search, tn__text_range text) {
    candidate best = {0};
    tn__text_range line;
    for (int lines = 0; lines < TN__MAX_TITLE_LINES && tn__next_line(&text, &line); lines += line.end > line.start) {
        if (line.end == line.start)
            continue;
        candidate next = best_reading(search, line);
        if (tn__is_row(next.cells))
            return next;
        if (values(next.cells) + (next.cells.oddities > 0) > values(best.cells) + (best.cells.oddities > 0))
            best = next;
    }
    return best;
}

static const char digits[] = "0123456789";

/* Whether every row could be one number, with a decimal comma or with commas between its thousands. */
static bool could_be_one_column(tn__text_range rows) {
    for (tn__text_range line; tn__next_line(&rows, &line);) {
        const char *comma = line.start + strspn(line.start, "+-0123456789"), *end = comma;
        while (comma - line.start <= 4 && *end == ',' && strspn(end + 1, digits) == 3)
            end += 4;
        if (*end == (end > comma ? '.' : ','))
            end += 1 + strspn(end + 1, digits);
        if (end < line.end && !tn__starts_with_hashes(line))
            return false;
    }
    return true;
}

/* Whether each space between two cells could stand between thousands, and something says that it does: a header of
 * another width, a group with a leading zero, or a tab or comma that could be the real separator. */
static bool could_be_spaced_thousands(tn__text_range rows, bool header_differs) {
    bool has_gap = false, has_sign = header_differs;
    for (tn__text_range line; tn__next_line(&rows, &line);) {
        size_t group = 0; /* the digits so far, or more than 3 after a decimal point */
        for (const char *c = line.start; c < line.end && !tn__starts_with_hashes(line); c++) {
            const char *next = c + strspn(c, " ");
            bool is_gap = *c == ' ' && c > line.start && c[-1] > ' ' && next < line.end && *next != '\t';
            if (is_gap && (group == 0 || group > 3 || strspn(c + 1, digits) != 3))
                return false;
            has_gap |= is_gap;
            has_sign |= (is_gap && c[1] == '0') || (group > 0 && (*c == '\t' || *c == ',') && c + 1 < line.end);
            group = *c == '.' ? 4 : strchr(digits, *c) ? group + 1 : 0;
        }
    }
    return has_gap && has_sign;
}

static bool has_word_with_digit_first(tn__text_range line) {
    for (const char *c = line.start + 1; c < line.end; c++)
        if (c[-1] == ' ' && c[strspn(c, "+-.")] >= '0' && c[strspn(c, "+-.")] <= '9')
            return true;
    return false;
}

/* Finds where the data starts, which is above `row` if lines there could be rows with a fault. Titles, which are
 * anything above a header of full width or else are not of that width, may hold numbers. `header` gets the nearest
 * line above that is not empty. In a single column every line has full width, so "about 5" right under another line of
 * words could be a row as well as a header. */
static void find_start(tn__form_search *search, tn__text_range text, const candidate *row, tn__table_form *form,
                       tn__census *header) {
    tn__text_range above = {text.start, row->line.start}, line;
    const char *suspect = NULL;
    tn__census cells = {0};
    bool has_header = false, follows_comment = false;
    while (tn__next_line(&above, &line)) {
        bool follows_heading = tn__is_heading(cells), is_comment = line.start == line.end && *line.start == '#';
        cells = tn__census_of(search, row->splitter, line);
        bool is_wide = cells.cells == form->cells;
        /* A rule of '#' that borders on a comment is part of it. */
        bool is_rule = tn__starts_with_hashes(line) && !values(cells) && !cells.words &&
                       (!is_wide || follows_comment || (above.start[0] == '#' && above.start[1] != '#'));
        follows_comment = is_comment || is_rule;
        if (is_rule || (tn__is_empty_line(cells) && !(is_wide && tn__has_quotes(line))))
            continue;
        bool is_heading = tn__is_heading(cells) && !(has_header && cells.placeholders);
        bool could_be_row = form->cells == 1 && follows_heading && has_word_with_digit_first(line);
        if (!suspect && (could_be_row || (!is_heading && (is_wide || cells.starts_with_number))))
            suspect = line.start;
        else if (!could_be_row && is_heading && is_wide && !cells.oddities && !cells.missing)
            suspect = NULL;
        has_header |= is_heading && cells.width == form->cells;
        if (line.start != suspect && (!suspect || is_heading))
            *header = cells;
    }
    form->data = suspect ? suspect : row->line.start;
}

/* Raises a message if what looks like several cells could be one number. */
static tn_status check_separator(tn__text_range text, tn__census header, bool has_decimal_mark,
                                 const tn__table_form *form) {
    tn__text_range rows = {form->data, text.end};
    bool by_comma = form->separator == ',' && form->cells > 1 && header.cells == 1 && !has_decimal_mark &&
                    could_be_one_column(rows);
    bool by_space =
        form->separator == ' ' && could_be_spaced_thousands(rows, header.cells && header.cells != form->cells);
    if (!by_comma && !by_space)
        return TN_OK;
    return tn__raise(TN_ERR_FORMAT, "line %" PRId64 ", column 1: %s\"%s\" could %s, or set the separator",
                     tn__line_number(text, form->data), by_comma ? "under a header of one cell, " : "",
                     tn__excerpt_of(rows.start, strcspn(rows.start, "\r\n")).text,
                     by_comma ? "be one number or several; name every column"
                              : "have spaces between thousands; save it without them");
}

/* Some programs put a separator after every cell, which looks just like a last column without values. A header tells
 * the two apart. Without one, tabs at the end of a line count as blanks, as for numpy.loadtxt. */
static tn_status find_spare_cells(tn__form_search *search, tn__text_range text, size_t splitter, tn__census header,
                                  tn__table_form *form) {
    size_t width = tn__filled_width(search, splitter, (tn__text_range){form->data, text.end}, form->columns);
    if (width >= form->columns || header.width >= form->columns)
        return TN_OK;
    if (header.width < width && form->separator != '\t')
        return tn__raise(TN_ERR_FORMAT,
                         "line %" PRId64 ", column %zu: every row ends in a separator, which could stand before an "
                         "empty column; add a header, or set the separator to read that column as NaN",
                         tn__line_number(text, form->data), width + 1);
    form->columns = header.width > width ? header.width : width;
    return TN_OK;
}

static tn_status find_form(tn__form_search *search, tn__text_range text, const tn_load_options *options,
                           tn__table_form *form) {
    tn__text_range rest = text, line;
    for (int64_t skipped = 0; skipped < options->skip_rows && tn__next_line(&rest, &line);)
        skipped++;
    if (options->columns)
        return tn__find_picked_form(search, text, rest.start, options, form);
    candidate row = first_row(search, rest);
    if (!row.line.start)
        return tn__refuse_wordy_table(text);
    *form =
        (tn__table_form){search->splitters[row.splitter].separator, rest.start, row.cells.cells, row.cells.cells, NULL};
    if (form->cells == 1 && search->count > 1 && !options->decimal_mark)
        form->separator = ','; /* so that a later "1,5" is refused, as too wide */
    tn__census header = {0};
    if (options->skip_rows < 0)
        find_start(search, text, &row, form, &header);
    if (!options->separator && tn__is_row(row.cells)) {
        TN__TRY(check_separator(text, header, options->decimal_mark, form));
        TN__TRY(find_spare_cells(search, text, row.splitter, header, form));
    }
    bool has_header = options->skip_rows >= 0 || header.width >= form->columns;
    return has_header ? TN_OK : tn__check_first_row(search, row.splitter, text, form);
}

/* The next line from `from` on that starts with `words`, or NULL. */
static const char *line_starting(tn__text_range text, const char *from, const char *words) {
    while ((from = strstr(from, words)) && from > text.start && from[-1] != '\n' && from[-1] != '\r')
        from++;
    return from;
}

/* Octave saves variables one after another, and says in comments what their numbers mean. */
static tn_status check_octave(tn__text_range text, const char *data) {
    static const char *const others[] = {"# type: sparse",      "# type: diagonal", "# type: float diagonal",
                                         "# type: permutation", "# type: range",    "# type: double_range"};
    const char *name = line_starting(text, text.start, "# name:");
    if (!name || name > data)
        return TN_OK;
    const char *second = line_starting(text, data, "# name:");
    if (second)
        return tn__raise(TN_ERR_FORMAT,
                         "line %" PRId64
                         ": \"%s\" starts a second of Octave's variables; save each to a file of its own",
                         tn__line_number(text, second), tn__excerpt_of(second, strcspn(second, "\r\n")).text);
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        const char *type = line_starting(text, name, others[i]);
        if (type && type < data)
            return tn__raise(TN_ERR_FORMAT,
                             "line %" PRId64 ": after Octave's \"%s\" the numbers are no table; save full(x) instead",
                             tn__line_number(text, type), tn__excerpt_of(type, strcspn(type, "\r\n")).text);
    }
    return TN_OK;
}

tn_status tn__find_table_form(tn__text_range text, const tn_load_options *options, tn__table_form *form) {
    tn__form_search search;
    tn__search_begin(&search, options);
    TN__TRY(tn__search_end(&search, find_form(&search, text, options, form)));
    return check_octave(text, form->data);
}
