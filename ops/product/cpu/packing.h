// How the CPU engine's operands are packed into 32-bit words: two int16 or four bytes to each.
#pragma once

#include "ops/product/operands.h"

enum {
    PAIR = 2,
    QUAD = 4,
    DATA_BLOCK = 16, // channels in a block of the operand that is broadcast, and of the weights' k
    // The instruction for bytes takes one operand as unsigned. Adding 128 flips each top bit.
    UNSIGNED_OFFSET = 128,
    // Integers too wide for int16 are copied twice, as limbs: high * 2^LIMB_SHIFT + low.
    LIMB_SHIFT = 10,
};

#if defined(TARGET_AVX512) || defined(TARGET_AVXVNNI)
enum { MULTIPLIES_BYTES = true };
#else
enum { MULTIPLIES_BYTES = false };
#endif

INLINE int per_word(const DataLayout *layout) {
    return layout->packing.channels_per_word * layout->packing.bands_per_word;
}

// The word of band 0 and pixel 0.
INLINE size_t data_word(const DataLayout *layout, int group, int channel) {
    const DataPacking *packing = &layout->packing;
    return group * layout->group_stride +
           channel / packing->block_channels * packing->block_stride +
           channel % packing->block_channels / packing->channels_per_word;
}

// A weight's word is the sum of these two.
INLINE size_t weight_m_word(const WeightLayout *layout, int group, int m) {
    const WeightPacking *packing = &layout->packing;
    return group * layout->group_stride + m / packing->panel_channels * packing->panel_stride +
           m % packing->panel_channels;
}
INLINE size_t weight_k_word(const WeightLayout *layout, int tap, unsigned k) {
    const WeightPacking *packing = &layout->packing;
    return tap * layout->tap_stride + k / DATA_BLOCK * packing->block_stride +
           (size_t)(k % DATA_BLOCK / (packing->k_per_word == QUAD ? QUAD : PAIR)) *
               packing->panel_channels;
}

typedef enum { LIMB_WHOLE, LIMB_LOW, LIMB_HIGH } Limb;

INLINE VecInt take_limb(VecInt value, Limb limb) {
    // The offset makes the value positive, so that the shift rounds it to nearest.
    uint32_t offset = 1U << 30;
    VecInt high = ((value + ints(offset + (1U << (LIMB_SHIFT - 1)))) >> LIMB_SHIFT) -
                  ints(offset >> LIMB_SHIFT);
    return limb == LIMB_WHOLE ? value : limb == LIMB_HIGH ? high : value - (high << LIMB_SHIFT);
}

// An integer in its place in a word of `count`, with zeros around it.
INLINE VecInt in_word(VecInt value, int place, int count) {
    int bits = 32 / count;
    return (place + 1 < count ? value & ints((1U << bits) - 1) : value) << (place * bits);
}
