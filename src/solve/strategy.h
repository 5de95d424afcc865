/* Which methods and preconditioners suit a system, and in which order to try them. */
#ifndef TN_SOLVE_STRATEGY_H
#define TN_SOLVE_STRATEGY_H

#include "solve/methods/iteration.h"

typedef struct tn__attempt {
    tn_method method;
    tn_preconditioner_kind precond;
    int32_t fill; /* of ILU */
} tn__attempt;

enum { TN__MOST_ATTEMPTS = 12 };

typedef struct tn__strategy {
    tn__attempt attempts[TN__MOST_ATTEMPTS];
    int count; /* at least 1 */
} tn__strategy;

/* Fills in whatever the options leave at AUTO. */
tn__strategy tn__choose_strategy(const tn__system *system, const tn_solve_options *options);

/* NULL for a value that is no method, and for AUTO. */
tn__method *tn__method_of(tn_method method);

/* Raises TN_ERR_NUMERIC if the matrix is plainly not what the method needs, and says which outcome that is. */
tn_status tn__check_method(tn_method method, const tn_sparse *a, tn_outcome *outcome);

#endif
