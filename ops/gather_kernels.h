#pragma once

#include "ops/tile.h"

// Makes a batch of whole samples. The grid is the batch x one row x a sample's values.
typedef struct {
    const float *samples;
    const int32_t *indices;
    float *batch;
    size_t sample_floats;
} GatherSamplesArguments;

extern const Kernel gather_samples;
