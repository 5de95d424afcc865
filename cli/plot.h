/* The chart of `tenon solve --plot`. */
#ifndef CLI_PLOT_H
#define CLI_PLOT_H

#include "cli.h"

/* Writes an SVG chart of relative residuals, one for each iteration from 0 on, with a line at `tolerance`. False after
 * a message has been printed. */
bool plot_residuals(const char *path, const char *title, const double *residuals, size_t count, double tolerance);

#endif
