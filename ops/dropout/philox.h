// Philox4x32-10 with a counter in each lane: runtime/random.h's numbers, inside a kernel.
#pragma once

#include "runtime/random.h"
#include "runtime/simd.h"

typedef struct {
    VecInt word[4];
} RandomLanes;

INLINE RandomLanes random_lanes(RandomKey key, uint64_t step, VecInt index) {
    RandomLanes bits = {{index, ints(0), ints((uint32_t)step), ints((uint32_t)(step >> 32))}};
    UNROLLED
    for (uint32_t round = 0; round < 10; round++) {
        const VecInt *word = bits.word;
        VecInt first = ints(0xD2511F53U);
        VecInt second = ints(0xCD9E8D57U);
        RandomLanes next = {{
            ints_multiply_high(word[2], second) ^ word[1] ^ ints(key.word[0] + round * 0x9E3779B9U),
            word[2] * second,
            ints_multiply_high(word[0], first) ^ word[3] ^ ints(key.word[1] + round * 0xBB67AE85U),
            word[0] * first,
        }};
        bits = next;
    }
    return bits;
}
