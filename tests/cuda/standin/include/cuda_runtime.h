// CUDA C++'s keywords and built-in functions, for a host compiler. See ../standin.h.
#pragma once

#include "tests/cuda/standin/threads.h"

#include <cuda_runtime_api.h>
#include <math.h>
#include <string.h>

// Forced unrolling and inlining would only make the tests slow to compile.
#undef UNROLLED
#define UNROLLED
#undef INLINE
#define INLINE static inline __attribute__((unused))

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's
#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)

#define threadIdx (running.thread)
#define blockIdx (running.block)
#define blockDim (running.threads)
#define gridDim (running.blocks)

struct dim3 : Index3 {
    dim3(unsigned nx = 1, unsigned ny = 1, unsigned nz = 1) : Index3{nx, ny, nz} {}
};

// The tests are compiled to trap on a misaligned access, as a GPU does.
struct alignas(8) uint2 {
    unsigned x, y;
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};

template <typename Arguments> Arguments parameter_of(void (*)(Arguments));

template <typename Function>
cudaError_t cudaLaunchKernel(Function *kernel, dim3 blocks, dim3 threads, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    typedef decltype(parameter_of(kernel)) Arguments;
    auto call = [](AnyFunction *entry, const void *copy) {
        ((void (*)(Arguments))entry)(*(const Arguments *)copy);
    };
    KernelCall launch = {(AnyFunction *)kernel, call, blocks, threads, shared_bytes};
    return enqueue_kernel(stream, launch, arguments[0], sizeof(Arguments));
}

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fsqrt_rn(float value) { return sqrtf(value); }

inline int __float2int_rz(float value) {
    if (fabsf(value) < 0x1p31F)
        return (int)value;
    return value > 0 ? INT32_MAX : value < 0 ? INT32_MIN : 0;
}

inline unsigned __float_as_uint(float value) {
    unsigned bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

inline float __uint_as_float(unsigned bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

__forceinline__ unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    uint64_t bytes = (uint64_t)high << 32 | low;
    auto byte = [&](int i) { return (unsigned)(bytes >> 8 * (selector >> 4 * i & 7) & 255); };
    return byte(0) | byte(1) << 8 | byte(2) << 16 | byte(3) << 24;
}

// One thread runs at a time, so plain updates are atomic.
template <typename Word> Word atomicAdd(Word *to, Word value) { return (*to += value) - value; }
inline void atomicMax(unsigned *to, unsigned value) { *to = *to > value ? *to : value; }

inline void __trap() { kernel_fault("a kernel trapped"); }
inline void __threadfence() {}
inline void __syncthreads() { block_barrier(); }

// The lanes that reach this call before the warp can go no further.
inline unsigned __activemask() { return converged_lanes(); }

// Hands each member's `value` to `compute`, a function of a table of them indexed by lane.
template <typename Value, typename Function>
auto across_warp(unsigned members, Value value, Function compute) {
    struct Part {
        Value value;
        Function *function;
        decltype(compute((const Value *)nullptr)) result;
    } part = {value, &compute, {}};
    warp_collective(members, &part, [](unsigned mask, void *const *parts) {
        Value values[32];
        for (unsigned left = mask; left; left &= left - 1)
            values[__builtin_ctz(left)] = ((Part *)parts[__builtin_ctz(left)])->value;
        for (unsigned left = mask; left; left &= left - 1) {
            Part *member = (Part *)parts[__builtin_ctz(left)];
            member->result = (*member->function)(values);
        }
    });
    return part.result;
}

template <typename Value> Value __shfl_xor_sync(unsigned members, Value value, unsigned distance) {
    unsigned source = running.lane ^ distance;
    if (source >= 32 || !(members >> source & 1))
        kernel_fault("a shuffle reads a lane outside its mask");
    return across_warp(members, value, [=](const Value *values) { return values[source]; });
}

template <typename Value, typename Fold> unsigned fold_warp(unsigned members, Value value, Fold f) {
    return across_warp(members, value, [=](const Value *values) {
        unsigned total = 0;
        for (unsigned left = members; left; left &= left - 1)
            total = f(total, values[__builtin_ctz(left)], __builtin_ctz(left));
        return total;
    });
}

inline unsigned __match_any_sync(unsigned members, unsigned long long value) {
    return fold_warp(members, value, [=](unsigned peers, unsigned long long other, int lane) {
        return peers | (unsigned)(other == value) << lane;
    });
}

inline unsigned __reduce_add_sync(unsigned members, unsigned value) {
    return fold_warp(members, value, [](unsigned a, unsigned b, int) { return a + b; });
}

inline unsigned __reduce_max_sync(unsigned members, unsigned value) {
    return fold_warp(members, value, [](unsigned a, unsigned b, int) { return a > b ? a : b; });
}
// NOLINTEND(bugprone-reserved-identifier)
