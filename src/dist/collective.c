/* Collectives on tensors. Elements pass through the group's pinned stage a window at a time, so no count that MPI sees
 * is large, and no rank needs memory of its own to keep up with the others. */
#include "dist/call.h"
#include <math.h>

/* Elements from `start` up to `end`, counted in row-major order through all ranks' rows. */
typedef struct range {
    int64_t start, end;
} range;

static range overlap(range a, range b) {
    range both = {a.start > b.start ? a.start : b.start, a.end < b.end ? a.end : b.end};
    return both.start < both.end ? both : (range){a.start, a.start};
}

/* One collective's passage through the stage. */
typedef struct passage {
    tn__call *call;
    tn_dtype type;
    int64_t total;
    tn_tensor source, result; /* flat; a range that is empty needs none */
    range given, taken;       /* what this rank puts on the stage, and takes off it */
    int root;
    MPI_Op operation;
} passage;

typedef int mover(const passage *p, range window);

static size_t bytes_of(const passage *p, int64_t start, int64_t end) {
    return (size_t)(end - start) * tn_dtype_size(p->type);
}

/* Returns the taken range in `shape`. */
static tn_tensor pass(passage p, tn_shape shape, mover *move) {
    tn__call *call = p.call;
    char *stage = call->group->stage;
    int64_t width = TN__STAGE_BYTES / (int64_t)tn_dtype_size(p.type);
    if (p.given.start < p.given.end) {
        p.source = tn_ravel(p.source);
        tn__note(call, tn_eval(1, &p.source));
    }
    p.result = tn_zeros(call->group->device, p.type, TN_SHAPE(p.taken.end - p.taken.start));
    for (int64_t start = 0; start < p.total; start += width) {
        range window = {start, p.total - start < width ? p.total : start + width};
        range out = overlap(window, p.given), in = overlap(window, p.taken);
        if (call->status == TN_OK && out.start < out.end)
            tn__note(call, tn_read_box(p.source, TN_SHAPE(out.start - p.given.start), TN_SHAPE(out.end - out.start),
                                       stage + bytes_of(&p, start, out.start), bytes_of(&p, out.start, out.end)));
        tn__note_mpi(call, move(&p, window));
        if (call->status != TN_OK || in.start == in.end)
            continue;
        const char *arrived = stage + bytes_of(&p, start, in.start);
        if (in.start == p.taken.start && in.end == p.taken.end)
            p.result = tn_from(call->group->device, p.type, TN_SHAPE(in.end - in.start), arrived);
        else
            tn__note(call, tn_write_box(p.result, TN_SHAPE(in.start - p.taken.start), TN_SHAPE(in.end - in.start),
                                        arrived, bytes_of(&p, in.start, in.end)));
    }
    return tn_detach(tn_reshape(p.result, shape));
}

/* MPI leaves open what its own minimum and maximum make of NaN. */
static void keep_extremes(const void *first, void *second, int count, MPI_Datatype type, double sign) {
    const float *a32 = first;
    const double *a64 = first;
    float *b32 = second;
    double *b64 = second;
    for (int i = 0; i < count; i++)
        if (type == MPI_FLOAT)
            b32[i] = isnan(a32[i]) || sign * a32[i] > sign * b32[i] ? a32[i] : b32[i];
        else
            b64[i] = isnan(a64[i]) || sign * a64[i] > sign * b64[i] ? a64[i] : b64[i];
}

static void keep_least(void *a, void *b, int *count, MPI_Datatype *type) { keep_extremes(a, b, *count, *type, -1); }
static void keep_greatest(void *a, void *b, int *count, MPI_Datatype *type) { keep_extremes(a, b, *count, *type, 1); }

static int reduce_window(const passage *p, range window) {
    const MPI_Datatype types[] = {
        [TN_BOOL] = MPI_UINT8_T, [TN_I8] = MPI_INT8_T,  [TN_I16] = MPI_INT16_T,  [TN_I32] = MPI_INT32_T,
        [TN_I64] = MPI_INT64_T,  [TN_U8] = MPI_UINT8_T, [TN_U16] = MPI_UINT16_T, [TN_U32] = MPI_UINT32_T,
        [TN_U64] = MPI_UINT64_T, [TN_F32] = MPI_FLOAT,  [TN_F64] = MPI_DOUBLE};
    const tn_mpi *group = p->call->group;
    return MPI_Allreduce(MPI_IN_PLACE, group->stage, (int)(window.end - window.start), types[p->type], p->operation,
                         group->communicator);
}

