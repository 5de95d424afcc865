/* What names stand for: variables, constants and functions; and the nearest to one that is unknown. */
#include "expr/function.h"
#include "expr/token.h"
#include <math.h>
#include <stdlib.h>
#include <tenon/expr.h>

#ifdef TN__WITHOUT_SOLVERS
#define SOLVER_TOPICS(X)
#else
#define SOLVER_TOPICS(X) X(linalg)
#endif

/* X(name) for each `const tn__topic tn__NAME_topic`, in the order of the help. */
#define TOPICS(X)                                                                                                      \
    X(create)                                                                                                          \
    X(elementwise)                                                                                                     \
    X(shape) X(index) X(reduce) X(statistics) X(product) SOLVER_TOPICS(X) X(fourier) X(gradient) X(network) X(vision)

#define DECLARE(name) extern const tn__topic tn__##name##_topic;
#define ADDRESS(name) &tn__##name##_topic,
TOPICS(DECLARE)
static const tn__topic *const topics[] = {TOPICS(ADDRESS)};

static const struct constant {
    const char *name;
    tn__expr_value value;
} constants[] = {{"None", {.kind = TN__VALUE_NONE}},
                 {"newaxis", {.kind = TN__VALUE_NONE}},
                 {"True", {.kind = TN__VALUE_BOOL, .integer = 1}},
                 {"False", {.kind = TN__VALUE_BOOL, .integer = 0}},
                 {"pi", {.kind = TN__VALUE_REAL, .real = 3.141592653589793}},
                 {"e", {.kind = TN__VALUE_REAL, .real = 2.718281828459045}},
                 {"inf", {.kind = TN__VALUE_REAL, .real = (double)INFINITY}},
                 {"nan", {.kind = TN__VALUE_REAL, .real = (double)NAN}},
                 {"s_", {.kind = TN__VALUE_SUBSCRIPTER}}};

bool tn__constant_named(tn__substring name, tn__expr_value *value) {
    for (size_t i = 0; i < TN__COUNT(constants); i++) {
        if (tn__substring_is(name, constants[i].name)) {
            *value = constants[i].value;
            return true;
        }
    }
    *value = (tn__expr_value){.kind = TN__VALUE_TYPE};
    return tn__type_named(name, &value->type);
}

/* A hash table with the first function of each name. It must have more slots than there are names. */
enum { SLOTS = 1024, ALL_PARAMETERS = 2048 };
static tn__listing slots[SLOTS];
static tn__expr_parameter all_parameters[ALL_PARAMETERS];

/* The slot that has a name, or the empty one where it would be. */
static tn__listing *slot_for(tn__substring name) {
    size_t at = 0;
    for (size_t i = 0; i < name.length; i++)
        at = 31 * at + (unsigned char)name.text[i];
    while (slots[at % SLOTS].builtin && !tn__substring_is(name, slots[at % SLOTS].builtin->name))
        at++;
    return &slots[at % SLOTS];
}

__attribute__((constructor(101))) static void index_builtins(void) {
    size_t used = 0;
    for (size_t t = 0; t < TN__COUNT(topics); t++) {
        for (const tn__builtin *row = topics[t]->builtins; row < topics[t]->builtins + topics[t]->count; row++) {
            tn__listing *slot = slot_for(tn__substring_of(row->name));
            if (slot->builtin)
                continue;
            size_t room = tn__min_size(ALL_PARAMETERS - used, TN__MAX_PARAMETERS);
            *slot = (tn__listing){row, topics[t], tn__signature_read(row->parameters, room, all_parameters + used)};
            used += slot->signature.count;
        }
    }
}

const tn__listing *tn__function_named(tn__substring name) {
    const tn__listing *slot = slot_for(name);
    return slot->builtin ? slot : NULL;
}

bool tn_expr_function_at(size_t index, const char **topic, const char **name, const char **parameters) {
    for (size_t t = 0; topic && name && parameters && t < TN__COUNT(topics); t++) {
        for (size_t i = 0; i < topics[t]->count; i++) {
            const tn__builtin *builtin = &topics[t]->builtins[i];
            if (slot_for(tn__substring_of(builtin->name))->builtin != builtin || index-- > 0)
                continue;
            *topic = topics[t]->title;
            *name = builtin->name;
            *parameters = builtin->parameters;
            return true;
        }
    }
    return false;
}

bool tn__names_find(tn__substring names, tn__substring name, size_t *index) {
    tn__substring item;
    for (*index = 0; tn__substring_next(&names, ',', &item); ++*index)
        if (tn__substring_equal(item, name))
            return true;
    return false;
}

