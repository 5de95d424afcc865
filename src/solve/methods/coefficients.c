#include "solve/methods/coefficients.h"

#include "base/memory.h"

tn_status tn__fetch_coefficients(tn_tensor t, double complex *values) {
    bool is_complex = tn__is_complex(tn_dtype_of(t));
    double *parts = NULL;
    tn_status status = tn__read_reals(is_complex ? tn__to_real_form(tn_ravel(t)) : t, &parts);
    for (int64_t k = 0, count = status == TN_OK ? tn_count(t) : 0; k < count; k++)
        values[k] = is_complex ? parts[2 * k] + parts[2 * k + 1] * I : parts[k];
    tn__free(parts);
    return status;
}

tn_tensor tn__coefficient_vector(const tn__iteration *it, int64_t count, const double complex *values) {
    tn_tensor parts = tn__real_tensor(it->device, it->type, TN_SHAPE(2 * count), (const double *)values);
    tn_tensor vector = tn__from_real_form(parts);
    return tn__has_complex_scalars(it->system) ? vector : tn_real(vector);
}

tn_tensor tn__weak_coefficient(const tn__iteration *it, double complex value) {
    tn_tensor real = tn_num(creal(value));
    return tn__has_complex_scalars(it->system) ? tn_complex(real, tn_num(cimag(value))) : real;
}
