// SGD, Adam and AdamW as PyTorch defines them, with an L2 penalty and gradient clipping.
#pragma once

#include "ops/optimizer/optimizer_kernels.h"
#include "ops/optimizer/schedule.h"
#include "ops/product/engine.h"

typedef struct {
    UpdateRule rule;
    float learning_rate;
    Schedule schedule;
} Optimizer;

// Reads the optimizer's keys of [train].
Optimizer read_optimizer(Settings *train);

// How many moments it keeps for each weight, and PyTorch's names for them.
int optimizer_moments(const Optimizer *optimizer);
const char *optimizer_moment_name(const Optimizer *optimizer, int moment);

// `step` counts from 0 up to `steps`.
StepInputs step_inputs_for(const Optimizer *optimizer, uint64_t seed, int64_t step, int64_t steps);

// A stretch of the state's rows, which with clipping must be all of them. `row_rules` and `rule`
// are as in Gradients.
typedef struct {
    Ref row_rules, gradients, weights, moments[2];
    const FactoredGradient *factored; // in place of `gradients`
    RowRule rule;
    int first_row, rows;
} UpdateBuffers;

void emit_update(Builder *builder, const Optimizer *optimizer, const UpdateBuffers *buffers);
