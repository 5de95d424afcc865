/* Strided arrays of small whole numbers, so that plain loops give results that a kernel must match exactly. */
#ifndef TESTS_HOST_ARRAYS_H
#define TESTS_HOST_ARRAYS_H

#include "backend/host/host.h"
#include "support/support.h"

typedef struct array {
    tn_tensor tensor;
    double *values; /* in row-major order, whatever the tensor's layout */
    int64_t count;
} array;

/* How an array lies in memory. */
typedef enum arrangement {
    DENSE,
    PADDED,     /* every axis is cut from a longer one */
    TRANSPOSED, /* the first axis runs along memory */
    STEPPED,    /* every second element of the last axis, backwards */
    REPEATED,   /* the first axis is broadcast */
    ARRANGEMENT_COUNT
} arrangement;

/* Seeded values from `low` to `high`, both included. */
array array_on(tn_device *device, tn_dtype type, tn_shape shape, arrangement how, int low, int high);

double *zeroed_doubles(int64_t count);

/* A host that has these threads, whatever the machine's cores. */
tn_device *open_team(int threads);

/* Around each test: `team` is a host of 3 threads, so that work is divided unevenly. */
extern tn_device *team;
int begin_team_test(void **state);
int end_team_test(void **state);
#define TEAM_TEST(function) cmocka_unit_test_setup_teardown(function, begin_team_test, end_team_test)

/* Whether any kernel that evaluating `t` runs has `words` in its summary. */
bool runs_as(tn_tensor t, const char *words);

#endif
