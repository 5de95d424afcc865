/* Einstein's summation, as views, sums and matrix products of two terms at a time. */
#include "ops/composite.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <tenon/product.h>
#include <tenon/reduce.h>

/* A label is a position in `letters`, or beyond them an axis of the ellipsis. Sets of labels are bits. */
static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
enum { LETTERS = sizeof letters - 1, LABELS = LETTERS + TN_MAX_RANK, MAX_TERMS = 32 };
typedef uint64_t label_set;

static label_set bit(int label) { return UINT64_C(1) << label; }

/* A tensor with a label for each axis. */
typedef struct term {
    tn_tensor t;
    int rank;
    int label[TN_MAX_RANK];
} term;

typedef struct equation {
    const char *text;
    size_t count;
    term terms[MAX_TERMS], output;
    int64_t size[LABELS];
    label_set seen, repeated;
    int ellipsis_rank;
} equation;

static label_set labels_of(const term *t) {
    label_set set = 0;
    for (int d = 0; d < t->rank; d++)
        set |= bit(t->label[d]);
    return set;
}

static bool append_label(term *t, int label) {
    if (t->rank == TN_MAX_RANK)
        return tn__refuse(TN_ERR_SHAPE, "a term has more than the %d axes that a tensor can have", TN_MAX_RANK);
    t->label[t->rank++] = label;
    return true;
}

/* Reads the labels in `text[0..length)`. An ellipsis stands for the last `ellipsis_rank` of its axes. */
static bool parse_term(const equation *e, const char *text, size_t length, int ellipsis_rank, term *t) {
    bool ellipsis = false, valid = true;
    for (size_t i = 0; valid && i < length; i++) {
        const char *letter = strchr(letters, text[i]);
        if (letter) {
            valid = append_label(t, (int)(letter - letters));
        } else if (!ellipsis && strncmp(text + i, "...", 3) == 0) {
            ellipsis = true;
            i += 2;
            for (int label = LABELS - ellipsis_rank; valid && label < LABELS; label++)
                valid = append_label(t, label);
        } else if (text[i] != ' ') {
            return tn__refuse(TN_ERR_FORMAT, "unexpected character at column %td of \"%s\"", text + i - e->text + 1,
                              e->text);
        }
    }
    return valid;
}

static bool note_size(equation *e, int label, int64_t size) {
    bool known = e->seen & bit(label);
    if (known && size != e->size[label] && size != 1 && e->size[label] != 1) {
        char name[] = "...";
        if (label < LETTERS)
            snprintf(name, sizeof name, "%c", letters[label]);
        return tn__refuse(TN_ERR_SHAPE, "'%s' has the sizes %" PRId64 " and %" PRId64 " in \"%s\"", name,
                          e->size[label], size, e->text);
    }
    if (!known || size != 1)
        e->size[label] = size;
    e->repeated |= e->seen & bit(label);
    e->seen |= bit(label);
    return true;
}

static bool parse_operand(equation *e, const char *text, size_t length, tn_tensor operand) {
    tn__tensor_info info;
    term named = {0}, *t = &e->terms[e->count++];
    *t = (term){.t = operand};
    if (!tn__inspect_tensor(operand, &info) || !parse_term(e, text, length, 0, &named))
        return false;
    int ellipsis_rank = info.shape.rank > named.rank ? info.shape.rank - named.rank : 0;
    if (!parse_term(e, text, length, ellipsis_rank, t))
        return false;
    if (t->rank != info.shape.rank)
        return tn__refuse(TN_ERR_SHAPE, "\"%.*s\" does not name the axes of %s", (int)length, text,
                          tn__tensor_label(&info).text);
    if (ellipsis_rank > e->ellipsis_rank)
        e->ellipsis_rank = ellipsis_rank;
    for (int d = 0; d < t->rank; d++) {
        for (int earlier = 0; earlier < d; earlier++)
            if (t->label[earlier] == t->label[d] && info.shape.size[earlier] != info.shape.size[d])
                return tn__refuse(TN_ERR_SHAPE, "\"%.*s\" takes a diagonal of unequal axes of %s", (int)length, text,
                                  tn__tensor_label(&info).text);
        if (!note_size(e, t->label[d], info.shape.size[d]))
            return false;
    }
    return true;
}

