#pragma once

#include "ops/product/factored.h"

// The state is one matrix of this width, in which every tensor starts on a new row.
enum { STATE_WIDTH = 16 };

typedef enum { OPTIMIZER_SGD, OPTIMIZER_ADAM, OPTIMIZER_ADAMW } OptimizerKind;

typedef struct {
    OptimizerKind kind;
    float momentum, weight_decay, l2;
    float clip;                             // the largest norm of the gradient; 0 for no limit
    float first_rate, second_rate, epsilon; // Adam's 1 - beta1, 1 - beta2 and eps
} UpdateRule;

typedef struct {
    float rate;    // a multiple of the learning rate; negative if the row is not trained
    int penalized; // by the L2 penalty
} RowRule;

typedef struct {
    const float *values; // null if there are factors, or nothing is trained
    GradientFactors factors;
    const RowRule *row_rules; // null if `rule` holds for every row
    RowRule rule;
    float penalty; // the multiple of a weight that joins its gradient
} Gradients;

typedef struct {
    Gradients gradients;
    const float *weights;
    float *sums; // a row for each slot
} SquareArguments;

// A fault's position is increased by the row where it arose.
typedef struct {
    UpdateRule rule;
    const StepInputs *step;
    Gradients gradients;
    const float *squared_norm; // null without clipping
    float *weights, *moments[2];
    int first_row; // within the whole state
    uint32_t *digest;
    Fault fault;
} UpdateArguments;

extern const Kernel square_gradients, update_weights;
