/* TN__GEMV for the instructions that the library as a whole is compiled for. */
#define LOOPS tn__host_portable_gemv
#define VECTOR_BYTES 16
#define TARGET
#include "backend/host/gemv_template.h"