tn_tensor tn__all_reduce(tn__call *call, tn_tensor t, tn_mpi_reduction reduction) {
    const MPI_Op operations[] = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
    tn_dtype type = tn_dtype_of(t), wide = type;
    if (type == TN_BOOL && reduction < TN_MPI_MIN)
        reduction = reduction == TN_MPI_SUM ? TN_MPI_MAX : TN_MPI_MIN;
    if (type == TN_F16 || type == TN_BF16)
        wide = TN_F32;
    else if (tn_dtype_size(type) < 4 && reduction < TN_MPI_MIN)
        wide = TN_I32; /* Open MPI's vector code saturates narrow sums */
    range all = {0, tn_count(t)};
    passage p = {call, wide, all.end, tn_cast(t, wide), .given = all, .taken = all, .operation = operations[reduction]};
    bool is_custom = reduction >= TN_MPI_MIN && (wide == TN_F32 || wide == TN_F64);
    if (is_custom)
        MPI_Op_create(reduction == TN_MPI_MIN ? keep_least : keep_greatest, 1, &p.operation);
    tn_tensor result = pass(p, tn_shape_of(t), reduce_window);
    if (is_custom)
        MPI_Op_free(&p.operation);
    return tn_detach(tn_cast(result, type));
}

tn_tensor tn_mpi_all_reduce(tn_mpi *group, tn_tensor t, tn_mpi_reduction reduction) {
    static const char *const names[] = {"sum", "product", "minimum", "maximum"};
    tn__call call = tn__call_begin(group, __func__);
    bool is_valid = (unsigned)reduction <= TN_MPI_MAX;
    if (tn__note_tensor(&call, t) && !is_valid)
        tn__refuse(&call, TN_ERR_ARGUMENT, "%d is no reduction", (int)reduction);
    else if (tn_dtype_is_complex(tn_dtype_of(t)))
        tn__refuse(&call, TN_ERR_TYPE, "complex numbers cannot be reduced; reduce their two parts");
    if (!tn__agree(&call, "a %s of %s", is_valid ? names[reduction] : "",
                   tn__name_layout(tn_dtype_of(t), tn_shape_of(t), false).text))
        return tn__call_end(&call, TN_NONE);
    return tn__call_end(&call, tn__all_reduce(&call, t, reduction));
}

static int broadcast_window(const passage *p, range window) {
    const tn_mpi *group = p->call->group;
    return MPI_Bcast(group->stage, (int)bytes_of(p, window.start, window.end), MPI_BYTE, p->root, group->communicator);
}

/* Each rank's bytes in a window and their place on the stage, by the group's offsets. Returns this rank's place. */
static char *divide_window(const passage *p, range window) {
    const tn_mpi *group = p->call->group;
    for (int rank = 0; rank < group->ranks; rank++) {
        range part = overlap(window, (range){group->offsets[rank], group->offsets[rank + 1]});
        group->counts[rank] = (int)bytes_of(p, part.start, part.end);
        group->counts[group->ranks + rank] = (int)bytes_of(p, window.start, part.start);
    }
    return group->stage + group->counts[group->ranks + group->rank];
}

static int scatter_window(const passage *p, range window) {
    const tn_mpi *group = p->call->group;
    char *own = divide_window(p, window);
    return MPI_Scatterv(group->stage, group->counts, group->counts + group->ranks, MPI_BYTE,
                        group->rank == p->root ? MPI_IN_PLACE : own, group->counts[group->rank], MPI_BYTE, p->root,
                        group->communicator);
}

static int gather_window(const passage *p, range window) {
    const tn_mpi *group = p->call->group;
    char *own = divide_window(p, window);
    return MPI_Gatherv(group->rank == p->root ? MPI_IN_PLACE : own, group->counts[group->rank], MPI_BYTE, group->stage,
                       group->counts, group->counts + group->ranks, MPI_BYTE, p->root, group->communicator);
}

