/* What the templates of this folder share in choosing a variant. */
#ifndef TN_BACKEND_OPENCL_ARRAY_GEOMETRY_H
#define TN_BACKEND_OPENCL_ARRAY_GEOMETRY_H

#include "backend/opencl/emit/hooks.h"

/* The largest power of two up to `limit`, and the least from `floor` on. Neither is below 1. */
int64_t tn__power_below(int64_t limit);
int64_t tn__power_above(int64_t floor);
int tn__log2(int64_t power);

static inline void tn__pass_place(tn__cl_routine *routine, tn__place place) {
    tn__cl_pass_place(routine, place, sizeof(cl_ulong));
}

/* A work-item for each of `items`. */
static inline tn__cl_range tn__range_of(int64_t items, int64_t group) {
    return tn__cl_line((size_t)tn__ceil_div(items, group), (size_t)group);
}

/* Whether an instruction loads or stores at each point. */
bool tn__is_streamed(const tn__kernel *kernel, const tn__instruction *instruction);

/* Whether no costly function runs at each point. */
bool tn__is_cheap(const tn__kernel *kernel);

/* How many copies of the program a work-item may hold unrolled, before they cost more to compile than they save. */
int tn__affordable_copies(const tn__kernel *kernel);

/* The distance in an operand between neighbours in a section; 0 if it does not vary there. */
int64_t tn__spacing(const tn__kernel *kernel, int slot, tn__section section);

/* The lanes, at most 8, that make 16 bytes of the widest type that streams along a section. */
int tn__natural_width(const tn__kernel *kernel, tn__section section);

/* Adds a variant's steps for groups of at most `*group` work-items. If the compiled kernel cannot take the size that
 * it chose, it adds nothing, and lowers `*group`; see tn__group_fits. */
typedef tn_status tn__variant(tn__emitter *emitter, const void *context, int64_t *group, tn__cl_routine *routine);

/* The bytes of local memory that a kernel may declare. Asking may run a self-check. */
uint64_t tn__local_room(tn__cl *cl);

/* Whether a kernel that was built for groups of `size` can run. If not, sets `*group` below that size. */
bool tn__group_fits(tn__cl *cl, const tn__cl_function *function, int64_t size, int64_t *group);

/* Tries a variant, each time with a fresh emitter, on smaller groups until it fits. `group` is the size to start at,
 * if the device allows it; each size tried is a power of two. */
tn_status tn__prepare_variant(tn__cl *cl, const tn__kernel *kernel, tn__variant *variant, const void *context,
                              int64_t group, tn__cl_routine *routine);

/* Has the hook, unless it is NULL, emit its product. */
void tn__emit_product_hook(tn__emitter *emitter, const tn__product_hook *hook);

/* The variants that other files choose. `hook` may be NULL. */
tn_status tn__prepare_plain_map(tn__cl *cl, const tn__kernel *kernel, const tn__product_hook *hook,
                                tn__cl_routine *routine);
int tn__transposed_axis(const tn__kernel *kernel); /* that calls for tiles, or -1 */
tn_status tn__prepare_transposed_map(tn__cl *cl, const tn__kernel *kernel, int axis, tn__cl_routine *routine);

#endif
