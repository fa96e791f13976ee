#pragma once

#include "ops/product/operands.h"

// The grid is samples x pixels x channels for data, and produced channels x taps x summed channels
// for weights. Its groups of channels include their padding.
typedef struct {
    void *copy;
    bool of_weights, by_channel; // the second for the operands of a weight gradient
    DataLayout data_layout;
    WeightLayout weight_layout;
    int group_channels, padded_channels, limit;
    uint32_t salt;
    size_t rows;
} FillArguments;

// The grid is the matrix.
typedef struct {
    float *values;
    int columns;
    uint32_t *digest; // two words; null to write the values instead
    uint32_t salt;
} TableArguments;

extern const Kernel fill_operand, fill_or_digest;
