// Metrics over a whole data set. Counts are pooled over every pixel or sample, so neither the batch
// size nor the order of the batches changes a result.
#pragma once

#include "runtime/settings.h"

typedef enum {
    METRIC_ACCURACY,
    METRIC_AUC,
    METRIC_PR_AUC,
    METRIC_DICE,
    METRIC_IOU,
    METRIC_COUNT
} Metric;

const char *metric_name(Metric metric);

typedef struct {
    Metric wanted[METRIC_COUNT]; // in the order of the enum
    int count;
    const char *positive;        // the positive class's name as the user gave it, or null
    Place place, positive_place; // for errors that show only once the data is known
} MetricOptions;

// Reads `metrics` and `positive` of [train].
MetricOptions read_metric_options(Settings *train);

// What the rows given to metrics_add are.
typedef struct {
    int output_channels, label_channels;
    int classes; // 0 if the labels are real numbers
    const char *const *class_names;
    bool independent; // each output is a logit of its own, as for a sigmoid, not one of a softmax
} MetricShape;

// For a row that has one class. Negative if the row is ignored.
int labelled_class(MetricShape shape, const float *label);

// Leaves `positive` out of the canonical form if it names the class that is positive without it.
void record_positive(Settings *train, const MetricOptions *options, MetricShape shape);

typedef struct Metrics Metrics;

// Null if the options do not suit the shape.
Metrics *metrics_open(const MetricOptions *options, MetricShape shape, Error *error);
void metrics_close(Metrics *metrics);

// A row is one sample or pixel: the model's raw outputs and its label, as data/dataset.h gives it.
void metrics_add(Metrics *metrics, const float *outputs, const float *labels, size_t rows);

// NaN stands for undefined, such as AUC with one class present.
typedef struct {
    double overall;
    const double *by_class; // valid until metrics_close
    int classes; // the shape's, or 2 for a single output, or else the number of label channels
} MetricValue;

// For a wanted metric, after the last metrics_add.
MetricValue metrics_value(Metrics *metrics, Metric metric);
