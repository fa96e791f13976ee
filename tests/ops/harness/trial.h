// A trial is a few lines of a model with its data, run forwards and backwards on any back end.
#pragma once

#include "graph/graph.h"
#include "tests/support/test.h"

typedef enum {
    LABELS_NONE,          // no loss: the output gets a random gradient, and `label` holds classes
    LABELS_CLASSES,       // an index for each pixel of the input, some of them ignored
    LABELS_PROBABILITIES, // the input's shape, each pixel summing to 1
} LabelKind;

typedef struct {
    const char *model; // the lines of [model]
    Shape input;
    int batch, bits;
    LabelKind labels;
    int indices; // if positive, the inputs are whole numbers below this
    bool evaluation, without_input_gradient;
    const char *frozen; // a layer that is not trained, or null
    uint64_t seed;      // of the data, and the run's own
} TrialSpec;

// The arrays start random, and a test may change them before a run.
typedef struct {
    TrialSpec spec;
    Pool pool;
    Graph *graph;
    const Layer *last;
    const char *title; // for failures
    float *inputs, *labels, *gradient;
    float **tensors; // in the graph's order and PyTorch's layouts
} Trial;

enum { TRIAL_STEP = 7 };

// Null, with the reason, if the model does not fit its input.
Trial *trial_try(TrialSpec spec, Error *error);
Trial *trial_open(TrialSpec spec);
void trial_close(Trial *trial);

float *trial_tensor(const Trial *trial, const char *name);

static inline size_t trial_size(const Trial *trial, const Layer *layer) {
    return trial->spec.batch * shape_size(layer->shape);
}

// A field is a layer's values under its name, "loss", a running statistic under its name, or
// "NAME.gradient" for the input or a trained tensor.
typedef struct {
    const char *name;
    size_t size;
    float *values;
    double term_squares; // for the reference's gradients: the sum of their terms' squares
} Field;

typedef struct {
    Field *fields;
    int count;
    const char *fault; // where a NaN or an infinity first arose, or null
} Outcome;

float *add_field(Trial *trial, Outcome *outcome, const char *name, size_t size);
const Field *find_field(Outcome outcome, const char *name); // null if absent
const float *field_values(Outcome outcome, const char *name);

typedef struct {
    Target target;
    int threads;
    bool without_fusion, without_reuse;
} Backend;

// Only a run without reuse gives the values of the layers before the last.
Outcome trial_run(Trial *trial, Backend backend);
void assert_same_bits(const Trial *trial, Outcome expected, Backend backend, Outcome got);

// Runs on every back end that this machine has, and asserts that all give the same bits or the same
// fault. The outcome has every layer's values.
Outcome trial_run_everywhere(Trial *trial);
