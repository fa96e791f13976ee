// A row of metrics.csv: what is measured at an evaluation.
#pragma once

#include "tools/dettrain/evaluation.h"

enum { MOST_ROW_VALUES = 2 * (1 + METRIC_COUNT), TRAIN_LOSS_COLUMN = 0 };

// Values are rounded as the file holds them, so a run that reads them back decides the same.
typedef struct {
    const char *names[MOST_ROW_VALUES];
    double values[MOST_ROW_VALUES]; // NaN for undefined
    int count;
    int best; // the column that `best` names, or -1
    Scores validation;
} Row;

// Sets the names, and checks that the model, the metrics and `best` suit the data.
bool row_prepare(Row *row, Experiment *experiment, Error *error);

// Evaluates the current weights. `onlooker` sees the validation data, or else the training data.
bool row_measure(Row *row, Experiment *experiment, double train_loss, Visitor onlooker,
                 Error *error);

// Whether `value` of that column beats `rival`, which is NaN if there is none yet.
bool is_better(const char *column, double value, double rival);
