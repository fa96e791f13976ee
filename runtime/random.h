// Random numbers as pure functions of seed, purpose, step and index (Philox4x32-10).
#pragma once

#include <stdint.h>

typedef struct {
    uint32_t word[4];
} RandomBits;

// The Philox key for one use of a seed. A purpose is a short text such as "shuffle", or a
// tensor's name: the key is the first 8 bytes of SHA-256("<seed>/<purpose>").
typedef struct {
    uint32_t word[2];
} RandomKey;

RandomKey random_key(uint64_t seed, const char *purpose);

// The counter is the index's low and high words, then the step's.
RandomBits random_bits(RandomKey key, uint64_t step, uint64_t index);

// In [0, 1), from the top 24 bits.
static inline float random_uniform(uint32_t word) { return (float)(word >> 8) * 0x1p-24F; }

// In [0, limit).
static inline uint32_t random_below(uint32_t word, uint32_t limit) {
    return (uint32_t)((uint64_t)word * limit >> 32);
}
