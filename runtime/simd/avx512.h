// Sixteen lanes with AVX-512 F, BW, DQ and VL.
#pragma once

#include <immintrin.h>

#define TARGET_SUFFIX avx512
enum { LANES = 16 };

typedef float Vec __attribute__((vector_size(64)));
typedef uint32_t VecInt __attribute__((vector_size(64)));
typedef __mmask16 Mask;

INLINE Mask first_lanes(int lanes) { return (Mask)((1U << lanes) - 1); }

INLINE Vec vec(float value) { return _mm512_set1_ps(value); }
INLINE VecInt ints(uint32_t value) { return (VecInt)_mm512_set1_epi32((int)value); }
INLINE VecInt ints_lane_index(void) {
    return (VecInt){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
}

// Masked moves do not train every processor's prefetcher, so full vectors go round them.
INLINE VecInt ints_load(const void *from, int lanes) {
    return (VecInt)(lanes == LANES ? _mm512_loadu_si512(from)
                                   : _mm512_maskz_loadu_epi32(first_lanes(lanes), from));
}
INLINE void ints_store(void *to, VecInt value, int lanes) {
    if (lanes == LANES)
        _mm512_storeu_si512(to, (__m512i)value);
    else
        _mm512_mask_storeu_epi32(to, first_lanes(lanes), (__m512i)value);
}
INLINE Vec vec_load(const float *from, int lanes) { return (Vec)ints_load(from, lanes); }
INLINE void vec_store(float *to, Vec value, int lanes) { ints_store(to, (VecInt)value, lanes); }
INLINE VecInt ints_load_narrow(const int16_t *from) {
    return (VecInt)_mm512_cvtepi16_epi32(_mm256_loadu_si256((const void *)from));
}
INLINE void ints_store_narrow(int16_t *to, VecInt value, int lanes) {
    if (lanes == LANES)
        _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16((__m512i)value));
    else
        _mm256_mask_storeu_epi16(to, first_lanes(lanes), _mm512_cvtepi32_epi16((__m512i)value));
}

INLINE VecInt ints_multiply_high(VecInt a, VecInt b) {
    __m512i even = _mm512_srli_epi64(_mm512_mul_epu32((__m512i)a, (__m512i)b), 32);
    __m512i odd =
        _mm512_mul_epu32(_mm512_srli_epi64((__m512i)a, 32), _mm512_srli_epi64((__m512i)b, 32));
    return (VecInt)_mm512_mask_blend_epi32(0xAAAA, even, odd);
}

INLINE Vec vec_fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
INLINE Vec vec_sqrt(Vec value) { return _mm512_sqrt_ps(value); }
INLINE Vec vec_floor(Vec value) {
    return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
INLINE Vec vec_nearest(Vec value) {
    return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE Vec vec_max(Vec a, Vec b) { return _mm512_max_ps(a, b); }
INLINE Vec vec_min(Vec a, Vec b) { return _mm512_min_ps(a, b); }

INLINE Mask vec_greater(Vec a, Vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
INLINE Mask vec_equal(Vec a, Vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
INLINE Mask vec_differ(Vec a, Vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_NEQ_UQ); }
INLINE Vec vec_select(Mask mask, Vec chosen, Vec otherwise) {
    return _mm512_mask_blend_ps(mask, otherwise, chosen);
}
INLINE bool mask_any(Mask mask, int lanes) { return mask & first_lanes(lanes); }

INLINE VecInt vec_to_ints(Vec value) { return (VecInt)_mm512_cvttps_epi32(value); }
INLINE VecInt vec_nearest_ints(Vec value) {
    return (VecInt)_mm512_cvt_roundps_epi32(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE VecInt vec_floor_ints(Vec value) {
    return (VecInt)_mm512_cvt_roundps_epi32(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}
INLINE Vec ints_to_vec(VecInt value) { return _mm512_cvtepi32_ps((__m512i)value); }
INLINE VecInt vec_bits(Vec value) { return (VecInt)value; }
INLINE Vec vec_from_bits(VecInt bits) { return (Vec)bits; }

INLINE float vec_largest_lane(Vec value) { return _mm512_reduce_max_ps(value); }

// Of a square of LANES vectors. Each round interleaves the first half of them with the second.
INLINE void vec_transpose(Vec *rows) {
    VecInt low = (ints_lane_index() >> 1) + (ints_lane_index() << 4);
    UNROLLED
    for (int round = 1; round < LANES; round *= 2) {
        Vec next[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            next[i] = _mm512_permutex2var_ps(rows[i / 2], (__m512i)(low + ints(i % 2 * 8)),
                                             rows[i / 2 + 8]);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            rows[i] = next[i];
    }
}
