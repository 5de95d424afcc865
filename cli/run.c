/* tenon run: an ONNX model over files. */
#include "eval.h"
#include "workload.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { OUTPUT, TYPE, REPEAT, PROFILE };

/* The first runs plan, compile, and store what later ones read. */
enum { WARM_UP_RUNS = 2, HELP_WIDTH = 100 };

typedef struct job {
    tn_device *dev;
    tn_onnx *model;
    size_t input_count, output_count;
    const char **names; /* of the inputs, then of the outputs */
    tn_tensor *tensors; /* likewise */
    json_t *report;     /* NULL unless JSON is wanted */
} job;

typedef tn_status (*describer)(const tn_onnx *, size_t, tn_onnx_info *, size_t);

static void print_declared(const char *kind, const tn_onnx_info *info) {
    printf("%-6s %s: %s", kind, info->name, info->has_type ? tn_dtype_name(info->type) : "?");
    for (int d = 0; d < info->shape.rank; d++) {
        putchar(d ? ',' : '[');
        if (info->shape.size[d] >= 0)
            printf("%" PRId64, info->shape.size[d]);
        else
            fputs(info->size_names[d] ? info->size_names[d] : "?", stdout);
    }
    puts(!info->has_shape ? "[...]" : info->shape.rank ? "]" : "[]");
}

static json_t *declared_json(const tn_onnx_info *info) {
    json_t *shape = info->has_shape ? json_array() : NULL;
    for (int d = 0; d < info->shape.rank; d++)
        json_array_append_new(shape, info->shape.size[d] >= 0 ? json_integer(info->shape.size[d])
                                                              : json_pack("s?", info->size_names[d]));
    return json_pack("{s:s, s:s?, s:o?}", "name", info->name, "dtype",
                     info->has_type ? tn_dtype_name(info->type) : NULL, "shape", shape);
}

static json_t *list_declared(const job *j, const char *kind, describer describe) {
    json_t *list = j->report ? json_array() : NULL;
    tn_onnx_info info;
    size_t count = describe == tn_onnx_describe_input ? tn_onnx_input_count(j->model) : j->output_count;
    for (size_t i = 0; i < count && describe(j->model, i, &info, sizeof info) == TN_OK; i++) {
        if (list)
            json_array_append_new(list, declared_json(&info));
        else
            print_declared(kind, &info);
    }
    return list;
}

static void describe_model(const job *j) {
    json_object_set_new(j->report, "inputs", list_declared(j, "input", tn_onnx_describe_input));
    json_object_set_new(j->report, "outputs", list_declared(j, "output", tn_onnx_describe_output));
}

/* Floats take the declared type, since NumPy's default is f64; integers do if it is i64. */
static tn_tensor load_input(const job *j, const char *name, const char *file) {
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    for (size_t i = 0; i < tn_onnx_input_count(j->model); i++) {
        tn_onnx_info info;
        if (tn_onnx_describe_input(j->model, i, &info, sizeof info) == TN_OK && strcmp(info.name, name) == 0)
            options.has_type = info.has_type, options.type = info.type;
    }
    tn_tensor t = load_operand(j->dev, file, options);
    bool converts = tn_dtype_is_float(tn_dtype_of(t)) ? tn_dtype_is_float(options.type)
                                                      : options.type == TN_I64 && tn_dtype_of(t) != TN_U64;
    return options.has_type && converts ? tn_cast(t, options.type) : t;
}

static tn_status load_inputs(const job *j, char **operands) {
    for (size_t i = 0; i < j->input_count; i++) {
        char *equals = strchr(operands[i], '=');
        *equals = '\0';
        j->names[i] = operands[i];
        if (tn_check(j->tensors[i] = load_input(j, operands[i], equals + 1)) != TN_OK)
            return tn_check(j->tensors[i]);
    }
    return tn_eval(j->input_count, j->tensors);
}

