#include "runtime/cuda/cublas.h"

#include "runtime/cuda/device.h"
#include "runtime/cuda/library.h"
#include "runtime/memory.h"

#include <stdlib.h>

enum {
    // Version 13.1.0 may refuse more rows than this, and any batch, so batches are never used.
    MOST_ROWS = 65536,
    // These give wrong int8 products.
    FIRST_BROKEN_VERSION = 130000,
    LAST_BROKEN_VERSION = 130001,
    HOPPER = 90,
};

// A handle keeps one stream and its own workspace, or the streams would race for it.
struct Cublas {
    CublasFunctions call;
    CublasHandle handles[STREAM_COUNT];
    void *workspaces[STREAM_COUNT];
    int version;
    bool started;
    Error failure; // to start
};

static bool cublas_ok(int status, const char *action, Error *error) {
    return !status || fail(error, "cuBLAS refused %s (status %d)", action, status);
}

int cublas_version(CudaDevice *device) {
    static const char *const files[] = {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11",
                                        NULL};
    static const LibrarySymbol symbols[] = {
        {"cublasCreate_v2", offsetof(CublasFunctions, create)},
        {"cublasDestroy_v2", offsetof(CublasFunctions, destroy)},
        {"cublasGetProperty", offsetof(CublasFunctions, get_property)},
        {"cublasSetStream_v2", offsetof(CublasFunctions, set_stream)},
        {"cublasSetWorkspace_v2", offsetof(CublasFunctions, set_workspace)},
        {"cublasGemmEx", offsetof(CublasFunctions, gemm)},
        {0},
    };
    if (device->cublas)
        return device->cublas->version;
    Cublas *cublas = device->cublas = allocate(1, sizeof *cublas);
    // A driver cannot run a library from a later major release than its own.
    int too_new = clamp_int(13 - device->driver_version / 1000, 0, 2);
    if (!load_library(files + too_new, symbols, &cublas->call))
        return 0;
    for (libraryPropertyType part = MAJOR_VERSION; part <= PATCH_LEVEL; part++) {
        int value = 0;
        cublas->call.get_property(part, &value);
        cublas->version = 100 * cublas->version + value;
    }
    return cublas->version;
}

static bool start(Cublas *cublas, const CudaDevice *device, Error *error) {
    const CublasFunctions *call = &cublas->call;
    if (!cublas->version)
        return fail(error, "cuBLAS could not be loaded");
    if (cublas->version >= FIRST_BROKEN_VERSION && cublas->version <= LAST_BROKEN_VERSION)
        return fail(error, "the cuBLAS of CUDA 13.0 gives wrong int8 products before Update 1");
    // Without a workspace of ours, a captured product would allocate in every step. Setting the
    // stream drops the workspace, so that comes first.
    size_t bytes = device->architecture >= HOPPER ? 32 << 20 : 4 << 20;
    for (int i = 0; i < STREAM_COUNT; i++)
        if (!cublas_ok(call->create(&cublas->handles[i]), "to start", error) ||
            !cublas_ok(call->set_stream(cublas->handles[i], device->queues[i].stream), "a stream",
                       error) ||
            !CUDA(cudaMalloc, error, &cublas->workspaces[i], bytes) ||
            !cublas_ok(call->set_workspace(cublas->handles[i], cublas->workspaces[i], bytes),
                       "a workspace", error))
            return false;
    return true;
}

void cublas_close(Cublas *cublas) {
    for (int i = 0; cublas && i < STREAM_COUNT; i++) {
        if (cublas->handles[i])
            cublas->call.destroy(cublas->handles[i]);
        cudaFree(cublas->workspaces[i]);
    }
    free(cublas);
}

// cuBLAS counts in columns, so it is asked for the transpose: right' x left.
void cublas_multiply(CudaQueue *queue, ByteProduct product) {
    static const int32_t one = 1, zero = 0;
    cublas_version(queue->device);
    Cublas *cublas = queue->device->cublas;
    if (!cublas->started && !cublas->failure.kind)
        cublas->started = start(cublas, queue->device, &cublas->failure);
    if (!cublas->started) {
        fail(queue->error, "%s", cublas->failure.message);
        return;
    }
    for (int row = 0; row < product.rows; row += MOST_ROWS) {
        int status = cublas->call.gemm(
            cublas->handles[queue->id], CUBLAS_TRANSPOSED, CUBLAS_AS_IS, product.columns,
            min_int(MOST_ROWS, product.rows - row), product.terms, &one, product.right, CUDA_R_8I,
            product.terms, product.left + (size_t)row * product.terms, CUDA_R_8I, product.terms,
            &zero, product.sums + (size_t)row * product.columns, CUDA_R_32I, product.columns,
            CUBLAS_INT32_SUMS, CUBLAS_ANY_ALGORITHM);
        cublas_ok(status, "a product", queue->error);
    }
}
