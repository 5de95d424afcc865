#include "solve/strategy.h"

#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include <string.h>

typedef enum need { ANY_MATRIX, SYMMETRIC, DEFINITE } need;

static const struct method_row {
    const char *name;
    tn__method *run;
    need need;
} methods[] = {
    [TN_METHOD_AUTO] = {"auto", NULL, ANY_MATRIX},
    [TN_METHOD_CG] = {"cg", tn__cg, DEFINITE},
    [TN_METHOD_CR] = {"cr", tn__cr, SYMMETRIC},
    [TN_METHOD_BICGSTAB] = {"bicgstab", tn__bicgstab, ANY_MATRIX},
    [TN_METHOD_GMRES] = {"gmres", tn__gmres, ANY_MATRIX},
    [TN_METHOD_FGMRES] = {"fgmres", tn__fgmres, ANY_MATRIX},
    [TN_METHOD_IDR] = {"idr", tn__idr, ANY_MATRIX},
    [TN_METHOD_CHEBYSHEV] = {"chebyshev", tn__chebyshev, DEFINITE},
};

const char *tn_method_name(tn_method method) {
    return (unsigned)method < TN__COUNT(methods) ? methods[method].name : "?";
}

tn__method *tn__method_of(tn_method method) {
    return (unsigned)method < TN__COUNT(methods) ? methods[method].run : NULL;
}

tn_status tn__check_method(tn_method method, const tn_sparse *a, tn_outcome *outcome) {
    *outcome = TN_OUTCOME_REFUSED;
    if (methods[method].need != ANY_MATRIX)
        TN__TRY(tn__require_symmetry(a, methods[method].name));
    if (methods[method].need == DEFINITE && tn__require_one_sign(a, methods[method].name) != TN_OK) {
        *outcome = TN_OUTCOME_INDEFINITE;
        return TN_ERR_NUMERIC;
    }
    return TN_OK;
}

/* From the cheapest to the sturdiest. */
static const struct candidate {
    tn__attempt attempt;
    need need;
} candidates[] = {
    {{TN_METHOD_CG, TN_PRECOND_JACOBI, 0}, DEFINITE},
    {{TN_METHOD_CG, TN_PRECOND_AMG, 0}, DEFINITE},
    {{TN_METHOD_CG, TN_PRECOND_IC, 0}, DEFINITE},
    {{TN_METHOD_CR, TN_PRECOND_NONE, 0}, SYMMETRIC},
    {{TN_METHOD_BICGSTAB, TN_PRECOND_JACOBI, 0}, ANY_MATRIX},
    {{TN_METHOD_GMRES, TN_PRECOND_ILU, 0}, ANY_MATRIX},
    {{TN_METHOD_IDR, TN_PRECOND_ILU, 2}, ANY_MATRIX},
    {{TN_METHOD_IDR, TN_PRECOND_NONE, 0}, ANY_MATRIX},
    {{TN_METHOD_GMRES, TN_PRECOND_NONE, 0}, ANY_MATRIX},
};

/* The most that the system looks like. */
static need offer_of(const tn__system *system) {
    const tn_sparse *a = system->matrix;
    if (!a)
        return system->callbacks.apply_transposed == system->callbacks.apply ? DEFINITE : ANY_MATRIX;
    if (tn__sparse_survey(a)->asymmetric_row >= 0)
        return ANY_MATRIX;
    return tn__sparse_survey(a)->indefinite_row >= 0 ? SYMMETRIC : DEFINITE;
}

static void add_attempt(tn__strategy *strategy, tn__attempt attempt) {
    for (int i = 0; i < strategy->count; i++)
        if (memcmp(&strategy->attempts[i], &attempt, sizeof attempt) == 0)
            return;
    strategy->attempts[strategy->count++] = attempt;
}

/* Multigrid is set up on the host. A GPU has finished with Jacobi by then, but a CPU is far from it. */
static bool multigrid_pays(const tn_sparse *a) {
    tn_device_info info;
    return a->csr.rows >= 20000 && tn_device_describe(a->packed.device, &info, sizeof info) == TN_OK &&
           info.kind != TN_DEVICE_GPU;
}

tn__strategy tn__choose_strategy(const tn__system *system, const tn_solve_options *options) {
    tn__strategy strategy = {0};
    tn_method method = options->method;
    tn_preconditioner_kind precond = options->preconditioner ? options->preconditioner->info.kind : options->precond;
    if (!system->matrix && precond == TN_PRECOND_AUTO)
        precond = TN_PRECOND_NONE;
    need offer = method == TN_METHOD_AUTO || precond == TN_PRECOND_AUTO ? offer_of(system) : ANY_MATRIX;
    if (precond == TN_PRECOND_AUTO && offer == DEFINITE && multigrid_pays(system->matrix))
        add_attempt(&strategy, (tn__attempt){method == TN_METHOD_AUTO ? TN_METHOD_CG : method, TN_PRECOND_AMG, 0});
    for (size_t i = 0; i < TN__COUNT(candidates); i++) {
        tn__attempt attempt = candidates[i].attempt;
        if (candidates[i].need > offer)
            continue;
        if (method != TN_METHOD_AUTO)
            attempt.method = method;
        if (precond != TN_PRECOND_AUTO)
            attempt = (tn__attempt){attempt.method, precond, 0};
        add_attempt(&strategy, attempt);
    }
    return strategy;
}
