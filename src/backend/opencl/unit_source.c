/* The text of a unit: each member's source between directives that keep it apart from the others. */
#include "backend/opencl/unit.h"

#include <string.h>

typedef struct word {
    const char *start;
    size_t length;
} word;

static word word_at(const char *start) {
    return (word){start, strspn(start, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")};
}

static bool is(word found, const char *text) {
    return found.length == strlen(text) && strncmp(found.start, text, found.length) == 0;
}

/* The name that a line declares is its last word outside all brackets, before any value or comment. */
static word declared_by(const char *line) {
    word last = {0};
    int depth = 0;
    for (const char *next = line + (*line == '}'); *next && *next != '\n' && (depth > 0 || !strchr("=/", *next));) {
        word found = word_at(next);
        if (found.length && depth == 0)
            last = found;
        depth += (strchr("([{", *next) != NULL) - (strchr(")]}", *next) != NULL);
        next += found.length ? found.length : 1;
    }
    return is(last, "struct") || is(last, "union") ? (word){0} : last;
}

void tn__cl_add_to_unit(tn__text *unit, const char *source, const char *suffix) {
    static const char define[] = "#define ";
    tn__text ending = {0};
    for (const char *line = source; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        bool is_macro = strncmp(line, define, strlen(define)) == 0;
        word name = is_macro ? word_at(line + strlen(define)) : strchr(" #", *line) ? (word){0} : declared_by(line);
        int length = (int)name.length;
        if (length == 0)
            continue;
        tn__text_format(unit, "#pragma push_macro(\"%.*s\")\n", length, name.start);
        tn__text_format(&ending, "#pragma pop_macro(\"%.*s\")\n", length, name.start);
        if (!is_macro)
            tn__text_format(unit, "#define %.*s %.*s%s\n", length, name.start, length, name.start, suffix);
    }
    tn__text_format(unit, "%s\n%s", source, ending.data ? ending.data : "");
    unit->failed |= ending.failed;
    tn__text_free(&ending);
}
