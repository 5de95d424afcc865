/* The arithmetic of fourier.c, for one type and one instruction set. The including file defines T, VECTOR_BYTES,
 * TARGET, NAMED(name), and EACH_LANE(f), the list of f(0), f(1) and so on for the lanes of a vector.
 *
 * A row is ROW_BYTES of real parts, one from each line of a block, and then their imaginary parts. */

#define INLINE static inline __attribute__((always_inline)) TARGET
#define EACH(i, count)                                                                                                 \
    TN__UNROLL(16)                                                                                                     \
    for (int i = 0; i < (count); i++)
#define VECTORS (ROW_BYTES / VECTOR_BYTES)
#define LANES (VECTOR_BYTES / (int)sizeof(T))
#define vector NAMED(vector)
#define number NAMED(number)
#define row NAMED(row)

typedef T vector __attribute__((vector_size(VECTOR_BYTES)));

typedef struct number {
    vector x, y;
} number;

typedef struct row {
    vector x[VECTORS], y[VECTORS];
} row;

INLINE number NAMED(turned)(number v, T x, T y) { return (number){v.x * x - v.y * y, v.x * y + v.y * x}; }

/* Radix 2 steps in registers. `roots` has the real and the imaginary part of each root of order `radix`. */
INLINE void NAMED(even_butterfly)(number *v, int radix, const T *roots) {
    EACH(level, __builtin_ctz((unsigned)radix)) {
        number next[8];
        EACH(j, radix / 2) {
            const int done = 1 << level, k = j % done;
            const ptrdiff_t turns = k * radix / (2 * done);
            number a = v[j], b = v[j + radix / 2];
            if (turns)
                b = 4 * turns == radix ? (number){b.y, -b.x} : NAMED(turned)(b, roots[2 * turns], roots[2 * turns + 1]);
            next[2 * j - k] = (number){a.x + b.x, a.y + b.y};
            next[2 * j - k + done] = (number){a.x - b.x, a.y - b.y};
        }
        EACH(r, radix)
            v[r] = next[r];
    }
}

/* Frequencies k and radix - k share the sums and the differences of opposite points. */
INLINE void NAMED(odd_butterfly)(number *v, int radix, const T *roots) {
    number sums[TN__LARGEST_RADIX / 2], differences[TN__LARGEST_RADIX / 2], first = v[0];
    EACH(j, radix / 2) {
        number a = v[j + 1], b = v[radix - 1 - j];
        sums[j] = (number){a.x + b.x, a.y + b.y};
        differences[j] = (number){a.x - b.x, a.y - b.y};
        v[0] = (number){v[0].x + sums[j].x, v[0].y + sums[j].y};
    }
    EACH(k, radix / 2) {
        number even = first, odd = {{0}, {0}};
        EACH(j, radix / 2) {
            const T *root = roots + (ptrdiff_t)2 * ((j + 1) * (k + 1) % radix);
            number term = {differences[j].x * root[1], differences[j].y * root[1]};
            even = (number){even.x + sums[j].x * root[0], even.y + sums[j].y * root[0]};
            odd = j ? (number){odd.x + term.x, odd.y + term.y} : term;
        }
        v[k + 1] = (number){even.x - odd.y, even.y + odd.x};
        v[radix - 1 - k] = (number){even.x + odd.y, even.y - odd.x};
    }
}

INLINE void NAMED(butterflies)(row *restrict out, const row *restrict in, const T *table, int64_t points, int64_t done,
                               int radix, bool turns) {
    const int64_t count = points / radix, spacing = count / done;
    T roots[2 * TN__LARGEST_RADIX];
    EACH(r, 2 * radix)
        roots[r] = table[r / 2 * count * 2 + r % 2];
    for (int64_t first = 0; first < count; first += done) {
        for (int64_t k = 0; k < done; k++) {
            _Pragma("GCC unroll 1") for (int part = 0; part < VECTORS; part++) {
                number v[TN__LARGEST_RADIX];
                EACH(r, radix) {
                    const row *from = &in[first + k + r * count];
                    const T *twiddle = table + 2 * k * spacing * r;
                    v[r] = (number){from->x[part], from->y[part]};
                    if (turns && r)
                        v[r] = NAMED(turned)(v[r], twiddle[0], twiddle[1]);
                }
                if (radix % 2)
                    NAMED(odd_butterfly)(v, radix, roots);
                else
                    NAMED(even_butterfly)(v, radix, roots);
                EACH(r, radix) {
                    row *to = &out[first * radix + k + r * done];
                    to->x[part] = v[r].x, to->y[part] = v[r].y;
                }
            }
        }
    }
}

