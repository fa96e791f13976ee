#pragma once

#include "ops/source.h"
#include "runtime/random.h"

typedef struct {
    Source source;
    Sink sink;
    const StepInputs *step;
    RandomKey key;
    int first_sample; // in the whole batch
    int pixels, channels;
    float rate, scale;
} DropoutArguments;

extern const Kernel apply_dropout;