static int all_gather_window(const passage *p, range window) {
    const tn_mpi *group = p->call->group;
    divide_window(p, window);
    return MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, group->stage, group->counts, group->counts + group->ranks,
                          MPI_BYTE, group->communicator);
}

static int64_t elements_from(int axis, tn_shape shape) {
    int64_t count = 1;
    for (; axis < shape.rank; axis++)
        count *= shape.size[axis];
    return count;
}

static bool note_root(tn__call *call, int root) {
    if (call->status == TN_OK && (root < 0 || root >= call->group->ranks))
        tn__refuse(call, TN_ERR_ARGUMENT, "there is no rank %d among %d", root, call->group->ranks);
    return call->status == TN_OK;
}

static bool note_rows(tn__call *call, tn_tensor t) {
    return tn__note_tensor(call, t) &&
           (tn_shape_of(t).rank > 0 || tn__refuse(call, TN_ERR_SHAPE, "a scalar has no rows"));
}

/* Broadcasts or scatters. */
static tn_tensor spread(tn__call *call, tn_tensor t, int root, bool in_shares) {
    tn_mpi *group = call->group;
    if (note_root(call, root) && group->rank == root)
        (in_shares ? note_rows : tn__note_tensor)(call, t);
    else if (t.handle)
        tn__note(call, tn_check(t));
    if (!tn__agree(call, "root %d", root))
        return TN_NONE;
    struct {
        int64_t type;
        tn_shape shape;
    } info = {tn_dtype_of(t), tn_shape_of(t)};
    tn__note_mpi(call, MPI_Bcast(&info, sizeof info, MPI_BYTE, root, group->communicator));
    range all = {0, elements_from(0, info.shape)};
    passage p = {call, (tn_dtype)info.type, all.end, t, .taken = all, .root = root};
    p.given.end = group->rank == root ? all.end : 0;
    if (!in_shares)
        return pass(p, info.shape, broadcast_window);
    int64_t rows = info.shape.size[0];
    for (int rank = 0; rank <= group->ranks; rank++)
        group->offsets[rank] = tn__share_start(group, rows, rank) * elements_from(1, info.shape);
    p.taken = (range){group->offsets[group->rank], group->offsets[group->rank + 1]};
    info.shape.size[0] = tn__share_start(group, rows, group->rank + 1) - tn__share_start(group, rows, group->rank);
    return pass(p, info.shape, scatter_window);
}

tn_tensor tn_mpi_broadcast(tn_mpi *group, tn_tensor t, int root) {
    tn__call call = tn__call_begin(group, __func__);
    return tn__call_end(&call, spread(&call, t, root, false));
}

tn_tensor tn_mpi_scatter(tn_mpi *group, tn_tensor t, int root) {
    tn__call call = tn__call_begin(group, __func__);
    return tn__call_end(&call, spread(&call, t, root, true));
}

static tn_tensor gather(tn__call *call, tn_tensor t, int root, bool to_all) {
    tn_mpi *group = call->group;
    tn_shape shape = tn_shape_of(t);
    if (note_root(call, root))
        note_rows(call, t);
    if (!tn__agree(call, "%s for root %d", tn__name_layout(tn_dtype_of(t), shape, true).text, root))
        return TN_NONE;
    tn__gather_offsets(call, shape.size[0]);
    shape.size[0] = to_all || group->rank == root ? group->offsets[group->ranks] : 0;
    for (int rank = 0; rank <= group->ranks; rank++)
        group->offsets[rank] *= elements_from(1, shape);
    passage p = {call, tn_dtype_of(t), group->offsets[group->ranks], t, .root = root};
    p.given = (range){group->offsets[group->rank], group->offsets[group->rank + 1]};
    p.taken.end = elements_from(0, shape);
    return pass(p, shape, to_all ? all_gather_window : gather_window);
}

tn_tensor tn_mpi_all_gather(tn_mpi *group, tn_tensor t) {
    tn__call call = tn__call_begin(group, __func__);
    return tn__call_end(&call, gather(&call, t, 0, true));
}

tn_tensor tn_mpi_gather(tn_mpi *group, tn_tensor t, int root) {
    tn__call call = tn__call_begin(group, __func__);
    return tn__call_end(&call, gather(&call, t, root, false));
}
