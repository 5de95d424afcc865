/* Names what a photograph shows, with a pretrained ResNet.
 *
 *     resnet FOLDER IMAGE [--device SPEC] [--logits FILE.npy]
 *
 * FOLDER holds model.safetensors and config.json of https://huggingface.co/microsoft/resnet-50, as published. IMAGE is
 * a JPEG or a PNG, or an .npy file of the normalised input itself. */
#include "resnet_model.h"

#include <getopt.h>
#include <jansson.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 224, SCALED_SIDE = 256, SHOWN = 5 };

static _Noreturn void fail(const char *subject, const char *cause) {
    fprintf(stderr, "%s: %s\n", subject, cause);
    exit(1);
}

static void check(tn_status status) {
    if (status != TN_OK)
        fail("resnet", tn_error());
}

/* Returns the names of the classes, by number. */
static json_t *read_config(const char *path, resnet_sizes *sizes) {
    json_error_t error;
    json_t *config = json_load_file(path, 0, &error), *labels;
    const char *kind, *activation;
    int *w = sizes->widths, *d = sizes->depths, early_stride = 0, outer_stride = 0, blocks = 0;
    if (!config ||
        json_unpack_ex(config, &error, 0, "{si s[iiii!] s[iiii!] ss ss sO s?b s?b}", "embedding_size", &sizes->stem,
                       "hidden_sizes", w, w + 1, w + 2, w + 3, "depths", d, d + 1, d + 2, d + 3, "layer_type", &kind,
                       "hidden_act", &activation, "id2label", &labels, "downsample_in_first_stage", &early_stride,
                       "downsample_in_bottleneck", &outer_stride) != 0)
        fail(path, error.text);
    for (int stage = 0; stage < STAGES; stage++)
        blocks += d[stage] >= 1 && d[stage] <= MOST_BLOCKS ? d[stage] : MOST_BLOCKS;
    if (strcmp(kind, "bottleneck") != 0 || strcmp(activation, "relu") != 0 || early_stride || outer_stride ||
        blocks > MOST_BLOCKS)
        fail(path, "this is not of the family of ResNet-50, ResNet-101 and ResNet-152");
    sizes->classes = (int)json_object_size(labels);
    json_decref(config);
    return labels;
}

/* As in training: the shorter side is scaled to 256, the middle is cut out, and each colour is standardised. */
static tn_tensor read_image(tn_device *dev, const char *path) {
    static unsigned char middle[SIDE * SIDE * 3];
    int size[2], colours;
    unsigned char *pixels = stbi_load(path, &size[0], &size[1], &colours, 3);
    if (!pixels)
        fail(path, stbi_failure_reason());
    float scale[2], skipped[2];
    for (int d = 0, shorter = size[size[1] < size[0]]; d < 2; d++) {
        int64_t scaled = (int64_t)size[d] * SCALED_SIDE / shorter, margin = (scaled - SIDE) / 2;
        scale[d] = (float)scaled / (float)size[d];
        skipped[d] = (float)margin;
    }
    if (!stbir_resize_subpixel(pixels, size[0], size[1], 0, middle, SIDE, SIDE, 0, STBIR_TYPE_UINT8, 3,
                               STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP, STBIR_FILTER_CATMULLROM,
                               STBIR_FILTER_CATMULLROM, STBIR_COLORSPACE_LINEAR, NULL, scale[0], scale[1], skipped[0],
                               skipped[1]))
        fail(path, "there is no memory to scale it");
    stbi_image_free(pixels);
    tn_tensor x = tn_from(dev, TN_U8, TN_SHAPE(1, SIDE, SIDE, 3), middle);
    x = tn_expr(dev, "(x / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]", "x", 1, &x);
    return tn_permute(x, TN_AXES(0, 3, 1, 2));
}

static void print_best(tn_tensor logits, const json_t *labels) {
    tn_tensor shares, classes;
    float share[SHOWN];
    int64_t number[SHOWN];
    check(tn_top_k(tn_softmax(logits, -1), SHOWN, -1, TN_DESCENDING, &shares, &classes));
    check(tn_read(shares, share, sizeof share));
    check(tn_read(classes, number, sizeof number));
    for (int i = 0; i < SHOWN; i++) {
        char key[24];
        snprintf(key, sizeof key, "%d", (int)number[i]);
        const char *name = json_string_value(json_object_get(labels, key));
        printf("%5.1f%%  %s\n", 100.0 * share[i], name ? name : key);
    }
}

int main(int argc, char **argv) {
    const struct option known[] = {{"device", required_argument, NULL, 'd'},
                                   {"logits", required_argument, NULL, 'l'},
                                   {"help", no_argument, NULL, 'h'},
                                   {0}};
    const char *spec = NULL, *logits_path = NULL;
    int flag;
    while ((flag = getopt_long(argc, argv, "", known, NULL)) == 'd' || flag == 'l')
        *(flag == 'd' ? &spec : &logits_path) = optarg;
    if (flag != -1 || argc - optind != 2) {
        fprintf(flag == 'h' ? stdout : stderr, "usage: %s FOLDER IMAGE [--device SPEC] [--logits FILE.npy]\n", argv[0]);
        return flag == 'h' ? 0 : 2;
    }
    const char *folder = argv[optind], *image = argv[optind + 1];

    char path[4096];
    resnet_sizes sizes;
    snprintf(path, sizeof path, "%s/config.json", folder);
    json_t *labels = read_config(path, &sizes);

    static resnet net;
    tn_device *dev;
    check(tn_open(spec, &dev));
    printf("device: %s\n", tn_device_name(dev));
    tn_tensor x = tn_format_of(image) == TN_FORMAT_NPY ? tn_cast(tn_load(dev, image), TN_F32) : read_image(dev, image);
    snprintf(path, sizeof path, "%s/model.safetensors", folder);
    check(resnet_load(&net, dev, TN_F32, &sizes, path));

    tn_tensor logits = resnet_logits(&net, x);
    if (logits_path)
        check(tn_save(logits, logits_path));
    print_best(tn_slice(logits, TN_INDEX(tn_at(0))), labels);

    json_decref(labels);
    tn_parameters_free(net.parameters);
    tn_close(dev);
    return 0;
}
