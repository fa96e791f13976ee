// A vector of LANES floats, over which kernels and scalar maths are written once for every target.
// Each operation is the IEEE fp32 or wrapping 32-bit operation on each lane, so the width never
// shows in a result. simd/portable.h, where a Vec is one float, defines what each one means.
//
// Vec takes + - * / and negation; VecInt takes + - * & | ^ and shifts by a constant. Loads and
// stores touch the first `lanes` lanes, from 0 to LANES, and a load zeroes the others.
#pragma once

#include "runtime/integers.h"

#include <math.h>

#if defined(TARGET_CUDA)
#include "runtime/simd/cuda.h"
#elif defined(TARGET_AVX512)
#include "runtime/simd/avx512.h"
#elif defined(TARGET_AVX2) || defined(TARGET_AVXVNNI)
#include "runtime/simd/avx2.h"
#elif defined(TARGET_NEON)
#include "runtime/simd/neon.h"
#else
#include "runtime/simd/portable.h"
#endif

INLINE Vec vec_abs(Vec value) { return vec_from_bits(vec_bits(value) & ints(0x7FFFFFFFU)); }

// AVX-512 rounds and converts in one instruction.
#ifndef TARGET_AVX512
INLINE VecInt vec_nearest_ints(Vec value) { return vec_to_ints(vec_nearest(value)); }
INLINE VecInt vec_floor_ints(Vec value) { return vec_to_ints(vec_floor(value)); }
#endif

// A NaN becomes `low`.
INLINE Vec vec_clamp(Vec value, Vec low, Vec high) { return vec_min(vec_max(value, low), high); }

// +0, or a NaN if the value is a NaN or an infinity.
// NOLINTNEXTLINE(misc-redundant-expression)
INLINE Vec vec_zero_if_finite(Vec value) { return value - value; }

// A guard starts at zero and stays there until it meets a NaN or an infinity.
INLINE Vec vec_guard(Vec guard, Vec value) { return guard + vec_zero_if_finite(value); }
