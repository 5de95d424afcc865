/* Matching a call's arguments to a function's parameters, as Python does. */
#include "expr/function.h"

typedef struct parameter {
    tn__span spellings, default_text; /* the second is empty if an argument is required */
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
    tn__span list = tn__span_of(text), item;
    while (s->count < TN__MAX_PARAMETERS && tn__span_next(&list, ',', &item)) {
        if (item.text[0] == '*') {
            keywords_only = true;
            s->gathers = item.length > 1;
            item = (tn__span){item.text + 1, item.length - 1};
        }
        parameter *p = &s->parameters[s->count];
        if (!tn__span_next(&item, '=', &p->spellings))
            continue;
        p->default_text = item;
        s->count++;
        s->positional += !keywords_only;
    }
}

static tn__span first_spelling(const parameter *p) {
    tn__span spellings = p->spellings, first = {0};
    tn__span_next(&spellings, '|', &first);
    return first;
}

static size_t find_parameter(const signature *s, tn__span keyword) {
    for (size_t i = 0; i < s->count; i++) {
        tn__span spellings = s->parameters[i].spellings, spelling;
        while (tn__span_next(&spellings, '|', &spelling))
            if (tn__span_equal(spelling, keyword))
                return i;
    }
    return s->count;
}

static bool bind_given(signature *s, tn__arguments *a, size_t count, const tn__value *given) {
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
        tn__span keyword = given[i].keyword;
        if (!keyword.length)
            return tn__refuse(TN_ERR_FORMAT, "an argument without a keyword follows one with a keyword");
        size_t index = find_parameter(s, keyword);
        if (index == s->count)
            return tn__refuse(TN_ERR_ARGUMENT, "there is no parameter '%.*s' in (%s)", TN__SPAN(keyword),
                              a->builtin->parameters);
        if (s->parameters[index].given)
            return tn__refuse(TN_ERR_ARGUMENT, "'%.*s' is given twice", TN__SPAN(keyword));
        a->values[index] = given[i];
        s->parameters[index].given = true;
    }
    return true;
}

static bool evaluate_own_text(const tn__arguments *a, tn__span text, tn__value *value) {
    tn__program program;
    const tn__arguments *outer = a->evaluation->call;
    a->evaluation->call = a;
    bool done =
        tn__passes(tn__program_parse(text, &program)) && tn__passes(tn__program_run(&program, a->evaluation, value));
    a->evaluation->call = outer;
    tn__program_free(&program);
    return done;
}

static bool bind(tn__arguments *a, size_t count, const tn__value *given) {
    signature s;
    read_signature(a->builtin->parameters, &s);
    if (!bind_given(&s, a, count, given))
        return false;
    for (size_t i = 0; i < s.count; i++) {
        const parameter *p = &s.parameters[i];
        tn__span name = a->values[i].keyword.length ? a->values[i].keyword : first_spelling(p);
        if (!p->given && !p->default_text.length)
            return tn__refuse(TN_ERR_ARGUMENT, "'%.*s' is missing from (%s)", TN__SPAN(name), a->builtin->parameters);
        if (!p->given && !evaluate_own_text(a, p->default_text, &a->values[i]))
            return false;
        a->values[i].keyword = name;
        if (tn__has_f64(&a->values[i]))
            a->real_type = TN_F64;
    }
    return true;
}

tn_tensor tn__call_unary(tn__arguments *a) { return a->builtin->with.unary(tn__arg_tensor(a, 0)); }

tn_tensor tn__call_binary(tn__arguments *a) {
    return a->builtin->with.binary(tn__arg_tensor(a, 0), tn__arg_tensor(a, 1));
}

tn_tensor tn__call_definition(tn__arguments *a) {
    tn__value value;
    if (!evaluate_own_text(a, tn__span_of(a->builtin->with.definition), &value))
        return TN_NONE;
    if (value.kind == TN__VALUE_SEQUENCE) {
        a->tuple = value;
        return TN_NONE;
    }
    return tn__is_number(&value) ? tn__weak_scalar(&value)
                                 : tn__array_of(&value, tn__arg_device(a), NULL, a->real_type);
}

tn__value tn__run_call(tn__evaluation *evaluation, tn__span name, size_t count, const tn__value *arguments) {
    tn__arguments a = {.evaluation = evaluation, .builtin = tn__builtin_named(name, NULL), .real_type = TN_F32};
    if (!a.builtin)
        tn__refuse_name(name, NULL);
    if (!a.builtin || !bind(&a, count, arguments))
        return (tn__value){0};
    tn_tensor result = a.builtin->handler(&a);
    return a.tuple.kind == TN__VALUE_SEQUENCE ? a.tuple : tn__tensor_value(result);
}
