/* tenon eval: an expression over files. */
#include "eval.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/expr.h>
#include <tenon/io.h>
#include <tenon/print.h>

enum { OUTPUT, STATS, TYPE, SKIP_ROWS, SEPARATOR, DECIMAL_MARK, COLUMNS, KEEP_EMPTY_ROWS };
enum { MOST_RESULTS = 256, HELP_WIDTH = 100 };

/* The operands NAME=FILE, cut apart. */
typedef struct inputs {
    size_t count;
    char *names; /* separated by commas */
    const char **files;
    tn_tensor *tensors;
    tn_load_options options;
} inputs;

static void free_inputs(inputs *in) {
    free(in->names);
    free((void *)in->files);
    free(in->tensors);
}

/* A flag whose value is one of some characters. False after a usage error has been printed. */
static bool read_character(const char *flag, const char *text, const char *choices, const char *listed, char *out) {
    if (!text)
        return true;
    text = strcmp(text, "tab") == 0 ? "\t" : text;
    if (strlen(text) == 1 && strchr(choices, *out = text[0]))
        return true;
    cli_usage_error("--%s takes %s, not \"%s\"", flag, listed, text);
    return false;
}

static bool read_type(const char *text, tn_load_options *options) {
    for (tn_dtype type = TN_BOOL; text && type <= TN_C128; type++) {
        if (strcmp(text, tn_dtype_name(type)) == 0) {
            options->has_type = true;
            options->type = type;
        }
    }
    if (text && !options->has_type)
        cli_usage_error("--type takes bool, i8 to i64, u8 to u64, f16, bf16, f32, f64, c64 or c128, not \"%s\"", text);
    return !text || options->has_type;
}

static bool read_options(const char *const *flags, tn_load_options *options) {
    tn_load_defaults(options, sizeof *options);
    options->columns = flags[COLUMNS];
    options->keep_empty_rows = flags[KEEP_EMPTY_ROWS];
    return read_type(flags[TYPE], options) && cli_integer("skip-rows", flags[SKIP_ROWS], &options->skip_rows) &&
           read_character("separator", flags[SEPARATOR], ",;|\t ", "',', ';', '|', ' ' or tab", &options->separator) &&
           read_character("decimal-mark", flags[DECIMAL_MARK], ".,", "'.' or ','", &options->decimal_mark);
}

static int read_inputs(const cli_arguments *arguments, inputs *in) {
    size_t room = 1, length = 0;
    for (int i = 1; i < arguments->operand_count; i++)
        room += strlen(arguments->operands[i]);
    in->names = calloc(room, 1);
    in->files = (const char **)calloc((size_t)arguments->operand_count, sizeof *in->files);
    in->tensors = calloc((size_t)arguments->operand_count, sizeof *in->tensors);
    if (!in->names || !in->files || !in->tensors)
        return cli_fail("out of memory");
    for (int i = 1; i < arguments->operand_count; i++) {
        const char *operand = arguments->operands[i];
        size_t name_length = strcspn(operand, "=, ");
        if (name_length == 0 || operand[name_length] != '=' || !operand[name_length + 1])
            return cli_usage_error("expected NAME=FILE, not \"%s\"; an expression with spaces needs quotes", operand);
        length += (size_t)snprintf(in->names + length, room - length, "%.*s,", (int)name_length, operand);
        in->files[in->count++] = operand + name_length + 1;
    }
    return read_options(arguments->flags, &in->options) ? STATUS_DONE : STATUS_USAGE;
}

/* Whether a file leaves its type to the reader. */
static bool is_untyped(const char *path) {
    tn_format format = tn_format_of(path);
    return format == TN_FORMAT_TABLE || format == TN_FORMAT_MATRIX_MARKET || format == TN_FORMAT_RAW;
}

bool is_archive(const char *path) {
    tn_format format = tn_format_of(path);
    return format == TN_FORMAT_NPZ || format == TN_FORMAT_SAFETENSORS || format == TN_FORMAT_GGUF;
}

