// GPU threads as fibers, and the instructions that involve more than one.
#pragma once

#include "runtime/launch.h"

#include <cuda_runtime_api.h>

typedef struct {
    unsigned x, y, z;
} Index3;

// The thread that has the processor.
typedef struct {
    Index3 thread, block, threads, blocks;
    unsigned lane;
    void *shared;
} Running;
C_LINKAGE Running running;

typedef void AnyFunction(void);
typedef struct {
    AnyFunction *entry;
    void (*call)(AnyFunction *entry, const void *arguments);
    Index3 blocks, threads;
    size_t shared_bytes;
} KernelCall;

C_LINKAGE cudaError_t enqueue_kernel(cudaStream_t stream, KernelCall kernel, const void *arguments,
                                     size_t bytes);
C_LINKAGE void run_kernel(const KernelCall *kernel, const void *arguments, bool backwards);

// Ends the kernel, and makes every later call of the runtime fail.
C_LINKAGE void kernel_fault(const char *reason);

C_LINKAGE void block_barrier(void);
C_LINKAGE unsigned converged_lanes(void);

// Waits for the lanes in `members`; the last to arrive calls `act` with each lane's `part`.
typedef void WarpAction(unsigned members, void *const *parts);
C_LINKAGE void warp_collective(unsigned members, void *part, WarpAction *act);

typedef struct {
    uint32_t *to;
    const void *row;
} MatrixLoad;

typedef struct {
    int32_t *sums;
    const uint32_t *a, *b;
    bool a_signed, b_signed;
} MatrixProduct;

C_LINKAGE WarpAction ldmatrix_x4, ldmatrix_x4_trans, mma_m16n8k32;

C_LINKAGE bool in_shared_memory(const void *address, size_t bytes);
C_LINKAGE void start_copy(void *to, const void *from, bool present);
C_LINKAGE void close_copy_group(void);
C_LINKAGE void finish_copy_groups(int pending);
