/* What `tenon solve` shares between one process and several. */
#ifndef CLI_SOLVE_H
#define CLI_SOLVE_H

#include "precond_flags.h"
#include <time.h>

enum {
    OUTPUT,
    METHOD,
    RTOL,
    ATOL,
    MAX_ITER,
    GUESS,
    NULL_SPACE,
    ESTIMATE_ERROR,
    MIXED,
    RESTART,
    SHADOWS,
    DEGREE,
    LOWEST,
    HIGHEST,
    PLOT,
    DISTRIBUTED,
    FIRST_PRECOND_FLAG
};

typedef struct job {
    const cli_arguments *arguments;
    tn_solve_options options;
    tn_preconditioner_options precond_options;
    tn_solve_report report;
    tn_device *dev;
    tn_sparse *matrix;
    tn_sparse_info info;
    int ranks;          /* 0 unless it is distributed */
    clock_t last_shown; /* when the progress line was drawn, or 0 if there is none */
} job;

/* Fills the options from the flags. Like solve_tell and solve_distributed, it returns the exit status. */
int solve_prepare(job *j);

/* The initial guess, for the whole of b or a share of it. */
tn_tensor solve_load_guess(const job *j, tn_tensor b);

/* Saves and prints the outcome, which may be an error tensor. */
int solve_tell(const job *j, tn_tensor x);

int solve_distributed(job *j);

#endif
