// Runs the current weights over a split, batch by batch.
#pragma once

#include "tools/dettrain/experiment.h"

// Consecutive samples of one shape. The arrays last until the visit ends.
typedef struct {
    int first, count;
    SampleShape shape;
    Shape output;
    const float *inputs, *labels, *outputs;
} Predictions;

typedef struct {
    bool (*visit)(void *context, const Predictions *predictions, Error *error);
    void *context;
} Visitor;

// Checks that the model suits every sample.
bool check_shapes_fit(Experiment *experiment, Split split, Error *error);

// Validation and test samples are taken whole, and padded if the model needs it. The training
// split stands for the run's first batches: see docs/commands.md. `loss` may be null.
bool infer_split(Experiment *experiment, Split split, Visitor visitor, double *loss, Error *error);

// "images/a.png" or "stack.tif, page 3".
const char *sample_name(Pool *pool, const Experiment *experiment, Split split, int index);
