/* Reads Matrix Market in blocks of whole lines. Threads parse the pieces of a block, and one thread hands them on. */
#include "base/memory.h"
#include "base/os.h"
#include "base/parallel.h"
#include "io/market_header.h"
#include "io/number.h"
#include "io/source.h"
#include <inttypes.h>
#include <string.h>

/* No line may be longer than a block. */
enum { PIECES = TN__MARKET_BATCHES, PIECE_BYTES = 1 << 17, BLOCK_BYTES = PIECES * PIECE_BYTES, MESSAGE_BYTES = 160 };

struct tn__market {
    tn__source source;
    tn__market_header header;
    char *path, *block;
    size_t block_bytes; /* a short file needs no whole block */
    char *next, *end;   /* whole lines that have not been parsed */
    char *filled;       /* from `end` to here is the start of another */
    int64_t lines;      /* before `next` */
};

/* Moves on to the next block, which is empty at the end of the file. */
static tn_status refill(tn__market *market) {
    size_t kept = (size_t)(market->filled - market->end), got;
    memmove(market->block, market->end, kept);
    TN__TRY(tn__source_some(&market->source, market->block + kept, market->block_bytes - kept, &got));
    market->next = market->block;
    market->filled = market->block + kept + got;
    if (kept + got > 0 && kept + got < market->block_bytes && market->filled[-1] != '\n')
        *market->filled++ = '\n';
    *market->filled = '\0';
    market->end = market->filled;
    while (market->end > market->next && market->end[-1] != '\n')
        market->end--;
    if (market->end == market->next && market->filled > market->next)
        return tn__raise(TN_ERR_FORMAT, "%s: line %" PRId64 " is longer than %d bytes", market->path, market->lines + 1,
                         BLOCK_BYTES);
    return TN_OK;
}

static const char *skip_blanks(const char *text) {
    while (*text == ' ' || *text == '\t' || *text == '\r')
        text++;
    return text;
}

static bool ends_line(char byte) { return byte == '\n' || byte == '%'; }

static char *after_line(const char *text, const char *end) {
    return (char *)memchr(text, '\n', (size_t)(end - text)) + 1;
}

static tn_status blame_line(const tn__market *market, int64_t line, tn_status status) {
    return status == TN_OK ? TN_OK : tn__raise(status, "%s: line %" PRId64 ": %s", market->path, line, tn__cause());
}

/* The next line that is not blank, nor a comment unless it is the banner that is wanted. */
static tn_status next_line(tn__market *market, bool is_banner, const char **line) {
    do {
        if (market->next == market->end)
            TN__TRY(refill(market));
        if (market->next == market->end)
            return tn__raise(TN_ERR_FORMAT, "%s: truncated: it ends before its %s", market->path,
                             is_banner ? "banner" : "sizes");
        bool has_byte_order_mark = market->lines++ == 0 && strncmp(market->next, "\xef\xbb\xbf", 3) == 0;
        *line = skip_blanks(market->next + (has_byte_order_mark ? 3 : 0));
        market->next = after_line(*line, market->end);
    } while (is_banner ? **line == '\n' : ends_line(**line));
    return TN_OK;
}

static tn_status miscounted(const tn__market *market, const char *bound, int64_t held) {
    return tn__raise(TN_ERR_FORMAT, "%s: %s: it promises %" PRId64 " entries and holds %s%" PRId64, market->path,
                     held < market->header.entries ? "truncated" : "too long", market->header.entries, bound, held);
}

static tn_status read_header(tn__market *market) {
    const char *line;
    TN__TRY(next_line(market, true, &line));
    TN__TRY(blame_line(market, market->lines, tn__market_parse_banner(line, &market->header)));
    TN__TRY(next_line(market, false, &line));
    TN__TRY(blame_line(market, market->lines, tn__market_parse_sizes(line, &market->header)));
    uint64_t most = market->source.limit / 2; /* each takes a digit and a line end at the least */
    return (uint64_t)market->header.entries > most ? miscounted(market, "at most ", (int64_t)most) : TN_OK;
}

static tn_status open_market(tn__market *market, const char *path) {
    market->path = tn__copy_string(path);
    if (!market->path)
        return tn__out_of_memory();
    TN__TRY(tn__source_open_gzip(market->path, &market->source));
    market->block_bytes = market->source.limit < BLOCK_BYTES ? market->source.limit + 1 : BLOCK_BYTES;
    market->next = market->end = market->filled = market->block = tn__allocate(market->block_bytes + 1, 1);
    if (!market->block)
        return tn__out_of_memory();
    void *locale = tn__os_c_locale_begin();
    tn_status status = read_header(market);
    tn__os_c_locale_end(locale);
    return status;
}

tn_status tn__market_open(const char *path, tn__market **market, tn__market_header *header) {
    *market = tn__allocate_zeroed(1, sizeof **market);
    tn_status status = *market ? open_market(*market, path) : tn__out_of_memory();
    if (status == TN_OK) {
        *header = (*market)->header;
        return TN_OK;
    }
    tn__market_close(*market);
    *market = NULL;
    return status;
}

