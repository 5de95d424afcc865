/* Finds a table's separator and its first row. A line is passed over only if it cannot be a damaged row. */
#include "io/table.h"

#include "base/memory.h"
#include <inttypes.h>
#include <string.h>

/* In the order they are tried. Commas and blanks come last, since they also stand inside and around cells. */
static const char separators[] = ";\t|, ";
enum { SEPARATOR_COUNT = sizeof separators - 1 };

/* The cells of a line by kind. An oddity is no number, but stands where one would: "12kg", "-", "NA". */
typedef struct census {
    size_t cells, numbers, oddities, words;
    size_t width; /* up to the last cell that is not empty */
    bool starts_with_number;
} census;

static bool is_oddity(const char *cell) {
    static const char *const missing[] = {"NA", "N/A", "n/a", "NULL", "null", "None", "TRUE", "FALSE", "True", "False"};
    for (size_t i = 0; i < TN__COUNT(missing); i++)
        if (strcmp(cell, missing[i]) == 0)
            return true;
    if (strncmp(cell, "\xef\xbc", 2) == 0 && (unsigned char)cell[2] >= 0x90 && (unsigned char)cell[2] <= 0x99)
        return true; /* a full-width digit */
    /* Past signs, currencies and whatever is not ASCII, it has a digit first, or nothing. */
    while (*cell && (strchr("+-.,($<>~?'= ", *cell) || (unsigned char)*cell > '~'))
        cell++;
    return (*cell >= '0' && *cell <= '9') || *cell == '#' || (!*cell && (unsigned char)cell[-1] <= '~');
}

static void count_cell(char *cell, size_t length, void *user) {
    census *line = user;
    const char *mark;
    bool is_number = tn__parse_cell(cell, length, TN_F64, &(tn__scalar){0}, &mark) != TN__NO_NUMBER;
    if (line->cells++ == 0)
        line->starts_with_number = is_number;
    if (length) {
        ++*(is_number ? &line->numbers : is_oddity(cell) ? &line->oddities : &line->words);
        line->width = line->cells;
    }
}

/* The search, with a splitter for each separator. Running out of memory sticks. */
typedef struct search {
    tn__splitter splitters[SEPARATOR_COUNT];
    size_t count;
    tn_status status;
} search;

static census census_of(search *state, size_t splitter, tn__span line) {
    census found = {0};
    tn_status status = tn__split_line(&state->splitters[splitter], line, count_cell, &found);
    if (status == TN_ERR_MEMORY)
        state->status = status;
    if (status != TN_OK) { /* the cell with the stray quote */
        found.cells++;
        found.words += line.start[strcspn(line.start, "0123456789\r\n")] < '0';
        found.oddities++;
    }
    return found;
}

static bool is_row(census line) { return line.numbers && !line.oddities && !line.words; }
static bool is_empty(census line) { return !line.numbers && !line.oddities && !line.words; }
static bool is_heading(census line) { return !line.numbers && line.words; }

/* A line and the splitter that reads it best: the first that makes it a row of several cells, else one that makes it
 * a row at all, else the one that finds most numbers in it. */
typedef struct candidate {
    tn__span line;
    size_t splitter;
    census cells;
} candidate;

static candidate best_reading(search *state, tn__span line) {
    candidate best = {line, 0, {0}};
    for (size_t i = 0; i < state->count; i++) {
        census cells = census_of(state, i, line);
        if (is_row(cells) && cells.cells > 1)
            return (candidate){line, i, cells};
        if (i == 0 || (!is_row(best.cells) && (is_row(cells) || cells.numbers > best.cells.numbers)))
            best = (candidate){line, i, cells};
    }
    return best;
}

enum { MAX_TITLE_LINES = 10000 };

/* The first line of nothing but numbers. Failing that the one with most, whose faults are then reported. */
static candidate first_row(search *state, tn__span text) {
    candidate best = {0};
    tn__span line;
    for (int lines = 0; lines < MAX_TITLE_LINES && tn__next_line(&text, &line); lines += line.end > line.start) {
        if (line.end == line.start)
            continue;
        candidate next = best_reading(state, line);
        if (is_row(next.cells))
            return next;
        if (next.cells.numbers + (next.cells.oddities > 0) > best.cells.numbers + (best.cells.oddities > 0))
            best = next;
    }
    return best;
}

/* Whether every row is two whole numbers around a bare comma, or one, as a column with decimal commas would be. */
static bool could_be_one_column(tn__span rows) {
    for (tn__span line; tn__next_line(&rows, &line);) {
        const char *comma = line.start + strspn(line.start, "+-0123456789");
        if (comma < line.end && (*comma != ',' || comma + 1 + strspn(comma + 1, "0123456789") < line.end))
            return false;
    }
    return true;
}

static bool has_word_with_digit_first(tn__span line) {
    for (const char *c = line.start + 1; c < line.end; c++)
        if (c[-1] == ' ' && c[strspn(c, "+-.")] >= '0' && c[strspn(c, "+-.")] <= '9')
            return true;
    return false;
}

