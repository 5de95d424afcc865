/* The user's element-wise functions. Applying one runs its program, so it is a composite like any other. */
#include "expr/function.h"
#include <stdatomic.h>
#include <tenon/expr.h>
#include <tenon/grad.h>

enum { MOST_PARAMETERS = 8 };

/* A program and the text that it points into; NULL if there is none. */
typedef struct body {
    char *text;
    tn__program program;
} body;

struct tn_formula {
    atomic_size_t references; /* the user's, and one for each result that may need the derivatives */
    char *parameters;
    tn__variables variables; /* which point into them */
    body value, derivatives[MOST_PARAMETERS];
    bool has_derivatives;
};

static void free_body(body *b) {
    tn__program_free(&b->program);
    tn__free(b->text);
}

void tn_formula_free(tn_formula *formula) {
    if (!formula || atomic_fetch_sub(&formula->references, 1) > 1)
        return;
    free_body(&formula->value);
    for (size_t i = 0; i < MOST_PARAMETERS; i++)
        free_body(&formula->derivatives[i]);
    tn__free(formula->variables.sorted);
    tn__free(formula->parameters);
    tn__free(formula);
}

static void release(void *formula) { tn_formula_free(formula); }

static void check_term(const tn__term *term, const tn__variables *parameters) {
    const tn__listing *function;
    size_t index;
    tn__expr_value constant;
    switch (term->kind) {
    case TN__TERM_LITERAL:
    case TN__TERM_LARGE:
    case TN__TERM_KEYWORD:
        return;
    case TN__TERM_NAME:
        if (!tn__variables_find(parameters, term->name, &index) && !tn__constant_named(term->name, &constant))
            tn__refuse_name(term->name, parameters);
        return;
    case TN__TERM_OPERATOR:
    case TN__TERM_CALL:
    case TN__TERM_METHOD:
        if (!(function = tn__function_named(term->name)))
            tn__refuse_name(term->name, NULL);
        else if (!function->topic->elementwise || (term->count == 1 && tn__substring_is(term->name, "where")))
            tn__fail(TN_ERR_FORMAT, "'%.*s' is not element-wise", TN__SUBSTRING(term->source));
        return;
    default:
        tn__fail(TN_ERR_FORMAT, "a formula cannot have indices, attributes, tuples or lists");
    }
}

static tn_status define_body(body *b, const char *text, const tn__variables *parameters) {
    b->text = tn__copy_string(text);
    if (!b->text)
        return tn__out_of_memory();
    TN__TRY(tn__program_parse(tn__substring_of(b->text), &b->program));
    for (size_t i = 0; i < b->program.count; i++) {
        check_term(&b->program.terms[i], parameters);
        tn_status status = tn__frame_status();
        if (status != TN_OK) {
            tn__frame_clear();
            return tn__program_blame(&b->program, b->program.terms[i].source.text, (tn__substring){0}, status);
        }
    }
    return TN_OK;
}

static tn_status define(tn_formula *formula, const char *parameters, const char *text, const char *const *derivatives) {
    formula->parameters = tn__copy_string(parameters);
    if (!formula->parameters)
        return tn__out_of_memory();
    tn__substring rest = tn__substring_of(formula->parameters), name;
    TN__TRY(tn__variables_parse(rest, &formula->variables));
    const tn__variables *names = &formula->variables;
    if (names->count < 1 || names->count > MOST_PARAMETERS)
        return tn__raise(TN_ERR_ARGUMENT, "a formula has 1 to %d parameters", MOST_PARAMETERS);
    TN__TRY(define_body(&formula->value, text, names));
    for (size_t i = 0; derivatives && tn__substring_next(&rest, ',', &name); i++) {
        tn_status status = derivatives[i] ? define_body(&formula->derivatives[i], derivatives[i], names) : TN_OK;
        if (status != TN_OK)
            return tn__raise(status, "the derivative by %.*s: %s", TN__SUBSTRING(name), tn__cause());
        formula->has_derivatives |= derivatives[i] != NULL;
    }
    return TN_OK;
}

tn_status tn_formula_create(const char *parameters, const char *text, const char *const *derivatives,
                            tn_formula **formula) {
    tn__enter(__func__);
    if (formula)
        *formula = NULL;
    if (!parameters || !text || !formula)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the parameters, the text or the output is NULL"));
    tn_formula *made = tn__allocate_zeroed(1, sizeof *made);
    if (!made)
        return tn__leave_status(tn__out_of_memory());
    atomic_init(&made->references, 1);
    tn_status status = tn__leave_status(define(made, parameters, text, derivatives));
    if (status == TN_OK)
        *formula = made;
    else
        tn_formula_free(made);
    return status;
}

