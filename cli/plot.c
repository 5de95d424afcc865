#include "plot.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { WIDTH = 720, HEIGHT = 440, LEFT = 80, RIGHT = 690, TOP = 50, BOTTOM = 385, MOST_POINTS = 2000 };

typedef struct chart {
    FILE *file;
    double iterations;
    int lowest, highest; /* powers of ten */
} chart;

static double x_of(const chart *c, double iteration) { return LEFT + (RIGHT - LEFT) * iteration / c->iterations; }

/* Zero goes to the bottom, and NaN to the top. */
static double y_of(const chart *c, double power) {
    return BOTTOM - (BOTTOM - TOP) * (fmax(fmin(power, c->highest), c->lowest) - c->lowest) / (c->highest - c->lowest);
}

static void cover(chart *c, double residual) {
    if (residual > 0 && isfinite(residual)) {
        c->lowest = (int)fmin(c->lowest, floor(log10(residual)));
        c->highest = (int)fmax(c->highest, ceil(log10(residual)));
    }
}

static void line(const chart *c, double left, double top, double right, double bottom, const char *style) {
    fprintf(c->file, "<path d='M%.1f %.1f L%.1f %.1f' %s/>\n", left, top, right, bottom, style);
}

static void draw_axes(const chart *c) {
    for (int power = c->highest; power >= c->lowest; power -= (c->highest - c->lowest) / 12 + 1) {
        double y = y_of(c, power);
        line(c, LEFT, y, RIGHT, y, "stroke='#ddd'");
        fprintf(c->file, "<text x='%d' y='%.1f' text-anchor='end'>1e%d</text>\n", LEFT - 8, y + 4, power);
    }
    double step = pow(10, floor(log10(fmax(c->iterations / 2, 1))));
    step *= c->iterations > 10 * step ? 2 : 1;
    for (int tick = 0; tick * step <= c->iterations; tick++) {
        double x = x_of(c, tick * step);
        line(c, x, TOP, x, BOTTOM, "stroke='#ddd'");
        fprintf(c->file, "<text x='%.1f' y='%d'>%.0f</text>\n", x, BOTTOM + 20, tick * step);
    }
    fprintf(c->file, "<text x='%d' y='%d'>iteration</text>\n", (LEFT + RIGHT) / 2, HEIGHT - 12);
    fprintf(c->file, "<text transform='translate(20 %d) rotate(-90)'>relative residual</text>\n", (TOP + BOTTOM) / 2);
}

static void draw(const chart *c, const char *title, const double *residuals, size_t count, double tolerance) {
    fprintf(c->file,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='13' "
            "text-anchor='middle'>\n<rect width='100%%' height='100%%' fill='white'/>\n"
            "<text x='%d' y='28' font-size='16'>%s</text>\n",
            WIDTH, HEIGHT, WIDTH / 2, title);
    draw_axes(c);
    if (tolerance > 0) {
        double y = y_of(c, log10(tolerance));
        line(c, LEFT, y, RIGHT, y, "stroke='#c33' stroke-dasharray='6 4'");
    }
    fputs("<polyline fill='none' stroke='#1565c0' stroke-width='1.5' points='", c->file);
    for (size_t i = 0; i < count; i++)
        if (i % (count / MOST_POINTS + 1) == 0 || i + 1 == count)
            fprintf(c->file, "%.1f,%.1f ", x_of(c, (double)i), y_of(c, log10(residuals[i])));
    fputs("'/>\n</svg>\n", c->file);
}

bool plot_residuals(const char *path, const char *title, const double *residuals, size_t count, double tolerance) {
    chart c = {fopen(path, "w"), fmax((double)count - 1, 1), -1, 0};
    bool written = c.file != NULL;
    if (written) {
        cover(&c, tolerance);
        for (size_t i = 0; i < count; i++)
            cover(&c, residuals[i]);
        draw(&c, title, residuals, count, tolerance);
        written = !ferror(c.file);
        written = fclose(c.file) == 0 && written;
    }
    if (!written)
        cli_fail("cannot write %s: %s", path, strerror(errno));
    return written;
}
