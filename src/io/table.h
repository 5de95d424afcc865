/* The steps of reading a table: text into lines and cells, and the search for its separator and first row. */
#ifndef TN_IO_TABLE_H
#define TN_IO_TABLE_H

#include "io/number.h"
#include <csv.h>
#include <tenon/io.h>

typedef struct tn__text_range {
    const char *start, *end;
} tn__text_range;

/* Takes the first line off `text`, and gives it without its ending and any comment. False if there is none. */
bool tn__next_line(tn__text_range *text, tn__text_range *line);

/* The whole of a line that tn__next_line gave. */
tn__text_range tn__with_comment(tn__text_range line);

/* Whether a line starts with a run of '#' that was left in, since it may be a number too wide for a spreadsheet's
 * column. It is a comment after all unless it has a row's width. */
bool tn__starts_with_hashes(tn__text_range line);

/* The number, from 1, of the line of `text` that `place` is in. */
int64_t tn__line_number(tn__text_range text, const char *place);

/* Shown each cell without its quotes and the blanks around it, ending in a NUL. It may change the bytes. */
typedef void tn__cell_visitor(char *cell, size_t length, void *user);

/* Starts as {.separator = ...}, where a space stands for any run of blanks. */
typedef struct tn__splitter {
    char separator;
    bool is_started;
    struct csv_parser parser;
    tn__text copy;
} tn__splitter;

/* Raises TN_ERR_FORMAT for a quote out of place. */
tn_status tn__split_line(tn__splitter *splitter, tn__text_range line, tn__cell_visitor *visit, void *user);
void tn__splitter_free(tn__splitter *splitter);

bool tn__has_cells(tn__splitter *splitter, tn__text_range line, size_t cells);

/* In a table with labels, a '#' may be part of one. This gives a line its comment back if it takes that to have a
 * row's cells. */
tn__text_range tn__labelled_row(tn__splitter *splitter, tn__text_range line, size_t cells);

/* Reads a whole cell, whose decimal mark may be a point or a comma. `mark` gets its place, or NULL. */
tn__reading tn__parse_cell(char *cell, size_t length, tn_dtype type, tn__scalar *value, const char **mark);

/* Whether a cell is one of the words that stand for NaN. */
bool tn__is_missing_value(const char *cell);

/* Whether a line of empty cells has quotes, which is how pandas tells a row of NaN from an empty line. */
bool tn__has_quotes(tn__text_range line);

typedef struct tn__table_form {
    char separator;
    const char *data; /* the start of the first row */
    size_t cells;     /* of each row */
    size_t columns;   /* of the result: the first so many cells, or those that are picked */
    int64_t
        *places; /* if columns are picked: each cell's among them, or -1. The caller frees it, also after a failure */
} tn__table_form;

/* The column of the result that a row's cell goes to, or -1. */
static inline int64_t tn__place_of(const tn__table_form *form, size_t cell) {
    if (form->places)
        return cell < form->cells ? form->places[cell] : -1;
    return cell < form->columns ? (int64_t)cell : -1;
}

/* Works out what the options leave open, or raises why that would be a guess. It needs the "C" locale. */
tn_status tn__find_table_form(tn__text_range text, const tn_load_options *options, tn__table_form *form);

#endif
