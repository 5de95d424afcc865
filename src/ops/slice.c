/* NumPy's subscripts. They resolve to a view, and to one gather along it if any of them picks by a tensor. */
#include "ops/composite.h"
#include <inttypes.h>
#include <stdlib.h>
#include <tenon/index.h>

/* Unless picks write at most this share of the region that they could reach, copying that out and back is faster. */
enum { SMALL_SHARE = 4 };

tn_subscript tn_at(int64_t index) { return (tn_subscript){.kind = TN_SUBSCRIPT_AT, .start = index}; }
tn_subscript tn_range(int64_t start, int64_t stop) { return tn_range_by(start, stop, 1); }
tn_subscript tn_range_by(int64_t start, int64_t stop, int64_t step) {
    return (tn_subscript){.kind = TN_SUBSCRIPT_RANGE, .start = start, .stop = stop, .step = step};
}
tn_subscript tn_whole(void) { return tn_range_by(TN_END, TN_END, 1); }
tn_subscript tn_ellipsis(void) { return (tn_subscript){.kind = TN_SUBSCRIPT_ELLIPSIS}; }
tn_subscript tn_new_axis(void) { return (tn_subscript){.kind = TN_SUBSCRIPT_NEW_AXIS}; }
tn_subscript tn_pick(tn_tensor picks) { return (tn_subscript){.kind = TN_SUBSCRIPT_PICK, .picks = picks}; }

/* The part of a tensor that subscripts name. */
typedef struct selection {
    tn__tensor_info info;
    tn__layout dense; /* of the whole tensor */
    bool writing;
    int axis;            /* the next one that a subscript applies to */
    tn__layout ranged;   /* the offset, and the axes that ranges leave or add */
    tn__layout picked;   /* the axes that tensors pick from */
    tn_tensor positions; /* what they pick, counting those axes in row-major order; TN_NONE if there are no picks */
    tn_tensor offsets;   /* if `writing`: the same as positions in the whole tensor */
    int place;           /* where among the ranged axes the shape of `positions` goes */
} selection;

int64_t tn__clamp_bound(int64_t bound, int64_t size, bool backwards) {
    int64_t lowest = -(int64_t)backwards, highest = size - backwards;
    if (bound < 0)
        bound += size;
    if (bound < lowest)
        return lowest;
    return bound > highest ? highest : bound;
}

static bool is_outside(int64_t bound, int64_t size) { return bound != TN_END && (bound < -size || bound > size); }

static bool select_range(selection *s, const tn_subscript *range) {
    int64_t size = s->info.shape.size[s->axis], step = range->step, stride = s->dense.stride[s->axis];
    if (step == 0)
        return tn__refuse(TN_ERR_ARGUMENT, "the step of a range cannot be 0");
    if (s->writing && (is_outside(range->start, size) || is_outside(range->stop, size)))
        return tn__refuse(TN_ERR_INDEX, "bound %" PRId64 " is out of range for axis %d of %s",
                          is_outside(range->start, size) ? range->start : range->stop, s->axis,
                          tn__tensor_label(&s->info).text);
    bool backwards = step < 0;
    int64_t first = backwards ? size - 1 : 0, end = backwards ? -1 : size;
    if (range->start != TN_END)
        first = tn__clamp_bound(range->start, size, backwards);
    if (range->stop != TN_END)
        end = tn__clamp_bound(range->stop, size, backwards);
    int64_t length = 0;
    if (backwards ? end < first : end > first) {
        length = (end - first + (backwards ? 1 : -1)) / step + 1;
        s->ranged.offset += first * stride;
    }
    s->axis++;
    return tn__append_strided_axis(&s->ranged, length, length > 1 ? stride * step : stride);
}

static bool select_whole(selection *s, int axes) {
    for (int end = s->axis + axes; s->axis < end; s->axis++)
        if (!tn__append_strided_axis(&s->ranged, s->info.shape.size[s->axis], s->dense.stride[s->axis]))
            return false;
    return true;
}

static bool select_one(selection *s, int64_t index) {
    int64_t size = s->info.shape.size[s->axis];
    if (index < -size || index >= size)
        return tn__refuse(TN_ERR_INDEX, "index %" PRId64 " is out of range for axis %d of %s", index, s->axis,
                          tn__tensor_label(&s->info).text);
    s->ranged.offset += (index < 0 ? index + size : index) * s->dense.stride[s->axis++];
    return true;
}

