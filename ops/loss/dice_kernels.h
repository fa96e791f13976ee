#pragma once

#include "ops/loss/terms.h"

// A table of sums has two rows for each slot or sample: the overlap, sum(p * y), and the mass,
// sum(p + y). The grid is the outputs', or one row of it for dice_terms.
typedef struct {
    const float *probabilities, *targets; // a negative target is ignored
    int channels;
    float smooth, weight;
    const float *sums, *totals;
    float *result; // each slot's sums, LOSS_TERMS for each class, or the gradient
} DiceArguments;

extern const Kernel dice_sums, dice_terms, dice_backward;
