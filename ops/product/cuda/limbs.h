// What the engines on NVIDIA's libraries share. The libraries multiply signed bytes, so an operand
// is split into 7-bit limbs, v = sum of limb[i] 128^i, each from -64 to 63. There is one plane of
// bytes for each limb and one for each sum of two (Karatsuba): 1, 3 or 6 planes for 8, 14 or 21
// bits. Like planes are multiplied, and a weighted total of their int32 sums is the exact result.
#pragma once

#include "ops/product/cuda/fused.h"
#include "ops/product/reach.h"
#include "runtime/cuda/queue.h"

enum {
    MOST_PLANES = 6,
    // The longest int32 sum of byte products that cannot overflow, in multiples of 16.
    MOST_BYTE_TERMS = 131056,
};

INLINE int planes_for(int limbs) { return limbs * (limbs + 1) / 2; }

typedef struct {
    Reach reach;
    Divisor positions, taps;
} PatchAxis;

// An operand as a matrix, with a row for each sample and position and a column for each tap and
// channel. A plain matrix has one position and one tap.
typedef struct {
    const void *elements;
    bool wide; // int32, not int16
    PatchAxis axis[2];
    Divisor chunks_per_tap;
    size_t first_chunk, pixel_chunks;
    int rows, chunks;
} Patches;

// Writes the planes of a block of the matrix, which is zero past its end. A plane's lines are the
// block's rows, or its columns if `transposed`, and then `rows` is a multiple of 4.
typedef struct {
    Patches from;
    int first_row, rows, first_chunk, chunks;
    bool transposed;
    int limbs;
    int8_t *planes;
    size_t plane_bytes;
} Split;

// Totals the planes of sums for a block of one group's rows, and finishes them.
typedef struct {
    const int32_t *planes;
    size_t plane_cells;
    int limbs, first_row, rows, padded_columns;
    // Where the terms take several passes, this holds the total so far.
    int64_t *carried;
    bool first_pass, last_pass;

    bool for_weights;
    Divisor row_period; // pixels in a sample, or padded channels in a tap
    int group, groups, group_channels, columns;
    Finish finish;
} Total;

C_LINKAGE void launch_split(CudaQueue *queue, const Split *split);
C_LINKAGE void launch_total(CudaQueue *queue, const Total *total);
