/* The sparse suite's OpenCL peer: ViennaCL's pipelined CG on the first GPU. See `Library` in suites/sparse.py. */
#define CL_TARGET_OPENCL_VERSION 120
#define VIENNACL_WITH_OPENCL
#include <memory>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/vector.hpp>

static std::unique_ptr<viennacl::compressed_matrix<double>> matrix;
static std::unique_ptr<viennacl::vector<double>> b, x;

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

extern "C" void begin(int rows, const int *starts, const int *columns, const double *values, const double *vector) {
    static bool chosen = false;
    if (!chosen)
        choose_gpu();
    chosen = true;
    matrix = std::make_unique<viennacl::compressed_matrix<double>>();
    matrix->set(starts, columns, values, rows, rows, starts[rows]);
    matrix->generate_row_block_information();
    b = std::make_unique<viennacl::vector<double>>(rows);
    x = std::make_unique<viennacl::vector<double>>(rows);
    viennacl::fast_copy(vector, vector + rows, b->begin());
}

extern "C" int solve() {
    viennacl::linalg::cg_tag tag(1e-8, 20000);
    *x = viennacl::linalg::solve(*matrix, *b, tag);
    return static_cast<int>(tag.iters());
}

extern "C" void synchronise() { viennacl::backend::finish(); }

extern "C" void end(double *out) {
    viennacl::fast_copy(x->begin(), x->end(), out);
    matrix.reset();
    b.reset();
    x.reset();
}
