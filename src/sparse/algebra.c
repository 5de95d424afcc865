/* Matrices made from matrices. Their values come from operations on the operands' values, and so keep a history. */
#include "base/memory.h"
#include "sparse/matrix.h"
#include <inttypes.h>
#include <tenon/tenon.h>

/* The coordinates of a matrix's triplets, to be changed and assembled again. */
typedef struct coordinates {
    int64_t *rows, *columns;
} coordinates;

static void free_coordinates(coordinates *c) {
    tn__free(c->rows);
    tn__free(c->columns);
}

static tn_status begin(const tn_sparse *a, tn_sparse **out) {
    TN__TRY(tn__sparse_clear(out));
    return tn__sparse_check(a);
}

tn_status tn_sparse_transpose(const tn_sparse *a, tn_sparse **out) {
    tn__enter(__func__);
    coordinates c = {0};
    tn_status status = begin(a, out);
    if (status == TN_OK)
        status = tn__sparse_coordinates(a, &c.rows, &c.columns);
    if (status == TN_OK) {
        tn__triplets swapped = {a->csr.columns, a->csr.rows, a->triplets, c.columns, c.rows, NULL};
        status = tn__sparse_assemble(&swapped, a->values, TN_SPARSE_AUTO, out);
    }
    free_coordinates(&c);
    return tn__leave_status(status);
}

/* `values` times the elements of `factor` at `indices`. */
static tn_tensor scaled(const tn_sparse *a, tn_tensor values, tn_tensor factor, tn_tensor indices, int64_t length) {
    tn__tensor_info info;
    if (tn__is_none(factor) || !tn__inspect(factor, &info))
        return values;
    if (info.shape.rank > 1 || (info.shape.rank == 1 && info.count != length))
        return tn__fail(TN_ERR_SHAPE, "a factor must be one number or a vector of %" PRId64 ", but is %s", length,
                        tn__tensor_label(&info).text);
    values = tn_mul(values, info.shape.rank ? tn_take(factor, indices, 0) : factor);
    return tn_cast(values, tn__is_complex(tn_dtype_of(values)) ? tn__complex_type(a->type) : a->type);
}

static tn_status scale(const tn_sparse *a, tn_tensor left, tn_tensor right, tn_sparse **out) {
    tn_tensor rows, columns, values;
    TN__TRY(begin(a, out));
    TN__TRY(tn_sparse_to_triplets(a, &rows, &columns, &values));
    values = scaled(a, scaled(a, values, left, rows, a->csr.rows), right, columns, a->csr.columns);
    TN__TRY(tn__frame_status());
    return tn__sparse_refill(a, values, a->wanted_format, out);
}

tn_status tn_sparse_scale(const tn_sparse *a, tn_tensor left, tn_tensor right, tn_sparse **out) {
    tn__enter(__func__);
    return tn__leave_status(scale(a, left, right, out));
}

/* Replaces each of `count` indices by its position in a permutation of `length`. */
static tn_status renumber(tn_tensor permutation, const char *what, int64_t length, int64_t *indices, int64_t count) {
    if (tn__is_none(permutation))
        return TN_OK;
    int64_t *order = NULL, *position = tn__indices(length, -1);
    tn_status status = position ? tn__read_indices(permutation, what, length, &order) : tn__out_of_memory();
    for (int64_t i = 0; status == TN_OK && i < length; i++) {
        if (order[i] < 0 || order[i] >= length || position[order[i]] >= 0)
            status = tn__raise(TN_ERR_ARGUMENT, "%s are no permutation: %" PRId64 " is out of range or comes twice",
                               what, order[i]);
        else
            position[order[i]] = i;
    }
    for (int64_t k = 0; status == TN_OK && k < count; k++)
        indices[k] = position[indices[k]];
    tn__free(order);
    tn__free(position);
    return status;
}

