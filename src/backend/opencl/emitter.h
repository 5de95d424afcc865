/* Turns a kernel's program into OpenCL C hooks, which a family's template calls.
 *
 *     tn__emitter emitter;
 *     tn__emit_begin(&emitter, cl, kernel, largest_index);
 *     tn__emit_define(&emitter, "TILE", 64);
 *     tn__emit_number(&emitter, "depth", k);
 *     tn__emit_epilogue(&emitter, 1 | 4);
 *     tn_status status = tn__emit_compile(&emitter, tn__source_gemm, "gemm", TN__CL_PLAIN, &function);
 *     if (status == TN_OK)
 *         tn__emit_step(&emitter, routine, &function, range); // further tn__cl_pass calls may follow
 *     tn__emit_end(&emitter);
 *
 * The template declares `kernel void gemm(KERNEL_PARAMETERS, its own...)`, starts it with `UNPACK;`, and hands
 * PROGRAM to each hook, which takes it as PROGRAM_PARAMETERS. For a place of its own that is `arena_relative`, it adds
 * `RESOLVE(pointer);`.
 *
 * The source depends on the kernel's structure alone: sizes, offsets, strides and scalars are among those parameters.
 * Every source has what prelude.cl defines, and:
 *
 *     index_t      uint where every element number and section size is below 2^31, else ulong
 *     WARP         NVIDIA's compute capability, such as 90, if nvidia_prelude.cl is there too; else 0
 *     product_t    what TN__OP_PRODUCT is given as: float for f16, bf16 and f32; int or uint for 32 bits or fewer
 *     Row          the uniform and per-row values, and `Row row_at(PROGRAM, outer, row)`, which finds them
 *     Point        the values of one point
 *
 * tn__emit_epilogue adds, for each width N:
 *
 *     void storeN(PROGRAM, outer, row, column, product_tN product)
 *
 * which runs the whole program on N neighbouring columns. Every width is legal for every kernel, as long as `column`
 * is a multiple of N and all N columns exist; each operand gets the widest access that its layout allows. No load is
 * moved above a store, so a template that wants several in flight calls the three parts of storeN itself:
 *
 *     Row uniform = row_at(PROGRAM, 0, 0);
 *     Point points[N];
 *     loadN(PROGRAM, outer, row, column, points);
 *     finishN(PROGRAM, &uniform, outer, row, column, points, product);
 *
 * With a pair of products, the template sets each point's `second_product` before finishN.
 *
 * Contraction into fused multiply-adds is off. A template that wants them writes fma() or mad(). */
#ifndef TN_BACKEND_OPENCL_EMITTER_H
#define TN_BACKEND_OPENCL_EMITTER_H

#include "backend/opencl/routine.h"
#include "base/text.h"

enum { TN__MAX_NUMBERS = 32 }; /* from tn__emit_number and tn__emit_divisor */

/* Only the first four are for others to read. Running out of memory sticks, and tn__emit_compile reports it. */
typedef struct tn__emitter {
    tn__cl *cl;
    const tn__kernel *kernel;
    bool wide;             /* index_t has 64 bits */
    bool arena_relative;   /* the kernel is small, and a NULL pointer stands for the arena; see memory.h */
    bool has_product_hook; /* loadN calls product_at */
    tn__text outline;      /* the calls so far. No source is written for an outline that was seen before */
    int number_count;
    int64_t numbers[TN__MAX_NUMBERS];
    const struct tn__recipe *recipe; /* of the last tn__emit_compile */
} tn__emitter;

/* `largest` is the largest index that the template itself keeps in an index_t, beyond the kernel's section sizes and
 * the extents of its operands; it may be 0. An index_t always has room for twice these. */
void tn__emit_begin(tn__emitter *emitter, tn__cl *cl, const tn__kernel *kernel, int64_t largest);
void tn__emit_end(tn__emitter *emitter);

/* A macro. It becomes part of the source, so it must not be a size. */
void tn__emit_define(tn__emitter *emitter, const char *name, int64_t value);

/* Source, which follows the hooks emitted so far. The first is known by its address, so it must be a literal or an
 * embedded file. The second is copied, and should be short. */
void tn__emit_source(tn__emitter *emitter, const char *source);
void tn__emit_text(tn__emitter *emitter, const char *text);

/* These add to PROGRAM. The first gives `index_t name`. The second also gives what `DIVIDE(x, name)` needs. The third
 * gives `global const T *memoryS` and `index_t offsetS` for the direct operand in slot S, which the emitter otherwise
 * leaves to the template. The hooks use the names outer, row, column, shared, point, points and product. */
void tn__emit_number(tn__emitter *emitter, const char *name, int64_t value);
void tn__emit_divisor(tn__emitter *emitter, const char *name, int64_t value);
void tn__emit_operand(tn__emitter *emitter, int slot);

/* What the prelude's `divide` needs to divide an index of 32 or 64 `bits` by `value`. */
uint64_t tn__divisor_magic(int64_t value, int bits, int *shift);

/* Defines `name` as a `global product_t *` to the start of the routine's scratch memory. */
void tn__emit_scratch(tn__emitter *emitter, const char *name);

/* The hooks of a family with TN__OP_PRODUCT, for each width of 1, 2, 4 and 8 whose bit is set in `widths`. */
void tn__emit_epilogue(tn__emitter *emitter, unsigned widths);

/* Compiles all that was emitted, followed by `source` as by tn__emit_source. It may be called again for another kernel
 * of that source. */
tn_status tn__emit_compile(tn__emitter *emitter, const char *source, const char *name, tn__cl_target target,
                           tn__cl_function *function);

/* Starts a step, and passes KERNEL_PARAMETERS. */
void tn__emit_step(const tn__emitter *emitter, tn__cl_routine *routine, const tn__cl_function *function,
                   tn__cl_range range);

/* Under the back end's lock, while no emitter is in use: forgets the outlines that were seen, which must be done when
 * a program is dropped. The second does so only if there are too many. */
void tn__recipes_forget(tn__cl *cl);
void tn__recipes_trim(tn__cl *cl);

/* A product that is a function of its element's column, run by the templates of maps and one-pass reductions. */
typedef struct tn__product_hook {
    const char *name; /* for the routine's summary */
    /* Adds its parameters and macros, and then source that defines
     * `INLINE product_t product_at(PROGRAM_PARAMETERS, index_t column)`. */
    void (*emit)(tn__emitter *emitter, const void *context);
    const void *context;
    int width; /* the most neighbouring columns that a work-item may take: 1, 2 or 4 */
    int depth; /* how many such runs it has in flight when the program reduces */
    /* If `tiles` is above 0, whole groups find the products together, and the source defines instead
     *
     *     INLINE void walk(PROGRAM_PARAMETERS, Visitor *visitor, local product_t *staging)
     *
     * Every work-item calls it once, in at most `tiles` groups of GROUP along the range's first axis. Between them they
     * must call `visit(PROGRAM, visitor, column, product)` once for each column. `staging` has `shared_items`. */
    int64_t tiles, group; /* GROUP is at most `group` */
    size_t shared_items;
} tn__product_hook;

/* Adds the steps of `kernel` to a routine. Its program may reduce all its columns, or not. */
tn_status tn__cl_prepare_with_product(tn__cl *cl, const tn__kernel *kernel, const tn__product_hook *hook,
                                      tn__cl_routine *routine);

#endif