/* Copies FILE:KEY and cuts it at the first colon that follows an archive's name or, `with_columns`, a table's. Other
 * colons belong to the path or to the key. The caller frees the path. */
static char *split_key(const char *file, bool with_columns, const char **key) {
    size_t size = strlen(file) + 1;
    char *path = malloc(size);
    *key = NULL;
    if (!path)
        return NULL;
    memcpy(path, file, size);
    for (char *colon = strchr(path, ':'); colon && !*key; colon = strchr(colon + 1, ':')) {
        *colon = '\0';
        if (is_archive(path) || (with_columns && tn_format_of(path) == TN_FORMAT_TABLE))
            *key = colon + 1;
        else
            *colon = ':';
    }
    return path;
}

tn_tensor load_operand(tn_device *dev, const char *file, tn_load_options options) {
    const char *key;
    char *path = split_key(file, tn_format_of(file) == TN_FORMAT_AUTO, &key);
    const char *name = path ? path : file;
    bool is_table = tn_format_of(name) == TN_FORMAT_TABLE;
    options.key = is_table ? NULL : key;
    options.columns = !is_table ? NULL : key ? key : options.columns;
    options.has_type = options.has_type && is_untyped(name);
    tn_tensor t = cli_load(dev, name, options, "; --keep-empty-rows reads such a row as NaN");
    /* Some files take a kernel to load, which is no part of the expression. But quantised tensors must stay packed. */
    bool may_be_packed = tn_format_of(name) == TN_FORMAT_GGUF || tn_format_of(name) == TN_FORMAT_SAFETENSORS;
    tn_status status = may_be_packed ? TN_OK : tn_eval(1, &t);
    free(path);
    return status == TN_OK ? t : tn_fail(status, tn_error());
}

typedef struct outcome {
    size_t count;
    tn_tensor results[MOST_RESULTS];
    uint64_t kernels;
} outcome;

static uint64_t kernels_so_far(tn_device *dev) {
    tn_stats stats = {0};
    tn_device_stats(dev, &stats, sizeof stats);
    return stats.kernels;
}

static tn_status evaluate(tn_device *dev, const char *expression, inputs *in, outcome *out) {
    for (size_t i = 0; i < in->count; i++) {
        in->tensors[i] = load_operand(dev, in->files[i], in->options);
        tn_status status = tn_check(in->tensors[i]);
        if (status != TN_OK)
            return status;
    }
    uint64_t before = kernels_so_far(dev);
    out->count = MOST_RESULTS;
    tn_status status = tn_expr_many(dev, expression, in->names, in->count, in->tensors, &out->count, out->results);
    if (status == TN_OK)
        status = tn_eval(out->count, out->results);
    if (status != TN_OK)
        return status;
    out->kernels = kernels_so_far(dev) - before;
    return tn_sync(dev);
}

static bool lacks_f64(tn_device *dev) {
    tn_device_info info;
    return tn_device_describe(dev, &info, sizeof info) == TN_OK && !info.has_f64;
}

/* Several results go into an archive as numpy.savez names them. */
static int save(const outcome *out, const char *file) {
    tn_save_options options;
    tn_save_defaults(&options, sizeof options);
    const char *key, *names[MOST_RESULTS];
    char *path = split_key(file, false, &key), texts[MOST_RESULTS][32];
    if (!path)
        return cli_fail("out of memory");
    options.key = key ? key : options.key;
    for (size_t i = 0; i < out->count; i++) {
        snprintf(texts[i], sizeof texts[i], "arr_%zu", i);
        names[i] = texts[i];
    }
    int status = STATUS_DONE;
    if (out->count > 1 && (key || !is_archive(path)))
        status = cli_fail("the expression gives %zu tensors; pick one with [0], or save all to an .npz", out->count);
    else if ((out->count > 1 ? tn_archive_save(out->count, names, out->results, path)
                             : tn_save_with(out->results[0], path, &options)) != TN_OK)
        status = cli_library_failure();
    free(path);
    return status;
}

