/* The loops for the instructions that the library as a whole is compiled for. */
#define LOOPS tn__host_portable_loops
#define LOOPS_NAME "portable"
#define FLOPS_PER_CYCLE 8
#define VECTOR_BYTES 16
#define TARGET
#include "backend/host/loops_template.h"
