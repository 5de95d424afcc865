/* Reads a table. The text is cut into pieces of whole lines, which threads parse side by side. */
#include "base/integer.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/parallel.h"
#include "io/format.h"
#include "io/source.h"
#include "io/table_census.h"
#include "runtime/storage.h"
#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { PIECE_BYTES = 1 << 18, MESSAGE_BYTES = 240 };
enum { POINT, COMMA, MARK_COUNT };

/* A cell that a message may have to name. `line` is NULL for none. */
typedef struct place {
    const char *line;
    size_t column;
    tn__excerpt excerpt;
} place;

/* The use of one decimal mark. */
typedef struct mark_use {
    place first;
    bool is_certain; /* it stands somewhere that a thousands separator could not */
} mark_use;

typedef struct table {
    tn__text_range text;
    tn__table_form form;
    tn_dtype type;
    char decimal_mark;
    bool keeps_empty_rows;
    struct piece *pieces;
    size_t count, capacity;
    size_t next_piece, next_byte; /* of the elements that the tensor has yet to get */
} table;

typedef struct piece {
    const table *whole;
    tn__text_range text;
    char *elements;
    size_t rows, capacity, skipped_rows;
    mark_use marks[MARK_COUNT];

    place at;                   /* the cell being read */
    size_t cells, filled_cells; /* of its line, so far */
    size_t first_empty;         /* its first cell without a value, or 0 */
    tn_status status;
    char message[MESSAGE_BYTES];
} piece;

static bool could_group_thousands(const char *cell, const char *mark) {
    cell += *cell == '-' || *cell == '+';
    return *cell != '0' && mark > cell && mark - cell <= 3 && strspn(mark + 1, "0123456789") == 3 && !mark[4];
}

static void note_mark(piece *part, const char *cell, size_t length, const char *mark) {
    mark_use *use = &part->marks[*mark == ',' ? COMMA : POINT];
    if (!use->first.line)
        use->first = (place){part->at.line, part->at.column, tn__excerpt_of(cell, length)};
    use->is_certain = use->is_certain || !could_group_thousands(cell, mark);
}

static tn_status refuse_cell(const piece *part, const char *cell, size_t length, tn__reading reading) {
    const tn__table_form *form = &part->whole->form;
    tn__excerpt excerpt = tn__excerpt_of(cell, length);
    tn_status status = tn__refuse_number(reading, &excerpt, part->whole->type);
    if (reading == TN__NO_NUMBER && length == strspn(cell, "#"))
        return tn__raise(status, "%s; widen the spreadsheet's column, and save it again", tn__cause());
    if (reading == TN__NO_NUMBER && part->at.line == form->data)
        return tn__raise(status, "%s; if this line is a header, set the number of rows to skip%s", tn__cause(),
                         form->cells > 1 ? ", and if the column holds labels, pick the other columns" : "");
    return status;
}

static void read_cell(char *cell, size_t length, void *user) {
    piece *part = user;
    const table *whole = part->whole;
    size_t column = ++part->cells;
    int64_t index = tn__place_of(&whole->form, column - 1);
    part->filled_cells += length > 0;
    if (part->status != TN_OK || index < 0)
        return;
    part->at.column = column;
    tn__scalar value;
    const char *mark = NULL;
    tn__reading reading = length ? tn__parse_cell(cell, length, whole->type, &value, &mark) : TN__NO_NUMBER;
    if (reading == TN__NO_NUMBER && (length == 0 || tn__is_missing_value(cell))) {
        part->first_empty = part->first_empty ? part->first_empty : column;
        value = tn__scalar_cast((tn__scalar){.f64 = NAN}, TN_F64, whole->type);
        reading = TN__GOOD_NUMBER;
    }
    if (mark && whole->decimal_mark && *mark != whole->decimal_mark)
        reading = TN__NO_NUMBER;
    if (reading != TN__GOOD_NUMBER) {
        part->status = refuse_cell(part, cell, length, reading);
        return;
    }
    if (mark)
        note_mark(part, cell, length, mark);
    size_t element = part->rows * whole->form.columns + (size_t)index;
    tn__scalar_store(part->elements + element * tn_dtype_size(whole->type), whole->type, value);
}