void tn__market_pick(tn__market *market, tn__market_part part) { market->header.part = (int)part; }

void tn__market_close(tn__market *market) {
    if (!market)
        return;
    tn__source_close(&market->source);
    tn__free(market->block);
    tn__free(market->path);
    tn__free(market);
}

/* Some lines of a block, and what a thread made of them. */
typedef struct piece {
    const char *start, *end;
    int64_t *rows, *columns; /* all three arrays lie in the memory of `rows` */
    tn__scalar *values;
    size_t count, capacity;
    int64_t lines; /* that were parsed without fault */
    bool has_upper, has_lower;
    tn_status status;
    char message[MESSAGE_BYTES];
} piece;

static tn_status parse_word(const char **cursor, const char *what, tn_dtype type, tn__scalar *value) {
    const char *word = *cursor, *end;
    if (ends_line(*word))
        return tn__raise(TN_ERR_FORMAT, "the entry has no %s", what);
    tn__reading reading = tn__parse_number(word, &end, type, value);
    *cursor = skip_blanks(end);
    if (*cursor == end && !ends_line(*end))
        reading = TN__NO_NUMBER;
    if (reading == TN__GOOD_NUMBER)
        return TN_OK;
    tn__excerpt excerpt = tn__excerpt_of(word, strcspn(word, TN__MARKET_BLANKS "\n"));
    return tn__refuse_number(reading, &excerpt, type);
}

static tn_status parse_index(const char **cursor, const char *what, int64_t size, int64_t *index) {
    tn__scalar value;
    TN__TRY(parse_word(cursor, what, TN_I64, &value));
    if (value.i64 < 1 || value.i64 > size)
        return tn__raise(TN_ERR_FORMAT, "%s %" PRId64 " is outside 1 to %" PRId64, what, value.i64, size);
    *index = value.i64 - 1;
    return TN_OK;
}

/* Parses one line into the piece's next entry. An array's indices are left for later. */
static tn_status parse_entry(const tn__market_header *header, tn_dtype type, const char **cursor, piece *part) {
    int64_t row = 0, column = 0;
    tn__scalar value;
    if (!header->is_array)
        TN__TRY(parse_index(cursor, "row", header->rows, &row));
    if (!header->is_array && !header->is_vector)
        TN__TRY(parse_index(cursor, "column", header->columns, &column));
    if (header->is_pattern)
        value = tn__scalar_cast((tn__scalar){.i64 = 1}, TN_I64, type);
    else
        TN__TRY(parse_word(cursor, "value", type, &value));
    if (header->part != TN__MARKET_WHOLE)
        TN__TRY(parse_word(cursor, "imaginary part", type,
                           header->part == TN__MARKET_IMAGINARY ? &value : &(tn__scalar){0}));
    if (!ends_line(**cursor))
        return tn__raise(TN_ERR_FORMAT, "\"%s\" follows the entry",
                         tn__excerpt_of(*cursor, strcspn(*cursor, "\r\n")).text);
    if (header->symmetry == TN__MARKET_SKEW_SYMMETRIC) {
        tn__scalar mirrored = value;
        if (!tn__negate_number(type, &mirrored))
            return tn__raise(TN_ERR_FORMAT, "the entry's mirror image does not fit %s", tn_dtype_name(type));
        if (!header->is_array && row == column && tn__scalar_cast(value, type, TN_BOOL).u64)
            return tn__raise(TN_ERR_FORMAT, "the diagonal of a skew-symmetric matrix must be zero");
    }
    part->has_upper |= row < column;
    part->has_lower |= row > column;
    part->rows[part->count] = row;
    part->columns[part->count] = column;
    part->values[part->count++] = value;
    return TN_OK;
}

static tn_status parse_lines(const tn__market_header *header, tn_dtype type, piece *part) {
    size_t lines = 0;
    for (const char *byte = part->start; byte < part->end; byte++)
        lines += *byte == '\n';
    size_t room = header->symmetry == TN__MARKET_GENERAL ? lines : 2 * lines;
    TN__TRY(tn__reserve(&part->rows, &part->capacity, room + 1, 2 * sizeof *part->rows + sizeof *part->values));
    part->columns = part->rows + room;
    part->values = (tn__scalar *)(part->columns + room);
    for (const char *cursor = part->start; cursor < part->end; part->lines++) {
        cursor = skip_blanks(cursor);
        if (!ends_line(*cursor))
            TN__TRY(parse_entry(header, type, &cursor, part));
        cursor = *cursor == '\n' ? cursor + 1 : after_line(cursor, part->end);
    }
    return TN_OK;
}

typedef struct parsing {
    const tn__market_header *header;
    tn_dtype type;
    piece *pieces;
} parsing;

