/* Making a matrix that is split by rows: its two parts, and who sends what to whom. */
#include "dist/matrix.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct triplets {
    int64_t *rows, *columns;
    char *values; /* in the matrix's type */
    int64_t count;
} triplets;

/* What lasts only while the matrix is made. */
typedef struct draft {
    triplets block, border;
    int64_t *border_rows, border_row_count;
    int64_t *halo, *wanted; /* rising columns that this rank needs, and those that the others need of it */
    uint64_t asymmetry;     /* hashes of the entries, less those of their mirror images */
} draft;

static bool allocate_triplets(tn__call *call, triplets *list, int64_t count) {
    list->rows = tn__call_allocate(call, count, sizeof *list->rows);
    list->columns = tn__call_allocate(call, count, sizeof *list->columns);
    list->values = tn__call_allocate(call, count, sizeof(double));
    return list->rows && list->columns && list->values;
}

static void free_triplets(triplets *list) {
    free(list->rows);
    free(list->columns);
    free(list->values);
    *list = (triplets){0};
}

static void append(triplets *list, int64_t row, int64_t column, const char *value, size_t size) {
    list->rows[list->count] = row;
    list->columns[list->count] = column;
    memmove(list->values + (size_t)list->count++ * size, value, size);
}

/* Reads all of the rank's entries into `block`, each once. */
static bool read_rows(tn__call *call, const tn_sparse *rows, const tn_sparse_info *info, triplets *block) {
    tn_scope scope = tn_scope_begin();
    tn_tensor starts, columns, values;
    size_t count = (size_t)info->entries;
    int64_t *start = tn__call_allocate(call, info->rows + 1, sizeof *start);
    if (start && allocate_triplets(call, block, info->entries) &&
        tn__note(call, tn_sparse_to_csr(rows, &starts, &columns, &values)) &&
        tn__note(call, tn_read(starts, start, (size_t)(info->rows + 1) * sizeof *start)) &&
        tn__note(call, tn_read(columns, block->columns, count * sizeof *block->columns)) &&
        tn__note(call, tn_read(values, block->values, count * tn_dtype_size(info->type)))) {
        for (int64_t row = 0; row < info->rows; row++)
            while (block->count < start[row + 1])
                block->rows[block->count++] = row;
    }
    free(start);
    return tn__note(call, tn_scope_end(scope));
}

static uint64_t hash_entry(int64_t row, int64_t column, const char *value, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, value, size);
    return bits == 0 ? 0 : tn__mix(tn__mix(tn__mix(1, (uint64_t)row), (uint64_t)column), bits);
}

