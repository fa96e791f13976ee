// One lane in plain C: the definition that every other target must match.
#pragma once

#include <float.h>
#include <string.h>

#define TARGET_SUFFIX portable
enum { LANES = 1 };

typedef float Vec;
typedef uint32_t VecInt;
typedef bool Mask;

INLINE Vec vec(float value) { return value; }
INLINE VecInt ints(uint32_t value) { return value; }
INLINE VecInt ints_lane_index(void) { return 0; }

INLINE Vec vec_load(const float *from, int lanes) { return lanes ? *from : 0; }
INLINE void vec_store(float *to, Vec value, int lanes) {
    if (lanes)
        *to = value;
}
INLINE VecInt ints_load(const void *from, int lanes) {
    VecInt value = 0;
    if (lanes)
        memcpy(&value, from, sizeof value);
    return value;
}
INLINE void ints_store(void *to, VecInt value, int lanes) {
    if (lanes)
        memcpy(to, &value, sizeof value);
}
// Reads every lane.
INLINE VecInt ints_load_narrow(const int16_t *from) { return (uint32_t)(int32_t)*from; }
// Each lane must hold a value that fits.
INLINE void ints_store_narrow(int16_t *to, VecInt value, int lanes) {
    if (lanes)
        *to = (int16_t)value;
}

// The high word of the unsigned product.
INLINE VecInt ints_multiply_high(VecInt a, VecInt b) { return (uint32_t)((uint64_t)a * b >> 32); }

INLINE Vec vec_fma(Vec a, Vec b, Vec c) { return fmaf(a, b, c); }
INLINE Vec vec_sqrt(Vec value) { return sqrtf(value); }
INLINE Vec vec_floor(Vec value) { return floorf(value); }
INLINE Vec vec_nearest(Vec value) { return rintf(value); } // ties to even

// The second operand wins ties, signed zeros included, and comparisons with a NaN.
INLINE Vec vec_max(Vec a, Vec b) { return a > b ? a : b; }
INLINE Vec vec_min(Vec a, Vec b) { return a < b ? a : b; }

INLINE Mask vec_greater(Vec a, Vec b) { return a > b; }
INLINE Mask vec_equal(Vec a, Vec b) { return a == b; }
INLINE Mask vec_differ(Vec a, Vec b) { return a != b; }
INLINE Vec vec_select(Mask mask, Vec chosen, Vec otherwise) { return mask ? chosen : otherwise; }
INLINE bool mask_any(Mask mask, int lanes) { return lanes && mask; }

// Conversions read the integers as signed. The floats must be whole numbers that fit.
INLINE VecInt vec_to_ints(Vec value) { return (uint32_t)(int32_t)value; }
INLINE Vec ints_to_vec(VecInt value) { return (float)(int32_t)value; }

INLINE VecInt vec_bits(Vec value) { return ints_load(&value, 1); }
INLINE Vec vec_from_bits(VecInt bits) {
    Vec value;
    ints_store(&value, bits, 1);
    return value;
}

// The largest lane of a vector with no NaN. Zeros of either sign tie.
INLINE float vec_largest_lane(Vec value) { return value; }
