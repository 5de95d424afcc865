/* The step from a paired signal's spectrum to the real signal's, where no pass had both halves of a line at hand. A
 * work-item takes one element; POINTS is 1. */

kernel GROUPED void fourier(PASS_PARAMETERS) {
    const Pass pass = GIVEN_PASS;
    const Line line = line_at(&pass, get_global_id(0));
    const Complex own = element_at(&pass, line, line.j);
    const Complex mirrored = element_at(&pass, line, line.j ? spacing - line.j : 0);
    if (line.exists)
        store_folded(&pass, line, line.j, own, mirrored, root(line.j, 2 * spacing));
}
