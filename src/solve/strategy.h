/* Which methods and preconditioners suit a system, and in which order to try them. */
#ifndef TN_SOLVE_STRATEGY_H
#define TN_SOLVE_STRATEGY_H

#include "solve/methods/iteration.h"

typedef struct tn__attempt {
    tn_method method;
    tn_preconditioner_kind precond;
    int32_t fill; /* of ILU */
} tn__attempt;

enum { TN__MOST_ATTEMPTS = 16 };

typedef struct tn__strategy {
    tn__attempt attempts[TN__MOST_ATTEMPTS];
    int count; /* at least 1 */
    /* Tenon picks everything. The last attempt is then the direct solver, which goes ahead wherever it costs less. */
    bool is_default;
} tn__strategy;

/* Whether the options leave a system to the default. */
bool tn__is_default(const tn__system *system, const tn_solve_options *options);

/* Fills in whatever the options leave at AUTO. */
tn__strategy tn__choose_strategy(const tn__system *system, const tn_solve_options *options, bool on_gpu);

/* The iterations that an attempt is likely to need, by what the survey shows. */
double tn__likely_iterations(const tn__survey *survey, const tn__attempt *attempt);

/* Whether a method needs the fixed rows of this matrix to be solved first, since it suits only the others. */
bool tn__needs_fixed_rows_solved(tn_method method, const tn__survey *survey);

/* Whether a preconditioner, which is `given` or else of this kind, rules out complex scalars. */
bool tn__keeps_scalars_real(const tn_preconditioner *given, tn_preconditioner_kind kind);

/* NULL for a value that is no method, and for AUTO. */
tn__method *tn__method_of(tn_method method);

/* Raises TN_ERR_NUMERIC if the matrix is plainly not what the method needs, and says which outcome that is. */
tn_status tn__check_method(tn_method method, const tn_sparse *a, tn_outcome *outcome);

#endif
