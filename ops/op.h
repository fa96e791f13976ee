// What an op is: a rule for shapes, and two functions that add its launches to a step.
#pragma once

#include "ops/value.h"
#include "runtime/settings.h"

enum { MOST_CHANNELS = 1 << 24, MOST_LAYER_TENSORS = 4 };

typedef struct {
    const char *name;     // in full, as in PyTorch: "enc1.conv1.weight"
    int rank, extents[4]; // PyTorch's shape
    size_t strides[4];    // where each of those axes runs in our own layout
    float bound, fill;    // starts uniform within +-bound if that is positive, else at `fill`
    bool statistic;       // updated by its layer, not by the optimizer
    bool trained;
    float rate_scale;    // its multiple of the learning rate
    size_t offset, size; // in floats, within the weights, and likewise the moments and gradients
} Tensor;

typedef struct Op Op;
typedef struct Layer Layer;

struct Layer {
    const Op *op;
    const char *name;
    Place place;
    int index; // in graph order
    Layer **inputs;
    int input_count;
    const Layer *like; // the earlier layer that its `like` option names, or null
    Shape shape;
    bool is_loss; // one number for the batch, with no shape
    void *parameters;
    Tensor tensors[MOST_LAYER_TENSORS];
    int tensor_count;
    bool needs_gradient;     // it or something before it is trained
    const char *other_fault; // what its forward pass reports besides a NaN or an infinity, or null
    Settings options;
};

// What a layer may know besides its own line.
typedef struct {
    Pool *pool;
    int batch, bits;
    int classes; // of the labels; 0 if they are real numbers
    bool training;
    bool independent; // as in Graph; graph_configure sets it
    Error *error;
} OpContext;

// A layer within one step.
typedef struct {
    const Layer *layer;
    Value **inputs;
    Ref tensors[MOST_LAYER_TENSORS];
    Ref tensor_gradients[MOST_LAYER_TENSORS]; // none for a tensor that is not trained
    Ref loss_terms; // a loss fills this with Op.loss_terms floats for each sample
    Value *output;  // set by forward
    void *saved;    // from forward to backward
    Value *output_gradient;
    Value **earlier_gradients; // of each input, from its later uses; null if it has none
    Value **input_gradients;   // backward sets those of the inputs that need one
} Node;

struct Op {
    const char *name;
    int fewest_inputs, most_inputs;
    size_t parameters_size;
    bool takes_pieces; // its inputs may be the unjoined pieces of a concat
    bool takes_like;
    bool remakeable;  // forward stores one tensor, and the same one in evaluation
    bool adds_losses; // it may take losses, and is then their sum
    bool real_labels; // a loss whose labels are numbers, not classes
    bool independent; // a loss that gives each output a sigmoid of its own

    // Reads the layer's options and inputs, and sets its shape, parameters and tensors. A bad
    // option needs no handling here; false means a recorded error about the shapes.
    bool (*configure)(Layer *layer, const OpContext *context);
    void (*forward)(Builder *builder, Node *node);
    void (*backward)(Builder *builder, Node *node);

    // For losses: the value, from each term's sum over any number of samples.
    int loss_terms;
    double (*loss_value)(const Layer *layer, const double *sums);
};

const Op *find_op(const char *name);
const char *const *op_names(int *count);

// Declares a tensor in PyTorch's own layout; the caller may then change its strides.
Tensor *add_tensor(Layer *layer, const OpContext *context, const char *suffix, int rank,
                   const int *extents);

// For a backward kernel that can add to an input's earlier gradient, and so spare a pass. Returns
// none if there is none.
View take_earlier_gradient(Builder *builder, Node *node, int input);

// For ops with no options whose output has their input's shape.
bool configure_pointwise(Layer *layer, const OpContext *context);

// Refuses a first input that is neither an image nor a signal.
bool require_pixels(const Layer *layer, const OpContext *context);

// "'enc1' is 128x128x16", for messages.
const char *describe_layer(const Layer *layer, const OpContext *context);

#define fail_layer(layer, context, ...) fail_at((context)->error, (layer)->place, __VA_ARGS__)
