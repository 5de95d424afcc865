/* TN__CHOLESKY_PANEL if FACTORS, or else TN__LOWER_SOLVE, with a launch for each TILE rows of the result. A group takes
 * one tile from those rows down, and subtracts from it what the last launch finished. A group in those rows themselves
 * also takes the square on the diagonal, eliminates in both, and so finishes its tile. No group waits for another.
 *
 * A work-item holds four rows and four columns of a tile, SIDE apart. Places past the edges repeat the last. */

#define SIDE (TILE / 4)
#define DEPTH (TILE < 32 ? TILE : 32) /* finished rows that local memory holds at once */
#define PITCH (SIDE + 1)

typedef JOIN(T, 4) Four;

INLINE T element_of(Four four, int i) { return i == 0 ? four.x : i == 1 ? four.y : i == 2 ? four.z : four.w; }

/* The four from `first` on, in a line of `count` whose elements are `step` apart. */
INLINE Four four_of(global const T *line, long step, uint first, uint count) {
    T held[4];
    EACH(i, 4)
        held[i] = line[min(first + i * SIDE, count - 1) * step];
    return (Four)(held[0], held[1], held[2], held[3]);
}

/* The square is upper triangular. Each row is left as it was when its turn came, with its pivot in `pivots`. */
INLINE void eliminate(Four *own, Four *square, T *pivots, uint count, local Four *of_square, local Four *of_own) {
    const uint x = get_local_id(0) % SIDE, y = get_local_id(0) / SIDE;
    EACH(phase, 4) {
        for (uint j = 0; j < SIDE && phase * SIDE + j < count; j++) {
            const uint row = j % 2 * PITCH;
            if (y == j)
                of_square[row + x] = square[phase], of_own[row + x] = own[phase];
            barrier(CLK_LOCAL_MEM_FENCE);
            const Four factors = -of_square[row + y], top_of_square = of_square[row + x], top = of_own[row + x];
            const T pivot = ((local T *)(of_square + row + j))[phase], inverse = 1 / pivot;
            pivots[phase] = y == j ? pivot : pivots[phase];
            EACH(r, 4) {
                if (r > phase || (r == phase && y > j)) {
                    own[r] = mad((Four)(element_of(factors, r)), top * inverse, own[r]);
                    if (FACTORS)
                        square[r] = mad((Four)(element_of(factors, r)), top_of_square * inverse, square[r]);
                }
            }
        }
    }
}

/* One division for all four, and a step of Newton's method, which keeps exact quotients exact. */
INLINE Four divided(Four four, T divisor) {
    const T inverse = 1 / divisor;
    const Four guess = four * inverse;
    return mad(mad(guess, (Four)(-divisor), four), (Four)(inverse), guess);
}

kernel GROUPED void triangles(DENSE_PARAMETERS, global const T *b) {
    local Four left[DEPTH * PITCH], right[DEPTH * PITCH];
    const uint id = get_local_id(0), x = id % SIDE, y = id / SIDE;
    const uint height = sizes.rows, width = sizes.result_columns, across = (width + TILE - 1) / TILE;
    const uint top = sizes.step * TILE, first_row = top + PART / across * TILE, first_column = PART % across * TILE;
    const bool finishes = first_row == top, is_zero = FACTORS && first_column < first_row, is_fresh = sizes.step <= 1;
    const long matrix = MATRIX, down = is_fresh ? sizes.b[1] : width, along = is_fresh ? sizes.b[2] : 1;
    global T *result = RESULT_OF(matrix), *work = SCRATCH_OF(matrix);
    global const T *source = is_fresh ? &B_AT(matrix, 0, 0) : work;

    Four own[4], square[4];
    T pivots[4] = {1, 1, 1, 1};
    EACH(r, 4) {
        const uint i = min(first_row + y + r * SIDE, height - 1), of_square = min(top + y + r * SIDE, height - 1);
        own[r] = four_of(source + i * down, along, first_column + x, width);
        square[r] = FACTORS ? four_of(source + of_square * down, along, top + x, height)
                            : four_of(&A_AT(matrix, 0, of_square), sizes.a[1], top + x, height);
    }

#pragma unroll 1
    for (uint k = top && !is_zero ? top - TILE : top; k < top; k += DEPTH) {
        Four lefts[DEPTH / SIDE], rights[DEPTH / SIDE];
        EACH(t, DEPTH / SIDE) {
            const uint own_k = k + t * SIDE + (FACTORS ? y : x);
            lefts[t] = FACTORS ? four_of(result + (long)own_k * width, 1, first_row + x, height)
                               : four_of(&A_AT(matrix, 0, own_k), sizes.a[1], first_row + y, height);
            rights[t] = four_of(result + (long)(k + t * SIDE + y) * width, 1, first_column + x, width);
        }
        EACH(t, DEPTH / SIDE) {
            left[t * SIDE * PITCH + (FACTORS ? y * PITCH + x : x * PITCH + y)] = lefts[t];
            right[(t * SIDE + y) * PITCH + x] = rights[t];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
        for (uint t = 0; t < DEPTH; t++) {
            EACH(r, 4) {
                const Four factor = (Four)(-element_of(left[t * PITCH + y], r));
                own[r] = mad(factor, right[t * PITCH + x], own[r]);
                if (FACTORS)
                    square[r] = mad(factor, left[t * PITCH + x], square[r]);
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    eliminate(own, square, pivots, finishes && !is_zero ? height - top : 0, left, right);

    EACH(r, 4) {
        const uint i = first_row + y + r * SIDE;
        const T divisor = !FACTORS ? pivots[r] : pivots[r] > 0 ? sqrt(pivots[r]) : NAN;
        const Four row = divided(own[r], divisor);
        global T *target = (finishes ? result : work) + (long)i * width;
        EACH(c, 4) {
            const uint j = first_column + x + c * SIDE;
            if (i < height && j < width && (finishes || !is_zero))
                target[j] = !FACTORS || !finishes || j > i ? element_of(row, c) : j == i ? divisor : 0;
        }
    }
}
