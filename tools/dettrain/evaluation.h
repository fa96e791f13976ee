// The loss and metrics of the current weights over a whole split.
#pragma once

#include "tools/dettrain/inference.h"

// The loss, then each wanted metric. NaN stands for undefined.
typedef struct {
    const char *name;
    double overall;
    const double *by_class; // may be null
} Score;

typedef struct {
    Split split;
    Score scores[1 + METRIC_COUNT];
    int count;
} Scores;

MetricShape output_meaning(const Experiment *experiment);

// Checks that the model and the metrics suit every sample of a split, so that training does not
// end in an error.
bool check_split(Experiment *experiment, Split split, Error *error);

// `onlooker` sees each batch too, unless it is zeroed.
bool evaluate_split(Experiment *experiment, Split split, Visitor onlooker, Scores *scores,
                    Error *error);

// Lines such as "val_auc 0.9731" on standard output, with each class's value after them.
void print_scores(const Experiment *experiment, const Scores *scores);
json_t *scores_json(const Experiment *experiment, const Scores *scores);
