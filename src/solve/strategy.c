#include "solve/strategy.h"

#include "base/memory.h"
#include "solve/columns.h"
#include "solve/preconditioners/preconditioner.h"
#include <string.h>

/* Of a complex matrix, the second and third mean Hermitian. Of a real one, the last means the second. */
typedef enum need { ANY_MATRIX, SYMMETRIC, DEFINITE, COMPLEX_SYMMETRIC } need;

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
    [TN_METHOD_DIRECT] = {"direct", tn__direct_step, ANY_MATRIX},
    [TN_METHOD_MINRES] = {"minres", tn__minres, SYMMETRIC},
    [TN_METHOD_BICGSTABL] = {"bicgstabl", tn__bicgstabl, ANY_MATRIX},
    [TN_METHOD_FCG] = {"fcg", tn__fcg, DEFINITE},
    [TN_METHOD_LSMR] = {"lsmr", tn__lsmr, ANY_MATRIX},
    [TN_METHOD_COCG] = {"cocg", tn__cocg, COMPLEX_SYMMETRIC},
};

const char *tn_method_name(tn_method method) {
    return (unsigned)method < TN__COUNT(methods) ? methods[method].name : "?";
}

tn__method *tn__method_of(tn_method method) {
    return (unsigned)method < TN__COUNT(methods) ? methods[method].run : NULL;
}

tn_status tn__check_method(tn_method method, const tn_sparse *a, tn_outcome *outcome) {
    const tn__survey *survey = tn__sparse_survey(a);
    *outcome = TN_OUTCOME_REFUSED;
    if (methods[method].need == COMPLEX_SYMMETRIC && survey->is_complex)
        return tn__require_complex_symmetry(survey, methods[method].name);
    if (methods[method].need != ANY_MATRIX && !survey->is_nearly_symmetric)
        return tn__require_symmetry(survey, methods[method].name);
    if (methods[method].need != DEFINITE || tn__has_one_sign(survey))
        return TN_OK;
    *outcome = TN_OUTCOME_INDEFINITE;
    TN__TRY(tn__sparse_fetch(a));
    return tn__require_one_sign(&a->csr, survey, methods[method].name);
}

bool tn__needs_fixed_rows_solved(tn_method method, const tn__survey *survey) {
    return methods[method].need != ANY_MATRIX && survey->is_nearly_symmetric && survey->fixed_rows > 0 &&
           (survey->asymmetric_row >= 0 || (survey->indefinite_row >= 0 && tn__has_one_sign(survey)));
}

bool tn__keeps_scalars_real(const tn_preconditioner *given, tn_preconditioner_kind kind) {
    return (!given || given->is_complex) && !tn__is_complex_linear(kind);
}

/* From the cheapest to the sturdiest. */
static const struct candidate {
    tn__attempt attempt;
    need need;
} candidates[] = {
    {{TN_METHOD_CG, TN_PRECOND_JACOBI, 0}, DEFINITE},
    {{TN_METHOD_CG, TN_PRECOND_AMG, 0}, DEFINITE},
    {{TN_METHOD_CG, TN_PRECOND_IC, 0}, DEFINITE},
    {{TN_METHOD_MINRES, TN_PRECOND_NONE, 0}, SYMMETRIC},
    {{TN_METHOD_COCG, TN_PRECOND_JACOBI, 0}, COMPLEX_SYMMETRIC},
    {{TN_METHOD_BICGSTAB, TN_PRECOND_JACOBI, 0}, ANY_MATRIX},
    {{TN_METHOD_GMRES, TN_PRECOND_ILU, 0}, ANY_MATRIX},
    {{TN_METHOD_IDR, TN_PRECOND_ILU, 2}, ANY_MATRIX},
    {{TN_METHOD_IDR, TN_PRECOND_ILUT, 0}, ANY_MATRIX},
    {{TN_METHOD_IDR, TN_PRECOND_NONE, 0}, ANY_MATRIX},
    {{TN_METHOD_GMRES, TN_PRECOND_NONE, 0}, ANY_MATRIX},
};

/* The most that the system looks like. */
static need offer_of(const tn__system *system) {
    const tn_sparse *a = system->matrix;
    if (!a)
        return system->callbacks.apply_transposed == system->callbacks.apply ? DEFINITE : ANY_MATRIX;
    if (!tn__sparse_survey(a)->is_nearly_symmetric)
        return tn__is_complex_symmetric(tn__sparse_survey(a)) ? COMPLEX_SYMMETRIC : ANY_MATRIX;
    return tn__has_one_sign(tn__sparse_survey(a)) ? DEFINITE : SYMMETRIC;
}

