/* The layout of a tensor as text: brackets, wrapped rows, and "..." for what is left out. */
#include "base/memory.h"
#include "base/os.h"
#include "ops/composite.h"
#include "ops/digits.h"
#include <errno.h>
#include <string.h>
#include <tenon/index.h>
#include <tenon/print.h>

static const tn_print_options defaults = {
    .size = sizeof defaults, .precision = 8, .line_width = 75, .threshold = 1000, .edge_items = 3};

void tn_print_defaults(tn_print_options *options, size_t size) {
    tn__give_options(options, size, &defaults, sizeof defaults);
}

typedef struct printer {
    tn_print_options options;
    tn_shape shown;
    unsigned abridged; /* the axes with a gap in the middle */
    tn_dtype type;
    tn__style styles[2]; /* the second is for imaginary parts */
    const unsigned char *next;
    tn__text *text;
    size_t line_start;
} printer;

static void start_line(printer *p, int blank_lines, int indent) {
    while (!p->text->failed && p->text->data[p->text->length - 1] == ' ')
        p->text->length--;
    for (int i = 0; i <= blank_lines; i++)
        tn__text_put(p->text, "\n");
    p->line_start = p->text->length;
    tn__text_format(p->text, "%*s", indent, "");
}

/* Adds to a row, leaving room on the line for the brackets that may close after it. */
static void put_word(printer *p, const char *word, bool first) {
    size_t rank = (size_t)p->shown.rank;
    if (!first && p->text->length - p->line_start + 1 + strlen(word) + rank > (size_t)p->options.line_width)
        start_line(p, 0, p->shown.rank);
    else if (!first)
        tn__text_put(p->text, " ");
    tn__text_put(p->text, word);
}

static void put_axis(printer *p, int axis) {
    int below = p->shown.rank - 1 - axis;
    tn__text_put(p->text, "[");
    for (int64_t i = 0; i < p->shown.size[axis]; i++) {
        bool after_gap = p->abridged >> axis & 1 && i == p->options.edge_items;
        if (below == 0) {
            if (after_gap)
                put_word(p, "...", false);
            put_word(p, (tn__is_complex(p->type) ? tn__complex_word : tn__styled_word)(p->styles, p->next).text,
                     i == 0);
            p->next += tn_dtype_size(p->type);
            continue;
        }
        if (after_gap) {
            start_line(p, below - 1, axis + 1);
            tn__text_put(p->text, "...");
        }
        if (i > 0)
            start_line(p, below - 1, axis + 1);
        put_axis(p, axis + 1);
    }
    tn__text_put(p->text, "]");
}

/* Keeps the ends of each long axis, so that only they leave the device. */
static tn_tensor abridge(printer *p, tn_tensor t, tn_device *device) {
    int64_t edge = p->options.edge_items;
    for (int d = 0; d < p->shown.rank; d++) {
        int64_t size = p->shown.size[d];
        if (size - edge <= edge)
            continue;
        p->shown.size[d] = 2 * edge;
        p->abridged |= 1U << d;
        tn_tensor near = tn__coordinates(device, &p->shown, d), far = tn_add(near, tn_int(size - 2 * edge));
        t = tn__gather(t, tn_where(tn_less(near, tn_int(edge)), near, far), d);
    }
    return t;
}

/* Behind complex elements there is room for one more part of each. */
static void put_elements(printer *p, tn_dtype type, unsigned char *elements, size_t count) {
    void *locale = tn__os_c_locale_begin();
    if (p->shown.rank == 0) {
        tn__text_put(p->text, tn__scalar_word(type, elements).text);
    } else if (count == 0) {
        tn__text_put(p->text, "[]");
    } else {
        if (tn__is_complex(type))
            tn__complex_styles_for(type, elements, count, p->options.precision, elements + count * tn_dtype_size(type),
                                   p->styles);
        else
            p->styles[0] = tn__style_for(type, elements, count, p->options.precision);
        p->type = type;
        p->next = elements;
        put_axis(p, 0);
    }
    tn__os_c_locale_end(locale);
}

static tn_status render(tn_tensor t, const tn_print_options *given, tn__text *text) {
    printer p = {.options = defaults, .text = text};
    TN__TRY(tn__take_options(&p.options, sizeof p.options, given));
    if (p.options.precision < 0 || p.options.precision > TN__MAX_PRECISION)
        return tn__raise(TN_ERR_ARGUMENT, "the precision must be 0 to %d", TN__MAX_PRECISION);
    if (p.options.line_width < 1 || p.options.edge_items < 1)
        return tn__raise(TN_ERR_ARGUMENT, "the line width and the edge items must be at least 1");
    tn__tensor_info info;
    if (!tn__inspect(t, &info))
        return tn__frame_status();
    p.shown = info.shape;
    if (info.count > p.options.threshold && info.shape.rank > 0) {
        TN__TRY(tn_eval(1, &t)); /* all of it, or a bad index among the hidden elements would go unseen */
        t = abridge(&p, t, info.device);
    }
    size_t count = (size_t)tn__shape_count(&p.shown);
    unsigned char *elements =
        tn__allocate(count, tn_dtype_size(tn__part_type(info.type)) * (tn__is_complex(info.type) ? 3 : 1));
    if (!elements)
        return tn__out_of_memory();
    tn_status status = tn_read(t, elements, count * tn_dtype_size(info.type));
    if (status == TN_OK)
        put_elements(&p, info.type, elements, count);
    tn__free(elements);
    return status == TN_OK ? tn__text_check(text) : status;
}

static tn_status print(const char *operation, tn_tensor t, FILE *stream, const tn_print_options *options) {
    tn__enter(operation);
    tn__text text = {0};
    tn_status status = stream ? render(t, options, &text) : tn__raise(TN_ERR_ARGUMENT, "the stream is NULL");
    if (status == TN_OK && text.data && (fputs(text.data, stream) == EOF || fputc('\n', stream) == EOF))
        status = tn__raise(TN_ERR_IO, "cannot write: %s", strerror(errno));
    tn__text_free(&text);
    return tn__leave_status(status);
}

tn_status tn_print(tn_tensor t, FILE *stream) { return print(__func__, t, stream, NULL); }

tn_status tn_print_with(tn_tensor t, FILE *stream, const tn_print_options *options) {
    return print(__func__, t, stream, options);
}

static tn_status to_text(const char *operation, tn_tensor t, char *out, size_t size, size_t *length,
                         const tn_print_options *options) {
    tn__enter(operation);
    tn__text text = {0};
    tn_status status = out || size == 0 ? render(t, options, &text) : tn__raise(TN_ERR_ARGUMENT, "the text is NULL");
    bool done = status == TN_OK && text.data;
    if (out)
        snprintf(out, size, "%s", done ? text.data : "");
    if (length)
        *length = done ? text.length : 0;
    tn__text_free(&text);
    return tn__leave_status(status);
}

tn_status tn_to_text(tn_tensor t, char *text, size_t size, size_t *length) {
    return to_text(__func__, t, text, size, length, NULL);
}

tn_status tn_to_text_with(tn_tensor t, char *text, size_t size, size_t *length, const tn_print_options *options) {
    return to_text(__func__, t, text, size, length, options);
}
