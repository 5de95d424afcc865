/* Tensors in files: .npy, .npz, safetensors, GGUF, text tables, Matrix Market, IDX and raw bytes.
 *
 * A saved file takes its name only once it is whole, so a failure leaves the old one. Numbers in text are read and
 * written the same way in every locale, and come back exactly. */
#ifndef TENON_IO_H
#define TENON_IO_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Extensions match in either case. All but archives and raw files may be gzipped, with ".gz" added. */
typedef enum tn_format {
    TN_FORMAT_AUTO = 0,          /* from the file's name */
    TN_FORMAT_NPY = 1,           /* .npy */
    TN_FORMAT_NPZ = 2,           /* .npz, an archive */
    TN_FORMAT_SAFETENSORS = 3,   /* .safetensors, an archive; or .safetensors.index.json, to load its shards as one */
    TN_FORMAT_TABLE = 4,         /* .csv, .tsv, .tab, .txt, .dat */
    TN_FORMAT_MATRIX_MARKET = 5, /* .mtx, .mm */
    TN_FORMAT_IDX = 6,           /* .idx, and names such as train-images-idx3-ubyte */
    TN_FORMAT_RAW = 7,           /* .bin, .raw: row-major elements in the machine's byte order, and nothing else */
    TN_FORMAT_GGUF = 8           /* .gguf, an archive that only loads; axes come in PyTorch's order */
} tn_format;

/* The format that a file's name stands for, or TN_FORMAT_AUTO if there is none. */
TN_API tn_format tn_format_of(const char *path);

typedef struct tn_load_options {
    size_t size;
    tn_format format;
    const char *key; /* which tensor of an archive; may be NULL if it holds just one */

    /* With `has_type` the result is of `type`: text is parsed as it, raw bytes are it, and other formats are cast to
     * it. Without, a table is f64, Matrix Market is f64 or i64 as its banner says, and raw bytes are refused. */
    bool has_type;
    tn_dtype type;

    /* Raw files. The shape may have one size of -1, which the file's length decides; the default is [-1]. */
    tn_shape shape;
    uint64_t offset; /* bytes to skip */

    /* Tables. What is left at its default is worked out from the file, or is an error if that takes a guess. */
    char separator;    /* ',', ';', '\t', '|', or ' ' for runs of blanks; default 0 */
    char decimal_mark; /* '.' or ','; default 0 */
    int64_t skip_rows; /* lines above the data, header included; default -1 */

    /* The columns to load, in this order and separated by commas, such as "mass,0,3:6,-1"; NULL for all. Each is a
     * number or a slice as in Python, or else a name of the header. The other columns may hold any text. */
    const char *columns;

    /* A row of empty cells between rows of data is skipped, or with `keep_empty_rows` is NaN. Unless it is NULL,
     * `skipped_rows` gets the number that were skipped. */
    bool keep_empty_rows;
    int64_t *skipped_rows;
} tn_load_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_load_defaults(tn_load_options *options, size_t size);

/* Reads a file onto `dev`. As with numpy.loadtxt, a table of one row or one column is a vector, and one of a single
 * number a scalar. Matrix Market gives a dense matrix, or a vector if its banner says so. */
TN_API tn_tensor tn_load(tn_device *dev, const char *path);
TN_API tn_tensor tn_load_with(tn_device *dev, const char *path, const tn_load_options *options);

typedef struct tn_save_options {
    size_t size;
    tn_format format;
    const char *key; /* tn_save's name for the tensor in an archive; default "arr_0" */
    bool compress;   /* deflate the members of an .npz; default false */

    /* Pairs of strings to store in an archive. */
    size_t metadata_count;
    const char *const *metadata_keys;
    const char *const *metadata_values;
} tn_save_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_save_defaults(tn_save_options *options, size_t size);

/* Evaluates `t` and writes it. A type or a rank that the format cannot hold is an error, never a conversion. A table's
 * separator is a tab for .tsv and .tab, a space for .txt and .dat, and else a comma. */
TN_API tn_status tn_save(tn_tensor t, const char *path);
TN_API tn_status tn_save_with(tn_tensor t, const char *path, const tn_save_options *options);

/* Writes `n` tensors under distinct UTF-8 names to an .npz or safetensors file. */
TN_API tn_status tn_archive_save(size_t n, const char *const *names, const tn_tensor *tensors, const char *path);
TN_API tn_status tn_archive_save_with(size_t n, const char *const *names, const tn_tensor *tensors, const char *path,
                                      const tn_save_options *options);

/* For a signal handler that is about to end the process: removes the temporary files of all saves under way. A save has
 * one while it writes only where the file system has no unnamed files, as on NFS. */
TN_API void tn_remove_temporary_files(void);

/* An open .npz, safetensors or GGUF file: named tensors, read one at a time, and metadata. An .npz member that holds
 * one string counts as metadata. Quantised and FP8 tensors are f32, and stay packed; see quantize.h. One thread at a
 * time may use an archive. */
typedef struct tn_archive tn_archive;

/* Reads and checks the list of contents. Of the options, only `format` is used. On failure `*archive` is NULL. */
TN_API tn_status tn_archive_open(const char *path, tn_archive **archive);
TN_API tn_status tn_archive_open_with(const char *path, tn_archive **archive, const tn_load_options *options);

/* Closes the file. NULL is harmless. Tensors that were loaded stay valid. */
TN_API void tn_archive_close(tn_archive *archive);

/* The tensors' names, in the order of their data in the file; NULL past the end. Strings last until the close. */
TN_API size_t tn_archive_count(const tn_archive *archive);
TN_API const char *tn_archive_name(const tn_archive *archive, size_t index);
TN_API bool tn_archive_has(const tn_archive *archive, const char *name);

/* The type and shape of a tensor, without reading it. Either output may be NULL. */
TN_API tn_status tn_archive_describe(const tn_archive *archive, const char *name, tn_dtype *type, tn_shape *shape);

/* Reads one tensor onto `dev`. */
TN_API tn_tensor tn_archive_load(tn_device *dev, tn_archive *archive, const char *name);

/* The metadata's keys, NULL past the end; and the value of a key as text, NULL if there is none. The text of a list
 * in GGUF is its type and length, such as "i32[49152]". */
TN_API size_t tn_archive_metadata_count(const tn_archive *archive);
TN_API const char *tn_archive_metadata_key(const tn_archive *archive, size_t index);
TN_API const char *tn_archive_metadata(const tn_archive *archive, const char *key);

/* A value of the metadata, in its own type. Only GGUF has numbers and lists. Its memory lasts until the close. */
typedef struct tn_metadata_info {
    size_t count; /* 1 unless it is a list */
    bool is_list;
    const char *const *strings; /* NULL if it is numbers */
    const size_t *lengths;      /* of the strings, which may hold a NUL before the one that ends them */
    const void *numbers;        /* NULL if it is strings */
    tn_dtype type;              /* of the numbers */
} tn_metadata_info;

/* Pass `sizeof *info` as `size`. A key that is absent is TN_ERR_ARGUMENT. */
TN_API tn_status tn_archive_describe_metadata(const tn_archive *archive, const char *key, tn_metadata_info *info,
                                              size_t size);

#ifdef __cplusplus
}
#endif

#endif
