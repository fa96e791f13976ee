// What the host tells the kernels before a step, and what they tell it afterwards.
#pragma once

#include "ops/tile.h"

typedef struct {
    uint64_t step; // counted from 0
    uint32_t dither_key;
    float learning_rate;
    float first_correction, second_correction; // Adam's 1 - beta^t
} StepInputs;

// Zero before the step.
typedef struct {
    uint32_t fault; // the complement of the earliest position that gave a NaN or an infinity
    uint32_t digest[2];
} StepReport;

// Every kernel checks the tensor that it stores, so a non-finite value is reported where it arises
// and nothing after it has to preserve one.
typedef struct {
    uint32_t *word;
    uint32_t position;
} Fault;

INLINE void check_guard(Fault fault, Vec guard, int lanes) {
    if (mask_any(vec_differ(guard, guard), lanes))
        raise_word(fault.word, ~fault.position);
}
