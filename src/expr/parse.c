/* Python's grammar of expressions, by precedence climbing. */
#include "base/memory.h"
#include "expr/program.h"
#include "expr/token.h"

enum { COMPARISON = 1 };

static const struct infix {
    const char *symbol, *function;
    int precedence;
} infixes[] = {{"<", "less", COMPARISON},
               {"<=", "less_equal", COMPARISON},
               {">", "greater", COMPARISON},
               {">=", "greater_equal", COMPARISON},
               {"==", "equal", COMPARISON},
               {"!=", "not_equal", COMPARISON},
               {"|", "bitwise_or", 2},
               {"^", "bitwise_xor", 3},
               {"&", "bitwise_and", 4},
               {"<<", "bitwise_left_shift", 5},
               {">>", "bitwise_right_shift", 5},
               {"+", "add", 6},
               {"-", "sub", 6},
               {"*", "mul", 7},
               {"/", "div", 7},
               {"//", "floor_divide", 7},
               {"%", "remainder", 7},
               {"@", "matmul", 7}};

static const struct prefix {
    const char *symbol, *function;
} prefixes[] = {{"-", "negative"}, {"+", "positive"}, {"~", "bitwise_invert"}};

typedef struct parser {
    tn__program *program;
    tn__token token; /* the next one, and the place of a failure */
    int depth;
} parser;

static tn_status read_after(const parser *p, tn__substring source, tn__token *token) {
    return tn__read_token(source.text + source.length, p->program->text.text + p->program->text.length, token);
}

static tn_status advance(parser *p) { return read_after(p, p->token.source, &p->token); }

static bool is_symbol(const tn__token *token, const char *symbol) {
    return token->kind == TN__TOKEN_SYMBOL && tn__substring_is(token->source, symbol);
}

static bool at(const parser *p, const char *symbol) { return is_symbol(&p->token, symbol); }

static bool is_followed_by(const parser *p, const char *symbol) {
    const char *next = p->token.source.text + p->token.source.length;
    if (next<p->program->text.text + p->program->text.length && * next> ' ' && *next != *symbol)
        return false;
    tn__token second;
    return read_after(p, p->token.source, &second) == TN_OK && is_symbol(&second, symbol);
}

static bool is_logic_word(tn__substring word) {
    return tn__substring_is(word, "and") || tn__substring_is(word, "or") || tn__substring_is(word, "not") ||
           tn__substring_is(word, "if");
}

static tn_status unexpected(const parser *p, const char *wanted) {
    if (p->token.kind == TN__TOKEN_END)
        return tn__raise(TN_ERR_FORMAT, "expected %s, but the expression ends", wanted);
    if (is_logic_word(p->token.source))
        return tn__raise(TN_ERR_FORMAT, "'%.*s' does not work on tensors; use &, |, ~ or where()",
                         TN__SUBSTRING(p->token.source));
    return tn__raise(TN_ERR_FORMAT, "expected %s, not '%.*s'", wanted, TN__SUBSTRING(p->token.source));
}

static tn_status grow(tn__program *program) {
    tn__term *terms = tn__allocate(2 * program->capacity, sizeof *terms);
    if (!terms)
        return tn__out_of_memory();
    memcpy(terms, program->terms, program->count * sizeof *terms);
    if (program->terms != program->few)
        tn__free(program->terms);
    program->terms = terms;
    program->capacity *= 2;
    return TN_OK;
}

static tn_status emit(parser *p, tn__term_kind kind, size_t count, tn__substring source, const char *function) {
    tn__program *program = p->program;
    if (program->count == program->capacity)
        TN__TRY(grow(program));
    program->terms[program->count++] = (tn__term){
        .kind = kind, .count = count, .source = source, .name = function ? tn__substring_of(function) : source};
    return TN_OK;
}

static tn_status emit_literal(parser *p, tn__term_kind kind, tn__expr_value value) {
    TN__TRY(emit(p, kind, 0, p->token.source, NULL));
    p->program->terms[p->program->count - 1].literal = value;
    return TN_OK;
}

static tn_status parse_infix(parser *p, int lowest);
static tn_status parse_expression(parser *p) { return parse_infix(p, COMPARISON); }

static tn_status parse_argument(parser *p) {
    if (p->token.kind != TN__TOKEN_NAME || !is_followed_by(p, "="))
        return parse_expression(p);
    tn__substring keyword = p->token.source;
    TN__TRY(advance(p));
    TN__TRY(advance(p));
    TN__TRY(parse_expression(p));
    return emit(p, TN__TERM_KEYWORD, 1, keyword, NULL);
}

