// Elementary functions built from IEEE operations alone, because libm's differ between machines.
// The polynomials are Taylor series, so docs/arithmetic.md can give every coefficient as a
// fraction. In host code a Vec is a float.
#pragma once

#include "runtime/simd.h"

// ln 2 in two parts; the first has so few bits that its multiples are exact.
#define LN2_HIGH 0x1.63p-1F
#define LN2_LOW (-0x1.bd0106p-13F)

// 2^exponent for a whole exponent from -126 to 127.
INLINE Vec power_of_two(Vec exponent) {
    return vec_from_bits((vec_to_ints(exponent) + ints(127)) << 23);
}

// Within 1 ulp. Underflows gradually to 0 and overflows to infinity; a NaN stays one.
INLINE Vec vec_exp(Vec x) {
    Vec clamped = vec_clamp(x, vec(-104), vec(89));
    Vec k = vec_nearest(clamped * vec(0x1.715476p+0F));
    Vec r = vec_fma(k, vec(-LN2_LOW), vec_fma(k, vec(-LN2_HIGH), clamped));
    Vec p = vec_fma(vec(1.0F / 5040), r, vec(1.0F / 720));
    p = vec_fma(p, r, vec(1.0F / 120));
    p = vec_fma(p, r, vec(1.0F / 24));
    p = vec_fma(p, r, vec(1.0F / 6));
    p = vec_fma(p, r, vec(0.5F));
    p = vec_fma(p, r, vec(1));
    p = vec_fma(p, r, vec(1));
    Vec half = vec_floor(k * vec(0.5F));
    return vec_select(vec_equal(x, x), p * power_of_two(half) * power_of_two(k - half), x);
}

// Within 2 ulp, for positive normal x.
INLINE Vec vec_log(Vec x) {
    // x = 2^e * m with m in [sqrt(1/2), sqrt(2)), and log m = 2 atanh((m - 1) / (m + 1)).
    VecInt biased = (vec_bits(x) + ints(0x3F800000U - 0x3F3504F3U)) >> 23;
    Vec e = ints_to_vec(biased - ints(127));
    Vec m = vec_from_bits(vec_bits(x) - ((biased - ints(127)) << 23));
    Vec s = (m - vec(1)) / (m + vec(1));
    Vec z = s * s;
    Vec p = vec_fma(vec(2.0F / 9), z, vec(2.0F / 7));
    p = vec_fma(p, z, vec(2.0F / 5));
    p = vec_fma(p, z, vec(2.0F / 3));
    Vec log_m = vec_fma(s * z, p, s + s);
    return vec_fma(e, vec(LN2_HIGH), vec_fma(e, vec(LN2_LOW), log_m));
}

// cos(2 pi turns) and sin(2 pi turns), within 3e-7. Angles in turns reduce exactly.
INLINE Vec vec_cos_turns(Vec turns) {
    Vec half_circle = vec_abs(turns - vec_nearest(turns));
    Mask mirrored = vec_greater(half_circle, vec(0.25F));
    Vec x = vec_select(mirrored, vec(0.5F) - half_circle, half_circle) * vec(0x1.921fb6p+2F);
    Vec z = x * x;
    Vec p = vec_fma(vec(1.0F / 479001600.0F), z, vec(-1.0F / 3628800));
    p = vec_fma(p, z, vec(1.0F / 40320));
    p = vec_fma(p, z, vec(-1.0F / 720));
    p = vec_fma(p, z, vec(1.0F / 24));
    p = vec_fma(p, z, vec(-0.5F));
    p = vec_max(vec_fma(p, z, vec(1)), vec(0));
    return vec_select(mirrored, -p, p);
}
INLINE Vec vec_sin_turns(Vec turns) {
    return vec_cos_turns(turns - vec_nearest(turns) - vec(0.25F));
}
