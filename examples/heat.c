/* Heat spreads through a plate from three burners: a stencil in OpenCL C, between ordinary tensor operations.
 *
 *     heat [PICTURE.ppm]
 */
#include <stdio.h>
#include <tenon/tenon.h>

enum { SIDE = 256, STEPS = 2000 };

/* The rim is held at 0. */
static const char source[] =
    "kernel void diffuse(global const float *heat, global const float *burners, global float *next, float rate) {\n"
    "    int x = get_global_id(0), y = get_global_id(1), side = get_global_size(0), i = y * side + x;\n"
    "    if (x == 0 || y == 0 || x == side - 1 || y == side - 1)\n"
    "        next[i] = 0;\n"
    "    else\n"
    "        next[i] = heat[i] + burners[i] +\n"
    "                  rate * (heat[i - 1] + heat[i + 1] + heat[i - side] + heat[i + side] - 4 * heat[i]);\n"
    "}\n";

/* 1 inside a circle on the unit square, and 0 outside. */
static tn_tensor disc(tn_device *dev, double x, double y, double radius) {
    tn_tensor across = tn_linspace(dev, TN_F32, 0, 1, SIDE), down = tn_reshape(across, TN_SHAPE(SIDE, 1));
    tn_tensor distance = tn_hypot(tn_sub(across, tn_num(x)), tn_sub(down, tn_num(y)));
    return tn_cast(tn_less(distance, tn_num(radius)), TN_F32);
}

/* Black through red and yellow to white: each channel starts a third later than the one before. */
static tn_tensor colours(tn_tensor heat) {
    tn_tensor level = tn_sqrt(tn_div(heat, tn_max(heat, TN_ALL)));
    tn_tensor channels = tn_sub(tn_mul(tn_reshape(level, TN_SHAPE(SIDE, SIDE, 1)), tn_num(3)),
                                tn_arange(tn_device_of(heat), TN_F32, 0, 3, 1));
    return tn_cast(tn_mul(tn_clip(channels, tn_num(0), tn_num(1)), tn_num(255)), TN_U8);
}

static bool write_picture(const void *pixels, size_t bytes, void *path) {
    FILE *file = fopen(path, "wb");
    bool written = file && fprintf(file, "P6 %d %d 255\n", SIDE, SIDE) > 0 && fwrite(pixels, bytes, 1, file) == 1;
    if (file && fclose(file) == 0 && written)
        return true;
    perror(path);
    return false;
}

static tn_status simulate(tn_device *dev, tn_kernel *diffuse, char *path) {
    tn_tensor burners =
        tn_add(disc(dev, 0.3, 0.35, 0.07), tn_add(disc(dev, 0.7, 0.3, 0.05), disc(dev, 0.55, 0.7, 0.09)));
    tn_tensor heat = tn_zeros(dev, TN_F32, TN_SHAPE(SIDE, SIDE));
    /* An input keeps its old value while the kernel writes the new one, so one tensor can be both. */
    const tn_arg args[] = {tn_arg_in(heat), tn_arg_in(burners), tn_arg_out(heat), tn_arg_float(TN_F32, 0.2)};
    tn_status status = TN_OK;
    for (int step = 0; step < STEPS && status == TN_OK; step++)
        status = tn_kernel_run(diffuse, TN_SHAPE(SIDE, SIDE), 4, args);
    return status == TN_OK ? tn_read_mapped(colours(heat), write_picture, path) : status;
}

int main(int argc, char **argv) {
    char *path = argc > 1 ? argv[1] : "heat.ppm";
    tn_device *dev;
    tn_kernel *diffuse = NULL;
    bool done = tn_open("opencl", &dev) == TN_OK && tn_kernel_build(dev, source, "diffuse", &diffuse) == TN_OK &&
                simulate(dev, diffuse, path) == TN_OK;
    if (done)
        printf("%d steps on %s: %s\n", STEPS, tn_device_name(dev), path);
    else
        fprintf(stderr, "%s\n", tn_error());
    tn_kernel_free(diffuse);
    tn_close(dev);
    return !done;
}
