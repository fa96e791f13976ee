// Eight lanes with AVX2 and FMA.
#pragma once

#include <immintrin.h>

#ifdef TARGET_AVXVNNI
#define TARGET_SUFFIX avxvnni
#else
#define TARGET_SUFFIX avx2
#endif
enum { LANES = 8 };

typedef float Vec __attribute__((vector_size(32)));
typedef uint32_t VecInt __attribute__((vector_size(32)));
typedef __m256 Mask;

INLINE Vec vec(float value) { return _mm256_set1_ps(value); }
INLINE VecInt ints(uint32_t value) { return (VecInt)_mm256_set1_epi32((int)value); }
INLINE VecInt ints_lane_index(void) { return (VecInt){0, 1, 2, 3, 4, 5, 6, 7}; }

INLINE __m256i first_lanes(int lanes) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(lanes), (__m256i)ints_lane_index());
}

// Masked moves are slow on many AVX2 processors, so full vectors go round them.
INLINE VecInt ints_load(const void *from, int lanes) {
    return (VecInt)(lanes == LANES ? _mm256_loadu_si256(from)
                                   : _mm256_maskload_epi32(from, first_lanes(lanes)));
}
INLINE void ints_store(void *to, VecInt value, int lanes) {
    if (lanes == LANES)
        _mm256_storeu_si256(to, (__m256i)value);
    else
        _mm256_maskstore_epi32(to, first_lanes(lanes), (__m256i)value);
}
INLINE Vec vec_load(const float *from, int lanes) { return (Vec)ints_load(from, lanes); }
INLINE void vec_store(float *to, Vec value, int lanes) { ints_store(to, (VecInt)value, lanes); }
INLINE VecInt ints_load_narrow(const int16_t *from) {
    return (VecInt)_mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)from));
}
INLINE void ints_store_narrow(int16_t *to, VecInt value, int lanes) {
    if (lanes == LANES) {
        __m128i high = _mm256_extracti128_si256((__m256i)value, 1);
        _mm_storeu_si128((void *)to, _mm_packs_epi32(_mm256_castsi256_si128((__m256i)value), high));
        return;
    }
    for (int lane = 0; lane < lanes; lane++)
        to[lane] = (int16_t)value[lane];
}

INLINE VecInt ints_multiply_high(VecInt a, VecInt b) {
    __m256i even = _mm256_srli_epi64(_mm256_mul_epu32((__m256i)a, (__m256i)b), 32);
    __m256i odd =
        _mm256_mul_epu32(_mm256_srli_epi64((__m256i)a, 32), _mm256_srli_epi64((__m256i)b, 32));
    return (VecInt)_mm256_blend_epi32(even, odd, 0xAA);
}

INLINE Vec vec_fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE Vec vec_sqrt(Vec value) { return _mm256_sqrt_ps(value); }
INLINE Vec vec_floor(Vec value) { return _mm256_floor_ps(value); }
INLINE Vec vec_nearest(Vec value) {
    return _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
INLINE Vec vec_max(Vec a, Vec b) { return _mm256_max_ps(a, b); }
INLINE Vec vec_min(Vec a, Vec b) { return _mm256_min_ps(a, b); }

INLINE Mask vec_greater(Vec a, Vec b) { return _mm256_cmp_ps(a, b, _CMP_GT_OQ); }
INLINE Mask vec_equal(Vec a, Vec b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
INLINE Mask vec_differ(Vec a, Vec b) { return _mm256_cmp_ps(a, b, _CMP_NEQ_UQ); }
INLINE Vec vec_select(Mask mask, Vec chosen, Vec otherwise) {
    return _mm256_blendv_ps(otherwise, chosen, mask);
}
INLINE bool mask_any(Mask mask, int lanes) { return _mm256_movemask_ps(mask) & ((1 << lanes) - 1); }

INLINE VecInt vec_to_ints(Vec value) { return (VecInt)_mm256_cvttps_epi32(value); }
INLINE Vec ints_to_vec(VecInt value) { return _mm256_cvtepi32_ps((__m256i)value); }
INLINE VecInt vec_bits(Vec value) { return (VecInt)value; }
INLINE Vec vec_from_bits(VecInt bits) { return (Vec)bits; }

INLINE float vec_largest_lane(Vec value) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

// Of a square of LANES vectors: its four quarters first, and then the places of two of them.
INLINE void vec_transpose(Vec *rows) {
    Vec pairs[LANES];
    Vec quarters[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
    UNROLLED
    for (int i = 0; i < LANES; i += 2) {
        int from = i / 4 * 4 + i / 2 % 2;
        quarters[i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
        quarters[i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xEE);
    }
    UNROLLED
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x31);
    }
}