static bool meets(need offer, need wanted) {
    return wanted == ANY_MATRIX || wanted == offer || (wanted == SYMMETRIC && offer == DEFINITE);
}

static void add_attempt(tn__strategy *strategy, tn__attempt attempt) {
    for (int i = 0; i < strategy->count; i++)
        if (memcmp(&strategy->attempts[i], &attempt, sizeof attempt) == 0)
            return;
    strategy->attempts[strategy->count++] = attempt;
}

/* Diffusion, with or without convection that is stabilised, which smoothers and multigrid cope with. */
static bool looks_elliptic(const tn__survey *survey) {
    return tn__looks_definite(survey) || (tn__has_one_sign(survey) && survey->dominance < 2);
}

double tn__likely_iterations(const tn__survey *survey, const tn__attempt *attempt) {
    if (attempt->precond == TN_PRECOND_AMG)
        return survey->is_nearly_symmetric ? 25 : 60;
    if (attempt->precond == TN_PRECOND_SCHUR)
        return 200;
    return looks_elliptic(survey) ? 300 : 5000;
}

bool tn__is_default(const tn__system *system, const tn_solve_options *options) {
    return system->matrix && options->method == TN_METHOD_AUTO && options->precond == TN_PRECOND_AUTO &&
           !options->preconditioner;
}

/* A GPU may finish with Jacobi in the time of multigrid's setup, but a CPU is far from it. */
static void add_multigrid(tn__strategy *strategy, const tn_sparse *a, tn_method method, bool on_gpu) {
    const tn__survey *survey = tn__sparse_survey(a);
    bool is_definite = tn__looks_definite(survey);
    if (method == TN_METHOD_AUTO)
        method = is_definite ? TN_METHOD_CG : survey->is_nearly_symmetric ? TN_METHOD_MINRES : TN_METHOD_BICGSTAB;
    if (a->csr.rows < 20000 || (!is_definite && !strategy->is_default))
        return;
    if (looks_elliptic(survey)) {
        bool suits_cocg = method == TN_METHOD_BICGSTAB && strategy->is_default && tn__is_complex_symmetric(survey);
        if (on_gpu)
            add_attempt(strategy, (tn__attempt){suits_cocg ? TN_METHOD_COCG : method, TN_PRECOND_JACOBI, 0});
        add_attempt(strategy, (tn__attempt){method, TN_PRECOND_AMG, 0});
    } else if (survey->is_nearly_symmetric) {
        add_attempt(strategy, (tn__attempt){method, TN_PRECOND_SCHUR, 0});
    }
}

tn__strategy tn__choose_strategy(const tn__system *system, const tn_solve_options *options, bool on_gpu) {
    tn__strategy strategy = {.is_default = tn__is_default(system, options)};
    tn_method method = options->method;
    const tn_preconditioner *given = options->preconditioner;
    tn_preconditioner_kind precond = given ? given->info.kind : options->precond;
    if (method == TN_METHOD_LSMR && precond == TN_PRECOND_AUTO && tn__has_uneven_columns(system->transposed))
        precond = TN_PRECOND_JACOBI;
    if ((!system->matrix || method == TN_METHOD_LSMR) && precond == TN_PRECOND_AUTO)
        precond = TN_PRECOND_NONE;
    /* The factors of another matrix are only a preconditioner. */
    if (method == TN_METHOD_DIRECT ||
        (method == TN_METHOD_AUTO && precond == TN_PRECOND_DIRECT && (!given || given->matrix == system->matrix))) {
        add_attempt(&strategy, (tn__attempt){TN_METHOD_DIRECT, TN_PRECOND_DIRECT, 0});
        return strategy;
    }
    need offer = method == TN_METHOD_AUTO || precond == TN_PRECOND_AUTO ? offer_of(system) : ANY_MATRIX;
    if (offer == COMPLEX_SYMMETRIC && precond != TN_PRECOND_AUTO && tn__keeps_scalars_real(given, precond))
        offer = ANY_MATRIX;
    if (precond == TN_PRECOND_AUTO)
        add_multigrid(&strategy, system->matrix, method, on_gpu);
    for (size_t i = 0; i < TN__COUNT(candidates); i++) {
        tn__attempt attempt = candidates[i].attempt;
        if (!meets(offer, candidates[i].need))
            continue;
        if (method != TN_METHOD_AUTO)
            attempt.method = method;
        if (precond != TN_PRECOND_AUTO)
            attempt = (tn__attempt){attempt.method, precond, 0};
        add_attempt(&strategy, attempt);
    }
    if (strategy.is_default)
        add_attempt(&strategy, (tn__attempt){TN_METHOD_DIRECT, TN_PRECOND_DIRECT, 0});
    return strategy;
}
