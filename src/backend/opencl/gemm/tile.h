/* What a GEMM's template is told of its tile. */
#ifndef TN_BACKEND_OPENCL_GEMM_TILE_H
#define TN_BACKEND_OPENCL_GEMM_TILE_H

#include "backend/opencl/emitter.h"
#include "backend/opencl/gemm/schedule.h"

enum { TN__CL_MAP_BYTES = 128 }; /* of what describes a factor to the copy engine */

/* Adds the macros of the schedule's tile, and for tensor cores the source that their templates share. */
void tn__cl_define_tile(tn__emitter *emitter, const tn__cl_gemm *gemm, const tn__cl_schedule *schedule);

#endif
