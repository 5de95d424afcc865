#include "host/arrays.h"

#include "ops/primitive.h"
#include "runtime/storage.h"
#include <omp.h>
#include <string.h>

tn_device *team;

double *zeroed_doubles(int64_t count) {
    size_t bytes = (size_t)(count + 1) * sizeof(double);
    return memset(scratch_memory(bytes), 0, bytes);
}

/* Returns the layout, and the number of elements that it is cut from. */
static tn__layout arrange(tn_shape shape, arrangement how, int64_t *room) {
    tn__layout layout = {.shape = shape};
    *room = 1;
    for (int i = 0; i < shape.rank; i++) {
        int d = how == TRANSPOSED ? i : shape.rank - 1 - i;
        layout.stride[d] = how == REPEATED && d == 0 ? 0 : *room;
        if (how == STEPPED && i == 0) {
            layout.stride[d] = -2;
            layout.offset = 2 * shape.size[d];
            *room = layout.offset + 1;
            continue;
        }
        layout.offset += how == PADDED ? *room : 0;
        *room *= shape.size[d] + (how == PADDED ? 2 : 0);
    }
    return layout;
}

array array_on(tn_device *device, tn_dtype type, tn_shape shape, arrangement how, int low, int high) {
    int64_t room, count = tn__shape_count(&shape);
    tn__layout layout = arrange(shape, how, &room);
    size_t size = tn_dtype_size(type);
    double *numbers = zeroed_doubles(room), *values = zeroed_doubles(count);
    char *elements = scratch_memory((size_t)room * size + 1);
    uint64_t state = (uint64_t)(room * 7 + shape.size[0] + high);
    for (int64_t i = 0; i < room; i++) {
        state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        numbers[i] = low + (int)((state >> 33) % (uint64_t)(high - low + 1));
        tn__scalar_store(elements + (size_t)i * size, type,
                         tn__scalar_cast((tn__scalar){.f64 = numbers[i]}, TN_F64, type));
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t element = layout.offset, rest = i;
        for (int d = shape.rank - 1; d >= 0; rest /= shape.size[d--])
            element += rest % shape.size[d] * layout.stride[d];
        values[i] = numbers[element];
    }
    tn__enter(__func__);
    tn_tensor whole = tn_from(device, type, count ? TN_SHAPE(room) : shape, elements);
    return (array){tn__leave(count ? tn__view(whole, &layout) : whole), values, count};
}

tn_device *open_team(int threads) {
    int before = omp_get_max_threads();
    tn_device *device;
    omp_set_num_threads(threads);
    assert_ok(tn_open("host", &device));
    omp_set_num_threads(before);
    return device;
}

int begin_team_test(void **state) {
    team = open_team(3);
    return begin_test(state);
}

int end_team_test(void **state) {
    int status = end_test(state);
    tn_close(team);
    return status;
}

typedef struct search {
    const char *words;
    bool found;
} search;

static void look_at(const char *kernel, double seconds, void *user) {
    (void)seconds;
    search *wanted = user;
    wanted->found |= strstr(kernel, wanted->words) != NULL;
}

bool runs_as(tn_tensor t, const char *words) {
    search wanted = {words, false};
    assert_ok(tn_profile(tn_device_of(t), look_at, &wanted));
    assert_ok(tn_eval(1, &t));
    assert_ok(tn_profile(tn_device_of(t), NULL, NULL));
    return wanted.found;
}
