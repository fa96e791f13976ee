#pragma once

#include "ops/columns.h"

// An operand that may be repeated over the pixels of a sample, or over the channels.
typedef struct {
    Source source;
    int one_pixel, one_channel;
} Factor;

// Stores the products, or else, if there is a table for them, their sum over each slot.
typedef struct {
    Factor factor;
    Sink sink;
    float *sums;
} Multiple;

// Both gradients of a product are multiples of its own, so they share a launch. A tile finishes the
// first multiple before it starts the second.
typedef struct {
    Factor common; // the only one that may be a gradient
    Multiple multiples[2];
    int count, channels;
} MultiplyArguments;

// The grid is a grid_of_columns.
typedef struct {
    const float *values;
    float *sums;
    int channels;
} ChannelSumArguments;

extern const Kernel multiply_values, sum_channels;
