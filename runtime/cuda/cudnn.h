// cuDNN's graph API, for convolutions of int8 images with int32 sums. No manual promises that the
// sums are exact, so every shape is compared with the plain kernel before it is used.
#pragma once

#include "runtime/cuda/queue.h"

// cuDNN 9's constants, which are CUDNN_name there and DNN_name here.
#define DNN_CONSTANTS(X)                                                                           \
    X(BACKEND_POINTWISE_DESCRIPTOR, 0)                                                             \
    X(BACKEND_CONVOLUTION_DESCRIPTOR, 1)                                                           \
    X(BACKEND_ENGINECFG_DESCRIPTOR, 3)                                                             \
    X(BACKEND_ENGINEHEUR_DESCRIPTOR, 4)                                                            \
    X(BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5)                                                        \
    X(BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, 10)                                        \
    X(BACKEND_OPERATION_POINTWISE_DESCRIPTOR, 13)                                                  \
    X(BACKEND_OPERATIONGRAPH_DESCRIPTOR, 15)                                                       \
    X(BACKEND_VARIANT_PACK_DESCRIPTOR, 16)                                                         \
    X(BACKEND_TENSOR_DESCRIPTOR, 17)                                                               \
    X(TYPE_HANDLE, 0)                                                                              \
    X(TYPE_DATA_TYPE, 1)                                                                           \
    X(TYPE_BOOLEAN, 2)                                                                             \
    X(TYPE_INT64, 3)                                                                               \
    X(TYPE_FLOAT, 4)                                                                               \
    X(TYPE_VOID_PTR, 6)                                                                            \
    X(TYPE_CONVOLUTION_MODE, 7)                                                                    \
    X(TYPE_HEUR_MODE, 8)                                                                           \
    X(TYPE_POINTWISE_MODE, 14)                                                                     \
    X(TYPE_BACKEND_DESCRIPTOR, 15)                                                                 \
    X(ATTR_POINTWISE_MODE, 0)                                                                      \
    X(ATTR_POINTWISE_MATH_PREC, 1)                                                                 \
    X(ATTR_CONVOLUTION_COMP_TYPE, 100)                                                             \
    X(ATTR_CONVOLUTION_CONV_MODE, 101)                                                             \
    X(ATTR_CONVOLUTION_DILATIONS, 102)                                                             \
    X(ATTR_CONVOLUTION_FILTER_STRIDES, 103)                                                        \
    X(ATTR_CONVOLUTION_POST_PADDINGS, 104)                                                         \
    X(ATTR_CONVOLUTION_PRE_PADDINGS, 105)                                                          \
    X(ATTR_CONVOLUTION_SPATIAL_DIMS, 106)                                                          \
    X(ATTR_ENGINEHEUR_MODE, 200)                                                                   \
    X(ATTR_ENGINEHEUR_OPERATION_GRAPH, 201)                                                        \
    X(ATTR_ENGINEHEUR_RESULTS, 202)                                                                \
    X(ATTR_EXECUTION_PLAN_HANDLE, 400)                                                             \
    X(ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401)                                                      \
    X(ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402)                                                     \
    X(ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, 700)                                               \
    X(ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, 701)                                                \
    X(ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, 702)                                           \
    X(ATTR_OPERATION_CONVOLUTION_FORWARD_W, 703)                                                   \
    X(ATTR_OPERATION_CONVOLUTION_FORWARD_X, 704)                                                   \
    X(ATTR_OPERATION_CONVOLUTION_FORWARD_Y, 705)                                                   \
    X(ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, 750)                                                 \
    X(ATTR_OPERATION_POINTWISE_XDESC, 751)                                                         \
    X(ATTR_OPERATION_POINTWISE_YDESC, 753)                                                         \
    X(ATTR_OPERATIONGRAPH_HANDLE, 800)                                                             \
    X(ATTR_OPERATIONGRAPH_OPS, 801)                                                                \
    X(ATTR_TENSOR_BYTE_ALIGNMENT, 900)                                                             \
    X(ATTR_TENSOR_DATA_TYPE, 901)                                                                  \
    X(ATTR_TENSOR_DIMENSIONS, 902)                                                                 \
    X(ATTR_TENSOR_STRIDES, 903)                                                                    \
    X(ATTR_TENSOR_UNIQUE_ID, 906)                                                                  \
    X(ATTR_TENSOR_IS_VIRTUAL, 907)                                                                 \
    X(ATTR_VARIANT_PACK_UNIQUE_IDS, 1000)                                                          \
    X(ATTR_VARIANT_PACK_DATA_POINTERS, 1001)                                                       \
    X(ATTR_VARIANT_PACK_WORKSPACE, 1003)                                                           \
    X(DATA_INT8, 3)                                                                                \
    X(DATA_INT32, 4)                                                                               \
    X(CROSS_CORRELATION, 1)                                                                        \
    X(POINTWISE_IDENTITY, 21)                                                                      \
    X(HEUR_MODE_A, 3)

#define DNN_ENUMERATOR(name, value) DNN_##name = (value),
enum { DNN_CONSTANTS(DNN_ENUMERATOR) };

typedef struct cudnnContext *CudnnHandle;

// Each but the first returns 0 on success.
typedef struct {
    size_t (*get_version)(void);
    int (*create)(CudnnHandle *handle);
    int (*destroy)(CudnnHandle handle);
    int (*set_stream)(CudnnHandle handle, cudaStream_t stream);
    int (*create_descriptor)(int kind, void **descriptor);
    int (*destroy_descriptor)(void *descriptor);
    int (*set)(void *descriptor, int name, int type, int64_t count, const void *values);
    int (*get)(void *descriptor, int name, int type, int64_t room, int64_t *count, void *values);
    int (*finalize)(void *descriptor);
    int (*execute)(CudnnHandle handle, void *plan, void *variant_pack);
} CudnnFunctions;

typedef struct Cudnn Cudnn;

// Loads the library on the first call. Returns 0 if there is none.
int cudnn_version(CudaDevice *device);
void cudnn_close(Cudnn *cudnn);

enum { CUDNN_CHANNEL_MULTIPLE = 16, CUDNN_WORKSPACE_BYTES = 16 << 20 };

// Images are channels last, and filters are output x row x column x input. Pairs are down, across.
typedef struct {
    int samples, inputs, outputs;
    int input_size[2], output_size[2];
    int window_size[2], stride[2], pad[2], dilation[2];
} ConvolutionShape;

typedef struct {
    ConvolutionShape shape;
    const int8_t *images, *filters;
    int32_t *sums;
    void *workspace;
} ByteConvolution;

// The first call with a shape plans it, and must not be inside a graph's capture.
void cudnn_convolve(CudaQueue *queue, const ByteConvolution *convolution);
