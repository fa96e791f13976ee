// Four lanes in each GPU thread, so that an aligned access moves 16 bytes.
#pragma once

#include <cuda_runtime.h>
#include <math.h>

#define TARGET_SUFFIX cuda
enum { LANES = 4 };

template <typename Lane> struct alignas(LANES * sizeof(Lane)) Lanes { Lane x, y, z, w; };
typedef Lanes<float> Vec;
typedef Lanes<uint32_t> VecInt;
typedef Lanes<bool> Mask;

#define EACH_LANE(f, a)                                                                            \
    { f((a).x), f((a).y), f((a).z), f((a).w) }
#define EACH_PAIR(a, op, b)                                                                        \
    { (a).x op(b).x, (a).y op(b).y, (a).z op(b).z, (a).w op(b).w }

INLINE Vec vec(float value) { return {value, value, value, value}; }
INLINE VecInt ints(uint32_t value) { return {value, value, value, value}; }
INLINE VecInt ints_lane_index(void) { return {0, 1, 2, 3}; }

// These intrinsics round to nearest and are never fused or approximated.
#define EACH_ROUNDED(f, a, b)                                                                      \
    { f((a).x, (b).x), f((a).y, (b).y), f((a).z, (b).z), f((a).w, (b).w) }
INLINE Vec operator+(Vec a, Vec b) { return EACH_ROUNDED(__fadd_rn, a, b); }
INLINE Vec operator-(Vec a, Vec b) { return EACH_ROUNDED(__fsub_rn, a, b); }
INLINE Vec operator*(Vec a, Vec b) { return EACH_ROUNDED(__fmul_rn, a, b); }
INLINE Vec operator/(Vec a, Vec b) { return EACH_ROUNDED(__fdiv_rn, a, b); }
INLINE Vec operator-(Vec value) { return EACH_LANE(-, value); }

INLINE VecInt operator+(VecInt a, VecInt b) { return EACH_PAIR(a, +, b); }
INLINE VecInt operator-(VecInt a, VecInt b) { return EACH_PAIR(a, -, b); }
INLINE VecInt operator*(VecInt a, VecInt b) { return EACH_PAIR(a, *, b); }
INLINE VecInt operator&(VecInt a, VecInt b) { return EACH_PAIR(a, &, b); }
INLINE VecInt operator|(VecInt a, VecInt b) { return EACH_PAIR(a, |, b); }
INLINE VecInt operator^(VecInt a, VecInt b) { return EACH_PAIR(a, ^, b); }
INLINE VecInt operator<<(VecInt a, int bits) { return EACH_PAIR(a, <<, ints(bits)); }
INLINE VecInt operator>>(VecInt a, int bits) { return EACH_PAIR(a, >>, ints(bits)); }

template <typename Lane> INLINE void operator+=(Lanes<Lane> &a, Lanes<Lane> b) { a = a + b; }
template <typename Lane> INLINE void operator-=(Lanes<Lane> &a, Lanes<Lane> b) { a = a - b; }
template <typename Lane> INLINE void operator*=(Lanes<Lane> &a, Lanes<Lane> b) { a = a * b; }

INLINE bool whole_and_aligned(const void *address, int lanes, unsigned bytes) {
    return lanes == LANES && (unsigned)(uintptr_t)address % bytes == 0;
}

INLINE VecInt ints_load(const void *from, int lanes) {
    if (whole_and_aligned(from, lanes, sizeof(uint4))) {
        uint4 all = *(const uint4 *)from;
        return {all.x, all.y, all.z, all.w};
    }
    const uint32_t *words = (const uint32_t *)from;
    return {lanes > 0 ? words[0] : 0, lanes > 1 ? words[1] : 0, lanes > 2 ? words[2] : 0,
            lanes > 3 ? words[3] : 0};
}

template <typename Element> INLINE void store_lanes(Element *to, VecInt value, int lanes) {
    if (lanes > 0)
        to[0] = (Element)value.x;
    if (lanes > 1)
        to[1] = (Element)value.y;
    if (lanes > 2)
        to[2] = (Element)value.z;
    if (lanes > 3)
        to[3] = (Element)value.w;
}

