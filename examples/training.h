/* What the examples that train on Fashion-MNIST share, and that is not mathematics: flags, files and progress. */
#ifndef EXAMPLES_TRAINING_H
#define EXAMPLES_TRAINING_H

#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): for isatty */

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>
#include <time.h>
#include <unistd.h>

static inline void check(tn_status status) {
    if (status != TN_OK) {
        fprintf(stderr, "%s\n", tn_error());
        exit(1);
    }
}

/* For a failure that set errno. */
static inline _Noreturn void die(const char *what) {
    perror(what);
    exit(1);
}

enum { MOST_EPOCHS = 200 };

typedef struct flags {
    const char *data, *device;
    long epochs;
    const char *checkpoint, *plot; /* flags only for a program that gives them a default */
} flags;

static inline flags read_flags(int argc, char **argv, flags given) {
    struct option known[] = {{"help", no_argument, NULL, 'h'},
                             {"data", required_argument, NULL, 'a'},
                             {"device", required_argument, NULL, 'd'},
                             {"epochs", required_argument, NULL, 'e'},
                             {given.checkpoint ? "checkpoint" : NULL, required_argument, NULL, 'c'},
                             {"plot", required_argument, NULL, 'p'},
                             {0}};
    given.data = "/usr/share/datasets/fashion-mnist";
    int flag;
    char *rest = "";
    while ((flag = getopt_long(argc, argv, "", known, NULL)) != -1 && flag != 'h' && flag != '?') {
        if (flag == 'e')
            given.epochs = strtol(optarg, &rest, 10);
        else
            *(flag == 'a'   ? &given.data
              : flag == 'd' ? &given.device
              : flag == 'c' ? &given.checkpoint
                            : &given.plot) = optarg;
    }
    if (flag == -1 && optind == argc && !*rest && given.epochs >= 1 && given.epochs <= MOST_EPOCHS)
        return given;
    fprintf(flag == 'h' ? stdout : stderr, "usage: %s [--data DIR] [--device SPEC] [--epochs 1..%d]%s\n", argv[0],
            MOST_EPOCHS, given.checkpoint ? " [--checkpoint FILE] [--plot FILE.svg]" : "");
    exit(flag == 'h' ? 0 : 2);
}

static inline tn_device *open_device(const char *spec) {
    tn_device *dev;
    check(tn_open(spec, &dev));
    printf("device: %s\n", tn_device_name(dev));
    return dev;
}

typedef struct dataset {
    tn_tensor images; /* u8[n, 28, 28] */
    tn_tensor labels; /* u8[n] */
} dataset;

/* Loads an IDX file, whether or not it has been unpacked. */
static inline tn_tensor load_idx(tn_device *dev, const char *folder, const char *part, const char *kind) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s-%s-ubyte", folder, part, kind);
    if (access(path, F_OK) != 0)
        snprintf(path, sizeof path, "%s/%s-%s-ubyte.gz", folder, part, kind);
    tn_tensor t = tn_load(dev, path);
    if (tn_check(t) == TN_ERR_IO)
        fprintf(stderr, "Install the package dataset-fashion-mnist, or name the folder of its files with --data.\n");
    check(tn_check(t));
    return t;
}

static inline dataset load_dataset(tn_device *dev, const char *folder, const char *part) {
    tn_tensor images = load_idx(dev, folder, part, "images-idx3");
    return (dataset){images, load_idx(dev, folder, part, "labels-idx1")};
}

typedef struct progress {
    int64_t per_epoch, steps;
    tn_tensor total; /* of this epoch's losses; it stays on the device, so that most steps wait for nothing */
    bool on_terminal;
    double start;
} progress;

static inline double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline progress begin_progress(tn_device *dev, int64_t per_epoch, long epochs) {
    tn_tensor total = tn_from(dev, TN_F32, TN_SCALAR, &(float){0});
    return (progress){per_epoch, per_epoch * epochs, total, isatty(STDOUT_FILENO), seconds()};
}

/* Notes a step's loss. It prints a bar on a terminal, and else a line for each epoch. */
static inline void show_progress(progress *p, int64_t step, tn_tensor loss) {
    enum { WIDTH = 30 };
    int64_t done = step % p->per_epoch + 1;
    int filled = (int)(done * WIDTH / p->per_epoch);
    bool last = done == p->per_epoch, grew = filled > (done - 1) * WIDTH / p->per_epoch;
    double total;
    tn_assign(p->total, tn_add(p->total, loss));
    if (!(last || (grew && p->on_terminal)) || tn_item(p->total, &total) != TN_OK)
        return;
    printf("%sepoch %2d/%d", p->on_terminal ? "\r" : "", (int)(step / p->per_epoch + 1),
           (int)(p->steps / p->per_epoch));
    if (p->on_terminal)
        printf(" [%-*.*s]", WIDTH, filled, "##############################");
    printf("  loss %.4f  %.1f s%s", total / (double)done, seconds() - p->start, last ? "\n" : "");
    fflush(stdout);
    if (last)
        tn_assign(p->total, tn_num(0));
}

#endif
