// Implicit GEMM on the integer tensor cores: one launch gathers the operands' windows, multiplies
// them and finishes the sums.
//
// Operands are int16 and channels last, in chunks of 8 channels (16 bytes). A value is 256 H + L,
// with H its signed high byte and L its unsigned low one, so the four products of bytes give the
// exact result. (Three products of 7-bit limbs would do, but making those limbs in registers costs
// more than the fourth product, and storing them takes half as much memory again.)
//
//                       rows of the result       columns            terms
//   direct, transposed  sample, pixel            produced channel   tap, summed channel
//   weights             tap, input channel       output channel     sample, output pixel
//
// Integer sums have no order, so blocks may split the terms and add their parts atomically.
#pragma once

#include "ops/moments.h"
#include "ops/product/operands.h"

enum {
    CHUNK_CHANNELS = 8,
    STEP_TERMS = 32,
    FUSED_LIMIT = 8191,
    // With |H| <= 32, the sums of HL + LH fit int32 and those of LL uint32 for this many steps.
    MOST_STEPS = 65536 / STEP_TERMS,
    MOST_PHASES = 8,
};

// In a transposed product with stride s, positions that are equal modulo s are reached by the same
// taps. Each such phase is a small dense product, so no work is spent on the taps that miss.
typedef struct {
    int positions, taps; // how many the phase has; either may be 0
    Divisor by_positions, by_taps;
    int first_tap;
    int first_reach; // where the first tap of the first position reads
} Phase;

typedef struct {
    int from_size, to_size, window_size;
    Divisor phase_count; // also the distance between a phase's positions
    int tap_step;        // between a phase's taps
    int reach_per_position, reach_per_tap;
    Phase phases[MOST_PHASES];
} FusedAxis;

typedef struct {
    const void *windowed; // the data, or a weight gradient's input
    const void *straight; // the weights, or a weight gradient's output
    // In chunks.
    uint32_t windowed_pixel_stride, windowed_group_stride, straight_stride, straight_group_stride;
    FusedAxis axis[2];
    Divisor chunks_per_tap, column_tiles;
    int samples, groups;
    int group_channels, columns; // of a group: the windowed operand's, and the result's
    bool one_byte;               // the values fit their low bytes
    bool for_weights;

    int tile_shape, tiles, splits, steps_per_split;
    // For split sums, zero before the launch: each tile's totals, and how many parts have arrived.
    unsigned long long *totals;
    unsigned *arrivals;
    Finish finish;
    SlotMomentsArguments moments; // for a batch norm that follows, if a tile is a slot
} FusedArguments;

// The part of the result that a block computes, and how its warps share that.
typedef struct {
    int rows, columns, warps_down, warps_across;
} TileShape;

enum { TILE_128_64, TILE_64_64, TILE_128_32, TILE_128_16, TILE_64_16, TILE_SHAPE_COUNT };

#ifdef __cplusplus
#define TILE_SHAPE_TABLE constexpr
#else
#define TILE_SHAPE_TABLE static const
#endif
TILE_SHAPE_TABLE TileShape tile_shapes[TILE_SHAPE_COUNT] = {
    {128, 64, 4, 2}, {64, 64, 2, 2}, {128, 32, 4, 1}, {128, 16, 4, 1}, {64, 16, 4, 1}};

C_LINKAGE KernelFunction launch_fused;
