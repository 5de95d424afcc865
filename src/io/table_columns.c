/* Finds the form of a table of which only some columns are wanted. The others may hold any text, so a row cannot be
 * told from a title by its numbers: the separator and the width are those of most lines, and all that follows the
 * header is data. */
#include "io/table_census.h"

#include "base/integer.h"
#include "base/memory.h"
#include <stdlib.h>
#include <string.h>

enum { SAMPLE_LINES = 500 };

/* What a separator makes of the first lines that have numbers. */
typedef struct sample {
    size_t rows, clean_rows; /* of several cells, and those of them without oddities */
    size_t cells, lead;      /* the width that most have, and by how many lines */
} sample;

static sample sample_of(tn__form_search *search, size_t splitter, tn__text_range rows) {
    sample found = {.cells = 1};
    tn__text_range line;
    for (int lines = 0; lines < SAMPLE_LINES && tn__next_line(&rows, &line); lines += line.end > line.start) {
        tn__census cells = tn__census_of(search, splitter, line);
        if (cells.numbers + cells.missing == 0 && line.end > line.start) /* a '#' may be part of a label */
            cells = tn__census_of(search, splitter, tn__with_comment(line));
        if (cells.cells < 2 || cells.numbers + cells.missing == 0)
            continue;
        found.rows++;
        found.clean_rows += cells.oddities == 0;
        if (found.lead > 0 && cells.cells != found.cells)
            found.lead--;
        if (found.lead == 0 || cells.cells == found.cells)
            found.cells = cells.cells, found.lead++;
    }
    return found;
}

/* The first that splits most of the lines that any does. Commas give way to blanks if they look like decimal marks. */
static size_t choose_splitter(tn__form_search *search, tn__text_range rows, size_t *cells) {
    sample samples[TN__COUNT(search->splitters)] = {0};
    size_t most = 0, chosen = 0, last = search->count - 1;
    for (size_t i = 0; i <= last; i++) {
        samples[i] = sample_of(search, i, rows);
        most = samples[i].rows > most ? samples[i].rows : most;
    }
    /* In a single column none splits, and the comma is taken so that a later "1,5" is refused. */
    while (chosen < last && (most ? 2 * samples[chosen].rows <= most : search->splitters[chosen].separator != ','))
        chosen++;
    if (search->splitters[chosen].separator == ',' &&
        2 * samples[last].clean_rows > most + 2 * samples[chosen].clean_rows)
        chosen = last;
    *cells = samples[chosen].cells;
    return chosen;
}

/* Cells, one after another, each ending in a NUL. */
typedef struct cell_list {
    tn__text text;
    size_t count;
} cell_list;

static void add_cell(char *cell, size_t length, void *user) {
    cell_list *list = user;
    tn__text_add(&list->text, cell, length + 1);
    list->count++;
}

static tn_status list_cells(tn__splitter *splitter, tn__text_range line, cell_list *list) {
    list->text.length = list->count = 0;
    TN__TRY(tn__split_line(splitter, line, add_cell, list));
    return tn__text_check(&list->text);
}

static const char *next_cell(const char *cell) { return cell + strlen(cell) + 1; }

typedef struct picking {
    tn__form_search *search;
    size_t splitter;
    tn__table_form *form;
    int64_t width; /* without the empty cells that end every line */
    cell_list items, header;
    bool has_row_names; /* R quotes a header, and leaves out the cell over these */
} picking;

/* Reads "N" or "FIRST:END" as Python does. False for anything else, and for a number that is no column's. */
static bool read_range(const char *item, int64_t width, int64_t *first, int64_t *end) {
    char *colon, *stop;
    *first = strtoll(item, &colon, 10);
    *first += *first < 0 ? width : 0;
    if (*colon != ':') {
        *end = tn__min(*first, width) + 1;
        return colon > item && !*colon && *first >= 0 && *first < width;
    }
    *end = strtoll(colon + 1, &stop, 10);
    *end = stop == colon + 1 ? width : *end < 0 ? *end + width : tn__min(*end, width);
    *first = tn__max(*first, 0);
    return !*stop;
}

