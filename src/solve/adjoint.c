/* The gradient of a solve. A change in x = A^-1 b is A^-1 (db - dA x), so its history has two nodes: the load
 * b - A x, with x held fixed, and A^-1 of that. Both inputs then share the one adjoint solve of the second. */
#include "base/memory.h"
#include "solve/preconditioners/preconditioner.h"
#include "solve/solve.h"

/* A solve that has run. It holds references to its matrix, its preconditioner, its null space and x. */
typedef struct record {
    tn__system system;
    tn_solve_options options;
    bool transposed; /* it was a solve with A^T */
    tn_tensor x;     /* without history */
} record;

static void release(void *user) {
    record *r = user;
    tn_sparse_free((tn_sparse *)r->system.matrix);
    tn_preconditioner_free((tn_preconditioner *)r->system.preconditioner);
    tn_free(r->x);
    tn_free(r->system.null_space);
    tn__free(r);
}

/* A node with its own copy of the record. */
static tn_tensor node(const record *r, tn_tensor value, size_t n, const tn_tensor *inputs,
                      tn_gradient_callback gradient) {
    record *copy = tn__allocate(1, sizeof *copy);
    if (!copy)
        return tn__failed(tn__out_of_memory());
    *copy = *r;
    copy->x = tn_keep(r->x);
    if (r->system.matrix)
        tn__sparse_retain(r->system.matrix);
    tn__preconditioner_retain(r->system.preconditioner);
    if (!tn__is_none(r->system.null_space))
        copy->system.null_space = tn_keep(r->system.null_space);
    return tn_custom_gradient(value, n, inputs, gradient, copy, release);
}

static tn_tensor with_history(const record *r, tn_tensor b);

/* The inputs are b and, unless the system is an operator, the matrix's values. */
static tn_tensor load_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                               void *user) {
    (void)output, (void)n;
    const record *r = user;
    if (which == 0)
        return cotangent;
    tn_tensor x = with_history(r, inputs[0]);
    return tn_negative(r->transposed ? tn__sparse_value_gradient(r->system.matrix, x, cotangent)
                                     : tn__sparse_value_gradient(r->system.matrix, cotangent, x));
}

/* Turns a system into that of the transpose. The caller frees `preconditioner`, even on failure. */
static tn_status transpose(tn__system *system, tn_preconditioner **preconditioner) {
    tn_linear_callback apply = system->callbacks.apply;
    system->callbacks.apply = system->callbacks.apply_transposed;
    system->callbacks.apply_transposed = apply;
    if (system->matrix && !tn__sparse_survey(system->matrix)->is_own_transpose)
        TN__TRY(tn__sparse_variant(system->matrix, TN__TRANSPOSED, &system->matrix));
    return system->preconditioner ? tn__preconditioner_transposed(system->preconditioner, preconditioner) : TN_OK;
}

/* Solves again for another right-hand side, with the matrix or the transpose that the record names. */
static tn_tensor solve_again(const record *r, tn_tensor b, tn_solve_report *report) {
    tn__system system = r->system;
    tn_solve_options options = r->options;
    tn_preconditioner *transposed = NULL, *used = NULL;
    tn_status status = r->transposed ? transpose(&system, &transposed) : TN_OK;
    options.preconditioner = transposed ? transposed : system.preconditioner;
    tn_tensor x = status == TN_OK ? tn__solve(&system, b, &options, report, &used) : tn__failed(status);
    tn_preconditioner_free(transposed);
    tn_preconditioner_free(used);
    return x;
}

static tn_tensor inverse_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n,
                                  const tn_tensor *inputs, void *user) {
    (void)which, (void)output, (void)n, (void)inputs;
    record adjoint = *(const record *)user;
    adjoint.transposed = !adjoint.transposed;
    if (!adjoint.system.matrix && !adjoint.system.callbacks.apply_transposed)
        return tn__fail(TN_ERR_UNSUPPORTED, "the gradient of a solve needs the operator's `apply_transposed`");
    tn_solve_report report = {.size = sizeof report};
    adjoint.x = solve_again(&adjoint, cotangent, &report);
    if (tn_check(adjoint.x) != TN_OK && report.message[0] != '\0') {
        tn_status status = tn_check(adjoint.x);
        tn__frame_clear();
        return tn__fail(status, "in the adjoint solve, %s", report.message);
    }
    return with_history(&adjoint, cotangent);
}

static tn_tensor with_history(const record *r, tn_tensor b) {
    const tn_sparse *a = r->system.matrix;
    tn_tensor load = node(r, b, a ? 2 : 1, (tn_tensor[]){b, a ? a->values : TN_NONE}, load_gradient);
    return node(r, r->x, 1, &load, inverse_gradient);
}

tn_tensor tn__solution_with_history(const tn__system *system, const tn_solve_options *options, tn_tensor b,
                                    tn_tensor x) {
    if (system->transposed)
        return tn__refuse_gradients(x, TN_TENSORS(b, system->matrix->values), "lsmr");
    record r = {.system = *system, .x = tn_detach(x)};
    r.system.found_null_space = false;      /* any part of a cotangent may lie in it */
    r.system.callbacks.row_sizes = TN_NONE; /* they are not those of the transpose */
    tn_solve_defaults(&r.options, sizeof r.options);
    r.options.method = options->method;
    r.options.precond = system->matrix ? options->precond : TN_PRECOND_NONE;
    r.options.rtol = options->rtol > 0 ? options->rtol : tn__default_tolerance(system->type);
    r.options.max_iterations = options->max_iterations;
    r.options.allow_unconverged = options->allow_unconverged;
    r.options.mixed_precision = options->mixed_precision;
    r.options.restart = options->restart;
    r.options.shadows = options->shadows;
    r.options.degree = options->degree;

    /* Nothing says that a callback outlives the solve, and what Tenon picked for a matrix may not suit its transpose.
     */
    const tn_preconditioner *m = system->preconditioner;
    bool was_picked = m && !options->preconditioner && options->precond == TN_PRECOND_AUTO && !m->direct;
    if (m && (m->callback || (was_picked && tn__sparse_survey(m->matrix)->asymmetric_row >= 0)))
        r.system.preconditioner = NULL;
    return with_history(&r, b);
}