/* An element of a tensor that has been widened to 64 bits, or to f32 if it is a narrow float. */
static json_t *element_json(const void *elements, size_t i, tn_dtype type, tn_dtype wide) {
    if (wide == TN_F32 || wide == TN_F64) {
        double value = wide == TN_F32 ? (double)((const float *)elements)[i] : ((const double *)elements)[i];
        if (isfinite(value))
            return json_real(value);
        return isnan(value) ? json_string("nan") : json_string(value > 0 ? "inf" : "-inf");
    }
    int64_t value = ((const int64_t *)elements)[i];
    if (type == TN_BOOL)
        return json_boolean(value);
    return type == TN_U64 && value < 0 ? json_sprintf("%" PRIu64, (uint64_t)value) : json_integer(value);
}

typedef struct elements {
    const void *data;
    size_t next;
    tn_dtype type, wide;
    tn_shape shape;
} elements;

static json_t *append(json_t *list, json_t *item) {
    if (json_array_append_new(list, item) == 0)
        return list;
    json_decref(list);
    return NULL;
}

static json_t *nested_json(elements *e, int axis) {
    if (axis == e->shape.rank && tn_dtype_is_complex(e->type)) {
        json_t *parts = append(json_array(), element_json(e->data, e->next++, e->type, e->wide));
        return append(parts, element_json(e->data, e->next++, e->type, e->wide));
    }
    if (axis == e->shape.rank)
        return element_json(e->data, e->next++, e->type, e->wide);
    json_t *list = json_array();
    for (int64_t i = 0; list && i < e->shape.size[axis]; i++)
        list = append(list, nested_json(e, axis + 1));
    return list;
}

tn_status tensor_json(tn_tensor t, bool with_data, json_t **document) {
    elements e = {.type = tn_dtype_of(t), .shape = tn_shape_of(t), .wide = TN_I64};
    json_t *shape = json_array();
    for (int d = 0; d < e.shape.rank; d++)
        shape = append(shape, json_integer(e.shape.size[d]));
    *document = json_pack("{s:s, s:o}", "dtype", tn_dtype_name(e.type), "shape", shape);
    if (!with_data)
        return TN_OK;
    bool is_complex = tn_dtype_is_complex(e.type);
    if (tn_dtype_is_float(e.type) || is_complex)
        e.wide = e.type == TN_F64 || e.type == TN_C128 ? TN_F64 : TN_F32;
    size_t bytes = (size_t)tn_count(t) * tn_dtype_size(is_complex ? e.type : e.wide);
    void *data = malloc(bytes + 1);
    e.data = data;
    tn_status status = data ? tn_read(is_complex ? t : tn_cast(t, e.wide), data, bytes) : TN_OK;
    if (!data || status != TN_OK || json_object_set_new(*document, "data", nested_json(&e, 0)) != 0) {
        json_decref(*document);
        *document = NULL;
    }
    free(data);
    return status;
}

static int print_json(const outcome *out, bool with_data) {
    json_t *list = json_array(), *document = NULL;
    for (size_t i = 0; i < out->count; i++) {
        if (tensor_json(out->results[i], with_data, &document) != TN_OK) {
            json_decref(list);
            return cli_library_failure();
        }
        list = append(list, document);
    }
    document = json_incref(out->count == 1 ? json_array_get(list, 0) : list);
    json_decref(list);
    return cli_print_json(document);
}

static int report(const cli_arguments *arguments, const outcome *out) {
    const char *file = arguments->flags[OUTPUT];
    int status = file ? save(out, file) : STATUS_DONE;
    if (status == STATUS_DONE && arguments->json)
        status = print_json(out, !file);
    for (size_t i = 0; !file && !arguments->json && status == STATUS_DONE && i < out->count; i++)
        if (tn_print(out->results[i], stdout) != TN_OK)
            status = cli_library_failure();
    if (status == STATUS_DONE && arguments->flags[STATS])
        fprintf(stderr, "kernels: %" PRIu64 "\n", out->kernels);
    return status;
}

