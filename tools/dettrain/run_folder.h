// The folder that a run writes: its model.cfg, logs and checkpoints.
#pragma once

#include "tools/dettrain/evaluation.h"

typedef struct {
    Pool pool;
    const char *path;
    FILE *trace, *metrics;
} RunFolder;

// Claims `out`, or else the next free runs/MODEL-N. An earlier run is never overwritten.
// Close it even on failure.
bool run_folder_create(RunFolder *folder, Experiment *experiment, const char *out, Error *error);
bool run_folder_close(RunFolder *folder, Error *error);

const char *run_folder_file(RunFolder *folder, const char *name);

void run_folder_trace(RunFolder *folder, int64_t step, uint64_t digest);

// `validation` is null if there is no validation data.
void run_folder_metrics(RunFolder *folder, int64_t step, double train_loss,
                        const Scores *validation);

// Reports any write to the logs that failed.
bool run_folder_flush(RunFolder *folder, Error *error);
