// The samples that a model file's [data] section describes, and batches of them.
//
// Inputs and labels are delivered as floats, channels last. A class label is its index in one
// channel, per sample or per pixel, and an ignored label is -1. Every value is finite.
#pragma once

#include "runtime/processes/share.h"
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
    bool independent_labels; // as for a sigmoid: a row of probabilities need not sum to 1
    // From a checkpoint, to evaluate it: nothing is fitted anew, and the training data is opened
    // only if another split is cut from it.
    const char *fitted;
    bool quiet;    // no progress or notes on standard error
    size_t memory; // bytes of decoded data to keep in memory, the rest going to disk; 0 for 256 MiB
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

// Some of that batch's samples, for one of the processes that share it.
void dataset_training_share(Dataset *dataset, uint64_t seed, int64_t step, int size, Share share,
                            Batch batch);

// Without augmentation, a share is the whole training samples that these indices name.
bool dataset_is_augmented(const Dataset *dataset);
void dataset_training_indices(Dataset *dataset, uint64_t seed, int64_t step, int size, Share share,
                              int32_t *indices);

// Whole samples in order, for evaluation. Those of one call must have the same shape.
SampleShape dataset_sample_shape(const Dataset *dataset, Split split, int index);
void dataset_samples(Dataset *dataset, Split split, int first, int count, Batch batch);

// Opens inputs without labels, for a checkpoint's settings and `options.fitted`. Each path is an
// image, a folder of images, a list file, an array or a table. In the order given, their samples
// are the test split; label shapes are zero, and batches need no room for labels.
Dataset *dataset_open_inputs(Settings *settings, DatasetOptions options, const char *const *paths,
                             int count, Error *error);

// Where a sample came from. The texts last as long as the dataset.
typedef struct {
    const char *file; // a folder's path is part of it
    const char *unit; // "page", "sample" or "line"; null if the file holds this sample alone
    int number;       // in those units, from 1
    Shape original;   // upright, before resizing
} SampleOrigin;

SampleOrigin dataset_sample_origin(const Dataset *dataset, Split split, int index);

// A short digest of each sample with its label, to find one that changed. Release it with free().
uint32_t *dataset_sample_digests(Dataset *dataset, Split split);
