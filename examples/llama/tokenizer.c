/* Text is cut at special tokens, and then into words. A word starts as its bytes, and neighbours merge by rank. */
#include "tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 256, NO_RANK = INT32_MAX };

static bool is_printable(unsigned byte) { return byte > ' ' && (byte < 0x7f || byte > 0xa0) && byte != 0xad; }

/* A printable Latin-1 byte is spelled as itself, and the others as the characters from U+0100 on. */
static void list_characters(unsigned characters[BYTES]) {
    for (unsigned byte = 0, next = BYTES; byte < BYTES; byte++)
        characters[byte] = is_printable(byte) ? byte : next++;
}

typedef struct encoder {
    const vocabulary *v;
    pcre2_code **patterns;
    size_t pattern_count;
    unsigned characters[BYTES];
    char *key; /* room for the spelling of any part of the text, a space and a NUL */
    tokens out;
} encoder;

static char *spell(const encoder *e, const char *from, const char *to, char *out) {
    for (; from < to; from++) {
        unsigned character = e->characters[(unsigned char)*from];
        if (character >= 0x80)
            *out++ = (char)(0xc0 | character >> 6);
        *out++ = (char)(character < 0x80 ? character : 0x80 | (character & 0x3f));
    }
    *out = '\0';
    return out;
}

static const json_t *id_of(const encoder *e, const char *from, const char *to) {
    spell(e, from, to, e->key);
    return json_object_get(e->v->ids, e->key);
}

static void add(encoder *e, const json_t *id) { e->out.ids[e->out.count++] = (int32_t)json_integer_value(id); }

/* A piece of a word runs up to the next one's start. */
typedef struct piece {
    const char *start;
    json_int_t rank; /* of its merge with the next */
} piece;

static void rank_merge(const encoder *e, piece *p, const piece *end) {
    const json_t *rank = NULL;
    if (p + 1 < end) {
        char *middle = spell(e, p[0].start, p[1].start, e->key);
        *middle = ' ';
        spell(e, p[1].start, p[2].start, middle + 1);
        rank = json_object_get(e->v->ranks, e->key);
    }
    p->rank = rank ? json_integer_value(rank) : NO_RANK;
}

static void add_merged(encoder *e, const char *word, size_t length) {
    piece *pieces = allocate(length + 1, sizeof *pieces), *end = pieces + length;
    for (size_t i = 0; i <= length; i++)
        pieces[i].start = word + i;
    for (piece *p = pieces; p < end; p++)
        rank_merge(e, p, end);
    for (;;) {
        piece *best = pieces;
        for (piece *p = pieces; p < end; p++)
            best = p->rank < best->rank ? p : best;
        if (best->rank == NO_RANK)
            break;
        memmove(best + 1, best + 2, (size_t)(--end - best) * sizeof *best);
        rank_merge(e, best, end);
        if (best > pieces)
            rank_merge(e, best - 1, end);
    }
    for (const piece *p = pieces; p < end; p++) {
        const json_t *id = id_of(e, p[0].start, p[1].start);
        if (!id)
            fail("the vocabulary lacks the token \"%s\", which one of its merges makes", e->key);
        add(e, id);
    }
    free(pieces);
}

/* Some vocabularies lack rare bytes. The model was trained without those. */
static void add_word(encoder *e, const char *from, const char *to) {
    char *word = allocate((size_t)(to - from), 1);
    size_t length = 0;
    for (; from < to; from++)
        if (id_of(e, from, from + 1))
            word[length++] = *from;
        else
            fprintf(stderr, "llama: the vocabulary lacks the byte 0x%02x, which is left out\n", (unsigned char)*from);
    const json_t *whole = e->v->keeps_words ? id_of(e, word, word + length) : NULL;
    if (whole)
        add(e, whole);
    else if (length)
        add_merged(e, word, length);
    free(word);
}

static _Noreturn void fail_in_pcre2(const char *subject, int code) {
    PCRE2_UCHAR cause[256];
    pcre2_get_error_message(code, cause, sizeof cause);
    fail("%s: %s", subject, (const char *)cause);
}