static int compare_indices(const void *first, const void *second) {
    int64_t a = *(const int64_t *)first, b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

/* Replaces each index by its place among the distinct ones. Returns those, rising, and their number in `*distinct`. */
static int64_t *renumber(tn__call *call, int64_t *indices, int64_t count, int64_t *distinct) {
    int64_t *sorted = tn__call_allocate(call, count, sizeof *sorted);
    if (!sorted)
        return NULL;
    memcpy(sorted, indices, (size_t)count * sizeof *sorted);
    qsort(sorted, (size_t)count, sizeof *sorted, compare_indices);
    for (int64_t k = 0; k < count; k++)
        if (k == 0 || sorted[k] != sorted[k - 1])
            sorted[(*distinct)++] = sorted[k];
    for (int64_t k = 0; k < count; k++)
        indices[k] =
            (int64_t *)bsearch(&indices[k], sorted, (size_t)*distinct, sizeof *sorted, compare_indices) - sorted;
    return sorted;
}

/* Moves the border's entries out of `block`, and numbers the rows and columns of each part from 0. */
static void split(tn__call *call, tn_mpi_sparse *a, draft *d) {
    int64_t first = a->info.first_row, end = first + a->info.local_rows, all = d->block.count, outside = 0;
    for (int64_t k = 0; k < all; k++)
        outside += d->block.columns[k] < first || d->block.columns[k] >= end;
    if (!allocate_triplets(call, &d->border, outside))
        return;
    size_t size = tn_dtype_size(a->type);
    d->block.count = 0;
    for (int64_t k = 0; k < all; k++) {
        int64_t row = d->block.rows[k], column = d->block.columns[k];
        const char *value = d->block.values + (size_t)k * size;
        bool is_own = column >= first && column < end;
        d->asymmetry += hash_entry(first + row, column, value, size) - hash_entry(column, first + row, value, size);
        append(is_own ? &d->block : &d->border, row, is_own ? column - first : column, value, size);
    }
    d->border_rows = renumber(call, d->border.rows, outside, &d->border_row_count);
    d->halo = renumber(call, d->border.columns, outside, &a->incoming.count);
    if (a->incoming.count > INT_MAX)
        tn__refuse(call, TN_ERR_UNSUPPORTED, "the halo has 2^31 elements or more");
}

/* Turns the counts for each rank into messages and `starts`, and makes room for their elements. */
static void list_messages(tn__call *call, tn_dtype type, const int *counts, int *starts, tn__traffic *traffic) {
    int ranks = call->group->ranks;
    traffic->messages = tn__call_allocate(call, ranks, sizeof *traffic->messages);
    traffic->count = 0;
    for (int rank = 0; traffic->messages && rank < ranks; traffic->count += counts[rank++]) {
        if (traffic->count > INT_MAX - counts[rank]) {
            tn__refuse(call, TN_ERR_UNSUPPORTED, "the halo has 2^31 elements or more");
            return;
        }
        starts[rank] = (int)traffic->count;
        if (counts[rank])
            traffic->messages[traffic->message_count++] = (struct tn__message){rank, starts[rank], counts[rank]};
    }
    size_t bytes = (size_t)(traffic->count + 1) * tn_dtype_size(type);
    tn__note(call, tn_pinned_allocate(call->group->device, bytes, &traffic->elements));
}

static tn_tensor keep_indices(tn__call *call, const int64_t *indices, int64_t count) {
    tn_tensor kept = tn_keep(tn_from(call->group->device, TN_I64, TN_SHAPE(count), indices));
    tn__note(call, tn_check(kept));
    return kept;
}

/* Tells each rank which of its elements this one needs. */
static bool plan_exchange(tn__call *call, tn_mpi_sparse *a, draft *d) {
    tn_mpi *group = call->group;
    int *in = group->counts, *in_starts = in + group->ranks, *out = in_starts + group->ranks;
    int *out_starts = out + group->ranks;
    if (!tn__agree(call, "its halo"))
        return false;
    memset(in, 0, (size_t)group->ranks * sizeof *in);
    for (int64_t k = 0, owner = 0; k < a->incoming.count; in[owner]++, k++)
        while (d->halo[k] >= group->offsets[owner + 1])
            owner++;
    tn__note_mpi(call, MPI_Alltoall(in, 1, MPI_INT, out, 1, MPI_INT, group->communicator));
    list_messages(call, a->type, in, in_starts, &a->incoming);
    list_messages(call, a->type, out, out_starts, &a->outgoing);
    a->requests = tn__call_allocate(call, a->incoming.message_count + a->outgoing.message_count, sizeof(MPI_Request));
    d->wanted = tn__call_allocate(call, a->outgoing.count, sizeof *d->wanted);
    if (!tn__agree(call, "room for its halo") || !d->wanted)
        return false;
    tn__note_mpi(call, MPI_Alltoallv(d->halo, in, in_starts, MPI_INT64_T, d->wanted, out, out_starts, MPI_INT64_T,
                                     group->communicator));
    for (int64_t k = 0; k < a->outgoing.count; k++)
        d->wanted[k] -= a->info.first_row;
    a->wanted = keep_indices(call, d->wanted, a->outgoing.count);

    uint64_t totals[] = {(uint64_t)(d->block.count + d->border.count), d->asymmetry};
    tn__note_mpi(call, MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_UINT64_T, MPI_SUM, group->communicator));
    a->info.entries = (int64_t)totals[0];
    a->info.is_symmetric = totals[1] == 0;
    return true;
}

/* Hands the triplets over to the device. */
static void make_part(tn__call *call, const tn_mpi_sparse *a, triplets *list, tn_shape size, tn_sparse **part) {
    tn_scope scope = tn_scope_begin();
    tn_device *device = call->group->device;
    tn_shape shape = TN_SHAPE(list->count);
    tn_tensor rows = tn_from(device, TN_I64, shape, list->rows), inner = tn_from(device, TN_I64, shape, list->columns);
    tn_tensor values = tn_from(device, a->type, shape, list->values);
    free_triplets(list);
    tn_sparse_from_triplets(size, rows, inner, values, part);
    tn__note(call, tn_scope_end(scope));
}

static tn_tensor keep_row_sizes(tn__call *call, const triplets *entries, int64_t rows, tn_dtype type) {
    char *sums = tn__call_allocate(call, rows, sizeof(double));
    if (!sums)
        return TN_NONE;
    for (int64_t k = 0; k < entries->count; k++)
        if (type == TN_F64)
            ((double *)sums)[entries->rows[k]] += fabs(((const double *)entries->values)[k]);
        else
            ((float *)sums)[entries->rows[k]] += fabsf(((const float *)entries->values)[k]);
    tn_tensor kept = tn_keep(tn_from(call->group->device, type, TN_SHAPE(rows), sums));
    tn__note(call, tn_check(kept));
    free(sums);
    return kept;
}