static void parse_pieces(const void *context, tn__chunk chunk) {
    const parsing *p = context;
    piece *pieces = p->pieces;
    for (int64_t i = chunk.first; i < chunk.end; i++) {
        piece part = pieces[i]; /* a copy, so that threads do not share cache lines */
        void *locale = tn__os_c_locale_begin();
        part.status = parse_lines(p->header, p->type, &part);
        tn__os_c_locale_end(locale);
        if (part.status != TN_OK)
            snprintf(part.message, sizeof part.message, "%s", tn__cause());
        pieces[i] = part;
    }
}

/* Cuts the block into pieces and parses them. Returns how many there are. */
static int parse_block(tn__market *market, tn_dtype type, piece *pieces) {
    int count = 0;
    for (; market->next < market->end; count++) {
        char *start = market->next;
        market->next = market->end - start > PIECE_BYTES ? after_line(start + PIECE_BYTES, market->end) : market->end;
        pieces[count] = (piece){
            .start = start, .end = market->next, .rows = pieces[count].rows, .capacity = pieces[count].capacity};
    }
    tn__parallel(tn__thread_count(), count, parse_pieces, &(parsing){&market->header, type, pieces});
    return count;
}

/* What carries over from one piece to the next. */
typedef struct progress {
    int64_t entries, row, column;
    bool has_upper, has_lower;
} progress;

/* The first row that an array file stores of a column. */
static int64_t top_row(const tn__market_header *header, int64_t column) {
    return header->symmetry == TN__MARKET_GENERAL ? 0 : column + (header->symmetry == TN__MARKET_SKEW_SYMMETRIC);
}

static void place_array_entries(const tn__market_header *header, piece *part, progress *done) {
    for (size_t i = 0; i < part->count; i++) {
        part->rows[i] = done->row;
        part->columns[i] = done->column;
        if (++done->row == header->rows)
            done->row = top_row(header, ++done->column);
    }
}

/* Spreads the entries out from the back, so that each is followed by its mirror image. */
static void add_mirror_images(const tn__market_header *header, tn_dtype type, piece *part) {
    size_t stored = part->count;
    for (size_t i = 0; i < stored; i++)
        part->count += part->rows[i] != part->columns[i];
    for (size_t from = stored, to = part->count; from-- > 0;) {
        int64_t row = part->rows[from], column = part->columns[from];
        tn__scalar value = part->values[from];
        if (row != column) {
            to--;
            part->rows[to] = column;
            part->columns[to] = row;
            part->values[to] = value;
            if (header->symmetry == TN__MARKET_SKEW_SYMMETRIC ||
                (header->is_hermitian && header->part == TN__MARKET_IMAGINARY))
                tn__negate_number(type, &part->values[to]);
        }
        to--;
        part->rows[to] = row;
        part->columns[to] = column;
        part->values[to] = value;
    }
}

/* Checks a piece against those before it, and completes its entries. Past the promised count it only counts them. */
static tn_status finish_piece(tn__market *market, tn_dtype type, piece *part, progress *done) {
    const tn__market_header *header = &market->header;
    market->lines += part->lines;
    if (part->status != TN_OK)
        return blame_line(market, market->lines + 1, tn__raise(part->status, "%s", part->message));
    done->entries += (int64_t)part->count;
    if (done->entries > header->entries)
        part->count = 0;
    if (header->is_array)
        place_array_entries(header, part, done);
    if (header->symmetry == TN__MARKET_GENERAL)
        return TN_OK;
    done->has_upper |= part->has_upper;
    done->has_lower |= part->has_lower;
    if (done->has_upper && done->has_lower)
        return tn__raise(TN_ERR_FORMAT,
                         "%s: the banner promises one triangle, but entries lie on both sides of the diagonal; if it "
                         "holds the whole matrix, call it \"general\"",
                         market->path);
    add_mirror_images(header, type, part);
    return TN_OK;
}

static tn_status read_entries(tn__market *market, tn_dtype type, piece *pieces, tn__market_taker *take, void *user) {
    progress done = {.row = top_row(&market->header, 0)};
    do {
        int count = parse_block(market, type, pieces);
        tn__market_batch batches[PIECES];
        for (int i = 0; i < count; i++) {
            TN__TRY(finish_piece(market, type, &pieces[i], &done));
            batches[i] = (tn__market_batch){pieces[i].count, pieces[i].rows, pieces[i].columns, pieces[i].values};
        }
        TN__TRY(take(batches, count, user));
        TN__TRY(refill(market));
    } while (market->next < market->end);
    return done.entries == market->header.entries ? TN_OK : miscounted(market, "", done.entries);
}

tn_status tn__market_read(tn__market *market, tn_dtype type, tn__market_taker *take, void *user) {
    if (tn__is_complex(market->header.type) && market->header.part == TN__MARKET_WHOLE)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s: complex numbers are not supported here, or as %s", market->path,
                         tn_dtype_name(type));
    piece *pieces = tn__allocate_zeroed(PIECES, sizeof *pieces);
    if (!pieces)
        return tn__out_of_memory();
    tn_status status = read_entries(market, type, pieces, take, user);
    for (int i = 0; i < PIECES; i++)
        tn__free(pieces[i].rows);
    tn__free(pieces);
    return status;
}
