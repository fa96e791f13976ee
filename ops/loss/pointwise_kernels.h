#pragma once

#include "ops/loss/terms.h"

// A sample's values are dealt in turn to this many columns, whatever its shape, so that sums over
// them fill whole vectors.
enum { DEALT_COLUMNS = 16 };

// The grid is samples x rows of those columns.
typedef struct {
    bool squared; // the error, in place of the cross-entropy of a sigmoid
    bool indexed; // negative targets are ignored
    const float *outputs, *targets;
    int size;            // of a sample
    float *sums;         // forward: LOSS_TERMS for each column of each slot
    const float *totals; // backward
    float *gradient;
    float weight;
    Fault fault;
} PointwiseLossArguments;

// The grid is a grid_of_columns.
typedef struct {
    const float *labels;
    float *targets;
    int channels;
} ExpandLabelsArguments;

extern const Kernel pointwise_loss_forward, pointwise_loss_backward, expand_labels;
