/* One launch of an FFT. */
#ifndef TN_BACKEND_OPENCL_FOURIER_PASS_H
#define TN_BACKEND_OPENCL_FOURIER_PASS_H

#include "backend/fourier.h"
#include "backend/opencl/array/lines.h"

typedef struct tn__fourier_pass {
    tn__fourier_sizes sizes; /* a paired side counts in pairs */
    tn__pairing pairing;
    int64_t points, done, spacing; /* one point stands for fourier_fold.cl */
    bool is_first, is_last;        /* of the launches */
    bool loads_across, stores_across;
    tn__place in[2], out[2];

    tn__factors stages;
    int64_t blocks[TN__MOST_FACTORS];  /* see fourier_fetch.cl */
    int64_t team, lines, pitch, parts; /* see fourier_pass.cl */
} tn__fourier_pass;

/* Compiles a kernel, which is for the pass's number of points but serves any batch and direction. */
tn_status tn__compile_fourier_pass(tn__emitter *emitter, const tn__fourier_pass *pass, tn__cl_function *function);

#endif
