/* Matching a call's arguments to a function's parameters, as Python does. */
#include "expr/function.h"
#include "expr/token.h"

bool tn__has_parameter(const tn__arguments *a, const char *name) {
    return tn__signature_find(a->signature, tn__substring_of(name)) < a->signature->count;
}

const tn__expr_value *tn__arg(const tn__arguments *a, const char *name) {
    static const tn__expr_value none = {.kind = TN__VALUE_NONE};
    size_t index = *name == *TN__FIRST    ? 0
                   : *name == *TN__SECOND ? 1
                                          : tn__signature_find(a->signature, tn__substring_of(name));
    if (index < a->signature->count)
        return &a->values[index];
    if (*name != *TN__SECOND)
        tn__fail(TN_ERR_UNSUPPORTED, "its handler reads '%s', which is not in (%s)", name, a->builtin->parameters);
    return &none;
}

/* Sets a bit of `*bound` for each parameter that has an argument. */
static bool bind_given(tn__arguments *a, size_t count, const tn__expr_value *given, unsigned *bound) {
    const tn__signature *s = a->signature;
    size_t positional = 0;
    while (positional < count && !given[positional].keyword.length)
        positional++;
    if (positional > s->positional && !s->gathers)
        return tn__refuse(TN_ERR_ARGUMENT, "too many arguments for (%s)", a->builtin->parameters);
    size_t taken = tn__min_size(positional, s->positional);
    for (size_t i = 0; i < taken; i++)
        a->values[i] = given[i];
    if (s->gathers)
        a->values[s->positional] = tn__sequence_value(positional - taken, given + taken);
    *bound = ((1U << taken) - 1) | (unsigned)s->gathers << s->positional;
    for (size_t i = positional; i < count; i++) {
        tn__substring keyword = given[i].keyword;
        if (!keyword.length)
            return tn__refuse(TN_ERR_FORMAT, "an argument without a keyword follows one with a keyword");
        size_t index = tn__signature_find(s, keyword);
        if (index == s->count)
            return tn__refuse(TN_ERR_ARGUMENT, "there is no parameter '%.*s' in (%s)", TN__SUBSTRING(keyword),
                              a->builtin->parameters);
        if (*bound >> index & 1)
            return tn__refuse(TN_ERR_ARGUMENT, "'%.*s' is given twice", TN__SUBSTRING(keyword));
        a->values[index] = given[i];
        *bound |= 1U << index;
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

/* Most defaults are one token, which needs no parser. */
static bool evaluate_default(const tn__arguments *a, tn__substring text, tn__expr_value *value) {
    if (text.text[0] >= 'A' && text.text[0] <= 'Z' && tn__constant_named(text, value))
        return true;
    bool is_negative = text.text[0] == '-';
    tn__token token;
    if (!tn__passes(tn__read_token(text.text + is_negative, text.text + text.length, &token)))
        return false;
    *value = token.value;
    bool is_literal = token.kind == TN__TOKEN_LITERAL && is_negative + token.source.length == text.length;
    return (is_literal && (!is_negative || tn__negate_literal(value))) || evaluate_own_text(a, text, value);
}

static bool bind(tn__arguments *a, size_t count, const tn__expr_value *given) {
    const tn__signature *s = a->signature;
    unsigned bound;
    for (size_t i = 0; i < s->count; i++)
        a->values[i] = (tn__expr_value){0};
    if (!bind_given(a, count, given, &bound))
        return false;
    for (size_t i = 0; i < s->count; i++) {
        const tn__expr_parameter *p = &s->parameters[i];
        tn__substring name = a->values[i].keyword.length ? a->values[i].keyword : p->name;
        bool is_given = bound >> i & 1;
        if (!is_given && !p->default_text.length)
            return tn__refuse(TN_ERR_ARGUMENT, "'%.*s' is missing from (%s)", TN__SUBSTRING(name),
                              a->builtin->parameters);
        if (!is_given && !evaluate_default(a, p->default_text, &a->values[i]))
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
    const tn__listing *function = tn__function_named(name);
    if (!function) {
        tn__refuse_name(name, NULL);
        return (tn__expr_value){0};
    }
    tn__expr_value values[TN__MAX_PARAMETERS];
    tn__arguments a = {evaluation, function->builtin, &function->signature, values, .real_type = TN_F32};
    if (!bind(&a, count, arguments))
        return (tn__expr_value){0};
    tn_tensor result = a.builtin->handler(&a);
    return a.tuple.kind == TN__VALUE_SEQUENCE ? a.tuple : tn__tensor_value(result);
}
