/* A function that builds many nodes, call after call, need not run each time. Once it has met the same types and
 * shapes twice, its graph is kept as a trace, and later calls copy that onto their own inputs. The copies are
 * ordinary lazy nodes, so only the time differs. */
#ifndef TN_RUNTIME_TRACE_H
#define TN_RUNTIME_TRACE_H

#include "runtime/call.h"

enum { TN__MOST_TRACES = 8 };

/* Those of one function, the latest used first. Starts as {0}. One thread at a time may use it. */
typedef struct tn__traces {
    struct tn__trace *kept[TN__MOST_TRACES];
} tn__traces;

/* Fills `outputs` with handles of the frame's. It returns whether it would build just the same for any other inputs of
 * these types and shapes: it has not read their elements, and has not changed any state. */
typedef bool tn__graph_builder(size_t n, const tn_tensor *inputs, size_t count, tn_tensor *outputs, void *user);

/* Has the effect of `build`, whose inputs are tensors of `device`. Work that keeps history is built anew. Call it
 * inside a frame. */
void tn__build_traced(tn__traces *traces, tn_device *device, size_t n, const tn_tensor *inputs, size_t count,
                      tn_tensor *outputs, tn__graph_builder *build, void *user);

/* A function of the library's whose graph depends on nothing but its settings and its inputs' types and shapes. */
enum { TN__SETTINGS = 3 };
typedef tn_tensor tn__composite(size_t n, const tn_tensor *inputs, const double settings[TN__SETTINGS]);

/* Has the effect of `composite`, with traces that the first input's device keeps. Call it in a frame that holds the
 * lock. */
tn_tensor tn__traced(tn__composite *composite, size_t n, const tn_tensor *inputs, const double settings[TN__SETTINGS]);

/* The device may have been closed. */
void tn__traces_free(tn__traces *traces);

#endif