static tn_status permute(const tn_sparse *a, tn_tensor rows, tn_tensor columns, coordinates *c, tn_sparse **out) {
    TN__TRY(begin(a, out));
    TN__TRY(tn__sparse_coordinates(a, &c->rows, &c->columns));
    TN__TRY(renumber(rows, "the rows", a->csr.rows, c->rows, a->triplets));
    TN__TRY(renumber(columns, "the columns", a->csr.columns, c->columns, a->triplets));
    tn__triplets moved = {a->csr.rows, a->csr.columns, a->triplets, c->rows, c->columns, NULL};
    return tn__sparse_assemble(&moved, a->values, TN_SPARSE_AUTO, out);
}

tn_status tn_sparse_permute(const tn_sparse *a, tn_tensor rows, tn_tensor columns, tn_sparse **out) {
    tn__enter(__func__);
    coordinates c = {0};
    tn_status status = permute(a, rows, columns, &c, out);
    free_coordinates(&c);
    return tn__leave_status(status);
}

static tn_status check_pair(const tn_sparse *a, const tn_sparse *b, char symbol, tn_sparse **out) {
    TN__TRY(begin(a, out));
    TN__TRY(tn__sparse_check(b));
    if (a->packed.device != b->packed.device)
        return tn__raise(TN_ERR_DEVICE, "the matrices are on different devices");
    const tn__csr *left = &a->csr, *right = &b->csr;
    if (symbol == '@' ? left->columns == right->rows : left->rows == right->rows && left->columns == right->columns)
        return TN_OK;
    return tn__raise(TN_ERR_SHAPE, "sizes differ: [%" PRId64 ",%" PRId64 "] %c [%" PRId64 ",%" PRId64 "]", left->rows,
                     left->columns, symbol, right->rows, right->columns);
}

static tn_status add(const tn_sparse *a, const tn_sparse *b, tn_sparse **out) {
    tn_tensor rows[2], columns[2], values[2];
    TN__TRY(check_pair(a, b, '+', out));
    TN__TRY(tn_sparse_to_triplets(a, &rows[0], &columns[0], &values[0]));
    TN__TRY(tn_sparse_to_triplets(b, &rows[1], &columns[1], &values[1]));
    return tn_sparse_from_triplets(TN_SHAPE(a->csr.rows, a->csr.columns), tn_concat(2, rows, 0),
                                   tn_concat(2, columns, 0), tn_concat(2, values, 0), out);
}

tn_status tn_sparse_add(const tn_sparse *a, const tn_sparse *b, tn_sparse **out) {
    tn__enter(__func__);
    return tn__leave_status(add(a, b, out));
}

typedef struct factors {
    tn_sparse *side[2];
} factors;

static void release_factors(void *user) {
    factors *f = user;
    tn_sparse_free(f->side[0]);
    tn_sparse_free(f->side[1]);
    tn__free(f);
}

/* For C = A @ B, the gradient by A is dC @ B^T, and by B it is A^T @ dC, each taken at that factor's own triplets. */
static tn_tensor factor_gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                                 void *user) {
    (void)output, (void)n, (void)inputs;
    const factors *f = user;
    const tn_sparse *own = f->side[which], *other = NULL;
    tn_sparse *product = NULL, *change = NULL, *full = NULL;
    coordinates c = {0};
    tn_status status = tn_sparse_matmul_sparse(f->side[0], f->side[1], &product);
    if (status == TN_OK)
        status = tn_sparse_from_pattern(product, cotangent, &change);
    if (status == TN_OK)
        status = tn__sparse_variant(f->side[1 - which], TN__TRANSPOSED, &other);
    if (status == TN_OK)
        status =
            which == 0 ? tn_sparse_matmul_sparse(change, other, &full) : tn_sparse_matmul_sparse(other, change, &full);
    if (status == TN_OK)
        status = tn__sparse_coordinates(own, &c.rows, &c.columns);
    tn_tensor result =
        status == TN_OK ? tn__sparse_sample(full, c.rows, c.columns, TN_SHAPE(own->triplets)) : tn__failed(status);
    free_coordinates(&c);
    tn_sparse_free(product);
    tn_sparse_free(change);
    tn_sparse_free(full);
    return tn_cast(result, own->type);
}

