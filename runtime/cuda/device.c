// One GPU as a device.
#include "runtime/cuda/device.h"

#include "runtime/cuda/cublas.h"
#include "runtime/cuda/cudnn.h"
#include "runtime/cuda/probe.h"
#include "runtime/memory.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    OLDEST_ARCHITECTURE = 75,
    // Kept free for what the driver and libraries allocate later: code, graphs and workspaces.
    RESERVED_BYTES = 384 << 20,
};

bool cuda_ok(cudaError_t status, const char *action, Error *error) {
    return status == cudaSuccess ||
           fail(error, "CUDA failed in %s: %s", action, cudaGetErrorString(status));
}

static void cuda_close(Device *base) {
    CudaDevice *device = (CudaDevice *)base;
    if (device->queues->stream) // otherwise this would start a GPU that was never used
        cudaDeviceSynchronize();
    cublas_close(device->cublas);
    cudnn_close(device->cudnn);
    pool_release(&device->pool);
    for (int i = 0; i < STREAM_COUNT; i++)
        if (device->queues[i].stream)
            cudaStreamDestroy(device->queues[i].stream);
    if (device->started)
        cudaEventDestroy(device->started);
    if (device->stopped)
        cudaEventDestroy(device->stopped);
    free(device);
}

static void *cuda_allocate(Device *device, size_t bytes) {
    (void)device;
    void *memory = NULL;
    if (cudaMalloc(&memory, max_size(bytes, 1)) == cudaSuccess)
        return memory;
    cudaGetLastError(); // or a library would later take the failure for its own
    return NULL;
}

static void cuda_release(Device *device, void *memory, size_t bytes) {
    (void)device, (void)bytes;
    cudaFree(memory);
}

// Not cudaMemcpy: it may return before an upload has arrived, and our streams do not wait for it.
static bool copy(Device *device, void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                 Error *error) {
    cudaStream_t stream = ((CudaDevice *)device)->queues[STREAM_MAIN].stream;
    return (!bytes || CUDA(cudaMemcpyAsync, error, to, from, bytes, kind, stream)) &&
           CUDA(cudaStreamSynchronize, error, stream);
}

static bool cuda_upload(Device *device, void *to, const void *from, size_t bytes, Error *error) {
    return copy(device, to, from, bytes, cudaMemcpyHostToDevice, error);
}

static bool cuda_download(Device *device, void *to, const void *from, size_t bytes, Error *error) {
    return copy(device, to, from, bytes, cudaMemcpyDeviceToHost, error);
}

bool cuda_enqueue(CudaDevice *device, Stream stream, const Launch *launch, Error *error) {
    KernelFunction *function = launch->kernel->on[ON_CUDA];
    if (!function)
        return fail(error, "the kernel %s has no CUDA version", launch->kernel->name);
    Error failure = {0};
    CudaQueue queue = device->queues[stream];
    queue.kernel = launch->kernel->name;
    queue.error = &failure;
    function(launch, &queue);
    return failure.kind == ERROR_NONE || fail(error, "%s", failure.message);
}

static double cuda_time_launch(Device *base, const Launch *launch, Error *error) {
    CudaDevice *device = (CudaDevice *)base;
    cudaStream_t stream = device->queues[STREAM_MAIN].stream;
    float milliseconds = 0;
    bool ran = CUDA(cudaEventRecord, error, device->started, stream) &&
               cuda_enqueue(device, STREAM_MAIN, launch, error) &&
               CUDA(cudaEventRecord, error, device->stopped, stream) &&
               cuda_ok(cudaEventSynchronize(device->stopped), launch->kernel->name, error) &&
               CUDA(cudaEventElapsedTime, error, &milliseconds, device->started, device->stopped);
    return ran ? milliseconds * 1e-3 : -1;
}

int cuda_gpu_count(void) {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

static bool find_gpu(int index, Error *error) {
    int count = 0, driver = 0;
    if (cudaDriverGetVersion(&driver) != cudaSuccess || !driver)
        return fail(error, "no NVIDIA driver is installed");
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaErrorInsufficientDriver)
        return fail(error, "the NVIDIA driver supports CUDA %d.%d, and this build needs %d",
                    driver / 1000, driver % 1000 / 10, CUDART_VERSION / 1000);
    if (status == cudaErrorNoDevice || (status == cudaSuccess && !count))
        return fail(error, "the NVIDIA driver finds no GPU");
    if (!cuda_ok(status, "cudaGetDeviceCount", error))
        return false;
    if (index < 0 || index >= count)
        return fail(error, "there is no GPU %d; the last is cuda:%d", index, count - 1);
    return true;
}

static bool start(CudaDevice *device, int index, Error *error) {
    struct cudaDeviceProp properties;
    if (!CUDA(cudaGetDeviceProperties, error, &properties, index) ||
        !CUDA(cudaDriverGetVersion, error, &device->driver_version))
        return false;
    snprintf(device->model, sizeof device->model, "%s", properties.name);
    snprintf(device->base.name, sizeof device->base.name, "cuda:%d (%s)", index, properties.name);
    device->architecture = 10 * properties.major + properties.minor;
    if (device->architecture < OLDEST_ARCHITECTURE)
        return fail(error, "%s has compute capability %d.%d, and 7.5 is needed", properties.name,
                    properties.major, properties.minor);
    if (!CUDA(cudaSetDevice, error, index))
        return false;
    for (int i = 0; i < STREAM_COUNT; i++) {
        CudaQueue *queue = &device->queues[i];
        *queue = (CudaQueue){device, i, .multiprocessors = properties.multiProcessorCount};
        if (!CUDA(cudaStreamCreateWithFlags, error, &queue->stream, cudaStreamNonBlocking))
            return false;
    }
    size_t available = 0, total = 0;
    if (!CUDA(cudaEventCreateWithFlags, error, &device->started, cudaEventDefault) ||
        !CUDA(cudaEventCreateWithFlags, error, &device->stopped, cudaEventDefault) ||
        !cuda_probe(device, error) || !CUDA(cudaMemGetInfo, error, &available, &total))
        return false;
    device->base.capacity = available - min_size(available, RESERVED_BYTES);
    return true;
}

Device *cuda_open(int index, Error *error) {
    if (!find_gpu(index, error))
        return NULL;
    CudaDevice *device = allocate(1, sizeof *device);
    device->base = (Device){
        .target = ON_CUDA,
        .streams = STREAM_COUNT,
        .depth = CUDA_DEPTH,
        .close = cuda_close,
        .allocate = cuda_allocate,
        .release = cuda_release,
        .upload = cuda_upload,
        .download = cuda_download,
        .replay_open = cuda_replay_open,
        .replay_close = cuda_replay_close,
        .replay_feed = cuda_replay_feed,
        .replay_submit = cuda_replay_submit,
        .replay_collect = cuda_replay_collect,
        .time_launch = cuda_time_launch,
    };
    if (start(device, index, error))
        return &device->base;
    cuda_close(&device->base);
    return NULL;
}
