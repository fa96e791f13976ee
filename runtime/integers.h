// Small integer helpers for host and device code.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__CUDACC__) && defined(TARGET_CUDA)
#define INLINE static __device__ __forceinline__
#elif defined(__CUDACC__)
#define INLINE static __host__ __device__ __forceinline__
#elif defined(COMPACT_CODE)
#define INLINE static inline __attribute__((unused))
#else
#define INLINE static inline __attribute__((always_inline, unused))
#endif

// For a loop of constant length whose arrays should stay in registers.
#if defined(COMPACT_CODE)
#define UNROLLED
#elif defined(__CUDACC__) || defined(__clang__)
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

INLINE int min_int(int a, int b) { return a < b ? a : b; }
INLINE int max_int(int a, int b) { return a > b ? a : b; }
INLINE int clamp_int(int value, int low, int high) { return max_int(low, min_int(value, high)); }
INLINE int divide_up(int value, int divisor) { return value / divisor + (value % divisor > 0); }
INLINE int round_up(int value, int multiple) { return divide_up(value, multiple) * multiple; }

INLINE size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
INLINE size_t max_size(size_t a, size_t b) { return a > b ? a : b; }
INLINE size_t round_up_size(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

// Division by a number known at plan time, as a multiplication. Exact for 0 <= value < 2^31.
typedef struct {
    int value, shift;
    uint32_t multiplier;
} Divisor;

INLINE Divisor divisor_of(int value) {
    Divisor divisor = {value, 31, 0};
    while (((int64_t)1 << (divisor.shift - 31)) < value)
        divisor.shift++;
    divisor.multiplier = (uint32_t)((((uint64_t)1 << divisor.shift) + value - 1) / value);
    return divisor;
}
INLINE int quotient(int value, Divisor divisor) {
    return (int)((uint64_t)(uint32_t)value * divisor.multiplier >> divisor.shift);
}
