/* Decaying turbulence on a periodic square, by the pseudo-spectral method. The vorticity w obeys
 *
 *     dw/dt + u . grad w = viscosity laplacian w,
 *
 * and small eddies merge into a few large ones, which keeps most of the energy and sheds the enstrophy.
 *
 *     turbulence [PICTURE.ppm [STEPS]]
 */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>

enum { SIDE = 256, STEPS = 2000 };
static const double viscosity = 3e-4, time_step = 0.005, eddy_wavenumber = 10;

/* Factors for a spectrum [SIDE, SIDE / 2 + 1]. The side of the square is 2 pi, so wavenumbers are whole. */
typedef struct grid {
    tn_tensor by_x, by_y;      /* differentiate */
    tn_tensor squares, stream; /* k^2, and what turns the vorticity into the stream function */
    tn_tensor kept;            /* the two thirds of each axis that a product cannot alias into */
    tn_tensor decay;           /* by viscosity, over half a step */
} grid;

static grid make_grid(tn_device *dev) {
    tn_tensor kx = tn_rfftfreq(dev, TN_F32, SIDE, 1.0 / SIDE), i = tn_complex_num(0, 1);
    tn_tensor ky = tn_reshape(tn_fftfreq(dev, TN_F32, SIDE, 1.0 / SIDE), TN_SHAPE(SIDE, 1));
    grid g = {tn_mul(i, kx), tn_mul(i, ky), .squares = tn_add(tn_square(kx), tn_square(ky))};
    g.stream = tn_where(g.squares, tn_reciprocal(g.squares), tn_num(0));
    g.kept = tn_less(tn_maximum(kx, tn_abs(ky)), tn_num(SIDE / 3.0));
    g.decay = tn_exp(tn_mul(g.squares, tn_num(-viscosity * time_step / 2)));
    return g;
}

static tn_tensor derivative(tn_tensor spectrum, tn_tensor by) { return tn_irfft(tn_mul(by, spectrum), TN_ALL); }

/* The spectrum of -u . grad w, where u is (d psi / dy, -d psi / dx). */
static tn_tensor advection(const grid *g, tn_tensor w) {
    tn_tensor psi = tn_mul(w, g->stream);
    tn_tensor jacobian = tn_sub(tn_mul(derivative(psi, g->by_x), derivative(w, g->by_y)),
                                tn_mul(derivative(psi, g->by_y), derivative(w, g->by_x)));
    return tn_mul(tn_rfft(jacobian, TN_ALL), g->kept);
}

/* Kutta's third-order step, with the viscous decay taken exactly. */
static tn_tensor advanced(const grid *g, tn_tensor w) {
    const double h = time_step;
    tn_tensor start = tn_mul(advection(g, w), g->decay);
    w = tn_mul(w, g->decay);
    tn_tensor middle = advection(g, tn_axpby(1, w, h / 2, start));
    tn_tensor end = advection(g, tn_mul(tn_add(w, tn_axpby(2 * h, middle, -h, start)), g->decay));
    return tn_axpby(1, tn_mul(tn_add(w, tn_axpby(h / 6, start, 2 * h / 3, middle)), g->decay), h / 6, end);
}

static tn_tensor energy(const grid *g, tn_tensor w) {
    tn_tensor psi = tn_irfft(tn_mul(w, g->stream), TN_ALL);
    return tn_mul(tn_mean(tn_mul(psi, tn_irfft(w, TN_ALL)), TN_ALL), tn_num(0.5));
}

/* Noise on a ring of wavenumbers, with an energy of 1/8. */
static tn_tensor eddies(tn_device *dev, const grid *g) {
    tn_tensor noise = tn_rfft(tn_normal(dev, TN_F32, TN_SHAPE(SIDE, SIDE), 0, 1, &(tn_rng){.seed = 1}), TN_ALL);
    tn_tensor relative = tn_div(g->squares, tn_num(eddy_wavenumber * eddy_wavenumber));
    tn_tensor w = tn_mul(noise, tn_mul(relative, tn_exp(tn_negative(relative))));
    return tn_mul(w, tn_rsqrt(tn_mul(energy(g, w), tn_num(8))));
}

static tn_status report(const grid *g, tn_tensor w, long step) {
    double values[2];
    tn_item(energy(g, w), &values[0]);
    tn_status status = tn_item(tn_mul(tn_mean(tn_square(tn_irfft(w, TN_ALL)), TN_ALL), tn_num(0.5)), &values[1]);
    if (status == TN_OK)
        printf("time %5.2f: energy %.6f, enstrophy %.4f\n", (double)step * time_step, values[0], values[1]);
    return status;
}

/* Red where it turns one way, blue the other, and white between. */
static tn_status draw(tn_tensor w, const char *path) {
    static unsigned char pixels[SIDE][SIDE][3];
    tn_tensor field = tn_irfft(w, TN_ALL), level = tn_tanh(tn_div(field, tn_mul(tn_std(field, TN_ALL, 0), tn_num(2))));
    tn_tensor ink = tn_stack(TN_TENSORS(tn_relu(tn_negative(level)), tn_abs(level), tn_relu(level)), -1);
    tn_status status = tn_read(tn_cast(tn_sub(tn_num(255), tn_mul(ink, tn_num(230))), TN_U8), pixels, sizeof pixels);
    if (status != TN_OK)
        return status;
    FILE *file = fopen(path, "wb");
    bool written =
        file && fprintf(file, "P6 %d %d 255\n", SIDE, SIDE) > 0 && fwrite(pixels, sizeof pixels, 1, file) == 1;
    return file && fclose(file) == 0 && written ? TN_OK : tn_check(tn_fail(TN_ERR_IO, "the picture cannot be written"));
}

static tn_status simulate(tn_device *dev, long steps, const char *path) {
    grid g = make_grid(dev);
    tn_tensor w = eddies(dev, &g);
    tn_status status = report(&g, w, 0);
    for (long step = 1; step <= steps && status == TN_OK; step++) {
        tn_scope scope = tn_scope_begin_no_grad();
        tn_assign(w, advanced(&g, w));
        if (step % 400 == 0 || step == steps)
            report(&g, w, step);
        status = tn_scope_end(scope);
    }
    return status == TN_OK ? draw(w, path) : status;
}

int main(int argc, char **argv) {
    const char *path = argc > 1 ? argv[1] : "turbulence.ppm";
    long steps = argc > 2 ? strtol(argv[2], NULL, 10) : STEPS;
    tn_device *dev;
    bool done = tn_open(NULL, &dev) == TN_OK && simulate(dev, steps, path) == TN_OK;
    if (done)
        printf("%ld steps on %s: %s\n", steps, tn_device_name(dev), path);
    else
        fprintf(stderr, "%s\n", tn_error());
    tn_close(dev);
    return !done;
}
