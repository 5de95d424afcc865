/* The product with a vector or a block, and its gradients. */
#include "sparse/real_form.h"
#include <tenon/tenon.h>

tn_tensor tn__sparse_value_gradient(const tn_sparse *a, tn_tensor left, tn_tensor right) {
    tn_tensor rows, columns;
    tn_sparse_to_triplets(a, &rows, &columns, NULL);
    tn_tensor terms = tn_mul(tn_take(left, rows, 0), tn_take(right, columns, 0));
    return tn_shape_of(terms).rank == 2 ? tn_sum(terms, TN_AXES(1)) : terms;
}

static tn_tensor multiply(const tn_sparse *a, tn_tensor x);

/* The inputs are the matrix's values and x. */
static tn_tensor gradient(size_t which, tn_tensor cotangent, tn_tensor output, size_t n, const tn_tensor *inputs,
                          void *user) {
    (void)output, (void)n;
    if (which == 0)
        return tn__sparse_value_gradient(user, cotangent, inputs[1]);
    const tn_sparse *transposed = NULL;
    tn_status status = tn__sparse_variant(user, TN__TRANSPOSED, &transposed);
    return status == TN_OK ? multiply(transposed, cotangent) : tn__failed(status);
}

static tn_tensor multiply(const tn_sparse *a, tn_tensor x) {
    const tn_tensor inputs[] = {a->values, x};
    tn_tensor product = tn__packed_apply(&a->packed, x);
    return tn_custom_gradient(product, 2, inputs, gradient, tn__sparse_retain(a), tn__sparse_release);
}

tn_tensor tn_sparse_matmul(const tn_sparse *a, tn_tensor x) {
    tn__enter(__func__);
    tn__tensor_info info;
    tn_status status = tn__sparse_check(a);
    if (status == TN_OK)
        status = tn__sparse_check_operand(a, x, 1, "x", &info);
    if (status != TN_OK)
        return tn__leave(tn__failed(status));
    return tn__leave(a->real_form ? tn__from_real_form(multiply(a->real_form, tn__to_real_form(x))) : multiply(a, x));
}
