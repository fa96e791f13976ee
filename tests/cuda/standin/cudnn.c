// cuDNN's graph API, for one graph: an int8 convolution and an int32 identity.
#include "runtime/cuda/cudnn.h"
#include "runtime/memory.h"
#include "tests/cuda/standin/internal.h"

#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, BAD_PARAM = 2000, NOT_SUPPORTED = 3000, MOST_VALUES = 4, WORKSPACE = 4096 };

struct cudnnContext {
    cudaStream_t stream;
};

// A descriptor of each kind needs exactly these attributes.
#define RULE(kind, name, type, count)                                                              \
    { DNN_BACKEND_##kind##_DESCRIPTOR, DNN_ATTR_##name, DNN_TYPE_##type, count }
#define FORWARD(name, type)                                                                        \
    RULE(OPERATION_CONVOLUTION_FORWARD, OPERATION_CONVOLUTION_FORWARD_##name, type, 1)
static const struct {
    int kind, name, type, count;
} rules[] = {
    RULE(TENSOR, TENSOR_DATA_TYPE, DATA_TYPE, 1),
    RULE(TENSOR, TENSOR_DIMENSIONS, INT64, 4),
    RULE(TENSOR, TENSOR_STRIDES, INT64, 4),
    RULE(TENSOR, TENSOR_UNIQUE_ID, INT64, 1),
    RULE(TENSOR, TENSOR_BYTE_ALIGNMENT, INT64, 1),
    RULE(TENSOR, TENSOR_IS_VIRTUAL, BOOLEAN, 1),
    RULE(CONVOLUTION, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1),
    RULE(CONVOLUTION, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1),
    RULE(CONVOLUTION, CONVOLUTION_SPATIAL_DIMS, INT64, 1),
    RULE(CONVOLUTION, CONVOLUTION_PRE_PADDINGS, INT64, 2),
    RULE(CONVOLUTION, CONVOLUTION_POST_PADDINGS, INT64, 2),
    RULE(CONVOLUTION, CONVOLUTION_DILATIONS, INT64, 2),
    RULE(CONVOLUTION, CONVOLUTION_FILTER_STRIDES, INT64, 2),
    RULE(POINTWISE, POINTWISE_MODE, POINTWISE_MODE, 1),
    RULE(POINTWISE, POINTWISE_MATH_PREC, DATA_TYPE, 1),
    FORWARD(X, BACKEND_DESCRIPTOR),
    FORWARD(W, BACKEND_DESCRIPTOR),
    FORWARD(Y, BACKEND_DESCRIPTOR),
    FORWARD(CONV_DESC, BACKEND_DESCRIPTOR),
    FORWARD(ALPHA, FLOAT),
    FORWARD(BETA, FLOAT),
    RULE(OPERATION_POINTWISE, OPERATION_POINTWISE_PW_DESCRIPTOR, BACKEND_DESCRIPTOR, 1),
    RULE(OPERATION_POINTWISE, OPERATION_POINTWISE_XDESC, BACKEND_DESCRIPTOR, 1),
    RULE(OPERATION_POINTWISE, OPERATION_POINTWISE_YDESC, BACKEND_DESCRIPTOR, 1),
    RULE(OPERATIONGRAPH, OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, 2),
    RULE(OPERATIONGRAPH, OPERATIONGRAPH_HANDLE, HANDLE, 1),
    RULE(ENGINEHEUR, ENGINEHEUR_OPERATION_GRAPH, BACKEND_DESCRIPTOR, 1),
    RULE(ENGINEHEUR, ENGINEHEUR_MODE, HEUR_MODE, 1),
    RULE(EXECUTION_PLAN, EXECUTION_PLAN_ENGINE_CONFIG, BACKEND_DESCRIPTOR, 1),
    RULE(EXECUTION_PLAN, EXECUTION_PLAN_HANDLE, HANDLE, 1),
    RULE(VARIANT_PACK, VARIANT_PACK_UNIQUE_IDS, INT64, 3),
    RULE(VARIANT_PACK, VARIANT_PACK_DATA_POINTERS, VOID_PTR, 3),
    RULE(VARIANT_PACK, VARIANT_PACK_WORKSPACE, VOID_PTR, 1),
};

typedef union {
    int64_t integers[MOST_VALUES];
    void *pointers[MOST_VALUES];
    int choice;
    float real;
    bool flag;
} Values;

typedef struct Descriptor {
    int kind;
    bool finalized, present[COUNT_OF(rules)];
    Values values[COUNT_OF(rules)];
    const struct Descriptor *graph; // of an engine configuration; null in one that cannot be built
} Descriptor;

static int rule_of(int name) {
    int rule = 0;
    while (rule < COUNT_OF(rules) && rules[rule].name != name)
        rule++;
    return rule;
}

#define VALUE(descriptor, name)                                                                    \
    (((const Descriptor *)(descriptor))->values[rule_of(DNN_ATTR_##name)])
#define PART(descriptor, name) ((const Descriptor *)VALUE(descriptor, name).pointers[0])

static size_t get_version(void) { return 91900; }

static int create(CudnnHandle *handle) {
    if (any_stream_is_capturing())
        return NOT_SUPPORTED;
    *handle = allocate(1, sizeof **handle);
    return SUCCESS;
}

static int destroy(CudnnHandle handle) { return free(handle), SUCCESS; }
static int destroy_descriptor(void *descriptor) { return free(descriptor), SUCCESS; }
static int set_stream(CudnnHandle handle, cudaStream_t stream) {
    return handle->stream = stream, SUCCESS;
}

static int create_descriptor(int kind, void **made) {
    Descriptor *descriptor = *made = allocate(1, sizeof *descriptor);
    descriptor->kind = kind;
    return SUCCESS;
}

static int set(void *opaque, int name, int type, int64_t count, const void *values) {
    Descriptor *descriptor = opaque;
    int rule = rule_of(name);
    if (descriptor->finalized || rule == COUNT_OF(rules) || rules[rule].kind != descriptor->kind ||
        rules[rule].type != type || rules[rule].count != count)
        return BAD_PARAM;
    bool wide = type == DNN_TYPE_INT64 || type == DNN_TYPE_HANDLE || type == DNN_TYPE_VOID_PTR ||
                type == DNN_TYPE_BACKEND_DESCRIPTOR;
    memcpy(&descriptor->values[rule], values,
           count * (wide                       ? 8
                    : type == DNN_TYPE_BOOLEAN ? 1
                                               : 4));
    for (int i = 0; type == DNN_TYPE_BACKEND_DESCRIPTOR && i < count; i++)
        if (!((Descriptor *)descriptor->values[rule].pointers[i])->finalized)
            return BAD_PARAM;
    descriptor->present[rule] = true;
    return SUCCESS;
}

// Sizes are in the order sample, channel, row, column.
typedef struct {
    int64_t id, size[4], bytes;
    void *data;
} Tensor;

typedef struct {
    Tensor images, filters, sums;
    int64_t pad[2], stride[2], dilation[2];
} Convolution;

// Accepts packed, channels-last tensors with 16 aligned bytes of channels at a time.
static bool read_tensor(const Descriptor *descriptor, int type, bool is_virtual, Tensor *tensor) {
    const int64_t *size =
        memcpy(tensor->size, VALUE(descriptor, TENSOR_DIMENSIONS).integers, sizeof tensor->size);
    int64_t packed[] = {size[2] * size[3] * size[1], 1, size[3] * size[1], size[1]};
    tensor->id = VALUE(descriptor, TENSOR_UNIQUE_ID).integers[0];
    tensor->bytes = size[0] * packed[0] * (type == DNN_DATA_INT8 ? 1 : 4);
    return VALUE(descriptor, TENSOR_DATA_TYPE).choice == type && size[1] % 16 == 0 &&
           VALUE(descriptor, TENSOR_IS_VIRTUAL).flag == is_virtual &&
           VALUE(descriptor, TENSOR_BYTE_ALIGNMENT).integers[0] == 16 &&
           memcmp(VALUE(descriptor, TENSOR_STRIDES).integers, packed, sizeof packed) == 0;
}

static bool read_graph(const Descriptor *graph, Convolution *c) {
    const Descriptor *forward = PART(graph, OPERATIONGRAPH_OPS);
    const Descriptor *pointwise = VALUE(graph, OPERATIONGRAPH_OPS).pointers[1];
    const Descriptor *window = PART(forward, OPERATION_CONVOLUTION_FORWARD_CONV_DESC);
    const Descriptor *identity = PART(pointwise, OPERATION_POINTWISE_PW_DESCRIPTOR);
    const Descriptor *between = PART(forward, OPERATION_CONVOLUTION_FORWARD_Y);
    Tensor unstored;
    bool ok =
        read_tensor(PART(forward, OPERATION_CONVOLUTION_FORWARD_X), DNN_DATA_INT8, false,
                    &c->images) &&
        read_tensor(PART(forward, OPERATION_CONVOLUTION_FORWARD_W), DNN_DATA_INT8, false,
                    &c->filters) &&
        read_tensor(PART(pointwise, OPERATION_POINTWISE_YDESC), DNN_DATA_INT32, false, &c->sums) &&
        read_tensor(between, DNN_DATA_INT32, true, &unstored) &&
        between == PART(pointwise, OPERATION_POINTWISE_XDESC) && unstored.bytes == c->sums.bytes &&
        VALUE(identity, POINTWISE_MODE).choice == DNN_POINTWISE_IDENTITY &&
        VALUE(identity, POINTWISE_MATH_PREC).choice == DNN_DATA_INT32 &&
        VALUE(window, CONVOLUTION_COMP_TYPE).choice == DNN_DATA_INT32 &&
        VALUE(window, CONVOLUTION_CONV_MODE).choice == DNN_CROSS_CORRELATION &&
        VALUE(forward, OPERATION_CONVOLUTION_FORWARD_ALPHA).real == 1 &&
        VALUE(forward, OPERATION_CONVOLUTION_FORWARD_BETA).real == 0 &&
        c->images.size[0] == c->sums.size[0] && c->images.size[1] == c->filters.size[1] &&
        c->filters.size[0] == c->sums.size[1];
    for (int i = 0; ok && i < 2; i++) {
        c->pad[i] = VALUE(window, CONVOLUTION_PRE_PADDINGS).integers[i];
        c->stride[i] = VALUE(window, CONVOLUTION_FILTER_STRIDES).integers[i];
        c->dilation[i] = VALUE(window, CONVOLUTION_DILATIONS).integers[i];
        int64_t span = c->images.size[2 + i] + c->pad[i] +
                       VALUE(window, CONVOLUTION_POST_PADDINGS).integers[i] -
                       (c->filters.size[2 + i] - 1) * c->dilation[i] - 1;
        ok = c->pad[i] >= 0 && span >= 0 && c->sums.size[2 + i] == span / c->stride[i] + 1;
    }
    return ok;
}

static int finalize(void *opaque) {
    Descriptor *descriptor = opaque;
    for (int rule = 0; rule < COUNT_OF(rules); rule++)
        if (rules[rule].kind == descriptor->kind && !descriptor->present[rule])
            return BAD_PARAM;
    if (descriptor->kind == DNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR &&
        !read_graph(descriptor, &(Convolution){0}))
        return BAD_PARAM;
    if (descriptor->kind == DNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR &&
        (any_stream_is_capturing() || !PART(descriptor, EXECUTION_PLAN_ENGINE_CONFIG)->graph))
        return NOT_SUPPORTED;
    descriptor->finalized = true;
    return SUCCESS;
}

// The heuristics suggest two configurations, of which the first cannot be built.
static int get(void *opaque, int name, int type, int64_t room, int64_t *count, void *values) {
    const Descriptor *descriptor = opaque;
    if (descriptor->finalized && name == DNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE &&
        type == DNN_TYPE_INT64) {
        *count = 1;
        *(int64_t *)values = WORKSPACE;
        return SUCCESS;
    }
    if (!descriptor->finalized || name != DNN_ATTR_ENGINEHEUR_RESULTS ||
        type != DNN_TYPE_BACKEND_DESCRIPTOR)
        return BAD_PARAM;
    *count = standin.cudnn == LIBRARY_REFUSES ? 0 : min_int(2, (int)room);
    for (int i = 0; i < *count; i++) {
        Descriptor *configuration = ((Descriptor **)values)[i];
        if (configuration->kind != DNN_BACKEND_ENGINECFG_DESCRIPTOR)
            return BAD_PARAM;
        configuration->finalized = true;
        configuration->graph = i ? PART(descriptor, ENGINEHEUR_OPERATION_GRAPH) : NULL;
    }
    return SUCCESS;
}

static int64_t sum_at(const Convolution *c, int64_t sample, int64_t y, int64_t x, int64_t output) {
    const int64_t *image = c->images.size, *filter = c->filters.size;
    int64_t sum = 0;
    for (int64_t tap = 0; tap < filter[2] * filter[3]; tap++) {
        int64_t row = y * c->stride[0] - c->pad[0] + tap / filter[3] * c->dilation[0];
        int64_t column = x * c->stride[1] - c->pad[1] + tap % filter[3] * c->dilation[1];
        if (row >= 0 && row < image[2] && column >= 0 && column < image[3])
            sum += dot_bytes((int8_t *)c->images.data +
                                 ((sample * image[2] + row) * image[3] + column) * image[1],
                             (int8_t *)c->filters.data +
                                 (output * filter[2] * filter[3] + tap) * filter[1],
                             filter[1]);
    }
    return sum;
}

static void run_convolution(const void *payload, bool backwards) {
    (void)backwards;
    const Convolution *c = payload;
    const int64_t *size = c->sums.size;
    int32_t *sums = c->sums.data;
    for (int64_t pixel = 0; pixel < size[0] * size[2] * size[3]; pixel++)
        for (int64_t output = 0; output < size[1]; output++)
            *sums++ = library_sum(sum_at(c, pixel / size[3] / size[2], pixel / size[3] % size[2],
                                         pixel % size[3], output),
                                  standin.cudnn);
    standin.library_calls_run++;
}

static bool bind(Tensor *tensor, const Descriptor *pack) {
    for (int i = 0; i < 3; i++)
        if (VALUE(pack, VARIANT_PACK_UNIQUE_IDS).integers[i] == tensor->id)
            tensor->data = VALUE(pack, VARIANT_PACK_DATA_POINTERS).pointers[i];
    return (uintptr_t)tensor->data % 16 == 0 && in_device_memory(tensor->data, tensor->bytes);
}

static int execute(CudnnHandle handle, void *plan, void *pack) {
    Convolution c = {0};
    bool ok = ((Descriptor *)plan)->finalized && ((Descriptor *)pack)->finalized &&
              read_graph(PART(plan, EXECUTION_PLAN_ENGINE_CONFIG)->graph, &c) &&
              bind(&c.images, pack) && bind(&c.filters, pack) && bind(&c.sums, pack) &&
              in_device_memory(VALUE(pack, VARIANT_PACK_WORKSPACE).pointers[0], WORKSPACE);
    return ok && !enqueue_work(handle->stream, run_convolution, &c, sizeof c) ? SUCCESS : BAD_PARAM;
}

const Export cudnn_exports[] = {
    {"cudnnGetVersion", (AnyFunction *)get_version},
    {"cudnnCreate", (AnyFunction *)create},
    {"cudnnDestroy", (AnyFunction *)destroy},
    {"cudnnSetStream", (AnyFunction *)set_stream},
    {"cudnnBackendCreateDescriptor", (AnyFunction *)create_descriptor},
    {"cudnnBackendDestroyDescriptor", (AnyFunction *)destroy_descriptor},
    {"cudnnBackendSetAttribute", (AnyFunction *)set},
    {"cudnnBackendGetAttribute", (AnyFunction *)get},
    {"cudnnBackendFinalize", (AnyFunction *)finalize},
    {"cudnnBackendExecute", (AnyFunction *)execute},
    {0},
};
