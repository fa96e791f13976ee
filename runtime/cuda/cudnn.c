#include "runtime/cuda/cudnn.h"

#include "runtime/cuda/device.h"
#include "runtime/cuda/library.h"
#include "runtime/memory.h"

#include <stdlib.h>
#include <string.h>

enum { IMAGES_ID = 1, FILTERS_ID, SUMS_ID, INTERMEDIATE_ID, CONFIGURATIONS = 8, ALIGNMENT = 16 };

typedef struct {
    ConvolutionShape shape;
    void *plan; // null if cuDNN has none
} Plan;

struct Cudnn {
    CudnnFunctions call;
    int version;
    CudnnHandle handle;
    Pool pool;
    Plan *plans;
    void **descriptors; // a plan may refer to any that it was made from, so all are kept
    int plan_count, descriptor_count;
};

int cudnn_version(CudaDevice *device) {
    static const char *const files[] = {"libcudnn.so.9", NULL};
    static const LibrarySymbol symbols[] = {
        {"cudnnGetVersion", offsetof(CudnnFunctions, get_version)},
        {"cudnnCreate", offsetof(CudnnFunctions, create)},
        {"cudnnDestroy", offsetof(CudnnFunctions, destroy)},
        {"cudnnSetStream", offsetof(CudnnFunctions, set_stream)},
        {"cudnnBackendCreateDescriptor", offsetof(CudnnFunctions, create_descriptor)},
        {"cudnnBackendDestroyDescriptor", offsetof(CudnnFunctions, destroy_descriptor)},
        {"cudnnBackendSetAttribute", offsetof(CudnnFunctions, set)},
        {"cudnnBackendGetAttribute", offsetof(CudnnFunctions, get)},
        {"cudnnBackendFinalize", offsetof(CudnnFunctions, finalize)},
        {"cudnnBackendExecute", offsetof(CudnnFunctions, execute)},
        {0},
    };
    if (!device->cudnn) {
        Cudnn *cudnn = device->cudnn = allocate(1, sizeof *cudnn);
        if (load_library(files, symbols, &cudnn->call))
            cudnn->version = (int)cudnn->call.get_version();
    }
    return device->cudnn->version;
}

void cudnn_close(Cudnn *cudnn) {
    if (!cudnn)
        return;
    while (cudnn->descriptor_count)
        cudnn->call.destroy_descriptor(cudnn->descriptors[--cudnn->descriptor_count]);
    if (cudnn->handle)
        cudnn->call.destroy(cudnn->handle);
    pool_release(&cudnn->pool);
    free(cudnn);
}

typedef struct {
    int name, type;
    int64_t count;
    const void *values;
} Attribute;

