// cuBLAS, for products of int8 matrices with int32 sums.
#pragma once

#include "runtime/cuda/queue.h"

#include <library_types.h>

enum { CUBLAS_AS_IS = 0, CUBLAS_TRANSPOSED = 1, CUBLAS_INT32_SUMS = 72, CUBLAS_ANY_ALGORITHM = -1 };

typedef struct cublasContext *CublasHandle;

// Each returns 0 on success.
typedef struct {
    int (*create)(CublasHandle *handle);
    int (*destroy)(CublasHandle handle);
    int (*get_property)(libraryPropertyType property, int *value);
    int (*set_stream)(CublasHandle handle, cudaStream_t stream);
    int (*set_workspace)(CublasHandle handle, void *workspace, size_t bytes);
    int (*gemm)(CublasHandle handle, int a_form, int b_form, int m, int n, int k, const void *alpha,
                const void *a, cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                int ldb, const void *beta, void *c, cudaDataType c_type, int ldc, int sum_type,
                int algorithm);
} CublasFunctions;

typedef struct Cublas Cublas;

// Loads the library on the first call. Returns 0 if there is none.
int cublas_version(CudaDevice *device);
void cublas_close(Cublas *cublas);

// The fast kernels want addresses, `columns` and `terms` in multiples of this.
enum { CUBLAS_ALIGNMENT = 16 };

// sums[i * columns + j] = row i of `left` . row j of `right`, each of `terms` elements. The
// caller sees to it that no sum overflows.
typedef struct {
    const int8_t *left, *right;
    int32_t *sums;
    int rows, columns, terms;
} ByteProduct;

// The first call must not be inside a graph's capture.
void cublas_multiply(CudaQueue *queue, ByteProduct product);
