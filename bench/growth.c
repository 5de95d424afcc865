/* How time and memory grow: graphs, files and solves at a usual size and at ten times that, with their results checked.
 * Each figure comes from a process of its own, on the device that TENON_DEVICE names. Prints the table of
 * docs/limits.md. */
#define _POSIX_C_SOURCE 200809L
#include "harness/harness.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static tn_device *dev;

static tn_tensor evaluate(const char *text, int64_t n) { return tn_expr(dev, text, "n", 1, (tn_tensor[]){tn_int(n)}); }

static tn_tensor chain_from(tn_tensor x, int64_t n) {
    tn_tensor y = x;
    for (int64_t i = 1; i < n; i++)
        y = tn_add(y, x);
    return y;
}

/* Each `run` gives n, if all is well. */

static tn_tensor run_chain(int64_t n, const char *path) {
    (void)path;
    return chain_from(tn_from(dev, TN_F32, TN_SCALAR, &(float){1}), n);
}

static tn_tensor run_gradient(int64_t n, const char *path) {
    (void)path;
    tn_tensor x = tn_from(dev, TN_F32, TN_SCALAR, &(float){1}), slope;
    tn_grad(chain_from(x, n), 1, &x, &slope);
    return slope;
}

static tn_tensor run_load(int64_t n, const char *path) {
    (void)n;
    return tn_sum(tn_cast(tn_greater(tn_load(dev, path), tn_int(0)), TN_I64), TN_ALL);
}

static tn_status write_numbers(int64_t n, const char *path) {
    return tn_save(evaluate("(arange(n) / 7 + 1).reshape(-1, 10)", n), path);
}

static tn_status write_archive(int64_t n, const char *path) {
    char(*spellings)[24] = malloc((size_t)n * sizeof *spellings);
    const char **names = malloc((size_t)n * sizeof *names);
    tn_tensor *tensors = malloc((size_t)n * sizeof *tensors), one = tn_ones(dev, TN_F32, TN_SHAPE(4));
    if (!spellings || !names || !tensors)
        abort();
    for (int64_t i = 0; i < n; i++) {
        snprintf(spellings[i], sizeof *spellings, "w%lld", (long long)i);
        names[i] = spellings[i];
        tensors[i] = one;
    }
    tn_status status = tn_archive_save((size_t)n, names, tensors, path);
    free(spellings), free((void *)names), free(tensors);
    return status;
}

static tn_tensor run_archive(int64_t n, const char *path) {
    (void)n;
    tn_archive *archive;
    int64_t loaded = 0;
    tn_archive_open(path, &archive);
    for (size_t i = 0; i < tn_archive_count(archive); i++)
        loaded += tn_count(tn_archive_load(dev, archive, tn_archive_name(archive, i))) == 4;
    tn_archive_close(archive);
    return tn_int(loaded);
}

/* Poisson's equation on a grid of 500 columns. */
static tn_status write_poisson(int64_t n, const char *path) {
    FILE *file = fopen(path, "w");
    if (!file)
        return TN_ERR_IO;
    long long rows = n;
    fprintf(file, "%%%%MatrixMarket matrix coordinate real symmetric\n%lld %lld %lld\n", rows, rows,
            3 * rows - rows / 500 - 500);
    for (long long i = 1; i <= rows; i++) {
        fprintf(file, "%lld %lld 4\n", i, i);
        if (i % 500 != 1)
            fprintf(file, "%lld %lld -1\n", i, i - 1);
        if (i > 500)
            fprintf(file, "%lld %lld -1\n", i, i - 500);
    }
    return fclose(file) == 0 ? TN_OK : TN_ERR_IO;
}

static tn_tensor run_solve(int64_t n, const char *path) {
    tn_sparse *a;
    tn_solve_options options;
    tn_solve_defaults(&options, sizeof options);
    options.precond = TN_PRECOND_AMG;
    tn_sparse_load(dev, path, &a);
    tn_tensor x = tn_sparse_solve_with(a, tn_sparse_matmul(a, tn_ones(dev, TN_F64, TN_SHAPE(n))), &options);
    tn_sparse_free(a);
    return tn_sum(tn_less(tn_abs(tn_sub(x, tn_int(1))), tn_num(1e-4)), TN_ALL);
}

static const struct task {
    const char *title, *file;
    int64_t size;
    tn_status (*write)(int64_t n, const char *path);
    tn_tensor (*run)(int64_t n, const char *path);
} tasks[] = {{"a chain of n additions", "", 100000, NULL, run_chain},
             {"its gradient", "", 100000, NULL, run_gradient},
             {"loading n numbers from `.npy`", "a.npy", 10000000, write_numbers, run_load},
             {"loading n numbers from `.csv`", "a.csv", 1000000, write_numbers, run_load},
             {"loading n tensors from safetensors", "a.safetensors", 10000, write_archive, run_archive},
             {"loading n equations from `.mtx`, and solving with AMG", "a.mtx", 200000, write_poisson, run_solve}};

static double peak_megabytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024 / 1e6;
}

/* The first run shows the memory, and compiles. The best of two more is the time. */
static tn_status measure(const struct task *task, int64_t n) {
    double before = peak_megabytes(), megabytes = 0, best = INFINITY;
    for (int round = 0; round < 3; round++) {
        double start = now(), result;
        tn_scope scope = tn_scope_begin();
        tn_item(task->run(n, task->file), &result);
        tn_status status = tn_scope_end(scope);
        if (status != TN_OK || result != (double)n)
            return status != TN_OK ? status : TN_ERR_NUMERIC;
        if (round == 0)
            megabytes = peak_megabytes() - before;
        else
            best = fmin(best, now() - start);
    }
    printf(" %.0f ms, %.0f MB |", 1e3 * best, megabytes);
    return TN_OK;
}

static bool in_child(const struct task *task, int64_t n, bool writes) {
    int ending;
    fflush(stdout);
    if (fork() == 0) {
        tn_status status = tn_open(writes ? "host" : NULL, &dev);
        if (status == TN_OK)
            status = writes ? task->write(n, task->file) : measure(task, n);
        if (status != TN_OK)
            fprintf(stderr, "\n%s: %s. %s\n", task->title, tn_status_name(status), tn_error());
        exit(status != TN_OK);
    }
    return wait(&ending) > 0 && ending == 0;
}

int main(void) {
    char folder[] = "/tmp/tenon-growth-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    bool right = true;
    puts("| work | n | at n | at 10 n |\n|---|---|---|---|");
    for (const struct task *task = tasks; task < tasks + sizeof tasks / sizeof *tasks; task++) {
        printf("| %s | %lld |", task->title, (long long)task->size);
        for (int64_t n = task->size; n <= 10 * task->size; n *= 10)
            right &= (!task->write || in_child(task, n, true)) && in_child(task, n, false);
        puts("");
        remove(task->file);
    }
    return rmdir(folder) != 0 || !right;
}