static tn_status parse_bound(parser *p) {
    return at(p, ":") || at(p, ",") || at(p, "]") ? emit_literal(p, TN__TERM_LITERAL, (tn__expr_value){0})
                                                  : parse_expression(p);
}

static tn_status parse_subscript(parser *p) {
    TN__TRY(at(p, ":") ? parse_bound(p) : parse_expression(p));
    tn__substring colon = p->token.source;
    size_t bounds = 1;
    for (; bounds < 3 && at(p, ":"); bounds++) {
        TN__TRY(advance(p));
        TN__TRY(parse_bound(p));
    }
    return bounds > 1 ? emit(p, TN__TERM_SLICE, bounds, colon, NULL) : TN_OK;
}

typedef struct items {
    size_t count;
    bool has_comma;
} items;

/* Items with commas between, up to and including `close`; "" stands for the end of the text. */
static tn_status parse_items(parser *p, tn_status (*parse_item)(parser *), const char *close, items *found) {
    *found = (items){0};
    while (!tn__substring_is(p->token.source, close)) {
        TN__TRY(parse_item(p));
        found->count++;
        if (!at(p, ","))
            break;
        found->has_comma = true;
        TN__TRY(advance(p));
    }
    if (tn__substring_is(p->token.source, close))
        return advance(p);
    if (!*close)
        return unexpected(p, "an operator");
    return unexpected(p, *close == ')' ? "',' or ')'" : "',' or ']'");
}

/* The same as one value: the only item, or else a tuple. */
static tn_status parse_group(parser *p, tn_status (*parse_item)(parser *), const char *close) {
    tn__substring start = p->token.source;
    items found;
    TN__TRY(parse_items(p, parse_item, close, &found));
    return found.count == 1 && !found.has_comma ? TN_OK : emit(p, TN__TERM_TUPLE, found.count, start, NULL);
}

/* A name, or a call if arguments follow. With `has_receiver` it stands after a dot. */
static tn_status parse_name(parser *p, bool has_receiver) {
    tn__substring name = p->token.source;
    if (p->token.kind != TN__TOKEN_NAME || is_logic_word(name))
        return unexpected(p, has_receiver ? "a name" : "a value");
    TN__TRY(advance(p));
    if (!at(p, "("))
        return emit(p, has_receiver ? TN__TERM_ATTRIBUTE : TN__TERM_NAME, has_receiver, name, NULL);
    items found;
    TN__TRY(advance(p));
    TN__TRY(parse_items(p, parse_argument, ")", &found));
    return emit(p, has_receiver ? TN__TERM_METHOD : TN__TERM_CALL, found.count + has_receiver, name, NULL);
}

/* All functions are in one table, so NumPy's modules mean nothing. */
/* fft counts only inside another module, so that a tensor may have that name. */
static bool at_module(const parser *p, bool is_inner) {
    size_t index;
    const char *modules = is_inner ? "np, numpy, linalg, random, fft" : "np, numpy, linalg, random";
    return p->token.kind == TN__TOKEN_NAME && is_followed_by(p, ".") &&
           tn__names_find(tn__substring_of(modules), p->token.source, &index);
}

static tn_status parse_atom(parser *p) {
    tn__substring source = p->token.source;
    if (p->token.kind == TN__TOKEN_LITERAL || p->token.kind == TN__TOKEN_LARGE) {
        TN__TRY(emit_literal(p, p->token.kind == TN__TOKEN_LARGE ? TN__TERM_LARGE : TN__TERM_LITERAL, p->token.value));
        return advance(p);
    }
    if (at(p, "...")) {
        TN__TRY(emit_literal(p, TN__TERM_LITERAL, (tn__expr_value){.kind = TN__VALUE_ELLIPSIS}));
        return advance(p);
    }
    if (at(p, "(")) {
        TN__TRY(advance(p));
        return parse_group(p, parse_expression, ")");
    }
    if (at(p, "[")) {
        items found;
        TN__TRY(advance(p));
        TN__TRY(parse_items(p, parse_expression, "]", &found));
        return emit(p, TN__TERM_LIST, found.count, source, NULL);
    }
    for (bool is_inner = false; at_module(p, is_inner); is_inner = true) {
        TN__TRY(advance(p));
        TN__TRY(advance(p));
    }
    return parse_name(p, false);
}

