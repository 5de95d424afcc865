/* Evaluating a text over named tensors. */
#include "expr/function.h"
#include <tenon/expr.h>

static tn_status begin(tn__evaluation *evaluation, const char *names, size_t n) {
    TN__TRY(tn__variables_parse(tn__substring_of(names ? names : ""), &evaluation->variables));
    size_t named = evaluation->variables.count;
    if (named != n || (n && !evaluation->tensors))
        return tn__raise(TN_ERR_ARGUMENT, "%zu names are given for %zu tensors", named, evaluation->tensors ? n : 0);
    for (size_t i = 0; i < n; i++) {
        tn__tensor_info info;
        if (!tn__inspect(evaluation->tensors[i], &info))
            return tn__frame_status();
        if (!evaluation->device)
            evaluation->device = info.device;
    }
    return evaluation->device ? TN_OK : tn__raise(TN_ERR_DEVICE, "there is neither a device nor a tensor on one");
}

/* A float that met no tensor is Python's, so it keeps its precision if the device can. */
static tn_tensor tensor_of_result(tn_device *device, const tn__expr_value *value) {
    tn_device_info info;
    bool precise = tn__has_f64(value) || ((value->kind == TN__VALUE_REAL || value->kind == TN__VALUE_COMPLEX) &&
                                          tn_device_describe(device, &info, sizeof info) == TN_OK && info.has_f64);
    return tn__array_of(value, device, NULL, precise ? TN_F64 : TN_F32);
}

static tn_status hand_over(tn_device *device, const tn__expr_value *value, size_t room, size_t *count,
                           tn_tensor *results) {
    bool several = value->kind == TN__VALUE_SEQUENCE && !value->is_list && tn__has_tensor(value);
    *count = several ? value->count : 1;
    if (*count > room)
        return tn__raise(TN_ERR_ARGUMENT, "the expression gives %zu tensors, and there is room for %zu", *count, room);
    for (size_t i = 0; i < *count; i++)
        results[i] = tensor_of_result(device, several ? &value->items[i] : value);
    return TN_OK;
}

static tn_status run_text(tn__evaluation *evaluation, const char *text, size_t room, size_t *count,
                          tn_tensor *results) {
    tn__program program;
    tn__expr_value value = {0};
    tn_status status = tn__program_parse(tn__substring_of(text), &program);
    if (status == TN_OK)
        status = tn__program_run(&program, evaluation, &value);
    if (status == TN_OK)
        status = hand_over(evaluation->device, &value, room, count, results);
    tn__program_free(&program);
    return status;
}

static tn_status evaluate(const char *operation, tn_device *dev, const char *text, const char *names, size_t n,
                          const tn_tensor *tensors, size_t *count, tn_tensor *results) {
    tn__enter(operation);
    if (!count || (*count && !results))
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the count or the results are NULL"));
    size_t room = *count;
    for (*count = 0; *count < room; ++*count)
        results[*count] = TN_NONE;
    *count = 0;
    tn__evaluation evaluation = {.device = dev, .tensors = tensors};
    tn_status status = text ? begin(&evaluation, names, n) : tn__raise(TN_ERR_ARGUMENT, "the text is NULL");
    if (status == TN_OK)
        status = run_text(&evaluation, text, room, count, results);
    tn__evaluation_end(&evaluation);
    tn__free(evaluation.variables.sorted);
    return tn__leave_many(status, room, results);
}

tn_tensor tn_expr(tn_device *dev, const char *text, const char *names, size_t n, const tn_tensor *tensors) {
    size_t count = 1;
    tn_tensor result = TN_NONE;
    evaluate(__func__, dev, text, names, n, tensors, &count, &result);
    return result;
}

tn_status tn_expr_many(tn_device *dev, const char *text, const char *names, size_t n, const tn_tensor *tensors,
                       size_t *count, tn_tensor *results) {
    return evaluate(__func__, dev, text, names, n, tensors, count, results);
}
