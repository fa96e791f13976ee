#pragma once

#include "ops/source.h"

enum { XENT_LOSS, XENT_COUNT, XENT_TERMS };

// The grid is one row with a channel for each pixel of the batch: lanes are pixels, because the
// classes are few and their sum has an order.
typedef struct {
    Rows logits;
    const float *labels;
    int classes;
    float *terms;        // forward: XENT_TERMS for each pixel
    const float *totals; // backward: their sums over the batch
    float *gradient;
    float weight;
    Fault fault;
} XentArguments;

extern const Kernel softmax_xent_forward, softmax_xent_backward;
