/* The helper that builds programs for another process; see backend/opencl/helpers.h. */
#define _POSIX_C_SOURCE                                                                                                \
    200809L /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): libc reads this                       \
             */
#include "backend/opencl/helpers.h"
#include "base/memory.h"
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool serve(tn__cl *cl) {
    tn__cl_request request;
    if (write(STDIN_FILENO, "", 1) != 1 || fread(&request, sizeof request, 1, stdin) != 1)
        return false;
    char *source = tn__allocate_zeroed((size_t)request.bytes + 1, 1);
    tn__cl_order order = {source, .target = request.target};
    if (source && fread(source, request.bytes, 1, stdin) == 1)
        tn__cl_fill_order(cl, &order);
    tn__free(source);
    tn__free(order.cause);
    return order.program && clReleaseProgram(order.program) == CL_SUCCESS;
}

int main(int argc, char **argv) {
    tn__backend *backend;
    if (argc != 2) {
        fputs("This program is for Tenon's library to run.\n", stderr);
        return EXIT_FAILURE;
    }
    const tn_open_options options = {.size = sizeof options};
    if (tn__opencl_driver.open(strtoul(argv[1], NULL, 10), &options, &backend) != TN_OK)
        return EXIT_FAILURE;
    while (serve((tn__cl *)backend))
        continue;
    backend->calls->close(backend);
    return EXIT_SUCCESS;
}
