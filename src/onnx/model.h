/* An open model: its graphs as steps in order, over values.
 *
 * Opening goes parse.c, link.c, order.c, weights.c, and then the rewrites: share.c, fuse.c and merge.c. A run (run.c)
 * calls each step's operator, which builds ordinary lazy tensors.
 *
 * A value is *known* if it follows from constants and shapes alone. Known values are small as a rule, and are computed
 * on a `host` device of the model's own, so that reading one never waits for the model's device. They stay from run to
 * run, and a step over them is repeated only when one of its inputs has changed. */
#ifndef TN_ONNX_MODEL_H
#define TN_ONNX_MODEL_H

#include "base/memory.h"
#include "ops/composite.h"
#include "runtime/trace.h"
#include <onnx.pb-c.h>
#include <tenon/onnx.h>

typedef TnOnnx__AttributeProto tn__attribute_proto;
typedef TnOnnx__GraphProto tn__graph_proto;
typedef TnOnnx__ModelProto tn__model_proto;
typedef TnOnnx__TensorProto tn__tensor_proto;

enum { TN__NEWEST_OPSET = 29 };

typedef struct tn__onnx_step tn__onnx_step;
typedef struct tn__onnx_graph tn__onnx_graph;

typedef struct tn__onnx_value {
    const char *name;
    tn__onnx_graph *graph;   /* that defines it */
    tn__onnx_step *producer; /* NULL for an input or a constant */
    tn__tensor_proto *stored;
    bool is_initializer;
    bool is_parameter;               /* `tensor` is a handle of the user's set */
    struct tn__onnx_value *original; /* that share.c found to be equal to it */
    uint64_t needed;                 /* when a step was last found to read it */
    tn__onnx_step *last_reader;
    struct tn__onnx_value *next, *next_released; /* of the model, and of its last reader */

    tn_tensor tensor; /* no scope owns it, nor `placed` */
    bool on_host;
    uint64_t stamp;   /* when it last changed, if it is known; else 0 */
    tn_tensor placed; /* a known value as the model's device uses it, once that has asked */
    bool is_channels_last;
    int64_t *integers; /* its elements, once they have been asked for */
    double *reals;
} tn__onnx_value;

struct tn__onnx_step {
    const struct tn__operator *op;
    const char *name;
    int64_t opset;
    tn__onnx_graph *graph;
    size_t attribute_count;
    tn__attribute_proto **attributes;
    /* An absent input is NULL. After the inputs come the values that its bodies read from this graph. */
    size_t input_count, read_count, output_count;
    tn__onnx_value **inputs, **outputs;
    tn__onnx_graph *bodies[2]; /* then_branch or body, and else_branch */
    struct {
        int64_t axis, start, stop;
        double number;
    } fused; /* what a rewrite found in the steps that this one replaces */

    tn__onnx_value *prepared[2]; /* what its operator works out from known inputs, and keeps */

    tn__onnx_step *next;
    tn__onnx_value *released; /* the values that no later step reads */
    tn_tensor *results;       /* room for its outputs, and for all that its operator may give */
    uint64_t stamp;           /* when it last ran, if its outputs are known; else 0 */
    tn_shape shape;           /* of the input, when an operator on shapes last ran */

    struct {
        uint64_t entered, left;
        tn__onnx_step *from;
        size_t cursor;
    } walk; /* of order.c */
};

struct tn__onnx_graph {
    const tn__graph_proto *proto;
    size_t input_count, output_count;
    tn__onnx_value **inputs, **outputs;
    const TnOnnx__ValueInfoProto **declared_inputs;
    tn__onnx_step *first;
};

struct tn_onnx {
    tn_device *device, *host;
    tn_dtype float_type;
    tn_rng rng;
    tn__model_proto *proto;
    tn__onnx_graph *graph;
    tn__onnx_value *values;
    tn__traces traces;
    bool is_trained;     /* its weights are parameters */
    bool has_read_input; /* in this run, a shape or a branch has depended on the inputs' elements */
    uint64_t clock;      /* of stamps and walks */
    union tn__onnx_block *blocks;
    size_t room; /* how many more bytes the blocks may take */
};

