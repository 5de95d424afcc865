/* Opening, describing and closing a model. */
#include "onnx/model.h"

#include "base/text.h"
#include "io/source.h"
#include <stddef.h>
#include <string.h>

/* Steps and values may take this much memory, and so much more for each byte of the file. That bounds what functions
 * that call each other can expand to. */
enum { BASE_ROOM = 32 << 20, ROOM_PER_BYTE = 256 };

typedef union tn__onnx_block {
    union tn__onnx_block *next;
    max_align_t alignment;
} block;

void *tn__onnx_allocate(tn_onnx *model, size_t count, size_t size) {
    size_t bytes = sizeof(block) + count * size;
    if (bytes > model->room) {
        tn__fail(TN_ERR_FORMAT, "the model's functions expand to too many nodes");
        return NULL;
    }
    block *made = tn__allocate_zeroed(bytes, 1);
    if (!made) {
        tn__failed(tn__out_of_memory());
        return NULL;
    }
    model->room -= bytes;
    made->next = model->blocks, model->blocks = made;
    return made + 1;
}

void tn_onnx_close(tn_onnx *model) {
    if (!model)
        return;
    tn__traces_free(&model->traces);
    for (tn__onnx_value *value = model->values; value; value = value->next) {
        tn__onnx_clear(value);
        tn__free(value->reals); /* of a parameter */
    }
    for (block *at = model->blocks, *next; at; at = next) {
        next = at->next;
        tn__free(at);
    }
    tn__onnx_free_proto(model->proto);
    tn_close(model->host);
    tn__free(model);
}

static bool check_declared(const char *kind, size_t count, const TnOnnx__ValueInfoProto *const *declared) {
    for (size_t i = 0; i < count; i++) {
        tn_onnx_info info;
        tn__enter(__func__);
        tn__onnx_describe(declared[i], &info);
        if (!tn__onnx_leave(kind, info.name))
            return false;
    }
    return true;
}

/* The model's own `host` gets no more memory than its device has. */
static bool open_host(tn_onnx *model) {
    tn_device_info info;
    tn_open_options options;
    tn_open_defaults(&options, sizeof options);
    if (!tn__passes(tn_device_describe(model->device, &info, sizeof info)))
        return false;
    options.memory_bytes = info.memory_bytes;
    return tn__passes(tn_open_with("host", &model->host, &options));
}

static bool rewrite_all(tn_onnx *model, tn__onnx_graph *graph, tn__onnx_rewrite *rewrite) {
    for (const tn__onnx_step *step = graph->first; step; step = step->next)
        for (size_t i = 0; i < TN__COUNT(step->bodies); i++)
            if (step->bodies[i] && !rewrite_all(model, step->bodies[i], rewrite))
                return false;
    return rewrite(model, graph);
}

/* Sharing comes first, so that equal inputs are the same value, and again for the steps that fusing adds. */
static bool simplify(tn_onnx *model) {
    static tn__onnx_rewrite *const rewrites[] = {tn__onnx_share, tn__onnx_fuse, tn__onnx_share, tn__onnx_merge};
    for (size_t i = 0; i < TN__COUNT(rewrites); i++)
        if (!(model->is_trained && rewrites[i] == tn__onnx_merge) &&
            !(rewrite_all(model, model->graph, rewrites[i]) && tn__onnx_order(model, model->graph)))
            return false;
    tn__onnx_drop_constants(model);
    return true;
}

static bool prepare(tn_onnx *model, const tn_onnx_options *o) {
    if (!open_host(model) || !tn__onnx_link(model))
        return false;
    tn__onnx_graph *graph = model->graph;
    if (!check_declared("the input", graph->input_count, graph->declared_inputs) ||
        !check_declared("the output", graph->output_count,
                        (const TnOnnx__ValueInfoProto *const *)graph->proto->output) ||
        !tn__onnx_order(model, graph) || !tn__onnx_load_constants(model, o->folder) || !simplify(model))
        return false;
    tn__onnx_plan_releases(graph);
    return !o->parameters || tn__onnx_join(model, o->parameters);
}

/* A model that has been parsed, and no more; or NULL. */
static tn_onnx *parsed(tn_device *dev, const void *data, size_t bytes, const tn_onnx_options *o) {
    tn_onnx *model = tn__allocate(1, sizeof *model);
    if (!tn__passes(model ? TN_OK : tn__out_of_memory()))
        return NULL;
    *model = (tn_onnx){.device = dev,
                       .float_type = o->float_type,
                       .is_trained = o->parameters != NULL,
                       .rng = {o->seed, 0},
                       .room = BASE_ROOM + ROOM_PER_BYTE * bytes};
    tn__passes(tn__onnx_parse(data, bytes, &model->proto));
    return model;
}