INLINE void ints_store(void *to, VecInt value, int lanes) {
    if (whole_and_aligned(to, lanes, sizeof(uint4)))
        *(uint4 *)to = uint4{value.x, value.y, value.z, value.w};
    else
        store_lanes((uint32_t *)to, value, lanes);
}

// The address must be aligned to the vector.
INLINE VecInt ints_load_narrow(const int16_t *from) {
    uint2 pairs = *(const uint2 *)from;
    return {(uint32_t)(int16_t)pairs.x, (uint32_t)((int32_t)pairs.x >> 16),
            (uint32_t)(int16_t)pairs.y, (uint32_t)((int32_t)pairs.y >> 16)};
}

INLINE void ints_store_narrow(int16_t *to, VecInt value, int lanes) {
    if (whole_and_aligned(to, lanes, sizeof(uint2)))
        *(uint2 *)to =
            uint2{__byte_perm(value.x, value.y, 0x5410), __byte_perm(value.z, value.w, 0x5410)};
    else
        store_lanes(to, value, lanes);
}

INLINE VecInt vec_bits(Vec value) { return EACH_LANE(__float_as_uint, value); }
INLINE Vec vec_from_bits(VecInt bits) { return EACH_LANE(__uint_as_float, bits); }

INLINE Vec vec_load(const float *from, int lanes) { return vec_from_bits(ints_load(from, lanes)); }
INLINE void vec_store(float *to, Vec value, int lanes) { ints_store(to, vec_bits(value), lanes); }

INLINE uint32_t multiply_high(uint32_t a, uint32_t b) { return (uint32_t)((uint64_t)a * b >> 32); }
INLINE VecInt ints_multiply_high(VecInt a, VecInt b) {
    return {multiply_high(a.x, b.x), multiply_high(a.y, b.y), multiply_high(a.z, b.z),
            multiply_high(a.w, b.w)};
}

INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return {fmaf(a.x, b.x, c.x), fmaf(a.y, b.y, c.y), fmaf(a.z, b.z, c.z), fmaf(a.w, b.w, c.w)};
}
INLINE Vec vec_sqrt(Vec value) { return EACH_LANE(__fsqrt_rn, value); }
INLINE Vec vec_floor(Vec value) { return EACH_LANE(floorf, value); }
INLINE Vec vec_nearest(Vec value) { return EACH_LANE(rintf, value); }

INLINE Mask vec_greater(Vec a, Vec b) { return EACH_PAIR(a, >, b); }
INLINE Mask vec_equal(Vec a, Vec b) { return EACH_PAIR(a, ==, b); }
INLINE Mask vec_differ(Vec a, Vec b) { return EACH_PAIR(a, !=, b); }
INLINE Vec vec_select(Mask mask, Vec chosen, Vec otherwise) {
    return {mask.x ? chosen.x : otherwise.x, mask.y ? chosen.y : otherwise.y,
            mask.z ? chosen.z : otherwise.z, mask.w ? chosen.w : otherwise.w};
}
INLINE bool mask_any(Mask mask, int lanes) {
    return (mask.x && lanes > 0) || (mask.y && lanes > 1) || (mask.z && lanes > 2) ||
           (mask.w && lanes > 3);
}

// Not fmaxf and fminf, which treat NaNs and signed zeros otherwise.
INLINE Vec vec_max(Vec a, Vec b) { return vec_select(vec_greater(a, b), a, b); }
INLINE Vec vec_min(Vec a, Vec b) { return vec_select(vec_greater(b, a), a, b); }

INLINE VecInt vec_to_ints(Vec value) { return EACH_LANE((uint32_t)__float2int_rz, value); }
INLINE Vec ints_to_vec(VecInt value) { return EACH_LANE((float)(int32_t), value); }

INLINE float vec_largest_lane(Vec value) {
    return fmaxf(fmaxf(value.x, value.y), fmaxf(value.z, value.w));
}
