// Four lanes with aarch64's Advanced SIMD.
#pragma once

#include <arm_neon.h>
#include <string.h>

#define TARGET_SUFFIX neon
enum { LANES = 4 };

typedef float32x4_t Vec;
typedef uint32x4_t VecInt;
typedef uint32x4_t Mask;

INLINE Vec vec(float value) { return vdupq_n_f32(value); }
INLINE VecInt ints(uint32_t value) { return vdupq_n_u32(value); }
INLINE VecInt ints_lane_index(void) { return (VecInt){0, 1, 2, 3}; }

// There are no masked moves.
INLINE void copy_lanes(void *to, const void *from, int lanes, size_t lane_bytes) {
    if (lanes == LANES) {
        memcpy(to, from, LANES * lane_bytes);
        return;
    }
    UNROLLED
    for (int lane = 0; lane < LANES - 1; lane++)
        if (lane < lanes)
            memcpy((char *)to + lane * lane_bytes, (const char *)from + lane * lane_bytes,
                   lane_bytes);
}

INLINE VecInt ints_load(const void *from, int lanes) {
    VecInt value = ints(0);
    copy_lanes(&value, from, lanes, sizeof(uint32_t));
    return value;
}
INLINE void ints_store(void *to, VecInt value, int lanes) {
    copy_lanes(to, &value, lanes, sizeof(uint32_t));
}
INLINE Vec vec_load(const float *from, int lanes) { return (Vec)ints_load(from, lanes); }
INLINE void vec_store(float *to, Vec value, int lanes) { ints_store(to, (VecInt)value, lanes); }
INLINE VecInt ints_load_narrow(const int16_t *from) { return (VecInt)vmovl_s16(vld1_s16(from)); }
INLINE void ints_store_narrow(int16_t *to, VecInt value, int lanes) {
    uint16x4_t narrow = vmovn_u32(value);
    copy_lanes(to, &narrow, lanes, sizeof(int16_t));
}

INLINE VecInt ints_multiply_high(VecInt a, VecInt b) {
    return vuzp2q_u32((VecInt)vmull_u32(vget_low_u32(a), vget_low_u32(b)),
                      (VecInt)vmull_high_u32(a, b));
}

INLINE Vec vec_fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
INLINE Vec vec_sqrt(Vec value) { return vsqrtq_f32(value); }
INLINE Vec vec_floor(Vec value) { return vrndmq_f32(value); }
INLINE Vec vec_nearest(Vec value) { return vrndnq_f32(value); }

INLINE Mask vec_greater(Vec a, Vec b) { return vcgtq_f32(a, b); }
INLINE Mask vec_equal(Vec a, Vec b) { return vceqq_f32(a, b); }
INLINE Mask vec_differ(Vec a, Vec b) { return ~vceqq_f32(a, b); }
INLINE Vec vec_select(Mask mask, Vec chosen, Vec otherwise) {
    return vbslq_f32(mask, chosen, otherwise);
}
INLINE bool mask_any(Mask mask, int lanes) {
    return vmaxvq_u32(mask & vcltq_u32(ints_lane_index(), ints(lanes)));
}

// The instructions of these names treat signed zeros and NaNs otherwise.
INLINE Vec vec_max(Vec a, Vec b) { return vec_select(vec_greater(a, b), a, b); }
INLINE Vec vec_min(Vec a, Vec b) { return vec_select(vec_greater(b, a), a, b); }

INLINE VecInt vec_to_ints(Vec value) { return (VecInt)vcvtq_s32_f32(value); }
INLINE Vec ints_to_vec(VecInt value) { return vcvtq_f32_s32((int32x4_t)value); }
INLINE VecInt vec_bits(Vec value) { return (VecInt)value; }
INLINE Vec vec_from_bits(VecInt bits) { return (Vec)bits; }

INLINE float vec_largest_lane(Vec value) { return vmaxvq_f32(value); }

INLINE void vec_transpose(Vec *rows) {
    for (int round = 0; round < 2; round++) {
        float32x4x2_t even = vzipq_f32(rows[0], rows[2]);
        float32x4x2_t odd = vzipq_f32(rows[1], rows[3]);
        rows[0] = even.val[0];
        rows[1] = even.val[1];
        rows[2] = odd.val[0];
        rows[3] = odd.val[1];
    }
}
