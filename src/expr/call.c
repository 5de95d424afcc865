/* Matching a call's arguments to a function's parameters, as Python does. */
#include "expr/function.h"

typedef struct parameter {
    tn__substring spellings, default_text; /* the second is empty if an argument is required */
    bool given;
} parameter;

typedef struct signature {
    parameter parameters[TN__MAX_PARAMETERS];
    size_t count, positional;
    bool gathers; /* whether the parameter after the positional ones takes the rest */
} signature;

static void read_signature(const char *text, signature *s) {
    *s = (signature){0};
    bool keywords_only = false;
    tn__substring list = tn__substring_of(text), item;
    while (s->count < TN__MAX_PARAMETERS && tn__substring_next(&list, ',', &item)) {
        if (item.text[0] == '*') {
            keywords_only = true;
            s->gathers = item.length > 1;
            item = (tn__substring){item.text + 1, item.length - 1};
        }
        parameter *p = &s->parameters[s->count];
        if (!tn__substring_next(&item, '=', &p->spellings))
            continue;
        p->default_text = item;
        s->count++;
        s->positional += !keywords_only;
    }
}

/* Cuts the next spelling off a parameter's, which have no blanks between them. */
static tn__substring next_spelling(tn__substring *spellings) {
    tn__substring first = {spellings->text, 0};
    while (first.length < spellings->length && first.text[first.length] != '|')
        first.length++;
    size_t skipped = first.length + (first.length < spellings->length);
    *spellings = (tn__substring){spellings->text + skipped, spellings->length - skipped};
    return first;
}

static tn__substring first_spelling(const parameter *p) {
    return next_spelling(&(tn__substring){p->spellings.text, p->spellings.length});
}

/* The position of the parameter that has this spelling, or TN__MAX_PARAMETERS. */
static size_t find_parameter(const tn__arguments *a, tn__substring keyword) {
    for (size_t i = 0; i < TN__MAX_PARAMETERS; i++)
        for (tn__substring spellings = a->spellings[i]; spellings.length;)
            if (tn__substring_equal(next_spelling(&spellings), keyword))
                return i;
    return TN__MAX_PARAMETERS;
}

bool tn__has_parameter(const tn__arguments *a, const char *name) {
    return find_parameter(a, tn__substring_of(name)) < TN__MAX_PARAMETERS;
}

const tn__expr_value *tn__arg(const tn__arguments *a, const char *name) {
    static const tn__expr_value none = {.kind = TN__VALUE_NONE};
    size_t index = strcmp(name, TN__FIRST) == 0    ? 0
                   : strcmp(name, TN__SECOND) == 0 ? 1
                                                   : find_parameter(a, tn__substring_of(name));
    if (index < TN__MAX_PARAMETERS)
        return &a->values[index];
    tn__fail(TN_ERR_UNSUPPORTED, "its handler reads '%s', which is not in (%s)", name, a->builtin->parameters);
    return &none;
}

static bool bind_given(signature *s, tn__arguments *a, size_t count, const tn__expr_value *given) {
    size_t positional = 0;
    while (positional < count && !given[positional].keyword.length)
        positional++;
    if (positional > s->positional && !s->gathers)
        return tn__refuse(TN_ERR_ARGUMENT, "too many arguments for (%s)", a->builtin->parameters);
    size_t bound = 0;
    for (; bound < positional && bound < s->positional; bound++) {
        a->values[bound] = given[bound];
        s->parameters[bound].given = true;
    }
    if (s->gathers) {
        a->values[s->positional] = tn__sequence_value(positional - bound, given + bound);
        s->parameters[s->positional].given = true;
    }
    for (size_t i = positional; i < count; i++) {
        tn__substring keyword = given[i].keyword;
        if (!keyword.length)
            return tn__refuse(TN_ERR_FORMAT, "an argument without a keyword follows one with a keyword");
        size_t index = find_parameter(a, keyword);
        if (index == TN__MAX_PARAMETERS)
            return tn__refuse(TN_ERR_ARGUMENT, "there is no parameter '%.*s' in (%s)", TN__SUBSTRING(keyword),
                              a->builtin->parameters);
        if (s->parameters[index].given)
            return tn__refuse(TN_ERR_ARGUMENT, "'%.*s' is given twice", TN__SUBSTRING(keyword));
        a->values[index] = given[i];
        s->parameters[index].given = true;
    }
    return true;
}