/* Leaves the outputs in the current scope, computed. */
static tn_status run_model(const job *j) {
    tn_tensor *outputs = j->tensors + j->input_count;
    tn_status status = tn_onnx_run(j->model, j->names, j->input_count, j->tensors, j->output_count, outputs);
    status = status == TN_OK ? tn_eval(j->output_count, outputs) : status;
    return status == TN_OK ? tn_sync(j->dev) : status;
}

static tn_status run_times(const job *j, int count) {
    tn_status status = TN_OK;
    for (int i = 0; i < count && status == TN_OK; i++) {
        tn_scope scope = tn_scope_begin();
        status = run_model(j);
        tn_scope_end(scope);
    }
    return status;
}

static tn_status time_runs(const job *j, int count) {
    double start = now();
    tn_status status = run_times(j, count);
    double seconds = (now() - start) / count;
    if (status == TN_OK && j->report)
        json_object_set_new(j->report, "seconds", cli_json_real(seconds));
    else if (status == TN_OK)
        fprintf(stderr, "%.3f ms a run, the mean of %d\n", 1e3 * seconds, count);
    return status;
}

static void note_kernel(const char *kernel, double seconds, void *list) {
    if (list)
        json_array_append_new(list, json_pack("{s:s, s:o}", "kernel", kernel, "seconds", cli_json_real(seconds)));
    else
        fprintf(stderr, "%10.1f us  %s\n", 1e6 * seconds, kernel);
}

static tn_status profile_run(const job *j) {
    json_object_set_new(j->report, "kernels", json_array());
    tn_profile(j->dev, note_kernel, json_object_get(j->report, "kernels"));
    tn_status status = run_times(j, 1);
    return status == TN_OK ? tn_profile(j->dev, NULL, NULL) : status;
}

static tn_status give_outputs(const job *j, const char *file) {
    const char **names = j->names + j->input_count;
    const tn_tensor *outputs = j->tensors + j->input_count;
    tn_status status = TN_OK;
    json_object_set_new(j->report, "outputs", json_object());
    for (size_t i = 0; i < j->output_count && status == TN_OK; i++) {
        tn_onnx_info info;
        json_t *document;
        tn_onnx_describe_output(j->model, i, &info, sizeof info);
        names[i] = info.name;
        if (j->report && (status = tensor_json(outputs[i], !file, &document)) == TN_OK &&
            json_object_set_new(json_object_get(j->report, "outputs"), info.name, document) != 0)
            status = tn_check(tn_fail(TN_ERR_MEMORY, "cannot write the outputs as JSON"));
        if (!j->report && !file) {
            printf("%s:\n", info.name);
            status = tn_print(outputs[i], stdout);
        }
    }
    if (status != TN_OK || !file)
        return status;
    return is_archive(file) ? tn_archive_save(j->output_count, names, outputs, file) : tn_save(outputs[0], file);
}

static int run_on_inputs(const cli_arguments *arguments, job *j, int repeat) {
    const char *file = arguments->flags[OUTPUT];
    bool profiles = arguments->flags[PROFILE];
    if (file && !is_archive(file) && j->output_count != 1)
        return cli_fail("the model has %zu outputs; save them to an .npz or a .safetensors file", j->output_count);
    j->names = (const char **)calloc(j->input_count + j->output_count + 1, sizeof *j->names);
    j->tensors = calloc(j->input_count + j->output_count + 1, sizeof *j->tensors);
    if (!j->names || !j->tensors)
        return cli_fail("out of memory");
    tn_scope scope = tn_scope_begin_no_grad();
    bool done = load_inputs(j, arguments->operands + 1) == TN_OK &&
                run_times(j, repeat || profiles ? WARM_UP_RUNS : 0) == TN_OK &&
                (!repeat || time_runs(j, repeat) == TN_OK) && (!profiles || profile_run(j) == TN_OK) &&
                run_model(j) == TN_OK && give_outputs(j, file) == TN_OK;
    int status = done ? STATUS_DONE : cli_library_failure();
    tn_scope_end(scope);
    return status;
}

