/* The product of a split matrix. The halo and an agreement travel while the block is multiplied. */
#include "dist/matrix.h"
#include <inttypes.h>
#include <stdio.h>

static void start_halo(tn__call *call, tn_mpi_sparse *a) {
    MPI_Datatype type = a->type == TN_F64 ? MPI_DOUBLE : MPI_FLOAT;
    MPI_Comm communicator = a->group->communicator;
    MPI_Request *request = a->requests;
    size_t size = tn_dtype_size(a->type);
    for (int i = 0; i < a->incoming.message_count; i++) {
        struct tn__message in = a->incoming.messages[i];
        char *place = (char *)a->incoming.elements + (size_t)in.start * size;
        tn__note_mpi(call, MPI_Irecv(place, in.count, type, in.rank, 0, communicator, request++));
    }
    for (int i = 0; i < a->outgoing.message_count; i++) {
        struct tn__message out = a->outgoing.messages[i];
        const char *place = (char *)a->outgoing.elements + (size_t)out.start * size;
        tn__note_mpi(call, MPI_Isend(place, out.count, type, out.rank, 0, communicator, request++));
    }
}

static void finish_halo(tn__call *call, tn_mpi_sparse *a) {
    for (int i = 0; i < a->incoming.message_count + a->outgoing.message_count; i++)
        tn__note_mpi(call, MPI_Wait(&a->requests[i], MPI_STATUS_IGNORE));
}

static void join_halo(tn__call *call, void *matrix) {
    start_halo(call, matrix);
    finish_halo(call, matrix);
}

bool tn__matrix_call_begin(tn_mpi_sparse *a, const char *name, tn_tensor operand, int most_axes, tn__call *call) {
    *call = tn__call_begin(a ? a->group : NULL, name);
    if (!a)
        return false;
    tn_shape shape = tn_shape_of(operand);
    tn_dtype type = tn_dtype_of(operand);
    if (tn__note_tensor(call, operand) &&
        (type != a->type || shape.rank < 1 || shape.rank > most_axes || shape.size[0] != a->info.local_rows))
        tn__refuse(call, type != a->type ? TN_ERR_TYPE : TN_ERR_SHAPE, "it holds %" PRId64 " rows of %s, but got %s",
                   a->info.local_rows, tn_dtype_name(a->type), tn__name_layout(type, shape, false).text);
    if (!tn__agree(call, "%s for a matrix of %" PRId64 " rows and %" PRId64 " entries",
                   tn__name_layout(type, shape, true).text, a->info.rows, a->info.entries))
        return false;
    call->join_halo = join_halo;
    call->matrix = a;
    return true;
}

/* No other handle reaches the result, so that the border can be added in place. */
static tn_tensor multiply_block(const tn_mpi_sparse *a, tn_tensor v) {
    tn_tensor with_history = tn_sparse_matmul(a->block, v), product = tn_detach(with_history);
    tn_free(with_history);
    return product;
}

static tn_status add_border(const tn_mpi_sparse *a, tn_tensor product) {
    tn_scope scope = tn_scope_begin();
    tn_tensor halo = tn_from(a->group->device, a->type, TN_SHAPE(a->incoming.count), a->incoming.elements);
    tn_assign(product, tn_scatter_add(product, a->border_rows, tn_sparse_matmul(a->border, halo), 0));
    return tn_scope_end(scope);
}

tn_tensor tn__matrix_apply(tn__call *call, tn_tensor v) {
    tn_mpi_sparse *a = call->matrix;
    if (call->is_known)
        return tn_fail(call->status, call->message);
    if (tn__note(call, tn_eval(1, &v)) && a->outgoing.count)
        tn__note(call, tn_read(tn_take(v, a->wanted, 0), a->outgoing.elements,
                               (size_t)a->outgoing.count * tn_dtype_size(a->type)));
    MPI_Request agreement;
    snprintf(call->plan, sizeof call->plan, "a product");
    tn__agree_begin(call, true, &agreement);
    start_halo(call, a);
    tn_tensor product = multiply_block(a, v);
    if (a->border)
        tn__note(call, tn_eval(1, &product));
    finish_halo(call, a);
    if (!tn__agree_end(call, true, &agreement) || call->status != TN_OK)
        return tn_fail(call->status, call->message);
    if (a->border)
        tn__note(call, add_border(a, product));
    return call->status == TN_OK ? product : tn_fail(call->status, call->message);
}

tn_tensor tn_mpi_sparse_matmul(tn_mpi_sparse *a, tn_tensor x) {
    tn__call call;
    bool is_sound = tn__matrix_call_begin(a, __func__, x, 1, &call);
    return tn__call_end(&call, is_sound ? tn_detach(tn__matrix_apply(&call, x)) : TN_NONE);
}
