#pragma once

#include "ops/loss/terms.h"

// The grid is a grid_of_columns.
typedef struct {
    const float *logits, *labels;
    const float *class_weights; // may be null
    int classes;
    bool indexed;
    float kept, spread;  // smoothing turns a target t into t * kept + spread
    float *terms;        // forward: LOSS_TERMS for each pixel
    const float *totals; // backward: their sums over the batch
    float *gradient;
    float weight;
    Fault fault;
} XentArguments;

// Brings numbers from the model file to the device. The grid is one row of them.
enum { CONSTANTS_PER_LAUNCH = 256 };
typedef struct {
    float values[CONSTANTS_PER_LAUNCH];
    float *to;
} ConstantArguments;

extern const Kernel softmax_xent_forward, softmax_xent_backward, store_constants;
