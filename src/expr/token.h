/* Python's tokens, as far as expressions need them. */
#ifndef TN_EXPR_TOKEN_H
#define TN_EXPR_TOKEN_H

#include "expr/value.h"

typedef enum tn__token_kind {
    TN__TOKEN_END,
    TN__TOKEN_NAME,
    TN__TOKEN_SYMBOL,
    TN__TOKEN_LITERAL,
    TN__TOKEN_LARGE /* an integer from 2^63 on, whose bits are in `value.integer` */
} tn__token_kind;

typedef struct tn__token {
    tn__token_kind kind;
    tn__substring source;
    tn__expr_value value;
} tn__token;

/* Reads the first token of `next[0..end)`. Its `source` starts at the right place even on failure. */
tn_status tn__read_token(const char *next, const char *end, tn__token *token);

/* Gives a number its minus sign, unless it is of a kind that needs the operator. */
bool tn__negate_literal(tn__expr_value *value);

#endif
