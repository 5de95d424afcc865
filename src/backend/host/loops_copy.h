/* Copying between strided planes, for loops_template.h. Each function is inlined with a constant element size. */

typedef float quad __attribute__((vector_size(16), aligned(1), may_alias));

/* Picks from two vectors within each of their quads, where 4 to 7 name the elements of the second. */
#if VECTOR_BYTES == 16
enum { QUADS = 1 };
#define IN_EACH_QUAD(a, b, c, d) a, b, c, d
#else
enum { QUADS = 2 };
#define IN_QUAD(first, i) ((first) + (i) + (i) / 4 * 4)
#define IN_EACH_QUAD(a, b, c, d)                                                                                       \
    IN_QUAD(0, a), IN_QUAD(0, b), IN_QUAD(0, c), IN_QUAD(0, d), IN_QUAD(4, a), IN_QUAD(4, b), IN_QUAD(4, c),           \
        IN_QUAD(4, d)
#endif
typedef float quads __attribute__((vector_size(QUADS * sizeof(quad)), aligned(1), may_alias));
#ifdef __clang__
#define SHUFFLE(x, y, ...) __builtin_shufflevector(x, y, IN_EACH_QUAD(__VA_ARGS__))
#else
#define SHUFFLE(x, y, ...)                                                                                             \
    __builtin_shuffle(x, y, (int __attribute__((vector_size(sizeof(quads))))){IN_EACH_QUAD(__VA_ARGS__)})
#endif

/* Stores each quad in a line of its own. */
INLINE void store_quads(char *to, int64_t pitch, quads values) {
    union {
        quads all;
        quad each[QUADS];
    } out = {values};
    TN__UNROLL(2)
    for (int64_t q = 0; q < QUADS; q++)
        *(quad *)(to + q * pitch) = out.each[q];
}

