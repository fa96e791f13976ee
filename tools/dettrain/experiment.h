// What every command works on: a model file with its data, graph, device and state.
#pragma once

#include "data/dataset.h"
#include "graph/checkpoint.h"
#include "graph/initial_weights.h"
#include "graph/step.h"
#include "graph/train_options.h"
#include "tools/dettrain/arguments.h"

typedef struct {
    Pool pool;
    bool quiet;
    bool unlabelled; // the data is inputs alone, as the test split
    bool continues;  // a checkpoint will replace the initial weights
    ModelFile file;
    TrainOptions train;
    Dataset *data;
    const DatasetInfo *info;
    Graph *graph;
    Processes processes; // that share each batch
    bool spans_machines;
    Device *device;
    const char *device_reason; // why `auto` chose the CPU, or null
    State state;
    ResidentData resident;
    const Step *training; // once it has started
    InitialWeights initial;
    Checkpoint checkpoint; // that is being evaluated
    double *loss_sums;     // room for one step's
} Experiment;

// Start from a zeroed Experiment, and close it even if opening fails.

// Ready to plan training: everything is checked, but the state is not yet allocated.
bool experiment_from_model_file(Experiment *experiment, const Arguments *arguments, Error *error);

// The same once experiment->file has been parsed.
bool experiment_from_parsed_file(Experiment *experiment, const Arguments *arguments, Error *error);

// The same from a checkpoint's settings. Paths come from the command line, or else from the
// model.cfg beside the checkpoint.
bool experiment_for_replay(Experiment *experiment, const TensorFile *checkpoint,
                           const Arguments *arguments, Error *error);

// Ready to evaluate, with the checkpoint or run that is the command line's first file. Any other
// files are the data, without labels. Otherwise paths are found as above.
bool experiment_for_evaluation(Experiment *experiment, const Arguments *arguments, Error *error);

// What all of those share: the overrides, the device and the data. `fitted` is as in
// DatasetOptions.
bool experiment_open_data(Experiment *experiment, const Arguments *arguments, const char *fitted,
                          Error *error);

void experiment_close(Experiment *experiment);

// For a graph that is not trained.
OpContext experiment_op_context(const Experiment *experiment, Pool *pool, int batch, Error *error);

void experiment_plan_training(Experiment *experiment, Step *step);

// Allocates and initialises the state, and loads the planned step.
bool experiment_start_training(Experiment *experiment, Step *step, Error *error);

// Makes the batch of a step, counted from 0, and submits it.
bool experiment_submit_step(Experiment *experiment, Step *step, int64_t index, Error *error);

// Hears of each finished step, counted from 1. False ends the training: with an error, at once,
// and without one, after the steps that are under way.
typedef bool StepListener(void *context, int64_t step, uint64_t digest, float loss, Error *error);

// Trains from step `*done` to `end`, keeping the device busy. A NaN or an infinity is an error.
bool experiment_train(Experiment *experiment, Step *step, int64_t *done, int64_t end,
                      StepListener *listener, void *context, Error *error);

// What a checkpoint says of the run besides its tensors.
json_t *experiment_metadata(Experiment *experiment);

// The checkpoint of the current state, in a temporary file that ends when it is closed.
bool experiment_snapshot(Experiment *experiment, int64_t step, TensorFile *file, Error *error);

// A line on standard error, unless --quiet was given.
PRINTF_LIKE(2) void experiment_note(const Experiment *experiment, const char *format, ...);
void experiment_note_device(const Experiment *experiment);