/* A tensor, or a weak scalar if the body met none. */
static tn_tensor run(const tn_formula *formula, const body *b, tn_device *device, const tn_tensor *arguments) {
    tn__evaluation evaluation = {.device = device, .variables = formula->variables, .tensors = arguments};
    tn__expr_value value = {0};
    tn_status status = tn__program_run(&b->program, &evaluation, &value);
    tn__evaluation_end(&evaluation);
    if (status != TN_OK)
        return tn__failed(status);
    return tn__is_number(&value) ? tn__weak_scalar(&value) : tn__array_of(&value, device, NULL, TN_F32);
}

static bool mentions(const tn_formula *formula, size_t parameter) {
    const tn__program *program = &formula->value.program;
    for (size_t i = 0, index; i < program->count; i++)
        if (program->terms[i].kind == TN__TERM_NAME &&
            tn__variables_find(&formula->variables, program->terms[i].name, &index) && index == parameter)
            return true;
    return false;
}

/* Differentiates the value's own body. The argument gets a node of its own, since the others may depend on it. */
static tn_tensor work_out_gradient(const tn_formula *formula, size_t which, tn_tensor cotangent,
                                   const tn_tensor *inputs) {
    tn_tensor arguments[MOST_PARAMETERS], gradient;
    memcpy(arguments, inputs, formula->variables.count * sizeof *arguments);
    arguments[which] = tn_custom_gradient(inputs[which], 1, &inputs[which], tn__pass_through, NULL, NULL);
    tn_tensor value =
        tn_cast(run(formula, &formula->value, tn_device_of(cotangent), arguments), tn_dtype_of(cotangent));
    tn_vjp(tn__broadcast(value, tn_shape_of(cotangent)), cotangent, 1, &arguments[which], &gradient);
    return gradient;
}

static tn_tensor gradient_of(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                             void *user) {
    (void)output, (void)n;
    const tn_formula *formula = user;
    const body *derivative = &formula->derivatives[which];
    if (!derivative->text)
        return mentions(formula, which) ? work_out_gradient(formula, which, cotangent, inputs) : TN_NONE;
    tn_tensor product = tn_mul(cotangent, run(formula, derivative, tn_device_of(cotangent), inputs));
    return tn_cast(tn__sum_to(product, tn_shape_of(inputs[which])), tn_dtype_of(inputs[which]));
}

/* Widens the arguments into `wide`, and finds the device, the shape and the promoted type of those that are tensors. */
static bool inspect_arguments(size_t n, const tn_tensor *arguments, tn_tensor *wide, tn__tensor_info *common) {
    *common = (tn__tensor_info){.type = TN_BOOL};
    for (size_t i = 0; i < n; i++) {
        tn__tensor_info info;
        if (!tn__inspect(arguments[i], &info))
            return false;
        wide[i] = tn__as(arguments[i], tn__widened(info.type));
        if (!info.device)
            continue;
        if (!tn__shape_broadcast(&common->shape, &info.shape, &common->shape))
            return tn__refuse(TN_ERR_SHAPE, "%s does not broadcast with %s", tn__tensor_label(&info).text,
                              tn__shape_label(&common->shape).text);
        common->device = info.device;
        common->type = tn__promote(common->type, info.type);
    }
    return true;
}

static tn_tensor apply(tn_formula *formula, size_t n, const tn_tensor *arguments) {
    if (!formula || !arguments)
        return tn__fail(TN_ERR_ARGUMENT, "the formula or its arguments are NULL");
    if (n != formula->variables.count)
        return tn__fail(TN_ERR_ARGUMENT, "a formula of (%s) cannot take %zu arguments", formula->parameters, n);
    tn_tensor wide[MOST_PARAMETERS];
    tn__tensor_info common, info;
    if (!inspect_arguments(n, arguments, wide, &common))
        return TN_NONE;
    tn_tensor value = run(formula, &formula->value, common.device, wide);
    if (!common.device)
        return value;
    if (!tn_device_of(value)) /* a constant, which takes its type as if it had met the arguments */
        value = tn_add(value, tn__filled(common.device, tn__widened(common.type), TN_SCALAR, 0));
    value = tn__broadcast(value, common.shape);
    if (!tn__inspect_tensor(value, &info))
        return TN_NONE;
    if (formula->has_derivatives && tn__is_float(info.type)) {
        for (size_t i = 0; i < n; i++)
            if (!tn_device_of(wide[i]))
                wide[i] = tn__materialise(wide[i], common.device, info.type);
        atomic_fetch_add(&formula->references, 1);
        value = tn_custom_gradient(value, n, wide, gradient_of, formula, release);
    }
    return tn__is_half(common.type) && info.type == TN_F32 ? tn_cast(value, common.type) : value;
}

tn_tensor tn_formula_apply(tn_formula *formula, size_t n, const tn_tensor *arguments) {
    tn__enter(__func__);
    return tn__leave(apply(formula, n, arguments));
}