static int read_flags(const cli_arguments *arguments, tn_onnx_options *options, int32_t *repeat) {
    const char *type = arguments->flags[TYPE] ? arguments->flags[TYPE] : "f32";
    tn_onnx_defaults(options, sizeof *options);
    options->float_type = strcmp(type, "f16") == 0 ? TN_F16 : strcmp(type, "bf16") == 0 ? TN_BF16 : TN_F32;
    if (strcmp(type, tn_dtype_name(options->float_type)) != 0)
        return cli_usage_error("--type takes f32, f16 or bf16, not \"%s\"", type);
    for (int i = 1; i < arguments->operand_count; i++) {
        const char *equals = strchr(arguments->operands[i], '=');
        if (!equals || !equals[1])
            return cli_usage_error("expected NAME=FILE, not \"%s\"", arguments->operands[i]);
    }
    if (arguments->flags[REPEAT] && !cli_count("repeat", arguments->flags[REPEAT], 1, repeat))
        return STATUS_USAGE;
    return cli_can_save(arguments->flags[OUTPUT]) ? STATUS_DONE : STATUS_FAILED;
}

static int run(const cli_arguments *arguments) {
    tn_onnx_options options;
    int32_t repeat = 0;
    job j = {.input_count = (size_t)arguments->operand_count - 1};
    int status = read_flags(arguments, &options, &repeat);
    if (status != STATUS_DONE || !cli_open(arguments, false, &j.dev))
        return status == STATUS_DONE ? STATUS_FAILED : status;
    if (tn_onnx_open_with(j.dev, arguments->operands[0], &j.model, &options) != TN_OK)
        status = cli_library_failure();
    else if (arguments->json && !(j.report = json_object()))
        status = cli_fail("out of memory");
    j.output_count = tn_onnx_output_count(j.model);
    if (status == STATUS_DONE && (j.input_count || arguments->flags[OUTPUT] || repeat || arguments->flags[PROFILE]))
        status = run_on_inputs(arguments, &j, repeat);
    else if (status == STATUS_DONE)
        describe_model(&j);
    if (status == STATUS_DONE && j.report)
        status = cli_print_json(json_incref(j.report));
    json_decref(j.report);
    free((void *)j.names);
    free(j.tensors);
    tn_onnx_close(j.model);
    tn_close(j.dev);
    return status;
}

static void list_operators(void) {
    puts("With no inputs it describes the model. FILE:KEY picks a tensor of an archive.\n"
         "  tenon run resnet.onnx pixel_values=images.npy -o logits.npy");
    const char *topic, *name, *last_topic = "";
    size_t column = 0;
    for (size_t i = 0; tn_onnx_operator_at(i, &topic, &name, NULL); i++, last_topic = topic) {
        bool new_topic = strcmp(topic, last_topic) != 0;
        if (new_topic)
            printf("%s\n%s:", i ? "\n" : "", topic);
        if (new_topic || column + strlen(name) >= HELP_WIDTH)
            column = (size_t)printf("\n ");
        column += (size_t)printf(" %s", name);
    }
    putchar('\n');
}

const cli_command run_command = {
    .name = "run",
    .operands = "MODEL.onnx [NAME=FILE ...]",
    .summary = "Run an ONNX model over files, or describe it.",
    .flags = {[OUTPUT] = {"output", 'o', "FILE", "save the output, or in an archive all of them by name"},
              [TYPE] = {"type", 0, "TYPE", "run an f32 model in f16 or bf16"},
              [REPEAT] = {"repeat", 0, "N", "time N runs, and print their mean on stderr"},
              [PROFILE] = {"profile", 0, NULL, "list the kernels of a run, with their times, on stderr"}},
    .least_operands = 1,
    .most_operands = -1,
    .more_help = list_operators,
    .run = run,
};