static tn_status multiply(const tn_sparse *a, const tn_sparse *b, tn__csr *c, int64_t **rows, tn_sparse **out) {
    TN__TRY(tn__sparse_fetch(a));
    TN__TRY(tn__sparse_fetch(b));
    TN__TRY(tn__csr_multiply(&a->csr, &b->csr, c));
    *rows = tn__csr_entry_rows(c);
    factors *f = *rows ? tn__allocate(1, sizeof *f) : NULL;
    if (!f)
        return tn__out_of_memory();
    *f = (factors){{tn__sparse_retain(a), tn__sparse_retain(b)}};
    int64_t entries = tn__csr_entries(c);
    tn_tensor values = tn__real_tensor(a->packed.device, tn__promote(a->type, b->type), TN_SHAPE(entries), c->value);
    values = tn_custom_gradient(values, 2, (tn_tensor[]){a->values, b->values}, factor_gradient, f, release_factors);
    tn__triplets triplets = {c->rows, c->columns, entries, *rows, c->column, c->value};
    return tn__sparse_assemble(&triplets, values, TN_SPARSE_AUTO, out);
}

static tn_status multiply_real(const tn_sparse *a, const tn_sparse *b, tn_sparse **out) {
    tn__csr product = {0};
    int64_t *rows = NULL;
    tn_status status = multiply(a, b, &product, &rows, out);
    tn__csr_free(&product);
    tn__free(rows);
    return status;
}

/* The product of matrices with the patterns of `a` and `b`, and these values. */
static tn_status multiply_parts(const tn_sparse *a, tn_tensor left, const tn_sparse *b, tn_tensor right,
                                tn_sparse **out) {
    tn_sparse *parts[2] = {0};
    tn_status status = tn_sparse_from_pattern(a, left, &parts[0]);
    if (status == TN_OK)
        status = tn_sparse_from_pattern(b, right, &parts[1]);
    if (status == TN_OK)
        status = multiply_real(parts[0], parts[1], out);
    tn_sparse_free(parts[0]);
    tn_sparse_free(parts[1]);
    return status;
}

/* The four products of the parts have one pattern. */
static tn_status multiply_complex(const tn_sparse *a, const tn_sparse *b, tn_sparse **out) {
    const tn_tensor left[] = {tn_real(a->values), tn_imag(a->values)},
                    right[] = {tn_real(b->values), tn_imag(b->values)};
    tn_sparse *terms[4] = {0};
    tn_status status = TN_OK;
    for (int i = 0; i < 4 && status == TN_OK; i++)
        status = multiply_parts(a, left[i / 2], b, right[i % 2], &terms[i]);
    if (status == TN_OK)
        status = tn_sparse_from_pattern(
            terms[0],
            tn_complex(tn_sub(terms[0]->values, terms[3]->values), tn_add(terms[1]->values, terms[2]->values)), out);
    for (int i = 0; i < 4; i++)
        tn_sparse_free(terms[i]);
    return status;
}

tn_status tn_sparse_matmul_sparse(const tn_sparse *a, const tn_sparse *b, tn_sparse **out) {
    tn__enter(__func__);
    tn_status status = check_pair(a, b, '@', out);
    if (status == TN_OK)
        status = a->real_form || b->real_form ? multiply_complex(a, b, out) : multiply_real(a, b, out);
    return tn__leave_status(status);
}

/* What `label` gives each row of a square matrix. */
static tn_tensor row_labels(const tn_sparse *a, tn_status (*label)(const tn__csr *a, int64_t *labels)) {
    tn_status status = tn__sparse_check_square(a);
    if (status == TN_OK)
        status = tn__sparse_fetch(a);
    if (status != TN_OK)
        return tn__failed(status);
    int64_t *labels = tn__indices(a->csr.rows, 0);
    status = labels ? label(&a->csr, labels) : tn__out_of_memory();
    tn_tensor result = status == TN_OK ? tn__index_tensor(a->packed.device, labels, a->csr.rows) : tn__failed(status);
    tn__free(labels);
    return result;
}

tn_tensor tn_sparse_reverse_cuthill_mckee(const tn_sparse *a) {
    tn__enter(__func__);
    return tn__leave(row_labels(a, tn__csr_reverse_cuthill_mckee));
}

tn_tensor tn_sparse_colors(const tn_sparse *a) {
    tn__enter(__func__);
    return tn__leave(row_labels(a, tn__csr_colours));
}