/* A line that starts with '#' in a column that is not picked may be a row with such a label. */
static tn_status check_comment(piece *part, tn__splitter *splitter, tn__text_range line) {
    const tn__table_form *form = &part->whole->form;
    tn__text_range all = tn__with_comment(line);
    const char *after = all.start + strspn(all.start, "\"#");
    if (form->places[0] >= 0 || *after == ' ' || *after == '\t' || !tn__has_cells(splitter, all, form->cells))
        return TN_OK;
    part->at.column = 1;
    return tn__raise(TN_ERR_FORMAT, "\"%s\" could be a comment or a row; put a space after the #, or remove it",
                     tn__excerpt_of(all.start, (size_t)(all.end - all.start)).text);
}

/* A line without values is a row if it has a row's cells. In a single column an empty line has. */
static tn_status read_empty_row(piece *part, tn__text_range line) {
    const table *whole = part->whole;
    bool is_comment = tn__with_comment(line).end > line.end && part->cells <= 1;
    if (is_comment || (part->cells <= 1 && whole->form.cells > 1))
        return TN_OK;
    if (!whole->keeps_empty_rows) {
        part->skipped_rows++;
        return TN_OK;
    }
    part->at.column = 1;
    if (!tn__is_float(whole->type))
        return tn__raise(TN_ERR_FORMAT, "an empty row is NaN, which %s cannot hold", tn_dtype_name(whole->type));
    for (size_t i = part->rows++ * whole->form.columns; i < part->rows * whole->form.columns; i++)
        tn__scalar_store(part->elements + i * tn_dtype_size(whole->type), whole->type,
                         tn__scalar_cast((tn__scalar){.f64 = NAN}, TN_F64, whole->type));
    return TN_OK;
}

static tn_status read_row(piece *part, tn__splitter *splitter, tn__text_range line) {
    const tn__table_form *form = &part->whole->form;
    tn_dtype type = part->whole->type;
    part->at.line = line.start;
    part->at.column = part->cells = part->filled_cells = part->first_empty = 0;
    if (form->places && line.start == line.end)
        TN__TRY(check_comment(part, splitter, line));
    else if (form->places)
        line = tn__labelled_row(splitter, line, form->cells);
    if (*line.start <= '#' && tn__starts_with_hashes(line) && !tn__has_cells(splitter, line, form->cells))
        return TN_OK;
    TN__TRY(tn__reserve(&part->elements, &part->capacity, (part->rows + 1) * form->columns, tn_dtype_size(type)));
    tn_status status = tn__split_line(splitter, line, read_cell, part);
    if (status != TN_OK) {
        part->at.column = part->cells + 1;
        return status;
    }
    TN__TRY(part->status);
    if (part->filled_cells == 0 && !(part->cells == form->cells && tn__has_quotes(line)))
        return read_empty_row(part, line);
    if (part->cells != form->cells) {
        part->at.column = 1 + tn__min_size(part->cells, form->cells);
        return tn__raise(TN_ERR_FORMAT, "this row has %zu cells, and others have %zu", part->cells, form->cells);
    }
    if (part->first_empty && !tn__is_float(type)) {
        part->at.column = part->first_empty;
        return tn__raise(TN_ERR_FORMAT, "an empty cell or a missing value is NaN, which %s cannot hold",
                         tn_dtype_name(type));
    }
    part->rows++;
    return TN_OK;
}

/* Takes and returns a copy, so that threads do not share cache lines. */
static piece read_piece(piece part) {
    tn__splitter splitter = {.separator = part.whole->form.separator};
    void *locale = tn__os_c_locale_begin();
    for (tn__text_range line; part.status == TN_OK && tn__next_line(&part.text, &line);)
        part.status = read_row(&part, &splitter, line);
    tn__os_c_locale_end(locale);
    tn__splitter_free(&splitter);
    if (part.status != TN_OK)
        snprintf(part.message, sizeof part.message, "%s", tn__cause());
    return part;
}

