// What every file of CUDA kernels includes.
#pragma once

#include "runtime/cuda/ptx.cuh"
#include "runtime/cuda/queue.h"

#include <cuda_runtime.h>

// Lets a kernel take its parameter's address without a copy in every thread.
#if CUDART_VERSION >= 11070
#define GRID_CONSTANT const __grid_constant__
#else
#define GRID_CONSTANT const
#endif

enum { WARP_THREADS = 32 };

// Every kernel takes one struct, and at most the 48 KiB of shared memory that need no asking.
template <typename Arguments>
static void launch_kernel(CudaQueue *queue, void (*kernel)(Arguments), dim3 blocks, dim3 threads,
                          size_t shared_bytes, Arguments arguments) {
    static_assert(sizeof arguments <= 4096, "too large for a kernel's parameters");
    void *pointers[] = {&arguments};
    // Older toolkits cannot deduce the type.
    cuda_ok(cudaLaunchKernel<void(Arguments)>(kernel, blocks, threads, pointers, shared_bytes,
                                              queue->stream),
            queue->kernel, queue->error);
}

// Leaves the quotient in `value`.
DEVICE int take_remainder(int &value, Divisor by) {
    int whole = value;
    value = quotient(whole, by);
    return whole - value * by.value;
}

DEVICE int thread_in_block(void) {
    return (int)((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x);
}
