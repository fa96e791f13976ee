// The [train] section.
#pragma once

#include "graph/fine_tune.h"
#include "ops/metrics/metrics.h"
#include "ops/optimizer/optimizer.h"

typedef struct {
    uint64_t seed;
    int batch, bits;
    int64_t steps;
    float epochs; // 0 if the length was given in steps
    Optimizer optimizer;
    FineTuneOptions fine_tune;
    MetricOptions metrics;
    int64_t eval_every, save_every; // 0 for only at the end
} TrainOptions;

bool read_train_options(Settings *train, TrainOptions *options, Error *error);

// Turns epochs into steps, once the size of the training set is known.
bool settle_steps(Settings *train, TrainOptions *options, int samples, Error *error);