static bool check_mask(const selection *s, const tn__tensor_info *mask) {
    tn_shape covered = tn_make_shape((size_t)mask->shape.rank, &s->info.shape.size[s->axis]);
    return tn__shape_equal(&covered, &mask->shape) ||
           tn__refuse(TN_ERR_SHAPE, "the mask %s does not match %s from axis %d", tn__tensor_label(mask).text,
                      tn__tensor_label(&s->info).text, s->axis);
}

static bool select_picks(selection *s, tn_tensor picks) {
    tn__tensor_info given;
    if (!tn__inspect(picks, &given))
        return false;
    bool is_mask = given.type == TN_BOOL;
    if (is_mask ? !check_mask(s, &given) : !tn__inspect_indices(picks, &given))
        return false;
    if (!given.device)
        picks = tn__materialise(picks, s->info.device, given.type);
    int end = s->axis + (is_mask ? given.shape.rank : 1);
    int64_t size = tn__shape_span(&s->info.shape, s->axis, end), count;
    tn_tensor positions = is_mask ? tn__nonzero_positions(picks, &count) : tn__checked_index(picks, size, true);
    for (; s->axis < end; s->axis++)
        tn__append_strided_axis(&s->picked, s->info.shape.size[s->axis], s->dense.stride[s->axis]);
    if (s->writing && s->info.count) { /* the axes of one pick are neighbours in a dense tensor */
        tn_tensor offsets = tn_mul(positions, tn_int(tn__shape_span(&s->info.shape, end, s->info.shape.rank)));
        s->offsets = tn__add_optional(offsets, s->offsets);
    }
    s->positions = tn__is_none(s->positions) ? positions : tn_add(tn_mul(s->positions, tn_int(size)), positions);
    return tn__frame_status() == TN_OK;
}

/* How many axes the subscripts leave for an ellipsis. */
static bool count_free_axes(const selection *s, size_t n, const tn_subscript *subscripts, int *free_axes) {
    size_t used = 0, ellipses = 0;
    for (size_t i = 0; i < n; i++) {
        tn_subscript_kind kind = subscripts[i].kind;
        tn__tensor_info picks;
        if (kind == TN_SUBSCRIPT_PICK && !tn__inspect(subscripts[i].picks, &picks))
            return false;
        if (kind == TN_SUBSCRIPT_PICK && picks.type == TN_BOOL)
            used += (size_t)picks.shape.rank;
        else
            used += kind != TN_SUBSCRIPT_ELLIPSIS && kind != TN_SUBSCRIPT_NEW_AXIS;
        ellipses += kind == TN_SUBSCRIPT_ELLIPSIS;
    }
    if (ellipses > 1)
        return tn__refuse(TN_ERR_ARGUMENT, "there can be only one ellipsis");
    if (used > (size_t)s->info.shape.rank)
        return tn__refuse(TN_ERR_SHAPE, "too many indices: %zu for %s", used, tn__tensor_label(&s->info).text);
    *free_axes = s->info.shape.rank - (int)used;
    return true;
}

static bool select_by(selection *s, const tn_subscript *subscript, int free_axes) {
    switch (subscript->kind) {
    case TN_SUBSCRIPT_RANGE:
        return select_range(s, subscript);
    case TN_SUBSCRIPT_AT:
        return select_one(s, subscript->start);
    case TN_SUBSCRIPT_ELLIPSIS:
        return select_whole(s, free_axes);
    case TN_SUBSCRIPT_NEW_AXIS:
        return tn__append_strided_axis(&s->ranged, 1, 0);
    case TN_SUBSCRIPT_PICK:
        return select_picks(s, subscript->picks);
    }
    return tn__refuse(TN_ERR_ARGUMENT, "%d is not a kind of subscript", (int)subscript->kind);
}

static bool begin_selection(selection *s, tn_tensor t, size_t n, const tn_subscript *subscripts, bool writing) {
    *s = (selection){.writing = writing};
    if (!tn__inspect_tensor(t, &s->info))
        return false;
    s->dense = tn__layout_dense(&s->info.shape);
    return n == 0 || subscripts || tn__refuse(TN_ERR_ARGUMENT, "the subscripts are NULL");
}