/* Frees `owned`, which is `rows` or NULL, as soon as it has been read. */
static void make(tn__call *call, const tn_sparse *rows, tn_sparse *owned, tn_mpi_sparse *a, draft *d) {
    tn_mpi *group = call->group;
    tn_sparse_info info = {0};
    if (call->status == TN_OK && tn__note(call, tn_sparse_describe(rows, &info, sizeof info))) {
        if (info.type == TN_F32 || info.type == TN_F64)
            read_rows(call, rows, &info, &d->block);
        else
            tn__refuse(call, TN_ERR_UNSUPPORTED, "a complex matrix cannot be split among processes");
    }
    tn_sparse_free(owned);
    if (!tn__agree(call, "%" PRId64 " columns of %s", info.columns, tn_dtype_name(info.type)) || !a)
        return;
    tn__gather_offsets(call, info.rows);
    *a = (tn_mpi_sparse){.group = group, .type = info.type};
    a->info =
        (tn_mpi_sparse_info){.rows = info.columns, .first_row = group->offsets[group->rank], .local_rows = info.rows};
    a->row_sizes = keep_row_sizes(call, &d->block, info.rows, info.type);
    if (group->offsets[group->ranks] != info.columns)
        tn__refuse(call, TN_ERR_SHAPE, "the matrix must be square, but is %" PRId64 " by %" PRId64,
                   group->offsets[group->ranks], info.columns);
    else
        split(call, a, d);
    if (!plan_exchange(call, a, d))
        return;
    make_part(call, a, &d->block, TN_SHAPE(info.rows, info.rows), &a->block);
    if (a->incoming.count) {
        make_part(call, a, &d->border, TN_SHAPE(d->border_row_count, a->incoming.count), &a->border);
        a->border_rows = keep_indices(call, d->border_rows, d->border_row_count);
    }
    a->info.sent = a->outgoing.count;
    a->info.received = a->incoming.count;
    a->info.messages = a->outgoing.message_count;
    a->info.block = a->block;
}

static tn_status make_and_end(tn__call *call, const tn_sparse *rows, tn_sparse *owned, tn_mpi_sparse **out) {
    draft d = {0};
    tn_mpi_sparse *a = tn__call_allocate(call, 1, sizeof *a);
    if (!out)
        tn__refuse(call, TN_ERR_ARGUMENT, "the place for the matrix is NULL");
    make(call, rows, owned, a, &d);
    free_triplets(&d.block);
    free_triplets(&d.border);
    free(d.border_rows);
    free(d.halo);
    free(d.wanted);
    if (tn__call_end_status(call) != TN_OK || !out) {
        tn_mpi_sparse_free(a);
        a = NULL;
    }
    if (out)
        *out = a;
    return call->status;
}

tn_status tn_mpi_sparse_from_rows(tn_mpi *group, const tn_sparse *rows, tn_mpi_sparse **out) {
    tn__call call = tn__call_begin(group, __func__);
    return make_and_end(&call, rows, NULL, out);
}

tn_status tn_mpi_sparse_load(tn_mpi *group, const char *path, tn_mpi_sparse **out) {
    tn__call call = tn__call_begin(group, __func__);
    tn_sparse *rows = NULL;
    tn_sparse_load_options options;
    tn_sparse_load_defaults(&options, sizeof options);
    options.format = TN_SPARSE_CSR;
    options.part = tn_mpi_rank(group);
    options.parts = tn_mpi_size(group);
    tn__note(&call, tn_sparse_load_with(tn_mpi_device(group), path, &rows, &options));
    return make_and_end(&call, rows, rows, out);
}

void tn_mpi_sparse_free(tn_mpi_sparse *a) {
    if (!a)
        return;
    tn_sparse_free(a->block);
    tn_sparse_free(a->border);
    tn_free(a->border_rows);
    tn_free(a->wanted);
    tn_free(a->row_sizes);
    tn_pinned_free(a->outgoing.elements);
    tn_pinned_free(a->incoming.elements);
    free(a->outgoing.messages);
    free(a->incoming.messages);
    free(a->requests);
    free(a);
}

tn_status tn_mpi_sparse_describe(const tn_mpi_sparse *a, tn_mpi_sparse_info *info, size_t size) {
    if (!a || !info) {
        tn_free(tn_fail(TN_ERR_ARGUMENT, "tn_mpi_sparse_describe: the matrix or the info is NULL"));
        return TN_ERR_ARGUMENT;
    }
    memset(info, 0, size);
    memcpy(info, &a->info, size < sizeof *info ? size : sizeof *info);
    return TN_OK;
}
