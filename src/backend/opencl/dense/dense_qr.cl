/* TN__QR_PANEL, of at most WIDTH columns. One step applies the reflector of column j, and on the way takes the products
 * of column j + 1 with those after it, which are all that the next reflector needs. So groups share out the rows, and
 * meet once in each step, from one launch to the next. A single group runs all steps, from `step` to `end`, in one.
 *
 * All work-items read columns j and j + 1 and row j, so a step writes those elsewhere than it reads them. */

#define SLOTS (GROUP / WIDTH)
#define DEPTH 8 /* rows that a work-item has in flight */

INLINE T total_of(local const T *sums, uint column) {
    T total = 0;
    EACH(slot, SLOTS)
        total += sums[slot * WIDTH + column];
    return total;
}

kernel GROUPED void reflect_panel(DENSE_PARAMETERS) {
    local T sums[GROUP];
    const int id = get_local_id(0), c = id % WIDTH, slot = id / WIDTH, part = PART;
    const int m = sizes.rows, w = sizes.columns, team = sizes.team, own = min(c, w - 1);
    const long matrix = MATRIX;
    global T *vectors = RESULT_OF(matrix), *triangle = vectors + (long)m * w;
    global T *work = SCRATCH_OF(matrix), *leading = work + (long)m * w, *partials = leading + 2L * m;

    for (int j = sizes.step - 1; j < sizes.end - 1; j++) { /* step 0 only takes the products of column 0 */
        const int now = j & 1, next = min(j + 1, w - 1);
        global const T *source = j < 0 ? &A_AT(matrix, 0, 0) : work, *column = leading + (long)now * m;
        const long down = j < 0 ? sizes.a[1] : w, along = j < 0 ? sizes.a[2] : 1;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        const int row = max(j, 0);
        const T first = column[row], top = source[row * down + own * along];
        const T next_top = source[row * down + next * along];
        T sum = 0;
#pragma unroll 8
        for (int g = slot; g < (j < 0 ? 0 : team); g += SLOTS)
            sum += partials[(now * team + g) * WIDTH + c];
        sums[id] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);

        const Reflector h = reflector_for(j < 0 ? 0 : first, total_of(sums, row));
        const T overlap = j < 0 ? 0 : mad(h.head, top, h.scale * total_of(sums, c));
        const T next_overlap = j < 0 ? 0 : mad(h.head, next_top, h.scale * total_of(sums, next));
        if (j >= 0 && part == 0 && slot == 0 && c < w)
            triangle[j * w + c] = c < j ? 0 : c == j ? h.image : mad(-h.head, overlap, top);
        T product = 0;
        for (int start = part * SLOTS + slot; start < (c >= j && c < w ? m : 0); start += DEPTH * team * SLOTS) {
            T v[DEPTH], x[DEPTH], y[DEPTH];
            EACH(d, DEPTH) {
                const int i = start + d * team * SLOTS < m ? start + d * team * SLOTS : start;
                v[d] = column[i], x[d] = source[i * down + c * along], y[d] = source[i * down + next * along];
            }
            EACH(d, DEPTH) {
                const int i = start + d * team * SLOTS;
                v[d] = j >= 0 && i > j ? v[d] * h.scale : 0, x[d] = mad(-v[d], overlap, x[d]);
                product = i > j + 1 && i < m ? mad(x[d], mad(-v[d], next_overlap, y[d]), product) : product;
                if (c == j && i < m)
                    vectors[(long)i * w + j] = i == j ? h.head : v[d];
                else if (c > j && i > j && i < m)
                    *(c == j + 1 ? leading + (long)(1 - now) * m + i : work + (long)i * w + c) = x[d];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[id] = product;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (slot == 0)
            partials[((1 - now) * team + part) * WIDTH + c] = total_of(sums, c);
    }
}
