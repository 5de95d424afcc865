#include "solve/dense/workspace.h"

#include "base/memory.h"
#include <complex.h>
#include <limits.h>

static tn_status allocate(tn__workspace *w) {
    double complexes = creal(w->complexes_wanted), reals = w->reals_wanted;
    w->complexes = NULL, w->reals = NULL, w->integers = NULL;
    if (!(complexes >= 0 && complexes <= INT_MAX && reals >= 0 && reals <= INT_MAX && complexes + reals >= 1))
        return tn__raise(TN_ERR_UNSUPPORTED, "LAPACK's 32-bit integers cannot count the workspace");
    w->complex_count = (lapack_int)complexes, w->real_count = (lapack_int)reals, w->integer_count = w->integers_wanted;
    w->complexes = tn__allocate((size_t)w->complex_count, sizeof *w->complexes);
    w->reals = tn__allocate((size_t)w->real_count, sizeof *w->reals);
    w->integers = tn__allocate((size_t)w->integer_count, sizeof *w->integers);
    return w->complexes && w->reals && w->integers ? TN_OK : tn__out_of_memory();
}

bool tn__calls_with(tn__workspace *w) {
    if (w->calls++ == 0) {
        w->complexes = &w->complexes_wanted, w->reals = &w->reals_wanted, w->integers = &w->integers_wanted;
        w->complex_count = w->real_count = w->integer_count = -1;
        return true;
    }
    if (w->calls == 2) {
        w->status = allocate(w);
        if (w->status == TN_OK)
            return true;
    } else if (w->info != 0) {
        w->status = tn__raise(TN_ERR_NUMERIC, "LAPACK's iteration did not converge");
    }
    tn__free(w->complexes);
    tn__free(w->reals);
    tn__free(w->integers);
    return false;
}
