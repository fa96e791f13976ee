#pragma once

#include "ops/source.h"

// Each table has these rows for each sample, with a column for each channel.
enum { GROUP_MEAN, GROUP_INVERSE_DEVIATION, GROUP_OFFSET = 0, GROUP_TILT, GROUP_ROWS };

// The grid has a row for each group of each sample.
typedef struct {
    const float *sums; // two rows for each sample: its moments, or the sums of group_gradient_sums
    const float *weight;
    float *result; // the statistics, or the slopes
    int channels, group_channels;
    float pixels, epsilon;
    Fault fault;
} GroupArguments;

// The grid is the tensor's.
typedef struct {
    Rows input;
    Source gradient;
    const float *weight, *bias, *statistics, *slopes;
    float *sums; // for each slot: of the gradient, and of its product with the standardised input
    int channels;
    Sink sink;
} GroupnormArguments;

extern const Kernel group_statistics, groupnorm_forward, group_gradient_sums, group_slopes,
    groupnorm_backward;
