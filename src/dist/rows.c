#include "dist/rows.h"

#include <limits.h>
#include <stdlib.h>

enum { ROW, COLUMN, VALUE, FIELDS };

tn_sparse_info tn__info_of(const tn_sparse *a) {
    tn_sparse_info info = {0};
    tn_sparse_describe(a, &info, sizeof info);
    return info;
}

static void triplets_on(tn_device *device, const tn_sparse *a, tn_tensor fields[FIELDS]) {
    tn_sparse_to_triplets(a, &fields[ROW], &fields[COLUMN], &fields[VALUE]);
    for (int i = 0; i < FIELDS; i++)
        fields[i] = tn_detach(tn_to(fields[i], device));
}

static tn_sparse *assembled(tn_shape shape, const tn_tensor first[FIELDS], const tn_tensor *second) {
    tn_tensor fields[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        fields[i] = second ? tn_concat(TN_TENSORS(first[i], second[i]), 0) : first[i];
    tn_sparse *a;
    tn_sparse_from_triplets(shape, fields[ROW], fields[COLUMN], fields[VALUE], &a);
    return a;
}

tn_sparse *tn__moved(const tn_sparse *a, tn_device *device, int64_t right, int64_t columns) {
    tn_tensor fields[FIELDS];
    triplets_on(device, a, fields);
    fields[COLUMN] = right ? tn_add(fields[COLUMN], tn_int(right)) : fields[COLUMN];
    return assembled(TN_SHAPE(tn__info_of(a).rows, columns), fields, NULL);
}

tn_sparse *tn__selection(tn_tensor picked, tn_dtype type, int64_t columns) {
    tn_device *device = tn_device_of(picked);
    int64_t count = tn_count(picked);
    const tn_tensor fields[] = {tn_arange(device, TN_I64, 0, (double)count, 1), picked,
                                tn_ones(device, type, TN_SHAPE(count))};
    return assembled(TN_SHAPE(count, columns), fields, NULL);
}

tn_sparse *tn__extended_rows(const tn_mpi_sparse *a, tn_device *host) {
    int64_t rows = a->info.local_rows;
    tn_tensor block[FIELDS], border[FIELDS];
    triplets_on(host, a->block, block);
    if (a->border) {
        triplets_on(host, a->border, border);
        border[ROW] = tn_take(tn_to(a->border_rows, host), border[ROW], 0);
        border[COLUMN] = tn_add(border[COLUMN], tn_int(rows));
    }
    return assembled(TN_SHAPE(rows, rows + a->incoming.count), block, a->border ? border : NULL);
}

/* What travels: triplets of doubles, whose rows count from the start of their message. */
typedef struct parcels {
    double (*out)[FIELDS], (*in)[FIELDS];
    int64_t count;
} parcels;

static void pack(tn__call *call, const tn_mpi_sparse *a, const tn_sparse *wanted, parcels *p, int *counts,
                 int *starts) {
    tn_tensor fields[FIELDS];
    tn_sparse_to_triplets(wanted, &fields[ROW], &fields[COLUMN], &fields[VALUE]);
    for (int i = 0; i < FIELDS; i++)
        fields[i] = tn_cast(fields[i], TN_F64);
    int64_t count = tn__info_of(wanted).triplets, k = 0;
    if (count > INT_MAX / FIELDS)
        tn__refuse(call, TN_ERR_UNSUPPORTED, "the halo's rows have too many entries for one message");
    p->out = tn__call_allocate(call, count, sizeof *p->out);
    if (!p->out || !tn__note(call, tn_read(tn_stack(FIELDS, fields, 1), p->out, (size_t)count * sizeof *p->out)))
        return;
    for (int i = 0; i < a->outgoing.message_count; i++) {
        struct tn__message message = a->outgoing.messages[i];
        starts[message.rank] = (int)k * FIELDS;
        for (; k < count && p->out[k][ROW] < message.start + message.count; k++)
            p->out[k][ROW] -= message.start;
        counts[message.rank] = (int)k * FIELDS - starts[message.rank];
    }
}

/* Sends the `wanted` rows, which are in CSR order, and returns the halo's as triplets [count, 3] that follow this
 * rank's. */
static tn_tensor exchange(tn__call *call, const tn_mpi_sparse *a, const tn_sparse *wanted, parcels *p) {
    tn_mpi *group = call->group;
    int ranks = group->ranks, *in = group->counts, *in_starts = in + ranks, *out = in_starts + ranks,
        *out_starts = out + ranks;
    for (int i = 0; i < 4 * ranks; i++)
        group->counts[i] = 0;
    pack(call, a, wanted, p, out, out_starts);
    if (!tn__agree(call, "rows for the halo"))
        return TN_NONE;
    tn__note_mpi(call, MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, group->communicator));
    for (int rank = 0; rank < ranks && p->count <= INT_MAX / FIELDS; p->count += in[rank++] / FIELDS)
        in_starts[rank] = (int)p->count * FIELDS;
    if (p->count > INT_MAX / FIELDS)
        tn__refuse(call, TN_ERR_UNSUPPORTED, "the halo's rows have too many entries for one message");
    p->in = tn__call_allocate(call, p->count, sizeof *p->in);
    if (!tn__agree(call, "room for the halo's rows") || !p->in)
        return TN_NONE;
    tn__note_mpi(call, MPI_Alltoallv(p->out, out, out_starts, MPI_DOUBLE, p->in, in, in_starts, MPI_DOUBLE,
                                     group->communicator));
    for (int i = 0; i < a->incoming.message_count; i++) {
        struct tn__message message = a->incoming.messages[i];
        for (int k = in_starts[message.rank] / FIELDS; k < (in_starts[message.rank] + in[message.rank]) / FIELDS; k++)
            p->in[k][ROW] += (double)(a->info.local_rows + message.start);
    }
    return tn_from(tn__info_of(wanted).device, TN_F64, TN_SHAPE(p->count, FIELDS), p->in);
}

tn_sparse *tn__multiply_rows(tn_mpi_sparse *a, const tn_sparse *rows, const tn_sparse *x) {
    tn_sparse_info info = tn__info_of(x);
    tn_sparse *picker = tn__selection(tn_to(a->wanted, info.device), a->type, info.rows), *wanted, *product;
    tn_sparse_matmul_sparse(picker, x, &wanted);
    tn_sparse_free(picker);

    parcels p = {0};
    tn__call call = tn__call_begin(a->group, "amg");
    tn_tensor received = tn__call_end(&call, exchange(&call, a, wanted, &p)), own[FIELDS], halo[FIELDS];
    free(p.out);
    free(p.in);
    tn_sparse_free(wanted);

    triplets_on(info.device, x, own);
    for (int i = 0; i < FIELDS; i++)
        halo[i] = tn_cast(tn_slice(received, TN_INDEX(tn_whole(), tn_at(i))), i == VALUE ? a->type : TN_I64);
    tn_sparse *extended = assembled(TN_SHAPE(info.rows + a->incoming.count, info.columns), own, halo);
    tn_sparse_matmul_sparse(rows, extended, &product);
    tn_sparse_free(extended);
    return product;
}
