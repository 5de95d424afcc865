/* Checkpoints: one safetensors file, whose metadata holds the numbers that are not tensors. */
#include "nn/optimizer.h"

#include "base/os.h"
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/io.h>

enum { FORMAT_VERSION = 1 };

typedef enum field { VERSION, KIND, STEPS, RATE, SEED, COUNTER, FIELD_COUNT } field;
static const char *const field_keys[FIELD_COUNT] = {"tenon.checkpoint", "optimizer.kind", "optimizer.steps",
                                                    "optimizer.rate",   "rng.seed",       "rng.counter"};

/* The tensors of a checkpoint: the parameters, then the optimiser's state. */
typedef struct contents {
    size_t count;
    const char **names;
    tn_tensor *tensors;
} contents;

static tn_status list_contents(const char *path, const tn_parameters *parameters, const tn_optimizer *optimizer,
                               contents *list) {
    if (!path || !parameters)
        return tn__raise(TN_ERR_ARGUMENT, "the %s is NULL", path ? "set of parameters" : "path");
    if (optimizer && optimizer->parameters != parameters)
        return tn__raise(TN_ERR_ARGUMENT, "the optimiser trains another set of parameters");
    list->count = parameters->count + (optimizer ? optimizer->state.count : 0);
    list->names = tn__allocate(list->count, sizeof *list->names);
    list->tensors = tn__allocate(list->count, sizeof *list->tensors);
    if (!list->names || !list->tensors)
        return tn__out_of_memory();
    for (size_t i = 0; i < list->count; i++) {
        const tn__parameter *entry = optimizer && i >= parameters->count
                                         ? &optimizer->state.entries[i - parameters->count]
                                         : &parameters->entries[i];
        list->names[i] = entry->name;
        list->tensors[i] = entry->tensor;
    }
    return TN_OK;
}

static void free_contents(contents *list) {
    tn__free((void *)list->names);
    tn__free(list->tensors);
}

static tn_status write_checkpoint(const char *path, const contents *list, const tn_optimizer *optimizer,
                                  const tn_rng *rng) {
    char text[FIELD_COUNT][32] = {{0}};
    snprintf(text[VERSION], sizeof *text, "%d", FORMAT_VERSION);
    if (optimizer) {
        snprintf(text[KIND], sizeof *text, "%s", tn__optimizer_name(optimizer->kind));
        snprintf(text[STEPS], sizeof *text, "%" PRId64, optimizer->steps);
        void *locale = tn__os_c_locale_begin();
        snprintf(text[RATE], sizeof *text, "%.17g", optimizer->rate);
        tn__os_c_locale_end(locale);
    }
    if (rng) {
        snprintf(text[SEED], sizeof *text, "%" PRIu64, rng->seed);
        snprintf(text[COUNTER], sizeof *text, "%" PRIu64, rng->counter);
    }
    const char *keys[FIELD_COUNT], *values[FIELD_COUNT];
    tn_save_options options;
    tn_save_defaults(&options, sizeof options);
    options.format = TN_FORMAT_SAFETENSORS;
    options.metadata_keys = keys;
    options.metadata_values = values;
    for (int f = 0; f < FIELD_COUNT; f++) {
        keys[options.metadata_count] = field_keys[f];
        values[options.metadata_count] = text[f];
        options.metadata_count += text[f][0] != '\0';
    }
    return tn_archive_save_with(list->count, list->names, list->tensors, path, &options);
}

tn_status tn_checkpoint_save(const tn_parameters *parameters, const tn_optimizer *optimizer, const tn_rng *rng,
                             const char *path) {
    tn__enter(__func__);
    contents list = {0};
    tn_status status = list_contents(path, parameters, optimizer, &list);
    if (status == TN_OK)
        status = write_checkpoint(path, &list, optimizer, rng);
    free_contents(&list);
    return tn__leave_status(status);
}

/* A file that is being checked, and all that is wrong with it so far. */
typedef struct reading {
    tn_archive *archive;
    tn__text faults;
    size_t fault_count;
    uint64_t steps;
    double rate;
    tn_rng rng;
} reading;

/* Counts a fault, and gives the text to describe it in. */
static tn__text *fault(reading *r) {
    tn__text_put(&r->faults, r->fault_count++ ? "; " : "");
    return &r->faults;
}

static const char *field_text(reading *r, field f) {
    const char *text = tn_archive_metadata(r->archive, field_keys[f]);
    if (!text)
        tn__text_format(fault(r), "the metadata lacks %s", field_keys[f]);
    return text;
}

static uint64_t whole_field(reading *r, field f, uint64_t most) {
    const char *text = field_text(r, f);
    if (!text)
        return 0;
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (*text < '0' || *text > '9' || *end || errno || value > most)
        tn__text_format(fault(r), "%s is \"%s\", which is no count", field_keys[f], text);
    return value;
}

static void read_optimizer_fields(reading *r, const tn_optimizer *optimizer) {
    const char *kind = field_text(r, KIND), *own = tn__optimizer_name(optimizer->kind);
    if (!kind)
        return;
    if (strcmp(kind, own) != 0)
        tn__text_format(fault(r), "its optimiser is %s, not %s", kind, own);
    r->steps = whole_field(r, STEPS, INT64_MAX / 2);
    const char *rate = field_text(r, RATE);
    if (!rate)
        return;
    char *end;
    void *locale = tn__os_c_locale_begin();
    r->rate = strtod(rate, &end);
    tn__os_c_locale_end(locale);
    if (end == rate || *end || !(r->rate >= 0 && isfinite(r->rate)))
        tn__text_format(fault(r), "%s is \"%s\", which is no learning rate", field_keys[RATE], rate);
}

