// Small integer helpers for host and device code.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __CUDACC__
#define INLINE static __host__ __device__ __forceinline__
#else
#define INLINE static inline __attribute__((always_inline, unused))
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