static TARGET void NAMED(stage)(void *out, const void *in, const void *table, int64_t points, int64_t done,
                                int64_t radix) {
#define RADIX(r)                                                                                                       \
    if (radix == (r))                                                                                                  \
    NAMED(butterflies)(out, in, table, points, done, r, true)
    if (radix == 8 && done == 1)
        NAMED(butterflies)(out, in, table, points, 1, 8, false);
    else
        RADIX(8);
    RADIX(4);
    RADIX(2);
    RADIX(3);
    RADIX(5);
    RADIX(7);
    RADIX(11);
    RADIX(13);
#undef RADIX
}

static TARGET void NAMED(multiply)(void *rows, const void *factors, int64_t count) {
    const row *by = factors;
    for (row *own = rows; count-- > 0; own++, by++) {
        EACH(part, VECTORS) {
            vector x = own->x[part], y = own->y[part];
            own->x[part] = x * by->x[part] - y * by->y[part];
            own->y[part] = x * by->y[part] + y * by->x[part];
        }
    }
}

static TARGET void NAMED(turn)(void *rows, const tn__root *by, int64_t count) {
    for (row *own = rows; count-- > 0; own++, by++) {
        EACH(part, VECTORS) {
            number v = NAMED(turned)((number){own->x[part], own->y[part]}, (T)by->real, (T)by->imaginary);
            own->x[part] = v.x, own->y[part] = v.y;
        }
    }
}

static TARGET void NAMED(scale)(void *rows, double real, double imaginary, int64_t count) {
    for (row *own = rows; count-- > 0; own++)
        EACH(part, VECTORS)
            own->x[part] *= (T)real, own->y[part] *= (T)imaginary;
}

static TARGET void NAMED(fold)(void *out, const void *in, const void *table, int64_t points, int64_t count) {
    const T *turn = table;
    const row *own = in, *mirrored = own + points;
    for (row *to = out; count-- > 0; to++, own++, mirrored--, turn += 2) {
        EACH(part, VECTORS) {
            number a = {own->x[part], own->y[part]}, b = {mirrored->x[part], mirrored->y[part]};
            number odd = NAMED(turned)((number){a.x - b.x, a.y + b.y}, turn[0], turn[1]);
            to->x[part] = (a.x + b.x + odd.x) * (T)0.5, to->y[part] = (a.y - b.y + odd.y) * (T)0.5;
        }
    }
}

/* Swaps ever smaller blocks across the diagonal. Compilers turn each list of elements into one or two shuffles. */
INLINE void NAMED(transpose)(vector *square){
#define LOW(i) ((i)&step ? b[(i) & ~step] : a[i])
#define HIGH(i) ((i)&step ? b[i] : a[(i) | step])
    EACH(level, __builtin_ctz(LANES)){const int step = 1 << level;
EACH(line, LANES) {
    const vector a = square[line], b = square[line | step];
    if (!(line & step))
        square[line] = (vector){EACH_LANE(LOW)}, square[line | step] = (vector){EACH_LANE(HIGH)};
}
}
#undef HIGH
#undef LOW
}

INLINE void NAMED(copy)(vector *cached, T *memory, bool loads) {
    memcpy(loads ? (void *)cached : memory, loads ? (void *)memory : cached, sizeof *cached);
}

INLINE int64_t NAMED(move_as)(const tn__host_plane *cache, const tn__host_plane *plane, int64_t height, bool loads) {
    vector *part = (vector *)cache->start;
    T *memory = (T *)plane->start;
    const int64_t down = plane->down, across = plane->across, pitch = cache->down / LANES;
    if (across == 1) {
        for (int64_t r = 0; r < height; r++, memory += down, part += pitch) {
            if (r + AHEAD < height)
                __builtin_prefetch(memory + AHEAD * down);
            EACH(i, VECTORS)
                NAMED(copy)(part + i, memory + (ptrdiff_t)i * LANES, loads);
        }
        return height;
    }
    height = down == 1 ? height / LANES * LANES : 0;
    for (int i = 0; i < VECTORS; i++, memory += LANES * across) {
        for (int64_t r = 0; r < height; r += LANES) {
            vector square[LANES];
            EACH(line, LANES) {
                if (loads)
                    NAMED(copy)(&square[line], memory + line * across + r, true);
                else
                    square[line] = part[(r + line) * pitch + i];
            }
            NAMED(transpose)(square);
            EACH(line, LANES) {
                if (loads)
                    part[(r + line) * pitch + i] = square[line];
                else
                    NAMED(copy)(&square[line], memory + line * across + r, false);
            }
        }
    }
    return height;
}

static TARGET int64_t NAMED(move)(const tn__host_plane *cache, const tn__host_plane *memory, int64_t height,
                                  bool loads) {
    return loads ? NAMED(move_as)(cache, memory, height, true) : NAMED(move_as)(cache, memory, height, false);
}

static const arithmetic NAMED(arithmetic) = {NAMED(move), NAMED(stage), NAMED(multiply),
                                             NAMED(turn), NAMED(scale), NAMED(fold)};

#undef row
#undef number
#undef vector
#undef LANES
#undef VECTORS
#undef EACH_LANE
#undef EACH
#undef INLINE
#undef NAMED
#undef T