static int compare_variables(const void *first, const void *second) {
    tn__substring a = ((const tn__variable *)first)->name, b = ((const tn__variable *)second)->name;
    return a.length != b.length ? (a.length < b.length ? -1 : 1) : memcmp(a.text, b.text, a.length);
}

tn_status tn__variables_parse(tn__substring names, tn__variables *variables) {
    *variables = (tn__variables){0};
    for (tn__substring name; tn__substring_next(&names, ',', &name); variables->count++) {
        tn__token token;
        if (tn__read_token(name.text, name.text + name.length, &token) != TN_OK || token.kind != TN__TOKEN_NAME ||
            token.source.length != name.length)
            return tn__raise(TN_ERR_ARGUMENT, "'%.*s' cannot be a name: use letters, digits and _, with no digit first",
                             TN__SUBSTRING(name));
        TN__TRY(tn__reserve(&variables->sorted, &variables->capacity, variables->count + 1, sizeof *variables->sorted));
        variables->sorted[variables->count] = (tn__variable){name, variables->count};
    }
    if (variables->count > 1)
        qsort(variables->sorted, variables->count, sizeof *variables->sorted, compare_variables);
    for (size_t i = 1; i < variables->count; i++)
        if (tn__substring_equal(variables->sorted[i - 1].name, variables->sorted[i].name))
            return tn__raise(TN_ERR_ARGUMENT, "the name '%.*s' is given twice",
                             TN__SUBSTRING(variables->sorted[i].name));
    return TN_OK;
}

bool tn__variables_find(const tn__variables *variables, tn__substring name, size_t *index) {
    const tn__variable key = {name, 0};
    const tn__variable *found =
        variables->count ? bsearch(&key, variables->sorted, variables->count, sizeof key, compare_variables) : NULL;
    *index = found ? found->index : 0;
    return found != NULL;
}

enum { LONGEST_COMPARED = 32 };

/* How many letters must be added, dropped, changed or swapped to make one of the other. Case does not count. */
static size_t edit_distance(tn__substring a, tn__substring b) {
    if (a.length > LONGEST_COMPARED || b.length > LONGEST_COMPARED)
        return SIZE_MAX;
    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= a.length; i++) {
        for (size_t j = 0; j <= b.length; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0)
                continue;
            size_t change = cost[i - 1][j - 1] + ((a.text[i - 1] | 32) != (b.text[j - 1] | 32));
            cost[i][j] = tn__min_size(change, tn__min_size(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a.text[i - 1] == b.text[j - 2] && a.text[i - 2] == b.text[j - 1])
                cost[i][j] = tn__min_size(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a.length][b.length];
}

typedef struct search {
    tn__substring name, nearest;
    size_t distance; /* to beat */
} search;

static void consider(search *s, tn__substring candidate) {
    size_t distance = edit_distance(s->name, candidate);
    if (distance < s->distance) {
        s->nearest = candidate;
        s->distance = distance;
    }
}

void tn__refuse_name(tn__substring name, const tn__variables *variables) {
    search s = {.name = name, .distance = name.length / 3 + 2};
    if (!variables) {
        for (size_t t = 0; t < TN__COUNT(topics); t++)
            for (size_t i = 0; i < topics[t]->count; i++)
                consider(&s, tn__substring_of(topics[t]->builtins[i].name));
    } else if (tn__function_named(name)) {
        tn__fail(TN_ERR_FORMAT, "'%.*s' is a function; give it arguments in parentheses", TN__SUBSTRING(name));
        return;
    } else {
        for (size_t i = 0; i < variables->count; i++)
            consider(&s, variables->sorted[i].name);
        /* Any short name is near e or pi, but is more likely a tensor that was not given. */
        for (size_t i = 0; name.length > 2 && i < TN__COUNT(constants); i++)
            consider(&s, tn__substring_of(constants[i].name));
        for (size_t i = 0; name.length > 2 && i < TN__TYPE_COUNT; i++)
            consider(&s, tn__substring_of(tn__types[i].numpy_name));
    }
    const char *kind = variables ? "name" : "function";
    if (s.nearest.length)
        tn__fail(TN_ERR_FORMAT, "unknown %s '%.*s'; did you mean '%.*s'?", kind, TN__SUBSTRING(name),
                 TN__SUBSTRING(s.nearest));
    else
        tn__fail(TN_ERR_FORMAT, "unknown %s '%.*s'", kind, TN__SUBSTRING(name));
}