/* The first item that is a name, or NULL. */
static const char *first_name(const picking *p) {
    const char *item = p->items.text.data;
    for (size_t i = 0; i < p->items.count; i++, item = next_cell(item))
        if (!read_range(item, p->width, &(int64_t){0}, &(int64_t){0}))
            return item;
    return NULL;
}

static char lower(char letter) { return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter); }

static bool equal_but_for_case(const char *a, const char *b) {
    while (*a && lower(*a) == lower(*b))
        a++, b++;
    return *a == *b;
}

/* How many columns have this name, or failing that have it in another case; and the last of them. */
static size_t find_name(const picking *p, const char *name, int64_t *column) {
    size_t found = 0, shift = p->has_row_names;
    for (int pass = 0; pass < 2 && !found; pass++) {
        const char *cell = p->header.text.data;
        for (size_t i = 0; i < p->header.count && i + shift < p->form->cells; i++, cell = next_cell(cell))
            if (pass ? equal_but_for_case(cell, name) : strcmp(cell, name) == 0)
                found++, *column = (int64_t)(i + shift);
    }
    return found;
}

/* Finds the line that has a cell `name`, which may be a comment, as numpy.savetxt writes it. Gives the line after. */
static tn_status find_named_header(picking *p, tn__text_range text, const char *name, const char **after) {
    tn__text_range line;
    for (int lines = 0; lines < TN__MAX_TITLE_LINES && tn__next_line(&text, &line); lines++) {
        line = tn__labelled_row(&p->search->splitters[p->splitter], line, p->form->cells);
        if (line.start == line.end && *line.start == '#')
            line = (tn__text_range){line.start + 1, tn__with_comment(line).end};
        tn_status status = list_cells(&p->search->splitters[p->splitter], line, &p->header);
        if (status == TN_ERR_MEMORY)
            return status;
        p->has_row_names = p->header.count + 1 == (size_t)p->width && *line.start == '"';
        bool fits = p->header.count + p->has_row_names >= (size_t)p->width && p->header.count <= p->form->cells;
        if (status == TN_OK && fits && find_name(p, name, &(int64_t){0})) {
            *after = text.start;
            return TN_OK;
        }
    }
    p->header.count = 0;
    return TN_OK;
}

static tn_status place_columns(picking *p) {
    tn__table_form *form = p->form;
    form->places = tn__allocate(form->cells, sizeof *form->places);
    if (!form->places)
        return tn__out_of_memory();
    for (size_t i = 0; i < form->cells; i++)
        form->places[i] = -1;
    const char *item = p->items.text.data;
    for (size_t i = 0; i < p->items.count; i++, item = next_cell(item)) {
        int64_t first, end;
        if (!read_range(item, p->width, &first, &end)) {
            size_t found = find_name(p, item, &first);
            if (found > 1)
                return tn__raise(TN_ERR_FORMAT, "%zu columns are named \"%s\"; pick one by its number", found, item);
            if (found == 0)
                return tn__raise(TN_ERR_ARGUMENT,
                                 "there is no column \"%s\"; pick a name of the header, or a number from 0 to %lld",
                                 item, (long long)p->width - 1);
            end = first + 1;
        }
        for (; first < end; first++) {
            if (form->places[first] >= 0)
                return tn__raise(TN_ERR_ARGUMENT, "column number %lld is picked twice", (long long)first);
            form->places[first] = (int64_t)form->columns++;
        }
    }
    return form->columns ? TN_OK
                         : tn__raise(TN_ERR_ARGUMENT, "none of its %lld columns is picked", (long long)p->width);
}

/* The header is the first line of words that has one in a picked column. If a picked number comes before any, there
 * is none, and the data starts at the first line that could be a row. */
