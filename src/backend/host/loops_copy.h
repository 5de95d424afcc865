/* Copying between strided planes, for loops_template.h. Each function is inlined with a constant element size. */

typedef uint32_t quad __attribute__((vector_size(16)));

/* Transposes a square of four by four 32-bit elements. Pitches are in bytes. */
INLINE void transpose_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch) {
    quad in[4], pairs[4];
    for (int64_t i = 0; i < 4; i++)
        memcpy(&in[i], from + i * from_pitch, sizeof(quad));
    for (int i = 0; i < 4; i += 2) {
        pairs[i] = (quad){in[i][0], in[i + 1][0], in[i][1], in[i + 1][1]};
        pairs[i + 1] = (quad){in[i][2], in[i + 1][2], in[i][3], in[i + 1][3]};
    }
    for (int64_t i = 0; i < 2; i++) {
        quad even = {pairs[i][0], pairs[i][1], pairs[i + 2][0], pairs[i + 2][1]};
        quad odd = {pairs[i][2], pairs[i][3], pairs[i + 2][2], pairs[i + 2][3]};
        memcpy(to + 2 * i * to_pitch, &even, sizeof even);
        memcpy(to + (2 * i + 1) * to_pitch, &odd, sizeof odd);
    }
}

/* With constant steps this becomes a vector loop. */
INLINE void copy_elements(char *restrict to, int64_t to_step, const char *from, int64_t from_step, int64_t count,
                          int64_t size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, (size_t)size);
}

INLINE void copy_line(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int64_t size) {
    if (to_step == 1 && from_step == 1 && count * size >= 16 && count * size <= 32) {
        /* Two moves that may overlap cost less than a call. */
        memcpy(to, from, 16);
        memcpy(to + count * size - 16, from + count * size - 16, 16);
    } else if (to_step == 1 && from_step == 1) {
        memcpy(to, from, (size_t)(count * size));
    } else if (to_step == 1 && from_step == 0) {
        char *restrict out = to;
        for (int64_t i = 0; i < count; i++)
            memcpy(out + i * size, from, (size_t)size);
    } else if (to_step == 1 && from_step == 2) {
        copy_elements(to, 1, from, 2, count, size);
    } else if (to_step == 1 && from_step == -1) {
        copy_elements(to, 1, from, -1, count, size);
    } else if (to_step == -1 && from_step == 1) {
        copy_elements(to, -1, from, 1, count, size);
    } else {
        copy_elements(to, to_step, from, from_step, count, size);
    }
}

INLINE tn__host_plane transposed(tn__host_plane plane) {
    return (tn__host_plane){plane.start, plane.across, plane.down};
}

INLINE void copy_sized(tn__host_plane to, tn__host_plane from, int64_t height, int64_t width, int64_t size) {
    /* The inner loop should be long, and should follow the source along memory. */
    if (width < 8 ? height > width : height >= 8 && from.down == 1 && from.across != 0 && from.across != 1) {
        int64_t lines = width;
        to = transposed(to), from = transposed(from), width = height, height = lines;
    }
    int64_t line = 0;
    if (size == 4 && from.across == 1 && to.down == 1) {
        for (int64_t whole = width / 4 * 4; line + 4 <= height; line += 4) {
            char *out = to.start + line * 4;
            const char *in = from.start + line * from.down * 4;
            for (int64_t i = 0; i < whole; i += 4)
                transpose_square(out + i * to.across * 4, to.across * 4, in + i * 4, from.down * 4);
            for (int64_t i = whole; i < width; i++)
                copy_line(out + i * to.across * 4, 1, in + i * 4, from.down, 4, 4);
        }
    }
    for (; line < height; line++)
        copy_line(to.start + line * to.down * size, to.across, from.start + line * from.down * size, from.across, width,
                  size);
}

static TARGET void copy(const tn__host_plane *to, const tn__host_plane *from, int64_t height, int64_t width,
                        size_t size) {
    if (size == 4)
        copy_sized(*to, *from, height, width, 4);
    else if (size == 8)
        copy_sized(*to, *from, height, width, 8);
    else if (size == 2)
        copy_sized(*to, *from, height, width, 2);
    else
        copy_sized(*to, *from, height, width, 1);
}
