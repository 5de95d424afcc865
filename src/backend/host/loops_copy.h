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

/* A whole vector, or a `quad` if `width` is as small. */
INLINE void move_vector(char *to, const char *from, int64_t width) {
    typedef char bytes __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias));
    if (width == sizeof(quad))
        memcpy(to, from, sizeof(quad));
    else
        *(bytes *)to = *(const bytes *)from;
}

/* For at least `width` bytes. The last move overlaps the one before. */
INLINE void move_bytes(char *to, const char *from, int64_t bytes, int64_t width) {
    for (int64_t at = 0; at < bytes - width; at += width) {
        if (width == TN__HOST_CACHE_LINE)
            fetch_next(from + at, width);
#pragma GCC unroll 4
        for (int64_t part = 0; part < width; part += VECTOR_BYTES)
            move_vector(to + at + part, from + at + part, width);
    }
#pragma GCC unroll 4
    for (int64_t part = bytes - width; part < bytes; part += VECTOR_BYTES)
        move_vector(to + part, from + part, width);
}

/* A call costs more than a short line. And on some processors memcpy takes ten times as long over a line whose two
 * ends lie a few bytes apart in their pages, as in a shift by one element. */
INLINE void copy_line(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int64_t size) {
    if (to_step == 1 && from_step == 1 && count * size >= TN__HOST_CACHE_LINE) {
        move_bytes(to, from, count * size, TN__HOST_CACHE_LINE);
    } else if (to_step == 1 && from_step == 1 && count * size >= 16) {
        move_bytes(to, from, count * size, 16);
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
