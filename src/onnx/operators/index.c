/* Gathering, scattering, searching and sorting. */
#include "onnx/operator.h"

/* One known index is a view. */
static tn_tensor gather(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    int axis = tn__op_axis(c, 0);
    if (tn__op_shape(c, 1).rank > 0 || tn__op_failed() || !c->step->inputs[1]->stamp)
        return tn_take(x, tn__op_input(c, 1), axis);
    return tn_slice(tn_moveaxis(x, axis, 0), TN_INDEX(tn_at(tn__op_one_integer(c, "", 1, 0))));
}

/* Whether the indices have the data's rank, and reach no further on the other axes. */
static bool check_elements(const tn_shape *data, const tn_shape *indices, int axis) {
    bool fit = data->rank == indices->rank;
    for (int d = 0; fit && d < data->rank; d++)
        fit = d == axis || indices->size[d] <= data->size[d];
    return !tn__op_failed() && (fit || tn__refuse(TN_ERR_SHAPE, "indices of shape %s do not fit data of shape %s",
                                                  tn__shape_label(indices).text, tn__shape_label(data).text));
}

static tn_tensor gather_elements(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0);
    tn_shape data = tn_shape_of(x), indices = tn__op_shape(c, 1);
    int axis = tn__op_axis(c, 0);
    if (!check_elements(&data, &indices, axis))
        return TN_NONE;
    for (int d = 0; d < data.rank; d++)
        if (d != axis && indices.size[d] < data.size[d])
            x = tn_slice_axis(x, 0, indices.size[d], d);
    return tn_take_along_axis(x, tn__op_input(c, 1), axis);
}

/* The row-major position of `outer` and one more index, which is checked against the size of its axis. */
static tn_tensor then_along(tn_tensor outer, tn_tensor index, int64_t size) {
    tn__tensor_info info;
    if (!tn__inspect_indices(index, &info))
        return TN_NONE;
    index = tn__checked_index(index, size, true);
    return tn__is_none(outer) ? index : tn_add(tn_mul(outer, tn_int(size)), index);
}

/* Sees `data` as rows, each picked by one list of indices[..., depth], after `batch` axes that the two share. Gives
 * those rows' numbers in the shape of the lists, and the number of axes that they stand for. */
static tn_tensor rows_picked(const tn_shape *data, tn_tensor indices, int64_t batch, int *used) {
    tn_shape lists = tn_shape_of(indices);
    int64_t depth = lists.rank ? lists.size[--lists.rank] : 0;
    bool fit = batch >= 0 && batch <= lists.rank && depth >= 1 && depth <= data->rank - batch;
    for (int d = 0; fit && d < batch; d++)
        fit = lists.size[d] == data->size[d];
    *used = fit ? (int)(batch + depth) : 0;
    if (!fit)
        return tn__fail(TN_ERR_SHAPE, "its indices do not fit data of shape %s", tn__shape_label(data).text);
    for (int d = (int)batch; d < lists.rank; d++)
        lists.size[d] = 1;
    tn_tensor rows = batch ? tn__iota(tn_device_of(indices), lists) : TN_NONE;
    for (int d = (int)batch; d < *used; d++)
        rows = then_along(rows, tn_slice(indices, TN_INDEX(tn_ellipsis(), tn_at(d - batch))), data->size[d]);
    return rows;
}

/* The shape with its first `used` axes as one, of `count` elements. */
static tn_shape in_rows(const tn_shape *data, int used, int64_t count) {
    tn_shape shape = TN_SHAPE(count);
    for (int d = used; d < data->rank && shape.rank < TN_MAX_RANK; d++)
        shape.size[shape.rank++] = data->size[d];
    return shape;
}

static tn_tensor gather_nd(const tn__call *c) {
    tn_shape data = tn__op_shape(c, 0);
    int used;
    tn_tensor rows = rows_picked(&data, tn__op_input(c, 1), tn__op_integer(c, "batch_dims", 0), &used);
    return tn_take(tn_reshape(tn__op_input(c, 0), in_rows(&data, used, tn__shape_span(&data, 0, used))), rows, 0);
}

/* Puts the updates into the rows of the data's first `used` axes. */
static tn_tensor scatter_rows(const tn__call *c, tn_tensor rows, int used) {
    enum { NONE, ADD, MAX, MIN };
    int reduction = tn__op_choice(c, "reduction", "none add max min");
    tn_shape data = tn__op_shape(c, 0);
    tn_tensor x = tn_reshape(tn__op_input(c, 0), in_rows(&data, used, tn__shape_span(&data, 0, used)));
    tn_tensor updates = tn_reshape(tn__op_input(c, 2), in_rows(&data, used, tn_count(rows)));
    rows = tn_ravel(rows);
    return tn_reshape(reduction == NONE  ? tn_scatter(x, rows, updates, 0)
                      : reduction == ADD ? tn_scatter_add(x, rows, updates, 0)
                                         : tn_scatter_reduce(x, rows, updates, 0,
                                                             reduction == MAX ? TN_SCATTER_MAX : TN_SCATTER_MIN, true),
                      data);
}

