/* Tenon's side of bench/compare. Each bench/NAME.c lists its workloads and calls `serve`:
 *
 *     static tn_tensor sum(job *j) { return tn_sum(j->inputs[0], TN_ALL); }
 *     int main(void) { return serve((workload[]){{.name = "sum", .run = sum}, {0}}); }
 *
 * The Python side, `Bench.tenon`, names a workload and gives it its inputs. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <tenon/tenon.h>

enum { MAX_INPUTS = 32, MAX_NUMBERS = 16 };

typedef struct job {
    tn_device *dev;
    size_t input_count;
    tn_tensor inputs[MAX_INPUTS]; /* stored on the device; a workload may assign to them */
    double numbers[MAX_NUMBERS];
    const char *text;
    void *state;    /* the workload's own */
    char note[128]; /* shown beside the time, such as a count of iterations */
} job;

/* Only `name` and `run` are required. */
typedef struct workload {
    const char *name;
    /* Not timed. The tensors that it makes last until after `finish`, which runs only if it succeeded. */
    tn_status (*start)(job *j);
    /* One timed call, in a scope of its own. What it returns is evaluated, unless it is TN_NONE. */
    tn_tensor (*run)(job *j);
    /* What to check, if that is not what `run` returned. Not timed. */
    tn_tensor (*result)(job *j);
    void (*finish)(job *j);
} workload;

/* Answers requests, one JSON object to a line, until the input ends. The list ends in a workload with no name. */
int serve(const workload *workloads);

/* Makes the job's note the device's peak memory since the last tn_trim. */
void note_peak(job *j);

/* A monotonic clock, in seconds. */
double now(void);

#endif
