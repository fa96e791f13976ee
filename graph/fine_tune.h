// The keys for fine-tuning, and training some tensors more slowly or not at all.
#pragma once

#include "graph/graph.h"
#include "graph/selection.h"

typedef struct {
    const char *init, *init_digest; // either may be null
    Selection skip, freeze, lr_scale;
} FineTuneOptions;

// Reads init, init_skip, init_digest, freeze and lr_scale of [train].
FineTuneOptions read_fine_tune_options(Settings *train);

// Applies freeze and lr_scale.
bool choose_trained_tensors(Graph *graph, const FineTuneOptions *options, Settings *train,
                            Error *error);