/* The patterns mean Unicode's white space by \s. PCRE2's also takes in U+180E, so it is written out. */
static pcre2_code *compiled(const char *pattern) {
    static const char space[] = "\\t-\\r\\x85\\p{Z}";
    char *exact = allocate(strlen(pattern) + 1, sizeof space), *out = exact;
    bool is_in_class = false;
    for (const char *next = pattern; *next; next++) {
        if (*next != '\\' || !next[1]) {
            is_in_class = *next == '[' || (is_in_class && *next != ']');
            *out++ = *next;
        } else if (*++next == 's' && is_in_class) {
            out += sprintf(out, "%s", space);
        } else if ((*next == 's' || *next == 'S') && !is_in_class) {
            out += sprintf(out, "[%s%s]", *next == 'S' ? "^" : "", space);
        } else {
            out += sprintf(out, "\\%c", *next);
        }
    }
    int code;
    pcre2_code *result =
        pcre2_compile((PCRE2_SPTR)exact, PCRE2_ZERO_TERMINATED, PCRE2_UTF | PCRE2_UCP, &code, &(PCRE2_SIZE){0}, NULL);
    if (!result)
        fail_in_pcre2(pattern, code);
    free(exact);
    return result;
}

/* Each match of pattern `level`, and each gap between two, goes on to the next pattern. */
static void add_words(encoder *e, const char *text, size_t length, size_t level) {
    if (level == e->pattern_count) {
        add_word(e, text, text + length);
        return;
    }
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(e->patterns[level], NULL);
    for (size_t done = 0; done < length;) {
        uint32_t options = PCRE2_NOTEMPTY | (done ? PCRE2_NO_UTF_CHECK : 0);
        int found = pcre2_match(e->patterns[level], (PCRE2_SPTR)text, length, done, options, match, NULL);
        if (found < 0 && found != PCRE2_ERROR_NOMATCH)
            fail_in_pcre2("the prompt", found);
        size_t start = found < 0 ? length : pcre2_get_ovector_pointer(match)[0];
        size_t end = found < 0 ? length : pcre2_get_ovector_pointer(match)[1];
        add_words(e, text + done, start - done, level + 1);
        add_words(e, text + start, end - start, level + 1);
        done = end;
    }
    pcre2_match_data_free(match);
}

/* Adds the words before the first special token, and the longest such token there. Returns what follows. */
static const char *add_through_special(encoder *e, const char *text) {
    const char *start = text + strlen(text), *key;
    size_t length = 0;
    json_t *id, *chosen = NULL;
    json_object_foreach(e->v->special, key, id) {
        const char *found = *key ? strstr(text, key) : NULL;
        if (found && (found < start || (found == start && strlen(key) > length)))
            start = found, length = strlen(key), chosen = id;
    }
    add_words(e, text, (size_t)(start - text), 0);
    if (chosen)
        add(e, chosen);
    return start + length;
}

tokens encode(const vocabulary *v, const char *text) {
    encoder e = {.v = v, .pattern_count = json_array_size(v->patterns), .key = allocate(strlen(text) + 1, 2)};
    e.out.ids = allocate(strlen(text) + json_array_size(v->first), sizeof *e.out.ids);
    e.patterns = allocate(e.pattern_count, sizeof(pcre2_code *));
    list_characters(e.characters);
    for (size_t i = 0; i < e.pattern_count; i++)
        e.patterns[i] = compiled(json_string_value(json_array_get(v->patterns, i)));
    for (size_t i = 0; i < json_array_size(v->first); i++)
        add(&e, json_array_get(v->first, i));
    while (*text)
        text = add_through_special(&e, text);
    for (size_t i = 0; i < e.pattern_count; i++)
        pcre2_code_free(e.patterns[i]);
    free(e.patterns);
    free(e.key);
    return e.out;
}

void write_token(const vocabulary *v, int32_t id, FILE *out) {
    const char *spelling = json_string_value(json_array_get(v->spellings, (size_t)id));
    if (spelling && json_object_get(v->special, spelling)) {
        fputs(spelling, out);
        return;
    }
    unsigned characters[BYTES];
    list_characters(characters);
    for (const unsigned char *next = (const unsigned char *)spelling; next && *next; next++) {
        unsigned character = *next;
        if (character >= 0x80 && next[1])
            character = (character & 0x1f) << 6 | (*++next & 0x3fU);
        for (int byte = 0; byte < BYTES; byte++)
            if (characters[byte] == character)
                fputc(byte, out);
    }
}

bool ends_text(const vocabulary *v, int32_t id) {
    for (size_t i = 0; i < json_array_size(v->last); i++)
        if (json_integer_value(json_array_get(v->last, i)) == id)
            return true;
    return false;
}