static tn_tensor scatter_nd(const tn__call *c) {
    tn_shape data = tn__op_shape(c, 0);
    int used;
    tn_tensor rows = rows_picked(&data, tn__op_input(c, 1), 0, &used);
    return scatter_rows(c, rows, used);
}

static tn_tensor scatter_elements(const tn__call *c) {
    tn_shape data = tn__op_shape(c, 0), indices = tn__op_shape(c, 1);
    int axis = tn__op_axis(c, 0);
    if (!check_elements(&data, &indices, axis))
        return TN_NONE;
    tn_tensor rows = TN_NONE;
    for (int d = 0; d < data.rank; d++)
        rows = then_along(rows, d == axis ? tn__op_input(c, 1) : tn__coordinates(c->device, &indices, d), data.size[d]);
    return scatter_rows(c, rows, data.rank);
}

static tn_tensor reverse_sequence(const tn__call *c) {
    tn_shape shape = tn__op_shape(c, 0);
    int time = tn__op_axis_among(tn__op_integer(c, "time_axis", 0), shape.rank);
    int batch = tn__op_axis_among(tn__op_integer(c, "batch_axis", 1), shape.rank);
    if (tn__op_failed())
        return TN_NONE;
    tn_tensor step = tn__coordinates(c->device, &shape, time);
    tn_tensor lengths = tn_reshape(tn__op_input(c, 1), tn__shape_along(shape.rank, batch, shape.size[batch]));
    tn_tensor mirrored = tn_where(tn_less(step, lengths), tn_sub(tn_sub(lengths, tn_int(1)), step), step);
    return tn_take_along_axis(tn__op_input(c, 0), mirrored, time);
}

static tn_tensor nonzero(const tn__call *c) { return tn_nonzero(tn__op_input(c, 0)); }

static tn_tensor compress(const tn__call *c) {
    tn_tensor x = tn__op_input(c, 0), kept = tn_flatnonzero(tn__op_input(c, 1));
    return tn__op_attribute(c, "axis") ? tn_take(x, kept, tn__op_axis(c, 0)) : tn_take(tn_ravel(x), kept, 0);
}

/* For each slice along the first axis, its rank among the distinct ones in the order of a dictionary. */
static tn_tensor slice_ranks(tn_tensor slices) {
    int64_t count = tn_size(slices, 0);
    tn_tensor rows = tn_reshape(slices, TN_SHAPE(count, -1)),
              ranks = tn_zeros(tn_device_of(slices), TN_I64, TN_SHAPE(count));
    for (int64_t column = 0; column < tn_size(rows, 1) && !tn__op_failed(); column++) {
        tn_tensor own;
        tn_unique(tn_slice(rows, TN_INDEX(tn_whole(), tn_at(column))), NULL, NULL, &own, NULL);
        tn_unique(tn_add(tn_mul(ranks, tn_int(count)), own), NULL, NULL, &ranks, NULL);
    }
    return ranks;
}

static tn_tensor unique(const tn__call *c) {
    bool whole = !tn__op_attribute(c, "axis");
    int axis = whole ? 0 : tn__op_axis(c, 0);
    tn_tensor x = whole ? tn_ravel(tn__op_input(c, 0)) : tn__op_input(c, 0), first, inverse, counts;
    tn_unique(whole ? x : slice_ranks(tn_moveaxis(x, axis, 0)), NULL, &first, &inverse, &counts);
    if (!tn__op_integer(c, "sorted", 1)) {
        tn_tensor order = tn_argsort(first, 0, TN_ASCENDING);
        first = tn_take(first, order, 0), counts = tn_take(counts, order, 0);
        inverse = tn_take(tn_argsort(order, 0, TN_ASCENDING), inverse, 0);
    }
    c->results[1] = first, c->results[2] = inverse, c->results[3] = counts;
    return tn_take(x, first, axis);
}

static tn_tensor top_k(const tn__call *c) {
    tn_order order = tn__op_integer(c, "largest", 1) ? TN_DESCENDING : TN_ASCENDING;
    tn_top_k(tn__op_input(c, 0), tn__op_one_integer(c, "k", 1, -1), tn__op_axis(c, -1), order, &c->results[0],
             &c->results[1]);
    return c->results[0];
}

static const tn__operator operators[] = {
    {"Gather", "axis", gather, 0, {0}},
    {"GatherElements", "axis", gather_elements, 0, {0}},
    {"GatherND", "batch_dims", gather_nd, 0, {0}},
    {"Scatter", "axis", scatter_elements, 0, {0}},
    {"ScatterElements", "axis reduction", scatter_elements, 0, {0}},
    {"ScatterND", "reduction", scatter_nd, 0, {0}},
    {"ReverseSequence", "batch_axis time_axis", reverse_sequence, 0, {0}},
    {"NonZero", "", nonzero, TN__EVALUATES, {0}},
    {"Compress", "axis", compress, TN__EVALUATES, {0}},
    {"Unique", "axis sorted", unique, TN__EVALUATES, {0}},
    {"TopK", "axis k largest sorted", top_k, 0, {0}},
};

const tn__operator_topic tn__index_operators = {"indexing", operators, TN__COUNT(operators)};
