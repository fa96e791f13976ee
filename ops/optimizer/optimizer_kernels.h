#pragma once

#include "ops/step.h"

// The state is one matrix of this width, in which every tensor starts on a new row.
enum { STATE_WIDTH = 16 };

typedef enum { OPTIMIZER_SGD, OPTIMIZER_ADAM, OPTIMIZER_ADAMW } OptimizerKind;

typedef struct {
    OptimizerKind kind;
    float momentum, weight_decay;
    float first_rate, second_rate, epsilon; // Adam's 1 - beta1, 1 - beta2 and eps
} UpdateRule;

// A fault's position is increased by the row where it arose.
typedef struct {
    UpdateRule rule;
    const StepInputs *step;
    const float *row_rates; // each row's multiple of the learning rate; negative if not trained
    const float *gradients;
    float *weights, *moments[2];
    uint32_t *digest;
    Fault fault;
} UpdateArguments;

extern const Kernel update_weights;
