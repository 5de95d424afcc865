/* Recovers the conductivity of a plate from noisy pictures of its temperature, by differentiating through a sparse
 * solve. The picture that it writes has the true field on the left, and the recovered one on the right.
 *
 *     conductivity [PICTURE.png]
 */
#include <stb/stb_image_write.h>
#include <stdio.h>
#include <tenon/tenon.h>

enum { SIDE = 32, CELLS = SIDE * SIDE, HEATERS = 4, STEPS = 150, ZOOM = 10 };

/* A field [SIDE, SIDE] at the first end, or the second, of every link between two cells. */
static tn_tensor at_ends(tn_tensor field, int end) {
    tn_tensor down = tn_slice_axis(field, end, SIDE - 1 + end, 0),
              across = tn_slice_axis(field, end, SIDE - 1 + end, 1);
    return tn_concat(2, (tn_tensor[]){tn_ravel(down), tn_ravel(across)}, 0);
}

/* Four triplets for each link, and one for the heat that each cell loses to the air. Duplicates add up. */
static tn_status make_pattern(tn_device *dev, tn_sparse **pattern) {
    tn_tensor cells = tn_arange(dev, TN_I32, 0, CELLS, 1), plate = tn_reshape(cells, TN_SHAPE(SIDE, SIDE));
    tn_tensor i = at_ends(plate, 0), j = at_ends(plate, 1);
    tn_tensor rows = tn_concat(5, (tn_tensor[]){i, j, i, j, cells}, 0);
    tn_tensor columns = tn_concat(5, (tn_tensor[]){i, j, j, i, cells}, 0);
    return tn_sparse_from_triplets(TN_SHAPE(CELLS, CELLS), rows, columns, tn_zeros_like(rows), pattern);
}

/* The steady temperatures [CELLS, HEATERS] for a field of log-conductivities, with each heater on in turn. */
static tn_tensor temperatures(const tn_sparse *pattern, tn_tensor field, tn_tensor heaters) {
    tn_tensor link = tn_exp(tn_mul(tn_add(at_ends(field, 0), at_ends(field, 1)), tn_num(0.5)));
    tn_tensor cooling = tn_full(tn_device_of(field), TN_F64, TN_SHAPE(CELLS), 0.01);
    tn_tensor values = tn_concat(5, (tn_tensor[]){link, link, tn_negative(link), tn_negative(link), cooling}, 0);
    tn_sparse *a;
    tn_status status = tn_sparse_from_pattern(pattern, values, &a);
    tn_tensor solution = status == TN_OK ? tn_sparse_solve(a, heaters) : tn_fail(status, tn_error());
    tn_sparse_free(a);
    return solution;
}

/* 1 inside a circle on the unit square, and 0 outside. */
static tn_tensor disc(tn_device *dev, double x, double y, double radius) {
    tn_tensor across = tn_linspace(dev, TN_F64, 0, 1, SIDE), down = tn_reshape(across, TN_SHAPE(SIDE, 1));
    return tn_cast(tn_less(tn_hypot(tn_sub(across, tn_num(x)), tn_sub(down, tn_num(y))), tn_num(radius)), TN_F64);
}

static tn_tensor mean_square(tn_tensor t) { return tn_mean(tn_square(t), TN_ALL); }

/* Moves `field` until it explains the measurements. The penalty on its total variation keeps the noise out. */
static tn_status fit(tn_optimizer *adam, tn_tensor field, const tn_sparse *pattern, tn_tensor heaters,
                     tn_tensor measured) {
    tn_status status = TN_OK;
    for (int step = 0; step < STEPS && status == TN_OK; step++) {
        tn_scope scope = tn_scope_begin();
        tn_tensor misfit = mean_square(tn_log(tn_div(temperatures(pattern, field, heaters), measured)));
        tn_tensor variation = tn_mean(tn_hypot(tn_sub(at_ends(field, 0), at_ends(field, 1)), tn_num(0.01)), TN_ALL);
        double value;
        if (step % 25 == 0 && tn_item(tn_sqrt(misfit), &value) == TN_OK)
            printf("step %3d: the temperatures are off by %.2f%%\n", step, 100 * value);
        tn_minimize(adam, tn_add(misfit, tn_mul(variation, tn_num(2e-5))));
        status = tn_scope_end(scope);
    }
    return status;
}

static bool write_picture(const void *pixels, size_t bytes, void *path) {
    (void)bytes;
    if (stbi_write_png(path, 2 * SIDE * ZOOM, SIDE * ZOOM, 3, pixels, 0))
        return true;
    perror(path);
    return false;
}

/* Blue insulates, and red conducts. */
static tn_status draw(tn_tensor truth, tn_tensor field, char *path) {
    tn_tensor both = tn_repeat(tn_repeat(tn_concat(2, (tn_tensor[]){truth, field}, 1), ZOOM, 0), ZOOM, 1);
    tn_tensor level = tn_clip(both, tn_num(-1), tn_num(1)), zero = tn_num(0);
    tn_tensor ink[] = {tn_maximum(tn_negative(level), zero), tn_abs(level), tn_maximum(level, zero)};
    return tn_read_mapped(tn_cast(tn_sub(tn_num(255), tn_mul(tn_stack(3, ink, 2), tn_num(200))), TN_U8), write_picture,
                          path);
}

static bool recover(tn_device *dev, const tn_sparse *pattern, tn_parameters *unknowns, char *path) {
    tn_tensor truth = tn_sub(disc(dev, 0.35, 0.35, 0.18), disc(dev, 0.68, 0.65, 0.16));
    tn_tensor corners[] = {disc(dev, 0, 0, 0.2), disc(dev, 1, 0, 0.2), disc(dev, 0, 1, 0.2), disc(dev, 1, 1, 0.2)};
    tn_tensor heaters = tn_detach(tn_reshape(tn_stack(HEATERS, corners, 2), TN_SHAPE(CELLS, HEATERS)));
    tn_tensor noise = tn_normal(dev, TN_F64, TN_SHAPE(CELLS, HEATERS), 1, 0.001, &(tn_rng){.seed = 1});
    tn_tensor measured = tn_detach(tn_mul(temperatures(pattern, truth, heaters), noise));

    tn_tensor field = tn_parameters_add(unknowns, "field", tn_zeros_like(truth));
    tn_optimizer *adam;
    double error;
    bool done = tn_optimizer_create(unknowns, TN_ADAM, 0.05, &adam) == TN_OK &&
                fit(adam, field, pattern, heaters, measured) == TN_OK &&
                tn_item(tn_sqrt(tn_div(mean_square(tn_sub(field, truth)), mean_square(truth))), &error) == TN_OK &&
                draw(truth, field, path) == TN_OK;
    if (done)
        printf("the field is off by %.1f%%, on %s: %s\n", 100 * error, tn_device_name(dev), path);
    tn_optimizer_free(adam);
    return done;
}

int main(int argc, char **argv) {
    tn_device *dev;
    tn_sparse *pattern = NULL;
    tn_parameters *unknowns = NULL;
    bool done = tn_open(NULL, &dev) == TN_OK && make_pattern(dev, &pattern) == TN_OK &&
                tn_parameters_create(&unknowns) == TN_OK &&
                recover(dev, pattern, unknowns, argc > 1 ? argv[1] : "conductivity.png");
    if (!done)
        fprintf(stderr, "%s\n", tn_error());
    tn_parameters_free(unknowns);
    tn_sparse_free(pattern);
    tn_close(dev);
    return !done;
}