static bool evaluate_own_text(const tn__arguments *a, tn__substring text, tn__expr_value *value) {
    tn__program program;
    const tn__arguments *outer = a->evaluation->call;
    a->evaluation->call = a;
    bool done =
        tn__passes(tn__program_parse(text, &program)) && tn__passes(tn__program_run(&program, a->evaluation, value));
    a->evaluation->call = outer;
    tn__program_free(&program);
    return done;
}

/* Most defaults are None, True, False or a digit, which need no parser. */
static bool evaluate_default(const tn__arguments *a, tn__substring text, tn__expr_value *value) {
    if (text.length == 1 && text.text[0] >= '0' && text.text[0] <= '9') {
        *value = tn__integer_value(text.text[0] - '0');
        return true;
    }
    bool is_capital = text.text[0] >= 'A' && text.text[0] <= 'Z';
    return (is_capital && tn__constant_named(text, value)) || evaluate_own_text(a, text, value);
}

static bool bind(tn__arguments *a, size_t count, const tn__expr_value *given) {
    signature s;
    read_signature(a->builtin->parameters, &s);
    for (size_t i = 0; i < s.count; i++)
        a->spellings[i] = s.parameters[i].spellings;
    if (!bind_given(&s, a, count, given))
        return false;
    for (size_t i = 0; i < s.count; i++) {
        const parameter *p = &s.parameters[i];
        tn__substring name = a->values[i].keyword.length ? a->values[i].keyword : first_spelling(p);
        if (!p->given && !p->default_text.length)
            return tn__refuse(TN_ERR_ARGUMENT, "'%.*s' is missing from (%s)", TN__SUBSTRING(name),
                              a->builtin->parameters);
        if (!p->given && !evaluate_default(a, p->default_text, &a->values[i]))
            return false;
        a->values[i].keyword = name;
        if (tn__has_f64(&a->values[i]))
            a->real_type = TN_F64;
    }
    return true;
}

tn_tensor tn__call_unary(tn__arguments *a) { return a->builtin->with.unary(tn__arg_tensor(a, TN__FIRST)); }

tn_tensor tn__call_binary(tn__arguments *a) {
    return a->builtin->with.binary(tn__arg_tensor(a, TN__FIRST), tn__arg_tensor(a, TN__SECOND));
}

tn_tensor tn__call_definition(tn__arguments *a) {
    tn__expr_value value;
    if (!evaluate_own_text(a, tn__substring_of(a->builtin->with.definition), &value))
        return TN_NONE;
    if (value.kind == TN__VALUE_SEQUENCE) {
        a->tuple = value;
        return TN_NONE;
    }
    return tn__is_scalar(&value) ? tn__weak_scalar(&value)
                                 : tn__array_of(&value, tn__arg_device(a), NULL, a->real_type);
}

tn__expr_value tn__run_call(tn__evaluation *evaluation, tn__substring name, size_t count,
                            const tn__expr_value *arguments) {
    tn__arguments a = {.evaluation = evaluation, .builtin = tn__builtin_named(name, NULL), .real_type = TN_F32};
    if (!a.builtin)
        tn__refuse_name(name, NULL);
    if (!a.builtin || !bind(&a, count, arguments))
        return (tn__expr_value){0};
    tn_tensor result = a.builtin->handler(&a);
    return a.tuple.kind == TN__VALUE_SEQUENCE ? a.tuple : tn__tensor_value(result);
}
