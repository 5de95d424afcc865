/* The flags that describe a preconditioner, which `solve` and `eigen` share. */
#ifndef CLI_PRECOND_FLAGS_H
#define CLI_PRECOND_FLAGS_H

#include "cli.h"

enum {
    PRECOND,
    BLOCK_SIZE,
    COORDINATES,
    NEAR_NULL_SPACE,
    STRENGTH,
    COARSENING,
    SMOOTHER,
    COARSE_ROWS,
    FILL,
    MULTICOLOR,
    RELAXATION,
    DROP_TOLERANCE,
    FILL_FACTOR,
    SUBDOMAIN_ROWS,
    OVERLAP,
    INNER,
    COMPLEMENT,
    SPLIT
};

#define PRECOND_NAMES "none, jacobi, sgs, ilu, ic, fsai, amg, direct, ilut, spai, schwarz or schur"

/* The last rows of a command's table of flags, in the order above. */
#define PRECOND_FLAGS                                                                                                  \
    {"precond", 0, "NAME", PRECOND_NAMES " (default: picked)"},                                                        \
        {"block-size", 0, "COUNT", "consecutive unknowns in a node (default 1, or found if all is picked)"},           \
        {"coordinates", 0, "FILE", "amg: the nodes' places, for the rigid-body modes"},                                \
        {"near-null-space", 0, "FILE", "amg: the modes that coarse grids must hold, a column each"},                   \
        {"strength", 0, "NUMBER", "amg: a coupling below this share of the strongest is weak (default 0.1)"},          \
        {"coarsening", 0, "NAME", "smoothed, plain or classical (amg; default: picked)"},                              \
        {"smoother", 0, "NAME", "chebyshev, jacobi, sgs or ilu (amg; default: picked)"},                               \
        {"coarse-rows", 0, "COUNT", "amg: a grid this small is solved directly (default 400)"},                        \
        {"fill", 0, "LEVEL", "ilu, ic, fsai and spai: the level of fill (default 0)"},                                 \
        {"multicolor", 0, NULL, "ilu and ic: factor in the order of a colouring"},                                     \
        {"relaxation", 0, "NUMBER", "jacobi and sgs: between 0 and 2 (default 1)"},                                    \
        {"drop-tolerance", 0, "NUMBER", "ilut: drop scaled entries below this (default 1e-4)"},                        \
        {"fill-factor", 0, "NUMBER", "ilut: the most in a row of L or U, in mean rows of A (default 5)"},              \
        {"subdomain-rows", 0, "COUNT", "schwarz: the size of a subdomain (default 2000)"},                             \
        {"overlap", 0, "COUNT", "schwarz: layers of neighbours (default 1)"},                                          \
        {"inner", 0, "NAME", "for schwarz's subdomains (default ilu), or schur's first field (default amg)"},          \
        {"complement", 0, "NAME", "for schur's complement (default jacobi)"},                                          \
        {"split", 0, "ROW", "schur: where the second field starts (default: by the diagonal)"},

/* Reads all but the files, given the first of these flags. False after a usage error has been printed. */
bool precond_parse(const char *const *flags, tn_preconditioner_kind *kind, tn_preconditioner_options *options);

/* A file's numbers in f64, as a vector or a block of `rows` rows; TN_NONE if `path` is NULL. */
tn_tensor cli_load_vectors(tn_device *dev, const char *path, int64_t rows);

/* Loads the files that these flags name. False after a message has been printed. */
bool precond_load(const char *const *flags, tn_device *dev, int64_t rows, tn_preconditioner_options *options);

#endif