static bool resolve(selection *s, size_t n, const tn_subscript *subscripts) {
    int free_axes;
    if (!count_free_axes(s, n, subscripts, &free_axes))
        return false;
    /* NumPy's rule: picks and single indices that stand together leave their shape there, and otherwise in front. */
    bool seen = false, follows = false;
    for (size_t i = 0; i < n; i++) {
        bool picks = subscripts[i].kind == TN_SUBSCRIPT_PICK || subscripts[i].kind == TN_SUBSCRIPT_AT;
        if (picks && !follows)
            s->place = seen ? 0 : s->ranged.shape.rank;
        seen |= picks;
        follows = picks;
        if (!select_by(s, &subscripts[i], free_axes))
            return false;
    }
    return select_whole(s, s->info.shape.rank - s->axis);
}

/* The ranged axes with those of `middle` among them. */
static bool insert_axes(const selection *s, const tn__layout *middle, tn__layout *out) {
    *out = (tn__layout){.offset = s->ranged.offset};
    for (int d = 0; d < s->ranged.shape.rank + middle->shape.rank; d++) {
        int within = d - s->place, source = within < 0 ? d : d - middle->shape.rank;
        bool inserted = within >= 0 && within < middle->shape.rank;
        if (!(inserted ? tn__append_strided_axis(out, middle->shape.size[within], middle->stride[within])
                       : tn__append_strided_axis(out, s->ranged.shape.size[source], s->ranged.stride[source])))
            return false;
    }
    return tn__passes(tn__shape_check(&out->shape));
}

/* A selection with picks, as a gather or scatter along the one axis `place` of `source`. */
typedef struct picking {
    tn__layout region; /* all that the picks could reach */
    tn_tensor source;  /* that region, with the picked axes as one */
    tn_tensor line;    /* the positions, along that axis */
    tn_shape part;     /* the shape of what they select there */
    tn_shape result;   /* and its shape for the user */
} picking;

static bool prepare_picking(const selection *s, tn_tensor t, picking *p) {
    tn__tensor_info positions;
    tn__layout merged, result;
    if (!tn__inspect_tensor(s->positions, &positions) || !insert_axes(s, &s->picked, &p->region) ||
        !insert_axes(s, &(tn__layout){.shape = TN_SHAPE(tn__shape_count(&s->picked.shape))}, &merged) ||
        !insert_axes(s, &(tn__layout){.shape = positions.shape}, &result))
        return false;
    p->source = tn__reshaped(tn__view(t, &p->region), merged.shape);
    p->line = tn__reshaped(s->positions, tn__shape_along(merged.shape.rank, s->place, positions.count));
    p->part = merged.shape;
    p->part.size[s->place] = positions.count;
    p->result = result.shape;
    return true;
}

static tn_tensor slice(tn_tensor t, size_t n, const tn_subscript *subscripts) {
    selection s;
    if (!begin_selection(&s, t, n, subscripts, false) || !resolve(&s, n, subscripts))
        return TN_NONE;
    if (tn__is_none(s.positions))
        return tn__view(t, &s.ranged);
    picking p;
    return prepare_picking(&s, t, &p) ? tn__reshaped(tn__gather(p.source, p.line, s.place), p.result) : TN_NONE;
}

tn_tensor tn_slice(tn_tensor t, size_t n, const tn_subscript *subscripts) {
    tn__enter_locked(__func__);
    return tn__leave(slice(t, n, subscripts));
}

tn_tensor tn_slice_axis(tn_tensor t, int64_t start, int64_t stop, int axis) {
    tn__enter_locked(__func__);
    tn__tensor_info info;
    if (!tn__inspect_axis(t, &info, &axis))
        return tn__leave(TN_NONE);
    int64_t size = info.shape.size[axis], first = start == TN_END ? 0 : tn__clamp_bound(start, size, false);
    int64_t end = stop == TN_END ? size : tn__clamp_bound(stop, size, false);
    tn__layout part = tn__layout_part(&info.shape, axis, first, end > first ? end - first : 0);
    return tn__leave(tn__view(t, &part));
}

