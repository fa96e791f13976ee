// What a kernel's launcher receives on a GPU.
#pragma once

#include "runtime/error.h"
#include "runtime/launch.h"

#include <cuda_runtime_api.h>

typedef struct CudaDevice CudaDevice;

typedef struct {
    CudaDevice *device;
    Stream id;
    cudaStream_t stream;
    int multiprocessors;
    const char *kernel; // the launch in progress, for messages
    Error *error;       // launchers return nothing, and record a failure here
} CudaQueue;

// False, with a message that names `action`, unless the status is cudaSuccess.
C_LINKAGE bool cuda_ok(cudaError_t status, const char *action, Error *error);

// Calls a function of the runtime as a condition.
#define CUDA(function, error, ...) cuda_ok(function(__VA_ARGS__), #function, error)