static tn_status find_data(picking *p, tn__text_range text) {
    tn__text_range rest = text, line;
    p->form->data = NULL;
    for (int lines = 0; lines < TN__MAX_TITLE_LINES && tn__next_line(&rest, &line); lines += line.end > line.start) {
        line = tn__labelled_row(&p->search->splitters[p->splitter], line, p->form->cells);
        tn__census all = tn__census_of(p->search, p->splitter, line);
        tn__census picked = tn__picked_census_of(p->search, p->splitter, line, p->form);
        bool is_wide = all.cells == p->form->cells, is_padded_title = all.width == 1 && p->width > 1;
        if (tn__is_heading(all) && picked.words && !picked.placeholders && !is_padded_title &&
            all.cells + (*line.start == '"') >= (size_t)p->width && all.cells <= p->form->cells) {
            p->form->data = rest.start;
            return TN_OK;
        }
        if (!p->form->data && !tn__is_empty_line(all) && (is_wide || all.starts_with_number))
            p->form->data = line.start;
        if (is_wide && picked.numbers)
            break;
    }
    return p->form->data ? tn__check_first_row(p->search, p->splitter, text, p->form) : tn__refuse_wordy_table(text);
}

static bool has_values(const picking *p, tn__text_range rows) {
    for (tn__text_range line; tn__next_line(&rows, &line);) {
        tn__census cells = tn__census_of(p->search, p->splitter, line.start < line.end ? tn__with_comment(line) : line);
        if (cells.numbers || cells.missing || cells.oddities)
            return true;
    }
    return false;
}

/* A spreadsheet's last row often adds up the others, and only its label tells. */
static tn_status check_total(picking *p, tn__text_range text) {
    static const char *const labels[] = {"total", "totals", "total:", "grand total",
                                         "sum",   "summe",  "gesamt", "totaal"};
    tn__text_range rows = {p->form->data, text.end}, line, last = {0};
    while (tn__next_line(&rows, &line))
        if (line.start + strspn(line.start, ",;|\t ") < line.end)
            last = line;
    tn_status status = last.start ? list_cells(&p->search->splitters[p->splitter], last, &p->header) : TN_ERR_FORMAT;
    if (status != TN_OK) /* the reader reports a stray quote */
        return status == TN_ERR_MEMORY ? status : TN_OK;
    const char *cell = p->header.text.data;
    for (size_t column = 1; column <= p->header.count; column++, cell = next_cell(cell))
        for (size_t i = 0; i < TN__COUNT(labels); i++)
            if (equal_but_for_case(cell, labels[i]) && strstr(p->form->data, cell) >= last.start)
                return tn__raise(TN_ERR_FORMAT,
                                 "line %lld, column %zu: the row \"%s\" could be data, or the sum of the others; "
                                 "remove it, or change its label",
                                 (long long)tn__line_number(text, last.start), column, cell);
    return TN_OK;
}

static tn_status pick(picking *p, tn__text_range text, const char *rest, const tn_load_options *options) {
    tn__splitter commas = {.separator = ','};
    tn_status status =
        list_cells(&commas, (tn__text_range){options->columns, strchr(options->columns, '\0')}, &p->items);
    tn__splitter_free(&commas);
    if (status != TN_OK)
        return status == TN_ERR_FORMAT ? tn__raise(TN_ERR_ARGUMENT, "in the list of columns, %s", tn__cause()) : status;
    tn__table_form *form = p->form;
    p->splitter = choose_splitter(p->search, (tn__text_range){rest, text.end}, &form->cells);
    form->separator = p->search->splitters[p->splitter].separator;
    p->width = (int64_t)tn__min_size(tn__filled_width(p->search, p->splitter, text, form->cells), form->cells);
    if (p->width == 0 || !has_values(p, (tn__text_range){rest, text.end}))
        return tn__refuse_wordy_table(text);
    const char *name = first_name(p);
    if (name)
        TN__TRY(find_named_header(p, text, name, &form->data));
    TN__TRY(place_columns(p));
    if (options->skip_rows >= 0)
        form->data = rest;
    else if (!name)
        TN__TRY(find_data(p, text));
    return check_total(p, text);
}

tn_status tn__find_picked_form(tn__form_search *search, tn__text_range text, const char *rest,
                               const tn_load_options *options, tn__table_form *form) {
    picking p = {.search = search, .form = form};
    tn_status status = pick(&p, text, rest, options);
    tn__text_free(&p.items.text);
    tn__text_free(&p.header.text);
    return status;
}
