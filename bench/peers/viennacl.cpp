/* ViennaCL's pipelined CG on the first GPU, for suites/sparse.py. It takes the arrays and numbers of cusparse.cu. */
#include "peer.h"

#define CL_TARGET_OPENCL_VERSION 120
#define VIENNACL_WITH_OPENCL
#include <memory>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/vector.hpp>

static std::unique_ptr<viennacl::compressed_matrix<double>> matrix;
static std::unique_ptr<viennacl::vector<double>> b, x;
static bool sets_up;

static void choose_gpu() {
    std::vector<viennacl::ocl::platform> platforms = viennacl::ocl::get_platforms();
    for (size_t i = 0; i < platforms.size(); i++) {
        cl_uint count = 0;
        if (clGetDeviceIDs(platforms[i].id(), CL_DEVICE_TYPE_GPU, 0, nullptr, &count) == CL_SUCCESS) {
            viennacl::ocl::set_context_platform_index(0, i);
            viennacl::ocl::set_context_device_type(0, viennacl::ocl::gpu_tag());
            return;
        }
    }
}

static void begin(const void *const *arrays, const int64_t *numbers) {
    static bool chosen = false;
    if (!chosen)
        choose_gpu();
    chosen = true;
    const int64_t rows = numbers[0];
    sets_up = numbers[1] == 2;
    const auto *vector = static_cast<const double *>(arrays[3]);
    matrix = std::make_unique<viennacl::compressed_matrix<double>>();
    matrix->set(arrays[0], arrays[1], static_cast<const double *>(arrays[2]), rows, rows,
                static_cast<const int *>(arrays[0])[rows]);
    b = std::make_unique<viennacl::vector<double>>(rows);
    x = std::make_unique<viennacl::vector<double>>(rows);
    viennacl::fast_copy(vector, vector + rows, b->begin());
}

static void run(int64_t calls) {
    for (int64_t i = 0; i < calls; i++) {
        if (sets_up)
            matrix->generate_row_block_information();
        viennacl::linalg::cg_tag tag(1e-8, 20000);
        *x = viennacl::linalg::solve(*matrix, *b, tag);
        note = std::to_string(tag.iters()) + " iterations";
    }
    viennacl::backend::finish();
}

static void end(void *result) {
    viennacl::fast_copy(x->begin(), x->end(), static_cast<double *>(result));
    matrix.reset();
    b.reset();
    x.reset();
}