#define INTEGERS(name, ...)                                                                        \
    {                                                                                              \
        DNN_ATTR_##name, DNN_TYPE_INT64, COUNT_OF(((int64_t[]){__VA_ARGS__})), (int64_t[]) {       \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }
#define CHOICE(name, type, value)                                                                  \
    {                                                                                              \
        DNN_ATTR_##name, DNN_TYPE_##type, 1, &(int) { value }                                      \
    }
#define PART(name, descriptor)                                                                     \
    { DNN_ATTR_##name, DNN_TYPE_BACKEND_DESCRIPTOR, 1, &(descriptor) }
#define DESCRIBE(cudnn, kind, ...)                                                                 \
    describe(cudnn, DNN_BACKEND_##kind##_DESCRIPTOR, (Attribute[]){__VA_ARGS__, {0}})

static void *new_descriptor(Cudnn *cudnn, int kind) {
    void *descriptor = NULL;
    if (cudnn->call.create_descriptor(kind, &descriptor))
        return NULL;
    return *POOL_PUSH(&cudnn->pool, cudnn->descriptors, cudnn->descriptor_count) = descriptor;
}

static bool lacks_a_part(const Attribute *attribute) {
    for (int i = 0; attribute->type == DNN_TYPE_BACKEND_DESCRIPTOR && i < attribute->count; i++)
        if (!((void *const *)attribute->values)[i])
            return true;
    return false;
}

// A finalized descriptor, or null if cuDNN refuses it or refused one of its parts.
static void *describe(Cudnn *cudnn, int kind, const Attribute *attributes) {
    void *descriptor = new_descriptor(cudnn, kind);
    for (const Attribute *each = attributes; descriptor && each->count; each++)
        if (lacks_a_part(each) ||
            cudnn->call.set(descriptor, each->name, each->type, each->count, each->values))
            return NULL;
    return descriptor && !cudnn->call.finalize(descriptor) ? descriptor : NULL;
}

static void *describe_tensor(Cudnn *cudnn, int id, int count, const int *size, int64_t channels) {
    bool of_bytes = id == IMAGES_ID || id == FILTERS_ID;
    int64_t row = size[1] * channels;
    return DESCRIBE(
        cudnn, TENSOR,
        CHOICE(TENSOR_DATA_TYPE, DATA_TYPE, of_bytes ? DNN_DATA_INT8 : DNN_DATA_INT32),
        INTEGERS(TENSOR_DIMENSIONS, count, channels, size[0], size[1]),
        INTEGERS(TENSOR_STRIDES, size[0] * row, 1, row, channels), INTEGERS(TENSOR_UNIQUE_ID, id),
        INTEGERS(TENSOR_BYTE_ALIGNMENT, ALIGNMENT),
        {DNN_ATTR_TENSOR_IS_VIRTUAL, DNN_TYPE_BOOLEAN, 1, &(bool){id == INTERMEDIATE_ID}});
}

// The engines with int32 output are those that fuse a pointwise operation, so there is an identity.
static void *describe_graph(Cudnn *cudnn, const ConvolutionShape *shape) {
    void *images =
        describe_tensor(cudnn, IMAGES_ID, shape->samples, shape->input_size, shape->inputs);
    void *filters =
        describe_tensor(cudnn, FILTERS_ID, shape->outputs, shape->window_size, shape->inputs);
    void *between =
        describe_tensor(cudnn, INTERMEDIATE_ID, shape->samples, shape->output_size, shape->outputs);
    void *sums =
        describe_tensor(cudnn, SUMS_ID, shape->samples, shape->output_size, shape->outputs);
    void *window =
        DESCRIBE(cudnn, CONVOLUTION, CHOICE(CONVOLUTION_COMP_TYPE, DATA_TYPE, DNN_DATA_INT32),
                 CHOICE(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, DNN_CROSS_CORRELATION),
                 INTEGERS(CONVOLUTION_SPATIAL_DIMS, 2),
                 INTEGERS(CONVOLUTION_PRE_PADDINGS, shape->pad[0], shape->pad[1]),
                 INTEGERS(CONVOLUTION_POST_PADDINGS, shape->pad[0], shape->pad[1]),
                 INTEGERS(CONVOLUTION_DILATIONS, shape->dilation[0], shape->dilation[1]),
                 INTEGERS(CONVOLUTION_FILTER_STRIDES, shape->stride[0], shape->stride[1]));
    void *identity =
        DESCRIBE(cudnn, POINTWISE, CHOICE(POINTWISE_MODE, POINTWISE_MODE, DNN_POINTWISE_IDENTITY),
                 CHOICE(POINTWISE_MATH_PREC, DATA_TYPE, DNN_DATA_INT32));
    void *operations[2];
    operations[0] = DESCRIBE(
        cudnn, OPERATION_CONVOLUTION_FORWARD, PART(OPERATION_CONVOLUTION_FORWARD_X, images),
        PART(OPERATION_CONVOLUTION_FORWARD_W, filters),
        PART(OPERATION_CONVOLUTION_FORWARD_Y, between),
        PART(OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window),
        {DNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, DNN_TYPE_FLOAT, 1, &(float){1}},
        {DNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, DNN_TYPE_FLOAT, 1, &(float){0}});
    operations[1] =
        DESCRIBE(cudnn, OPERATION_POINTWISE, PART(OPERATION_POINTWISE_PW_DESCRIPTOR, identity),
                 PART(OPERATION_POINTWISE_XDESC, between), PART(OPERATION_POINTWISE_YDESC, sums));
    return DESCRIBE(cudnn, OPERATIONGRAPH,
                    {DNN_ATTR_OPERATIONGRAPH_OPS, DNN_TYPE_BACKEND_DESCRIPTOR, 2, operations},
                    {DNN_ATTR_OPERATIONGRAPH_HANDLE, DNN_TYPE_HANDLE, 1, &cudnn->handle});
}

// The first of cuDNN's own suggestions that works in our workspace.
static void *make_plan(Cudnn *cudnn, const ConvolutionShape *shape) {
    void *graph = describe_graph(cudnn, shape);
    void *heuristics = DESCRIBE(cudnn, ENGINEHEUR, PART(ENGINEHEUR_OPERATION_GRAPH, graph),
                                CHOICE(ENGINEHEUR_MODE, HEUR_MODE, DNN_HEUR_MODE_A));
    void *configurations[CONFIGURATIONS];
    for (int i = 0; i < CONFIGURATIONS; i++)
        if (!(configurations[i] = new_descriptor(cudnn, DNN_BACKEND_ENGINECFG_DESCRIPTOR)))
            return NULL;
    int64_t count = 0, found = 0, workspace = 0;
    if (!heuristics ||
        cudnn->call.get(heuristics, DNN_ATTR_ENGINEHEUR_RESULTS, DNN_TYPE_BACKEND_DESCRIPTOR,
                        CONFIGURATIONS, &count, configurations))
        return NULL;
    for (int i = 0; i < count && i < CONFIGURATIONS; i++) {
        void *plan =
            DESCRIBE(cudnn, EXECUTION_PLAN, PART(EXECUTION_PLAN_ENGINE_CONFIG, configurations[i]),
                     {DNN_ATTR_EXECUTION_PLAN_HANDLE, DNN_TYPE_HANDLE, 1, &cudnn->handle});
        if (plan &&
            !cudnn->call.get(plan, DNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, DNN_TYPE_INT64, 1,
                             &found, &workspace) &&
            workspace <= CUDNN_WORKSPACE_BYTES)
            return plan;
    }
    return NULL;
}

static void *plan_for(Cudnn *cudnn, const ConvolutionShape *shape) {
    for (int i = 0; i < cudnn->plan_count; i++)
        if (memcmp(&cudnn->plans[i].shape, shape, sizeof *shape) == 0)
            return cudnn->plans[i].plan;
    Plan made = {*shape, make_plan(cudnn, shape)};
    *POOL_PUSH(&cudnn->pool, cudnn->plans, cudnn->plan_count) = made;
    return made.plan;
}

static bool convolve(Cudnn *cudnn, cudaStream_t stream, const ByteConvolution *convolution,
                     Error *error) {
    if ((!cudnn->handle && cudnn->call.create(&cudnn->handle)) ||
        cudnn->call.set_stream(cudnn->handle, stream))
        return fail(error, "cuDNN did not start");
    void *plan = plan_for(cudnn, &convolution->shape);
    if (!plan)
        return fail(error, "cuDNN has no int8 engine for the shape");
    const void *pointers[] = {convolution->images, convolution->filters, convolution->sums};
    void *pack = DESCRIBE(
        cudnn, VARIANT_PACK, INTEGERS(VARIANT_PACK_UNIQUE_IDS, IMAGES_ID, FILTERS_ID, SUMS_ID),
        {DNN_ATTR_VARIANT_PACK_DATA_POINTERS, DNN_TYPE_VOID_PTR, COUNT_OF(pointers), pointers},
        {DNN_ATTR_VARIANT_PACK_WORKSPACE, DNN_TYPE_VOID_PTR, 1, &convolution->workspace});
    return (pack && !cudnn->call.execute(cudnn->handle, plan, pack)) ||
           fail(error, "cuDNN refused a convolution");
}

void cudnn_convolve(CudaQueue *queue, const ByteConvolution *convolution) {
    if (cudnn_version(queue->device))
        convolve(queue->device->cudnn, queue->stream, convolution, queue->error);
    else
        fail(queue->error, "cuDNN could not be loaded");
}
