// Elementary functions built from IEEE operations alone, because libm's differ between machines.
// docs/arithmetic.md and docs/ops.md give every coefficient. In host code a Vec is a float.
#pragma once

#include "runtime/simd.h"

// ln 2 in two parts; the first has so few bits that its multiples are exact.
#define LN2_HIGH 0x1.63p-1F
#define LN2_LOW (-0x1.bd0106p-13F)

// 2^exponent for a whole exponent from -126 to 127.
INLINE Vec power_of_two(Vec exponent) {
    return vec_from_bits((vec_to_ints(exponent) + ints(127)) << 23);
}

// For a value near 1 and a whole exponent from -200 to 200. The first product is exact, so the
// result is rounded once, as it is by the instruction.
INLINE Vec times_power_of_two(Vec value, Vec exponent) {
#ifdef TARGET_AVX512
    return _mm512_scalef_ps(value, exponent);
#else
    Vec half = vec_floor(exponent * vec(0.5F));
    return value * power_of_two(half) * power_of_two(exponent - half);
#endif
}

// An exponential is one long chain of operations, and a processor looks too few instructions ahead
// to overlap many. So a hot loop takes up to this many together, a step of each in turn.
enum { MOST_EXPONENTIALS = 4 };

// In place. Within 1 ulp. Underflows gradually to 0 and overflows to infinity; a NaN stays one.
INLINE void exponentiate(Vec *x, int count) {
    const float terms[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
    Vec k[MOST_EXPONENTIALS], r[MOST_EXPONENTIALS], p[MOST_EXPONENTIALS];
    UNROLLED
    for (int i = 0; i < count; i++) {
        r[i] = vec_clamp(x[i], vec(-104), vec(89));
        k[i] = vec_nearest(r[i] * vec(0x1.715476p+0F));
    }
    UNROLLED
    for (int i = 0; i < count; i++) {
        r[i] = vec_fma(k[i], vec(-LN2_LOW), vec_fma(k[i], vec(-LN2_HIGH), r[i]));
        p[i] = vec(1.0F / 5040);
    }
    UNROLLED
    for (int term = 0; term < 7; term++) {
        UNROLLED
        for (int i = 0; i < count; i++)
            p[i] = vec_fma(p[i], r[i], vec(terms[term]));
    }
    UNROLLED
    for (int i = 0; i < count; i++)
        x[i] = vec_select(vec_equal(x[i], x[i]), times_power_of_two(p[i], k[i]), x[i]);
}

INLINE Vec vec_exp(Vec x) {
    exponentiate(&x, 1);
    return x;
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

// The next three functions each come in two halves, before and after an exponential.
INLINE Vec sigmoid_exponent(Vec x) { return vec_from_bits(vec_bits(x) | ints(0x80000000U)); }
INLINE Vec sigmoid_from(Vec x, Vec small) {
    return vec_select(vec_greater(x, vec(0)), vec(1), small) / (vec(1) + small);
}

// Within 3 ulp.
INLINE Vec vec_sigmoid(Vec x) { return sigmoid_from(x, vec_exp(sigmoid_exponent(x))); }

// Within 4 ulp. Near zero the quotient would lose its digits, so the series takes over.
INLINE Vec tanh_exponent(Vec x) { return vec_abs(x) * vec(-2); }
INLINE Vec tanh_from(Vec x, Vec small) {
    Vec size = vec_abs(x);
    Vec z = x * x;
    Vec p = vec_fma(vec(62.0F / 2835), z, vec(-17.0F / 315));
    p = vec_fma(vec_fma(p, z, vec(2.0F / 15)), z, vec(-1.0F / 3));
    Vec result = vec_select(vec_greater(vec(0.25F), size), vec_fma(size * z, p, size),
                            (vec(1) - small) / (vec(1) + small));
    return vec_from_bits(vec_bits(result) | (vec_bits(x) & ints(0x80000000U)));
}

// The standard normal density.
INLINE Vec density_exponent(Vec x) { return x * x * vec(-0.5F); }
INLINE Vec density_from(Vec small) { return small * vec(0.39894228F); }

// The integral of the density up to x, within 4e-7: formula 26.2.17 of Abramowitz and Stegun.
INLINE Vec normal_distribution(Vec x, Vec density) {
    Vec t = vec(1) / vec_fma(vec_abs(x), vec(0.2316419F), vec(1));
    Vec p = vec_fma(vec(1.330274429F), t, vec(-1.821255978F));
    p = vec_fma(vec_fma(p, t, vec(1.781477937F)), t, vec(-0.356563782F));
    Vec tail = vec_fma(p, t, vec(0.319381530F)) * t * density;
    return vec_select(vec_greater(x, vec(0)), vec(1) - tail, tail);
}

// sin(2 pi turns + quarters pi / 2). Angles in turns reduce exactly, to within an eighth of a turn.
INLINE Vec sine_of_turns(Vec turns, float quarters) {
    Vec nearest_quarter = vec_nearest(turns * vec(4));
    Vec x = vec_fma(nearest_quarter, vec(-0.25F), turns) * vec(0x1.921fb6p+2F);
    Vec z = x * x;
    Vec sine = vec_fma(vec(1.0F / 362880), z, vec(-1.0F / 5040));
    sine = vec_fma(vec_fma(sine, z, vec(1.0F / 120)), z, vec(-1.0F / 6));
    sine = vec_fma(x * z, sine, x);
    Vec cosine = vec_fma(vec(1.0F / 40320), z, vec(-1.0F / 720));
    cosine = vec_fma(vec_fma(cosine, z, vec(1.0F / 24)), z, vec(-0.5F));
    cosine = vec_fma(cosine, z, vec(1));
    VecInt quadrant = vec_to_ints(nearest_quarter + vec(quarters));
    Vec value = vec_select(vec_equal(ints_to_vec(quadrant & ints(1)), vec(0)), sine, cosine);
    return vec_from_bits(vec_bits(value) ^ ((quadrant & ints(2)) << 30));
}

// sin(2 pi turns) and cos(2 pi turns), within 2e-7, for |turns| below 2^20.
INLINE Vec vec_sin_turns(Vec turns) { return sine_of_turns(turns, 0); }
INLINE Vec vec_cos_turns(Vec turns) { return sine_of_turns(turns, 1); }