/* Without an arrow, the output is the ellipsis and then the letters that occur once. */
static bool imply_output(equation *e) {
    bool valid = parse_term(e, "...", 3, e->ellipsis_rank, &e->output);
    for (int label = 0; valid && label < LETTERS; label++)
        if (e->seen & ~e->repeated & bit(label))
            valid = append_label(&e->output, label);
    return valid;
}

static bool parse_output(equation *e, const char *text) {
    if (!parse_term(e, text, strlen(text), e->ellipsis_rank, &e->output))
        return false;
    label_set unused = e->seen;
    for (int d = 0; d < e->output.rank; d++) {
        int label = e->output.label[d];
        if (!(unused & bit(label)))
            return tn__refuse(TN_ERR_FORMAT, "'%c' is repeated in the output, or is in no input, of \"%s\"",
                              letters[label], e->text);
        unused &= ~bit(label);
    }
    return unused >> LETTERS == 0 || tn__refuse(TN_ERR_FORMAT, "the output of \"%s\" needs the ellipsis", e->text);
}

static bool parse(equation *e, size_t n, const tn_tensor *operands) {
    const char *arrow = strstr(e->text, "->"), *end = arrow ? arrow : e->text + strlen(e->text);
    size_t terms = 1;
    for (const char *c = e->text; c < end; c++)
        terms += *c == ',';
    if (terms != n)
        return tn__refuse(TN_ERR_ARGUMENT, "\"%s\" is for %zu operands, not %zu", e->text, terms, n);
    for (const char *start = e->text; e->count < n;) {
        const char *stop = e->count + 1 < n ? strchr(start, ',') : end;
        if (!parse_operand(e, start, (size_t)(stop - start), operands[e->count]))
            return false;
        start = stop + 1;
    }
    return arrow ? parse_output(e, arrow + 2) : imply_output(e);
}

/* The view of `t` whose axes have the labels of `order`. A label that `t` repeats takes the diagonal, and one that it
 * lacks gets size 1. */
static tn_tensor arranged(const equation *e, const term *t, const term *order) {
    tn_shape shape = tn_shape_of(t->t);
    tn__layout dense = tn__layout_dense(&shape), layout = {.shape = tn__shape_along(order->rank, -1, 1)};
    for (int d = 0; d < order->rank; d++) {
        for (int source = 0; source < shape.rank; source++) {
            if (t->label[source] == order->label[d]) {
                layout.shape.size[d] = e->size[order->label[d]];
                layout.stride[d] += shape.size[source] == 1 ? 0 : dense.stride[source];
            }
        }
    }
    return tn__view(t->t, &layout);
}

/* Appends those labels of `from` that are in `set` and not yet in `to`. */
static bool append_labels(term *to, const term *from, label_set set) {
    for (int d = 0; d < from->rank; d++)
        if (set & ~labels_of(to) & bit(from->label[d]) && !append_label(to, from->label[d]))
            return false;
    return true;
}

static tn_tensor widened(tn_tensor t) { return tn_cast(t, tn__widened(tn_dtype_of(t))); }

/* Sums a term without repeated labels over those that are not `needed`. */
static void sum_out(term *t, label_set needed) {
    tn_axes axes = {0};
    term result = {0};
    for (int d = 0; d < t->rank; d++) {
        if (needed & bit(t->label[d]))
            result.label[result.rank++] = t->label[d];
        else
            axes.axis[axes.count++] = d;
    }
    if (axes.count == 0)
        return;
    tn_tensor wide = widened(t->t);
    result.t = tn_cast(tn_sum(wide, axes), tn_dtype_of(wide));
    *t = result;
}

static double volume(const equation *e, label_set set) {
    double count = 1;
    for (int label = 0; label < LABELS; label++)
        if (set & bit(label))
            count *= (double)e->size[label];
    return count;
}

static tn_shape shape_of(const equation *e, const term *t) {
    tn_shape shape = {.rank = t->rank};
    for (int d = 0; d < t->rank; d++)
        shape.size[d] = e->size[t->label[d]];
    return shape;
}

