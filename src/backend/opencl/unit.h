/* Building several programs as one translation unit, for drivers with TN__CL_COSTLY_BINARIES.
 *
 * PoCL parses a megabyte of headers for each build, which takes longer than most kernels do. Asked for a binary, it
 * compiles every kernel once more. But it has a cache of its own, by source. So a batch's programs are built in one
 * unit, and Tenon's cache on disk holds no binary, only which unit each program is in. Loading a program is building
 * that unit again, which finds it in the driver's cache. */
#ifndef TN_BACKEND_OPENCL_UNIT_H
#define TN_BACKEND_OPENCL_UNIT_H

#include "backend/opencl/build.h"

/* It takes both caches. Without Tenon's, the driver's would miss a program that came with other neighbours. */
bool tn__cl_builds_units(const tn__cl *cl);

/* As tn__cl_fill_order for each. If a unit does not build, its programs are built one by one. */
void tn__cl_fill_orders_in_units(tn__cl *cl, size_t count, tn__cl_order *orders);

/* Appends `source` to a unit, so that its macros end with it and its names at file scope gain `suffix`. It goes by the
 * layout of Tenon's sources, where only such declarations and directives start in the first column. A name that it
 * misses can only make the unit fail to build. */
void tn__cl_add_to_unit(tn__text *unit, const char *source, const char *suffix);

#endif
