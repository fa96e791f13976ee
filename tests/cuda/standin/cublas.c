// cuBLAS's int8 product, with the limits of its manual and of version 13.1.0.
#include "runtime/cuda/cublas.h"
#include "runtime/memory.h"
#include "tests/cuda/standin/internal.h"

#include <stdlib.h>

enum { SUCCESS = 0, INVALID_VALUE = 7, EXECUTION_FAILED = 13, NOT_SUPPORTED = 15 };

struct cublasContext {
    cudaStream_t stream;
    void *workspace;
};

static int create(CublasHandle *handle) {
    if (any_stream_is_capturing())
        return EXECUTION_FAILED;
    *handle = allocate(1, sizeof **handle);
    return SUCCESS;
}

static int destroy(CublasHandle handle) {
    finish_all_work();
    free(handle);
    return SUCCESS;
}

static int get_property(libraryPropertyType property, int *value) {
    *value = standin.cublas_version / (int[]){10000, 100, 1}[property] % 100;
    return SUCCESS;
}

static int set_stream(CublasHandle handle, cudaStream_t stream) {
    *handle = (struct cublasContext){.stream = stream};
    return SUCCESS;
}

static int set_workspace(CublasHandle handle, void *workspace, size_t bytes) {
    if ((uintptr_t)workspace % 256 || !in_device_memory(workspace, bytes))
        return INVALID_VALUE;
    set_aside(workspace);
    handle->workspace = workspace;
    return SUCCESS;
}

typedef struct {
    const int8_t *a, *b;
    int32_t *c;
    size_t m, n, k, lda, ldb, ldc;
} Gemm;

static void run_gemm(const void *payload, bool backwards) {
    (void)backwards;
    const Gemm g = *(const Gemm *)payload;
    for (size_t j = 0; j < g.n; j++)
        for (size_t i = 0; i < g.m; i++)
            g.c[j * g.ldc + i] =
                library_sum(dot_bytes(g.a + i * g.lda, g.b + j * g.ldb, g.k), standin.cublas);
    standin.library_calls_run++;
}

static int gemm(CublasHandle handle, int a_form, int b_form, int m, int n, int k, const void *alpha,
                const void *a, cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                int ldb, const void *beta, void *c, cudaDataType c_type, int ldc, int sum_type,
                int algorithm) {
    Gemm g = {a, b, c, m, n, k, lda, ldb, ldc};
    if (m < 1 || n < 1 || k < 1 || lda < k || ldb < k || ldc < m ||
        !in_device_memory(a, (g.m - 1) * lda + k) || !in_device_memory(b, (g.n - 1) * ldb + k) ||
        !in_device_memory(c, ((g.n - 1) * ldc + m) * sizeof(int32_t)))
        return INVALID_VALUE;
    bool int8 = a_type == CUDA_R_8I && b_type == CUDA_R_8I && c_type == CUDA_R_32I &&
                sum_type == CUBLAS_INT32_SUMS && algorithm == CUBLAS_ANY_ALGORITHM &&
                *(const int32_t *)alpha == 1 && *(const int32_t *)beta == 0;
    bool aligned = (m | k | lda | ldb | ldc | (uintptr_t)a | (uintptr_t)b | (uintptr_t)c) % 4 == 0;
    bool would_allocate = handle->stream && is_capturing(handle->stream) && !handle->workspace;
    if (!int8 || !aligned || a_form != CUBLAS_TRANSPOSED || b_form != CUBLAS_AS_IS || n > 65536 ||
        would_allocate || standin.cublas == LIBRARY_REFUSES)
        return NOT_SUPPORTED;
    return enqueue_work(handle->stream, run_gemm, &g, sizeof g) ? EXECUTION_FAILED : SUCCESS;
}

const Export cublas_exports[] = {
    {"cublasCreate_v2", (AnyFunction *)create},
    {"cublasDestroy_v2", (AnyFunction *)destroy},
    {"cublasGetProperty", (AnyFunction *)get_property},
    {"cublasSetStream_v2", (AnyFunction *)set_stream},
    {"cublasSetWorkspace_v2", (AnyFunction *)set_workspace},
    {"cublasGemmEx", (AnyFunction *)gemm},
    {0},
};
