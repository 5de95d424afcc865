#include "nn/parameters.h"

#include <string.h>

tn_status tn_parameters_create(tn_parameters **parameters) {
    tn__enter(__func__);
    if (!parameters)
        return tn__leave_status(tn__raise(TN_ERR_ARGUMENT, "the place for the set is NULL"));
    *parameters = tn__allocate_zeroed(1, sizeof **parameters);
    return tn__leave_status(*parameters ? TN_OK : tn__out_of_memory());
}

void tn__parameters_cut(tn_parameters *parameters, size_t count) {
    while (parameters->count > count) {
        const tn__parameter *last = &parameters->entries[--parameters->count];
        parameters->trained_count -= last->trained;
        tn__free(last->name);
        tn_free(last->tensor);
    }
}

void tn__parameters_clear(tn_parameters *parameters) {
    tn__parameters_cut(parameters, 0);
    tn__free(parameters->entries);
}

void tn_parameters_free(tn_parameters *parameters) {
    if (parameters)
        tn__parameters_clear(parameters);
    tn__free(parameters);
}

tn_tensor tn__parameters_add(tn_parameters *parameters, const char *name, tn_tensor value, bool trained) {
    tn__parameter entry = {tn__copy_string(name), tn_keep(value), trained};
    tn_status status =
        entry.name ? tn__reserve(&parameters->entries, &parameters->capacity, parameters->count + 1, sizeof entry)
                   : tn__out_of_memory();
    if (status == TN_OK)
        status = tn_assign(entry.tensor, value);
    if (status != TN_OK) {
        tn__free(entry.name);
        tn_free(entry.tensor);
        return tn__failed(status);
    }
    parameters->entries[parameters->count++] = entry;
    parameters->trained_count += trained;
    return entry.tensor;
}

static const tn__parameter *entry_named(const tn_parameters *parameters, const char *name) {
    for (size_t i = 0; i < parameters->count; i++)
        if (strcmp(parameters->entries[i].name, name) == 0)
            return &parameters->entries[i];
    return NULL;
}

static bool check_addition(const tn_parameters *parameters, const char *name, tn_tensor value, bool trained) {
    tn__tensor_info info;
    if (!parameters || !name)
        return tn__refuse(TN_ERR_ARGUMENT, "the %s is NULL", parameters ? "name" : "set");
    if (entry_named(parameters, name))
        return tn__refuse(TN_ERR_ARGUMENT, "the set already has \"%s\"", name);
    if (strncmp(name, TN__STATE_PREFIX, strlen(TN__STATE_PREFIX)) == 0)
        return tn__refuse(TN_ERR_ARGUMENT, "checkpoints keep names such as \"%s\" for the optimiser", name);
    if (!(trained ? tn__inspect_floats(value, name, &info) : tn__inspect_tensor(value, &info)))
        return false;
    return parameters->count == 0 || tn_device_of(parameters->entries[0].tensor) == info.device ||
           tn__refuse(TN_ERR_DEVICE, "\"%s\" is not on the device of the other parameters", name);
}

/* Ends a frame with a handle that the set owns, where tn__leave would make a new one. */
static tn_tensor leave_with_entry(tn_tensor handle) {
    if (tn__frame_status() != TN_OK)
        return tn__leave(TN_NONE);
    tn__leave_status(TN_OK);
    return handle;
}

static tn_tensor add(const char *operation, tn_parameters *parameters, const char *name, tn_tensor value,
                     bool trained) {
    tn__enter(operation);
    if (!check_addition(parameters, name, value, trained))
        return tn__leave(TN_NONE);
    return leave_with_entry(tn__parameters_add(parameters, name, value, trained));
}

tn_tensor tn_parameters_add(tn_parameters *parameters, const char *name, tn_tensor value) {
    return add(__func__, parameters, name, value, true);
}

tn_tensor tn_parameters_add_frozen(tn_parameters *parameters, const char *name, tn_tensor value) {
    return add(__func__, parameters, name, value, false);
}

size_t tn_parameters_count(const tn_parameters *parameters) { return parameters ? parameters->count : 0; }

tn_tensor tn_parameters_find(const tn_parameters *parameters, const char *name) {
    tn__enter(__func__);
    const tn__parameter *entry = parameters && name ? entry_named(parameters, name) : NULL;
    if (!entry)
        return tn__leave(tn__fail(TN_ERR_ARGUMENT, "the set has no \"%s\"", name ? name : ""));
    return leave_with_entry(entry->tensor);
}

tn_tensor tn_parameters_at(const tn_parameters *parameters, size_t index) {
    tn__enter(__func__);
    size_t count = tn_parameters_count(parameters);
    if (index >= count)
        return tn__leave(tn__fail(TN_ERR_INDEX, "there is no parameter %zu in a set of %zu", index, count));
    return leave_with_entry(parameters->entries[index].tensor);
}

const char *tn_parameters_name(const tn_parameters *parameters, size_t index) {
    return index < tn_parameters_count(parameters) ? parameters->entries[index].name : NULL;
}

bool tn_parameters_is_trained(const tn_parameters *parameters, size_t index) {
    return index < tn_parameters_count(parameters) && parameters->entries[index].trained;
}
