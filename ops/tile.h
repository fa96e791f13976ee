// Tile kernels: one source for every CPU instruction set and for the GPU.
//
//     TILE_KERNEL(name, Arguments) { ... uses `args` and `tile` ... }
//
// A launch's Grid is cut into slots (up to slot_rows rows of one sample) and those into vectors of
// channels. On the CPU one call of the body handles a whole slot of one vector. On the GPU several
// threads share it, each with its own consecutive rows, and the tile_* collectives below combine
// their results. Every thread of a slot must reach each collective, even one with no rows or lanes.
//
// The target's header supplies:
//   TILE_ROWS                         the most rows of one call, if slot_rows <= SLOT_ROWS
//   SPECIALIZES_LOOPS                 whether more copies of a hot loop are worth their size
//   EACH_ROW(tile, i)                 a loop over them; arrays indexed by i can stay in registers
//   tile_sum(tile, terms)             the slot's pairwise sum of terms[i], returned to every thread
//   tile_max(tile, v), tile_min       the same for one vector from each thread
//   tile_raise(tile, to, v)           to[lane] = max(to[lane], v's lane), atomically; v >= +0
//   tile_raise_one(tile, to, v)       *to = max(*to, all of v's lanes), atomically; v >= +0
//   tile_add_one(tile, to, ints)      *to += all of the lanes, atomically and wrapping
//   raise_word(to, word)              *to = max(*to, word), atomically
//   tile_prefetch(from, stride, rows) a hint that this call will soon read those rows
//   prefetch_next_tile(at, stride, channel)   a hint that the next tile will read its like of `at`
//   tile_claim(tile, rows, row_bytes) may clear rows that only this slot's later stores will fill
// The last seven are not collectives: threads may call them any number of times.
#pragma once

#include "runtime/launch.h"
#include "runtime/simd.h"

typedef struct {
    int sample;
    int slot;           // counted over the whole grid
    int slot_row;       // the slot's first row in its sample
    int slot_rows;      // how many it has
    int row, rows;      // this call's part of them
    size_t offset;      // `row` counted over the whole grid
    int group;          // channel / group_channels
    int channel, lanes; // the first channel, and how many follow
    bool leader;        // true in one of the calls that share a slot and vector
    bool claims;        // whether tile_claim does anything
} Tile;

#define JOIN_TOKENS(a, b) a##_##b
#define JOIN(a, b) JOIN_TOKENS(a, b)
#define ON_TARGET(name) JOIN(name, TARGET_SUFFIX)

// The portable compilation of a kernel defines its table. The other targets' functions are weak
// references, so they are null in a build that lacks the target.
#if defined(TARGET_CUDA) || defined(TARGET_AVX512) || defined(TARGET_AVX2) || defined(TARGET_NEON)
#define KERNEL_TABLE(name) C_LINKAGE KernelFunction ON_TARGET(name);
#else
#define KERNEL_TABLE(name)                                                                         \
    KernelFunction name##_portable;                                                                \
    __attribute__((weak)) KernelFunction name##_neon, name##_avx2, name##_avx512, name##_cuda;     \
    const Kernel name = {                                                                          \
        #name,                                                                                     \
        {name##_portable, name##_neon, name##_avx2, name##_avx2, name##_avx512, name##_cuda}};
#endif

#ifdef TARGET_CUDA
#include "ops/tile_cuda.cuh"
#else
#include "ops/tile_cpu.h"
#endif

// For lanes that are `stride` elements apart.
INLINE Vec vec_load_strided(const float *from, size_t stride, int lanes) {
    float gathered[LANES];
    for (int lane = 0; lane < LANES; lane++)
        gathered[lane] = lane < lanes ? from[lane * stride] : 0;
    return vec_load(gathered, LANES);
}

INLINE void vec_store_strided(float *to, size_t stride, Vec value, int lanes) {
    float scattered[LANES];
    vec_store(scattered, value, LANES);
    for (int lane = 0; lane < LANES; lane++)
        if (lane < lanes)
            to[lane * stride] = scattered[lane];
}
