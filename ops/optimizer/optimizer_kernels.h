#pragma once

#include "ops/step.h"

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
    const float *values;
    const float *row_rates;     // each row's multiple of the learning rate; negative if not trained
    const float *row_penalized; // 1 or 0; null if there is no penalty
    float penalty;              // the multiple of a weight that joins its gradient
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
    uint32_t *digest;
    Fault fault;
} UpdateArguments;

extern const Kernel square_gradients, update_weights;
