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
    int64_t eval_every; // 0 for only at the end
    int64_t save_every; // 0 to save by the clock
    int keep;           // how many of the newest step checkpoints; 0 for all
    const char *best;   // the column of metrics.csv that picks best.safetensors, or null
} TrainOptions;

bool read_train_options(Settings *train, TrainOptions *options, Error *error);

// Turns epochs into steps, once the size of the training set is known.
bool settle_steps(Settings *train, TrainOptions *options, int samples, Error *error);
