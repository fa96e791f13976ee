// Starting from given weights, and training some tensors more slowly or not at all.
#pragma once

#include "graph/checkpoint.h"

// Each pattern is a tensor's name or a dotted prefix of it, and may hold the shell's wildcards.
typedef struct {
    const char **patterns;
    float *scales; // for lr_scale
    int count;
} Selection;

typedef struct {
    const char *init, *init_digest; // either may be null
    Selection skip, freeze, lr_scale;
} FineTuneOptions;

// Reads init, init_skip, init_digest, freeze and lr_scale of [train].
FineTuneOptions read_fine_tune_options(Settings *train);

// Applies freeze and lr_scale.
bool choose_trained_tensors(Graph *graph, const FineTuneOptions *options, Settings *train,
                            Error *error);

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
