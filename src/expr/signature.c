#include "expr/signature.h"

/* Cuts off the spelling that `spellings` starts with, and leaves the bar after it. */
static tn__substring next_spelling(tn__substring *spellings) {
    tn__substring first = {spellings->text, 0};
    while (first.length < spellings->length && first.text[first.length] != '|')
        first.length++;
    *spellings = (tn__substring){spellings->text + first.length, spellings->length - first.length};
    return first;
}

tn__signature tn__signature_read(const char *text, size_t room, tn__expr_parameter *parameters) {
    tn__signature s = {.parameters = parameters};
    bool keywords_only = false;
    tn__substring list = tn__substring_of(text), item;
    while (s.count < room && tn__substring_next(&list, ',', &item)) {
        if (item.text[0] == '*') {
            keywords_only = true;
            s.gathers = item.length > 1;
            item = (tn__substring){item.text + 1, item.length - 1};
        }
        tn__expr_parameter *p = &parameters[s.count];
        if (!tn__substring_next(&item, '=', &p->others))
            continue;
        p->name = next_spelling(&p->others);
        p->default_text = item;
        s.count++;
        s.positional += !keywords_only;
    }
    return s;
}

size_t tn__signature_find(const tn__signature *signature, tn__substring spelling) {
    for (size_t i = 0; i < signature->count; i++)
        if (tn__substring_equal(signature->parameters[i].name, spelling))
            return i;
    for (size_t i = 0; i < signature->count; i++)
        for (tn__substring rest = signature->parameters[i].others; rest.length;) {
            rest = (tn__substring){rest.text + 1, rest.length - 1};
            if (tn__substring_equal(next_spelling(&rest), spelling))
                return i;
        }
    return signature->count;
}
