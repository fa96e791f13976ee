// The formulas that turn floats into operands, and the stores that their kernels share.
#pragma once

#include "ops/product/operands.h"
#include "ops/source.h"

INLINE Vec inverse_range(Vec range) { return vec(1) / usable_range(range); }

INLINE Vec range_multiplier(Vec range, float limit) { return vec(limit) / usable_range(range); }

// The largest magnitude in a slot, read over a table of `bound_rows` rows for each.
INLINE Vec slot_range(const Reader *bounds, int bound_rows, size_t slot, Vec *guard) {
    int slope_rows = bounds->form & HAS_SLOPE ? bound_rows : 1;
    Vec range = vec(0);
    for (int i = 0; i < bound_rows; i++)
        for (int j = 0; j < slope_rows; j++) {
            Vec corner = read_rows(bounds, slot * bound_rows + i, slot * bound_rows + j);
            *guard = vec_guard(*guard, corner);
            range = vec_max(vec_abs(corner), range);
        }
    return range;
}

// `first_row` is that of this process's first sample in the whole batch.
INLINE uint32_t dither_key_of(const StepInputs *step, uint32_t salt, uint32_t first_row) {
    return step->dither_key * salt + first_row * 0x9E3779B9U;
}

INLINE Vec dither_of(size_t row, uint32_t key) {
    return ints_to_vec(ints((uint32_t)row * 0x9E3779B9U + key) >> 8) * vec(0x1p-24F);
}

// The clamp also keeps the integers in range after a fault.
INLINE VecInt round_nearest(Vec value, Vec multiplier, float limit) {
    return vec_nearest_ints(vec_clamp(value * multiplier, vec(-limit), vec(limit)));
}

INLINE VecInt round_dithered(Vec value, Vec multiplier, float limit, Vec dither) {
    Vec shifted = vec_fma(value, multiplier, dither);
    return vec_floor_ints(vec_clamp(shifted, vec(-limit), vec(limit)));
}

INLINE VecInt round_either(Vec value, Vec multiplier, float limit, bool dithered, Vec dither) {
    return dithered ? round_dithered(value, multiplier, limit, dither)
                    : round_nearest(value, multiplier, limit);
}

INLINE VecInt pair_up(VecInt low, VecInt high) { return (low & ints(0xFFFF)) | (high << 16); }

INLINE void store_words_strided(uint32_t *to, size_t stride, VecInt value, int lanes) {
    uint32_t words[LANES];
    ints_store(words, value, LANES);
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        if (lane < lanes)
            to[lane * stride] = words[lane];
}