static tn_status blame(const table *whole, const place *at, tn_status status) {
    return tn__raise(status, "line %" PRId64 ", column %zu: %s", tn__line_number(whole->text, at->line), at->column,
                     tn__cause());
}

/* Semicolons go with decimal commas, and other separators with points. The other mark must prove itself. */
static tn_status check_marks(const table *whole) {
    mark_use marks[MARK_COUNT] = {0};
    for (size_t i = 0; i < whole->count; i++)
        for (int mark = 0; mark < MARK_COUNT; mark++) {
            if (!marks[mark].first.line)
                marks[mark].first = whole->pieces[i].marks[mark].first;
            marks[mark].is_certain |= whole->pieces[i].marks[mark].is_certain;
        }
    const mark_use *unusual = &marks[whole->form.separator == ';' ? POINT : COMMA];
    const mark_use *usual = &marks[whole->form.separator == ';' ? COMMA : POINT];
    if (!unusual->first.line || whole->decimal_mark)
        return TN_OK;
    if (usual->first.line)
        return blame(whole, &unusual->first,
                     tn__raise(TN_ERR_FORMAT, "\"%s\" and \"%s\" on line %" PRId64 " have different decimal marks",
                               unusual->first.excerpt.text, usual->first.excerpt.text,
                               tn__line_number(whole->text, usual->first.line)));
    if (!unusual->is_certain)
        return blame(whole, &unusual->first,
                     tn__raise(TN_ERR_FORMAT,
                               "\"%s\" could hold a decimal mark or a thousands separator; save it without thousands "
                               "separators, or set the decimal mark",
                               unusual->first.excerpt.text));
    return TN_OK;
}

static size_t count_rows(const table *whole) {
    size_t rows = 0;
    for (size_t i = 0; i < whole->count; i++)
        rows += whole->pieces[i].rows;
    return rows;
}

static void read_pieces(const void *context, tn__chunk chunk) {
    const table *whole = context;
    for (int64_t i = chunk.first; i < chunk.end; i++)
        whole->pieces[i] = read_piece(whole->pieces[i]);
}

/* Whether the line that starts here has nothing but blanks, separators and a comment. */
static bool is_vacant(const table *whole, const char *start) {
    tn__text_range rest = {start, whole->text.end}, line = {start, start};
    tn__next_line(&rest, &line);
    bool may_be_label = whole->form.places && line.end == start && (*start == '#' || *start == '"');
    return !may_be_label && start + strspn(start, (char[]){' ', '\t', whole->form.separator, '\0'}) >= line.end;
}

/* From the first row to the last, so that each empty row within lies between rows of data. */
static tn__text_range rows_of(const table *whole) {
    tn__text_range rows = {whole->form.data, whole->text.end}, line;
    while (is_vacant(whole, rows.start) && tn__next_line(&rows, &line))
        continue;
    while (rows.end > rows.start) {
        const char *start = rows.end - 1;
        start -= start > rows.start && start[0] == '\n' && start[-1] == '\r';
        while (start > rows.start && start[-1] != '\n' && start[-1] != '\r')
            start--;
        if (!is_vacant(whole, start))
            break;
        rows.end = start;
    }
    return rows;
}

static tn_status read_rows(table *whole) {
    for (tn__text_range rest = rows_of(whole), line; rest.start < rest.end; whole->count++) {
        TN__TRY(tn__reserve(&whole->pieces, &whole->capacity, whole->count + 1, sizeof *whole->pieces));
        const char *start = rest.start;
        rest.start = rest.end - start > PIECE_BYTES ? start + PIECE_BYTES : rest.end;
        tn__next_line(&rest, &line);
        whole->pieces[whole->count] = (piece){.whole = whole, .text = {start, rest.start}};
    }
    if (whole->count == 0)
        return tn__refuse_wordy_table(whole->text);
    tn__parallel(tn__thread_count(), (int64_t)whole->count, read_pieces, whole);
    for (const piece *part = whole->pieces; part < whole->pieces + whole->count; part++)
        if (part->status != TN_OK)
            return blame(whole, &part->at, tn__raise(part->status, "%s", part->message));
    return count_rows(whole) ? check_marks(whole) : tn__refuse_wordy_table(whole->text);
}

