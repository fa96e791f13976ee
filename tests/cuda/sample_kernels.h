// Tile kernels that use everything a target must supply.
#pragma once

#include "runtime/launch.h"

enum { ELEMENT_RESULTS = 12 };

// Inputs are samples x rows x channels.
typedef struct {
    const float *a, *b;
    int channels;
    size_t elements;
    float *results; // ELEMENT_RESULTS arrays like the inputs
    int16_t *narrow;
    float *sums, *largest, *smallest; // for each slot and channel
    float *channel_peaks, *sample_peaks;
    uint32_t *checksum;
} SampleArguments;

C_LINKAGE const Kernel sample_elements, sample_sums, sample_extremes;

// to = 3 * to + from, over one row.
typedef struct {
    const uint32_t *from;
    uint32_t *to;
} MixArguments;

C_LINKAGE const Kernel sample_mix;
