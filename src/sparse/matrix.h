/* The inside of a tn_sparse. Call these inside a frame. */
#ifndef TN_SPARSE_MATRIX_H
#define TN_SPARSE_MATRIX_H

#include "sparse/arrays.h"
#include "sparse/packed.h"
#include "sparse/pattern.h"
#include <stdatomic.h>

/* Matrices that are made from another at their first use, and then kept with it. */
typedef enum tn__variant { TN__TRANSPOSED, TN__SINGLE_PRECISION, TN__VARIANT_COUNT } tn__variant;

struct tn_sparse {
    atomic_size_t references;
    tn_dtype type;
    tn__pattern *pattern; /* which owns the indices of `csr` */
    tn__csr csr;          /* rounded to `type`; real parts. Call tn__sparse_fetch before reading any of its arrays */
    tn__packed packed;
    tn_sparse_format wanted_format; /* may be TN_SPARSE_AUTO */

    /* See real_form.h. A complex matrix shares that one's `packed`, and has no survey or variants of its own. */
    tn_sparse *real_form;
    bool is_real_form;

    int64_t triplets;
    tn_tensor values; /* of the triplets, with their history */

    _Atomic(tn_sparse *) variants[TN__VARIANT_COUNT];
    _Atomic(uint64_t) row_sizes; /* a handle, or 0 before the first use */
    atomic_bool surveyed;
    tn__survey survey;
};

/* Empties `*out`, or raises if there is no such place. */
tn_status tn__sparse_clear(tn_sparse **out);

/* Raises unless a matrix can have this shape. */
tn_status tn__sparse_check_shape(tn_shape shape);

/* Raises unless `a` is a matrix on an open device. The second wants it square too. */
tn_status tn__sparse_check(const tn_sparse *a);
tn_status tn__sparse_check_square(const tn_sparse *a);

/* Raises if `a` is complex, which `who` cannot take. */
tn_status tn__sparse_require_real(const tn_sparse *a, const char *who);

/* The type and the shape that the user knows, which for a real form are those of its complex matrix. */
tn__tensor_info tn__sparse_as_given(const tn_sparse *a);

/* Raises unless `t` is a vector or a block that fits one axis of the matrix as given, with its device and type. */
tn_status tn__sparse_check_operand(const tn_sparse *a, tn_tensor t, int axis, const char *what, tn__tensor_info *info);

/* Assembles a matrix. `values` are the triplets'; `triplets->value` may hold their real parts too. */
tn_status tn__sparse_assemble(const tn__triplets *triplets, tn_tensor values, tn_sparse_format format, tn_sparse **out);

/* A matrix whose triplets are the entries of `pattern`, which has no values. It takes the arrays, even on failure. */
tn_status tn__sparse_adopt(tn__csr *pattern, tn_tensor values, tn_sparse **out);

/* The same from CSR's unchecked index vectors, on the device of the values. It leaves NULL if the host must do it. */
tn_status tn__sparse_adopt_on_device(tn_shape shape, tn_tensor starts, tn_tensor columns, tn_tensor values,
                                     tn_sparse **out);

/* A matrix with a's pattern and triplets, and these `values` of any type. */
tn_status tn__sparse_refill(const tn_sparse *a, tn_tensor values, tn_sparse_format format, tn_sparse **out);

/* Brings `csr` to the host, if the matrix was made on its device; or only its indices. */
tn_status tn__sparse_fetch(const tn_sparse *a);
tn_status tn__sparse_fetch_pattern(const tn_sparse *a);

/* Makes `csr` of a's own indices and the sums of real `values`, one for each triplet. Free its values alone. */
tn_status tn__sparse_sum_triplets(const tn_sparse *a, tn_tensor values, tn__csr *csr);

/* As tn__csr_block_size. If the device fails at it, so does the frame. */
int32_t tn__sparse_block_size(const tn_sparse *a);

/* Another reference, and tn_sparse_free in the form that tn_custom_gradient takes. */
tn_sparse *tn__sparse_retain(const tn_sparse *a);
void tn__sparse_release(void *a);

/* Lends a variant, for as long as `a` lives. */
tn_status tn__sparse_variant(const tn_sparse *a, tn__variant variant, const tn_sparse **out);

/* It is made at the first call. Of a matrix that is not square, only the sizes and `non_finite_row` mean anything.
 * If the device fails at it, so does the frame. */
const tn__survey *tn__sparse_survey(const tn_sparse *a);

/* Lends the sum of the magnitudes in each row, for as long as `a` lives. */
tn_tensor tn__sparse_row_sizes(const tn_sparse *a);

/* The row and the column of each triplet, in arrays that the caller frees even on failure. */
tn_status tn__sparse_coordinates(const tn_sparse *a, int64_t **rows, int64_t **columns);

/* The gradient of sum(left * (A @ right)) by the values of a's triplets. */
tn_tensor tn__sparse_value_gradient(const tn_sparse *a, tn_tensor left, tn_tensor right);

/* The entries in CSR order, with their history. */
tn_tensor tn__sparse_entry_values(const tn_sparse *a);

/* The elements at some rows and columns, with their history. Without those lists, a shape of two axes takes the whole
 * matrix, and a shape of one its diagonal. */
tn_tensor tn__sparse_sample(const tn_sparse *a, const int64_t *rows, const int64_t *columns, tn_shape shape);

/* Checks CSR row pointers, and gives the row of each entry in an array that the caller frees. */
tn_status tn__expand_starts(tn_tensor starts, int64_t rows, int64_t entries, int64_t **entry_rows);

#endif