/* Whether this is t[mask] = scalar with a mask of t's shape, which fuses and need not evaluate the mask. */
static bool is_masked_fill(const selection *s, size_t n, const tn_subscript *subscripts, tn_tensor value) {
    tn__tensor_info mask, info;
    return n == 1 && subscripts[0].kind == TN_SUBSCRIPT_PICK && tn__inspect(subscripts[0].picks, &mask) &&
           mask.type == TN_BOOL && tn__shape_equal(&mask.shape, &s->info.shape) && tn__inspect(value, &info) &&
           info.shape.rank == 0;
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : llabs(a); }

/* The longest run of neighbours that divides both the tensor and every piece of what is selected. */
static int64_t run_of(const selection *s) {
    const tn__layout *ranged = &s->ranged;
    int last = ranged->shape.rank - 1;
    if (last < s->place || ranged->stride[last] != 1)
        return 1;
    int64_t run = common_divisor(common_divisor(s->info.count, ranged->offset), ranged->shape.size[last]);
    for (int d = 0; d < last; d++)
        run = common_divisor(run, ranged->stride[d]);
    for (int d = 0; d < s->picked.shape.rank; d++)
        run = common_divisor(run, s->picked.stride[d]);
    return run;
}

/* Scatters runs of `values` straight into the tensor, which costs the part however the picks cut it. */
static tn_tensor scatter_runs(const selection *s, const picking *p, tn_tensor t, tn_tensor values) {
    int64_t run = run_of(s), runs = tn__shape_count(&p->part) / run;
    tn__layout starts = s->ranged; /* of the runs, beside a pick of 0 */
    if (run > 1) {
        starts.shape.size[starts.shape.rank - 1] /= run;
        starts.stride[starts.shape.rank - 1] = run;
    }
    tn_shape around = TN_SHAPE(tn__shape_span(&starts.shape, 0, s->place), 1,
                               tn__shape_span(&starts.shape, s->place, starts.shape.rank));
    tn_tensor first = tn__reshaped(tn__view(tn__iota(s->info.device, s->info.shape), &starts), around);
    tn_tensor offsets = tn_add(first, tn__reshaped(s->offsets, TN_SHAPE(p->part.size[s->place], 1)));
    tn_tensor index = tn__reshaped(tn_floor_divide(offsets, tn_int(run)), TN_SHAPE(runs, 1));
    tn_tensor rows = tn__reshaped(t, TN_SHAPE(s->info.count / run, run));
    return tn__reshaped(tn__scatter(rows, index, tn__reshaped(values, TN_SHAPE(runs, run)), 0, false), s->info.shape);
}

static tn_tensor update_slice(tn_tensor t, size_t n, const tn_subscript *subscripts, tn_tensor value) {
    selection s;
    if (!begin_selection(&s, t, n, subscripts, true))
        return TN_NONE;
    if (is_masked_fill(&s, n, subscripts, value))
        return tn_where(subscripts[0].picks, tn__fitted(value, &s.info, &(tn_shape){0}), t);
    if (!resolve(&s, n, subscripts))
        return TN_NONE;
    if (tn__is_none(s.positions))
        return tn__update(t, &s.ranged, tn__fitted(value, &s.info, &s.ranged.shape));
    picking p;
    if (!prepare_picking(&s, t, &p))
        return TN_NONE;
    tn_tensor values = tn__reshaped(tn__fitted(value, &s.info, &p.result), p.part);
    int64_t part = tn__shape_count(&p.part), region = tn__shape_count(&p.region.shape);
    bool is_whole = region == s.info.count && tn__layout_is_dense(&p.region);
    if (!is_whole && part > 0 && part <= region / SMALL_SHARE)
        return scatter_runs(&s, &p, t, values);
    tn_tensor changed = tn__scatter(p.source, p.line, values, s.place, false);
    return is_whole ? tn__reshaped(changed, s.info.shape)
                    : tn__update(t, &p.region, tn__reshaped(changed, p.region.shape));
}

tn_tensor tn_update_slice(tn_tensor t, size_t n, const tn_subscript *subscripts, tn_tensor value) {
    tn__enter_locked(__func__);
    return tn__leave(update_slice(t, n, subscripts, value));
}

tn_status tn_assign_slice(tn_tensor t, size_t n, const tn_subscript *subscripts, tn_tensor value) {
    tn__enter_locked(__func__);
    tn_tensor updated = update_slice(t, n, subscripts, value);
    tn_status status = tn__frame_status();
    return tn__leave_status(status == TN_OK ? tn_assign(t, updated) : status);
}