/* Prints the failure, and below it the expression with a mark at the column, if it names one and fits on a line. */
static int explain(const char *expression) {
    static const char prefix[] = "tn_expr_many: column ";
    long column =
        strncmp(tn_error(), prefix, sizeof prefix - 1) == 0 ? strtol(tn_error() + sizeof prefix - 1, NULL, 10) : 0;
    int status = cli_library_failure();
    if (column > 0 && strlen(expression) <= HELP_WIDTH && !strpbrk(expression, "\t\r\n"))
        fprintf(stderr, "  %s\n  %*s\n", expression, (int)column, "^");
    return status;
}

static int run_on_device(const cli_arguments *arguments, inputs *in) {
    const char *expression = arguments->operands[0];
    tn_device *dev;
    outcome out;
    if (!cli_open(arguments, false, &dev))
        return STATUS_FAILED;
    /* Only the files and the expression can tell whether the work needs f64. */
    bool may_move = lacks_f64(dev);
    tn_status status = evaluate(dev, expression, in, &out);
    if (status == TN_ERR_UNSUPPORTED && may_move) {
        tn_close(dev);
        if (!cli_open(arguments, true, &dev))
            return STATUS_FAILED;
        status = evaluate(dev, expression, in, &out);
    }
    int exit_status = status == TN_OK ? report(arguments, &out) : explain(expression);
    tn_close(dev);
    return exit_status;
}

static int run(const cli_arguments *arguments) {
    inputs in = {0};
    int status = read_inputs(arguments, &in);
    if (status == STATUS_DONE)
        status = run_on_device(arguments, &in);
    free_inputs(&in);
    return status;
}

static void list_functions(void) {
    puts("\nEXPR reads as Python would after `from numpy import *`. FILE:KEY picks a tensor of an archive,\n"
         "or the columns of a table.\n"
         "  tenon eval 'softmax(x @ w, axis=-1)' x=images.npy w=model.safetensors:weight -o p.npy\n"
         "  tenon eval 'mean(t ** 2, axis=0)' t=table.csv:height,mass");
    const char *topic, *name, *parameters, *last_topic = "";
    size_t column = 0;
    for (size_t i = 0; tn_expr_function_at(i, &topic, &name, &parameters); i++) {
        size_t width = strlen(name) + strlen(parameters) + strlen("  ()");
        bool new_topic = strcmp(topic, last_topic) != 0;
        if (new_topic)
            printf("%s\n%s:", i ? "\n" : "", topic);
        if (new_topic || column + width > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        printf("  %s(%s)", name, parameters);
        column += width;
        last_topic = topic;
    }
    putchar('\n');
}

const cli_command eval_command = {
    .name = "eval",
    .operands = "EXPR [NAME=FILE ...]",
    .summary = "Evaluate an expression over files, and print or save it.",
    .flags = {[OUTPUT] = {"output", 'o', "FILE", "save the result, in the format of the file's extension"},
              [STATS] = {"stats", 0, NULL, "print the number of kernels on stderr"},
              [TYPE] = {"type", 0, "TYPE", "the type of text and raw files, such as f32 or i64"},
              [SKIP_ROWS] = {"skip-rows", 0, "N", "the lines above the data of a table"},
              [SEPARATOR] = {"separator", 0, "C", "what stands between a table's cells: , ; | a space, or tab"},
              [DECIMAL_MARK] = {"decimal-mark", 0, "C", "the decimal mark of a table: . or ,"},
              [COLUMNS] = {"columns", 0, "LIST", "the columns of a table to load: names, or numbers and slices from 0"},
              [KEEP_EMPTY_ROWS] = {"keep-empty-rows", 0, NULL, "read a table's rows of empty cells as NaN"}},
    .least_operands = 1,
    .most_operands = -1,
    .dashed_operands = true,
    .more_help = list_functions,
    .run = run,
};
