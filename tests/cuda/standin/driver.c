// The device's description, errors, kernel launches and the loading of libraries.
#include "tests/cuda/standin/internal.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PARAMETER_BYTES = 4096 };

// Two multiprocessors, so that small test shapes are spread as large ones are on a real GPU.
Standin standin = {.driver_version = CUDART_VERSION,
                   .gpus = 1,
                   .architecture = 86,
                   .multiprocessors = 2,
                   .memory = (size_t)8 << 30,
                   .cublas_version = 130100};

// For runs of the command. A step that does not fit is planned without running any kernel.
__attribute__((constructor)) static void read_environment(void) {
    const char *mebibytes = getenv("STANDIN_MIB");
    if (mebibytes)
        standin.memory = strtoull(mebibytes, NULL, 10) << 20;
}

static const char *broken_rule, *fault;

cudaError_t refuse(const char *rule) {
    broken_rule = rule;
    return cudaErrorInvalidValue;
}

void break_device(const char *reason) { fault = fault ? fault : reason; }
cudaError_t device_status(void) { return fault ? cudaErrorLaunchFailure : cudaSuccess; }
cudaError_t cudaGetLastError(void) { return device_status(); }

const char *cudaGetErrorString(cudaError_t status) {
    return status == cudaErrorLaunchFailure  ? fault
           : status == cudaErrorInvalidValue ? broken_rule
                                             : "out of memory";
}

cudaError_t cudaDriverGetVersion(int *version) {
    *version = standin.driver_version;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = standin.gpus;
    if (standin.driver_version / 1000 < CUDART_VERSION / 1000)
        return cudaErrorInsufficientDriver;
    return standin.gpus ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int index) {
    return index >= 0 && index < standin.gpus ? cudaSuccess : refuse("no such device");
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int index) {
    *properties = (struct cudaDeviceProp){"host stand-in, not a GPU", standin.architecture / 10,
                                          standin.architecture % 10, standin.multiprocessors};
    return cudaSetDevice(index);
}

typedef struct {
    KernelCall kernel;
    _Alignas(16) unsigned char arguments[MOST_PARAMETER_BYTES];
} KernelWork;

static void run_kernel_work(const void *payload, bool backwards) {
    const KernelWork *work = payload;
    run_kernel(&work->kernel, work->arguments, backwards);
}

static bool within(Index3 size, Index3 limit) {
    return size.x - 1 < limit.x && size.y - 1 < limit.y && size.z - 1 < limit.z;
}

// A kernel crashes if it follows a pointer to host memory. What looks like one may be a flag or an
// int with stale padding after it, so only its top byte is changed.
static void spoil_host_pointers(unsigned char *arguments, size_t bytes) {
    for (size_t at = 0; at + sizeof(void *) <= bytes; at += sizeof(void *)) {
        const void *word;
        memcpy(&word, arguments + at, sizeof word);
        if (points_at_host_memory(word))
            arguments[at + 5] = 1;
    }
}

cudaError_t enqueue_kernel(cudaStream_t stream, KernelCall kernel, const void *arguments,
                           size_t bytes) {
    if (!within(kernel.blocks, (Index3){INT32_MAX, 65535, 65535}) ||
        !within(kernel.threads, (Index3){1024, 1024, 64}) ||
        kernel.threads.x * kernel.threads.y * kernel.threads.z > 1024)
        return refuse("the grid or block is empty or too large");
    if (kernel.shared_bytes > SHARED_LIMIT)
        return refuse("shared memory above 48 KiB must be asked for first");
    KernelWork work = {.kernel = kernel};
    memcpy(work.arguments, arguments, bytes);
    spoil_host_pointers(work.arguments, bytes);
    return enqueue_work(stream, run_kernel_work, &work, offsetof(KernelWork, arguments) + bytes);
}

void *dlopen(const char *file, int flags) {
    (void)flags;
    if (strcmp(file, "libcublas.so.13") == 0 && standin.cublas != LIBRARY_ABSENT)
        return (void *)cublas_exports;
    if (strcmp(file, "libcudnn.so.9") == 0 && standin.cudnn != LIBRARY_ABSENT)
        return (void *)cudnn_exports;
    return NULL;
}

void *dlsym(void *library, const char *name) {
    const Export *each = library;
    while (each->name && strcmp(each->name, name) != 0)
        each++;
    return (void *)each->function;
}

int32_t library_sum(int64_t sum, LibraryState state) {
    if (sum != (int32_t)sum)
        break_device("a library's int32 sum overflowed");
    return (int32_t)(state == LIBRARY_ROUNDS ? (int64_t)(float)sum : sum);
}

int64_t dot_bytes(const int8_t *a, const int8_t *b, size_t count) {
    enum { SAFE_TERMS = 65536 };
    int64_t total = 0;
    for (size_t first = 0; first < count; first += SAFE_TERMS) {
        int32_t sum = 0;
        for (size_t i = first; i < min_size(count, first + SAFE_TERMS); i++)
            sum += a[i] * b[i];
        total += sum;
    }
    return total;
}
