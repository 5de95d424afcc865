/* Sparse matrices of f32, f64, c64 or c128. Vectors are ordinary tensors. */
#ifndef TENON_SPARSE_H
#define TENON_SPARSE_H

#include <tenon/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A matrix on one device. It never changes, so threads may share it. No scope owns it: release it with
 * tn_sparse_free, before or after its device is closed. A call that makes one leaves NULL in `*out` on failure.
 *
 * A matrix remembers the triplets that it was made of, in their order, and their values keep their history. Whatever
 * is computed from the matrix can be differentiated by those values. */
typedef struct tn_sparse tn_sparse;

/* How the device stores a matrix. Every format gives the same product, up to rounding. */
typedef enum tn_sparse_format {
    TN_SPARSE_AUTO = 0, /* whichever moves the fewest bytes on this device */
    TN_SPARSE_CSR = 1,
    TN_SPARSE_COO = 2,
    TN_SPARSE_ELL = 3, /* in slices of 32 rows */
    TN_SPARSE_DIA = 4,
    TN_SPARSE_HYB = 5 /* ELL for the usual length of a row, and a list of what is left over */
} tn_sparse_format;

/* "auto", "csr", "coo", "ell", "dia" or "hyb"; "?" for any other value. */
TN_API const char *tn_sparse_format_name(tn_sparse_format format);

/* From three vectors of one length: integer indices that count from 0, and values. `shape` has rank 2. Duplicates add
 * up, to the same sum in any order, and explicit zeros stay. Real values of any type but f64 give f32. */
TN_API tn_status tn_sparse_from_triplets(tn_shape shape, tn_tensor rows, tn_tensor columns, tn_tensor values,
                                         tn_sparse **out);

/* From CSR arrays: row i holds the entries from `starts[i]` up to `starts[i + 1]`, in any order. */
TN_API tn_status tn_sparse_from_csr(tn_shape shape, tn_tensor starts, tn_tensor columns, tn_tensor values,
                                    tn_sparse **out);

/* From the elements of a tensor of rank 2 that are not zero. */
TN_API tn_status tn_sparse_from_dense(tn_tensor dense, tn_sparse **out);

/* New values on the pattern of `a`, one for each of its triplets and in their order. Nothing is sorted again. */
TN_API tn_status tn_sparse_from_pattern(const tn_sparse *a, tn_tensor values, tn_sparse **out);

/* The same matrix in another format. DIA is refused where it would be nearly all padding and very large. */
TN_API tn_status tn_sparse_convert(const tn_sparse *a, tn_sparse_format format, tn_sparse **out);

typedef struct tn_sparse_load_options {
    size_t size;
    tn_dtype type;           /* default TN_F64. A complex file gives the complex type of that precision */
    tn_sparse_format format; /* default TN_SPARSE_AUTO */
    /* Of n rows, keep only those from n * part / parts up to n * (part + 1) / parts, and count them from 0. The rest of
     * a Matrix Market file is never held in memory. Default 0 and 1. */
    int32_t part, parts;
} tn_sparse_load_options;

/* Fills in the defaults. Pass `sizeof *options` as `size`. */
TN_API void tn_sparse_load_defaults(tn_sparse_load_options *options, size_t size);

/* Reads Matrix Market (.mtx or .mtx.gz), or what scipy.sparse.save_npz writes (.npz). */
TN_API tn_status tn_sparse_load(tn_device *dev, const char *path, tn_sparse **out);
TN_API tn_status tn_sparse_load_with(tn_device *dev, const char *path, tn_sparse **out,
                                     const tn_sparse_load_options *options);

/* Writes one of the same formats, by the ending of `path`. The file is replaced whole or not at all. */
TN_API tn_status tn_sparse_save(const tn_sparse *a, const char *path);

/* Results and preconditioners that need the matrix keep it alive. NULL is harmless. */
TN_API void tn_sparse_free(tn_sparse *a);

typedef struct tn_sparse_info {
    tn_device *device;
    tn_dtype type;
    tn_sparse_format format; /* never TN_SPARSE_AUTO */
    int64_t rows, columns;
    int64_t entries;        /* stored, once duplicates have been added up */
    int64_t triplets;       /* that it was made of */
    uint64_t product_bytes; /* of the matrix, that one product reads */
    uint32_t index_bits;    /* of a stored column: 16, 32 or 64, the narrowest that fits; 0 in DIA, which has none */
} tn_sparse_info;

/* Describes a matrix. Pass `sizeof *info` as `size`. */
TN_API tn_status tn_sparse_describe(const tn_sparse *a, tn_sparse_info *info, size_t size);

/* The triplets that `a` was made of, with i64 indices. */
TN_API tn_status tn_sparse_to_triplets(const tn_sparse *a, tn_tensor *rows, tn_tensor *columns, tn_tensor *values);

/* CSR arrays with i64 indices, rising within each row and free of duplicates. */
TN_API tn_status tn_sparse_to_csr(const tn_sparse *a, tn_tensor *starts, tn_tensor *columns, tn_tensor *values);

/* The matrix as a tensor [rows, columns], and its main diagonal as a vector. */
TN_API tn_tensor tn_sparse_to_dense(const tn_sparse *a);
TN_API tn_tensor tn_sparse_diagonal(const tn_sparse *a);

/* A @ x for a vector [columns] or a block [columns, k] of the matrix's type. It fuses with the element-wise work and
 * the sums that follow it. */
TN_API tn_tensor tn_sparse_matmul(const tn_sparse *a, tn_tensor x);

/* The transpose, not conjugated. This and the next two keep the order of a's triplets. */
TN_API tn_status tn_sparse_transpose(const tn_sparse *a, tn_sparse **out);

/* diag(left) @ A @ diag(right). Each factor is a vector, a single number, or TN_NONE for 1. */
TN_API tn_status tn_sparse_scale(const tn_sparse *a, tn_tensor left, tn_tensor right, tn_sparse **out);

/* out[i, j] = A[rows[i], columns[j]], for two permutations. TN_NONE leaves that axis as it is. */
TN_API tn_status tn_sparse_permute(const tn_sparse *a, tn_tensor rows, tn_tensor columns, tn_sparse **out);

/* The same for two lists of distinct indices, of any length. The triplets that are left keep their order. */
TN_API tn_status tn_sparse_submatrix(const tn_sparse *a, tn_tensor rows, tn_tensor columns, tn_sparse **out);

/* A + B, whose triplets are those of `a` and then those of `b`. */
TN_API tn_status tn_sparse_add(const tn_sparse *a, const tn_sparse *b, tn_sparse **out);

/* A @ B, with triplets in CSR order. It is formed on host threads. */
TN_API tn_status tn_sparse_matmul_sparse(const tn_sparse *a, const tn_sparse *b, tn_sparse **out);

/* The next two see a square matrix as a graph, with an edge wherever A or its transpose has an entry.
 *
 * The reverse Cuthill-McKee order, in i64: given to tn_sparse_permute for both axes, it narrows the band. */
TN_API tn_tensor tn_sparse_reverse_cuthill_mckee(const tn_sparse *a);

/* A colour from 0 up for each row, in i64, such that no edge joins two rows of one colour. */
TN_API tn_tensor tn_sparse_colors(const tn_sparse *a);

#ifdef __cplusplus
}
#endif

#endif
