/* What the cells of a line are, which is all that the search for a table's form looks at. */
#ifndef TN_IO_TABLE_CENSUS_H
#define TN_IO_TABLE_CENSUS_H

#include "io/table.h"

enum { TN__MAX_TITLE_LINES = 10000 };

/* The cells of a line by kind. An oddity is no number, but stands where one would: "12kg", "-", "None". */
typedef struct tn__census {
    size_t cells, numbers, missing, oddities, words;
    size_t placeholders; /* the missing values, and the oddities that are other words for one */
    size_t width;        /* up to the last cell that is not empty */
    bool starts_with_number, starts_empty;
} tn__census;

static inline bool tn__is_row(tn__census line) {
    return (line.numbers || line.missing) && !line.oddities && !line.words;
}
static inline bool tn__is_heading(tn__census line) { return !line.numbers && line.words; }
static inline bool tn__is_empty_line(tn__census line) {
    return !line.numbers && !line.missing && !line.oddities && !line.words;
}

/* A splitter for each separator that the options allow, in the order they are tried. Running out of memory sticks. */
typedef struct tn__form_search {
    tn__splitter splitters[5];
    size_t count;
    tn_status status;
} tn__form_search;

void tn__search_begin(tn__form_search *search, const tn_load_options *options);
tn_status tn__search_end(tn__form_search *search, tn_status status);

/* The second counts by kind only the cells that `form` picks. */
tn__census tn__census_of(tn__form_search *search, size_t splitter, tn__text_range line);
tn__census tn__picked_census_of(tn__form_search *search, size_t splitter, tn__text_range line,
                                const tn__table_form *form);

/* The most cells that any row fills. It reads on only while the last of `cells` is empty. */
size_t tn__filled_width(tn__form_search *search, size_t splitter, tn__text_range rows, size_t cells);

/* Raises that `text` has no row of numbers. */
tn_status tn__refuse_wordy_table(tn__text_range text);

/* Raises a message if the first row of a table that has no header could itself be one, of numbers. */
tn_status tn__check_first_row(tn__form_search *search, size_t splitter, tn__text_range text,
                              const tn__table_form *form);

/* The form of a table with `options->columns`, whose lines from `rest` on are not skipped. */
tn_status tn__find_picked_form(tn__form_search *search, tn__text_range text, const char *rest,
                               const tn_load_options *options, tn__table_form *form);

#endif
