// The samples that a model file's [data] section describes, and batches of them.
//
// Inputs and labels are delivered as floats, channels last. A class label is its index in one
// channel, per sample or per pixel, and an ignored label is -1. Every value is finite.
#pragma once

#include "runtime/settings.h"
#include "runtime/sha256.h"
#include "runtime/shape.h"

typedef enum { SPLIT_TRAIN, SPLIT_VAL, SPLIT_TEST, SPLIT_COUNT } Split;

static inline const char *split_name(Split split) {
    return (const char *[]){"train", "val", "test"}[split];
}

typedef struct {
    Shape input, label;
} SampleShape;

typedef struct {
    int counts[SPLIT_COUNT];     // 0 for a split that is absent or was not opened
    Sha256 digests[SPLIT_COUNT]; // of the decoded samples, whatever their files' names or formats
    SampleShape training;        // of one sample of a training batch
    int classes;                 // 0 if the labels are real numbers
    const char *const *class_names; // the raw label value or text of each class
    // JSON text: the class mapping and whatever else was fitted on the training data.
    const char *fitted;
} DatasetInfo;

typedef struct {
    bool real_labels; // the loss takes real numbers, such as regression targets, and not classes
    // From a checkpoint, to evaluate it: nothing is fitted anew, and the training data is opened
    // only if another split is cut from it.
    const char *fitted;
    bool quiet; // no progress or notes on standard error
} DatasetOptions;

typedef struct Dataset Dataset;

// Reads and finishes `settings`, and checks every sample. Null on failure.
Dataset *dataset_open(Settings *settings, DatasetOptions options, Error *error);
void dataset_close(Dataset *dataset);
const DatasetInfo *dataset_info(const Dataset *dataset);

typedef struct {
    float *inputs, *labels;
} Batch;

// The shuffled and augmented batch of a step, counted from 0: a function of the arguments alone.
// Batches run on across the end of an epoch. Uses the worker threads.
void dataset_training_batch(Dataset *dataset, uint64_t seed, int64_t step, int size, Batch batch);

// Whole samples in order, for evaluation. Those of one call must have the same shape.
SampleShape dataset_sample_shape(const Dataset *dataset, Split split, int index);
void dataset_samples(Dataset *dataset, Split split, int first, int count, Batch batch);