/* Transposes four lines of QUADS quads, whose elements have 4 or 8 bytes. Pitches are in bytes. */
INLINE void transpose_squares(char *to, int64_t to_pitch, const char *from, int64_t from_pitch, int64_t size) {
    quads in[4], pairs[4];
    TN__UNROLL(4)
    for (int64_t i = 0; i < 4; i++)
        in[i] = *(const quads *)(from + i * from_pitch);
    TN__UNROLL(2)
    for (int i = 0; i < 4; i += 2) { /* pairs[0] and pairs[1] are for the first two lines of the source */
        pairs[i] = size == 4 ? SHUFFLE(in[i], in[i + 1], 0, 4, 1, 5) : SHUFFLE(in[i], in[i + 1], 0, 1, 4, 5);
        pairs[i + 1] = size == 4 ? SHUFFLE(in[i], in[i + 1], 2, 6, 3, 7) : SHUFFLE(in[i], in[i + 1], 2, 3, 6, 7);
    }
    TN__UNROLL(4)
    for (int64_t i = 0; i < 4; i++) {
        quads first = pairs[i / 2], second = pairs[i / 2 + 2];
        if (size == 8)
            store_quads(to + i / 2 * to_pitch + i % 2 * 16, 2 * to_pitch, i % 2 ? second : first);
        else
            store_quads(to + i * to_pitch, 4 * to_pitch,
                        i % 2 ? SHUFFLE(first, second, 2, 3, 6, 7) : SHUFFLE(first, second, 0, 1, 4, 5));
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

/* For a constant size. memcpy would move half vectors, and a load of a whole one then waits for both halves. */
INLINE void move_lanes(void *to, const void *from, size_t bytes) {
    if (bytes % VECTOR_BYTES) {
        memcpy(to, from, bytes);
    } else {
        TN__UNROLL(32)
        for (size_t at = 0; at < bytes; at += VECTOR_BYTES)
            move_vector((char *)to + at, (const char *)from + at, VECTOR_BYTES);
    }
}

/* For at least `width` bytes. The last move overlaps the one before. */
INLINE void move_bytes(char *to, const char *from, int64_t bytes, int64_t width) {
    for (int64_t at = 0; at < bytes - width; at += width) {
        if (width == TN__HOST_CACHE_LINE)
            fetch_next(from + at, width);
        TN__UNROLL(4)
        for (int64_t part = 0; part < width; part += VECTOR_BYTES)
            move_vector(to + at + part, from + at + part, width);
    }
    TN__UNROLL(4)
    for (int64_t part = bytes - width; part < bytes; part += VECTOR_BYTES)
        move_vector(to + part, from + part, width);
}

enum { PAGE = 4096 };

/* A call costs more than a short line. And on some processors memcpy takes ten times as long over a line whose two
 * ends lie a few bytes apart in their pages, as in a shift by one element. */
INLINE bool suits_memcpy(const char *to, const char *from, int64_t bytes) {
    return bytes >= PAGE && ((uintptr_t)to - (uintptr_t)from - 1) % PAGE >= TN__HOST_CACHE_LINE;
}

INLINE void copy_line(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count, int64_t size) {
    if (to_step == 1 && from_step == 1 && suits_memcpy(to, from, count * size)) {
        memcpy(to, from, (size_t)(count * size));
    } else if (to_step == 1 && from_step == 1 && count * size >= TN__HOST_CACHE_LINE) {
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

/* The processor does not foresee short lines that lie a page or more apart. */
enum { LINES_AHEAD = 8, SHORT_LINE = 512 };

INLINE void fetch_line(const char *start, int64_t distance, int64_t bytes) {
    for (int64_t at = 0; distance >= LINES_AHEAD * (int64_t)PAGE && bytes <= SHORT_LINE && at < bytes;
         at += TN__HOST_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)start + (uintptr_t)(distance + at)), 0, 2);
}

/* Copies lines that are dense in `from` to where they lie across `to`. The last squares overlap those before. The inner
 * loop follows the side whose lines lie further apart, since those may share a set of the cache. */
INLINE void transpose_lines(char *to, int64_t to_pitch, const char *from, int64_t from_pitch, int64_t height,
                            int64_t width, int64_t size) {
    const int64_t across = (int64_t)sizeof(quads) / size;
#define SQUARES_AT(line, point)                                                                                        \
    transpose_squares(to + (point)*to_pitch + (line)*size, to_pitch, from + (line)*from_pitch + (point)*size,          \
                      from_pitch, size)
    if (llabs(to_pitch) > llabs(from_pitch)) {
        for (int64_t next = 0, point; point = tn__min(next, width - across), next < width; next += across) {
            for (int64_t line = 0; line < height - 4; line += 4)
                SQUARES_AT(line, point);
            SQUARES_AT(height - 4, point);
        }
        return;
    }
    for (int64_t next = 0, line; line = tn__min(next, height - 4), next < height; next += 4) {
        for (int64_t i = 0; i < 4; i++)
            fetch_line(from + line * from_pitch, (i + LINES_AHEAD) * from_pitch, width * size);
        for (int64_t point = 0; point < width - across; point += across)
            SQUARES_AT(line, point);
        SQUARES_AT(line, width - across);
    }
}

static TARGET __attribute__((noinline)) void transpose(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                                                       int64_t height, int64_t width, int64_t size) {
    if (size == 4)
        transpose_lines(to, to_pitch, from, from_pitch, height, width, 4);
    else
        transpose_lines(to, to_pitch, from, from_pitch, height, width, 8);
}

/* Lines of one to two quads, which are dense or repeat one element. */
INLINE void copy_short_lines(tn__host_plane to, tn__host_plane from, int64_t height, int64_t bytes, int64_t size) {
    const int64_t rest = bytes - (int64_t)sizeof(quad);
    for (int64_t line = 0; line < height; line++) {
        char *out = to.start + line * to.down * size, repeated[sizeof(quad)];
        const char *in = from.start + line * from.down * size;
        for (int64_t at = 0; from.across == 0 && at < (int64_t)sizeof(quad); at += size)
            memcpy(repeated + at, in, (size_t)size);
        move_vector(out, from.across ? in : repeated, sizeof(quad));
        move_vector(out + rest, from.across ? in + rest : repeated, sizeof(quad));
    }
}

/* Copies lines whose elements take turns in `from`, as the colours of pixels do. */
INLINE void deinterleave(char *to, int64_t pitch, const char *from, int64_t height, int64_t width, int64_t size) {
#pragma omp simd
    for (int64_t i = 0; i < width; i++) {
        TN__UNROLL(4)
        for (int64_t line = 0; line < height; line++)
            memcpy(to + (line * pitch + i) * size, from + (i * height + line) * size, (size_t)size);
    }
}

INLINE void copy_sized(tn__host_plane to, tn__host_plane from, int64_t height, int64_t width, int64_t size) {
    const int64_t quad_bytes = sizeof(quad), bytes = width * size;
    if (to.across == 1 && (from.across == 1 || (from.across == 0 && size >= 4)) && bytes >= quad_bytes &&
        bytes <= 2 * quad_bytes) {
        if (from.across)
            copy_short_lines(to, (tn__host_plane){from.start, from.down, 1}, height, bytes, size);
        else
            copy_short_lines(to, (tn__host_plane){from.start, from.down, 0}, height, bytes, size);
        return;
    }
    /* The inner loop should be long, and should follow the source along memory. */
    if (width < 8 ? height > width : height >= 8 && from.down == 1 && from.across != 0 && from.across != 1) {
        int64_t lines = width;
        to = tn__host_transposed(to), from = tn__host_transposed(from), width = height, height = lines;
    }
    if (to.across == 1 && from.down == 1 && from.across == height && (height == 2 || height == 3 || height == 4)) {
        if (height == 2)
            deinterleave(to.start, to.down, from.start, 2, width, size);
        else if (height == 3)
            deinterleave(to.start, to.down, from.start, 3, width, size);
        else
            deinterleave(to.start, to.down, from.start, 4, width, size);
        return;
    }
    if (size >= 4 && from.across == 1 && to.down == 1 && height >= 4 && width * size >= (int64_t)sizeof(quads)) {
        transpose(to.start, to.across * size, from.start, from.down * size, height, width, size);
        return;
    }
    for (int64_t line = 0; line < height; line++) {
        char *out = to.start + line * to.down * size;
        if (to.across == 1)
            fetch_line(out, LINES_AHEAD * to.down * size, width * size);
        copy_line(out, to.across, from.start + line * from.down * size, from.across, width, size);
    }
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
