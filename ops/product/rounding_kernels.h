// Kernels that find the operands' ranges and round them. Ranges are maxima, so they need no order;
// their tables are zero when the step starts, and any of them may be null.
#pragma once

#include "ops/product/operands.h"
#include "ops/source.h"

// The grid is one sample, with a row for each slot of the batch.
typedef struct {
    Source bounds;
    int bound_rows; // for each slot: 2, or 1 where a slot is one pixel and so its own bound
    Divisor slots_per_sample;
    int first_channel, groups; // of this piece within the operand, and of the operand
    int group_channels;        // of the piece
    const float *balance;      // by channel
    float *sample_ranges;      // by sample and group, after balancing
    float *channel_ranges;
    Fault fault;
} DataRangeArguments;

typedef struct {
    void *data; // null if this copy is not wanted
    DataLayout layout;
    const float *ranges;
} DataCopy;

// The grid is one sample, with a row for each pixel of the batch. Its channels include the copies'
// padding.
typedef struct {
    Source source;
    int samples, groups;
    Divisor pixels;
    int first_channel, channels;       // of this piece within its group
    int group_channels, grid_channels; // of a whole group, and of one in the grid
    DataCopy by_sample, by_channel;
    const float *balance;
    const StepInputs *step;   // null to round to nearest
    uint32_t salt, first_row; // as for dither_key_of
    float limit;
} RoundDataArguments;

// The grid is one sample: input channels of a group x output channels.
typedef struct {
    const float *weights;
    int taps, group_inputs, group_outputs, outputs;
    // If given, the first divides the weights that count towards `output_ranges`, and the second
    // those that count towards `input_ranges`.
    const float *input_balance, *output_balance;
    float *input_ranges, *output_ranges;
    Fault fault;
} WeightRangeArguments;

// The grid is one sample: pairs of input channels of a group x output channels, both with padding.
typedef struct {
    const float *weights;
    int taps, groups, group_inputs, group_outputs, outputs, grid_channels;
    bool transposed;
    const float *balance; // by summed channel
    const float *ranges;  // by produced channel
    void *copy;
    WeightLayout layout;
    float limit;
} RoundWeightArguments;

extern const Kernel data_ranges, round_data, weight_ranges, round_weights;