/* `t` as a batch of matrices, where each of the three axes counts the labels that `t` has of one of `groups`. */
static tn_tensor as_matrices(const equation *e, const term *t, const term groups[3]) {
    term order = {0};
    tn_shape shape = {.rank = 3};
    for (int i = 0; i < 3; i++) {
        tn_shape group = shape_of(e, &groups[i]);
        append_labels(&order, &groups[i], labels_of(t));
        shape.size[i] = tn__shape_count(&group);
    }
    return tn__reshaped(arranged(e, t, &order), shape);
}

/* The product of two terms, summed over the labels that they share and that are not `needed`. */
static bool contract(const equation *e, const term *a, const term *b, label_set needed, term *result) {
    label_set shared = labels_of(a) & labels_of(b);
    term batch = {0}, summed = {0}, rows = {0}, columns = {0};
    append_labels(&batch, a, shared & needed);
    append_labels(&summed, a, shared & ~needed);
    append_labels(&rows, a, ~shared);
    append_labels(&columns, b, ~shared);
    *result = (term){0};
    if (summed.rank == 0 || rows.rank + columns.rank == 0) {
        if (!append_labels(result, a, labels_of(a)) || !append_labels(result, b, labels_of(b)))
            return false;
        result->t = tn_mul(widened(arranged(e, a, result)), widened(arranged(e, b, result)));
        sum_out(result, needed);
        return true;
    }
    *result = batch;
    if (!append_labels(result, &rows, needed) || !append_labels(result, &columns, needed))
        return false;
    tn_tensor left = as_matrices(e, a, (term[]){batch, rows, summed});
    tn_tensor right = as_matrices(e, b, (term[]){batch, summed, columns});
    result->t = tn__reshaped(tn__wide_matmul(left, right), shape_of(e, result));
    return true;
}

/* The labels of the output and of every term but `i` and `j`. */
static label_set needed_without(const equation *e, size_t i, size_t j) {
    label_set needed = labels_of(&e->output);
    for (size_t k = 0; k < e->count; k++)
        if (k != i && k != j)
            needed |= labels_of(&e->terms[k]);
    return needed;
}

/* Greedy: the pair that takes the fewest multiplications, among those that share a label if any do. */
static void cheapest_pair(const equation *e, size_t *first, size_t *second) {
    double least = 0;
    bool related = false;
    for (size_t j = 1; j < e->count; j++) {
        for (size_t i = 0; i < j; i++) {
            label_set a = labels_of(&e->terms[i]), b = labels_of(&e->terms[j]);
            double cost = volume(e, a | b);
            bool shares = a & b;
            if (j == 1 || shares > related || (shares == related && cost < least)) {
                least = cost;
                related = shares;
                *first = i;
                *second = j;
            }
        }
    }
}

static tn_tensor einsum(const char *subscripts, size_t n, const tn_tensor *operands) {
    if (!subscripts || !operands || n == 0 || n > MAX_TERMS)
        return tn__fail(TN_ERR_ARGUMENT, "it takes subscripts and 1 to %d operands", MAX_TERMS);
    equation e = {.text = subscripts};
    if (!parse(&e, n, operands))
        return TN_NONE;
    tn_dtype type = tn_dtype_of(operands[0]);
    for (size_t i = 1; i < n; i++)
        type = tn__promote(type, tn_dtype_of(operands[i]));
    for (size_t i = 0; i < n; i++) {
        term *t = &e.terms[i], distinct = {0};
        append_labels(&distinct, t, e.seen);
        distinct.t = tn_cast(arranged(&e, t, &distinct), type);
        *t = distinct;
        sum_out(t, needed_without(&e, i, i));
    }
    while (e.count > 1) {
        size_t i = 0, j = 1;
        term product;
        cheapest_pair(&e, &i, &j);
        if (tn__frame_status() != TN_OK || !contract(&e, &e.terms[i], &e.terms[j], needed_without(&e, i, j), &product))
            return TN_NONE;
        e.terms[i] = product;
        e.terms[j] = e.terms[--e.count];
    }
    return tn_cast(arranged(&e, &e.terms[0], &e.output), type);
}

tn_tensor tn_einsum(const char *subscripts, size_t n, const tn_tensor *operands) {
    tn__enter(__func__);
    return tn__leave(einsum(subscripts, n, operands));
}
