/* A function's parameters, read once from their text in its row. */
#ifndef TN_EXPR_SIGNATURE_H
#define TN_EXPR_SIGNATURE_H

#include "expr/value.h"

enum { TN__MAX_PARAMETERS = 12 };

typedef struct tn__expr_parameter {
    tn__substring name;         /* the first spelling */
    tn__substring others;       /* the rest of them, each after a bar */
    tn__substring default_text; /* empty if an argument is required */
} tn__expr_parameter;

typedef struct tn__signature {
    const tn__expr_parameter *parameters;
    size_t count, positional;
    bool gathers; /* whether the parameter after the positional ones takes the rest */
} tn__signature;

/* Reads at most `room` parameters into `parameters`. */
tn__signature tn__signature_read(const char *text, size_t room, tn__expr_parameter *parameters);

/* The position of the parameter that has this spelling, or the count of them. */
size_t tn__signature_find(const tn__signature *signature, tn__substring spelling);

#endif
