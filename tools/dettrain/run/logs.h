// Writes a run's logs: trace.txt, steps.csv, metrics.csv and TensorBoard's events.
//
// Invariant: the logs reach the disk before the checkpoint of their step does. So a run that
// resumes from any checkpoint can cut them back to that step, and go on as if it had never stopped.
#pragma once

#include "tools/dettrain/run/folder.h"
#include "tools/dettrain/run/row.h"

typedef enum { LOG_TRACE, LOG_STEPS, LOG_METRICS, LOG_EVENTS, LOG_COUNT } Log;

typedef struct {
    const char *folder;
    FILE *files[LOG_COUNT];
    double flushed_at;
    int64_t row_step;  // of the last row of metrics.csv, or -1
    double loss_total; // over the steps since then
    int64_t best_step; // of the best row so far, or -1
    double best_value;
} Logs;

// Continues after `step`, which is 0 for a new run. Close them even on failure.
bool logs_open(Logs *logs, RunFolder *folder, const Row *row, int64_t step, Error *error);
void logs_close(Logs *logs);

bool logs_add_step(Logs *logs, int64_t step, uint64_t digest, float loss, float rate, Error *error);
bool logs_add_row(Logs *logs, int64_t step, const Row *row, Error *error);

// The mean loss of the steps since the last row.
double logs_train_loss(const Logs *logs, int64_t step);

bool logs_sync(Logs *logs, Error *error);