static tn_status parse_postfix(parser *p) {
    TN__TRY(parse_atom(p));
    while (at(p, ".") || at(p, "[")) {
        tn__substring symbol = p->token.source;
        TN__TRY(advance(p));
        if (symbol.text[0] == '.') {
            TN__TRY(parse_name(p, true));
        } else if (at(p, "]")) {
            return unexpected(p, "an index");
        } else {
            TN__TRY(parse_group(p, parse_subscript, "]"));
            TN__TRY(emit(p, TN__TERM_SUBSCRIPT, 2, symbol, NULL));
        }
    }
    return TN_OK;
}

static tn_status parse_unary(parser *p);

static tn_status parse_prefixed(parser *p, const struct prefix *prefix) {
    tn__substring symbol = p->token.source;
    TN__TRY(advance(p));
    TN__TRY(parse_unary(p));
    tn__term *last = &p->program->terms[p->program->count - 1];
    if (last->kind == TN__TERM_LITERAL && symbol.text[0] == '-' && tn__negate_literal(&last->literal))
        return TN_OK;
    if (last->kind != TN__TERM_LARGE || symbol.text[0] != '-')
        return emit(p, TN__TERM_OPERATOR, 1, symbol, prefix->function);
    last->kind = TN__TERM_LITERAL;
    if (last->literal.integer == INT64_MIN)
        return TN_OK;
    p->token.source = symbol;
    return tn__raise(TN_ERR_FORMAT, "this integer does not fit in 64 bits; write it as a float");
}

/* A power binds tighter than a sign on its left, and looser than one on its right. */
static tn_status parse_power(parser *p) {
    for (size_t i = 0; i < TN__COUNT(prefixes); i++)
        if (at(p, prefixes[i].symbol))
            return parse_prefixed(p, &prefixes[i]);
    TN__TRY(parse_postfix(p));
    if (!at(p, "**"))
        return TN_OK;
    tn__substring symbol = p->token.source;
    TN__TRY(advance(p));
    TN__TRY(parse_unary(p));
    return emit(p, TN__TERM_OPERATOR, 2, symbol, "pow");
}

/* Every cycle of the grammar passes through here. */
static tn_status parse_unary(parser *p) {
    if (p->depth > TN__MAX_NESTING)
        return tn__raise(TN_ERR_FORMAT, "the expression is nested more than %d deep", TN__MAX_NESTING);
    p->depth++;
    tn_status status = parse_power(p);
    p->depth--;
    return status;
}

static const struct infix *infix_at(const parser *p, int lowest) {
    if (p->token.kind != TN__TOKEN_SYMBOL || at(p, ",") || at(p, ")"))
        return NULL;
    for (size_t i = 0; i < TN__COUNT(infixes); i++)
        if (at(p, infixes[i].symbol))
            return infixes[i].precedence >= lowest ? &infixes[i] : NULL;
    return NULL;
}

static tn_status parse_infix(parser *p, int lowest) {
    TN__TRY(parse_unary(p));
    bool compared = false;
    for (const struct infix *infix = infix_at(p, lowest); infix; infix = infix_at(p, lowest)) {
        if (compared)
            return tn__raise(TN_ERR_FORMAT, "comparisons cannot be chained; write (a < b) & (b < c)");
        compared = infix->precedence == COMPARISON;
        tn__substring symbol = p->token.source;
        TN__TRY(advance(p));
        TN__TRY(parse_infix(p, infix->precedence + 1));
        TN__TRY(emit(p, TN__TERM_OPERATOR, 2, symbol, infix->function));
    }
    return TN_OK;
}

tn_status tn__program_blame(const tn__program *program, const char *place, tn__substring context, tn_status status) {
    size_t column = 1;
    for (const char *c = program->text.text; c < place; c++)
        column += (*c & 0xc0) != 0x80; /* characters of UTF-8, not bytes */
    if (context.length)
        return tn__raise(status, "column %zu: %.*s: %s", column, TN__SUBSTRING(context), tn__cause());
    return tn__raise(status, "column %zu: %s", column, tn__cause());
}

tn_status tn__program_parse(tn__substring text, tn__program *program) {
    program->text = text;
    program->terms = program->few;
    program->count = 0;
    program->capacity = TN__FEW_TERMS;
    parser p = {.program = program, .token.source = {text.text, 0}};
    tn_status status = advance(&p);
    if (status == TN_OK)
        status = p.token.kind == TN__TOKEN_END ? unexpected(&p, "a value") : parse_group(&p, parse_expression, "");
    return status == TN_OK ? TN_OK : tn__program_blame(program, p.token.source.text, (tn__substring){0}, status);
}

void tn__program_free(tn__program *program) {
    if (program->terms != program->few)
        tn__free(program->terms);
    program->terms = NULL;
    program->count = 0;
}
