#pragma once

#include "ops/product/reach.h"
#include "ops/source.h"

enum {
    // An integer copy of a tensor is int16: block of channels x sample x pixel x channel.
    DEPTHWISE_BLOCK = 16,
    // This many products of operands within the limit, plus 16 bits, fit in an int32.
    DEPTHWISE_LIMIT = 8127,
    TERMS_PER_CARRY = 32,
};

// The grid is one row of channels. Both directions have the same balance, ranges and integers.
typedef struct {
    const float *weights;
    float *balance, *ranges;
    int32_t *rounded;
    int taps, channels;
    float limit;
    Fault fault;
} DepthwiseWeightArguments;

// The grid has a row for each slot of a sample, all in one slot of its own.
typedef struct {
    Source bounds;
    int bound_rows, channels;
    const float *balance;
    float *sample_ranges;  // by sample and channel, after balancing; may be null
    float *channel_ranges; // zero at first; may be null
    Fault fault;
} DepthwiseRangeArguments;

// The grid is the tensor's. Either copy may be null.
typedef struct {
    Source source;
    int channels;
    size_t block_rows;
    const float *balance, *sample_ranges, *channel_ranges;
    int16_t *by_sample, *by_channel;
    const StepInputs *step;   // null to round to nearest
    uint32_t salt, first_row; // as for dither_key_of
    float limit;
} DepthwiseRoundArguments;

// How many columns a 3 x 3 window with adjacent columns moves for each position of the result.
typedef enum { PACE_OTHER, PACE_HALF, PACE_ONE, PACE_TWO } Pace;

// The grid is the result's. A CPU takes depthwise_slide if there is a pace.
typedef struct {
    Reach reach[2];
    Pace pace;
    Divisor width;
    int samples, channels;
    const int16_t *data;
    const int32_t *weights;
    Finish finish;
    float *bounds;
} DepthwiseArguments;

// A convolution with a stride of 2 reads most inputs only once, so a CPU rounds them as it goes.
typedef struct {
    DepthwiseArguments product; // with no `data`
    Source input;
    const float *balance;
    float limit;
} DepthwiseStrideArguments;

// The batch's lines of output pixels are cut into runs. depthwise_run_sums has the grid runs x taps
// x channels, and depthwise_weight_gradient adds up the runs.
typedef struct {
    Geometry geometry;
    Divisor stride; // across
    int runs, run_lines;
    const int16_t *input, *output;
    int32_t *sums; // run x tap x (high, low) x channel
    Finish finish;
} DepthwiseGradientArguments;

// For a CPU and a convolution with a pace, depthwise_sweep_sums takes the place of
// depthwise_run_sums and of the input's integer copy. Its runs are lines of the input, and its grid
// is the batch's input pixels, with a run in each slot.
typedef struct {
    DepthwiseGradientArguments gradient;
    Reach reach[2]; // of the transposed product
    Pace pace;
    Source input;
    const float *ranges; // the input's, by channel
    float limit;
} DepthwiseSweepArguments;

extern const Kernel depthwise_weights, depthwise_ranges, depthwise_round, depthwise_product,
    depthwise_slide, depthwise_stride, depthwise_run_sums, depthwise_sweep_sums,
    depthwise_weight_gradient;

// The element of row 0.
INLINE size_t depthwise_index(size_t block_rows, int channel) {
    return channel / DEPTHWISE_BLOCK * block_rows * DEPTHWISE_BLOCK + channel % DEPTHWISE_BLOCK;
}

// A hint that the row one slot further on in an integer copy is needed soon.
INLINE void prefetch_copy(const int16_t *at) {
    enum { ROW_FLOATS = DEPTHWISE_BLOCK / 2 };
    prefetch_next_tile((const float *)at, ROW_FLOATS, ROW_FLOATS);
}
