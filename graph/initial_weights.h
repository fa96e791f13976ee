// Starting from given weights.
#pragma once

#include "graph/checkpoint.h"
#include "graph/fine_tune.h"

// A zeroed one loads nothing.
typedef struct {
    Checkpoint from;
    const StoredTensor **sources; // for each of the graph's tensors; null where it starts fresh
    const char *summary;          // what is loaded, fresh and unused; null without init
} InitialWeights;

// Matches and checks the file's tensors, and records their digest in `train`. Close it even on
// failure.
bool initial_weights_open(InitialWeights *weights, const Graph *graph,
                          const FineTuneOptions *options, Settings *train, Error *error);

// Overwrites the matched tensors, and closes the file.
bool initial_weights_load(InitialWeights *weights, const Graph *graph, State *state, Error *error);
void initial_weights_close(InitialWeights *weights);
