#pragma once

#include "ops/moments.h"

// Merges each slot of groups. A sample has `total` values, `unit` in each group but its last.
typedef struct {
    const float *groups;
    float *moments;
    int channels, unit, total;
} MergeMomentsArguments;

// Finishes merging the batch's moments: its grid has a row for each group that is left.
typedef struct {
    MergeMomentsArguments batch; // no groups to use the running statistics
    const float *weight, *bias;
    float *running_mean, *running_variance, *norm;
    int channels;
    float count, epsilon, momentum;
    Fault fault;
} NormArguments;

// Gives each slot's sums of g and of g * (x - mean), and the bounds of g.
typedef struct {
    Source gradient;
    Rows input;
    const float *norm;
    float *sums, *bounds;
    int channels;
} NormSumsArguments;

// Finishes those sums: its grid has a row for each pair that is left.
typedef struct {
    const float *sums, *norm;
    float *weight_gradient, *bias_gradient, *slope;
    int channels;
    float count; // 0 if the statistics did not come from the batch
} SlopeArguments;

extern const Kernel slot_moments, merge_moments, norm_coefficients, norm_gradient_sums,
    slope_coefficients;