static bool take_options(tn_onnx **model, tn_onnx_options *o, const tn_onnx_options *given) {
    tn_onnx_defaults(o, sizeof *o);
    if (!model)
        return tn__refuse(TN_ERR_ARGUMENT, "the place for the model is NULL");
    *model = NULL;
    return tn__passes(tn__take_options(o, sizeof *o, given)) &&
           (o->float_type == TN_F32 || o->float_type == TN_F16 || o->float_type == TN_BF16 ||
            tn__refuse(TN_ERR_TYPE, "float_type must be f32, f16 or bf16, but is %s", tn_dtype_name(o->float_type)));
}

/* Ends the frame of an opening. `path` may be NULL. */
static tn_status finish(tn_onnx *made, const tn_onnx_options *o, const char *path, tn_onnx **model) {
    if (made && tn__frame_status() == TN_OK && prepare(made, o)) {
        *model = made;
        return tn__leave_status(TN_OK);
    }
    tn_onnx_close(made);
    tn_status status = tn__frame_status();
    tn__frame_clear();
    return tn__leave_status(made && path ? tn__blame_file(path, status) : status);
}

tn_status tn_onnx_open_memory_with(tn_device *dev, const void *data, size_t bytes, tn_onnx **model,
                                   const tn_onnx_options *options) {
    tn__enter("tn_onnx_open_memory");
    tn_onnx_options o;
    bool valid = take_options(model, &o, options) && (data || tn__refuse(TN_ERR_ARGUMENT, "the data is NULL"));
    return finish(valid ? parsed(dev, data, bytes, &o) : NULL, &o, NULL, model);
}

/* Protocol buffers end at 2 GiB, which also stops a pipe that does not end. */
static tn_status read_all(tn__source *source, tn__text *bytes) {
    size_t piece = source->is_measured ? source->limit + 1 : 1 << 20;
    for (size_t got = piece; got == piece;) {
        if (piece > INT32_MAX - bytes->length)
            return tn__raise(TN_ERR_FORMAT, "%s is larger than the 2 GiB that an ONNX file can hold", source->name);
        char *room = tn__text_extend(bytes, piece);
        TN__TRY(room ? tn__source_some(source, room, piece, &got) : tn__out_of_memory());
        bytes->length -= piece - got;
    }
    return TN_OK;
}

tn_status tn_onnx_open_with(tn_device *dev, const char *path, tn_onnx **model, const tn_onnx_options *options) {
    tn__enter("tn_onnx_open");
    tn_onnx_options o;
    tn__source source;
    if (!take_options(model, &o, options) || !(path || tn__refuse(TN_ERR_ARGUMENT, "the path is NULL")) ||
        !tn__passes(tn__source_open(path, &source)))
        return tn__leave_status(TN_OK);
    tn__text bytes = {0}, folder = {0};
    const char *slash = strrchr(path, '/');
    tn__text_add(&folder, slash ? path : ".", slash && slash > path ? (size_t)(slash - path) : 1);
    o.folder = o.folder ? o.folder : folder.data;
    bool read = tn__passes(tn__text_check(&folder)) && tn__passes(read_all(&source, &bytes));
    tn__source_close(&source);
    tn_onnx *made = read ? parsed(dev, bytes.data, bytes.length, &o) : NULL;
    tn__text_free(&bytes);
    tn_status status = finish(made, &o, path, model);
    tn__text_free(&folder);
    return status;
}

size_t tn_onnx_input_count(const tn_onnx *model) { return model ? model->graph->input_count : 0; }
size_t tn_onnx_output_count(const tn_onnx *model) { return model ? model->graph->output_count : 0; }

static tn_status describe(const char *operation, const TnOnnx__ValueInfoProto *declared, size_t index,
                          tn_onnx_info *info, size_t size) {
    tn__enter(operation);
    tn_onnx_info own;
    if (!declared || !info)
        return tn__leave_status(info ? tn__raise(TN_ERR_ARGUMENT, "the model has none of number %zu", index)
                                     : tn__raise(TN_ERR_ARGUMENT, "the place for the description is NULL"));
    tn__onnx_describe(declared, &own);
    tn__give_struct(info, size, &own, sizeof own);
    return tn__leave_status(TN_OK);
}

tn_status tn_onnx_describe_input(const tn_onnx *model, size_t index, tn_onnx_info *info, size_t size) {
    return describe(__func__, index < tn_onnx_input_count(model) ? model->graph->declared_inputs[index] : NULL, index,
                    info, size);
}

tn_status tn_onnx_describe_output(const tn_onnx *model, size_t index, tn_onnx_info *info, size_t size) {
    return describe(__func__, index < tn_onnx_output_count(model) ? model->graph->proto->output[index] : NULL, index,
                    info, size);
}
