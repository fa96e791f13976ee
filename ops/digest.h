// A digest of words: two wrapping sums of position-keyed hashes, so it needs no order.
#pragma once

#include "ops/tile.h"

// The keys of neighbouring positions differ by this.
#define DIGEST_KEY_STEP 0x9E3779B9U

typedef struct {
    VecInt sums[2];
} Digest;

// For the vector that starts at this position.
INLINE VecInt digest_key(uint32_t position) {
    return (ints(position) + ints_lane_index()) * ints(DIGEST_KEY_STEP);
}

INLINE void digest_words(Digest *digest, VecInt words, VecInt key) {
    VecInt hash = (words + key) * ints(0x85EBCA6BU);
    hash = hash ^ (hash >> 15);
    digest->sums[0] = digest->sums[0] + hash;
    digest->sums[1] = digest->sums[1] + hash * (key | ints(1));
}

INLINE void add_digest(Tile tile, uint32_t *total, Digest digest) {
    tile_add_one(tile, total, digest.sums[0]);
    tile_add_one(tile, total + 1, digest.sums[1]);
}
