/* Scalar functions as data, from the rows of function_table.h. */
#ifndef TN_BASE_FUNCTION_H
#define TN_BASE_FUNCTION_H

#include "base/dtype.h"
#include "base/function_table.h"

/* Which types a function takes. Its operands are first brought to one type, which is also the result's. */
typedef enum tn__type_rule {
    TN__ANY,
    TN__NUMBER,  /* all but bool */
    TN__REAL,    /* floats; other types become f32 */
    TN__INTEGER, /* integers */
    TN__BITS,    /* integers and bool */
    TN__LOGIC,   /* bool; other types become bool */
    TN__TEST     /* any, and the result is bool */
} tn__type_rule;

/* Whether computing a value again is cheaper than storing it. */
typedef enum tn__cost { TN__CHEAP, TN__COSTLY } tn__cost;

/* Joins a cost among a row's traits. */
enum { TN__FLAT = 2 };

#define TN__FUNCTION_ENUMERATOR(ID, ...) TN__FN_##ID,
typedef enum tn__function { TN__FUNCTIONS(TN__FUNCTION_ENUMERATOR) TN__FUNCTION_COUNT } tn__function;

typedef struct tn__function_row {
    const char *name;
    int arity;
    tn__type_rule rule;
    tn__cost cost;
    bool flat;                                            /* its gradient is zero */
    const char *float_body, *signed_body, *unsigned_body; /* as source text */
} tn__function_row;

extern const tn__function_row tn__functions[TN__FUNCTION_COUNT];

/* One value of a function whose operands have `type`. The result has that type too, or is bool for a test. */
tn__scalar tn__function_value(tn__function function, tn_dtype type, tn__scalar a, tn__scalar b);

#endif