static inline const char *tn__or_empty(const char *text) { return text ? text : ""; }

/* Zeroed memory that lasts until the model is closed; or NULL, with the failure in the frame. */
void *tn__onnx_allocate(tn_onnx *model, size_t count, size_t size);

/* parse.c */
tn_status tn__onnx_parse(const void *data, size_t bytes, tn__model_proto **proto);
void tn__onnx_free_proto(tn__model_proto *proto);

/* All that follow run inside a frame, which holds the failure of those that return false. */

/* stored.c. Integers of 4 bits become bytes. `folder` holds external data, and may be NULL. */
enum { TN__ONNX_UINT4 = 21, TN__ONNX_INT4 = 22 };
bool tn__onnx_type(int64_t data_type, tn_dtype *type);
bool tn__onnx_describe_stored(const tn__tensor_proto *stored, tn__tensor_info *info);
tn_tensor tn__onnx_load(tn_device *device, const tn__tensor_proto *stored, const char *folder);
bool tn__onnx_describe(const TnOnnx__ValueInfoProto *declared, tn_onnx_info *info);

/* link.c: makes the graphs, with names resolved and local functions written out. */
bool tn__onnx_link(tn_onnx *model);

/* order.c: lists the steps that the outputs need, each after those that it reads from, in a graph and its bodies. The
 * second notes where each value can be released, once the steps are final. */
bool tn__onnx_order(tn_onnx *model, tn__onnx_graph *graph);
void tn__onnx_plan_releases(tn__onnx_graph *graph);

/* weights.c. The second frees those that the rewrites have left without a reader. */
bool tn__onnx_load_constants(tn_onnx *model, const char *folder);
void tn__onnx_drop_constants(tn_onnx *model);
bool tn__onnx_join(tn_onnx *model, tn_parameters *parameters);

/* Each rewrites the ordered steps of one graph, but not its bodies. It must then be ordered again. */
typedef bool tn__onnx_rewrite(tn_onnx *model, tn__onnx_graph *graph);
tn__onnx_rewrite tn__onnx_share, tn__onnx_fuse, tn__onnx_merge;

/* value.c: gives a value a tensor of its own, or that of another; and takes it away. */
void tn__onnx_set(tn_onnx *model, tn__onnx_value *value, tn_tensor t, bool known);
void tn__onnx_copy(tn_onnx *model, tn__onnx_value *value, const tn__onnx_value *from);
void tn__onnx_clear(tn__onnx_value *value);

/* `t` in the model's float type if it is f32. The second keeps a finite constant finite, since masks are made by
 * multiplying with the least f32. */
tn_tensor tn__onnx_narrowed(const tn_onnx *model, tn_tensor t);
tn_tensor tn__onnx_narrowed_constant(const tn_onnx *model, tn_tensor t);

/* `t` computed now, and without the memory of what it came from. */
tn_tensor tn__onnx_stored(tn_tensor t);

/* A value on the model's device. The handle is the value's own. The second lays known filters out for convolutions. */
tn_tensor tn__onnx_placed(tn_onnx *model, tn__onnx_value *value);
tn_tensor tn__onnx_placed_filters(tn_onnx *model, tn__onnx_value *value);

/* A constant of `shape`, which takes no memory, from a tensor of one element. */
tn_tensor tn__onnx_filled(tn_device *device, tn_tensor element, tn_shape shape);

/* A value's elements, valid until it changes; or NULL. */
const int64_t *tn__onnx_integers(tn_onnx *model, tn__onnx_value *value);
const double *tn__onnx_reals(tn_onnx *model, tn__onnx_value *value);

/* Evaluates the values that later steps will read. Do so before reading one, or the work that they share is done twice.
 */
void tn__onnx_settle(tn_onnx *model);

/* run.c */
bool tn__onnx_run_graph(tn_onnx *model, const tn__onnx_graph *graph);

/* Ends a frame, and puts "KIND "NAME": " before the message of its failure. */
bool tn__onnx_leave(const char *kind, const char *name);

#endif
