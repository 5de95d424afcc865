/* What the CUDA peers share: one stream, cuBLAS on it, and memory from a pool, as Tenon's is. */
#ifndef BENCH_CUDA_PEER_H
#define BENCH_CUDA_PEER_H

#include "peer.h"

#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <vector>

/* Success is 0 in the runtime and in each library. */
#define CHECK(call) check(static_cast<int>(call), #call)

static void check(int status, const char *call) {
    if (status != 0)
        throw std::runtime_error("status " + std::to_string(status) + " from " + call);
}

static cudaStream_t stream;
static cublasHandle_t blas;

static void open_cuda() {
    constexpr size_t workspace_bytes = 32 << 20; /* what cuBLAS recommends on Hopper */
    if (blas)
        return;
    cudaMemPool_t pool;
    uint64_t keep_all = UINT64_MAX;
    void *workspace;
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&workspace, workspace_bytes));
    CHECK(cublasCreate(&blas));
    CHECK(cublasSetStream(blas, stream));
    CHECK(cublasSetWorkspace(blas, workspace, workspace_bytes));
}

static void copy(void *target, const void *source, size_t bytes) {
    CHECK(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, stream));
}

static void finish() {
    CHECK(cudaGetLastError());
    CHECK(cudaStreamSynchronize(stream));
}

/* Device memory that is freed together. */
class Memory {
  public:
    template <typename T>
    T *take(size_t count, const void *source = nullptr) {
        void *block;
        CHECK(cudaMallocAsync(&block, count * sizeof(T), stream));
        blocks.push_back(block);
        if (source)
            copy(block, source, count * sizeof(T));
        return static_cast<T *>(block);
    }

    void release() {
        for (void *block : blocks)
            CHECK(cudaFreeAsync(block, stream));
        blocks.clear();
    }

  private:
    std::vector<void *> blocks;
};

#endif
