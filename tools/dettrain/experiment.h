// What every command works on: a model file with its data, graph, device and state.
#pragma once

#include "data/dataset.h"
#include "graph/checkpoint.h"
#include "graph/step.h"
#include "graph/train_options.h"
#include "tools/dettrain/arguments.h"

typedef struct {
    Pool pool;
    bool quiet;
    ModelFile file;
    TrainOptions train;
    Dataset *data;
    const DatasetInfo *info;
    Graph *graph;
    Device *device;
    const char *device_reason; // why `auto` chose the CPU, or null
    State state;
    InitialWeights initial;
} Experiment;

// Start from a zeroed Experiment, and close it even if opening fails.

// Ready to plan training: everything is checked, but the state is not yet allocated.
bool experiment_from_model_file(Experiment *experiment, const Arguments *arguments, Error *error);

// Ready to evaluate, with the checkpoint's weights. Paths to the data come from the command line,
// or else from the model.cfg beside the checkpoint.
bool experiment_from_checkpoint(Experiment *experiment, const Checkpoint *checkpoint,
                                const Arguments *arguments, Error *error);

void experiment_close(Experiment *experiment);

// The model on samples of another shape, for evaluation. It has the tensors of experiment->graph.
Graph *experiment_graph_for(Experiment *experiment, Pool *pool, SampleShape shape, int batch,
                            Error *error);

void experiment_plan_training(Experiment *experiment, Step *step);

// Allocates and initialises the state, and loads the planned step.
bool experiment_start_training(Experiment *experiment, Step *step, Error *error);

// Makes the batch of a step, counted from 0, and submits it.
bool experiment_submit_step(Experiment *experiment, Step *step, int64_t index, Error *error);

// What a checkpoint says of the run besides its tensors.
json_t *experiment_metadata(Experiment *experiment);

// A line on standard error, unless --quiet was given.
PRINTF_LIKE(2) void experiment_note(const Experiment *experiment, const char *format, ...);
void experiment_note_device(const Experiment *experiment);