/* Finds where the data starts, which is above `row` if lines there could be rows with a fault. Titles, which are
 * anything above a header of full width or else are not of that width, may hold numbers. `header` gets the nearest
 * line above that is not empty. In a single column every line has full width, so "about 5" right under another line of
 * words could be a row as well as a header. */
static tn_status find_start(search *state, tn__span text, const candidate *row, bool is_open, tn__table_form *form,
                            census *header) {
    tn__span above = {text.start, row->line.start}, line;
    const char *suspect = NULL;
    census cells = {0};
    while (tn__next_line(&above, &line)) {
        bool follows_heading = is_heading(cells);
        cells = census_of(state, row->splitter, line);
        if (is_empty(cells))
            continue;
        *header = cells;
        bool is_wide = cells.cells == form->columns;
        if (form->columns == 1 && follows_heading && has_word_with_digit_first(line))
            suspect = suspect ? suspect : line.start;
        else if (is_heading(cells) && is_wide && !cells.oddities)
            suspect = NULL;
        else if (!suspect && !is_heading(cells) && (is_wide || cells.starts_with_number))
            suspect = line.start;
    }
    form->data = suspect ? suspect : row->line.start;
    if (is_open && form->separator == ',' && form->columns == 2 && header->cells == 1 && !suspect &&
        could_be_one_column((tn__span){form->data, text.end}))
        return tn__raise(TN_ERR_FORMAT,
                         "line %" PRId64 ", column 1: under a header of one cell, \"%s\" could be one number or two; "
                         "name both columns, or set the separator",
                         tn__line_number(text, form->data),
                         tn__excerpt_of(row->line.start, (size_t)(row->line.end - row->line.start)).text);
    return TN_OK;
}

/* The most cells that any row fills. It reads on only while the last column is empty. */
static size_t filled_width(search *state, size_t splitter, tn__span rows, size_t columns) {
    size_t width = 0;
    for (tn__span line; width < columns && tn__next_line(&rows, &line);) {
        census cells = census_of(state, splitter, line);
        width = cells.width > width ? cells.width : width;
    }
    return width;
}

/* Some programs put a separator after every cell, which looks just like a last column without values. A header tells
 * the two apart. Without one, tabs at the end of a line count as blanks, as for numpy.loadtxt. */
static tn_status find_spare_cells(search *state, tn__span text, size_t splitter, census header, tn__table_form *form) {
    size_t width = filled_width(state, splitter, (tn__span){form->data, text.end}, form->columns);
    if (width >= form->columns || header.width >= form->columns)
        return TN_OK;
    if (header.width < width && form->separator != '\t')
        return tn__raise(TN_ERR_FORMAT,
                         "line %" PRId64 ", column %zu: every row ends in a separator, which could stand before an "
                         "empty column; add a header, or set the separator to read that column as NaN",
                         tn__line_number(text, form->data), width + 1);
    form->spare_cells = form->columns - (header.width > width ? header.width : width);
    form->columns -= form->spare_cells;
    return TN_OK;
}

static tn_status find_form(search *state, tn__span text, const tn_load_options *options, tn__table_form *form) {
    tn__span rest = text, line;
    for (int64_t skipped = 0; skipped < options->skip_rows && tn__next_line(&rest, &line);)
        skipped++;
    candidate row = first_row(state, rest);
    if (!row.line.start) {
        int64_t lines = tn__line_number(text, text.end);
        return lines > MAX_TITLE_LINES
                   ? tn__raise(TN_ERR_FORMAT, "there is no row of numbers in its first %d lines", MAX_TITLE_LINES)
                   : tn__raise(TN_ERR_FORMAT, "there is no row of numbers in its %" PRId64 " lines", lines);
    }
    *form = (tn__table_form){state->splitters[row.splitter].separator, rest.start, row.cells.cells, 0};
    if (form->columns == 1 && state->count > 1 && !options->decimal_mark)
        form->separator = ','; /* so that a later "1,5" is refused, as too wide */
    census header = {0};
    if (options->skip_rows < 0)
        TN__TRY(find_start(state, text, &row, state->count > 1 && !options->decimal_mark, form, &header));
    bool may_have_spares = !options->separator && is_row(row.cells);
    return may_have_spares ? find_spare_cells(state, text, row.splitter, header, form) : TN_OK;
}

tn_status tn__find_table_form(tn__span text, const tn_load_options *options, tn__table_form *form) {
    search state = {.status = TN_OK};
    for (const char *separator = separators; *separator; separator++)
        if (options->separator ? *separator == options->separator : *separator != options->decimal_mark)
            state.splitters[state.count++].separator = *separator;
    tn_status status = find_form(&state, text, options, form);
    for (size_t i = 0; i < state.count; i++)
        tn__splitter_free(&state.splitters[i]);
    return state.status == TN_OK ? status : tn__out_of_memory();
}
