#include "precond_flags.h"

#include <string.h>

static bool parse_kind(const char *flag, const char *text, tn_preconditioner_kind *out) {
    for (tn_preconditioner_kind kind = TN_PRECOND_AUTO; text && kind <= TN_PRECOND_SCHUR; kind++)
        if (kind != TN_PRECOND_CALLBACK && strcmp(text, tn_preconditioner_kind_name(kind)) == 0) {
            *out = kind;
            return true;
        }
    if (text)
        cli_usage_error("--%s must be " PRECOND_NAMES ", not \"%s\"", flag, text);
    return !text;
}

/* The place of a name in a list that ends with NULL, 0 if there is no name, or -1 after a usage error. */
static int parse_choice(const char *flag, const char *text, const char *const *names, const char *choices) {
    for (int i = 0; names[i]; i++)
        if (!text || strcmp(text, names[i]) == 0)
            return i;
    cli_usage_error("--%s must be %s, not \"%s\"", flag, choices, text);
    return -1;
}

bool precond_parse(const char *const *flags, tn_preconditioner_kind *kind, tn_preconditioner_options *options) {
    static const char *const coarsenings[] = {"auto", "smoothed", "plain", "classical", NULL};
    static const char *const smoothers[] = {"auto", "chebyshev", "jacobi", "sgs", "ilu", NULL};
    tn_preconditioner_defaults(options, sizeof *options);
    int coarsening = parse_choice("coarsening", flags[COARSENING], coarsenings, "smoothed, plain or classical");
    int smoother =
        coarsening < 0 ? -1 : parse_choice("smoother", flags[SMOOTHER], smoothers, "chebyshev, jacobi, sgs or ilu");
    if (smoother < 0)
        return false;
    options->coarsening = (tn_coarsening)coarsening;
    options->smoother = (tn_smoother)smoother;
    options->multicolor = flags[MULTICOLOR] != NULL;
    return parse_kind("precond", flags[PRECOND], kind) && parse_kind("inner", flags[INNER], &options->inner) &&
           parse_kind("complement", flags[COMPLEMENT], &options->complement) &&
           cli_count("block-size", flags[BLOCK_SIZE], 1, &options->block_size) &&
           cli_count("fill", flags[FILL], 0, &options->fill) &&
           cli_count("overlap", flags[OVERLAP], 0, &options->overlap) &&
           cli_real("strength", flags[STRENGTH], &options->strength) &&
           cli_real("relaxation", flags[RELAXATION], &options->relaxation) &&
           cli_real("drop-tolerance", flags[DROP_TOLERANCE], &options->drop_tolerance) &&
           cli_real("fill-factor", flags[FILL_FACTOR], &options->fill_factor) &&
           cli_integer("coarse-rows", flags[COARSE_ROWS], &options->coarse_rows) &&
           cli_integer("subdomain-rows", flags[SUBDOMAIN_ROWS], &options->subdomain_rows) &&
           cli_integer("split", flags[SPLIT], &options->split);
}

/* As f64, or as c128 if the file is complex. One that states no type is read as f64. */
static tn_tensor load_doubles(tn_device *dev, const char *path) {
    tn_format format = tn_format_of(path);
    tn_load_options options;
    tn_load_defaults(&options, sizeof options);
    options.has_type = format == TN_FORMAT_TABLE || format == TN_FORMAT_RAW;
    options.type = TN_F64;
    tn_tensor t = tn_load_with(dev, path, &options);
    return tn_cast(t, tn_dtype_of(t) == TN_C64 || tn_dtype_of(t) == TN_C128 ? TN_C128 : TN_F64);
}

/* A file cannot always tell a vector from a single row, column or number. */
tn_tensor cli_load_vectors(tn_device *dev, const char *path, int64_t rows) {
    if (!path)
        return TN_NONE;
    tn_tensor t = load_doubles(dev, path);
    bool is_row = tn_shape_of(t).rank == 2 && tn_size(t, 0) == 1 && rows != 1;
    if (tn_shape_of(t).rank == 0 || is_row)
        return tn_ravel(t);
    return rows == 1 && tn_shape_of(t).rank == 1 && tn_count(t) > 1 ? tn_reshape(t, TN_SHAPE(1, -1)) : t;
}

bool precond_load(const char *const *flags, tn_device *dev, int64_t rows, tn_preconditioner_options *options) {
    options->near_null_space = cli_load_vectors(dev, flags[NEAR_NULL_SPACE], rows);
    if (flags[NEAR_NULL_SPACE] && tn_check(options->near_null_space) != TN_OK)
        return cli_fail("%s", tn_message(options->near_null_space)) == STATUS_DONE;
    if (!flags[COORDINATES])
        return true;
    tn_tensor places = load_doubles(dev, flags[COORDINATES]);
    if (tn_check(places) != TN_OK)
        return cli_fail("%s", tn_message(places)) == STATUS_DONE;
    /* Some meshers keep a row for each axis. */
    options->coordinates = tn_shape_of(places).rank == 2 && tn_size(places, 0) <= 3 && tn_size(places, 1) > 3
                               ? tn_transpose(places)
                               : places;
    return true;
}