static tn_status parse_table(table *whole, const tn_load_options *options) {
    if (strncmp(whole->text.start, "\xef\xbb\xbf", 3) == 0)
        whole->text.start += 3;
    const char *zero = whole->text.start + strlen(whole->text.start);
    if (zero < whole->text.end)
        return tn__raise(TN_ERR_FORMAT, "byte %td is zero, so this is UTF-16 or no text at all; save it as UTF-8",
                         zero - whole->text.start);
    void *locale = tn__os_c_locale_begin();
    tn_status status = tn__find_table_form(whole->text, options, &whole->form);
    tn__os_c_locale_end(locale);
    return status == TN_OK ? read_rows(whole) : status;
}

static tn_status fill(void *out, size_t bytes, void *user) {
    table *whole = user;
    for (size_t done = 0; done < bytes;) {
        const piece *part = &whole->pieces[whole->next_piece];
        size_t left = part->rows * whole->form.columns * tn_dtype_size(whole->type) - whole->next_byte;
        size_t count = left < bytes - done ? left : bytes - done;
        if (count)
            memcpy((char *)out + done, part->elements + whole->next_byte, count);
        done += count;
        whole->next_byte = count == left ? 0 : whole->next_byte + count;
        whole->next_piece += count == left;
    }
    return TN_OK;
}

/* Axes of size 1 are dropped, as by numpy.loadtxt. */
static tn_shape shape_of(const table *whole) {
    size_t rows = count_rows(whole);
    tn_shape shape = {0};
    if (rows != 1)
        shape.size[shape.rank++] = (int64_t)rows;
    if (whole->form.columns != 1)
        shape.size[shape.rank++] = (int64_t)whole->form.columns;
    return shape;
}

/* Reads a whole file, and ends it with a NUL. */
static tn_status read_text(const char *path, tn__text *text) {
    tn__source source;
    TN__TRY(tn__source_open_gzip(path, &source));
    size_t step = source.is_measured ? source.limit + 1 : PIECE_BYTES, got = step;
    tn_status status = TN_OK;
    while (status == TN_OK && got == step) {
        status = tn__reserve(&text->data, &text->capacity, text->length + step + 1, 1);
        if (status == TN_OK)
            status = tn__source_some(&source, text->data + text->length, step, &got);
        if (status == TN_OK)
            text->data[text->length += got] = '\0';
    }
    tn__source_close(&source);
    return status;
}

tn_tensor tn__load_table(tn_device *device, const char *path, const tn_load_options *options) {
    tn__text text = {0};
    table whole = {.type = options->has_type ? options->type : TN_F64,
                   .decimal_mark = options->decimal_mark,
                   .keeps_empty_rows = options->keep_empty_rows};
    tn_status status = read_text(path, &text);
    if (status == TN_OK) {
        whole.text = (tn__text_range){text.data, text.data + text.length};
        status = tn__blame_file(path, parse_table(&whole, options));
    }
    tn__text_free(&text);
    tn_tensor t =
        status == TN_OK ? tn__from_stream(device, whole.type, shape_of(&whole), fill, &whole) : tn__failed(status);
    for (size_t i = 0; i < whole.count; i++) {
        if (options->skipped_rows && status == TN_OK)
            *options->skipped_rows += (int64_t)whole.pieces[i].skipped_rows;
        tn__free(whole.pieces[i].elements);
    }
    tn__free(whole.form.places);
    tn__free(whole.pieces);
    return t;
}
