/* The steps of reading a table: text into lines and cells, and the search for its separator and first row. */
#ifndef TN_IO_TABLE_H
#define TN_IO_TABLE_H

#include "io/number.h"
#include <csv.h>
#include <tenon/io.h>

typedef struct tn__span {
    const char *start, *end;
} tn__span;

/* Takes the first line off `text`, and gives it without its ending and any comment. False if there is none. */
bool tn__next_line(tn__span *text, tn__span *line);

/* The number, from 1, of the line of `text` that `place` is in. */
int64_t tn__line_number(tn__span text, const char *place);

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
tn_status tn__split_line(tn__splitter *splitter, tn__span line, tn__cell_visitor *visit, void *user);
void tn__splitter_free(tn__splitter *splitter);

/* Reads a whole cell, whose decimal mark may be a point or a comma. `mark` gets its place, or NULL. */
tn__reading tn__parse_cell(char *cell, size_t length, tn_dtype type, tn__scalar *value, const char **mark);

typedef struct tn__table_form {
    char separator;
    const char *data; /* the start of the first row */
    size_t columns;
    size_t spare_cells; /* empty ones that end every row, and are no columns */
} tn__table_form;

/* Works out what the options leave open, or raises why that would be a guess. It needs the "C" locale. */
tn_status tn__find_table_form(tn__span text, const tn_load_options *options, tn__table_form *form);

#endif
