// A model as a static graph: its layers in order, each with its inputs, shape and tensors.
#pragma once

#include "graph/model_file.h"
#include "ops/op.h"

// The first two layers have no op. They stand for the data.
enum { INPUT_LAYER, LABEL_LAYER, FIRST_OP_LAYER };

typedef struct {
    Layer **layers;
    int layer_count;
    const Layer *output; // the first input of the first loss
    bool real_labels;    // no loss needs classes
    bool independent;    // the outputs are logits of sigmoids, not of one softmax
    Tensor **tensors;    // of all layers, in order
    int tensor_count;
    size_t state_floats; // their sizes, with padding
} Graph;

// Expands blocks and resolves ops and names. It needs no data, so its errors come at once.
Graph *graph_expand(Pool *pool, const ModelFile *file, Error *error);

// Checks that the last line is the loss and that every layer leads to it.
bool graph_check_losses(Graph *graph, Error *error);

// Reads each layer's options and settles every shape and tensor. Call it once for a graph.
bool graph_configure(Graph *graph, Shape input, Shape label, const OpContext *context);

// Sets each layer's needs_gradient. Call it again after changing which tensors are trained.
void graph_find_gradients(Graph *graph);

// All of the above. If the shapes do not fit, the error names input sizes that would.
Graph *graph_build(const ModelFile *file, Shape input, Shape label, const OpContext *context);

// Whether it would build. A label for each pixel is taken to have the input's size.
bool graph_fits(const ModelFile *file, Shape input, Shape label, OpContext context);

// The layers as a [model] section with no blocks, defaults or comments.
char *graph_canonical_text(Pool *pool, const Graph *graph);