static tn_status check_tensor(reading *r, const char *name, tn_tensor tensor) {
    tn__tensor_info wanted, found;
    if (!tn__inspect_tensor(tensor, &wanted))
        return tn__frame_status();
    if (!tn_archive_has(r->archive, name)) {
        tn__text_format(fault(r), "\"%s\" is missing", name);
        return TN_OK;
    }
    TN__TRY(tn_archive_describe(r->archive, name, &found.type, &found.shape));
    bool converts = found.type == wanted.type || (tn__is_float(found.type) && tn__is_float(wanted.type));
    if (!converts || !tn__shape_equal(&found.shape, &wanted.shape))
        tn__text_format(fault(r), "\"%s\" is %s, not %s", name, tn__tensor_label(&found).text,
                        tn__tensor_label(&wanted).text);
    return TN_OK;
}

static tn_status check_file(reading *r, const char *path, const contents *list, const tn_optimizer *optimizer,
                            bool rng) {
    bool versioned = optimizer || rng || tn_archive_metadata(r->archive, field_keys[VERSION]);
    uint64_t version = versioned ? whole_field(r, VERSION, UINT64_MAX) : 0;
    if (version > FORMAT_VERSION && r->fault_count == 0)
        return tn__raise(TN_ERR_UNSUPPORTED, "%s is a checkpoint of version %" PRIu64 ", and this Tenon reads up to %d",
                         path, version, FORMAT_VERSION);
    if (optimizer)
        read_optimizer_fields(r, optimizer);
    if (rng) {
        r->rng.seed = whole_field(r, SEED, UINT64_MAX);
        r->rng.counter = whole_field(r, COUNTER, UINT64_MAX);
    }
    for (size_t i = 0; i < list->count; i++)
        TN__TRY(check_tensor(r, list->names[i], list->tensors[i]));
    TN__TRY(tn__text_check(&r->faults));
    if (r->fault_count > 0)
        return tn__raise(TN_ERR_FORMAT, "%s does not fit, in %zu way%s: %s", path, r->fault_count,
                         r->fault_count == 1 ? "" : "s", r->faults.data);
    return TN_OK;
}

/* Whether a parameter has the shape of a convolution's weight: several filters over a small window. Masks, position
 * embeddings and KV caches have four axes too, but a batch of one or a long side, and are read along their rows. */
static bool looks_like_filters(tn_tensor t) {
    enum { LONGEST_WINDOW_SIDE = 16 };
    tn_shape shape = tn_shape_of(t);
    return shape.rank == 4 && tn__is_float(tn_dtype_of(t)) && shape.size[0] > 1 &&
           tn__max(shape.size[2], shape.size[3]) <= LONGEST_WINDOW_SIDE;
}

/* One tensor without history, evaluated at once so that only one at a time exists in two forms. For inference, filters
 * are stored as convolutions read them. An optimiser's step would undo that, and then have another plan than the steps
 * of the run that is resumed. */
static tn_tensor load_like(tn_archive *archive, const char *name, tn_tensor like, bool for_inference) {
    tn__enter(__func__);
    tn_tensor t = tn__as(tn_archive_load(tn_device_of(like), archive, name), tn_dtype_of(like));
    bool channels_last = for_inference && looks_like_filters(like);
    if (channels_last)
        t = tn_copy(tn__channels_last(t));
    tn_eval(1, &t);
    return tn__leave(channels_last ? tn__channels_first(tn_detach(t)) : tn_detach(t));
}

static tn_status load_tensors(tn_archive *archive, const contents *list, bool for_inference) {
    tn_tensor *values = tn__allocate(list->count, sizeof *values);
    if (!values)
        return tn__out_of_memory();
    tn_status status = TN_OK;
    for (size_t i = 0; i < list->count && status == TN_OK; i++) {
        values[i] = load_like(archive, list->names[i], list->tensors[i], for_inference);
        status = tn__frame_status();
    }
    for (size_t i = 0; i < list->count && status == TN_OK; i++)
        status = tn_rebind(list->tensors[i], values[i]); /* it needs no memory, and so cannot fail part way */
    tn__free(values);
    return status;
}

tn_status tn_checkpoint_load(tn_parameters *parameters, tn_optimizer *optimizer, tn_rng *rng, const char *path) {
    tn__enter(__func__);
    contents list = {0};
    reading r = {0};
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    options.format = TN_FORMAT_SAFETENSORS;
    tn_status status = list_contents(path, parameters, optimizer, &list);
    if (status == TN_OK)
        status = tn_archive_open_with(path, &r.archive, &options);
    if (status == TN_OK)
        status = check_file(&r, path, &list, optimizer, rng != NULL);
    if (status == TN_OK)
        status = load_tensors(r.archive, &list, !optimizer);
    if (status == TN_OK && optimizer) {
        optimizer->steps = (int64_t)r.steps;
        optimizer->rate = r.rate;
    }
    if (status == TN_OK && rng)
        *rng = r.rng;
    tn_archive_close(r.archive);
    tn__text_free(&r.faults);
    free_contents(&list);
    return tn__leave_status(status);
}
